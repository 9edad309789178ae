"""Products, convolutions, pooling, normalization and attention."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import torch

from ingot._torch import hlo
from ingot._torch.hlo import Array, Sizes, apply, full, iota, is_nan, matmul, reduce, where
from ingot._torch.indexing import put_along
from ingot._torch.reductions import mean
from ingot._torch.rules import lowers, require, result_type

lowers("mm.default bmm.default")(matmul)
lowers("_int_mm")(lambda a, b: matmul(a.to(torch.int32), b.to(torch.int32)))


def _affine(offset: Array, product: Array, beta: Any, alpha: Any) -> Array:
    product = product if alpha == 1 else product * alpha
    return product if beta == 0 else product + (offset.widened() if beta == 1 else offset.widened() * beta)


lowers("addmm.default")(lambda c, a, b, beta=1, alpha=1: _affine(c, matmul(a, b), beta, alpha))
lowers("addbmm")(lambda c, a, b, beta=1, alpha=1: _affine(c, reduce("add", matmul(a, b), [0]), beta, alpha))
lowers("addmv")(lambda c, a, v, beta=1, alpha=1: _affine(c, matmul(a, v.unsqueeze(1)).select(1, 0), beta, alpha))


@dataclasses.dataclass(frozen=True)
class _Axis:
    """A window along one axis."""

    size: int = 1
    stride: int = 1
    low: int = 0
    high: int = 0
    dilation: int = 1
    spacing: int = 1  # of the array's elements

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def spaced(self, length: int) -> int:
        return (length - 1) * self.spacing + 1 if length else 0

    def count(self, length: int) -> int:
        return max((self.spaced(length) + self.low + self.high - self.reach) // self.stride + 1, 0)


def _window(axes: Sequence[_Axis], reverses: bool = False) -> str:
    rows = [(a.size, a.stride, f"{a.low}_{a.high}", a.dilation, a.spacing, int(reverses)) for a in axes]
    keys = "size", "stride", "pad", "rhs_dilate", "lhs_dilate", "rhs_reversal"
    return "{" + " ".join(f"{key}={'x'.join(str(row[i]) for row in rows)}" for i, key in enumerate(keys)) + "}"


def _axes(rank: int, sizes: Any, strides: Any, padding: Any, dilation: Any) -> list[_Axis]:
    """One number stands for all axes."""
    lists = [
        [each] if isinstance(each, int) else list(each)
        for each in (sizes, strides or sizes, padding, padding, dilation)
    ]
    return [_Axis(*(each[d % len(each)] for each in lists)) for d in range(rank)]


def _convolve(x: Array, kernel: Array, axes: Sequence[_Axis], groups: int, reverses: bool = False) -> Array:
    shape = [x.shape[0], kernel.shape[0], *map(_Axis.count, axes, x.shape[2:])]
    image = "012"[: len(axes)]
    settings = {"window": _window(axes, reverses), "dim_labels": f"bf{image}_oi{image}->bf{image}"}
    return hlo.emit("convolution", shape, hlo.working_type(x.dtype), x, kernel, feature_group_count=groups, **settings)


def _convolve_back(y: Array, kernel: Array, axes: Sequence[_Axis], groups: int, image: Sizes) -> Array:
    """The gradient of the input, which has these sizes."""
    outputs, inputs, *taps = kernel.shape
    turned = kernel.reshape([groups, outputs // groups, inputs, *taps]).move(2, 1)
    back = []
    for a, length, wanted in zip(axes, y.shape[2:], image, strict=True):
        high = wanted + a.low - (length - 1) * a.stride - 1
        back.append(_Axis(a.size, 1, a.reach - 1 - a.low, high, a.dilation, a.stride))
    return _convolve(y, turned.reshape([groups * inputs, outputs // groups, *taps]), back, groups, reverses=True)


def _kernel_gradient(x: Array, y: Array, axes: Sequence[_Axis], groups: int, shape: Sizes) -> Array:
    sums = []
    for a, length, count in zip(axes, x.shape[2:], y.shape[2:], strict=True):
        sums.append(_Axis(count, a.dilation, a.low, (count - 1) * a.stride + a.reach - length - a.low, a.stride))
    image = "012"[: len(axes)]
    settings = {"window": _window(sums), "dim_labels": f"fb{image}_io{image}->fb{image}", "batch_group_count": groups}
    return hlo.emit("convolution", shape, hlo.working_type(x.dtype), x, y, **settings)


@lowers("convolution")
def _convolution(x: Array, kernel: Array, bias: Any, *settings: Any) -> Array:
    stride, padding, dilation, transposed, output_padding, groups = settings
    require(x.size > 0 and kernel.size > 0)
    axes = _axes(x.ndim - 2, kernel.shape[2:], stride, padding, dilation)
    if transposed:
        more = [output_padding[d % len(output_padding)] for d in range(len(axes))]
        image = [(n - 1) * a.stride + a.reach - 2 * a.low + m for a, n, m in zip(axes, x.shape[2:], more, strict=True)]
        y = _convolve_back(x, kernel, axes, groups, image)
    else:
        y = _convolve(x, kernel, axes, groups)
    return y if bias is None else y + bias.to(y.dtype).along(1, y.ndim)


@lowers("convolution_backward")
def _convolution_backward(y: Array, x: Array, kernel: Array, bias_sizes: Any, *settings: Any) -> list[Any]:
    stride, padding, dilation, transposed, _, groups, _ = settings
    require(x.size > 0 and kernel.size > 0 and not x.dtype.is_complex)
    axes = _axes(x.ndim - 2, kernel.shape[2:], stride, padding, dilation)
    if transposed:
        by_input = _convolve(y, kernel, axes, groups)
        by_input = functools.reduce(lambda part, d: part.slice(d, 0, x.shape[d]), range(2, x.ndim), by_input)
    else:
        by_input = _convolve_back(y, kernel, axes, groups, x.shape[2:])
    by_kernel = _kernel_gradient(*((y, x) if transposed else (x, y)), axes, groups, kernel.shape)
    by_bias = reduce("add", y.widened(), [0, *range(2, y.ndim)])
    return [by_input, by_kernel, by_bias]


def _pool_axes(x: Array, rank: int, ceil_mode: bool, *settings: Any) -> list[_Axis]:
    """For all axes of `x`. With `ceil_mode`, a last window that starts inside is kept."""
    axes = [_Axis()] * (x.ndim - rank)
    for a, length in zip(_axes(rank, *settings), x.shape[-rank:], strict=True):
        end = a.low + length
        last = -(-(end + a.high - a.reach) // a.stride) * a.stride
        last -= a.stride if last >= end else 0
        axes.append(dataclasses.replace(a, high=last + a.reach - end) if ceil_mode else a)
    return axes


def _pool(opcode: str, x: Array, axes: Sequence[_Axis]) -> Array:
    shape, start = list(map(_Axis.count, axes, x.shape)), hlo.identity(opcode, x.dtype)
    return hlo.emit(
        "reduce-window", shape, x.dtype, x, start, window=_window(axes), to_apply=hlo.combiner(opcode, x.dtype)
    )


def _max_pool(
    rank: int, x: Array, size: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
) -> Any:
    def choose(best: Array, place: Array, value: Array, position: Array) -> tuple[Array, Array]:
        is_better = (position >= 0) & ((place < 0) | (value > best) | is_nan(value))
        return where(is_better, value, best), where(is_better, position, place)

    axes = _pool_axes(x, rank, ceil_mode, size, stride, padding, dilation)
    values, image = _pool("maximum", x, axes), x.shape[-rank:]
    require(math.prod(image) < 2**31)
    numbers = iota([math.prod(image)], 0, torch.int32).reshape(image).expand(x.shape)
    operands = x, numbers, full((), 0, x.dtype), full((), -1, torch.int32)
    results = [(values.shape, x.dtype), (values.shape, torch.int32)]
    combiner = hlo.on_scalars([x.dtype, torch.int32] * 2, choose)
    return values, hlo.emit_several("reduce-window", results, *operands, window=_window(axes), to_apply=combiner)[1]


def _max_pool_backward(rank: int, y: Array, x: Array, *settings: Any) -> Array:
    y, places = (each.reshape([*each.shape[:-rank], math.prod(each.shape[-rank:])]) for each in (y, settings[-1]))
    zeros = full([*x.shape[:-rank], math.prod(x.shape[-rank:])], 0, x.dtype)
    return put_along(zeros, -1, places, y, "add").reshape(x.shape)


def _averaging(
    rank: int,
    x: Array,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> tuple[list[_Axis], Any]:
    """The windows, and what their sums are divided by."""
    axes = _pool_axes(x, rank, ceil_mode, size, stride, padding, 1)
    counted = [a.low * count_include_pad for a in axes[-rank:]]
    rest = [dataclasses.replace(a, low=a.low - n, high=a.high - n) for a, n in zip(axes[-rank:], counted, strict=True)]
    if divisor_override or all(a.low <= 0 and a.high <= 0 for a in rest):
        return axes, divisor_override or math.prod(a.size for a in axes)
    image = [length + 2 * n for length, n in zip(x.shape[-rank:], counted, strict=True)]
    return axes, _pool("add", full(image, 1, hlo.working_type(x.dtype)), rest)


def _average_pool(rank: int, x: Array, *settings: Any, **keywords: Any) -> Any:
    axes, divisor = _averaging(rank, x, *settings, **keywords)
    return _pool("add", x.widened(), axes) / divisor


def _average_pool_backward(rank: int, y: Array, x: Array, *settings: Any) -> Array:
    axes, divisor = _averaging(rank, x, *settings)
    sizes = list(zip(axes, x.shape, y.shape, strict=True))
    edges: dict[int, tuple[int, ...]] = {
        d: (a.size - 1 - a.low, length + a.low - (count - 1) * a.stride - 1, a.stride - 1)
        for d, (a, length, count) in enumerate(sizes)
    }
    return _pool("add", (y.widened() / divisor).pad(edges), [_Axis(a.size) for a in axes])


def _adaptive_shares(length: int, count: int, dtype: Any) -> Array:
    """[input position, output position]"""
    at, window = iota([length, count], 0), iota([length, count], 1)
    start, stop = window * length / count, ((window + 1) * length + count - 1) / count
    return where((at >= start) & (at < stop), 1 / (stop - start).to(dtype), 0)


def _weighted(x: Array, dim: int, shares: Array) -> Array:
    """What has no share is left out, even if it is not finite."""
    products = where(shares.eq(0), 0, x.move(dim, -1).unsqueeze(-1) * shares)
    return reduce("add", products, [-2]).move(-1, dim)


@lowers("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def _adaptive_average(x: Array, sizes: Sizes) -> Array:
    require(all(sizes) and all(x.shape[-len(sizes) :]))
    x = x.widened()
    for dim, count in enumerate(sizes, x.ndim - len(sizes)):
        size, rest = divmod(x.shape[dim], count)
        if rest:
            x = _weighted(x, dim, _adaptive_shares(x.shape[dim], count, x.dtype))
        else:
            x = mean(x.reshape([*x.shape[:dim], count, size, *x.shape[dim + 1 :]]), [dim + 1], keepdim=False)
    return x


@lowers("_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward")
def _adaptive_average_backward(y: Array, x: Array) -> Array:
    y = y.widened()
    for dim in (d for d in range(x.ndim) if x.shape[d] != y.shape[d]):
        y = _weighted(y, dim, _adaptive_shares(x.shape[dim], y.shape[dim], y.dtype).move(0, 1))
    return y


for _rank in 2, 3:
    lowers(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    lowers(f"max_pool{_rank}d_with_indices_backward adaptive_max_pool{_rank}d_backward")(
        functools.partial(_max_pool_backward, _rank)
    )
    lowers(f"avg_pool{_rank}d")(functools.partial(_average_pool, _rank))
    lowers(f"avg_pool{_rank}d_backward")(functools.partial(_average_pool_backward, _rank))


@lowers("_softmax")
def _softmax(x: Array, dim: int, half_to_float: bool) -> Array:
    x = x.widened()
    powers = apply("exponential", x - reduce("maximum", x, [dim], keepdim=True))
    return powers * (1 / reduce("add", powers, [dim], keepdim=True))


@lowers("_log_softmax")
def _log_softmax(x: Array, dim: int, half_to_float: bool) -> Array:
    shifted = x.widened() - reduce("maximum", x.widened(), [dim], keepdim=True)
    return shifted - apply("log", reduce("add", apply("exponential", shifted), [dim], keepdim=True))


@lowers("native_layer_norm")
def _layer_norm(x: Array, shape: Sizes, weight: Any, bias: Any, eps: float) -> tuple[Array, Array, Array]:
    require(x.size > 0)
    x, dims = x.widened(), range(x.ndim - len(shape), x.ndim)
    centre = mean(x, dims)
    centred = x - centre
    inverse = apply("rsqrt", mean(centred * centred, dims) + eps)
    y = centred * inverse if weight is None else centred * inverse * weight.to(x.dtype)
    return y if bias is None else y + bias.to(x.dtype), centre, inverse


def _for_heads(x: Array, heads: int) -> Array:
    """Several heads of queries may share one of keys."""
    batch, own, *rest = x.shape
    return x.widened().unsqueeze(2).expand([batch, own, heads // own, *rest]).reshape([batch, heads, *rest])


def _scale(queries: Array, scale: float | None) -> float:
    return 1 / math.sqrt(queries.shape[-1]) if scale is None else scale


def _scores(queries: Array, keys: Array, is_causal: bool, attn_mask: Any = None, scale: float | None = None) -> Array:
    scores = matmul(queries.widened(), _for_heads(keys, queries.shape[1]), -1, -1) * _scale(queries, scale)
    if attn_mask is not None:
        require(attn_mask.dtype != torch.bool)
        scores = scores + attn_mask.to(scores.dtype)
    if is_causal:
        return where(iota(scores.shape, 3, torch.int32) <= iota(scores.shape, 2, torch.int32), scores, -math.inf)
    return scores


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def _attention(q: Array, k: Array, v: Array, dropout_p: float = 0, is_causal: bool = False, **settings: Any) -> Any:
    """A query that sees no key gives zeros."""
    require(dropout_p == 0 and q.ndim == 4)
    scores = _scores(q, k, is_causal, **settings)
    peak = reduce("maximum", scores, [3], keepdim=True)
    peak = where(peak.eq(-math.inf), 0, peak)
    powers = apply("exponential", scores - peak)
    total = reduce("add", powers, [3], keepdim=True)
    total = where(total.eq(0), 1, total)
    return matmul(powers * (1 / total), _for_heads(v, q.shape[1])), (peak + apply("log", total)).select(3, 0)


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attention_backward(by_out: Array, q: Array, k: Array, v: Array, *rest: Any, **settings: Any) -> list[Array]:
    out, log_totals, dropout_p, is_causal = rest
    require(dropout_p == 0 and q.ndim == 4)
    by_out, heads = by_out.to(hlo.working_type(result_type())), q.shape[1]
    weights = apply("exponential", _scores(q, k, is_causal, **settings) - log_totals.unsqueeze(3))
    mean_effect = reduce("add", by_out * out.widened(), [3], keepdim=True)
    by_scores = (
        weights * (matmul(by_out, _for_heads(v, heads), -1, -1) - mean_effect) * _scale(q, settings.get("scale"))
    )
    shared = matmul(by_scores, q.widened(), -2, -2), matmul(weights, by_out, -2, -2)
    sums = [reduce("add", x.reshape([x.shape[0], k.shape[1], heads // k.shape[1], *x.shape[2:]]), [2]) for x in shared]
    return [matmul(by_scores, _for_heads(k, heads)), *sums]
