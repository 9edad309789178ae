"""JAX's functions, at any of their stages, as programs to export."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ingot import _program
from ingot._library import IngotError


def _dropped(exported: Any) -> list[bytes | None]:
    """For each leaf of the arguments, None if the module has it, and otherwise its shape and name."""
    if len(exported.module_kept_var_idx) == len(exported.in_avals):
        return []
    paths = jax.tree_util.tree_leaves_with_path(exported.in_tree.unflatten(exported.in_avals))
    return [
        None
        if number in exported.module_kept_var_idx
        else f"{_program.shape_text(leaf.dtype, leaf.shape)}unused{jax.tree_util.keystr(path[2:])}".encode()
        for number, (path, leaf) in enumerate(paths)
    ]


def program(function: Any, examples: Sequence[Any]) -> tuple[bytes, list[Any], list[bytes | None]]:
    """The text or bytecode, the values of its first parameters, and the arguments that JAX left out of it."""
    jax.devices()  # loads the plugin, which has Ingot's lowering rules
    if examples and isinstance(function, jax.stages.Traced | jax.stages.Lowered | jax.export.Exported):
        raise IngotError(f"a {type(function).__name__} has its shapes already, and takes no examples")
    if isinstance(function, jax.stages.Traced):
        function = function.lower()
    if isinstance(function, jax.stages.Lowered):
        # Large arrays that it closes over may have become parameters, whose values have no public name.
        closed_over = [np.ascontiguousarray(array) for array in function._lowering.const_args]
        return function.as_text(debug_info=True).encode(), closed_over, []
    if not isinstance(function, jax.export.Exported):
        jitted = function if isinstance(function, jax.stages.Wrapped) else jax.jit(function, keep_unused=True)
        function = jax.export.export(jitted, platforms=["ingot"])(*examples)
    if len(function.platforms) > 1:
        raise IngotError(f"the function was exported for the platforms {function.platforms}; export it for one")
    return bytes(function.mlir_module_serialized), [], _dropped(function)
