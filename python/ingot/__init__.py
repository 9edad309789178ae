"""Ingot compiles StableHLO and HLO programs into fast native code.

`compile` gives a function on NumPy arrays, and `export` an object file. For JAX, set JAX_PLATFORMS=ingot,cpu. For
TensorFlow, decorate a function with `ingot.tensorflow.function`.
"""

import importlib
from typing import Any

from ingot import _library
from ingot._export import export
from ingot._library import IngotError
from ingot._program import Program, compile

__all__ = ["IngotError", "Program", "compile", "export"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _library.load().ingot_version().decode()
    if name == "tensorflow":  # imported on first use, since it imports TensorFlow
        return importlib.import_module("ingot.tensorflow")
    raise AttributeError(f"module 'ingot' has no attribute {name!r}")
