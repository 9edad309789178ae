"""QR, Hermitian eigenvalues and the SVD as plain JAX, so that they lower to ordinary StableHLO and need no LAPACK.

Each algorithm is written for one matrix and batched by vmap. QR follows LAPACK's conventions; the other two are Jacobi
methods, which are accurate and whose rotations of disjoint pairs vectorize.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

Array = Any
MAX_SWEEPS = 60  # convergence is quadratic, and about ten are needed


def _adjoint(a: Array) -> Array:
    return jnp.conj(a).T


def _squares(a: Array) -> Array:
    return jnp.real(a * jnp.conj(a))


def _scale_of(a: Array) -> Array:
    """A power of two near the largest magnitude: dividing by it is exact, and keeps squares in range."""
    limit = jnp.finfo(a.dtype).maxexp - 2
    largest = jnp.max(jnp.abs(a), initial=0)
    return jnp.ldexp(jnp.ones_like(largest), jnp.clip(jnp.frexp(largest)[1], -limit, limit))


def _phase(z: Array) -> Array:
    return jnp.where(z == 0, 1, z / jnp.where(z == 0, 1, jnp.abs(z)).astype(z.dtype))


def _reflect(columns: Array, j: Array) -> tuple[Array, Array]:
    """Clears column j below the diagonal, and stores the reflector there."""
    numbers, rows = lax.iota(jnp.int32, columns.shape[0]), lax.iota(jnp.int32, columns.shape[1])
    x = jnp.where(rows >= j, columns[j], 0)
    scale = _scale_of(x).astype(x.dtype)
    x = x / scale
    alpha, tail = x[j], jnp.where(rows > j, x, 0)
    done = jnp.all(tail == 0) & (jnp.imag(alpha) == 0)
    length = jnp.sqrt(jnp.sum(_squares(x)))
    beta = jnp.where(done, alpha, jnp.where(jnp.signbit(jnp.real(alpha)), length, -length).astype(x.dtype))
    tau = jnp.where(done, 0, (beta - alpha) / beta)
    v = jnp.where(rows == j, 1, jnp.where(done, 0, tail / (alpha - beta)))
    columns = jnp.where(numbers[:, None] > j, columns - jnp.outer(columns @ jnp.conj(v), jnp.conj(tau) * v), columns)
    return columns.at[j].set(jnp.where(rows < j, columns[j], jnp.where(rows == j, beta * scale, v))), tau


def _factor(a: Array, pivoting: bool = False) -> tuple[Array, Array, Array]:
    """R with the reflectors below it, their factors, and the order of the columns."""
    rows, numbers = lax.iota(jnp.int32, a.shape[0]), lax.iota(jnp.int32, a.shape[1])

    def step(j: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        columns, taus, order = state
        if pivoting:
            rest = jnp.where((numbers[:, None] >= j) & (rows >= j), columns, 0)
            lengths = jnp.sum(_squares(rest / _scale_of(rest).astype(a.dtype)), 1)
            best = jnp.argmax(jnp.where(numbers >= j, lengths, -1)).astype(jnp.int32)
            swap = jnp.where(numbers == j, best, jnp.where(numbers == best, j, numbers))
            columns, order = columns[swap], order[swap]
        columns, tau = _reflect(columns, j)
        return columns, taus.at[j].set(tau), order

    # The loops hold the transpose, in which a column is contiguous.
    state = a.T, jnp.zeros(min(a.shape), a.dtype), numbers
    columns, taus, order = lax.fori_loop(jnp.int32(0), jnp.int32(min(a.shape)), step, state) if a.size else state
    return columns.T, taus, order


def _multiply_reflectors(a: Array, taus: Array, width: int | None = None) -> Array:
    rows, reflectors = lax.iota(jnp.int32, a.shape[0]), a.T

    def step(i: Array, columns: Array) -> Array:
        j = len(taus) - 1 - i
        v = jnp.where(rows == j, 1, jnp.where(rows > j, reflectors[j], 0))
        return columns - jnp.outer(columns @ jnp.conj(v), taus[j] * v)

    identity = jnp.eye(a.shape[1] if width is None else width, a.shape[0], dtype=a.dtype)
    return (lax.fori_loop(jnp.int32(0), jnp.int32(len(taus)), step, identity) if len(taus) else identity).T


def _qr(a: Array, *, pivoting: bool = False, full_matrices: bool, **_: Any) -> tuple[Array, ...]:
    packed, taus, order = _factor(a, pivoting)
    size = a.shape[0] if full_matrices else min(a.shape)
    q, r = _multiply_reflectors(packed, taus, size), jnp.triu(packed[:size])
    return (q, r, order) if pivoting else (q, r)


Rotation = tuple[Array, Array]


def _rotation(first: Array, second: Array, coupling: Array, negligible: Array) -> Rotation:
    """The (c, s) that make each Hermitian [[first, coupling], [conj(coupling), second]] diagonal."""
    size = jnp.where(negligible, 1, jnp.abs(coupling))
    ratio = (second - first) / (2 * size)
    tangent = jnp.where(negligible, 0, jnp.where(ratio < 0, -1, 1) / (jnp.abs(ratio) + jnp.hypot(1, ratio)))
    cosine = 1 / jnp.sqrt(1 + tangent * tangent)
    return cosine.astype(coupling.dtype), (tangent * cosine).astype(coupling.dtype) * _phase(coupling)


def _rotate_rows(a: Array, rotation: Rotation) -> Array:
    """Rotates row i with row i + n/2, then moves all but the first round by one: n - 1 calls meet every pair."""
    c, s = (part[:, None] for part in rotation)
    top, bottom = jnp.split(a, 2)
    top, bottom = c * top - s * bottom, jnp.conj(s) * top + c * bottom
    if len(top) == 1:
        return jnp.concatenate([top, bottom])
    return jnp.concatenate([top[:1], bottom[:1], top[1:-1], bottom[1:], top[-1:]])


def _jacobi(a: Array, step: Callable[[Array], tuple[Array, Rotation]]) -> tuple[Array, Array]:
    """Sweeps until nothing is rotated. Returns the result, and the product of the rotations of the rows."""

    def one_round(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        a, rotation = step(state[0])
        return a, _rotate_rows(state[1], rotation), state[2] | jnp.any(jnp.abs(rotation[1]) > 0)

    def sweep(state: tuple[Array, ...]) -> tuple[Array, ...]:
        return *lax.fori_loop(0, len(a) - 1, one_round, (state[0], state[1], jnp.bool_(False))), state[3] + 1

    start = a, jnp.eye(len(a), dtype=a.dtype), jnp.bool_(True), jnp.int32(0)
    result, product, _, _ = lax.while_loop(lambda state: state[2] & (state[3] < MAX_SWEEPS), sweep, start)
    return result, product


def _nan_unless_finite(source: Array, results: tuple[Array, ...]) -> tuple[Array, ...]:
    finite = jnp.all(jnp.isfinite(source))
    return tuple(jnp.where(finite, result, jnp.nan) for result in results)


def _eigh(a: Array, *, lower: bool, subset_by_index: tuple[int, int] | None, **_: Any) -> tuple[Array, ...]:
    n = len(a)
    if n == 0:
        return a, jnp.real(jnp.diagonal(a))
    triangle = jnp.tril(a, -1) if lower else jnp.triu(a, 1)
    whole = triangle + _adjoint(triangle) + jnp.diag(jnp.real(jnp.diagonal(a))).astype(a.dtype)
    scale = _scale_of(whole)
    half = (n + 1) // 2
    eps = jnp.finfo(a.dtype).eps

    def step(a: Array) -> tuple[Array, Rotation]:
        first, second = jnp.split(jnp.real(jnp.diagonal(a)), 2)
        # Rounding leaves a part that is not Hermitian. No rotation removes it, so it must not count.
        coupling = (jnp.diagonal(a, half) + jnp.conj(jnp.diagonal(a, -half))) / 2
        negligible = jnp.abs(coupling) <= eps * jnp.maximum(jnp.sqrt(jnp.abs(first * second)), 1 / 64) / 2
        rotation = _rotation(first, second, coupling, negligible)
        return _rotate_rows(_adjoint(_rotate_rows(a, rotation)), rotation), rotation

    diagonal, product = _jacobi(jnp.pad(whole / scale.astype(a.dtype), (0, n % 2)), step)
    values = jnp.real(jnp.diagonal(diagonal))[:n] * scale
    order = jnp.argsort(values)[slice(*subset_by_index or (0, n))]
    return _nan_unless_finite(whole, (_adjoint(product[order, :n]), values[order]))


def _tall_svd(a: Array, full_matrices: bool) -> tuple[Array, Array, Array]:
    m, n = a.shape
    scale = _scale_of(a)
    q, r = _qr(a / scale.astype(a.dtype), full_matrices=full_matrices)
    if n == 0:
        return jnp.zeros(0, scale.dtype), q, r[:0]
    eps = jnp.finfo(a.dtype).eps

    def step(rows: Array) -> tuple[Array, Rotation]:
        top, bottom = jnp.split(rows, 2)
        first, second, coupling = (
            jnp.sum(_squares(top), 1),
            jnp.sum(_squares(bottom), 1),
            jnp.sum(top * jnp.conj(bottom), 1),
        )
        negligible = jnp.abs(coupling) <= eps * jnp.maximum(jnp.sqrt(first * second), eps * eps)
        rotation = _rotation(first, second, coupling, negligible)
        return _rotate_rows(rows, rotation), rotation

    # Rotating R's columns until they are orthogonal leaves U times the singular values.
    columns, product = _jacobi(jnp.pad(_adjoint(r[:n]), ((0, n % 2), (0, 0))), step)
    values = jnp.sqrt(jnp.sum(_squares(columns[:n]), 1))
    order = jnp.argsort(-values)
    # A second QR normalizes them, and completes the basis where singular values are zero.
    u, triangle = _qr(_adjoint(columns[order]), full_matrices=False)
    u = q[:, :n] @ (u * _phase(jnp.diagonal(triangle)))
    return values[order] * scale, jnp.concatenate([u, q[:, n:m]], 1), product[order, :n]


def _svd(
    a: Array, *, full_matrices: bool, compute_uv: bool, subset_by_index: tuple[int, int] | None, **_: Any
) -> tuple[Array, ...]:
    if a.shape[0] >= a.shape[1]:
        values, u, vh = _tall_svd(a, full_matrices)
    else:
        values, v, uh = _tall_svd(_adjoint(a), full_matrices)
        u, vh = _adjoint(uh), _adjoint(v)
    if subset_by_index not in (None, (0, len(values))):
        wanted = slice(*subset_by_index or ())
        values, u, vh = values[wanted], u[:, wanted], vh[wanted]
    return _nan_unless_finite(a, (values, u, vh) if compute_uv else (values,))


def _batched(algorithm: Callable[..., Any]) -> Callable[..., Any]:
    def run(a: Array, *others: Array, **settings: Any) -> Any:
        function = partial(algorithm, **settings)
        for _ in range(a.ndim - 2):
            function = jax.vmap(function)
        # The caller may have asked JAX to be strict about these, which is no concern of a lowering rule.
        with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
            return function(a, *others)

    return run


# By the name of JAX's primitive.
ALGORITHMS = {
    "qr": _batched(_qr),
    "geqrf": _batched(lambda a: _factor(a)[:2]),
    "householder_product": _batched(_multiply_reflectors),
    "eigh": _batched(_eigh),
    "svd": _batched(_svd),
}
