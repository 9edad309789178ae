"""ingot.compile, without JAX."""

import tempfile
import unittest
from pathlib import Path

import ingot
import ml_dtypes
import numpy as np

SCALE = """
func.func @main(%a: tensor<f32>, %x: tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2x2xbf16>) {
  %b = stablehlo.broadcast_in_dim %a, dims = [] : (tensor<f32>) -> tensor<2x2xf32>
  %y = stablehlo.multiply %b, %x : tensor<2x2xf32>
  %z = stablehlo.convert %y : (tensor<2x2xf32>) -> tensor<2x2xbf16>
  return %y, %z : tensor<2x2xf32>, tensor<2x2xbf16>
}
"""


class Compile(unittest.TestCase):
    def test_takes_numbers_and_strided_arrays(self):
        wide, narrow = ingot.compile(SCALE)(2, np.arange(4, dtype=np.float32).reshape(2, 2).T)
        self.assertEqual(wide.tolist(), [[0, 4], [2, 6]])
        self.assertEqual((narrow.dtype, narrow.tolist()), (ml_dtypes.bfloat16, wide.tolist()))

    def test_reads_a_file_whose_parameter_has_a_layout(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "negate.hlo")
            path.write_text("HloModule m\nENTRY e {\n x = s32[2,2]{0,1} parameter(0)\n ROOT y = s32[2,2] negate(x)\n}")
            negate = ingot.compile(str(path))
        self.assertEqual(negate([[1, 2], [3, 4]]).tolist(), [[-1, -2], [-3, -4]])
        self.assertRaisesRegex(ingot.IngotError, "expected int32", negate, [[1.5, 2], [3, 4]])

    def test_refuses_with_the_place_or_the_argument(self):
        self.assertRaisesRegex(ingot.IngotError, "<text>:4", ingot.compile, SCALE.replace("%b, %x", "%a, %x"))
        scale = ingot.compile(SCALE)
        self.assertRaisesRegex(ingot.IngotError, "expected 2 arguments", scale, 1)
        self.assertRaisesRegex(ingot.IngotError, "argument 1 is float64", scale, 1, np.zeros((2, 2)))
