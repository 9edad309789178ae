"""Turns SmolLM2-135M-Instruct into one object file, with entries for a prompt and for the next token.

usage: export.py FOLDER [--bits 16|8|4] [--context N] [--cpu NAME]
"""

import argparse
import json
from pathlib import Path
from typing import Any

import ingot
import jax
import jax.numpy as jnp
import ml_dtypes  # noqa: F401  (lets safetensors read bf16)
import numpy as np
from huggingface_hub import snapshot_download
from jax import lax
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
GROUP = 32  # weights that share a scale
KEYS = 64  # that attention takes at a time
# A matrix [outputs, inputs] in bf16, or its codes and their scales.
Matrix = Any


def quantized(matrix: Any, bits: int) -> Matrix:
    if bits == 16:
        return matrix
    groups = matrix.astype(np.float32).reshape(len(matrix), -1, GROUP)
    # The largest of each group becomes the most negative code, which has no positive twin.
    largest = np.take_along_axis(groups, np.abs(groups).argmax(-1, keepdims=True), -1)
    limit = 2 ** (bits - 1)
    scales = (largest / -limit).astype(np.float16)
    codes = np.rint(groups / np.where(scales == 0, 1, scales)).clip(-limit, limit - 1)
    return codes.astype(jnp.int8 if bits == 8 else jnp.int4), scales


def widened(matrix: Matrix, rows: Any = slice(None)) -> Any:
    if not isinstance(matrix, tuple):
        return jnp.asarray(matrix)[rows].astype(jnp.float32)
    codes, scales = (jnp.asarray(part)[rows].astype(jnp.float32) for part in matrix)
    return (codes * scales).reshape(len(codes), -1)


def times(x: Any, matrix: Matrix) -> Any:
    """Many rows are multiplied in bf16, for which some processors have instructions of twice the speed."""
    dtype = jnp.bfloat16 if len(x) > 1 else jnp.float32
    return jnp.einsum("ti,oi->to", x.astype(dtype), widened(matrix).astype(dtype), preferred_element_type=jnp.float32)


class Model:
    def __init__(self, folder: Path, bits: int) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        arrays = load_file(folder / "model.safetensors")

        def joined(layer: int, *names: str) -> Matrix:
            return quantized(np.concatenate([arrays[f"model.layers.{layer}.{name}.weight"] for name in names]), bits)

        self.layers = [
            {
                "attention_norm": arrays[f"model.layers.{i}.input_layernorm.weight"],
                "qkv": joined(i, "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
                "out": joined(i, "self_attn.o_proj"),
                "mlp_norm": arrays[f"model.layers.{i}.post_attention_layernorm.weight"],
                "gate": joined(i, "mlp.gate_proj"),
                "up": joined(i, "mlp.up_proj"),
                "down": joined(i, "mlp.down_proj"),
            }
            for i in range(self.config["num_hidden_layers"])
        ]
        # It also makes the logits, which four bits would spoil.
        self.embedding = quantized(arrays["model.embed_tokens.weight"], max(bits, 8))
        self.final_norm = arrays["model.norm.weight"]
        self.heads, self.shared_heads = self.config["num_attention_heads"], self.config["num_key_value_heads"]
        self.head_size = self.config["hidden_size"] // self.heads

    def cache(self, context: int) -> Any:
        return jax.ShapeDtypeStruct((len(self.layers), 2, self.shared_heads, context, self.head_size), jnp.float16)

    def normalized(self, x: Any, weight: Any) -> Any:
        return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + self.config["rms_norm_eps"]) * weight.astype(np.float32)

    def rotation(self, positions: Any) -> tuple[Any, Any]:
        frequencies = self.config["rope_theta"] ** (-np.arange(0, self.head_size, 2) / self.head_size)
        angles = positions[:, None] * frequencies.astype(np.float32)
        return jnp.cos(angles), jnp.sin(angles)

    def attention(self, queries: Any, cache: Any, layer: int, positions: Any) -> Any:
        """Reads only the part of the cache that is filled, with a running softmax."""
        queries = queries.reshape(self.shared_heads, -1, self.head_size) * self.head_size**-0.5
        rows = jnp.tile(positions, self.heads // self.shared_heads)[:, None]

        def step(block: Any, state: Any) -> Any:
            top, total, mixed = state
            sizes = (1, 1, self.shared_heads, KEYS, self.head_size)
            keys, values = (lax.dynamic_slice(cache, (layer, kind, 0, block * KEYS, 0), sizes)[0, 0] for kind in (0, 1))
            scores = jnp.einsum("hqd,hkd->hqk", queries, keys.astype(jnp.float32))
            scores = jnp.where(block * KEYS + jnp.arange(KEYS) <= rows, scores, -jnp.inf)
            new_top = jnp.maximum(top, scores.max(-1, keepdims=True))
            weights, decay = jnp.exp(scores - new_top), jnp.exp(top - new_top)
            return (
                new_top,
                total * decay + weights.sum(-1, keepdims=True),
                mixed * decay + weights @ values.astype(jnp.float32),
            )

        zeros = jnp.zeros_like(queries[..., :1])
        start = zeros - jnp.inf, zeros, jnp.zeros_like(queries)
        _, total, mixed = lax.fori_loop(0, positions[-1] // KEYS + 1, step, start)
        return (mixed / total).reshape(self.heads, len(positions), -1).transpose(1, 0, 2).reshape(len(positions), -1)

    def read(self, tokens: Any, count: Any, position: Any, cache: Any) -> dict[str, Any]:
        """Adds tokens at `position`, and predicts the one after the first `count`. All must lie within the context."""
        positions = position + jnp.arange(len(tokens))
        cosines, sines = self.rotation(positions)
        x = widened(self.embedding, tokens)
        for number, layer in enumerate(self.layers):
            qkv = times(self.normalized(x, layer["attention_norm"]), layer["qkv"])
            qk, v = jnp.split(
                qkv.reshape(len(tokens), -1, self.head_size).transpose(1, 0, 2), [self.heads + self.shared_heads]
            )
            left, right = jnp.split(qk, 2, -1)
            q, k = jnp.split(
                jnp.concatenate([left * cosines - right * sines, right * cosines + left * sines], -1), [self.heads]
            )
            cache = lax.dynamic_update_slice(
                cache, jnp.stack([k, v])[None].astype(cache.dtype), (number, 0, 0, position, 0)
            )
            if layer is self.layers[-1]:  # only the last token goes further
                q, x, positions = (
                    lax.dynamic_slice_in_dim(a, count - 1, 1, axis) for a, axis in [(q, 1), (x, 0), (positions, 0)]
                )
            x = x + times(self.attention(q, cache, number, positions), layer["out"])
            y = self.normalized(x, layer["mlp_norm"])
            x = x + times(jax.nn.silu(times(y, layer["gate"])) * times(y, layer["up"]), layer["down"])
        return {"cache": cache, "logits": times(self.normalized(x, self.final_norm), self.embedding)[0]}

    def next(self, token: Any, position: Any, cache: Any) -> dict[str, Any]:
        return self.read(token[None], 1, position, cache)


def vocabulary(folder: Path) -> bytes:
    """Each token's length and bytes, in order. The tokenizer's file spells every byte as a printable character."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    bytes_by_letter = {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(others)}
    numbers = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    return b"".join(
        bytes([len(token), *map(bytes_by_letter.__getitem__, token)]) for token in sorted(numbers, key=numbers.get)
    )


def download() -> Path:
    return Path(snapshot_download(REPOSITORY, allow_patterns=["*.json", "model.safetensors"]))


def export(output: Path, bits: int, context: int = 2048, cpu: str = "") -> None:
    folder = download()
    model = Model(folder, bits)
    number, cache = jax.ShapeDtypeStruct((), jnp.int32), model.cache(context)
    read = jax.jit(model.read, donate_argnames="cache")
    entries = {
        "prompt": (read, jax.ShapeDtypeStruct((256,), jnp.int32), number, number, cache),
        "phrase": (read, jax.ShapeDtypeStruct((64,), jnp.int32), number, number, cache),
        "next": (jax.jit(model.next, donate_argnames="cache"), number, number, cache),
    }
    ingot.export(entries, path=output / "smollm2", cpu=cpu, pool_header=True)
    (output / "vocabulary.bin").write_bytes(vocabulary(folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bits", type=int, choices=[16, 8, 4], default=8)
    parser.add_argument("--context", type=int, choices=[512, 1024, 2048, 4096, 8192], default=2048)
    parser.add_argument("--cpu", default="")
    given = parser.parse_args()
    export(given.folder, given.bits, given.context, given.cpu)
