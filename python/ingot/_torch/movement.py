"""Operators that make arrays, view them, and move their elements by fixed amounts."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch

from ingot._torch import hlo, pointwise
from ingot._torch.hlo import Array, Sizes, full, iota, where
from ingot._torch.rules import lowers, require, result_type

# Strides, devices and types are in the node's result already.
lowers("alias clone detach lift_fresh lift_fresh_copy _to_copy prims::convert_element_type")(lambda x, *_, **__: x)
lowers("copy")(lambda x, source, non_blocking=False: source.expand(x.shape))
lowers("full.default")(lambda size, fill_value, **_: full(size, fill_value, result_type()))
lowers("full_like")(lambda x, fill_value, **_: full(x.shape, fill_value, result_type()))
lowers("scalar_tensor")(lambda value, **_: full((), value, result_type()))
lowers("empty.memory_format empty_strided empty_permuted")(lambda size, *_, **__: full(size, 0, result_type()))
lowers("new_empty_strided")(lambda x, size, *_, **__: full(size, 0, result_type()))
lowers("sym_size.int")(lambda x, dim: x.shape[dim])
lowers("sym_numel")(lambda x: x.size)
lowers("_assert_tensor_metadata")(lambda *_, **__: None)  # tracing has checked it
lowers("_assert_async")(lambda x, message="an assertion failed": hlo.expect(x.to(torch.bool), message))

lowers("view.default view_copy.default _unsafe_view")(Array.reshape)
lowers("permute permute_copy")(Array.permute)
lowers("unsqueeze")(Array.unsqueeze)
lowers("select.int")(Array.select)
lowers("flip")(Array.flip)
lowers("slice.Tensor")(lambda x, dim=0, start=None, end=None, step=1: x.slice(dim, start, end, step))
lowers("narrow_copy")(lambda x, dim, start, length: x.slice(dim, start, None).slice(dim, 0, length))
lowers("unbind_copy.int")(lambda x, dim=0: [x.select(dim, i) for i in range(x.shape[dim])])
lowers("_conj")(pointwise.conjugate)
lowers("view_as_complex")(lambda x: pointwise.make_complex(x.select(-1, 0), x.select(-1, 1)))
lowers("view_as_real")(
    lambda x: hlo.concatenate([pointwise.real(x).unsqueeze(-1), pointwise.imag(x).unsqueeze(-1)], -1)
)


@lowers("arange.start_step")
def _arange(start: Any, end: Any, step: Any = 1, **_: Any) -> Any:
    if all(isinstance(number, int) for number in (start, end, step)):
        return iota([len(range(start, end, step))], 0) * step + start
    require(result_type().is_floating_point)
    return iota([math.ceil((end - start) / step)], 0, torch.float64) * step + start


@lowers("prims::iota")
def _iota(length: int, *, start: int, step: int, **_: Any) -> Array:
    return iota([length], 0) * step + start


@lowers("expand")
def _expand(x: Array, size: Sizes, implicit: bool = False) -> Array:
    return x.expand([x.shape[d - len(size)] if wanted == -1 else wanted for d, wanted in enumerate(size)])


@lowers("squeeze.dims")
def _squeeze(x: Array, dims: Sizes) -> Array:
    return x.reshape([size for d, size in enumerate(x.shape) if size != 1 or d not in map(x.axis, dims)])


@lowers("split_with_sizes split_with_sizes_copy")
def _split(x: Array, sizes: Sizes, dim: int = 0) -> list[Array]:
    return [x.slice(dim, start, stop) for start, stop in itertools.pairwise([0, *itertools.accumulate(sizes)])]


@lowers("cat.default")
def _cat(parts: Sequence[Array], dim: int = 0) -> Array:
    """An empty vector may stand among arrays of any shape."""
    return hlo.concatenate([x.to(result_type()) for x in [x for x in parts if x.shape != (0,)] or parts], dim)


@lowers("repeat")
def _repeat(x: Array, repeats: Sizes) -> Array:
    pairs = list(zip(repeats, (1,) * (len(repeats) - x.ndim) + x.shape, strict=True))
    copies = x.reshape([n for _, size in pairs for n in (1, size)]).expand([n for pair in pairs for n in pair])
    return copies.reshape([count * size for count, size in pairs])


@lowers("constant_pad_nd")
def _pad(x: Array, pad: Sizes, value: Any = 0) -> Array:
    return x.pad({-1 - d: (pad[2 * d], pad[2 * d + 1]) for d in range(len(pad) // 2)}, value)


@lowers("slice_scatter")
def _slice_scatter(x: Array, source: Array, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Array:
    taken = range(x.shape[dim])[start:end:step]
    if not taken:
        return x
    source = source.to(x.dtype).expand(hlo.replaced(x.shape, x.axis(dim), len(taken)))
    if step == 1:
        starts = [full((), at, torch.int64) for at in hlo.replaced([0] * x.ndim, x.axis(dim), taken[0])]
        return hlo.emit("dynamic-update-slice", x.shape, x.dtype, x, source, *starts)
    edges: dict[int, tuple[int, ...]] = {dim: (taken[0], x.shape[dim] - 1 - taken[-1], step - 1)}
    return where(full(source.shape, True, torch.bool).pad(edges), source.pad(edges), x)


@lowers("unfold")
def _unfold(x: Array, dim: int, size: int, step: int) -> Array:
    require(x.ndim > 0 and size > 0)
    dim = x.axis(dim)
    sizes, strides = (hlo.replaced([1] * x.ndim, dim, amount) for amount in (size, step))
    counts = hlo.replaced(x.shape, dim, (x.shape[dim] - size) // step + 1)
    window = f"{{size={'x'.join(map(str, sizes))} stride={'x'.join(map(str, strides))}}}"
    return hlo.emit("windows", counts + sizes, x.dtype, x, window=window).reshape([*counts, size])


def _with_last(x: Array, dim1: int, dim2: int) -> list[int]:
    return [*(d for d in range(x.ndim) if d not in (x.axis(dim1), x.axis(dim2))), x.axis(dim1), x.axis(dim2)]


def diagonal(x: Array, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Array:
    matrices = x.permute(_with_last(x, dim1, dim2)).slice(-2, max(-offset, 0), None).slice(-1, max(offset, 0), None)
    *batch, rows, columns = matrices.shape
    return matrices.reshape([*batch, rows * columns]).slice(-1, 0, min(rows, columns) * (columns + 1), columns + 1)


lowers("diagonal.default")(lambda x, offset=0, dim1=0, dim2=1: diagonal(x, offset, dim1, dim2))


@lowers("diagonal_scatter")
def _diagonal_scatter(x: Array, source: Array, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Array:
    order = _with_last(x, dim1, dim2)
    matrices = x.permute(order)
    if source.size == 0:
        return x
    before = max(offset, 0)
    columns = source.to(x.dtype).pad({-1: (before, matrices.shape[-1] - before - source.shape[-1])}).unsqueeze(-2)
    updated = where((iota(matrices.shape, -1) - iota(matrices.shape, -2)).eq(offset), columns, matrices)
    return updated.permute([order.index(d) for d in range(x.ndim)])
