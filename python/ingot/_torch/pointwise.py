"""Element-wise operators."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from ingot._torch import hlo
from ingot._torch.hlo import Array, apply, is_nan, where
from ingot._torch.rules import lowers, require, result_type

Rule = Callable[..., Any]


def _converted(dtype: Any, values: Any) -> list[Any]:
    return [x if x is None else x.to(dtype) if isinstance(x, Array) else hlo.full((), x, dtype) for x in values]


def _common_type(values: Any) -> Any:
    """A tensor of no dimensions ranks below others of its kind, and a number below that."""
    given = [torch.empty([1][: x.ndim], dtype=x.dtype, device="meta") if isinstance(x, Array) else x for x in values]
    return given[0].dtype if len(given) == 1 else torch.result_type(*given)


def pointwise(names: str, operands: int = 1, in_common_type: bool = False) -> Callable[[Rule], Rule]:
    """The first arguments are converted to the result's type, or to their common one. Narrow floats become float32."""

    def register(rule: Rule) -> Rule:
        @lowers(names)
        def convert_and_apply(*arguments: Any, **keywords: Any) -> Any:
            first = arguments[:operands]
            dtype = _common_type(first) if in_common_type else hlo.working_type(result_type())
            return rule(*_converted(dtype, first), *arguments[operands:], **keywords)

        return rule

    return register


_UNARY = {
    **{
        name: name
        for name in "acos acosh asin asinh atan atanh cosh erf erfc lgamma log rsqrt sinh sqrt tan tanh".split()
    },
    **{"bitwise_not": "not", "cos": "cosine", "erfinv": "erf-inv", "exp": "exponential", "neg": "negate"},
    **{"expm1": "exponential-minus-one", "log1p": "log-plus-one", "sigmoid": "logistic", "sin": "sine"},
    **{"special_i1e": "bessel-i1e"},
}
_BINARY = {
    **{"atan2": "atan2", "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "fmod": "remainder"},
    **{"maximum": "maximum", "minimum": "minimum", "mul": "multiply"},
    **{"bitwise_left_shift __lshift__": "shift-left"},
}
for _names, _opcode in (_UNARY | _BINARY).items():
    pointwise(_names, 1 if _names in _UNARY else 2)(functools.partial(apply, _opcode))
for _names in "eq ne lt le gt ge".split():
    pointwise(_names, 2, in_common_type=True)(functools.partial(hlo.compare, _names.upper()))
for _names in "and or xor".split():
    pointwise(f"logical_{_names}", 2)(functools.partial(apply, _names))


def _rounded(opcode: str, x: Array) -> Array:
    return apply(opcode, x) if x.dtype.is_floating_point else x


def _trunc(x: Array) -> Array:
    return where(x < 0, _rounded("ceil", x), _rounded("floor", x))


def _abs(x: Array) -> Array:
    return x if x.dtype in (torch.bool, torch.uint8) else apply("abs", x, dtype=x.dtype.to_real())


def _sign_bit(x: Array) -> Array:
    return hlo.compare("LT", x, 0, type="TOTALORDER") if x.dtype.is_floating_point else x < 0


def _with_sign(x: Array, sign: Array) -> Array:
    return where(_sign_bit(sign), -_abs(x), _abs(x))


def real(x: Array) -> Array:
    return apply("real", x, dtype=x.dtype.to_real()) if x.dtype.is_complex else x


def imag(x: Array) -> Array:
    return apply("imag", x, dtype=x.dtype.to_real())


def make_complex(a: Array, b: Array) -> Array:
    return apply("complex", a, b, dtype=a.dtype.to_complex())


def conjugate(x: Array) -> Array:
    return make_complex(real(x), -imag(x)) if x.dtype.is_complex else x


pointwise("logical_not")(lambda x: ~x)
pointwise("ceil")(functools.partial(_rounded, "ceil"))
pointwise("floor")(functools.partial(_rounded, "floor"))
pointwise("round.default")(functools.partial(_rounded, "round-nearest-even"))
pointwise("trunc")(_trunc)
pointwise("reciprocal")(lambda x: 1 / x)
pointwise("exp2")(lambda x: apply("power", 2, x))
pointwise("log2")(lambda x: apply("log", x.to(torch.promote_types(x.dtype, torch.float64))) / math.log(2))
pointwise("log10")(lambda x: apply("log", x.to(torch.promote_types(x.dtype, torch.float64))) / math.log(10))
pointwise("sign")(lambda x: x if x.dtype == torch.bool else (x > 0).to(x.dtype) - (x < 0).to(x.dtype))
pointwise("digamma")(lambda x: where(x.eq(0), -1 / x, apply("digamma", x)))
pointwise("special_i1")(lambda x: apply("bessel-i1e", x) * apply("exponential", _abs(x)))
pointwise("special_ndtri")(lambda x: apply("erf-inv", x.to(torch.float64) * 2 - 1) * math.sqrt(2))
pointwise("relu")(lambda x: apply("maximum", x, 0))
pointwise("leaky_relu")(lambda x, negative_slope=0.01: where(x > 0, x, x * negative_slope))
pointwise("hardtanh")(lambda x, min_val=-1, max_val=1: apply("minimum", apply("maximum", x, min_val), max_val))
pointwise("fmax", 2)(lambda a, b: where(is_nan(b) | (a > b), a, b))
pointwise("fmin", 2)(lambda a, b: where(is_nan(b) | (a < b), a, b))
pointwise("copysign", 2)(_with_sign)
pointwise("hypot", 2)(lambda a, b: _abs(make_complex(a, b)))
pointwise("nextafter", 2, in_common_type=True)(functools.partial(apply, "next-after"))
pointwise("complex", 2, in_common_type=True)(make_complex)
lowers("polar")(lambda length, angle: make_complex(length * apply("cosine", angle), length * apply("sine", angle)))
lowers("abs")(_abs)
lowers("isnan")(is_nan)
lowers("isinf")(lambda x: _abs(x).eq(math.inf) if x.dtype.is_floating_point else require(False))
lowers("signbit")(lambda x: _sign_bit(x.widened()))
lowers("_conj_physical conj_physical")(conjugate)
lowers("where.self")(lambda condition, a, b: where(condition.to(torch.bool), *_converted(result_type(), (a, b))))


@pointwise("add", 2)
def _add(a: Array, b: Array, alpha: Any = 1) -> Array:
    return a + (b if alpha == 1 else b * alpha)


@pointwise("sub", 2)
def _subtract(a: Array, b: Array, alpha: Any = 1) -> Array:
    return a - (b if alpha == 1 else b * alpha)


@pointwise("bitwise_right_shift __rshift__", 2)
def _shift_right(a: Array, b: Array) -> Array:
    return apply("shift-right-arithmetic" if a.dtype.is_signed else "shift-right-logical", a, b)


def _rest_and_whether_it_wraps(a: Array, b: Array) -> tuple[Array, Array]:
    if not a.dtype.is_floating_point:
        hlo.expect(b.ne(0), "an integer is divided by zero")
    rest = a % b
    return rest, rest.ne(0) & ((rest < 0) ^ (b < 0))


@pointwise("remainder", 2)
def _remainder(a: Array, b: Array) -> Array:
    rest, wraps = _rest_and_whether_it_wraps(a, b)
    return where(wraps, rest + b, rest)


@pointwise("div", 2)
def divide(a: Array, b: Array, rounding_mode: str | None = None) -> Array:
    if rounding_mode is None:
        return a / b
    rest, wraps = _rest_and_whether_it_wraps(a, b)
    if rounding_mode == "trunc":
        return _trunc(a / b)
    whole = (a - rest) / b - wraps.to(a.dtype)
    if not a.dtype.is_floating_point:
        return whole
    return where(b.eq(0), a / b, where(whole.eq(0), _with_sign(whole, a / b), apply("round-nearest-even", whole)))


@lowers("pow")
def _power(base: Any, exponent: Any) -> Array:
    x, y = _converted(hlo.working_type(result_type()), (base, exponent))
    simple: dict[Any, Any] = {
        1: lambda: x,
        2: lambda: x * x,
        3: lambda: x * x * x,
        0.5: lambda: apply("sqrt", x),
        -0.5: lambda: apply("rsqrt", x),
        -1: lambda: 1 / x,
        -2: lambda: 1 / (x * x),
    }
    result: Array = simple[exponent]() if exponent in simple else apply("power", x, y)
    return result


@pointwise("round.decimals")
def _round_to(x: Array, decimals: int) -> Array:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return apply("round-nearest-even", x / scale) * scale
    return apply("round-nearest-even", x * scale) / scale


@lowers("clamp")
def _clamp(x: Array, min: Any = None, max: Any = None) -> Array:
    x, low, high = _converted(result_type(), (x, min, max))
    x = x if low is None else apply("maximum", x, low)
    return x if high is None else apply("minimum", x, high)


@pointwise("gelu")
def _gelu(x: Array, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return x * 0.5 * (apply("tanh", (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * 0.5 * (apply("erf", x * math.sqrt(0.5)) + 1)


@pointwise("elu")
def _elu(x: Array, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Array:
    return where(x > 0, x * scale, apply("exponential-minus-one", x * input_scale) * (alpha * scale))


@pointwise("special_zeta", 2)
def _zeta(x: Array, q: Array) -> Array:
    is_pole = x.eq(1) | ((x > 1) & (q <= 0) & apply("floor", q).eq(q))
    return where(is_pole, math.inf, apply("zeta", x, q))


@lowers("polygamma")
def _polygamma(order: int, x: Array) -> Array:
    require(order > 0)
    return apply("polygamma", order, x.to(result_type()).widened())


@lowers("angle")
def _angle(x: Array) -> Array:
    if x.dtype.is_complex:
        return apply("atan2", imag(x), real(x))
    x = x.to(result_type())
    return where(is_nan(x), x, (x < 0).to(x.dtype) * math.pi)


@lowers("ldexp")
def _ldexp(x: Array, exponent: Array) -> Array:
    require(not x.dtype.is_complex and not exponent.dtype.is_complex)
    return x.to(torch.float64) * apply("power", 2, exponent.to(torch.float64))


@lowers("frexp.Tensor")
def _frexp(x: Array) -> tuple[Array, Array]:
    require(x.dtype != torch.float64)  # whose subnormals no wider type makes normal
    wide = x.to(torch.float64)
    bits = hlo.emit("bitcast-convert", x.shape, torch.int64, _abs(wide))
    is_plain = wide.ne(0) & apply("is-finite", wide, dtype=torch.bool)
    exponent = where(is_plain, apply("shift-right-logical", bits, 52) - 1022, 0)
    return _ldexp(wide, -exponent), exponent
