"""Reductions, running ones, and order."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from ingot._torch import hlo
from ingot._torch.hlo import Array, Sizes, apply, iota, is_nan, reduce, where
from ingot._torch.indexing import take_along
from ingot._torch.rules import lowers, require, result_type


def _dims(x: Array, dim: Any) -> Sizes:
    """None, or an empty list, means all."""
    return [dim] if isinstance(dim, int) else dim or range(x.ndim)


def _count(x: Array, dims: Sizes) -> int:
    return math.prod(x.shape[d] for d in dims if x.ndim)


def _reduction(opcode: str, x: Array, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Array:
    return reduce(opcode, x.to(result_type()).widened(), _dims(x, dim), keepdim)


def mean(x: Array, dims: Sizes, keepdim: bool = True) -> Array:
    return reduce("add", x, dims, keepdim) / _count(x, dims)


for _names, _opcode in {
    "sum": "add",
    "prod": "multiply",
    "amax max.default": "maximum",
    "amin min.default": "minimum",
}.items():
    lowers(_names)(functools.partial(_reduction, _opcode))


@lowers("any")
def _any(x: Array, dim: Any = None, keepdim: bool = False) -> Array:
    return reduce("or", x.to(torch.bool), [] if dim == [] else _dims(x, dim), keepdim)


@lowers("mean")
def _mean(x: Array, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Array:
    return mean(x.to(result_type()).widened(), _dims(x, dim), keepdim)


@lowers("var_mean.correction")
def _moments(x: Array, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> tuple[Array, Array]:
    require(not x.dtype.is_complex)
    x, dims = x.widened(), _dims(x, dim)
    centre = mean(x, dims)
    centred = x - centre
    freedom = max(_count(x, dims) - (1 if correction is None else correction), 0)
    variance = reduce("add", centred * centred, dims, keepdim) / freedom
    return variance, centre.reshape(variance.shape)


lowers("var.correction")(lambda *arguments, **keywords: _moments(*arguments, **keywords)[0])


def _as_vector_too(rule: Callable[..., Any]) -> Callable[..., Any]:
    """For a rule that needs an axis, and that may be given a scalar."""

    def with_axis(x: Array, *arguments: Any, **keywords: Any) -> Any:
        result = rule(x if x.ndim else x.reshape([1]), *arguments, **keywords)
        if x.ndim:
            return result
        return result.reshape([]) if isinstance(result, Array) else [each.reshape([]) for each in result]

    return with_axis


def _positions(x: Array, dim: int) -> Array:
    return iota(x.shape, dim, torch.int32 if x.shape[dim] < 2**31 else torch.int64)


@_as_vector_too
def _extreme(x: Array, opcode: str, dim: int, keepdim: bool = False) -> tuple[Array, Array]:
    """The first one. NaN counts as one."""
    values = reduce(opcode, x, [dim], keepdim=True)
    first = reduce("minimum", where(x.eq(values) | is_nan(x), _positions(x, dim), x.shape[dim] - 1), [dim], keepdim)
    return values.reshape(first.shape), first


def _position_of(opcode: str, x: Array, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None:
        return _extreme(x.reshape([x.size]), opcode, 0)[1].reshape([1] * x.ndim * keepdim)
    return _extreme(x, opcode, dim, keepdim)[1]


def _scan(x: Array, dim: int, start: Array, combiner: str) -> Array:
    return hlo.emit("scan", x.shape, x.dtype, x, start, dimensions=[x.axis(dim)], to_apply=combiner) if x.size else x


@_as_vector_too
def running(x: Array, opcode: str, dim: int) -> Array:
    return _scan(x, dim, hlo.identity(opcode, x.dtype), hlo.combiner(opcode, x.dtype))


@_as_vector_too
def _running_extreme(x: Array, opcode: str, dim: int) -> tuple[Array, Array]:
    values = running(x, opcode, dim)
    return values, running(where(x.eq(values) | is_nan(x), _positions(x, dim), 0), "maximum", dim)


for _names, _opcode in {"max": "maximum", "min": "minimum"}.items():
    lowers(f"{_names}.dim")(lambda x, dim, keepdim=False, opcode=_opcode: _extreme(x, opcode, dim, keepdim))
    lowers(f"arg{_names}")(functools.partial(_position_of, _opcode))
    lowers(f"cum{_names}.default")(lambda x, dim, opcode=_opcode: _running_extreme(x, opcode, dim))
lowers("cumsum.default")(lambda x, dim, dtype=None: running(x.to(result_type()).widened(), "add", dim))
lowers("cumprod.default")(lambda x, dim, dtype=None: running(x.to(result_type()).widened(), "multiply", dim))


@lowers("logcumsumexp.default")
@_as_vector_too
def _running_log_sum(x: Array, dim: int) -> Array:
    def add(a: Array, b: Array) -> Array:
        gap = -apply("abs", where(a.eq(b), 0, a - b))
        return apply("maximum", a, b) + apply("log-plus-one", apply("exponential", gap))

    require(not x.dtype.is_complex)
    x = x.widened()
    return _scan(x, dim, hlo.identity("maximum", x.dtype), hlo.on_scalars([x.dtype] * 2, add))


def _key(x: Array) -> Array:
    """For a total order in which NaN is the greatest, and the zeros are equal."""
    return where(is_nan(x), math.nan, where(x.eq(0), 0, x)) if x.dtype.is_floating_point else x


@lowers("sort.default sort.stable")
@_as_vector_too
def _sort(x: Array, dim: int = -1, descending: bool = False, stable: bool | None = None) -> list[Array]:
    positions = _positions(x, dim)
    before = hlo.on_scalars(
        [x.dtype, x.dtype, positions.dtype, positions.dtype],
        lambda a, b, *_: hlo.compare("GT" if descending else "LT", _key(a), _key(b), type="TOTALORDER"),
    )
    results = [(x.shape, x.dtype), (x.shape, positions.dtype)]
    return hlo.emit_several("sort", results, x, positions, dimensions=[x.axis(dim)], to_apply=before)


@lowers("topk")
@_as_vector_too
def _top(x: Array, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> list[Array]:
    if not largest or x.dtype == torch.bool:
        return [each.slice(dim, 0, k) for each in _sort(x, dim, largest)]
    keys = (where(is_nan(x), math.nan, x) if x.dtype.is_floating_point else x).move(dim, -1)
    shape = (*keys.shape[:-1], k)
    return [
        each.move(-1, dim) for each in hlo.emit_several("topk", [(shape, x.dtype), (shape, torch.int32)], keys, k=k)
    ]


@lowers("kthvalue.default")
@_as_vector_too
def _kth(x: Array, k: int, dim: int = -1, keepdim: bool = False) -> list[Array]:
    return [each.slice(dim, k - 1, k) if keepdim else each.select(dim, k - 1) for each in _sort(x, dim)]


@_as_vector_too
def _median(x: Array, skips_nan: bool, dim: int, keepdim: bool = False) -> list[Array]:
    """The lower of two. NaN is sorted last."""
    require(x.size > 0)
    numbers = reduce("add", (~is_nan(x)).to(torch.int64), [dim], keepdim=True)
    middle = (numbers - 1) / 2
    place = middle if skips_nan else where(numbers < x.shape[dim], numbers, middle)
    found = [take_along(each, dim, place) for each in _sort(x, dim)]
    return found if keepdim else [each.select(dim, 0) for each in found]


for _names, _skips in {"median": False, "nanmedian": True}.items():
    lowers(f"{_names}.dim")(lambda x, dim, keepdim=False, skips=_skips: _median(x, skips, dim, keepdim))
    lowers(f"{_names}.default")(lambda x, skips=_skips: _median(x.reshape([x.size]), skips, 0)[0])


@lowers("searchsorted.Tensor")
def _search(
    edges: Array, x: Array, *, out_int32: bool = False, right: bool = False, side: Any = None, sorter: Any = None
) -> Array:
    """A binary search, a bit at a time."""
    dtype = torch.promote_types(edges.dtype, x.dtype)
    edges = (edges if sorter is None else take_along(edges, -1, sorter)).to(dtype)
    values = (x.reshape([x.size]) if edges.ndim == 1 else x).to(dtype)
    count = edges.shape[-1]
    place = hlo.full(values.shape, 0, torch.int64)
    for bit in reversed(range(count.bit_length())):
        further = place + (1 << bit)
        edge = take_along(edges, -1, further - 1)
        stops = edge > values if right or side == "right" else edge >= values
        place = where(stops | (further > count), place, further)
    return place.reshape(x.shape)


lowers("bucketize.Tensor")(lambda x, boundaries, **settings: _search(boundaries, x, **settings))


@lowers("_cdist_forward")
def _distances(a: Array, b: Array, p: float, compute_mode: Any = None) -> Array:
    gaps = apply("abs", a.widened().unsqueeze(-2) - b.widened().unsqueeze(-3))
    if p == 0:
        return reduce("add", gaps.ne(0).to(gaps.dtype), [-1])
    if p == math.inf:
        return apply("maximum", reduce("maximum", gaps, [-1]), 0)
    if p == 2:
        return apply("sqrt", reduce("add", gaps * gaps, [-1]))
    return apply("power", reduce("add", apply("power", gaps, p), [-1]), 1 / p)
