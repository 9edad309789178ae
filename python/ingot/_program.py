"""Compiled programs as functions on NumPy arrays."""

import ctypes
import functools
import os
import re
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from ingot import _callbacks, _library, _tensors

_PREFIXES = {"s": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}


@functools.cache
def dtype_of(name: str) -> Any:
    """From Ingot's name for a type: f32 is float32, and f8e4m3fn is float8_e4m3fn."""
    parts = re.fullmatch(r"([a-z]+)(\d+)(.*)", name)
    if parts is None:
        return np.dtype(bool)
    spelled = _PREFIXES[parts[1]] + parts[2] + ("_" + parts[3] if parts[3] else "")
    return np.dtype(getattr(ml_dtypes, spelled, spelled))


@functools.cache
def _type_name(dtype: Any) -> str:
    parts = re.fullmatch(r"([a-z]+)(\d+)_?(.*)", dtype.name)
    prefixes = {spelled: prefix for prefix, spelled in _PREFIXES.items()}
    return prefixes[parts[1]] + parts[2] + parts[3] if parts else "pred"


def shape_text(dtype: Any, shape: Sequence[int]) -> str:
    """As in HLO: f32[2,3]."""
    return f"{_type_name(dtype)}[{','.join(map(str, shape))}]"


def parse_arrays(text: bytes) -> list[tuple[Any, tuple[Any, ...]]]:
    found = re.findall(r"(\w+)\[([-\d,]*)\]", text.decode())
    return [(dtype_of(name), tuple(int(size) for size in sizes.split(",") if size)) for name, sizes in found]


def _pointers(addresses: list[int]) -> tuple[Any, int]:
    return (ctypes.c_void_p * len(addresses))(*addresses), len(addresses)


def as_array(value: Any, dtype: Any, name: str, shape: Any = " array") -> Any:
    """Dense and aligned. Python numbers and lists take the type, unless that changes an integer. Arrays keep theirs."""
    try:
        array = np.asarray(value)
        if not hasattr(value, "dtype"):
            is_whole = "int" in dtype.name or dtype.kind == "b"
            if array.dtype.kind in "biu" or not is_whole:
                given, array = array, np.asarray(value, dtype)
                if is_whole and given.tolist() != array.tolist():
                    raise OverflowError("a value is out of that type's range")
    except (OverflowError, TypeError, ValueError) as error:
        raise _library.IngotError(f"{name} is not a {dtype}{shape}: {error}") from None
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


class Program:
    """What `compile` gives. Call it with one array for each parameter; it returns an array, or a tuple of several.

    `parameters` and `results` list each array's (dtype, shape). Tuples in the program are flattened.
    On the cuda back end, PyTorch's CUDA tensors are taken without a copy, and the results are such tensors too.
    """

    def __init__(self, *, _handle: _library.Handle) -> None:
        library = _library.load()
        self._handle = _handle
        self.parameters = parse_arrays(library.ingot_arrays(self._handle, 0))
        self.results = parse_arrays(library.ingot_arrays(self._handle, 1))

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) != len(self.parameters):
            raise _library.IngotError(f"expected {len(self.parameters)} arguments, found {len(arguments)}")
        if any(map(_tensors.is_on_gpu, arguments)):
            outputs = self._run_on_gpu(arguments)
        else:
            outputs = self._run_on_arrays([self._checked(number, x) for number, x in enumerate(arguments)])
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _run(self, read: list[int], written: list[int], on_gpu: bool = False, openmp: Any = None) -> None:
        """On the addresses of dense arrays. `openmp` is an ir::OpenMp."""
        _library.check(_library.load().ingot_run(self._handle, *_pointers(read), *_pointers(written), on_gpu, openmp))

    def _run_on_arrays(self, inputs: Sequence[Any]) -> list[Any]:
        outputs = [np.empty(shape, dtype) for dtype, shape in self.results]
        self._run([x.ctypes.data for x in inputs], [x.ctypes.data for x in outputs])
        return outputs

    def _run_on_gpu(self, arguments: Sequence[Any]) -> list[Any]:
        stream = _library.load().ingot_cuda_stream(self._handle)
        if stream is None:
            raise _library.IngotError("an argument is on a GPU, but the program was not compiled for the cuda back end")
        inputs = [_tensors.checked(number, x, *self.parameters[number]) for number, x in enumerate(arguments)]
        outputs = [_tensors.empty(inputs[0], *result) for result in self.results]
        read, written = ([_tensors.address(x, stream) for x in arrays] for arrays in (inputs, outputs))
        self._run(read, written, on_gpu=True)
        return outputs

    def _checked(self, number: int, argument: Any) -> Any:
        dtype, shape = self.parameters[number]
        array = as_array(argument, dtype, f"argument {number}", list(shape))
        if array.dtype != dtype or array.shape != shape:
            found, expected = f"{array.dtype}{list(array.shape)}", f"{dtype}{list(shape)}"
            raise _library.IngotError(f"argument {number} is {found}, expected {expected}")
        return array


class Source:
    """A program's text, parsed. `open_parameters` lists its parameters if any has a size of -1, which is left open."""

    def __init__(self, source: bytes, file_name: str, entry: str = "") -> None:
        described = ctypes.c_char_p()
        given = source, len(source), os.fsencode(file_name), entry.encode()
        self._handle = _library.Handle("ingot_parse", "ingot_free_parsed", given, (described,))
        self.open_parameters = parse_arrays(described.value or b"")

    def read(self, shapes: Sequence[str] = ()) -> _library.Handle:
        """Gives a graph."""
        texts = (ctypes.c_char_p * len(shapes))(*(shape.encode() for shape in shapes))
        return _library.Handle("ingot_read", "ingot_free_graph", (self._handle, texts, len(shapes)))


def from_graph(graph: _library.Handle, threads: int = 0, fast_math: bool = False) -> Program:
    _callbacks.install()
    return Program(_handle=_library.Handle("ingot_compile", "ingot_free", (graph, threads, fast_math)))


def from_source(source: bytes, file_name: str) -> Program:
    return from_graph(Source(source, file_name).read())
