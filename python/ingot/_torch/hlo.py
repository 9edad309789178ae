"""Writes HLO text, through arrays that have NumPy's broadcasting and PyTorch's types."""

import contextlib
import contextvars
import dataclasses
import json
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

TYPES = {
    torch.bool: "pred",
    torch.uint8: "u8",
    torch.int8: "s8",
    torch.int16: "s16",
    torch.int32: "s32",
    torch.int64: "s64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex64: "c64",
    torch.complex128: "c128",
}
Sizes = Sequence[int]


class Module:
    """The computations so far, and the lines of the one that is open."""

    def __init__(self) -> None:
        self.regions: dict[str, str] = {}  # their names, by their text
        self.lines: list[str] = []
        self.parameter_count = 0
        self.metadata = ""

    def add(self, shape: str, text: str) -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"  {name} = {shape} {text}{self.metadata}\n")
        return name

    def close(self, results: Sequence["Array"], as_tuple: bool) -> str:
        shapes, names = ", ".join(x.type for x in results), ", ".join(x.name for x in results)
        root = f"({shapes}) tuple({names})" if as_tuple else f"{shapes} copy({names})"
        return f"{{\n{''.join(self.lines)}  ROOT result = {root}\n}}\n"

    def text(self, results: Sequence["Array"], header: str = "") -> str:
        regions = "".join(f"{name} {body}" for body, name in self.regions.items())
        return f"HloModule torch{header}\n{regions}ENTRY main {self.close(results, as_tuple=True)}"


_module: contextvars.ContextVar[Module] = contextvars.ContextVar("module")


@contextlib.contextmanager
def writing(module: Module) -> Iterator[Module]:
    token = _module.set(module)
    try:
        yield module
    finally:
        _module.reset(token)


def _operator(name: str, reflected: bool = False) -> Callable[..., "Array"]:
    return lambda a, b: apply(name, b, a) if reflected else apply(name, a, b)


def _comparison(direction: str) -> Callable[..., "Array"]:
    return lambda a, b: compare(direction, a, b)


@dataclasses.dataclass(frozen=True, eq=False)
class Array:
    """In arithmetic, a number takes the array's type. Arrays must have the same."""

    name: str
    shape: tuple[int, ...]
    dtype: Any

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __mod__, __and__, __or__, __xor__ = map(_operator, ("remainder", "and", "or", "xor"))
    __lt__, __le__, __gt__, __ge__, eq, ne = map(_comparison, ("LT", "LE", "GT", "GE", "EQ", "NE"))

    def __neg__(self) -> "Array":
        return apply("negate", self)

    def __invert__(self) -> "Array":
        return apply("not", self)

    def __bool__(self) -> bool:
        raise NotImplementedError("the value of an array is not known")

    @property
    def type(self) -> str:
        return type_text(self.shape, self.dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def axis(self, dim: int) -> int:
        """A scalar has the axis 0, as in PyTorch."""
        return dim % max(self.ndim, 1)

    def to(self, dtype: Any) -> "Array":
        if dtype == self.dtype:
            return self
        if self.dtype.is_complex and not dtype.is_complex:
            return self.ne(0) if dtype == torch.bool else apply("real", self, dtype=self.dtype.to_real()).to(dtype)
        if self.dtype.is_floating_point and dtype in (torch.uint8, torch.int8, torch.int16):
            return self.to(torch.int64).to(dtype)  # wraps
        return emit("convert", self.shape, dtype, self)

    def widened(self) -> "Array":
        return self.to(working_type(self.dtype))

    def reshape(self, shape: Sizes) -> "Array":
        rest = -math.prod(shape)
        sizes = tuple(self.size // max(rest, 1) if size == -1 else size for size in shape)
        return self if sizes == self.shape else emit("reshape", sizes, self.dtype, self)

    def unsqueeze(self, dim: int) -> "Array":
        dim %= self.ndim + 1
        return self.reshape((*self.shape[:dim], 1, *self.shape[dim:]))

    def permute(self, order: Sizes) -> "Array":
        order = [self.axis(dim) for dim in order]
        if order == sorted(order):
            return self
        return emit("transpose", [self.shape[dim] for dim in order], self.dtype, self, dimensions=order)

    def move(self, source: int, destination: int) -> "Array":
        order = [dim for dim in range(self.ndim) if dim != self.axis(source)]
        order.insert(self.axis(destination), source)
        return self.permute(order[: self.ndim])

    def expand(self, shape: Sizes) -> "Array":
        if tuple(shape) == self.shape:
            return self
        return emit("broadcast", shape, self.dtype, self, dimensions=range(len(shape) - self.ndim, len(shape)))

    def along(self, dim: int, ndim: int) -> "Array":
        """A vector, shaped so that it broadcasts along that axis of an array."""
        return self.reshape([self.size if d == dim % ndim else 1 for d in range(ndim)])

    def slice(self, dim: int, start: int | None, stop: int | None, step: int = 1) -> "Array":
        dim = self.axis(dim)
        taken = range(self.shape[dim])[start:stop:step]
        if len(taken) == self.shape[dim]:
            return self
        ranges = [f"[0:{size}]" for size in self.shape]
        ranges[dim] = f"[{taken[0]}:{taken[-1] + 1}:{step}]" if taken else "[0:0]"
        return emit("slice", replaced(self.shape, dim, len(taken)), self.dtype, self, slice=ranges)

    def select(self, dim: int, index: int) -> "Array":
        dim = self.axis(dim)
        index = range(self.shape[dim])[index]
        return self.slice(dim, index, index + 1).reshape(self.shape[:dim] + self.shape[dim + 1 :])

    def flip(self, dims: Sizes) -> "Array":
        return emit("reverse", self.shape, self.dtype, self, dimensions=[self.axis(d) for d in dims if self.ndim])

    def pad(self, edges: dict[int, tuple[int, ...]], value: Any = 0) -> "Array":
        """By axis: before, after and perhaps between the elements."""
        given = {self.axis(dim): (*edge, 0)[:3] for dim, edge in edges.items()}
        amounts = [given.get(dim, (0, 0, 0)) for dim in range(self.ndim)]
        if not any(map(any, amounts)):
            return self
        shape = [n + low + high + max(n - 1, 0) * gap for n, (low, high, gap) in zip(self.shape, amounts, strict=True)]
        padding = "x".join("_".join(map(str, edge)) for edge in amounts)
        return emit("pad", shape, self.dtype, self, full((), value, self.dtype), padding=padding)


def working_type(dtype: Any) -> Any:
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def replaced(sizes: Sizes, dim: int, size: int) -> list[int]:
    return [size if d == dim else old for d, old in enumerate(sizes)]


def type_text(shape: Sizes, dtype: Any) -> str:
    return f"{TYPES[dtype]}[{','.join(map(str, shape))}]"


def quoted(text: str) -> str:
    return json.dumps(text.encode("ascii", "replace").decode().translate(dict.fromkeys(range(32), " ")))


def _instruction(opcode: str, operands: Sequence[Array], attributes: dict[str, Any]) -> str:
    def spell(value: Any) -> str:
        if isinstance(value, list | tuple | range):
            return f"{{{','.join(map(str, value))}}}"
        return str(value).lower() if isinstance(value, bool) else str(value)

    settings = "".join(f", {key}={spell(value)}" for key, value in attributes.items())
    return f"{opcode}({', '.join(x.name for x in operands)}){settings}"


def emit(opcode: str, shape: Sizes, dtype: Any, /, *operands: Array, **attributes: Any) -> Array:
    name = _module.get().add(type_text(shape, dtype), _instruction(opcode, operands, attributes))
    return Array(name, tuple(shape), dtype)


def emit_several(
    opcode: str, results: Sequence[tuple[Sizes, Any]], /, *operands: Array, **settings: Any
) -> list[Array]:
    """`results` has a shape and a type for each."""
    types = ", ".join(type_text(*result) for result in results)
    whole = Array(_module.get().add(f"({types})", _instruction(opcode, operands, settings)), (), None)
    return [emit("get-tuple-element", *result, whole, index=i) for i, result in enumerate(results)]


def parameter(shape: Sizes, dtype: Any, name: str = "") -> Array:
    module = _module.get()
    module.parameter_count += 1
    text = f"parameter({module.parameter_count - 1})" + (f", name={quoted(name)}" if name else "")
    return Array(module.add(type_text(shape, dtype), text), tuple(shape), dtype)


def region(parameters: Sequence[tuple[Sizes, Any]], body: Callable[..., Any]) -> str:
    inner = Module()
    inner.regions = _module.get().regions
    with writing(inner):
        results = body(*(parameter(*each) for each in parameters))
    text = inner.close([results], as_tuple=False) if isinstance(results, Array) else inner.close(results, as_tuple=True)
    return inner.regions.setdefault(text, f"region{len(inner.regions)}")


def on_scalars(dtypes: Sequence[Any], body: Callable[..., Any]) -> str:
    return region([((), dtype) for dtype in dtypes], body)


def combiner(opcode: str, dtype: Any) -> str:
    return on_scalars([dtype] * 2, lambda a, b: apply(opcode, a, b))


def full(shape: Sizes, value: Any, dtype: Any) -> Array:
    if not isinstance(value, Array):
        if isinstance(value, complex):
            wide, text = torch.complex128, f"({value.real!r}, {value.imag!r})"
        else:
            wide, text = (torch.float64, repr(value)) if isinstance(value, float) else (torch.int64, str(int(value)))
        value = Array(_module.get().add(type_text((), wide), f"constant({text})"), (), wide)
    result: Array = value.to(dtype).expand(shape)
    return result


def iota(shape: Sizes, dim: int, dtype: Any = torch.int64) -> Array:
    return emit("iota", shape, dtype, iota_dimension=dim % len(shape))


def broadcast_shape(*shapes: Sizes) -> tuple[int, ...]:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in shapes), strict=True)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)


def aligned(*values: Any) -> list[Array]:
    arrays = [x for x in values if isinstance(x, Array)]
    shape = broadcast_shape(*(x.shape for x in arrays))
    return [x.expand(shape) if isinstance(x, Array) else full(shape, x, arrays[-1].dtype) for x in values]


def apply(opcode: str, *values: Any, dtype: Any = None) -> Array:
    operands = aligned(*values)
    return emit(opcode, operands[0].shape, dtype or operands[-1].dtype, *operands)


def compare(direction: str, a: Any, b: Any, **settings: Any) -> Array:
    operands = aligned(a, b)
    return emit("compare", operands[0].shape, torch.bool, *operands, direction=direction, **settings)


def where(condition: Array, a: Any, b: Any) -> Array:
    """At least one of the alternatives is an array."""
    return apply("select", condition, a, b)


def is_nan(x: Array) -> Array:
    return x.ne(x)


def concatenate(parts: Sequence[Array], dim: int) -> Array:
    dim = parts[0].axis(dim)
    shape = replaced(parts[0].shape, dim, sum(x.shape[dim] for x in parts))
    return emit("concatenate", shape, parts[0].dtype, *parts, dimensions=[dim])


def identity(opcode: str, dtype: Any) -> Array:
    if opcode not in ("maximum", "minimum") or dtype == torch.bool:
        return full((), int(opcode in ("multiply", "and", "minimum")), dtype)
    low, high = (-math.inf, math.inf) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return full((), low if opcode == "maximum" else high, dtype)


def reduce(opcode: str, x: Array, dims: Sizes, keepdim: bool = False) -> Array:
    axes = sorted({x.axis(dim) for dim in dims if x.ndim})
    kept = [size for dim, size in enumerate(x.shape) if dim not in axes]
    y = emit("reduce", kept, x.dtype, x, identity(opcode, x.dtype), dimensions=axes, to_apply=combiner(opcode, x.dtype))
    return y.reshape([1 if dim in axes else size for dim, size in enumerate(x.shape)]) if keepdim else y


def matmul(a: Array, b: Array, a_dim: int = -1, b_dim: int = -2) -> Array:
    """Over those axes of the last two. The others are a batch, which both have."""
    a_dim, b_dim, batch = a.axis(a_dim), b.axis(b_dim), range(a.ndim - 2)
    shape = (*a.shape[:-2], a.shape[2 * a.ndim - 3 - a_dim], b.shape[2 * b.ndim - 3 - b_dim])
    sums = {"lhs_contracting_dims": [a_dim], "rhs_contracting_dims": [b_dim]}
    return emit("dot", shape, working_type(a.dtype), a, b, lhs_batch_dims=batch, rhs_batch_dims=batch, **sums)


def expect(holds: Array, message: str) -> None:
    """Ends the run, unless all are true."""
    settings = {"config": quoted(message), "operand_shapes": "{(pred[])}", "result_shape": "{()}", "has_effects": True}
    emit_several("host-call", [], reduce("and", holds, range(holds.ndim)), kind="assert", **settings)
