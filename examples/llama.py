"""Generates text with a model of Llama-3-8B's shape and random weights, with and without heddle.enable().

It needs a Hopper GPU, PyTorch and transformers. With a static cache, transformers compiles the decode step
into a CUDA graph, which takes a minute or two. With its default cache, the host sets the pace.
"""

import argparse
import statistics
import time

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, StaticCache

import heddle

PROMPT_TOKENS = 128
NEW_TOKENS = 64
ROUNDS = 5
SIDES = {"PyTorch": heddle.disable, "Heddle": heddle.enable}


def random_model(layers: int) -> torch.nn.Module:
    config = LlamaConfig(
        hidden_size=4096,
        intermediate_size=14336,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128256,
        eos_token_id=None,
    )
    with torch.device("cuda"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def tokens_per_second(model: torch.nn.Module, prompt: torch.Tensor, cache: StaticCache | None) -> float:
    if cache is not None:
        cache.reset()
    torch.cuda.synchronize()
    start = time.perf_counter()
    model.generate(prompt, past_key_values=cache, max_new_tokens=NEW_TOKENS, do_sample=False)
    torch.cuda.synchronize()
    return len(prompt) * NEW_TOKENS / (time.perf_counter() - start)


def compare(model: torch.nn.Module, prompt: torch.Tensor, static: bool) -> list[float]:
    # A graph keeps the kernels that it was captured with. Each side has its own cache, and so its own graph.
    length = PROMPT_TOKENS + NEW_TOKENS
    caches = {side: StaticCache(model.config, max_cache_len=length) if static else None for side in SIDES}
    rates: dict[str, list[float]] = {side: [] for side in SIDES}
    for _ in range(1 + ROUNDS):
        for side, switch in SIDES.items():
            switch()
            rates[side].append(tokens_per_second(model, prompt, caches[side]))
    return [statistics.median(rounds[1:]) for rounds in rates.values()]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=32)
    parser.add_argument("--batch", type=int, default=1)
    options = parser.parse_args()
    model = random_model(options.layers)
    prompt = torch.randint(model.config.vocab_size, (options.batch, PROMPT_TOKENS), device="cuda")

    stock = model(prompt, logits_to_keep=1).logits.float()
    heddle.enable()
    difference = float((model(prompt, logits_to_keep=1).logits - stock).norm() / stock.norm())
    print(f"{torch.cuda.get_device_name()}: the logits differ by {difference:.3f} of their norm")
    # Each layer rounds to bf16 several times, and a sum in another order may round the other way.
    if not difference < 0.1:
        raise SystemExit("the logits do not agree")

    print("cache    PyTorch tokens/s  Heddle tokens/s  speed-up")
    for cache in ("static", "default"):
        theirs, ours = compare(model, prompt, cache == "static")
        print(f"{cache:7}  {theirs:16.1f}  {ours:15.1f}  {ours / theirs:8.3f}")


if __name__ == "__main__":
    main()
