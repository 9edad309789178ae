"""JAX finds its plugins in this namespace package."""

from ingot._jax import initialize

__all__ = ["initialize"]
