"""Further programs for compare.py's --workloads: other layouts, odd sizes, narrow types and gradients."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Program = tuple[Callable[..., Any], tuple[Any, ...]]
WORKLOADS: dict[str, Any] = {}


def add(group: str, name: str, fn: Callable[..., Any], *shapes: tuple[int, ...]) -> None:
    """Registers a function of normally distributed f32 arrays."""

    def make(rng: np.random.Generator) -> Program:
        return fn, tuple(rng.standard_normal(shape).astype(np.float32) for shape in shapes)

    WORKLOADS[name] = make
    vars(make).update(group=group, slack=0)
    make.__name__ = name


def gradients(fn: Callable[..., Any], count: int) -> Any:
    return jax.grad(lambda *args: (fn(*args) ** 2).mean(), tuple(range(count)))


def conv(stride: int = 1, layout: str = "NHWC", **options: Any) -> Callable[..., Any]:
    numbers = (layout, "HWIO" if layout == "NHWC" else "OIHW", layout)
    return lambda x, w: lax.conv_general_dilated(x, w, (stride, stride), "SAME", dimension_numbers=numbers, **options)


def pool(op: Any, init: float, window: tuple[int, ...], strides: tuple[int, ...]) -> Callable[..., Any]:
    return lambda x: lax.reduce_window(x, init, op, window, strides, "SAME")


def causal_attention(q: Any, k: Any, v: Any) -> Any:
    scores = jnp.where(jnp.tri(q.shape[2], dtype=bool), q @ k.swapaxes(2, 3) / 8, -1e9)
    return jax.nn.softmax(scores) @ v


def batch_norm(x: Any, gain: Any) -> Any:
    return jnp.tanh((x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5) * gain)


def rotary(x: Any, angle: Any) -> Any:
    a, b = x[..., ::2], x[..., 1::2]
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    return jnp.stack([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape)


def wave(u: Any) -> Any:
    def step(_: Any, u: Any) -> Any:
        return 0.2 * (u + jnp.roll(u, 1, 0) + jnp.roll(u, -1, 0) + jnp.roll(u, 1, 1) + jnp.roll(u, -1, 1))

    return lax.fori_loop(0, 50, step, u)


def rnn(w: Any, xs: Any) -> Any:
    return lax.scan(lambda h, x: (jnp.tanh(h @ w.T / 16 + x),) * 2, xs[0], xs)[1]


def k_means(x: Any, centres: Any) -> Any:
    nearest = ((x[:, None] - centres) ** 2).sum(-1).argmin(1)
    return jax.ops.segment_sum(x, nearest, len(centres))


def half_dot(a: Any, b: Any) -> Any:
    return jnp.matmul(a.astype(jnp.bfloat16), b.astype(jnp.bfloat16), preferred_element_type=jnp.float32)


add("fusion", "softmax_columns", lambda x: jax.nn.softmax(x, 0), (1000, 2048))
add("fusion", "softmax_short", jax.nn.softmax, (100003, 10))
add("fusion", "sum_all", lambda x: (x * x).sum(), (3000017,))
add("fusion", "sum_columns", lambda x: x.sum(0), (5003, 517))
add("fusion", "argmax_rows", lambda x: x.argmax(1), (64, 32000))
add("fusion", "batch_norm_grad", gradients(batch_norm, 2), (16, 28, 28, 96), (96,))
add(
    "fusion",
    "rms_norm",
    lambda x, g: x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * g,
    (4, 333, 1024),
    (1024,),
)
add("fusion", "rotary", rotary, (8, 16, 256, 64), (256, 32))
add("fusion", "k_means", k_means, (20000, 16), (32, 16))
add("fusion", "max_pool_grad", gradients(pool(lax.max, -np.inf, (1, 3, 3, 1), (1, 2, 2, 1)), 1), (8, 56, 56, 64))
add("fusion", "average_pool_nchw", pool(lax.add, 0.0, (1, 1, 3, 3), (1, 1, 1, 1)), (8, 64, 56, 56))
add("contraction", "gemm_transposed", lambda a, b: a.T @ b.T, (700, 513), (515, 700))
add("contraction", "gemm_deep", lambda a, b: a.T @ b, (50000, 40), (50000, 24))
add("contraction", "gemv", jnp.matmul, (2048, 2048), (2048,))
add("contraction", "gemm_bf16", half_dot, (512, 768), (768, 1024))
add("contraction", "conv_nchw", conv(layout="NCHW"), (4, 128, 28, 28), (128, 128, 3, 3))
add("contraction", "conv_strided_grad", gradients(conv(2), 2), (8, 32, 32, 64), (3, 3, 64, 128))
add("contraction", "conv_grouped", conv(feature_group_count=32), (4, 28, 28, 256), (3, 3, 8, 256))
add("contraction", "conv_depthwise_grad", gradients(conv(feature_group_count=96), 2), (4, 28, 28, 96), (3, 3, 1, 96))
add("contraction", "blur", conv(), (1, 1000, 1000, 1), (5, 5, 1, 1))
add("contraction", "causal_attention", causal_attention, *[(2, 8, 512, 64)] * 3)
add("contraction", "attention_grad", gradients(causal_attention, 3), *[(2, 8, 256, 64)] * 3)
add("loop", "wave", wave, (400, 400))
add("loop", "rnn", rnn, (256, 256), (300, 4, 256))
add("movement", "argsort_rows", jnp.argsort, (4096, 50))
add("movement", "cumsum_long", jnp.cumsum, (1000003,))
add("movement", "to_planes", lambda x: x.transpose(0, 3, 1, 2), (8, 224, 224, 3))
add("movement", "spectrum", lambda x: jnp.abs(jnp.fft.rfft(x)), (256, 4096))
