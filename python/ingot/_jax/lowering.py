"""How JAX's primitives reach Ingot."""

import dataclasses
import functools
import json
from typing import Any

import jax
from jax.interpreters import mlir

PLATFORM = "ingot"
_FACTORIZATION = "ingot.factorization"  # src/formats/jax_primitives.cc reads it


def custom_call(ctx: Any, target: str, operands: Any, results: Any, config: str = "", **options: Any) -> Any:
    """The operation, with results like the given ones, whose sizes may be symbolic."""
    from jax._src import core
    from jax._src.interpreters import mlir as private_mlir
    from jax._src.lib.mlir import ir

    open_size = ir.ShapedType.get_dynamic_size()
    shapes = [[size if core.is_constant_dim(size) else open_size for size in result.shape] for result in results]
    types = [
        ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(x.dtype)) for shape, x in zip(shapes, results, strict=True)
    ]
    if any(open_size in shape for shape in shapes):
        options["result_shapes"] = [private_mlir.eval_dynamic_shape_as_tensor(ctx, result.shape) for result in results]
    return private_mlir.custom_call(
        target, result_types=types, operands=list(operands), backend_config=config, **options
    )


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


def register_special_functions() -> None:
    """Sends whole those that JAX would expand."""
    from jax import lax
    from jax._src.interpreters import mlir as private_mlir

    def rule(name: str, ctx: Any, *operands: Any) -> Any:
        (result,) = ctx.avals_out
        if not all(isinstance(size, int) for size in result.shape):  # JAX cannot give a composite its sizes later
            return private_mlir._lowerings[getattr(lax, f"{name}_p")].rule(ctx, *operands)
        operands = private_mlir.multi_broadcast_in_dim(ctx, operands, ctx.avals_in, result.shape, result.sharding)
        if ctx.module_context.lowering_parameters.for_export:  # which refuses custom calls
            return _composite(ctx, f"chlo.{name}", operands)
        return custom_call(ctx, f"chlo.{name}", operands, [result]).results

    for name in ("erfc", "erf_inv", "lgamma", "digamma", "polygamma", "zeta"):
        mlir.register_lowering(getattr(lax, f"{name}_p"), functools.partial(rule, name), platform=PLATFORM)


def register_linear_algebra() -> None:
    from jax._src.export import _export
    from jax._src.lax import linalg

    def rule(name: str, ctx: Any, *operands: Any, **settings: Any) -> Any:
        plain = {key: value for key, value in settings.items() if isinstance(value, bool | tuple)}
        return custom_call(ctx, _FACTORIZATION, operands, ctx.avals_out, json.dumps([name, plain], default=int)).results

    names = "lu geqrf geqp3 qr householder_product ormqr tridiagonal_solve tridiagonal eigh svd hessenberg schur eig"
    for name in names.split():
        mlir.register_lowering(getattr(linalg, name + "_p"), functools.partial(rule, name), platform=PLATFORM)
    _export._CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.add(_FACTORIZATION)


def borrow_cpu_rules() -> None:
    """A primitive with no rule for Ingot and none for all platforms gets the CPU's, as those of libraries need."""
    from jax._src.interpreters import mlir as private_mlir

    by_platform = private_mlir._platform_specific_lowerings

    class Rules(dict[Any, Any]):
        def __contains__(self, primitive: Any) -> bool:
            # JAX's general rule for spsolve only refuses.
            needs_one = primitive not in private_mlir._lowerings or primitive.name == "spsolve"
            if needs_one and primitive in by_platform["cpu"]:
                self.setdefault(primitive, by_platform["cpu"][primitive])
            return super().__contains__(primitive)

        def get(self, primitive: Any, default: Any = None) -> Any:
            return self[primitive] if primitive in self else default

    by_platform[PLATFORM] = Rules(by_platform[PLATFORM])


def run_cpu_exports() -> None:
    """A function that was exported for the CPU, and not for Ingot, is called as if it had been."""
    from jax._src.export import _export

    def rule(ctx: Any, *operands: Any, exported: Any) -> Any:
        if PLATFORM not in exported.platforms and "cpu" not in ctx.module_context.platforms:
            platforms = tuple(PLATFORM if name == "cpu" else name for name in exported.platforms)
            exported = dataclasses.replace(exported, platforms=platforms)
        return _export._call_exported_lowering(ctx, *operands, exported=exported)

    mlir.register_lowering(_export.call_exported_p, rule)


def take_cpu_branches() -> None:
    """Where `platform_dependent` has none for Ingot."""
    original = jax.lax.platform_dependent

    @functools.wraps(original)
    def platform_dependent(*arguments: Any, **branches: Any) -> Any:
        if "cpu" in branches and jax.default_backend() == PLATFORM:
            branches.setdefault(PLATFORM, branches["cpu"])
        return original(*arguments, **branches)

    jax.lax.platform_dependent = platform_dependent


def register_collective_broadcast() -> None:
    from jax._src.lax import parallel

    mlir.register_lowering(parallel.pbroadcast_p, parallel._pbroadcast_lowering, platform=PLATFORM)
