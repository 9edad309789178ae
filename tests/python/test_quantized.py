"""StableHLO's quantized types, as text and as bytecode, against the specification's formulas in NumPy."""

import unittest

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.mlir.dialects import stablehlo

SCALES, ZEROS = np.linspace(0.01, 0.02, 24), np.arange(24) - 9
PER_AXIS = ", ".join(f"{scale}:{zero}" for scale, zero in zip(SCALES, ZEROS, strict=True))


def quantized(dims, parameters):
    return f"tensor<{dims}x!quant.uniform<{parameters}>>"


def quantize(x, scale, zero, low=-128, high=127):
    return np.rint(np.clip(np.float32(x) / np.float32(scale) + np.float32(zero), low, high))


def function(operands, result, operation):
    arguments = ", ".join(f"%x{i}: {operand}" for i, operand in enumerate(operands))
    return f"""func.func @main({arguments}) -> {result} {{
      %r = {operation} : ({", ".join(operands)}) -> {result}
      return %r : {result} }}"""


def bytecode(text):
    return bytes(stablehlo.serialize_portable_artifact_str(text, "1.0.0"))


class QuantizedTest(unittest.TestCase):
    def setUp(self):
        self.random = np.random.default_rng(0)

    def bytes(self, dtype, *shape):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def check(self, text, arguments, expected, tolerance=0.0):
        for program in [text, bytecode(text)]:
            np.testing.assert_allclose(ingot.compile(program)(*arguments), expected, atol=tolerance, rtol=0)

    def test_quantizing_rounds_to_even_within_the_stated_range(self):
        x = np.float32([-900, -0.25, 0.25, 0.75, 1.3, 900])
        text = function(["tensor<6xf32>"], quantized(6, "u8<1:200>:f32, 0.5:10"), "stablehlo.uniform_quantize %x0")
        self.check(text, [x], [1, 10, 10, 12, 13, 200])

    def test_each_position_of_an_axis_has_its_own_scale(self):
        x = self.bytes(np.int8, 5, 24)
        text = function(
            [quantized("5x24", f"i8:f32:1, {{{PER_AXIS}}}")], "tensor<5x24xf32>", "stablehlo.uniform_dequantize %x0"
        )
        self.check(text, [x], np.float32(x - ZEROS) * np.float32(SCALES))

    def test_elementwise_operations_work_on_the_values(self):
        a, b = self.bytes(np.int8, 99), self.bytes(np.int8, 99)
        operands = [quantized(99, "i8:f32, 0.5:3"), quantized(99, "i8:f32, 0.25:-7")]
        x, y = (a - 3.0) * 0.5, (b + 7.0) * 0.25
        for name, expected in [("add", x + y), ("maximum", np.maximum(x, y))]:
            self.check(
                function(operands, quantized(99, "i8:f32, 0.5:1"), f"stablehlo.{name} %x0, %x1"),
                [a, b],
                quantize(expected, 0.5, 1),
            )

    def test_products_are_summed_in_integers(self):
        a, b = self.bytes(np.uint8, 40, 300), self.bytes(np.int8, 300, 24)
        weights, dot = (
            quantized("300x24", f"i8:f32:1, {{{', '.join(map(str, SCALES))}}}"),
            "stablehlo.dot_general %x0, %x1, contracting_dims = [1] x [0]",
        )
        exact = ((a - 120.0) * 0.5) @ (b * SCALES)
        operands = [quantized("40x300", "u8:f32, 0.5:120"), weights]
        result = quantized("40x24", f"i32:f32:1, {{{', '.join(map(str, SCALES / 2))}}}")
        self.check(function(operands, result, dot), [a, b], (a.astype(int) - 120) @ b)
        self.check(
            function(["tensor<40x300xf32>", weights], "tensor<40x24xf32>", dot),
            [np.float32((a - 120.0) * 0.5), b],
            exact,
            0.01,
        )

    def test_a_convolution_pads_with_the_zero_point(self):
        x, k = self.bytes(np.int8, 1, 9, 9, 8), self.bytes(np.int8, 3, 3, 8, 24)
        operands = [quantized("1x9x9x8", "i8:f32, 0.5:-100"), quantized("3x3x8x24", "i8:f32, 0.25")]
        convolution = """stablehlo.convolution(%x0, %x1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
            window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}"""
        with jax.default_device(jax.devices("cpu")[0]):
            layout = ("NHWC", "HWIO", "NHWC")
            sums = jax.lax.conv_general_dilated(
                jnp.float32(x) + 100, jnp.float32(k), (1, 1), "SAME", dimension_numbers=layout
            )
        self.check(
            function(operands, quantized("1x9x9x24", "i8:f32, 128.0:5"), convolution),
            [x, k],
            quantize(sums / 8, 128, 5),
        )

    def test_constants_and_reductions(self):
        own, scalar = quantized(4, "u8:f32, 0.5:128"), "tensor<!quant.uniform<u8:f32, 0.5:128>>"
        text = f"""func.func @main() -> {scalar} {{
          %x = stablehlo.constant() <{{value = dense<[-126, -120, 125, -128]> : tensor<4xi8>}}> : () -> {own}
          %zero = stablehlo.constant() <{{value = dense<-128> : tensor<i8>}}> : () -> {scalar}
          %r = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
              : ({own}, {scalar}) -> {scalar}
          return %r : {scalar} }}"""
        self.check(text, [], 128 + 2 + 8 - 3)

    def test_parameters_that_do_not_fit_are_refused(self):
        cases = {
            "i8:f32:0, {0.5, 0.5}": "has 2 scales",
            "i8:f32, 0.0": "positive",
            "u8:f32, 1.0:-1": "outside 0:255",
            "i8:f32:1, {0.5}": "no dimension 1",
            "i8<-200:3>:f32, 1.0": "does not lie within",
        }
        for parameters, message in cases.items():
            with self.assertRaisesRegex(ingot.IngotError, message):
                ingot.compile(function([quantized(3, parameters)], "tensor<3xf32>", "stablehlo.uniform_dequantize %x0"))
