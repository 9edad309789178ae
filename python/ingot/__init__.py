"""Ingot compiles StableHLO and HLO programs into fast native code.

`compile` gives a function on NumPy arrays, and `export` an object file. For JAX, set JAX_PLATFORMS=ingot,cpu. For
TensorFlow, decorate a function with `ingot.tensorflow.function`. For PyTorch, use `torch.compile(model,
backend="ingot")`, and for ONNX `ingot.onnx.InferenceSession`.
"""

import importlib
from typing import Any

from ingot import _library
from ingot._compile import compile
from ingot._export import export
from ingot._library import IngotError
from ingot._program import Program

__all__ = ["IngotError", "Program", "compile", "export"]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _library.load().ingot_version().decode()
    if name in ("onnx", "tensorflow", "torch"):  # imported on first use, since two of them import their frameworks
        return importlib.import_module(f"ingot.{name}")
    raise AttributeError(f"module 'ingot' has no attribute {name!r}")
