import sys
import tempfile
import unittest
from pathlib import Path

import ingot
import numpy as np
import tensorflow as tf

sys.path.append(str(Path(__file__).parents[1] / "python"))
from linked import run_linked


class Model(tf.Module):
    def __init__(self):
        self.w = tf.Variable(tf.random.stateless_normal([80, 64], [1, 2]))
        self.calls = tf.Variable(5)

    @tf.function(input_signature=[tf.TensorSpec([None, 80], name="x"), tf.TensorSpec([], name="gain")])
    def predict(self, x, gain):
        return tf.nn.softmax(x @ self.w * gain)

    @tf.function
    def count(self, x):
        self.calls.assign_add(1)
        return x @ self.w


class ExportTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.stem = self.folder / "model"
        self.model = Model()
        self.x, self.gain = np.random.default_rng(0).random((30, 80), np.float32), np.array(0.5, np.float32)
        self.expected = self.model.predict(self.x, self.gain).numpy()

    def test_a_function_has_its_variables_frozen(self):
        ingot.export(self.model.predict, self.x, self.gain, path=self.stem)
        found = run_linked(self.stem, [self.x, self.gain], [self.expected])[0]
        np.testing.assert_allclose(found, self.expected, atol=1e-5)

    def test_a_saved_model_takes_its_inputs_by_name(self):
        tf.saved_model.save(self.model, str(self.folder / "saved"), signatures=self.model.predict)
        with self.assertRaisesRegex(ingot.IngotError, "give example arguments"):
            ingot.export(self.folder / "saved", path=self.stem)
        ingot.export(self.folder / "saved", self.gain, self.x, path=self.stem)
        found = run_linked(self.stem, [self.gain, self.x], [self.expected])[0]
        np.testing.assert_allclose(found, self.expected, atol=1e-5)

    def test_an_assigned_variable_is_passed_in_and_out(self):
        ingot.export(self.model.count, self.x, path=self.stem)
        calls = np.array(41, np.int32)
        product, calls = run_linked(self.stem, [self.x, calls], [self.expected, calls])
        np.testing.assert_allclose(product, self.x @ self.model.w.numpy(), atol=1e-4)
        self.assertEqual(calls, 42)

    def test_a_keras_model(self):
        net = tf.keras.Sequential([tf.keras.Input([80]), tf.keras.layers.Dense(7, "relu")])
        expected = net(self.x).numpy()
        ingot.export(net, self.x, path=self.stem)
        np.testing.assert_allclose(run_linked(self.stem, [self.x], [expected])[0], expected, atol=1e-5)
