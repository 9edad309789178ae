"""Operators whose positions are data. A position out of range ends the run, as it does in PyTorch."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from ingot._torch import hlo
from ingot._torch.hlo import Array, full, where
from ingot._torch.rules import lowers, require

_COMBINERS = {"sum": "add", "add": "add", "mean": "add", "prod": "multiply", "multiply": "multiply"}
_COMBINERS |= {"amax": "maximum", "amin": "minimum"}
OUT_OF_RANGE = "index out of range"


def _checked(index: Array, size: int, wraps: bool = False) -> Array:
    index = where(index < 0, index + size, index) if wraps else index
    hlo.expect((index >= 0) & (index < size), f"{OUT_OF_RANGE} for a dimension of size {size}")
    return index


def _vector(x: Array) -> Array:
    return x if x.ndim else x.reshape([1])


def take(x: Array, dim: int, index: Array) -> Array:
    """The axes of `index` take the place of `dim`."""
    dim = x.axis(dim)
    shape = x.shape[:dim] + index.shape + x.shape[dim + 1 :]
    kept = [d for d in range(len(shape)) if not dim <= d < dim + index.ndim]
    return _gather(x, index, shape, [dim], offset_dims=kept, index_vector_dim=index.ndim)


def _gather(
    x: Array, index: Array, shape: Any, dims: Sequence[int], batch: Sequence[int] = (), **settings: Any
) -> Array:
    if 0 in shape or x.size == 0:
        return full(shape, 0, x.dtype)
    sizes = [1 if d in dims or d in batch else size for d, size in enumerate(x.shape)]
    settings |= {"collapsed_slice_dims": dims, "start_index_map": dims, "slice_sizes": sizes}
    return hlo.emit(
        "gather", shape, x.dtype, x, index, operand_batching_dims=batch, start_indices_batching_dims=batch, **settings
    )


def _scatter(x: Array, index: Array, updates: Array, dims: Sequence[int], opcode: str | None, **settings: Any) -> Array:
    if updates.size == 0 or x.size == 0:
        return x
    combine = hlo.combiner(opcode, x.dtype) if opcode else hlo.on_scalars([x.dtype] * 2, lambda old, new: new)
    settings |= {"inserted_window_dims": dims, "scatter_dims_to_operand_dims": dims, "to_apply": combine}
    return hlo.emit("scatter", x.shape, x.dtype, x, index, updates.to(x.dtype), **settings)


def _corner(x: Array, shape: Sequence[int], dims: Sequence[int]) -> Array:
    return functools.reduce(lambda part, d: part.slice(d, 0, shape[d]), dims, x)


def take_along(x: Array, dim: int, index: Array) -> Array:
    others = [d for d in range(x.ndim) if d != x.axis(dim)]
    corner = _corner(x, index.shape, others)
    return _gather(corner, index, index.shape, [x.axis(dim)], others, offset_dims=[], index_vector_dim=index.ndim)


def put_along(x: Array, dim: int, index: Array, updates: Array, opcode: str | None = None) -> Array:
    others = [d for d in range(x.ndim) if d != x.axis(dim)]
    settings = {"input_batching_dims": others, "scatter_indices_batching_dims": others, "update_window_dims": []}
    corner = _corner(x, index.shape, others)
    updates = _corner(updates, index.shape, range(x.ndim))
    put = _scatter(corner, index, updates, [x.axis(dim)], opcode, index_vector_dim=index.ndim, **settings)
    starts = [full((), 0, torch.int64)] * x.ndim
    return put if put.shape == x.shape else hlo.emit("dynamic-update-slice", x.shape, x.dtype, x, put, *starts)


@lowers("embedding")
def _embedding(weight: Array, index: Array, *_: Any, **__: Any) -> Array:
    return take(weight, 0, _checked(index, weight.shape[0]))


@lowers("index_select.default")
def _index_select(x: Array, dim: int, index: Array) -> Array:
    taken = take(_vector(x), dim, _checked(_vector(index), _vector(x).shape[dim]))
    return taken if x.ndim else taken.reshape([])


@lowers("gather.default")
def _gather_along(x: Array, dim: int, index: Array, sparse_grad: bool = False) -> Array:
    if index.size == 0:
        return full(index.shape, 0, x.dtype)
    return take_along(_vector(x), dim, _checked(_vector(index), _vector(x).shape[dim])).reshape(index.shape)


@lowers("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two")
def _scatter_along(
    x: Array, dim: int, index: Array, source: Any, reduce: Any = None, include_self: bool = True
) -> Array:
    if index.size == 0:
        return x
    y, opcode = _vector(x), _COMBINERS[reduce] if reduce else None
    index = _checked(_vector(index), y.shape[dim])
    source = _vector(source) if isinstance(source, Array) else full(index.shape, source, x.dtype)
    if opcode and not include_self:
        y = put_along(y, dim, index, hlo.identity(opcode, x.dtype).expand(index.shape))
    y = put_along(y, dim, index, source, opcode)
    if reduce == "mean":
        require(x.dtype.is_floating_point)
        counts = put_along(
            full(y.shape, int(include_self), torch.int64), dim, index, full(index.shape, 1, torch.int64), "add"
        )
        y = y / hlo.apply("maximum", counts, 1).to(y.dtype)
    return y.reshape(x.shape)


lowers("scatter_add.default")(lambda x, dim, index, source: _scatter_along(x, dim, index, source, "sum"))


@lowers("index_reduce")
def _index_reduce(x: Array, dim: int, index: Array, source: Array, reduce: str, include_self: bool = True) -> Array:
    source = _vector(source)
    return _scatter_along(x, dim, index.along(dim, source.ndim).expand(source.shape), source, reduce, include_self)


@lowers("put")
def _put(x: Array, index: Array, source: Array, accumulate: bool = False) -> Array:
    places = _checked(index.reshape([index.size]), x.size, wraps=True)
    return put_along(
        x.reshape([x.size]), 0, places, source.reshape([source.size]), "add" if accumulate else None
    ).reshape(x.shape)


def _points(x: Array, indices: Sequence[Any], checks: bool) -> tuple[Array, list[int], list[int], list[int]]:
    """The positions side by side, the axes that they index, the selected shape, and its axes that are slices."""
    dims = [d for d, index in enumerate(indices) if index is not None]
    require(all(indices[d].dtype in (torch.int32, torch.int64) for d in dims))
    given = [indices[d].to(torch.int64) for d in dims]
    parts = [
        _checked(index, x.shape[d], wraps=True) if checks else where(index < 0, index + x.shape[d], index)
        for d, index in zip(dims, given, strict=True)
    ]
    points = hlo.concatenate([part.unsqueeze(-1) for part in hlo.aligned(*parts)], -1)
    # Indexed axes that are neighbours keep their place, and others go first.
    first = dims[0] if dims[-1] - dims[0] < len(dims) else 0
    rest = [size for d, size in enumerate(x.shape) if d not in dims]
    shape = [*rest[:first], *points.shape[:-1], *rest[first:]]
    return points, dims, shape, [d for d in range(len(shape)) if not first <= d < first + points.ndim - 1]


def _index(checks: bool, x: Array, indices: Sequence[Any]) -> Array:
    points, dims, shape, slices = _points(x, indices, checks)
    return _gather(x, points, shape, dims, offset_dims=slices, index_vector_dim=points.ndim - 1)


def _index_put(checks: bool, x: Array, indices: Sequence[Any], values: Array, accumulate: bool = False) -> Array:
    if len(indices) == 1 and indices[0].dtype == torch.bool and values.size == 1:
        mask, value = indices[0], values.reshape([]).to(x.dtype)
        return where(mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim)), x + value if accumulate else value, x)
    points, dims, shape, slices = _points(x, indices, checks)
    updates = values.reshape(values.shape[max(values.ndim - len(shape), 0) :]).expand(shape)
    opcode = "add" if accumulate else None
    return _scatter(x, points, updates, dims, opcode, update_window_dims=slices, index_vector_dim=points.ndim - 1)


lowers("index.Tensor")(functools.partial(_index, True))
lowers("_unsafe_index")(functools.partial(_index, False))
lowers("index_put")(functools.partial(_index_put, True))
lowers("_unsafe_index_put")(functools.partial(_index_put, False))


def _places(mask: Array) -> Array:
    """For each element of a vector, how many true ones there are up to it."""
    ones = mask.to(torch.int64)
    zero, add = hlo.identity("add", ones.dtype), hlo.combiner("add", ones.dtype)
    return hlo.emit("scan", ones.shape, ones.dtype, ones, zero, dimensions=[0], to_apply=add) if ones.size else ones


@lowers("masked_scatter")
def _masked_scatter(x: Array, mask: Array, source: Array) -> Array:
    x, mask = hlo.aligned(x, mask)
    counts = _places(mask.reshape([mask.size]))
    hlo.expect(counts <= source.size, "the source has fewer elements than the mask has ones")
    return where(mask, take(source.reshape([source.size]), 0, counts - 1).reshape(x.shape), x)


@lowers("nonzero_static")
def _nonzero_static(x: Array, *, size: int, fill_value: int = -1) -> Array:
    if x.ndim == 0 or x.size == 0:
        return full([size, x.ndim], fill_value, torch.int64)
    mask = x.to(torch.bool).reshape([x.size])
    found = put_along(full([size], -1, torch.int64), 0, where(mask, _places(mask) - 1, -1), hlo.iota([x.size], 0))
    columns, rest = [], found
    for length in reversed(x.shape):
        columns.append(where(found < 0, fill_value, rest % length).unsqueeze(1))
        rest = rest / length
    return hlo.concatenate(columns[::-1], 1)
