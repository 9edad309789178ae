#!/usr/bin/env python3
"""Trains a small network to tell the three arms of a spiral apart, and prints it as StableHLO text.

usage: examples/train_classifier.py > examples/classifier.mlir
"""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Array = Any  # NumPy's or JAX's
Layers = list[tuple[Array, Array]]


def logits(layers: Layers, points: Array) -> Array:
    for weights, bias in layers[:-1]:
        points = jnp.tanh(points @ weights + bias)
    return points @ layers[-1][0] + layers[-1][1]


def train() -> Layers:
    random = np.random.default_rng(0)
    radius = random.uniform(0.05, 1, 900)
    arm: Array = np.arange(900) % 3
    angle = 2 * np.pi * arm / 3 + 4 * radius + random.normal(0, 0.25, 900)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)

    def loss(layers: Layers) -> Array:
        return -jax.nn.log_softmax(logits(layers, points))[np.arange(900), arm].mean()

    def step(_: Array, layers: Layers) -> Any:
        return jax.tree.map(lambda value, slope: value - 0.3 * slope, layers, jax.grad(loss)(layers))

    start = [(random.normal(0, m**-0.5, (m, n)), np.zeros(n)) for m, n in pairwise([2, 8, 8, 3])]
    return [(np.round(w, 2), np.round(b, 2)) for w, b in jax.device_get(jax.lax.fori_loop(0, 3000, step, start))]


def main() -> None:
    layers = train()

    def classify(points: Array) -> tuple[Array, Array]:
        probabilities = jax.nn.softmax(logits(layers, points))
        return probabilities.argmax(axis=1), probabilities

    print("// Written by train_classifier.py. For four points in the plane, it gives the arm of a spiral")
    print("// that each is on, and the probabilities of the three arms.")
    print(jax.jit(classify).lower(jax.ShapeDtypeStruct((4, 2), jnp.float32)).as_text(), end="")


if __name__ == "__main__":
    main()
