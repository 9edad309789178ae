"""Further programs for compare.py's --workloads: other layouts, odd sizes, narrow types and gradients."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Program = tuple[Callable[..., Any], tuple[Any, ...]]
WORKLOADS: dict[str, Any] = {}


class Integers(NamedTuple):
    """An s32 argument, uniform in [0, limit)."""

    limit: int
    shape: tuple[int, ...]


def add(group: str, name: str, fn: Callable[..., Any], *arguments: Any) -> None:
    """Registers a function. A shape stands for a normally distributed array: f32, or f64 under JAX_ENABLE_X64=1."""

    def sample(rng: np.random.Generator, argument: Any) -> Any:
        if isinstance(argument, Integers):
            return rng.integers(0, argument.limit, argument.shape, np.int32)
        return rng.standard_normal(argument).astype(jnp.result_type(float))

    def make(rng: np.random.Generator) -> Program:
        return fn, tuple(sample(rng, argument) for argument in arguments)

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


def layer_norm(x: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def group_norm(x: Any) -> Any:
    groups = x.reshape(*x.shape[:3], 32, -1)
    centred = groups - groups.mean((1, 2, 4), keepdims=True)
    return jax.nn.silu(centred * lax.rsqrt((centred**2).mean((1, 2, 4), keepdims=True) + 1e-5)).reshape(x.shape)


def cross_entropy(logits: Any, labels: Any) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def dropout(x: Any, seed: Any) -> Any:
    return jnp.where(jax.random.bernoulli(jax.random.key(seed), 0.9, x.shape), x / 0.9, 0)


def lennard_jones(x: Any) -> Any:
    squares = ((x[:, None] - x) ** 2).sum(-1) + 1
    return (squares**-6 - squares**-3).sum()


def mixture(x: Any, means: Any, scales: Any) -> Any:
    return jax.nn.logsumexp(-0.5 * (((x[:, None] - means) * scales) ** 2).sum(-1), 1)


def inverted_residual(x: Any, up: Any, taps: Any, down: Any) -> Any:
    wide = jax.nn.relu6(conv(feature_group_count=up.shape[-1])(jax.nn.relu6(conv()(x, up) / 5), taps))
    return x + conv()(wide, down)


def u_net(x: Any, first: Any, down: Any, up: Any, last: Any) -> Any:
    skip = jax.nn.relu(conv()(x, first))
    low = jax.nn.relu(conv(2)(skip, down) / 17)
    high = jax.nn.relu(lax.conv_transpose(low, up, (2, 2), "SAME") / 16)
    return conv()(jnp.concatenate([skip, high], -1), last)


def nchw_net(x: Any, *kernels: Any) -> Any:
    for w in kernels:
        x = jax.nn.relu(conv(layout="NCHW")(x, w) / w[0].size ** 0.5)
        x = pool(lax.max, -np.inf, (1, 1, 2, 2), (1, 1, 2, 2))(x)
    return x.mean((2, 3))


def mixer(x: Any, across: Any, up: Any, down: Any) -> Any:
    for _ in range(3):
        x = x + jnp.einsum("btc,ts->bsc", layer_norm(x), across) / 14
        x = x + jax.nn.gelu(layer_norm(x) @ up / 16) @ down / 32
    return x


def graph_net(x: Any, w: Any, source: Any, target: Any) -> Any:
    for _ in range(2):
        x = jnp.tanh(jax.ops.segment_sum((x @ w / 8)[source], target, len(x)) / 4)
    return x


def physics_loss(first: Any, second: Any, points: Any) -> Any:
    def field(p: Any) -> Any:
        return jnp.tanh(jnp.tanh(p @ first) @ second / 8).mean()

    return jax.vmap(lambda p: jnp.trace(jax.hessian(field)(p)))(points)


def gru(w: Any, u: Any, xs: Any) -> Any:
    def step(h: Any, x: Any) -> Any:
        (a, b, c), (d, e, f) = jnp.split(x @ w / 8, 3, -1), jnp.split(h @ u / 12, 3, -1)
        z = jax.nn.sigmoid(a + d)
        return ((1 - z) * h + z * jnp.tanh(c + jax.nn.sigmoid(b + e) * f),) * 2

    return lax.scan(step, jnp.zeros((xs.shape[1], len(u))), xs)[1]


def viterbi(transitions: Any, emissions: Any) -> Any:
    def step(best: Any, emission: Any) -> Any:
        scores = best[:, None] + transitions
        return scores.max(0) + emission, scores.argmax(0)

    return lax.scan(step, emissions[0], emissions)


def forward_algorithm(transitions: Any, emissions: Any) -> Any:
    return lax.scan(lambda a, e: (jax.nn.logsumexp(a[:, None] + transitions, 0) + e, None), emissions[0], emissions)[0]


def life(cells: Any) -> Any:
    def step(_: Any, board: Any) -> Any:
        count = sum(jnp.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - board
        return ((count == 3) | ((board == 1) & (count == 2))).astype(board.dtype)

    return lax.fori_loop(0, 50, step, cells)


def conjugate_gradient(a: Any, b: Any) -> Any:
    return jax.scipy.sparse.linalg.cg(lambda x: x + a.T @ (a @ x) / 500, b, tol=0, maxiter=20)[0]


def lorenz(starts: Any) -> Any:
    def step(_: Any, p: Any) -> Any:
        return p + 0.001 * jnp.stack([10 * (p[1] - p[0]), p[0] * (28 - p[2]) - p[1], p[0] * p[1] - 8 / 3 * p[2]])

    return jax.vmap(lambda p: lax.fori_loop(0, 500, step, p))(starts)


def newton(targets: Any) -> Any:
    def root(t: Any) -> Any:
        return lax.while_loop(lambda x: abs(x**3 + x - t) > 1e-4, lambda x: x - (x**3 + x - t) / (3 * x * x + 1), t)

    return jax.vmap(root)(targets)


def diffusion_3d(u: Any) -> Any:
    def step(_: Any, u: Any) -> Any:
        p = jnp.pad(u, 1, mode="edge")
        inner = slice(1, -1)
        along = [p[2:, inner, inner], p[:-2, inner, inner], p[inner, 2:, inner], p[inner, :-2, inner]]
        return (sum(along) + p[inner, inner, 2:] + p[inner, inner, :-2]) / 6

    return lax.fori_loop(0, 20, step, u)


def edit_distance(a: Any, b: Any) -> Any:
    def row(above: Any, letter: Any) -> Any:
        def cell(left: Any, inputs: Any) -> Any:
            return (jnp.minimum(left + 1, inputs),) * 2

        direct = jnp.minimum(above[1:] + 1, above[:-1] + (b != letter))
        return jnp.concatenate([above[:1] + 1, lax.scan(cell, above[0] + 1, direct)[1]]), None

    return lax.scan(row, jnp.arange(len(b) + 1, dtype=jnp.int32), a)[0]


def linear_recurrence(a: Any, b: Any) -> Any:
    return lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), (jax.nn.sigmoid(a), b))[1]


def bilinear(image: Any, where: Any) -> Any:
    return jax.scipy.ndimage.map_coordinates(image, list(256 + 80 * where), order=1)


def positive_definite(a: Any) -> Any:
    return a @ a.swapaxes(-1, -2) / a.shape[-1] + jnp.eye(a.shape[-1])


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
add("fusion", "layer_norm_narrow", layer_norm, (40000, 48))
add("fusion", "group_norm", group_norm, (4, 32, 32, 320))
add("fusion", "cross_entropy_grad", jax.grad(cross_entropy), (256, 10007), Integers(10007, (256,)))
add("fusion", "gelu_grad", gradients(lambda x, b: jax.nn.gelu(x + b, False), 2), (1024, 1536), (1536,))
add("fusion", "dropout", dropout, (1024, 1024), Integers(100, ()))
add("fusion", "lennard_jones_grad", jax.grad(lennard_jones), (1500, 3))
add("fusion", "mixture_grad", gradients(mixture, 3), (8192, 8), (24, 8), (24, 8))
add("fusion", "trigonometry", lambda x, y: jnp.arctan2(jnp.sin(x), jnp.cos(y)) + jnp.log1p(x * x), *[(1 << 20,)] * 2)
add("fusion", "cross_products", lambda a, b: jnp.cross(a, b) / jnp.linalg.norm(a, axis=1)[:, None], *[(400000, 3)] * 2)
add(
    "fusion",
    "batch_norm_nchw",
    lambda x: (x - x.mean((0, 2, 3))[:, None, None]) / x.std((0, 2, 3))[:, None, None],
    (16, 64, 28, 28),
)
add("contraction", "gemm_wide", jnp.matmul, (2000, 32), (32, 2000))
add("contraction", "gemm_narrow", jnp.matmul, (20000, 128), (128, 10))
add("contraction", "gemm_batched", lambda a, b: a @ b.swapaxes(1, 2), (96, 50, 64), (96, 50, 64))
add("contraction", "gemm_batched_tiny", lambda a, b: a @ b @ a.swapaxes(1, 2), *[(50000, 3, 3)] * 2)
add("contraction", "gemv_batched", lambda a, x: jnp.einsum("bij,bj->bi", a, x), (20000, 12, 12), (20000, 12))
add("contraction", "gemm_few_rows", lambda x, w: x @ w.T, (8, 1024), (4096, 1024))
add("contraction", "tensor_network", lambda a, b: jnp.einsum("abcd,dbef->afce", a, b), *[(24, 24, 24, 24)] * 2)
add("contraction", "conv_1d", lambda x, w: lax.conv(x, w, (1,), "SAME"), (8, 64, 2000), (64, 64, 5))
add("contraction", "conv_3d", lambda x, w: lax.conv(x, w, (1, 1, 1), "SAME"), (1, 16, 24, 24, 24), (32, 16, 3, 3, 3))
add("contraction", "conv_dilated", conv(rhs_dilation=(2, 2)), (2, 40, 40, 96), (3, 3, 96, 96))
add(
    "contraction",
    "conv_transposed",
    lambda x, w: lax.conv_transpose(x, w, (2, 2), "SAME"),
    (4, 16, 16, 128),
    (4, 4, 128, 64),
)
add("contraction", "conv_small_image", conv(), (8, 7, 7, 512), (3, 3, 512, 512))
add("contraction", "conv_to_colour", conv(), (1, 256, 256, 32), (3, 3, 32, 3))
add("contraction", "conv_depthwise_nchw", conv(layout="NCHW", feature_group_count=96), (4, 96, 56, 56), (96, 1, 5, 5))
add(
    "model",
    "inverted_residual_grad",
    gradients(inverted_residual, 4),
    (4, 28, 28, 32),
    (1, 1, 32, 192),
    (3, 3, 1, 192),
    (1, 1, 192, 32),
)
add(
    "model",
    "u_net_grad",
    gradients(u_net, 5),
    (2, 64, 64, 3),
    (3, 3, 3, 32),
    (3, 3, 32, 64),
    (4, 4, 64, 32),
    (3, 3, 64, 3),
)
add("model", "nchw_net_grad", gradients(nchw_net, 4), (16, 3, 32, 32), (32, 3, 3, 3), (64, 32, 3, 3), (128, 64, 3, 3))
add("model", "mixer", mixer, (2, 196, 256), (196, 196), (256, 1024), (1024, 256))
add("model", "graph_net_grad", gradients(graph_net, 2), (5000, 64), (64, 64), *[Integers(5000, (40000,))] * 2)
add("model", "physics_loss_grad", gradients(physics_loss, 2), (2, 64), (64, 64), (2048, 2))
add("loop", "gru_grad", gradients(gru, 2), (64, 384), (128, 384), (100, 16, 64))
add("loop", "viterbi", viterbi, (48, 48), (2000, 48))
add("loop", "forward_algorithm_grad", gradients(forward_algorithm, 2), (20, 20), (1000, 20))
add("loop", "life", life, Integers(2, (300, 300)))
add("loop", "conjugate_gradient", conjugate_gradient, (500, 500), (500,))
add("loop", "lorenz", lorenz, (1000, 3))
add("loop", "newton", newton, (100000,))
add("loop", "diffusion_3d", diffusion_3d, (64, 64, 64))
add("loop", "edit_distance", edit_distance, Integers(4, (700,)), Integers(4, (700,)))
add("movement", "sort_rows", jnp.sort, (512, 1000))
add("movement", "sort_columns", lambda x: jnp.sort(x, 0), (300, 1000))
add("movement", "median_of_nine", lambda x: jnp.median(x, 1), (50000, 9))
add("movement", "sort_two_keys", lambda a, b: lax.sort((a, b), num_keys=2), Integers(100, (200000,)), (200000,))
add("movement", "top_k_short", lambda x: lax.top_k(x, 2), (50000, 16))
add("movement", "histogram", lambda x: jnp.bincount(x, length=1000), Integers(1000, (2000000,)))
add(
    "movement",
    "search_sorted",
    lambda x, y: jnp.searchsorted(jnp.cumsum(jnp.round(abs(x) * 8)), y * 9999),
    (5000,),
    (200000,),
)
add("movement", "embedding_grad", gradients(lambda table, at: table[at], 1), (20000, 128), Integers(20000, (64, 128)))
add("movement", "linear_recurrence", linear_recurrence, *[(2048, 256)] * 2)
add("movement", "bilinear", bilinear, (512, 512), (2, 500, 500))
add("movement", "upsample", lambda x: jax.image.resize(x, (4, 128, 128, 32), "nearest"), (4, 64, 64, 32))
add("movement", "patches", lambda x: x.reshape(8, 14, 16, 14, 16, 3).transpose(0, 1, 3, 2, 4, 5), (8, 224, 224, 3))
add("movement", "shuffle", lambda seed: jax.random.permutation(jax.random.key(seed), 100000), Integers(100, ()))
add("movement", "fft_2d", lambda x: jnp.fft.ifft2(jnp.fft.fft2(x) ** 2).real, (512, 512))
add("movement", "fft_long", lambda x, y: jnp.fft.fft(lax.complex(x, y)), *[(1 << 18,)] * 2)
add("movement", "fft_short", lambda x: jnp.fft.irfft(jnp.fft.rfft(x) * 2), (4000, 400))


def quantum_circuit(real: Any, imaginary: Any, gate: Any) -> Any:
    state = (real + 1j * imaginary).reshape((2,) * 18)
    for qubit in range(0, 18, 2):
        state = jnp.moveaxis(jnp.tensordot(gate + 0.5j, state, (1, qubit)), 0, qubit) / 2
    return state.ravel()


def quantized_dot(x: Any, w: Any) -> Any:
    return lax.dot(x.astype(np.int8), w.astype(np.int8), preferred_element_type=np.int32)


add("model", "quantum_circuit", quantum_circuit, (2**18,), (2**18,), (2, 2))
add("contraction", "gemm_int8", quantized_dot, Integers(127, (256, 1024)), Integers(127, (1024, 1024)))
add("contraction", "gemv_dequantized", lambda x, w, s: x @ ((w - 8) * s), (2048,), Integers(16, (2048, 2048)), (2048,))
add("contraction", "weight_gradient", lambda x, g: x.T @ g, (4096, 512), (4096, 512))
add("contraction", "covariance", lambda x: jnp.cov(x.T), (20000, 100))
add("fusion", "wrapped_angles", lambda x, y: jnp.arctan2(y, x) % 0.3, (512, 1000), (512, 1000))


def red_black(u: Any) -> Any:
    def sweep(_: Any, u: Any) -> Any:
        for row in (1, 2):
            around = u[row - 1 : -2 : 2, 1:-1] + u[row + 1 :: 2, 1:-1] + u[row:-1:2, :-2] + u[row:-1:2, 2:]
            u = u.at[row:-1:2, 1:-1].set(around / 4)
        return u

    return lax.fori_loop(0, 10, sweep, u)


def markov_chain(start: Any, momenta: Any) -> Any:
    force = jax.grad(lambda q: -0.5 * (q * q).sum() - 0.1 * jnp.log1p((q[1:] - q[:-1] ** 2) ** 2).sum())

    def leap(_: Any, state: Any) -> Any:
        p = state[1] + 0.05 * force(state[0])
        q = state[0] + 0.1 * p
        return q, p + 0.05 * force(q)

    return lax.scan(lambda q, p: (0.9 * lax.fori_loop(0, 16, leap, (q, p))[0], q[0]), start, momenta)


add("movement", "histogram_2d", lambda x, y: jnp.histogram2d(x, y, 32, [[-3, 3], [-3, 3]])[0], *[(200000,)] * 2)
add("loop", "red_black", red_black, (514, 514))
add("loop", "markov_chains", jax.vmap(markov_chain), (256, 6), (256, 20, 6))
add("loop", "eigh_batched", lambda a: jnp.linalg.eigvalsh(positive_definite(a)), (10000, 3, 3))
add("loop", "lu_solve", lambda a, b: jnp.linalg.solve(positive_definite(a), b), (100, 100), (100,))
add("loop", "lu_batched", lambda a: jnp.linalg.slogdet(positive_definite(a))[1], (256, 32, 32))
add("loop", "qr_tall", lambda a: [abs(factor) for factor in jnp.linalg.qr(a)], (2000, 50))
add("contraction", "bilinear_form", lambda x, w: jnp.einsum("bi,kij,bj->bk", x, w, x), (1024, 64), (32, 64, 64))
add("contraction", "gemm_few_columns", jnp.matmul, (1024, 1024), (1024, 4))
