"""`ingot grad` on ONNX models, against finite differences of ONNX Runtime's results."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnxruntime
from models import normal, parse

INGOT = Path(os.environ["INGOT_LIBRARY"]).with_name("ingot")
NETWORK = """g (float[2,2,4,4] x) => (float[2,3] y) {
    c = Conv <pads = [1, 1, 1, 1]> (x, kernel)
    n = BatchNormalization (c, gain, bias, mean, variance)
    t = Tanh (n)
    r = Resize <mode = "linear"> (t, , scales)
    p = GlobalAveragePool (r)
    f = Flatten (p)
    y = Softmax (f)
}"""


@unittest.skipUnless(INGOT.exists(), "the command is not built")
class GradientTest(unittest.TestCase):
    def test_weights_become_parameters(self):
        weights = {"bias": normal(3), "gain": normal(3), "kernel": normal(3, 2, 3, 3) / 4}
        settings = {"mean": normal(3), "variance": normal(3) ** 2 + 1, "scales": np.float32([1, 1, 2, 2])}
        x, cotangent = normal(2, 2, 4, 4), normal(2, 3)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "model.onnx").write_bytes(parse(NETWORK, **weights, **settings).SerializeToString())
        np.savez(folder / "batch.npz", x=x, cotangent0=cotangent)

        def ingot(*words):
            return subprocess.run([INGOT, *words], cwd=folder, check=True, capture_output=True).stdout

        (folder / "grad.hlo").write_bytes(
            ingot("grad", "model.onnx", "--with-results", "--weights-to", "w.safetensors")
        )
        ingot("run", "grad.hlo", "w.safetensors", "batch.npz", "--output-dir", "out")
        y, _, *slopes = (np.load(file) for file in sorted((folder / "out").iterdir()))

        def run(**changed):
            model = parse(NETWORK, **(weights | changed), **settings)
            return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]

        np.testing.assert_allclose(y, run(), atol=1e-5)
        for (name, value), slope in zip(weights.items(), slopes, strict=True):
            step = 0.003 * normal(*value.shape)
            change = (run(**{name: value + step}) - run(**{name: value - step})) / 2
            np.testing.assert_allclose(np.vdot(slope, step), np.vdot(change, cotangent), rtol=0.01, atol=1e-6)
