"""PyTorch's graphs as Ingot's programs. The modules named after families of operators fill the table in `rules`."""

from ingot._torch import indexing, layers, linalg, movement, pointwise, reductions

__all__ = ["indexing", "layers", "linalg", "movement", "pointwise", "reductions"]
