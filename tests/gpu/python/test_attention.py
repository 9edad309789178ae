"""Streams on tensor cores. The interpreter is too slow for these sizes, so the cpu back end gives the right results."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from simulated import Simulated, normal

sys.path.append(str(Path(__file__).parents[2] / "python"))
from attention import FORMS, causal, distance, scores, weighted, with_gradient  # noqa: E402

# Not a multiple of any block.
TOKENS = 390
TF32 = 4e-3


class Attention(Simulated):
    def streams(self, function, arrays, tolerance, *decisions):
        schedule = self.check(function, arrays, tolerance, "stream over", *decisions, reference="cpu")
        self.assertNotRegex(schedule, rf"(?<!stream) over \[.*{TOKENS},{TOKENS}\]")

    def test_every_form_and_its_gradient(self):
        # Newer versions of JAX pass the positions of their own windows as arguments, which say nothing when compiling.
        def window(q, k, v):
            return jax.nn.dot_product_attention(q, k, v, mask=(distance(q, k) <= 100) & (distance(q, k) >= -30))

        for name, form in (FORMS | {"window": window}).items():
            with self.subTest(name):
                self.streams(with_gradient(form), [normal(1, TOKENS, 4, 16) for _ in range(3)], TF32, "skipping")

    def test_narrow_floats_and_heads_of_any_width(self):
        for dtype, width in ((jnp.bfloat16, 40), (jnp.float16, 80), (jnp.float16, 5)):
            with self.subTest(dtype=dtype, width=width):
                self.streams(with_gradient(causal), [normal(1, TOKENS, 1, width, dtype=dtype) for _ in range(3)], 2e-2)

    def test_operands_that_are_stored_with_their_tokens_last(self):
        def attend(q, k, v):
            return jnp.einsum("qk,dk->dq", jax.nn.softmax(jnp.einsum("dq,dk->qk", q, k) / 4), v)

        for dtype, tolerance in ((jnp.float32, TF32), (jnp.bfloat16, 3e-2)):
            self.streams(with_gradient(attend), [normal(24, 392, dtype=dtype) for _ in range(3)], tolerance)

    def test_what_a_mask_hides_spoils_what_it_would_unfused(self):
        for which in range(4):
            arrays = [normal(1, TOKENS, 1, 16) for _ in range(4)]
            arrays[which][0, 380 if which in (1, 2) else 5, 0, 3] = np.inf if which % 2 else np.nan
            with self.subTest(which):
                self.streams(lambda q, k, v, dy: (causal(q, k, v), jax.vjp(causal, q, k, v)[1](dy)), arrays, TF32)

    def test_a_row_that_sees_nothing_is_the_mean_of_all(self):
        def attend(q, k, v):
            return weighted(jax.nn.softmax(jnp.where(distance(q, k) > 200, scores(q, k), -1e30)), v)

        self.streams(attend, [normal(1, TOKENS, 1, 16) for _ in range(3)], TF32)

    def test_full_precision_streams_only_what_is_large(self):
        def near(x, y):
            return jnp.matmul(jnp.exp(jnp.matmul(x, y.T, precision="highest")), y, precision="highest")

        self.assertNotIn("stream", self.check(near, [normal(300, 4), normal(300, 4)], 1e-5))
        self.streams(near, [normal(2600, 4), normal(2610, 4)], 1e-5)
