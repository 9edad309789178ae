"""Scans, sorts, selections and scatters that are large enough to take many groups."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from simulated import RNG, Simulated, integers, normal


def awkward(*shape, dtype):
    """With many ties, and floats' special values."""
    x = normal(*shape, scale=40).round(1)
    if jnp.issubdtype(dtype, jnp.floating):
        x.flat[RNG.integers(0, x.size, 60)] = np.tile([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0], 10)
        return x.astype(dtype)
    return (x * 1e3).astype(np.int64).astype(dtype)


class Orders(Simulated):
    def test_a_long_scan_takes_one_pass(self):
        for dtype, shape in ((np.int32, (1_100_003,)), (np.float32, (3, 20_001)), (np.float64, (30_000,))):
            with self.subTest(dtype), jax.enable_x64():
                x = (integers(5, *shape) - 2).astype(dtype)
                self.check(
                    lambda x: (jnp.cumsum(x, -1), lax.cummax(x, x.ndim - 1, reverse=True)), [x], 0, reference="cpu"
                )

    def test_radix_sorts_are_stable_for_keys_of_every_width(self):
        for dtype in (np.uint8, np.int16, jnp.bfloat16, np.float32, np.int64):
            with self.subTest(dtype), jax.enable_x64():
                x = awkward(1, 70_001, dtype=dtype)
                self.check(lambda x: jnp.argsort(x, descending=True), [x], 0, "method: radix", reference="cpu")

    def test_top_k_breaks_ties_by_position(self):
        for dtype, k in ((np.float32, 50), (jnp.bfloat16, 1), (np.int8, 100)):
            with self.subTest(dtype):
                self.check(lambda x, k=k: lax.top_k(x, k), [awkward(3, 9_001, dtype=dtype)], 0, reference="cpu")

    def test_a_scatter_adds_in_the_order_of_its_updates(self):
        self.check(lambda x, to: jax.ops.segment_sum(x, to, 300), [normal(20_000, 4), integers(320, 20_000) - 10], 0)
