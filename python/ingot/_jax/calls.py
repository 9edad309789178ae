"""Calls out of a running program: to Python, and to the handlers of jax.ffi."""

import concurrent.futures
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

from ingot import _callbacks, _ffi
from ingot._jax.lowering import PLATFORM, custom_call

_EACH_DEVICE = -1  # HostCallSite::kEachDevice


def _device_named(sharding: Any) -> int:
    """Of the program's devices, the one that is to make a call for all of them."""
    from_shardy = hasattr(sharding, "shardings")
    devices = (
        sharding.shardings[0].logical_device_ids if from_shardy else getattr(sharding, "tile_assignment_devices", ())
    )
    return int(devices[0]) if devices else 0


def _call(ctx: Any, callback: _callbacks.Callback, operands: Any, device: int = 0, **options: Any) -> Any:
    from jax._src.lib.mlir import ir

    ctx.module_context.add_keepalive(callback)
    call = custom_call(ctx, _callbacks.TARGET, operands, callback.results, callback.key, **options)
    if device:
        call.attributes["ingot.device"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), device)
    return list(call.results)


def _without_mesh(function: Any, *arguments: Any) -> Any:
    """A callback may be on the caller's thread, whose mesh has other devices than the callback's arguments."""
    if jax.sharding.get_abstract_mesh().empty:
        return function(*arguments)
    with concurrent.futures.ThreadPoolExecutor(1) as other_thread:
        return other_thread.submit(function, *arguments).result()


def _emit_callback(
    ctx: Any,
    function: Any,
    token: Any,
    operands: Any,
    arguments: Any,
    results: Any,
    *,
    has_side_effect: bool,
    partitioned: bool = False,
    sharding: Any = None,
    **_: Any,
) -> Any:
    try:
        jax.devices("cpu")
    except RuntimeError:
        raise RuntimeError("JAX runs callbacks on its CPU platform: set JAX_PLATFORMS=ingot,cpu") from None

    def canonical(*values: Any) -> list[Any]:
        arrays = [np.asarray(value) for value in _without_mesh(function, *values)]
        return [array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False) for array in arrays]

    callback = _callbacks.Callback(canonical, list(arguments), list(results))
    is_sharded = partitioned and getattr(ctx.module_context.axis_context, "num_devices", 1) > 1
    device = _EACH_DEVICE if is_sharded else _device_named(sharding)
    # Ingot keeps effects in their order, so the token need not pass through the call.
    return _call(ctx, callback, operands, device, has_side_effect=has_side_effect), token, None


def register_callbacks() -> None:
    from jax._src import callback, checkify, debugging

    original = callback.emit_python_callback

    def emit(ctx: Any, *arguments: Any, **options: Any) -> Any:
        ours = tuple(ctx.module_context.platforms) == (PLATFORM,)
        return (_emit_callback if ours else original)(ctx, *arguments, **options)

    callback.emit_python_callback = mlir.emit_python_callback = emit
    mlir.register_lowering(debugging.debug_callback_p, debugging.debug_callback_lowering, platform=PLATFORM)
    mlir.register_lowering(debugging.debug_print_p, debugging.debug_print_lowering_rule, platform=PLATFORM)
    mlir.register_lowering(checkify.check_p, checkify.check_lowering_rule, platform=PLATFORM)


class _Buffer(np.ndarray):  # type: ignore[misc, unused-ignore]
    """With what XLA's buffers have besides."""

    @property
    def writeable(self) -> bool:
        return bool(self.flags.writeable)


def register_buffer_callbacks() -> None:
    from jax._src import buffer_callback

    class Context:
        stage = buffer_callback.ExecutionStage.EXECUTE

        @property
        def stream(self) -> int:
            raise jax.errors.JaxRuntimeError(
                "XLA FFI GPU context is not available: the arrays are in the host's memory"
            )

    def rule(ctx: Any, *operands: Any, callback: Any, in_tree: Any, out_tree: Any, **settings: Any) -> Any:
        def function(inputs: list[Any], outputs: list[Any]) -> None:
            arguments, keywords = in_tree.unflatten(view.view(_Buffer) for view in inputs)
            results = out_tree.unflatten(view.view(_Buffer) for view in outputs)
            if callback(Context(), results, *arguments, **keywords) is not None:
                raise ValueError("buffer_callback callback must not return any values.")

        return _call(
            ctx,
            _callbacks.InPlaceCallback(function, ctx.avals_in, ctx.avals_out),
            operands,
            has_side_effect=settings["has_side_effect"],
            operand_output_aliases=dict(settings["input_output_aliases"]),
        )

    mlir.register_lowering(buffer_callback.buffer_callback_p, rule, platform=PLATFORM)


def accept_ffi_handlers() -> None:
    """Those that were written for the CPU platform serve too."""
    from jaxlib import xla_client

    own: dict[str, Any] = {}

    def register(name: str, handler: Any, platform: str, api_version: int = 1, *_: Any) -> None:
        if api_version != 1:
            raise ValueError(f"Ingot takes handlers with api_version=1, but '{name}' has {api_version}")
        own[name] = handler

    def for_cpu() -> dict[str, Any]:
        # A lone capsule is a function with XLA's old, untyped signature.
        return {name: x for name, x in xla_client.custom_call_targets("cpu").items() if isinstance(x, dict)}

    _ffi.sources += [lambda: own, for_cpu]
    xla_client.register_custom_call_handler(PLATFORM, register)
    xla_client.register_custom_type_handler(PLATFORM, _ffi.register_type)
