"""A part of a graph as a function on tensors, which is written anew for each set of shapes and strides."""

import ctypes
import functools
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import fx

from ingot import _library, _program, _sizes
from ingot._torch import hlo, indexing, linalg, rules


class OutOfRange(IndexError, RuntimeError):
    """PyTorch raises either, depending on the operator."""


def order_in_memory(shape: Sequence[int], strides: Sequence[int]) -> list[int] | None:
    """The axes from the outermost in, or None if the elements have gaps or overlap."""
    order = sorted(range(len(shape)), key=lambda d: -strides[d])
    expected = 1
    for d in reversed(order):
        if shape[d] != 1 and strides[d] != expected and 0 not in shape:
            return None
        expected *= shape[d]
    # Axes of size 1 keep their place, so that a row-major tensor needs no transposition.
    long = iter(d for d in order if shape[d] != 1)
    return [d if size == 1 else next(long) for d, size in enumerate(shape)]


def strided_parameter(shape: Sequence[int], strides: Sequence[int], dtype: Any) -> hlo.Array:
    """The parameter is the memory from the tensor's first element to its last."""
    own = [1 if stride == 0 else size for size, stride in zip(shape, strides, strict=True)]
    if 0 in shape:
        return hlo.parameter(shape, dtype)
    if (order := order_in_memory(own, strides)) is not None:
        stored = hlo.parameter([own[d] for d in order], dtype)
        return stored.permute([order.index(d) for d in range(len(shape))]).expand(shape)
    memory = hlo.parameter([1 + sum((size - 1) * stride for size, stride in zip(own, strides, strict=True))], dtype)
    offsets = functools.reduce(hlo.Array.__add__, (hlo.iota(own, d) * stride for d, stride in enumerate(strides)))
    return indexing.take(memory, 0, offsets).expand(shape)


@functools.cache
def _openmp() -> Any:
    """PyTorch's workers run Ingot's tasks too, since two pools would spin against each other."""
    for path in Path(torch.__file__).parent.glob("lib/libtorch_cpu.*") if torch.backends.openmp.is_available() else ():
        library = ctypes.CDLL(str(path))
        if hasattr(library, "GOMP_parallel"):
            functions = library.GOMP_parallel, library.omp_get_thread_num
            return (ctypes.c_void_p * 2)(*(ctypes.cast(function, ctypes.c_void_p) for function in functions))
    return None


def _own_error(message: str) -> Exception:
    kind = torch.linalg.LinAlgError if linalg.NOT_FACTORED in message else RuntimeError
    return OutOfRange(message) if indexing.OUT_OF_RANGE in message else kind(message)


def _numbers(shape: Sequence[Any], strides: Sequence[Any]) -> list[Any]:
    return [*shape, *strides]


class _Symbols:
    """The arguments' sizes, strides and integers as PyTorch's expressions, to read the region at other sizes."""

    def __init__(self, inputs: list[fx.Node]) -> None:
        values = [node.meta.get("val") for node in inputs]
        numbers = [_numbers(x.shape, x.stride()) if isinstance(x, torch.Tensor) else [x] for x in values]
        self._expressions = [[n.node.expr if isinstance(n, torch.SymInt) else None for n in own] for own in numbers]
        found = [(i, j, expression) for i, own in enumerate(self._expressions) for j, expression in enumerate(own)]
        self._places = {
            expression: (i, j) for i, j, expression in found if expression is not None and expression.is_Symbol
        }

    def sizes(self, arguments: Sequence[Any]) -> _sizes.Sizes:
        return tuple(
            _numbers(*arguments[i][:2])[j] if len(arguments[i]) == 3 else arguments[i][0]
            for i, j in self._places.values()
        )

    def arguments_at(self, sizes: _sizes.Sizes, arguments: Sequence[Any]) -> list[Any]:
        values = dict(zip(self._places, sizes, strict=True))

        def value(expression: Any, usual: Any) -> Any:
            if expression is not None and not expression.free_symbols <= values.keys():
                raise _library.IngotError("a size does not follow from the others")
            return usual if expression is None else int(expression.subs(values))

        changed: list[Any] = []
        for own, given in zip(self._expressions, arguments, strict=True):
            numbers = list(map(value, own, _numbers(*given[:2]) if len(given) == 3 else given[:1]))
            rank = len(numbers) // 2
            changed.append((numbers[:rank], numbers[rank:], given[2]) if len(given) == 3 else (numbers[0],))
        return changed


class Region:
    """Its results have the strides that PyTorch would give them."""

    def __init__(
        self,
        inputs: list[fx.Node],
        nodes: list[fx.Node],
        results: list[fx.Node],
        hint: Callable[[Any], Any],
        fast_math: bool = False,
    ) -> None:
        self._inputs, self._nodes, self._results, self._fast_math = inputs, nodes, results, fast_math
        self._hinted = {
            node: (list(map(hint, node.meta["val"].shape)), list(map(hint, node.meta["val"].stride())))
            for node in results
        }
        self._symbols = _Symbols(inputs)
        self._compilers: dict[int, _sizes.Compiler] = {}  # by the number of threads
        self._compiled_for = functools.lru_cache(_sizes.KEPT_PROGRAMS)(self._compile)

    def _read(self, arguments: Sequence[Any]) -> tuple[_library.Handle, list[Any]]:
        """The graph, and each result's shape, strides and type."""
        layouts, roots = [], []
        with hlo.writing(hlo.Module()) as module:
            values = {
                node: strided_parameter(*given) if len(given) == 3 else given[0]
                for node, given in zip(self._inputs, arguments, strict=True)
            }
            rules.lower_nodes(self._nodes, values, module)
            for node in self._results:
                x, (shape, strides) = values[node], self._hinted[node]
                order = order_in_memory(shape, strides) or []
                if list(x.shape) != shape:
                    strides, step = [0] * x.ndim, 1
                    for d in reversed(order):
                        strides[d], step = step, step * max(x.shape[d], 1)
                layouts.append((x.shape, tuple(strides), x.dtype))
                roots.append(x.permute(order))
        return _program.Source(module.text(roots).encode(), "<torch>").read(), layouts

    def _compile(self, arguments: tuple[Any, ...], threads: int) -> tuple[_program.Program, list[Any]] | None:
        def read(sizes: _sizes.Sizes) -> _library.Handle:
            try:
                return self._read(self._symbols.arguments_at(sizes, arguments))[0]
            except Exception as error:  # these sizes need not meet the guards under which PyTorch made the graph
                raise _library.IngotError(str(error)) from error

        try:
            graph, layouts = self._read(arguments)
            compiler = self._compilers.setdefault(threads, _sizes.Compiler(threads, self._fast_math))
            return compiler.program(graph, self._symbols.sizes(arguments), read), layouts
        except (_library.IngotError, NotImplementedError) as error:
            warnings.warn(f"Ingot leaves a part of the graph to PyTorch: {error}", stacklevel=1)
            return None

    def _run_in_pytorch(self, arguments: Sequence[Any]) -> list[Any]:
        values = dict(zip(self._inputs, arguments, strict=True))
        for node in self._nodes:
            given, keywords = fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
            values[node] = node.target(*given, **keywords)
        return [values[node] for node in self._results]

    def as_function(self) -> Callable[..., list[Any]]:
        tensor, empty = torch.Tensor, torch.empty_strided

        def ingot_region(*arguments: Any) -> list[Any]:
            key: list[Any] = []
            read, copies = [], []
            for x in arguments:
                if not isinstance(x, tensor):
                    key.append((x, repr(x)))  # 1 and 1.0 differ, as do the zeros
                    continue
                if x.is_conj() or x.is_neg() or x._is_zerotensor():
                    copies.append(x := x.resolve_conj().resolve_neg().clone())
                key.append((x.shape, x.stride(), x.dtype))
                read.append(x.data_ptr())
            compiled = self._compiled_for(tuple(key), torch.get_num_threads())
            if compiled is None:
                return self._run_in_pytorch(arguments)
            program, layouts = compiled
            results = [empty(shape, strides, dtype=dtype, device="cpu") for shape, strides, dtype in layouts]
            try:
                program._run(read, [x.data_ptr() for x in results], openmp=_openmp())
            except _library.IngotError as error:
                raise _own_error(str(error)) from None
            return results

        return ingot_region
