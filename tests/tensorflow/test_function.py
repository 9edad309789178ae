"""ingot.tensorflow.function, against TensorFlow's own execution."""

import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import ingot
import keras
import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

function = ingot.tensorflow.function


def normal(*shape):
    return tf.constant(np.random.default_rng(shape).normal(size=shape), tf.float32)


def assert_all_close(actual, expected):
    tf.nest.assert_same_structure(actual, expected)
    for a, e in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        if e is None:
            assert a is None
        else:
            assert_allclose(a, tf.convert_to_tensor(e), rtol=1e-4, atol=1e-5)


def network():
    layers = [keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.BatchNormalization(), keras.layers.Flatten()]
    return keras.Sequential([keras.Input((8, 8, 2)), *layers, keras.layers.Dense(3, activation="softmax")])


class Calls(unittest.TestCase):
    def test_a_keras_model_compiles_once_for_each_batch_size(self):
        model = network()
        predict = function(model)
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, INGOT_DUMP=folder):
            for batch in (1, 5, 1, 5):
                assert_all_close(predict(normal(batch, 8, 8, 2)), model(normal(batch, 8, 8, 2)))
            self.assertEqual(len(list(Path(folder).glob("*.graph.hlo"))), 2)

    def test_nested_structures_fixed_arguments_and_long_constants(self):
        table = np.arange(5000, dtype=np.float32) ** 0.5

        def f(pair, *, scale, name=None):
            return {"sum": pair[0] + pair[1]["x"] * scale, "rest": (name, tf.gather(table, pair[2]))}

        compiled = function(f)
        for scale in (2, 3.5):
            pair = normal(3), {"x": np.ones(3, np.float32)}, tf.constant([4999, 7])
            assert_all_close(compiled(pair, scale=scale), f(pair, scale=scale))

    def test_python_control_flow_on_tensors(self):
        @function
        def halve(x):
            while tf.reduce_sum(x) > 1:
                x /= 2
            return x

        assert_array_equal(halve(tf.constant([3.0, 5.0])), [0.375, 0.625])

    def test_variables_are_read_at_each_call_and_assigned(self):
        class Counter(tf.Module):
            def __init__(self):
                self.step, self.total = tf.Variable(2.0), tf.Variable([0.0, 1.0])

            @function
            def add(self, x, calls):
                calls.assign_add(1)
                if x[0] > 0:
                    self.total.assign_add(self.step * x)

        counter, calls = Counter(), tf.Variable(0)
        self.assertIsNone(counter.add(tf.ones(2), calls))
        counter.step.assign(10)
        counter.add(tf.ones(2), calls)
        counter.add(-tf.ones(2), calls)
        self.assertEqual((counter.total.numpy().tolist(), int(calls)), ([12, 13], 3))

    def test_inside_a_graph_with_an_unknown_batch(self):
        model, calls = network(), tf.Variable(0)

        def counted(x):
            calls.assign_add(1)
            return model(x)

        inner = function(counted)
        outer = tf.function(lambda x: inner(x * 2)[:, 1:], input_signature=[tf.TensorSpec([None, 8, 8, 2])])
        for batch in (2, 3):
            assert_all_close(outer(normal(batch, 8, 8, 2)), model(normal(batch, 8, 8, 2) * 2)[:, 1:])
        self.assertEqual(int(calls), 2)


class Gradients(unittest.TestCase):
    def test_of_inputs_and_variables_eagerly_and_in_a_graph(self):
        model, unused = network(), tf.Variable(1.0)

        def gradients(f, x):
            with tf.GradientTape() as tape:
                tape.watch(x)
                loss = tf.reduce_sum(f(x, tf.constant(1))[0] ** 2)
            return tape.gradient(loss, [x, unused, *model.trainable_variables])

        def f(x, column):
            y = model(x)
            return y[:, column], tf.argmax(y, 1), y

        x = normal(4, 8, 8, 2)
        for differentiate in (gradients, tf.function(gradients)):
            assert_all_close(differentiate(function(f), x), gradients(f, x))

    def test_use_the_values_from_before_an_assignment(self):
        scale = tf.Variable(3.0)

        @function
        def f(x):
            y = scale * x**3
            scale.assign_add(1)
            return y

        x = tf.constant(2.0)
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = f(x)
            slope = inner.gradient(y, x)
        self.assertEqual([float(v) for v in (y, slope, outer.gradient(slope, x), scale)], [24, 36, 36, 4])

    def test_factorizations(self):
        def factor(a):
            (q, r), (w, v) = tf.linalg.qr(a), tf.linalg.eigh(a)
            return q @ r, w, v * w[:, None] @ tf.linalg.adjoint(v), tf.linalg.inv(a), tf.linalg.solve(a, a + 1)

        a = tf.constant(np.random.default_rng(0).normal(size=(2, 6, 6)) + 4 * np.eye(6))
        for found, expected in zip(function(factor)(a), factor(a), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-10)

    def test_hidden_random_state_is_refused(self):
        noisy, x = function(lambda x: x * tf.random.uniform([50])), tf.ones(50)
        self.assertTrue(np.any(noisy(x) != noisy(x)))
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = noisy(x)
        self.assertRaisesRegex(ingot.IngotError, "stateless", tape.gradient, y, x)
