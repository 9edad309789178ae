"""Runs JAX functions on the cuda back end, which the doubles of NVIDIA's libraries simulate, and on another."""

import os
import subprocess
import unittest
from pathlib import Path
from unittest import mock

import ingot
import jax
import numpy as np

COMMAND = Path(os.environ["INGOT_LIBRARY"]).with_name("ingot")
RNG = np.random.default_rng(0)


def normal(*shape, dtype=np.float32, scale=1.0):
    return (scale * RNG.standard_normal(shape)).astype(dtype)


def integers(limit, *shape):
    return RNG.integers(0, limit, shape, np.int32)


def compiled(text, backend):
    with mock.patch.dict(os.environ, INGOT_BACKEND=backend):
        return ingot.compile(text)


def text_of(function, arguments):
    return jax.jit(function, keep_unused=True).lower(*arguments).as_text()


class Simulated(unittest.TestCase):
    def check(self, function, arguments, tolerance, *decisions, reference="interpreter"):
        """The tolerance is relative to each result's largest finite value. The schedule must mention the decisions."""
        text = text_of(function, arguments)
        words = [COMMAND, "show", "-", "--backend", "cuda", "--stage", "schedule"]
        schedule = subprocess.run(words, input=text, text=True, capture_output=True, check=True).stdout
        for decision in decisions:
            self.assertIn(decision, schedule)
        ours, theirs = (compiled(text, backend)(*jax.tree.leaves(arguments)) for backend in ("cuda", reference))
        for actual, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
            wide = expected.astype(np.float64)
            bound = tolerance * np.abs(wide[np.isfinite(wide)]).max(initial=0) if "float" in expected.dtype.name else 0
            np.testing.assert_allclose(actual.astype(np.float64), wide, rtol=0, atol=bound)
        return schedule
