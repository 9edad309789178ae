"""Generates text with GPT-2 in JAX, from the published weights.

    pip install huggingface_hub safetensors transformers
    JAX_PLATFORMS=ingot,cpu python examples/gpt2.py "Alan Turing theorized that computers would one day become"

Nothing here is specific to Ingot: with JAX_PLATFORMS=cpu it runs on XLA.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from huggingface_hub import hf_hub_download
from jax import lax
from safetensors.numpy import load_file
from transformers import AutoTokenizer

Array = Any
Weights = dict[str, Array]
Cache = list[tuple[Array, Array]]  # each layer's keys and values, as [heads, positions, width]


def normalize(weights: Weights, name: str, x: Array) -> Array:
    centered = x - x.mean(-1, keepdims=True)
    return centered * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def linear(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(qkv: Array, past: tuple[Array, Array], start: Array) -> tuple[Array, tuple[Array, Array]]:
    heads, positions, width = past[0].shape
    q, k, v = qkv.reshape(len(qkv), 3, heads, width).transpose(1, 2, 0, 3)
    keys, values = (lax.dynamic_update_slice(old, new, (0, start, 0)) for old, new in zip(past, (k, v), strict=True))
    visible = jnp.arange(positions) <= start + jnp.arange(len(qkv))[:, None]
    scores = jnp.where(visible, q @ keys.mT / width**0.5, -jnp.inf)
    return (jax.nn.softmax(scores) @ values).transpose(1, 0, 2).reshape(len(qkv), -1), (keys, values)


def next_token(weights: Weights, cache: Cache, tokens: Array, start: Array) -> tuple[Array, Cache]:
    """Reads `tokens`, which stand at `start`, and gives the likeliest one after them."""
    x = weights["wte.weight"][tokens] + lax.dynamic_slice_in_dim(weights["wpe.weight"], start, len(tokens))
    updated = []
    for number, past in enumerate(cache):
        norm, dense = partial(normalize, weights), partial(linear, weights)
        layer = f"h.{number}"
        attended, present = attend(dense(f"{layer}.attn.c_attn", norm(f"{layer}.ln_1", x)), past, start)
        x += dense(f"{layer}.attn.c_proj", attended)
        x += dense(f"{layer}.mlp.c_proj", jax.nn.gelu(dense(f"{layer}.mlp.c_fc", norm(f"{layer}.ln_2", x))))
        updated.append(present)
    logits = weights["wte.weight"] @ normalize(weights, "ln_f", x[-1])
    return jnp.argmax(logits)[None], updated


def main() -> None:
    parser = argparse.ArgumentParser(description="Generates text with GPT-2, greedily.")
    parser.add_argument("prompt", nargs="?", default="Alan Turing theorized that computers would one day become")
    parser.add_argument("--tokens", type=int, default=32, help="how many to generate")
    parser.add_argument("--model", default="openai-community/gpt2")
    options = parser.parse_args()

    config = json.loads(Path(hf_hub_download(options.model, "config.json")).read_text())
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    stored = load_file(hf_hub_download(options.model, "model.safetensors"))
    weights = {name.removeprefix("transformer."): jnp.asarray(stored.pop(name)) for name in list(stored)}
    prompt = jnp.array(tokenizer.encode(options.prompt))
    positions = len(prompt) + options.tokens
    if len(prompt) == 0 or options.tokens < 1 or positions > config["n_positions"]:
        parser.error(
            f"expected a prompt and at least one token to generate, and at most {config['n_positions']} in all"
        )

    shape = config["n_head"], positions, config["n_embd"] // config["n_head"]
    cache = [(jnp.zeros(shape), jnp.zeros(shape)) for _ in range(config["n_layer"])]
    step = jax.jit(next_token, donate_argnames="cache")  # so that the cache is updated in place
    token, cache = step(weights, cache, prompt, 0)
    generated, times = [token.item()], []
    for position in range(len(prompt), positions - 1):
        token, cache = step(weights, cache, token, position)
        generated.append(token.item())
        times.append(time.perf_counter())

    print(options.prompt + tokenizer.decode(generated))
    if len(times) > 1:  # the first step includes its compilation
        print(f"{(len(times) - 1) / (times[-1] - times[0]):.1f} tokens per second on {jax.default_backend()}")


if __name__ == "__main__":
    main()
