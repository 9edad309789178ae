"""Functions and programs as object files."""

import ctypes
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ingot import _library

_Path = str | os.PathLike[str]
_Texts = ctypes.POINTER(ctypes.c_char_p)


class _Entry(ctypes.Structure):
    """ExportedEntry in src/pjrt/python_api.cc."""

    _fields_ = [
        ("name", ctypes.c_char_p),
        ("source", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
        ("file_name", ctypes.c_char_p),
        ("function", ctypes.c_char_p),
        ("values", ctypes.POINTER(ctypes.c_void_p)),
        ("value_count", ctypes.c_size_t),
        ("dropped", _Texts),
        ("argument_count", ctypes.c_size_t),
    ]


def _is_from(package: str, function: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(function).__mro__)


def _list(kind: Any, items: Sequence[Any]) -> tuple[Any, Any]:
    return (kind * len(items))(*items), ctypes.c_size_t(len(items))


def _entry(name: str, function: Any, examples: Sequence[Any], start: str) -> _Entry:
    is_path = isinstance(function, str | os.PathLike)
    values: list[Any] = []
    dropped: list[bytes | None] = []
    if is_path and not Path(function).is_dir():
        file_name, source = os.fspath(function), Path(function).read_bytes()
    elif _is_from("torch", function):
        from ingot._torch import export as from_torch

        file_name, (source, values) = "<torch>", from_torch.program(function, examples)
    elif is_path or _is_from("tensorflow", function):
        from ingot import _export_tensorflow

        file_name, (source, values) = "<tensorflow>", _export_tensorflow.program(function, examples)
    else:
        from ingot import _export_jax

        file_name, (source, values, dropped) = "<jax>", _export_jax.program(function, examples)
    addresses = [None if value is None else value.ctypes.data for value in values]
    lists = *_list(ctypes.c_void_p, addresses), *_list(ctypes.c_char_p, dropped)
    entry = _Entry(name.encode(), source, len(source), os.fsencode(file_name), start.encode(), *lists)
    entry.arrays = values  # whose addresses it holds
    return entry


def _entries(functions: Any, examples: Sequence[Any], start: str) -> list[_Entry]:
    if not isinstance(functions, Mapping):
        return [_entry("", functions, examples, start)]
    if examples:
        raise _library.IngotError("each of several entries has its own examples: {'name': (function, x, y), ...}")
    given = {name: each if isinstance(each, tuple) else (each,) for name, each in functions.items()}
    return [_entry(name, function, own, start) for name, (function, *own) in given.items()]


def export(
    function: Any,
    *example_args: Any,
    path: _Path,
    weights: _Path | Sequence[_Path] = (),
    convert_weights: bool = False,
    separate_weights: bool = False,
    entry: str = "",
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    target: str = "",
    cpu: str = "",
    threads: int = 0,
    fast_math: bool = False,
    pool_header: bool = False,
) -> None:
    """Compiles ahead of time. For a `path` of DIR/NAME it writes DIR/NAME.o and DIR/NAME.h, or on failure nothing.

    `function` is a JAX function, which may be jitted, lowered or exported already; a PyTorch module or
    ExportedProgram; a tf.function; the folder of a SavedModel; or a program's file, such as an ONNX model, whose
    symbolic axes `dims` gives, each as a size or as a pair of the least and the largest.
    For several entries it is a dictionary of those by name, each in a tuple with its
    examples if it needs any. The examples give only shapes and types, apart from static ones. Arrays and variables that
    a function closes over become constants, as do the arguments that the array files in `weights` have values for. The
    other settings are those of `ingot compile`.
    """
    entries = _entries(function, example_args, entry)
    files = [os.fsencode(file) for file in ([weights] if isinstance(weights, str | os.PathLike) else weights)]
    native = _library.load().ingot_export
    native.restype = ctypes.c_char_p
    flags = int(fast_math), int(convert_weights), int(separate_weights), int(pool_header)
    settings = os.fsencode(path), target.encode(), cpu.encode(), threads, *flags
    names, _ = _list(ctypes.c_char_p, [name.encode() for name in dims or {}])
    ranges = [tuple(size) if isinstance(size, Sequence) else (size, size) for size in (dims or {}).values()]
    axes = names, *_list(ctypes.c_int64 * 2, ranges)
    _library.check(native(*_list(_Entry, entries), *_list(ctypes.c_char_p, files), *axes, *settings))
