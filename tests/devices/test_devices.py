"""Programs on the four devices of one process (INGOT_DEVICES=4), against NumPy or one device."""

import contextlib
import os
import re
import sys
import tempfile
import unittest
import unittest.mock
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import io_callback, serialize_executable
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import train_parallel  # noqa: E402

LINE = Mesh(np.array(jax.devices()), "i")
SQUARE = Mesh(np.array(jax.devices())[[2, 0, 3, 1]].reshape(2, 2), ("i", "j"))


def numbers(*shape):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(np.float32)


def on_each(function, x):
    """Calls it on each device with one row of x."""
    body = jax.shard_map(lambda row: function(row[0])[None], mesh=LINE, in_specs=P("i"), out_specs=P("i"))
    return np.asarray(jax.jit(body)(x))


def place(x, *spec, mesh=LINE):
    return jax.device_put(x, NamedSharding(mesh, P(*spec)))


def transfers(function, *arguments):
    return re.findall(r'host-call.* name="([\w-]+)"', jax.jit(function).lower(*arguments).compile().as_text())


@contextlib.contextmanager
def native_warnings():
    lines = []
    with tempfile.TemporaryFile("w+") as file:
        saved = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        file.seek(0)
        lines += [line for line in file if line.startswith("ingot: warning")]


class Collectives(unittest.TestCase):
    def test_each_kind(self):
        x = numbers(4, 8, 3)
        pairs = [[0, 3], [2, 1]]
        cases = [
            (lambda v: lax.psum(v, "i"), [x.sum(0)] * 4),
            (lambda v: lax.pmax(v, "i"), [x.max(0)] * 4),
            (lambda v: lax.all_gather(v, "i", axis=1, tiled=True), [np.concatenate(x, 1)] * 4),
            (lambda v: lax.all_gather(v, "i", axis_index_groups=pairs), x[[[0, 3], [2, 1], [2, 1], [0, 3]]]),
            (lambda v: lax.psum_scatter(v, "i", tiled=True), x.sum(0).reshape(4, 2, 3)),
            (lambda v: lax.all_to_all(v, "i", 0, 1, tiled=True), np.concatenate(x, 1).reshape(4, 2, 12)),
            (lambda v: lax.ppermute(v, "i", [(0, 1), (1, 3), (2, 2)]), [0 * x[0], x[0], x[2], x[1]]),
            (lambda v: lax.pbroadcast(v, "i", 2), [x[2]] * 4),
            (lambda v: lax.axis_index("i"), range(4)),
        ]
        for number, (function, expected) in enumerate(cases):
            with self.subTest(number):
                assert_array_equal(on_each(function, x), np.array(expected))

    def test_sums_have_one_order_at_every_size(self):
        for size in (5, 100_003):
            x = np.random.default_rng(0).normal(size=(4, size)).astype(np.float32)
            assert_array_equal(on_each(lambda v: lax.psum(v, "i"), x), [(x[0] + x[1]) + (x[2] + x[3])] * 4)

    def test_small_all_reduces_become_one(self):
        arrays = [numbers(4, size).astype(dtype) for size in (1, 7, 300) for dtype in (np.int32, np.complex64)]
        sums = jax.shard_map(lambda *xs: [lax.psum(x, "i") * 2 for x in xs], mesh=LINE, in_specs=P("i"), out_specs=P())
        self.assertEqual(transfers(sums, *arrays), ["all-reduce"])
        for actual, x in zip(jax.jit(sums)(*arrays), arrays, strict=True):
            assert_array_equal(actual[0], 2 * x.sum(0))

    def test_factorizations_on_each_device_and_of_a_sharded_batch(self):
        def factorize(a):
            la, rows = jnp.linalg, a[..., 0]
            solved = lax.linalg.tridiagonal_solve(0 * rows, 1 + rows * rows, 0 * rows, a)
            return jnp.stack([la.inv(a), la.qr(a)[1], solved]), jnp.stack([la.eigvalsh(a), la.svdvals(a)])

        x = numbers(4, 5, 5)
        expected = jax.vmap(factorize)(x)
        explicit = jax.make_mesh((4,), "i", (jax.sharding.AxisType.Explicit,))
        for part in (0, 1):
            assert_allclose(on_each(lambda a, part=part: factorize(a)[part], x), expected[part], atol=1e-4)
        with jax.set_mesh(explicit), native_warnings() as warnings:
            values = jax.jit(jnp.linalg.eigvalsh)(place(x, "i", mesh=explicit))
        assert_allclose(values, np.asarray(expected[1])[:, 0], atol=1e-4)
        self.assertEqual(warnings, [])

    def test_pmap_and_its_gradient(self):
        x = numbers(4, 3)
        gradient = jax.grad(lambda x: jax.pmap(lambda v: lax.psum(v * v, "i"), "i")(x).sum())(x)
        assert_array_equal(gradient, 8 * x)

    def test_one_device_that_fails_or_strays_fails_them_all(self):
        def fails(v):
            checked = jax.pure_callback(lambda i: np.int32(1 // int(i)), jnp.int32(0), lax.axis_index("i"))
            return lax.psum(v + checked, "i")

        def strays(v):
            return lax.cond(lax.axis_index("i") == 0, lambda: v, lambda: v + lax.psum(v, "i"))

        with self.assertLogs("jax"):
            self.assertRaisesRegex(jax.errors.JaxRuntimeError, "ZeroDivisionError", on_each, fails, numbers(4, 2))
        self.assertRaisesRegex(jax.errors.JaxRuntimeError, "without reaching", on_each, strays, numbers(4, 2))


class ShardedJit(unittest.TestCase):
    def test_any_sharding_is_correct(self):
        def everything(x, y):
            rows = jnp.abs(y[:, 0]).astype(int) % 8
            return (
                x @ y.T,
                x.T @ y,
                (x * jnp.arange(8)[:, None]).reshape(4, 2, 3, 4).sum((0, 3)),
                jnp.argmax(x, 0),
                jnp.sort(x, 1) + jnp.cumsum(y, 0),
                jnp.pad(x[1:, ::-1], ((0, 1), (0, 0))),
                x[rows],
                x.at[rows].add(y),
                x.at[rows, :2].max(y[:, :2]),
                jnp.take_along_axis(x, rows[:, None], 1),
                lax.top_k(jnp.concatenate([x, y], 1), 2),
                lax.conv(x[:, None], y[:2, None, :3], (1,), "SAME"),
                lax.scan(lambda c, v: (c + x * v, c.sum(1)), jnp.zeros_like(x), y[0]),
                lax.cond(x.sum() > 0, lambda: x, lambda: jnp.ones_like(y)),
                jax.random.bernoulli(jax.random.key(0), 0.5, x.shape) * x,
                lax.with_sharding_constraint(x, NamedSharding(SQUARE, P("j", "i"))),
            )

        x, y = numbers(8, 12), numbers(8, 12)[::-1]
        with (
            jax.default_device(jax.devices()[0]),
            unittest.mock.patch.object(lax, "with_sharding_constraint", lambda x, _: x),
        ):
            expected = jax.tree.leaves(jax.jit(lambda x, y: everything(x, y))(x, y))
        specs = [(("i", "j"),), (None, ("j", "i")), ("i", "j"), (None, "j"), ()]
        with native_warnings():
            for x_spec, y_spec in zip(specs * 2, specs + specs[2:] + specs[:2], strict=True):
                results = jax.jit(everything)(place(x, *x_spec, mesh=SQUARE), place(y, *y_spec, mesh=SQUARE))
                for number, (actual, wanted) in enumerate(zip(jax.tree.leaves(results), expected, strict=True)):
                    assert_array_equal(actual, wanted, f"result {number} of {x_spec} and {y_spec}")

    def test_a_data_parallel_step_only_adds_up_gradients(self):
        def loss(weights, x):
            def layer(x, own):
                weight, key = own
                kept = jax.random.bernoulli(key, 0.9, x.shape)
                return jnp.tanh(x @ weight) * kept * jax.random.bernoulli(jax.random.key(1), 0.9, x.shape), None

            return jnp.mean(lax.scan(layer, x, (weights, jax.random.split(jax.random.key(2), 30)))[0] ** 2)

        weights, x = numbers(30, 6, 6) / 12, numbers(44, 6)
        with native_warnings() as warnings:
            compiled = jax.jit(jax.grad(loss)).lower(place(weights), place(x, "i")).compile()
        self.assertEqual(warnings, [])
        self.assertNotRegex(compiled.as_text(), r"[\[,]44[,\]]")
        assert_allclose(compiled(place(weights), place(x, "i")), jax.grad(loss)(weights, x), rtol=1e-3, atol=1e-5)

    def test_rows_indexed_by_their_own_number_stay_divided(self):
        def picked(rows):
            return jax.jit(jax.value_and_grad(lambda x, labels: (x[rows(), labels] ** 2).sum()))

        x, labels = numbers(8, 5), np.array([4, 0, -1, 2, 2, 1, 3, 0])
        for rows, gathers in ((lambda: jnp.arange(8), False), (lambda: jnp.arange(8) ^ 3, True)):
            arguments = place(x, "i"), place(labels, "i")
            total, gradient = picked(rows)(*arguments)
            self.assertEqual("all-gather" in transfers(picked(rows), *arguments), gathers)
            self.assertEqual(total, picked(rows)(x, labels)[0])
            assert_array_equal(gradient, picked(rows)(x, labels)[1])

    def test_gathering_warns_once_and_names_the_operation(self):
        with native_warnings() as warnings:
            for size in (8, 12):
                assert_array_equal(jax.jit(lambda x: lax.sort(x))(place(numbers(size), "i")), np.sort(numbers(size)))
        self.assertEqual(len(warnings), 1)
        self.assertRegex(warnings[0], r"test_devices.py:\d+:\d+: sort ")

    def test_shard_map_over_one_axis_of_two(self):
        @partial(jax.shard_map, mesh=SQUARE, in_specs=P("i"), out_specs=P(), axis_names={"i"})
        def gram(x):
            return lax.psum(x @ x.T, "i")

        x = numbers(4, 6)
        assert_array_equal(jax.jit(gram)(place(x, "i", "j", mesh=SQUARE)), x[:2] @ x[:2].T + x[2:] @ x[2:].T)

    def test_a_callback_runs_once_on_the_whole_array(self):
        seen = []
        double = jax.jit(lambda x: io_callback(lambda v: seen.append(v) or 2 * v, x, x) + x)
        with native_warnings():
            assert_array_equal(double(place(numbers(8), "i")), 3 * numbers(8))
        assert_array_equal(seen, [numbers(8)])

    def test_donation_and_serialization(self):
        x = place(numbers(8, 2), "i")
        addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
        compiled = jax.jit(lambda x: x - x.mean(0), donate_argnums=0).lower(x).compile()
        y = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))(x)
        self.assertEqual([shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards], addresses)
        assert_array_equal(y, numbers(8, 2) - numbers(8, 2).mean(0))


class Training(unittest.TestCase):
    def test_losses_do_not_depend_on_the_devices(self):
        def losses(devices, method):
            options = train_parallel.parse_options(["--width=16", "--batch=4", f"--method={method}"])
            return train_parallel.train(Mesh(np.array(jax.devices()[:devices]), "batch"), options)[0]

        expected = losses(1, "jit")
        self.assertLess(expected[-1], expected[0] - 0.05)
        with native_warnings() as warnings:
            for devices, method in [(1, "shard_map"), (2, "jit"), (2, "shard_map"), (4, "jit"), (4, "shard_map")]:
                assert_allclose(losses(devices, method), expected, rtol=1e-5)
        self.assertEqual(warnings, [])
