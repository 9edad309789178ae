"""Factorizations, solves and Fourier transforms. Those whose vectors are not unique stay with PyTorch."""

import math
from typing import Any

import torch
import torch._higher_order_ops.effects

from ingot._torch import hlo
from ingot._torch.hlo import Array, Sizes, apply, emit, emit_several, full, iota, is_nan, matmul, reduce, where
from ingot._torch.indexing import take_along
from ingot._torch.movement import diagonal
from ingot._torch.pointwise import conjugate
from ingot._torch.rules import RULES, lowers, require, uses_only

NOT_FACTORED = "the matrix is singular or not positive definite"


def _adjoint(a: Array) -> Array:
    return conjugate(a).move(-1, -2)


def _eye(shape: Sizes, dtype: Any) -> Array:
    return iota(shape, -1).eq(iota(shape, -2)).to(dtype)


def _upper(a: Array) -> Array:
    return where(iota(a.shape, -1) >= iota(a.shape, -2), a, 0)


def _first(is_bad: Array) -> Array:
    """As LAPACK reports it: counted from 1, or 0 for none."""
    count = is_bad.shape[-1]
    first = reduce("minimum", where(is_bad, iota(is_bad.shape, -1) + 1, count + 1), [-1])
    return where(first > count, 0, first)


def _reported(info: Array, checks: bool = True, name: str = "linalg") -> Array:
    if checks:
        hlo.expect(info.eq(0), f"{name}: {NOT_FACTORED}")
    return info


@lowers("_linalg_check_errors")
def _check_errors(info: Array, api_name: str, is_matrix: bool) -> None:
    _reported(info, name=api_name)


def _with_effects(token: Any, op: Any, *arguments: Any, **keywords: Any) -> tuple[Array, Any]:
    """Checks are tied to a token, which a program that runs its own in order does not need."""
    require(RULES[op] is _check_errors)
    RULES[op](*arguments, **keywords)
    return full([0], 0, torch.float32), None


RULES[torch.ops.higher_order.with_effects] = _with_effects


@lowers("linalg_solve_triangular")
def _solve_triangular(a: Array, b: Array, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Array:
    batch = hlo.broadcast_shape(a.shape[:-2], b.shape[:-2])
    a, b = a.expand(batch + a.shape[-2:]), b.expand(batch + b.shape[-2:])
    settings = {"lower": not upper, "left_side": left, "unit_diagonal": unitriangular}
    return emit("triangular-solve", b.shape, b.dtype, a, b, **settings)


@lowers("triangular_solve")
def _triangular_solve(
    b: Array, a: Array, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    x = _solve_triangular(a.move(-1, -2) if transpose else a, b, upper=upper != transpose, unitriangular=unitriangular)
    return x, a.expand(x.shape[:-2] + a.shape[-2:])


@lowers("linalg_cholesky_ex")
def _cholesky(a: Array, *, upper: bool = False, check_errors: bool = False) -> tuple[Array, Array]:
    factor = emit("cholesky", a.shape, a.dtype, a, lower=not upper)
    return factor, _reported(_first(is_nan(diagonal(factor))), check_errors)


@lowers("cholesky_solve")
def _cholesky_solve(b: Array, factor: Array, upper: bool = False) -> Array:
    lower = _adjoint(factor) if upper else factor
    return _solve_triangular(_adjoint(lower), _solve_triangular(lower, b, upper=False), upper=True)


lowers("cholesky_inverse")(lambda factor, upper=False: _cholesky_solve(_eye(factor.shape, factor.dtype), factor, upper))


def _lu(a: Array) -> list[Array]:
    """Both factors, the swaps and the order of the rows."""
    batch = a.shape[:-2]
    return emit_several(
        "lu", [(a.shape, a.dtype), ((*batch, min(a.shape[-2:])), torch.int32), (a.shape[:-1], torch.int32)], a
    )


@lowers("linalg_lu_factor_ex")
def _lu_factor(a: Array, *, pivot: bool = True, check_errors: bool = False) -> tuple[Array, Array, Array]:
    require(pivot)
    factors, swaps, _ = _lu(a)
    return factors, swaps + 1, _reported(_first(diagonal(factors).eq(0)), check_errors)


@lowers("linalg_lu")
def _lu_apart(a: Array, *, pivot: bool = True) -> tuple[Array, Array, Array]:
    require(pivot)
    factors, _, order = _lu(a)
    rank, square = min(a.shape[-2:]), (*a.shape[:-1], a.shape[-2])
    lower = where(iota(a.shape, -1) < iota(a.shape, -2), factors, _eye(a.shape, a.dtype))
    return (
        iota(square, -2, torch.int32).eq(order.unsqueeze(-2)),
        lower.slice(-1, 0, rank),
        _upper(factors).slice(-2, 0, rank),
    )


def _solve(a: Array, b: Array) -> Array:
    factors, _, order = _lu(a)
    b = b.expand(hlo.broadcast_shape(a.shape[:-2], b.shape[:-2]) + b.shape[-2:])
    ordered = take_along(b, -2, order.unsqueeze(-1).expand(b.shape))
    return _solve_triangular(factors, _solve_triangular(factors, ordered, upper=False, unitriangular=True), upper=True)


@lowers("_linalg_solve_ex")
def _solve_and_factor(a: Array, b: Array, *, left: bool = True, check_errors: bool = False) -> Any:
    require(left and uses_only(0, 3))  # PyTorch's gradients count on factors of its own choosing
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    x = _solve(a, b.unsqueeze(-1)).select(-1, 0) if is_vector else _solve(a, b)
    return x, *_lu_factor(a, check_errors=check_errors)


@lowers("linalg_inv_ex")
def _inverse(a: Array, *, check_errors: bool = False) -> tuple[Array, Array]:
    return _solve(a, _eye(a.shape, a.dtype)), _lu_factor(a, check_errors=check_errors)[2]


def _signed_diagonal(a: Array) -> Array:
    factors, pivots, _ = _lu_factor(a)
    values = diagonal(factors)
    return where(pivots.eq(iota(pivots.shape, -1, torch.int32) + 1), values, -values)


@lowers("_linalg_det")
def _determinant(a: Array) -> Any:
    require(uses_only(0))
    return reduce("multiply", _signed_diagonal(a), [-1]), None, None


@lowers("_linalg_slogdet")
def _log_determinant(a: Array) -> Any:
    require(uses_only(0, 1))
    values = _signed_diagonal(a)
    logarithms = apply("log", apply("abs", values, dtype=a.dtype.to_real()))
    return reduce("multiply", apply("sign", values), [-1]), reduce("add", logarithms, [-1]), None, None


@lowers("geqrf")
def _reflectors(a: Array) -> list[Array]:
    return emit_several("qr", [(a.shape, a.dtype), ((*a.shape[:-2], min(a.shape[-2:])), a.dtype)], a)


@lowers("linalg_householder_product")
def _product_of_reflectors(reflectors: Array, taus: Array) -> Array:
    return emit("householder-product", reflectors.shape, reflectors.dtype, reflectors, taus)


@lowers("ormqr")
def _reflect(reflectors: Array, taus: Array, c: Array, left: bool = True, transpose: bool = False) -> Array:
    if not left:
        return _adjoint(_reflect(reflectors, taus, _adjoint(c), transpose=not transpose))
    settings = {"transpose_a": "ADJOINT"} if transpose else {}
    return emit("householder-product", c.shape, c.dtype, reflectors, taus, c, **settings)


@lowers("linalg_qr")
def _qr(a: Array, mode: str = "reduced") -> tuple[Array, Array]:
    reflectors, taus = _reflectors(a)
    columns = a.shape[-2] if mode == "complete" else taus.shape[-1]
    q = _product_of_reflectors(reflectors.pad({-1: (0, columns - a.shape[-1])}), taus)
    return full([0], 0, a.dtype) if mode == "r" else q, _upper(reflectors).slice(-2, 0, columns)


def _svd(a: Array) -> list[Array]:
    *batch, rows, columns = a.shape
    rank = min(rows, columns)
    shapes = ((*batch, rank), a.dtype.to_real()), ((*batch, rows, rank), a.dtype), ((*batch, rank, columns), a.dtype)
    return emit_several("svd", shapes, a)


@lowers("_linalg_svd")
def _singular_values(a: Array, full_matrices: bool = False, compute_uv: bool = True, driver: Any = None) -> Any:
    require(uses_only(1))
    return None, _svd(a)[0], None


@lowers("_linalg_eigh")
def _eigenvalues(a: Array, UPLO: str = "L", compute_v: bool = True) -> Any:
    require(uses_only(0))
    shapes = (a.shape[:-1], a.dtype.to_real()), (a.shape, a.dtype)
    return emit_several("eigh", shapes, a, lower=UPLO.upper() == "L")[0], None


@lowers("linalg_pinv.atol_rtol_tensor")
def _pseudo_inverse(a: Array, *, atol: Any = None, rtol: Any = None, hermitian: bool = False) -> Array:
    if hermitian:
        a = where(iota(a.shape, -1) <= iota(a.shape, -2), a, _adjoint(a))
    values, u, vh = _svd(a)
    floor = full((), 0, values.dtype) if atol is None else atol.to(values.dtype)
    usual = where(floor > 0, 0, full((), torch.finfo(values.dtype).eps * max(a.shape[-2:]), values.dtype))
    limit = apply(
        "maximum", floor, reduce("maximum", values, [-1]) * (usual if rtol is None else rtol.to(values.dtype))
    )
    inverses = where(values > limit.unsqueeze(-1), 1 / values, 0).to(a.dtype)
    return matmul(_adjoint(vh) * inverses.unsqueeze(-2), _adjoint(u))


def _transform(x: Array, dim: int, kind: str, length: int) -> Array:
    moved = x.move(dim, -1)
    shape = (*moved.shape[:-1], length // 2 + 1 if kind == "RFFT" else length)
    dtype = x.dtype.to_real() if kind == "IRFFT" else x.dtype.to_complex()
    return emit("fft", shape, dtype, moved, fft_type=kind, fft_length=[length]).move(-1, dim)


def _normalized(x: Array, lengths: Sizes, normalization: int, forward: bool) -> Array:
    """PyTorch divides by 1, by the root of the length, or by the length. Ingot's inverse has done the last."""
    factor: float = math.prod(lengths) ** ((0 if forward else 1) - normalization / 2)
    return x if factor == 1 else x * factor


@lowers("_fft_c2c")
def _fft(x: Array, dims: Sizes, normalization: int, forward: bool) -> Array:
    for dim in dims:
        x = _transform(x, dim, "FFT" if forward else "IFFT", x.shape[dim])
    return _normalized(x, [x.shape[dim] for dim in dims], normalization, forward)


@lowers("_fft_r2c")
def _real_fft(x: Array, dims: Sizes, normalization: int, onesided: bool) -> Array:
    if not onesided:
        return _fft(x.to(x.dtype.to_complex()), dims, normalization, True)
    y = _fft(_transform(x, dims[-1], "RFFT", x.shape[dims[-1]]), dims[:-1], 0, True)
    return _normalized(y, [x.shape[dim] for dim in dims], normalization, True)


@lowers("_fft_c2r")
def _inverse_real_fft(x: Array, dims: Sizes, normalization: int, last_dim_size: int) -> Array:
    half = _fft(x, dims[:-1], 2, False).pad({dims[-1]: (0, last_dim_size // 2 + 1 - x.shape[dims[-1]])})
    y = _transform(half, dims[-1], "IRFFT", last_dim_size)
    return _normalized(y, [y.shape[dim] for dim in dims], normalization, False)
