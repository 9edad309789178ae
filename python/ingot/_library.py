"""The native library. src/pjrt/python_api.cc and python_onnx.cc are the other side."""

import ctypes
import functools
import importlib.util
import os
from pathlib import Path

_Pointers = ctypes.POINTER(ctypes.c_void_p)
Call = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, _Pointers, _Pointers)
Hold = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int)
Question = ctypes.CFUNCTYPE(ctypes.c_int)
Action = ctypes.CFUNCTYPE(None)


class Hooks(ctypes.Structure):
    """PythonHooks in src/pjrt/python.h."""

    _fields_ = [("call", Call), ("hold", Hold), ("interrupt_raises", Question), ("interrupt_soon", Action)]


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
    library.ingot_compile.argtypes = [text, size, text, text, number, number, pointer]
    library.ingot_arrays.argtypes = [pointer, ctypes.c_int]
    library.ingot_run.argtypes = [pointer, pointer, size, pointer, size, number, pointer]
    library.ingot_onnx_free.argtypes = [pointer]
    library.ingot_onnx_open.argtypes = [text, size, text, pointer, pointer]
    library.ingot_onnx_compile.argtypes = [pointer, pointer, pointer, size, number, number, pointer, pointer]
    library.ingot_onnx_open.restype = library.ingot_onnx_compile.restype = text
    library.ingot_cuda_stream.argtypes, library.ingot_cuda_stream.restype = [pointer], pointer
    library.ingot_free.argtypes = [pointer]
    library.ingot_set_python_hooks.argtypes = [ctypes.POINTER(Hooks)]
    library.ingot_optimized_text.argtypes = [text, pointer]
    library.ingot_optimized_text.restype = library.ingot_version.restype = text
    library.ingot_compile.restype = library.ingot_arrays.restype = library.ingot_run.restype = text
    library.ingot_free.restype = library.ingot_onnx_free.restype = library.ingot_set_python_hooks.restype = None
    return library


def check(message: bytes | None) -> None:
    if message is not None:
        raise IngotError(message.decode(errors="replace"))
