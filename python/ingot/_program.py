"""Compiled programs as functions on NumPy arrays."""

import ctypes
import os
import re
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from ingot import _callbacks, _library, _tensors

_PREFIXES = {"s": "int", "u": "uint", "f": "float", "bf": "bfloat", "c": "complex"}


def _dtype(name: str) -> Any:
    """From Ingot's name for a type: f32 is float32, and f8e4m3fn is float8_e4m3fn."""
    parts = re.fullmatch(r"([a-z]+)(\d+)(.*)", name)
    if parts is None:
        return np.dtype(bool)
    spelled = _PREFIXES[parts[1]] + parts[2] + ("_" + parts[3] if parts[3] else "")
    return np.dtype(getattr(ml_dtypes, spelled, spelled))


def shape_text(dtype: Any, shape: Sequence[int]) -> str:
    """As in HLO: f32[2,3]."""
    parts = re.fullmatch(r"([a-z]+)(\d+)_?(.*)", dtype.name)
    prefixes = {spelled: prefix for prefix, spelled in _PREFIXES.items()}
    name = prefixes[parts[1]] + parts[2] + parts[3] if parts else "pred"
    return f"{name}[{','.join(map(str, shape))}]"


def _parse_arrays(text: bytes) -> list[tuple[Any, tuple[int, ...]]]:
    found = re.findall(r"(\w+)\[([\d,]*)\]", text.decode())
    return [(_dtype(name), tuple(int(size) for size in sizes.split(",") if size)) for name, sizes in found]


def _pointers(addresses: list[int]) -> tuple[Any, int]:
    return (ctypes.c_void_p * len(addresses))(*addresses), len(addresses)


class Program:
    """What `compile` gives. Call it with one array for each parameter; it returns an array, or a tuple of several.

    `parameters` and `results` list each array's (dtype, shape). Tuples in the program are flattened.
    On the cuda back end, PyTorch's CUDA tensors are taken without a copy, and the results are such tensors too.
    """

    def __init__(self, *, _source: bytes, _file_name: str, _entry: str = "") -> None:
        library = _library.load()
        _callbacks.install()
        self._handle = ctypes.c_void_p()
        names = os.fsencode(_file_name), _entry.encode()
        _library.check(library.ingot_compile(_source, len(_source), *names, ctypes.byref(self._handle)))
        weakref.finalize(self, library.ingot_free, self._handle).atexit = False
        self.parameters = _parse_arrays(library.ingot_arrays(self._handle, 0))
        self.results = _parse_arrays(library.ingot_arrays(self._handle, 1))

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) != len(self.parameters):
            raise _library.IngotError(f"expected {len(self.parameters)} arguments, found {len(arguments)}")
        on_gpu = any(map(_tensors.is_on_gpu, arguments))
        if on_gpu:
            stream = _library.load().ingot_cuda_stream(self._handle)
            if stream is None:
                raise _library.IngotError("an argument is on a GPU, but the program was not compiled for the cuda back end")
            inputs = [_tensors.checked(number, x, *self.parameters[number]) for number, x in enumerate(arguments)]
            outputs = [_tensors.empty(inputs[0], *result) for result in self.results]
            read, written = ([_tensors.address(x, stream) for x in arrays] for arrays in (inputs, outputs))
        else:
            inputs = [self._checked(number, argument) for number, argument in enumerate(arguments)]
            outputs = [np.empty(shape, dtype) for dtype, shape in self.results]
            read, written = ([x.ctypes.data for x in arrays] for arrays in (inputs, outputs))
        _library.check(_library.load().ingot_run(self._handle, *_pointers(read), *_pointers(written), on_gpu))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _checked(self, number: int, argument: Any) -> Any:
        """Python numbers and lists take the parameter's type, unless that changes an integer. Arrays must have it."""
        dtype, shape = self.parameters[number]
        try:
            array = np.asarray(argument)
            is_whole = "int" in dtype.name or dtype.kind == "b"
            if not hasattr(argument, "dtype") and (array.dtype.kind in "biu" or not is_whole):
                given, array = array, np.asarray(argument, dtype)
                if is_whole and given.tolist() != array.tolist():
                    raise OverflowError("a value is out of that type's range")
        except (OverflowError, TypeError, ValueError) as error:
            raise _library.IngotError(f"argument {number} is not a {dtype}{list(shape)}: {error}") from None
        if array.dtype != dtype or array.shape != shape:
            found, expected = f"{array.dtype}{list(array.shape)}", f"{dtype}{list(shape)}"
            raise _library.IngotError(f"argument {number} is {found}, expected {expected}")
        return np.require(array, requirements=["C", "A"])


def compile(program: str | bytes | os.PathLike[str], entry: str = "") -> Program:
    """Compiles StableHLO (text or bytecode) or HLO, given itself or by its path. Text has a "{"; a path has none."""
    if isinstance(program, bytes):
        return Program(_source=program, _file_name="<bytes>", _entry=entry)
    if isinstance(program, str) and "{" in program:
        return Program(_source=program.encode(), _file_name="<text>", _entry=entry)
    return Program(_source=Path(program).read_bytes(), _file_name=os.fspath(program), _entry=entry)
