"""The native library. src/pjrt/python_*.cc are the other side."""

import ctypes
import functools
import importlib.util
import os
import weakref
from pathlib import Path
from typing import Any

_Pointers = ctypes.POINTER(ctypes.c_void_p)
Call = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, _Pointers, ctypes.POINTER(ctypes.c_int64), _Pointers)
Hold = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int)
Question = ctypes.CFUNCTYPE(ctypes.c_int)
Action = ctypes.CFUNCTYPE(None)
FindHandlers = ctypes.CFUNCTYPE(None, ctypes.c_char_p, _Pointers)
FindDeleter = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


class Hooks(ctypes.Structure):
    """PythonHooks in src/pjrt/python.h."""

    _fields_ = [
        ("call", Call),
        ("hold", Hold),
        ("interrupt_raises", Question),
        ("interrupt_soon", Action),
        ("find_handlers", FindHandlers),
        ("find_deleter", FindDeleter),
    ]


class IngotError(Exception):
    """A program or an argument was refused, or a run failed."""


def path() -> str:
    """INGOT_LIBRARY names another build of the library, for work on Ingot itself."""
    return os.environ.get("INGOT_LIBRARY") or str(Path(__file__).with_name("libingot_pjrt.so"))


def _offer_lapack() -> None:
    """Without importing the package that holds it, which would load it before any program needs it."""
    package = importlib.util.find_spec("scipy_openblas32")
    for library in Path(package.origin).parent.glob("lib/libscipy_openblas*.so") if package and package.origin else ():
        os.environ.setdefault("INGOT_LAPACK", str(library))


@functools.cache
def load() -> ctypes.CDLL:
    _offer_lapack()
    library = ctypes.CDLL(path())
    text, size, pointer, number = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_int
    signatures: dict[str, tuple[Any, list[Any]]] = {
        "version": (text, []),
        "parse": (text, [text, size, text, text, pointer, pointer]),
        "read": (text, [pointer, pointer, size, pointer]),
        "compile": (text, [pointer, number, number, pointer]),
        "compile_bounded": (text, [pointer, pointer, number, number, pointer]),
        "bind": (text, [pointer, pointer, pointer, size, pointer]),
        "specialize": (text, [pointer, pointer]),
        "arrays": (text, [pointer, number]),
        "has_own_code": (number, [pointer]),
        "run": (text, [pointer, pointer, size, pointer, size, number, pointer]),
        "cuda_stream": (pointer, [pointer]),
        "onnx_open": (text, [text, size, text, pointer, pointer]),
        "onnx_read": (text, [pointer, pointer, pointer, size, pointer, pointer]),
        "set_python_hooks": (None, [ctypes.POINTER(Hooks)]),
        "optimized_text": (text, [text, pointer]),
        **dict.fromkeys(("free", "free_parsed", "free_graph", "free_family", "onnx_free"), (None, [pointer])),
    }
    for name, (result, arguments) in signatures.items():
        function = getattr(library, f"ingot_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def check(message: bytes | None) -> None:
    if message is not None:
        raise IngotError(message.decode(errors="replace"))


class Handle:
    """Owns the native object that the function `make` writes after its arguments, and the function `free` deletes."""

    def __init__(self, make: str, free: str, arguments: tuple[Any, ...], more_results: tuple[Any, ...] = ()) -> None:
        self._as_parameter_ = ctypes.c_void_p()
        check(getattr(load(), make)(*arguments, *map(ctypes.byref, (self._as_parameter_, *more_results))))
        weakref.finalize(self, getattr(load(), free), self._as_parameter_).atexit = False

    def __bool__(self) -> bool:
        return bool(self._as_parameter_)
