"""Attention and its kin, which run a block at a time, against XLA's, which stores their matrices."""

import unittest

import jax
import jax.numpy as jnp
import numpy as np
from attention import FORMS, causal, distance, scores, weighted, with_gradient
from jax.nn import softmax
from numpy.testing import assert_allclose

# Not a multiple of any block.
TOKENS = 1100


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


class Streams(unittest.TestCase):
    def check(self, function, arrays, tolerance=2e-4, streams=True):
        program = jax.jit(function).lower(*arrays).compile()
        tokens = max(arrays[0].shape)
        self.assertEqual(f"{tokens},{tokens}]" not in program.as_text(), streams)
        expected = jax.jit(function)(*jax.device_put(arrays, jax.devices("cpu")[0]))
        for ours, theirs in zip(jax.tree.leaves(program(*arrays)), jax.tree.leaves(expected), strict=True):
            assert_allclose(np.float32(ours), np.float32(theirs), rtol=tolerance, atol=tolerance)

    def test_every_form_and_its_gradient(self):
        for name, form in FORMS.items():
            # JAX makes this mask from arrays of positions. No block is skipped, so a short one may be better stored.
            shape = (1, 4 * TOKENS, 1, 32) if name == "window" else (1, TOKENS, 4, 16)
            with self.subTest(name):
                self.check(with_gradient(form), normal(*[shape] * 3))

    def test_narrow_floats(self):
        self.check(with_gradient(causal), [x.astype(jnp.bfloat16) for x in normal(*[(1, TOKENS, 4, 16)] * 3)], 0.06)

    def test_what_a_mask_hides_spoils_what_it_would_unfused(self):
        for which in range(4):
            for value in (np.nan, np.inf):
                arrays = normal(*[(1, TOKENS, 2, 16)] * 4)
                arrays[which][0, 900 if which in (1, 2) else 5, 0, 3] = value
                with self.subTest(which=which, value=value):
                    self.check(lambda q, k, v, dy: (causal(q, k, v), jax.vjp(causal, q, k, v)[1](dy)), arrays)

    def test_a_row_that_sees_nothing_is_the_mean_of_all(self):
        def attend(q, k, v):
            return weighted(softmax(jnp.where(distance(q, k) > 0, scores(q, k), -1e30)), v)

        self.check(attend, normal(*[(1, TOKENS, 2, 16)] * 3))

    def test_layers_in_a_loop(self):
        def loss(x, weights):
            return (jax.lax.scan(lambda x, w: (x + causal(x @ w, x, x), None), x, weights, unroll=2)[0] ** 2).mean()

        self.check(jax.grad(loss, (0, 1)), normal((1, TOKENS, 2, 16), (2, 16, 16)))

    def test_a_matrix_that_is_a_result_is_stored(self):
        def attend(q, k, v):
            p = softmax(scores(q, k))
            return weighted(p, v), p

        self.check(attend, normal(*[(1, TOKENS, 1, 16)] * 3), streams=False)

    def test_row_sums_that_scale_the_columns_too(self):
        def spread(x):
            near = jnp.exp(x @ x.T / 16)
            scale = jax.lax.rsqrt(near.sum(1))
            return (scale[:, None] * near * scale) @ x

        self.check(spread, normal((TOKENS, 8)), streams=False)
