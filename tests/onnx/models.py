"""Small models, in ONNX's text syntax, and their comparison with ONNX Runtime."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import ingot.onnx
import numpy as np
import onnx
import onnxruntime

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def codes(*shape, dtype=np.uint8):
    return RANDOM.integers(0, 120, shape).astype(dtype)


def parse(text, opset=21, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "own": 1]> {text}'
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return model


def single_node(kind, inputs, outputs=1, **attributes):
    """The model and its feed. None leaves an input out. The first is fed, and the others are weights."""
    domain, _, name = kind.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    model = parse("g () => () {}", **{name: x for name, x in zip(names[1:], inputs[1:], strict=True) if name})
    model.graph.node.append(onnx.helper.make_node(name, names, results, domain=domain, **attributes))
    element = onnx.helper.np_dtype_to_tensor_dtype(inputs[0].dtype)
    model.graph.input.append(onnx.helper.make_tensor_value_info("x0", element, inputs[0].shape))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in results if name)
    return model, {"x0": inputs[0]}


def session(model, options=None):
    return ingot.onnx.InferenceSession(model.SerializeToString(), options)


def compare(model, *feeds, tolerance=1e-4):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    ours, theirs = session(model), onnxruntime.InferenceSession(model.SerializeToString(), options)
    for feed in feeds:
        for found, wanted in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            for a, b in zip(found, wanted, strict=True) if isinstance(wanted, list) else [(found, wanted)]:
                assert (a.dtype, a.shape) == (b.dtype, b.shape), f"{a.dtype}{a.shape}, expected {b.dtype}{b.shape}"
                np.testing.assert_allclose(a.astype(float), b.astype(float), rtol=min(tolerance, 1e-2), atol=tolerance)
    return ours
