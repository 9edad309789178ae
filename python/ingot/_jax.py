"""Makes Ingot a JAX platform. Every use of JAX's private names is here, and each part fails by itself."""

import warnings
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

from ingot import _library

PLATFORM = "ingot"


def _register_platform() -> None:
    from jax._src import xla_bridge

    # The priority is below the CPU's, so that installing Ingot does not change the default platform.
    xla_bridge.register_plugin(PLATFORM, priority=-1, library_path=_library.path())


def _accept_donation() -> None:
    from jax._src.interpreters import mlir as private_mlir

    private_mlir._platforms_with_donation.append(PLATFORM)


def _register_linear_algebra() -> None:
    from jax._src.lax import linalg

    from ingot import _jax_linalg

    _jax_linalg.register(PLATFORM, getattr(linalg, "geqrf_p", None))


def _emit_callback(ctx: Any, function: Any, token: Any, operands: Any, arguments: Any, results: Any, **_: Any) -> Any:
    from jax._src.lib.mlir import ir
    from jax._src.lib.mlir.dialects import hlo

    from ingot._callbacks import Callback

    try:
        jax.devices("cpu")
    except RuntimeError:
        raise RuntimeError("JAX runs callbacks on its CPU platform: set JAX_PLATFORMS=ingot,cpu") from None

    def canonical(*values: Any) -> list[Any]:
        arrays = [np.asarray(value) for value in function(*values)]
        return [array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False) for array in arrays]

    callback = Callback(canonical, list(arguments), list(results))
    ctx.module_context.add_keepalive(callback)
    key = ir.StringAttr.get(callback.key)
    token = hlo.OutfeedOp(list(operands), token or hlo.create_token(), outfeed_config=key).result
    if not results:
        return [], token, None
    types = [ir.RankedTensorType.get(result.shape, mlir.dtype_to_ir_type(result.dtype)) for result in results]
    *values, token = hlo.InfeedOp([*types, hlo.TokenType.get()], token, infeed_config=key).results
    return values, token, None


def _register_callbacks() -> None:
    from jax._src import callback, checkify, debugging

    original = callback.emit_python_callback

    def emit(ctx: Any, *arguments: Any, **options: Any) -> Any:
        ours = tuple(ctx.module_context.platforms) == (PLATFORM,)
        return (_emit_callback if ours else original)(ctx, *arguments, **options)

    callback.emit_python_callback = emit
    mlir.register_lowering(debugging.debug_callback_p, debugging.debug_callback_lowering, platform=PLATFORM)
    mlir.register_lowering(debugging.debug_print_p, debugging.debug_print_lowering_rule, platform=PLATFORM)
    mlir.register_lowering(checkify.check_p, checkify.check_lowering_rule, platform=PLATFORM)


def initialize() -> None:
    parts = [
        (_register_platform, "the platform 'ingot'"),
        (_accept_donation, "donate_argnums"),
        (_register_linear_algebra, "qr, eigh and svd"),
        (_register_callbacks, "callbacks and jax.debug.print"),
    ]
    for register, feature in parts:
        try:
            register()
        except Exception as error:
            warnings.warn(f"Ingot cannot provide {feature} with JAX {jax.__version__}: {error!r}", stacklevel=1)
            if register is _register_platform:
                return
