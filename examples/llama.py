"""A model of Llama-3-8B's shape, with random weights, before and after its linear layers are swapped.

It compares the logits, and times a decode step that is captured in a CUDA graph. It needs a Hopper GPU,
PyTorch and transformers.
"""

import argparse
import statistics

import torch
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

import heddle.nn

PROMPT_TOKENS = 32
CACHE_TOKENS = 64
BATCHES = (1, 16, 64)


def random_model(layers: int) -> LlamaForCausalLM:
    config = LlamaConfig(
        hidden_size=4096,
        intermediate_size=14336,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128256,
    )
    torch.set_default_dtype(torch.bfloat16)
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).eval()
    torch.set_default_dtype(torch.float32)
    return model


class DecodeStep:
    """One token for each sequence of a batch, after a prompt, captured in a graph."""

    def __init__(self, model: LlamaForCausalLM, batch: int) -> None:
        generator = torch.Generator("cuda").manual_seed(batch)
        tokens = torch.randint(
            model.config.vocab_size, (batch, PROMPT_TOKENS + 1), device="cuda", generator=generator
        )
        self.cache = StaticCache(model.config, max_cache_len=CACHE_TOKENS)
        model(tokens[:, :-1], past_key_values=self.cache, logits_to_keep=1)
        self.inputs = {
            "input_ids": tokens[:, -1:].contiguous(),
            "position_ids": torch.full((1, 1), PROMPT_TOKENS, device="cuda"),
            "attention_mask": (torch.arange(CACHE_TOKENS, device="cuda") <= PROMPT_TOKENS).expand(
                batch, 1, 1, -1
            ),
            "past_key_values": self.cache,
        }
        model(**self.inputs)  # libraries make their choices outside the capture
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.logits = model(**self.inputs).logits

    def milliseconds(self) -> float:
        for layer in self.cache.layers:
            layer.cumulative_length.fill_(PROMPT_TOKENS)  # the same step again
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        self.graph.replay()
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=32)
    model = random_model(parser.parse_args().layers)
    stock = [DecodeStep(model, batch) for batch in BATCHES]
    print(f"{torch.cuda.get_device_name()}: swapped {heddle.nn.swap_linear(model)} linear layers")
    print("batch  PyTorch ms  Heddle ms  speed-up  logits' relative difference")
    for batch, before in zip(BATCHES, stock, strict=True):
        after = DecodeStep(model, batch)
        turns = [(before.milliseconds(), after.milliseconds()) for _ in range(25)]
        theirs, ours = (statistics.median(times) for times in zip(*turns, strict=True))
        difference = (
            (after.logits.float() - before.logits.float()).norm() / before.logits.float().norm()
        ).item()
        print(f"{batch:5}  {theirs:10.3f}  {ours:9.3f}  {theirs / ours:8.3f}  {difference:.4f}")
        # Each layer rounds to bf16 several times, and a sum in another order may round the other way.
        if not difference < 0.1:
            raise SystemExit("the logits do not agree")


if __name__ == "__main__":
    main()
