#!/usr/bin/env python3
"""Trains a small transformer with eager PyTorch, Inductor and Ingot, and compares the losses and the time of a step.

usage: torch_training.py [--steps 30] [--dropout 0] [--threads N]
"""

import argparse
import statistics
import time
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

VOCABULARY, WIDTH, HEADS, LAYERS, BATCH, LENGTH = 2048, 256, 4, 4, 8, 128


def transformer(dropout: float) -> tuple[Any, Any]:
    """Its parameters, and the loss of predicting each next token."""
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout, "gelu", batch_first=True, norm_first=True)
    body = nn.TransformerEncoder(layer, LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
    words, places, head = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH), nn.Linear(WIDTH, VOCABULARY)
    mask = nn.Transformer.generate_square_subsequent_mask(LENGTH)

    def loss(tokens: Any) -> Any:
        logits = head(body(words(tokens[:, :-1]) + places.weight, mask, is_causal=True))
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    return nn.ModuleList([body, words, places, head]).parameters(), loss


def train(backend: str | None, steps: int, dropout: float) -> Iterator[tuple[float, float]]:
    """Each step's loss and time."""
    torch.manual_seed(0)
    parameters, loss = transformer(dropout)
    compiled = loss if backend is None else torch.compile(loss, backend=backend)
    optimizer = torch.optim.AdamW(parameters, 1e-3, fused=True)
    batches = (torch.randint(VOCABULARY, (steps, BATCH, 1)) + 7 * torch.arange(LENGTH + 1)) % VOCABULARY
    for step, tokens in enumerate(batches):
        torch.manual_seed(step)
        start = time.perf_counter()
        optimizer.zero_grad()
        value = compiled(tokens)
        value.backward()
        optimizer.step()
        yield value.item(), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--dropout", type=float, default=0)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    names = "eager", "inductor", "ingot"
    # They take turns, so that a busy spell of the machine slows all alike.
    turns = zip(
        *(train(None if name == "eager" else name, options.steps, options.dropout) for name in names), strict=True
    )
    runs = {name: list(zip(*steps, strict=True)) for name, steps in zip(names, zip(*turns, strict=True), strict=True)}
    for name, (losses, times) in runs.items():
        apart = max(abs(a / b - 1) for a, b in zip(losses, runs["eager"][0], strict=True))
        speed = f"first step {times[0]:5.1f} s, then {statistics.median(times[1:]) * 1e3:6.1f} ms"
        print(f"{name:9} {speed}; loss {losses[0]:.4f} to {losses[-1]:.4f}, within {apart:.0e} of eager's")


if __name__ == "__main__":
    main()
