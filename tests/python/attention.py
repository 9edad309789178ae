"""Forms of attention, on arrays of [batch, token, head, feature]."""

import jax
import jax.numpy as jnp
from jax.nn import dot_product_attention, softmax


def scores(q, k):
    return jnp.einsum("bqhd,bkhd->bhqk", q, k) / 4


def weighted(p, v):
    return jnp.einsum("bhqk,bkhd->bqhd", p, v)


def causal(q, k, v):
    return dot_product_attention(q, k, v, is_causal=True)


def distance(q, k):
    return jnp.arange(q.shape[1])[:, None] - jnp.arange(k.shape[1])


FORMS = {
    "causal": causal,
    "window": lambda q, k, v: dot_product_attention(q, k, v, local_window_size=(100, 30)),
    "padded": lambda q, k, v: dot_product_attention(
        q, k, v, is_causal=True, key_value_seq_lengths=jnp.array([2 * k.shape[1] // 3])
    ),
    "grouped": lambda q, k, v: causal(q, k[:, :, :2], v[:, :, :2]),
    "additive": lambda q, k, v: weighted(softmax(scores(q, k) + (distance(q, k) < 0) * -1e9), v),
    "sloped": lambda q, k, v: weighted(
        softmax(jnp.where(abs(distance(q, k)) < 150, jnp.tanh(scores(q, k)) - 0.01 * distance(q, k), -jnp.inf)), v
    ),
    "linear": lambda q, k, v: weighted(jnp.tril(scores(q, k)), v) / 100,
    "cross": lambda q, k, v: causal(q[:, : 7 * q.shape[1] // 10], k, v),
}


def with_gradient(form):
    def run(q, k, v):
        out, pull = jax.vjp(form, q, k, v)
        return out, pull(jnp.sin(out))

    return run
