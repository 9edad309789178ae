"""ingot.compile, without JAX."""

import tempfile
import unittest
from fractions import Fraction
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
    def test_the_version_and_its_parts_agree(self):
        header = (Path(__file__).parents[2] / "include/ingot/version.h").read_text()
        parts = [line.split()[-1] for line in header.splitlines() if "INGOT_VERSION_" in line]
        self.assertEqual(ingot.__version__, ".".join(parts))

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
        for wrong in (1j, [[1], [2, 3]], "one"):
            self.assertRaisesRegex(ingot.IngotError, "argument 0 is not a float32", scale, wrong, [[1, 2], [3, 4]])
        self.assertRaisesRegex(ingot.IngotError, "argument 1 is float64", scale, 1, np.zeros((2, 2)))


def elementwise(name, dtype, *arrays):
    kind = f"tensor<{len(arrays[0])}xf{np.dtype(dtype).itemsize * 8}>"
    names = [f"%x{i}" for i in range(len(arrays))]
    signature = ", ".join(f"{x}: {kind}" for x in names)
    body = f"%y = stablehlo.{name} {', '.join(names)} : {kind}\n return %y : {kind}"
    return ingot.compile(f"func.func @main({signature}) -> {kind} {{ {body} }}")(*(np.array(a, dtype) for a in arrays))


class NewerOperations(unittest.TestCase):
    def test_powers_of_two_are_exact(self):
        for dtype in (np.float32, np.float64):
            exponents = np.arange(np.finfo(dtype).minexp - 20, np.finfo(dtype).maxexp)
            np.testing.assert_array_equal(elementwise("exp2", dtype, exponents), np.ldexp(1.0, exponents))
            np.testing.assert_array_equal(elementwise("log2", dtype, np.ldexp(1.0, exponents)), exponents)
            np.testing.assert_allclose(elementwise("log2", dtype, [10, 0, -1]), [np.log2(10), -np.inf, np.nan], 1e-7)

    def test_fma_rounds_once(self):
        x, y, noise = np.random.default_rng(0).normal(size=(3, 300))
        z = noise * 10.0 ** -(np.arange(300) % 20) - x * y
        exact = [float(Fraction(a) * Fraction(b) + Fraction(c)) for a, b, c in zip(x, y, z, strict=True)]
        np.testing.assert_array_equal(elementwise("fma", np.float64, x, y, z), exact)
        # The product is a tie in f32, which an addend too small for f64 to keep decides.
        tie = 1 + 2.0**-12
        results = elementwise("fma", np.float32, [tie, tie, np.inf], [tie, tie, 2], [2.0**-80, -(2.0**-80), 1])
        self.assertEqual(results.tolist(), [1 + 2.0**-11 + 2.0**-23, 1 + 2.0**-11, np.inf])
        self.assertEqual(elementwise("fma", np.float64, [2.0**1023], [3], [-(2.0**1023) * 1.5]), [2.0**1023 * 1.5])
