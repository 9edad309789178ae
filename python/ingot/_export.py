"""Functions and programs as object files."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ingot import _library

_Path = str | os.PathLike[str]


def _from_jax(function: Any, arguments: Sequence[Any]) -> bytes:
    import jax

    jax.devices()  # loads the plugin, which has Ingot's lowering rules
    # Unused arguments are kept, so that the header lists the leaves of the examples, one for one.
    exported = jax.export.export(jax.jit(function, keep_unused=True), platforms=["ingot"])(*arguments)
    return bytes(exported.mlir_module_serialized)


def _is_tensorflow(function: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == "tensorflow" for kind in type(function).__mro__)


def _program(function: Any, arguments: Sequence[Any]) -> tuple[str, bytes, list[Any]]:
    """A name for errors, the program's text or bytecode, and the values that its last parameters are to have."""
    is_path = isinstance(function, str | os.PathLike)
    if is_path and not Path(function).is_dir():
        return os.fspath(function), Path(function).read_bytes(), []
    if is_path or _is_tensorflow(function):
        from ingot import _export_tensorflow

        return "<tensorflow>", *_export_tensorflow.program(function, arguments)
    return "<jax>", _from_jax(function, arguments), []


def _list(kind: Any, items: list[Any]) -> tuple[Any, Any]:
    return (kind * len(items))(*items), ctypes.c_size_t(len(items))


def export(
    function: Any,
    *example_args: Any,
    path: _Path,
    weights: _Path | Sequence[_Path] = (),
    convert_weights: bool = False,
    entry: str = "",
    target: str = "",
    cpu: str = "",
    threads: int = 0,
    fast_math: bool = False,
    pool_header: bool = False,
) -> None:
    """Compiles ahead of time. For a `path` of DIR/NAME it writes DIR/NAME.o and DIR/NAME.h, or on failure nothing.

    `function` is a JAX function, a tf.function, the folder of a SavedModel, or a program's file. The examples give
    only shapes and types. Arrays and variables that it closes over become constants, as do the arguments that the
    array files in `weights` have values for. The other settings are those of `ingot compile`.
    """
    name, source, values = _program(function, example_args)
    files = [os.fsencode(file) for file in ([weights] if isinstance(weights, str | os.PathLike) else weights)]
    native = _library.load().ingot_export
    native.restype = ctypes.c_char_p
    program = source, ctypes.c_size_t(len(source)), os.fsencode(name)
    addresses = [None if value is None else value.ctypes.data for value in values]
    frozen = *_list(ctypes.c_char_p, files), *_list(ctypes.c_void_p, addresses)
    flags = int(fast_math), int(convert_weights), int(pool_header)
    settings = entry.encode(), target.encode(), cpu.encode(), threads, *flags
    _library.check(native(*program, *frozen, os.fsencode(path), *settings))
