"""Ingot compiles StableHLO and HLO programs into fast native code.

`compile` gives a function on NumPy arrays, and `export` an object file. For JAX, set JAX_PLATFORMS=ingot,cpu.
"""

from ingot._export import export
from ingot._library import IngotError
from ingot._program import Program, compile

__all__ = ["IngotError", "Program", "compile", "export"]
