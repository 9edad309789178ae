"""Makes Ingot a JAX platform. Every use of JAX's private names is here, and each part fails by itself."""

import ctypes
import functools
import json
import socket
import warnings
from typing import Any

import jax
import numpy as np
from jax.interpreters import mlir

from ingot import _callbacks, _library

PLATFORM = "ingot"
_FACTORIZATION = "ingot.factorization"  # src/formats/jax_primitives.cc reads it


def _client_options() -> dict[str, str]:
    """Under jax.distributed, the address for the others to connect to: the one that reaches the coordinator."""
    from jax._src import distributed

    coordinator = distributed.global_state.coordinator_address
    if not coordinator or PLATFORM not in (jax.config.jax_platforms or "").split(","):
        return {}
    host, _, port = coordinator.rpartition(":")
    # Every process must choose the same family. Connecting a datagram socket sends nothing.
    family, kind, _, _, address = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_DGRAM))
    with socket.socket(family, kind) as probe:
        probe.connect(address)
        return {"address": probe.getsockname()[0]}


def _register_platform() -> None:
    from jax._src import xla_bridge

    # The priority is below the CPU's, so that installing Ingot does not change the default platform.
    xla_bridge.register_plugin(PLATFORM, priority=-1, library_path=_library.path(), options=_client_options)
    _callbacks.install()


def _accept_donation() -> None:
    from jax._src.interpreters import mlir as private_mlir

    private_mlir._platforms_with_donation.append(PLATFORM)


def _custom_call(
    target: str, operands: Any, results: Any, config: str = "", has_side_effect: bool = False, device: int = 0
) -> Any:
    from jax._src.lib.mlir import ir
    from jax._src.lib.mlir.dialects import hlo

    types = [ir.RankedTensorType.get(result.shape, mlir.dtype_to_ir_type(result.dtype)) for result in results]
    settings = {"backend_config": ir.StringAttr.get(config), "has_side_effect": ir.BoolAttr.get(has_side_effect)}
    call = hlo.CustomCallOp(types, list(operands), target, **settings)
    if device:
        call.attributes["ingot.device"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), device)
    return list(call.results)


def _composite(ctx: Any, name: str, operands: Any) -> Any:
    """An element-wise operation of CHLO that keeps its name when the program is serialized, and so expanded."""
    from jax._src.lib.mlir import ir
    from jax._src.lib.mlir.dialects import func

    types = [operand.type for operand in operands]
    with ctx.module_context.ip:
        function = func.FuncOp(name, ir.FunctionType.get(types, types[:1]), visibility="private")
    symbol = ctx.module_context.symbol_table.insert(function)
    with ir.InsertionPoint(block := function.add_entry_block()):
        func.ReturnOp(ir.Operation.create(name, types[:1], list(block.arguments)).results)
    settings = {"name": ir.StringAttr.get(name), "decomposition": ir.FlatSymbolRefAttr.get(symbol.value)}
    return list(ir.Operation.create("stablehlo.composite", types[:1], list(operands), settings).results)


def _register_whole_operations() -> None:
    """Sends, as custom calls, the operations that are newer than StableHLO 1.13 and those that JAX would expand."""
    from jax import lax as public_lax
    from jax._src.interpreters import mlir as private_mlir
    from jax._src.lax import lax
    from jax._src.lib.mlir.dialects import hlo

    def rule(primitive: Any, name: str, ctx: Any, *operands: Any, **parameters: Any) -> Any:
        exporting = ctx.module_context.lowering_parameters.for_export  # which refuses custom calls
        if exporting and not name.startswith("chlo."):
            return private_mlir._lowerings[primitive].rule(ctx, *operands, **parameters)
        (result,) = ctx.avals_out
        operands = private_mlir.multi_broadcast_in_dim(ctx, operands, ctx.avals_in, result.shape, result.sharding)
        return _composite(ctx, name, operands) if exporting else _custom_call(name, operands, [result])

    def register(primitive: Any, name: str) -> None:
        mlir.register_lowering(primitive, functools.partial(rule, primitive, name), platform=PLATFORM)

    for attribute, name in {"exp2_p": "exp2", "log2_p": "log2", "fma_p": "fma", "fmuladd_p": "fma"}.items():
        if hasattr(hlo, name) and (primitive := getattr(lax, attribute, None)):
            register(primitive, f"stablehlo.{name}")
    for name in ("erfc", "erf_inv", "lgamma", "digamma", "polygamma", "zeta"):
        register(getattr(public_lax, f"{name}_p"), f"chlo.{name}")


def _register_linear_algebra() -> None:
    from jax._src.export import _export
    from jax._src.lax import linalg

    def rule(name: str, ctx: Any, *operands: Any, **settings: Any) -> Any:
        plain = {key: value for key, value in settings.items() if isinstance(value, bool | tuple)}
        return _custom_call(_FACTORIZATION, operands, ctx.avals_out, json.dumps([name, plain], default=int))

    names = "lu geqrf qr householder_product ormqr tridiagonal_solve tridiagonal eigh svd hessenberg schur eig"
    for name in names.split():
        mlir.register_lowering(getattr(linalg, name + "_p"), functools.partial(rule, name), platform=PLATFORM)
    _export._CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.add(_FACTORIZATION)


def _device_named(sharding: Any) -> int:
    """Of the program's devices, the one that is to make a call for all of them."""
    from_shardy = hasattr(sharding, "shardings")
    devices = (
        sharding.shardings[0].logical_device_ids if from_shardy else getattr(sharding, "tile_assignment_devices", ())
    )
    return int(devices[0]) if devices else 0


def _emit_callback(
    ctx: Any,
    function: Any,
    token: Any,
    operands: Any,
    arguments: Any,
    results: Any,
    *,
    has_side_effect: bool,
    sharding: Any = None,
    **_: Any,
) -> Any:
    try:
        jax.devices("cpu")
    except RuntimeError:
        raise RuntimeError("JAX runs callbacks on its CPU platform: set JAX_PLATFORMS=ingot,cpu") from None

    def canonical(*values: Any) -> list[Any]:
        arrays = [np.asarray(value) for value in function(*values)]
        return [array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False) for array in arrays]

    callback = _callbacks.Callback(canonical, list(arguments), list(results))
    ctx.module_context.add_keepalive(callback)
    # Ingot keeps effects in their order, so the token need not pass through the call.
    values = _custom_call(_callbacks.TARGET, operands, results, callback.key, has_side_effect, _device_named(sharding))
    return values, token, None


def _register_callbacks() -> None:
    from jax._src import callback, checkify, debugging

    original = callback.emit_python_callback

    def emit(ctx: Any, *arguments: Any, **options: Any) -> Any:
        ours = tuple(ctx.module_context.platforms) == (PLATFORM,)
        return (_emit_callback if ours else original)(ctx, *arguments, **options)

    callback.emit_python_callback = mlir.emit_python_callback = emit
    mlir.register_lowering(debugging.debug_callback_p, debugging.debug_callback_lowering, platform=PLATFORM)
    mlir.register_lowering(debugging.debug_print_p, debugging.debug_print_lowering_rule, platform=PLATFORM)
    mlir.register_lowering(checkify.check_p, checkify.check_lowering_rule, platform=PLATFORM)


def _register_sparse_solver() -> None:
    """JAX's rule for its CPU calls SciPy. It is looked up when needed, since importing its module takes long."""
    from jax._src.interpreters import mlir as private_mlir

    by_platform = private_mlir._platform_specific_lowerings

    class Rules(dict[Any, Any]):
        def __contains__(self, primitive: Any) -> bool:
            if primitive.name == "spsolve" and primitive in by_platform["cpu"]:
                self.setdefault(primitive, by_platform["cpu"][primitive])
            return super().__contains__(primitive)

        def get(self, primitive: Any, default: Any = None) -> Any:
            return self[primitive] if primitive in self else default

    by_platform[PLATFORM] = Rules(by_platform[PLATFORM])


def _register_collective_broadcast() -> None:
    from jax._src.lax import parallel

    mlir.register_lowering(parallel.pbroadcast_p, parallel._pbroadcast_lowering, platform=PLATFORM)


def _show_optimized_programs() -> None:
    """The plugin's own call for this would have to give XLA's HLO."""
    from jax._src.interpreters import pxla

    original = pxla.MeshExecutable.as_text

    def as_text(self: Any) -> Any:
        executable = self.xla_extension_executable()
        if executable.client.platform != PLATFORM:
            return original(self)
        text = ctypes.c_char_p()
        _library.check(_library.load().ingot_optimized_text(executable.fingerprint, ctypes.byref(text)))
        return (text.value or b"").decode(errors="replace")

    pxla.MeshExecutable.as_text = as_text


def initialize() -> None:
    parts = [
        (_register_platform, "the platform 'ingot'"),
        (_accept_donation, "donate_argnums"),
        (_register_whole_operations, "exp2, log2, fma and its own special functions"),
        (_register_linear_algebra, "matrix factorizations"),
        (_register_callbacks, "callbacks and jax.debug.print"),
        (_register_sparse_solver, "spsolve"),
        (_register_collective_broadcast, "lax.pbroadcast"),
        (_show_optimized_programs, "as_text() of compiled functions"),
    ]
    for register, feature in parts:
        try:
            register()
        except Exception as error:
            warnings.warn(f"Ingot cannot provide {feature} with JAX {jax.__version__}: {error!r}", stacklevel=1)
            if register is _register_platform:
                return
