"""Quantises a Llama-8B with random weights, saves it, and loads it with `heddle.from_pretrained`.

For each format it prints the time of a decode step in a CUDA graph beside stock PyTorch's in bf16, and how far the
logits are from those of the dequantised model, relative to their norm. fp8_block also rounds each layer's input, so the
last column is the difference that PyTorch gives when it does that. It needs a Hopper GPU, transformers and accelerate.
"""

import argparse
import json
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig

import heddle

BLOCK = 128
BATCHES = (1, 32)
SETTINGS = {
    "fp8_block": {"quant_method": "fp8", "weight_block_size": [BLOCK, BLOCK], "activation_scheme": "dynamic"},
    "int4": {
        "quant_method": "compressed-tensors",
        "format": "pack-quantized",
        "config_groups": {
            "all": {"weights": {"num_bits": 4, "type": "int", "strategy": "group", "group_size": BLOCK}}
        },
    },
}


def quantised(weight: Tensor, format: str) -> tuple[dict[str, Tensor], Tensor]:
    """A layer's tensors, and the weight that they stand for."""
    n, k = weight.shape
    if format == "fp8_block":
        blocks = weight.float().view(n // BLOCK, BLOCK, k // BLOCK, BLOCK)
        scales = blocks.abs().amax((1, 3), keepdim=True) / 448
        values = (blocks / scales).to(torch.float8_e4m3fn)
        tensors = {"weight": values.view(n, k), "weight_scale_inv": scales.view(n // BLOCK, -1)}
        return tensors, (values.float() * scales).view(n, k)
    groups = weight.view(n, k // BLOCK, BLOCK)
    scales = groups.abs().amax(-1, keepdim=True) / 7
    values = (groups / scales).round().clamp(-8, 7)
    codes = (values + 8).to(torch.uint8).view(n, k)
    tensors = {
        "weight_packed": (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.int32),
        "weight_scale": scales.view(n, -1),
        "weight_shape": torch.tensor([n, k]),
    }
    return tensors, (values * scales).view(n, k)


def save_quantised(model: Any, format: str, folder: Path) -> None:
    """The model itself becomes the dequantised one."""
    state = dict(model.state_dict())
    for name in [name for name in state if name.endswith("_proj.weight")]:
        tensors, weight = quantised(state[name], format)
        state.pop(name).copy_(weight)
        state |= {name.removesuffix("weight") + key: tensor for key, tensor in tensors.items()}
    save_file(state, folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps(model.config.to_dict() | {"quantization_config": SETTINGS[format]})
    )


def with_fp8_inputs(model: Any, tokens: Tensor) -> Tensor:
    """The logits if the input of each quantised layer is rounded as fp8_block rounds it."""

    def rounded(_: Any, inputs: tuple[Tensor]) -> Tensor:
        blocks = inputs[0].float().unflatten(-1, (-1, BLOCK))
        scales = blocks.abs().amax(-1, keepdim=True) / 448
        return ((blocks / scales).to(torch.float8_e4m3fn).float() * scales).flatten(-2).to(inputs[0].dtype)

    with ExitStack() as hooks:
        for name, layer in model.named_modules():
            if name.endswith("_proj"):
                hooks.enter_context(layer.register_forward_pre_hook(rounded))
        return model(tokens).logits


def distance(actual: Tensor, expected: Tensor) -> float:
    return float((actual.float() - expected.float()).norm() / expected.float().norm())


class DecodeStep:
    """One token for each sequence of a batch, without a cache, captured in a graph."""

    def __init__(self, model: Any, batch: int) -> None:
        self.tokens, self.graph = torch.arange(batch, device="cuda")[:, None] + 1000, torch.cuda.CUDAGraph()
        model(self.tokens)
        with torch.cuda.graph(self.graph):
            self.logits = model(self.tokens).logits

    def milliseconds(self) -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        self.graph.replay()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=list(SETTINGS), help=" or ".join(SETTINGS))
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--folder", help="where to write the checkpoint for a moment, such as /dev/shm")
    arguments = parser.parse_args()
    config = LlamaConfig(
        hidden_size=4096,
        intermediate_size=14336,
        num_hidden_layers=arguments.layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128256,
        use_cache=False,
    )
    with torch.device("cuda"):
        stock = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
    print(f"{torch.cuda.get_device_name()}, {arguments.layers} layers")
    print("format     load s  batch  bf16 ms  Heddle ms  speed-up  difference  PyTorch's")
    disagreeing = []
    for format in arguments.formats:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            save_quantised(stock, format, Path(folder))
            start = time.perf_counter()
            model = heddle.from_pretrained(folder)
            seconds = time.perf_counter() - start
        for batch in BATCHES:
            before, after = DecodeStep(stock, batch), DecodeStep(model, batch)
            turns = [(before.milliseconds(), after.milliseconds()) for _ in range(21)]
            theirs, ours = (statistics.median(times) for times in zip(*turns, strict=True))
            difference = distance(after.logits, before.logits)
            inherent = (
                distance(with_fp8_inputs(stock, before.tokens), before.logits) if format == "fp8_block" else 0
            )
            print(
                f"{format:9}  {seconds:6.1f}  {batch:5}  {theirs:7.3f}  {ours:9.3f}  {theirs / ours:8.3f}"
                f"  {difference:10.4f}  {inherent:.4f}",
                flush=True,
            )
            # Each layer also rounds to bf16 several times, and a sum in another order may round the other way.
            if not difference < (1.25 * inherent or 0.1):
                disagreeing.append(format)
    if disagreeing:
        raise SystemExit(f"the logits do not agree in {' and '.join(dict.fromkeys(disagreeing))}")


if __name__ == "__main__":
    main()
