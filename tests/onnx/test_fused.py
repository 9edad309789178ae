"""ONNX Runtime's own operators, and forms of the standard ones that ONNX's node tests leave out."""

import unittest

import numpy as np
from models import codes, compare, normal, single_node

MS = "com.microsoft."
SCALE, ZERO = np.float32(0.05), np.uint8(60)


def ints(*values, dtype=np.int32):
    return np.array(values, dtype)


class FusedTest(unittest.TestCase):
    def check(self, kind, *inputs, outputs=1, tolerance=1e-4, **attributes):
        with self.subTest(kind, attributes=attributes):
            compare(*single_node(kind, inputs, outputs, **attributes), tolerance=tolerance)

    def test_activations_and_norms(self):
        x, v, w = normal(2, 3, 8), normal(8), normal(8)
        self.check(MS + "Gelu", x)
        self.check(MS + "QuickGelu", x, alpha=1.5)
        self.check(MS + "BiasGelu", x, v)
        self.check(MS + "FastGelu", x, v)
        self.check("SimplifiedLayerNormalization", x, v)
        self.check(MS + "SkipLayerNormalization", x, x[::-1], v, w, v * w, outputs=["y", "", "", "sum"], epsilon=0.1)
        self.check(MS + "SkipSimplifiedLayerNormalization", x, x[::-1], v, w, outputs=["y", "", "", "sum"])
        ids, mask = ints([1, 4, 2], [0, 3, 3]), ints([1, 1, 0], [1, 1, 1])
        self.check(
            MS + "EmbedLayerNormalization", ids, mask, normal(5, 8), normal(6, 8), normal(2, 8), v, w, mask, outputs=3
        )

    def test_products(self):
        self.check(MS + "FusedMatMul", normal(2, 4, 3), normal(2, 5, 4), transA=1, transB=1, alpha=0.5)
        self.check(MS + "FusedMatMul", normal(3, 2, 4), normal(4, 2, 5), transBatchA=1, transBatchB=1)
        self.check(
            MS + "FusedGemm", normal(3, 4), normal(4, 5), normal(5), activation="LeakyRelu", activation_alpha=0.3
        )
        image, kernel = normal(1, 2, 5, 5), normal(3, 2, 3, 3)
        self.check(MS + "FusedConv", image, kernel, normal(3), activation="Clip", activation_params=[-1.0, 2.0])
        self.check(MS + "FusedConv", image, kernel, normal(3), normal(1, 3, 3, 3), activation="Relu")

    def test_attention(self):
        x, weights, bias = normal(2, 3, 8), normal(8, 24), normal(24)
        self.check(MS + "Attention", x, weights, bias, ints(2, 3), num_heads=2)
        self.check(
            MS + "Attention", x, weights, bias, ints(3, 3, 1, 0), None, normal(1, 2, 3, 3), num_heads=2, scale=0.2
        )
        mask, past = ints([0, 1, 1, 1, 1], [1, 1, 1, 1, 1]), normal(2, 2, 2, 2, 4)
        self.check(MS + "Attention", x, weights, bias, mask, past, outputs=2, num_heads=2, unidirectional=1)
        keys, values = normal(2, 3, 8), normal(2, 3, 8)
        self.check(MS + "MultiHeadAttention", x, keys, values, bias, mask, None, *past, outputs=3, num_heads=2)
        self.check(MS + "MultiHeadAttention", x, *past, num_heads=2)
        self.check(MS + "MultiHeadAttention", x, keys, values, num_heads=2, unidirectional=1)
        scales = np.full(24, 0.01, np.float32)
        self.check(
            MS + "QAttention",
            codes(2, 3, 8),
            codes(8, 24, dtype=np.int8),
            bias,
            SCALE,
            scales,
            ints(2, 3),
            ZERO,
            num_heads=2,
        )

    def test_grouped_queries_and_rotations(self):
        angles, heads = normal(9, 8), {"num_heads": 4, "kv_num_heads": 2}
        tables = np.cos(angles), np.sin(angles)
        for new, old, more in (3, 0, {}), (1, 5, {"do_rotary": 1}), (4, 0, {"local_window_size": 2, "softcap": 3.0}):
            q, k, v, past = normal(1, new, 64), normal(1, new, 32), normal(1, new, 32), normal(2, 1, 2, old, 16)
            rest = *past, ints(old + new - 1), np.int32(old + new), *(tables if "do_rotary" in more else ())
            self.check(MS + "GroupQueryAttention", q, k, v, *rest, outputs=3, **heads, **more)
            self.check(
                MS + "GroupQueryAttention", np.concatenate([q, k, v], 2), None, None, *rest, outputs=3, **heads, **more
            )
        self.check(MS + "RotaryEmbedding", normal(2, 3, 32), ints(4, dtype=np.int64), *tables)
        places = ints([0, 5, 2], [8, 1, 1], dtype=np.int64)
        self.check(
            MS + "RotaryEmbedding",
            normal(2, 2, 3, 32),
            places,
            *tables,
            interleaved=1,
            rotary_embedding_dim=16,
            num_heads=2,
        )

    def test_quantized(self):
        a, b, image = (codes(3, 8), SCALE, ZERO), (codes(3, 8), SCALE * 2, ZERO), (codes(1, 2, 4, 4), SCALE, ZERO)
        out, exact = (SCALE * 3, np.uint8(100)), {"tolerance": 1}  # a tie may round either way
        self.check(MS + "QLinearAdd", *a, *b, *out, **exact)
        self.check(MS + "QLinearMul", *a, *b, *out, **exact)
        self.check(MS + "QLinearSigmoid", *a, SCALE / 10, ZERO, **exact)
        self.check(MS + "QLinearLeakyRelu", *a, *out, alpha=0.2, **exact)
        self.check(MS + "QLinearSoftmax", *a, np.float32(1 / 256), np.uint8(0), opset=13, **exact)
        self.check(MS + "QLinearConcat", np.array(SCALE), ZERO, *a, *b, axis=1, **exact)
        self.check(MS + "QLinearAveragePool", *image, *out, kernel_shape=[2, 2], **exact)
        self.check(MS + "QLinearGlobalAveragePool", *image, *out, channels_last=1, **exact)
        self.check(MS + "QGemm", *a, *b, ints(5, -90, 7), transB=1, alpha=0.5)
        weights, scales = codes(8, 5, dtype=np.int8) - 60, normal(5) / 50
        self.check(MS + "DynamicQuantizeMatMul", normal(3, 8), weights, scales, None, normal(5))
        self.check(MS + "MatMulIntegerToFloat", a[0], weights, SCALE, scales, ZERO, None, normal(5))
        pairs = [codes(1, rows, 12, dtype=np.int8) - 60 for rows in (4, 3)]
        scalings = [np.array([0.01], np.float32), np.zeros(1, np.int8)] * 2
        self.check(
            MS + "DynamicQuantizeLSTM", normal(5, 2, 4), *pairs, *[None] * 5, *scalings, hidden_size=3, tolerance=0.02
        )

    def test_blocks_of_narrow_weights(self):
        x, sizes = normal(2, 3, 40), {"K": 40, "N": 5, "block_size": 16}
        self.check(MS + "MatMulNBits", x, codes(5, 3, 8) * 2, normal(15), bits=4, **sizes)
        self.check(MS + "MatMulNBits", x, codes(5, 3, 8), normal(5, 3), codes(5, 2), None, normal(5), bits=4, **sizes)
        self.check(
            MS + "MatMulNBits", x, codes(5, 3, 16), normal(5, 3) / 9, codes(5, 3), bits=8, tolerance=1e-3, **sizes
        )
        self.check(
            MS + "GatherBlockQuantized", codes(6, 16), ints([5, 0], [-1, 2]), normal(6, 2), codes(6, 1), block_size=16
        )

    def test_standard_operators_as_exporters_use_them(self):
        self.check(
            "AveragePool", normal(1, 2, 5, 7), kernel_shape=[2, 3], strides=[2, 3], ceil_mode=1, count_include_pad=1
        )
        self.check("ConvTranspose", normal(1, 4, 9), normal(4, 3, 8), normal(6), strides=[4], pads=[2, 2], group=2)
        self.check("Resize", normal(1, 2, 5, 7), None, np.array([1, 1, 1.7, 0.6], np.float32), mode="linear")
        weights = normal(2, 12, 4), normal(2, 12, 3), normal(2, 24), ints(5, 2)
        self.check("LSTM", normal(5, 2, 4), *weights, outputs=3, hidden_size=3, direction="bidirectional", clip=1.5)
        weights = normal(1, 9, 4), normal(1, 9, 3), normal(1, 18), ints(4, 2)
        self.check(
            "GRU", normal(5, 2, 4), *weights, outputs=2, hidden_size=3, direction="reverse", linear_before_reset=1
        )
