"""Random quantised weights, as a checkpoint would hold them. test_makers.py holds these layouts against their makers'."""

FORMATS = ("fp8_block", "gptq", "gptq_v2", "awq", "compressed_tensors", "mxfp4")
FOUR_BITS = FORMATS[1:]
_E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]


def in_words(torch, codes, order=range(8)):
    """Eight codes along the last dimension in each int32."""
    codes = torch.nn.functional.pad(codes, (0, -codes.shape[-1] % 8)).unflatten(-1, (-1, 8))[..., list(order)]
    return (
        (codes[..., ::2] | codes[..., 1::2] << 4).to(torch.uint8).flatten(-2).contiguous().view(torch.int32)
    )


def spread(scales, rows, columns, shape):
    """One scale for each element, from one for each block."""
    return scales.repeat_interleave(rows, -2).repeat_interleave(columns, -1)[..., : shape[-2], : shape[-1]]


def in_blocks(torch, x, rows=1, power_of_two=False):
    """As 8-bit floats, and their scales."""
    padded = torch.nn.functional.pad(x.float(), (0, -x.shape[-1] % 128, 0, -x.shape[-2] % rows))
    largest = padded.unflatten(-1, (-1, 128)).unflatten(-3, (-1, rows)).abs().amax((-3, -1))
    scales = largest.clamp(min=1e-10) / 448
    scales = scales.log2().ceil().exp2() if power_of_two else scales
    return (x.float() / spread(scales, rows, 128, x.shape)).to(torch.float8_e4m3fn), scales


def checkpoint(torch, format, shape, group=128, zeros=True, scattered=False, dtype=None, device="cpu"):
    """A layer's tensors, and the weight that they stand for, in f32. Its elements are about K^-0.5."""
    *experts, n, k = shape

    def integers(least, end, *sizes):
        return torch.randint(least, end, (*experts, *sizes), device=device, dtype=torch.int32)

    if format == "fp8_block":
        weight, scales = in_blocks(torch, torch.randn(shape, device=device) * k**-0.5, 128)
        scales = scales * (0.5 + torch.rand_like(scales))
        return {"weight": weight, "weight_scale_inv": scales}, weight.float() * spread(
            scales, 128, 128, shape
        )
    codes = integers(0, 16, n, k)
    if format == "mxfp4":
        exponents = integers(-3, 0, n, k // 32) - k.bit_length() // 2
        values = torch.tensor([*_E2M1, *(-x for x in _E2M1)], device=device)[codes]
        blocks = in_words(torch, codes).view(torch.uint8).unflatten(-1, (-1, 16))
        tensors = {"blocks": blocks, "scales": (exponents + 127).to(torch.uint8)}
        return tensors, values * spread(exponents.float().exp2(), 1, 32, shape)

    groups = -(-k // group)
    scales = ((0.5 + torch.rand(*experts, n, groups, device=device)) * k**-0.5 / 5).to(dtype or torch.float16)
    points = integers(0, 16, n, groups) if zeros else integers(8, 9, n, groups)
    group_of = (torch.randperm(k, device=device) if scattered else torch.arange(k, device=device)) // group
    weight = (codes - points[..., group_of]) * scales.float()[..., group_of]
    group_of = group_of.int().expand(*experts, k)
    if format == "compressed_tensors":
        tensors = {
            "weight_packed": in_words(torch, codes),
            "weight_scale": scales,
            "weight_shape": torch.tensor([n, k]),
        }
        tensors |= {"weight_zero_point": in_words(torch, points.mT).mT} if zeros else {}
        return tensors | ({"weight_g_idx": group_of} if scattered else {}), weight
    if format == "awq":
        words, stored = (in_words(torch, x.mT, (0, 2, 4, 6, 1, 3, 5, 7)) for x in (codes, points))
        return {"qweight": words, "qzeros": stored, "scales": scales.mT}, weight
    stored = in_words(torch, points.mT) - (0x11111111 if format == "gptq" else 0)
    return {
        "qweight": in_words(torch, codes).mT,
        "qzeros": stored,
        "scales": scales.mT,
        "g_idx": group_of,
    }, weight
