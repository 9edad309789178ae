"""Writes tests/data/bytecode: one program, serialized by JAX for several versions of StableHLO, and a sharded one."""

from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib.mlir.dialects import stablehlo

PROGRAM = """
func.func @main(%x: tensor<2x2xf32> loc("x")) -> (tensor<2x2xf32>, tensor<f32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %loop:2 = stablehlo.while(%i = %zero, %p = %x) : tensor<i32>, tensor<2x2xf32> cond {
    %two = stablehlo.constant dense<2> : tensor<i32>
    %go = stablehlo.compare LT, %i, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %j = stablehlo.add %i, %one : tensor<i32>
    %q = stablehlo.dot_general %p, %x, contracting_dims = [1] x [0]
      : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32> loc(callsite("model.py":7:3 at "main.py":1:1))
    stablehlo.return %j, %q : tensor<i32>, tensor<2x2xf32>
  }
  %mask = stablehlo.constant dense<[[true, false], [false, true]]> : tensor<2x2xi1>
  %fill = stablehlo.constant dense<-1.0> : tensor<2x2xf32>
  %y = stablehlo.select %mask, %loop#1, %fill : tensor<2x2xi1>, tensor<2x2xf32>
  %top = func.call @largest(%y) : (tensor<2x2xf32>) -> tensor<f32>
  return %y, %top : tensor<2x2xf32>, tensor<f32>
}
func.func private @largest(%x: tensor<2x2xf32>) -> tensor<f32> {
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %top = stablehlo.reduce(%x init: %low) applies stablehlo.maximum across dimensions = [0, 1]
    : (tensor<2x2xf32>, tensor<f32>) -> tensor<f32>
  return %top : tensor<f32>
}
"""


def sharded() -> bytes:
    jax.config.update("jax_num_cpu_devices", 4)
    jax.config.update("jax_traceback_in_locations_limit", 0)
    mesh = Mesh(np.array(jax.devices("cpu")).reshape(2, 2), ("i", "j"))
    total = jax.shard_map(lambda x: jax.lax.psum(x, "i"), mesh=mesh, in_specs=P("i", "j"), out_specs=P(None, "j"))
    shardings = NamedSharding(mesh, P("j")), NamedSharding(mesh, P(None, ("i", "j")))
    function = jax.jit(total, in_shardings=shardings[0], out_shardings=shardings[1])
    return bytes(jax.export.export(function)(np.zeros((2, 4), np.float32)).mlir_module_serialized)


if __name__ == "__main__":
    folder = Path(__file__).parent.parent / "tests" / "data" / "bytecode"
    folder.mkdir(exist_ok=True)
    for version in ("0.9.0", "0.15.0", "1.0.0", "1.13.0", "1.17.0"):
        (folder / f"sample-{version}.mlirbc").write_bytes(stablehlo.serialize_portable_artifact_str(PROGRAM, version))
    (folder / "sharded.mlirbc").write_bytes(sharded())
