"""JAX on the platform 'ingot', against NumPy and JAX's own CPU platform."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
import unittest
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import serialize_executable
from numpy.testing import assert_allclose, assert_array_equal


def python(code, platforms):
    environment = os.environ | {"JAX_PLATFORMS": platforms}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    return result.stdout + result.stderr


class Arrays(unittest.TestCase):
    def test_round_trips_every_kind_of_type_and_stride(self):
        for dtype in (bool, jnp.int4, np.uint8, np.int32, jnp.bfloat16, jnp.float8_e4m3fn, np.float32, np.complex64):
            base = (np.arange(24).reshape(2, 3, 4) % 5).astype(dtype)
            for array in (base, base.T, base[:, ::-1], np.broadcast_to(base[0], (5, 3, 4)), base[:0], base[1, 1, 1]):
                on_device = jax.device_put(array)
                self.assertEqual(on_device.device.platform, "ingot")
                assert_array_equal(np.asarray(on_device), array, strict=True)

    def test_a_view_copies_nothing_and_outlives_deletion(self):
        x = jnp.arange(1000.0)
        view = np.asarray(x)
        self.assertEqual(view.ctypes.data, x.unsafe_buffer_pointer())
        x.delete()
        jnp.zeros(1000).block_until_ready()
        assert_array_equal(view, np.arange(1000))
        self.assertRaisesRegex(RuntimeError, "deleted", jnp.sum, x)


class Programs(unittest.TestCase):
    def test_transformations_agree_with_xla(self):
        def loss(w, key):
            xs = jax.random.normal(key, (6, 4))
            return lax.scan(lambda h, x: (jnp.tanh(w @ h + x), None), jnp.zeros(4), xs)[0].sum()

        def run(platform):
            with jax.default_device(jax.devices(platform)[0]):
                keys = jax.random.split(jax.random.key(0), 3)
                return jax.jit(jax.vmap(jax.grad(loss), (None, 0)))(jnp.eye(4) * 0.5, keys)

        assert_allclose(run("ingot"), run("cpu"), rtol=1e-4, atol=1e-5)

    def test_64_bit_mode(self):
        with jax.enable_x64(True):
            self.assertEqual(float(jnp.float64(1) + 2.0**-40), 1 + 2.0**-40)

    def test_batched_linear_algebra(self):
        a = np.random.default_rng(0).normal(size=(2, 5, 5)).astype(np.float32)
        s = a @ a.mT + np.eye(5, dtype=np.float32)
        la = jnp.linalg
        solved, inverse, det, factor = map(np.asarray, (la.solve(s, a), la.inv(s), la.det(a), la.cholesky(s)))
        (q, r), (w, v), (u, sigma, vt) = jax.device_get((la.qr(a), la.eigh(s), la.svd(a)))
        pairs = [(s @ solved, a), (inverse, np.linalg.inv(s)), (det, np.linalg.det(a)), (factor, np.linalg.cholesky(s))]
        pairs += [(q @ r, a), (r, np.triu(r)), (w, np.linalg.eigvalsh(s)), (v * w[:, None] @ v.mT, s)]
        pairs += [(u * sigma[:, None] @ vt, a), (sigma, np.linalg.svdvals(a))]
        for actual, expected in pairs:
            assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)

    def test_donation_is_accepted(self):
        with warnings.catch_warnings(action="error"):
            assert_array_equal(jax.jit(lambda x: x + 1, donate_argnums=0)(jnp.ones(3)), [2, 2, 2])

    def test_memory_analysis_and_serialization(self):
        x = np.eye(64, dtype=np.float32)
        compiled = jax.jit(lambda x: x @ x @ x).lower(x).compile()
        memory = compiled.memory_analysis()
        self.assertEqual((memory.argument_size_in_bytes, memory.output_size_in_bytes), (x.nbytes, x.nbytes))
        self.assertGreaterEqual(memory.temp_size_in_bytes, x.nbytes)
        loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
        assert_array_equal(loaded(2 * x), 8 * x)

    def test_an_error_has_the_source_line(self):
        call = jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct((), np.float32))
        self.assertRaisesRegex(
            jax.errors.JaxRuntimeError, r"(?=.*test_jax.py:\d+).*no_such_target", jax.jit(lambda: call())
        )

    def test_ctrl_c_stops_an_endless_loop(self):
        endless = jax.jit(lambda x: lax.while_loop(lambda i: i != 0, lambda i: i * 3, x))
        endless(0)
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, previous)
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        with self.assertRaises(KeyboardInterrupt):
            timer.start()
            try:
                endless(1)
            finally:
                timer.join()
        self.assertEqual(endless(0), 0)


class Callbacks(unittest.TestCase):
    def test_prints_in_order_from_a_loop(self):
        def count(n):
            lax.fori_loop(0, n, lambda i, _: jax.debug.print("i={}", i, ordered=True), None)
            jax.debug.print("done", ordered=True)

        with contextlib.redirect_stdout(io.StringIO()) as output:
            jax.jit(count)(3)
            jax.effects_barrier()
        self.assertEqual(output.getvalue(), "i=0\ni=1\ni=2\ndone\n")

    def test_pure_callback(self):
        def sort(x):
            return jax.pure_callback(lambda v: (np.sort(v), np.argmax(v)), (x, jnp.int32(0)), -x)

        values, position = jax.jit(sort)(jnp.array([1.0, 3.0, 0.5]))
        self.assertEqual((values.tolist(), position), ([-3, -1, -0.5], 2))

    def test_a_callbacks_error_is_raised(self):
        for function, message in ((lambda x: 1 // 0, "ZeroDivisionError"), (lambda x: np.ones(2), "expected")):
            with self.assertRaisesRegex(jax.errors.JaxRuntimeError, message):
                jax.pure_callback(function, jax.ShapeDtypeStruct((), np.float32), 1.0)


class Platforms(unittest.TestCase):
    def test_the_default_platform_is_unchanged(self):
        self.assertIn("default cpu", python("import jax; print('default', jax.default_backend())", ""))

    def test_alone_it_computes_and_says_what_callbacks_need(self):
        output = python(
            "import jax; print('sum', jax.numpy.arange(4).sum()); jax.jit(lambda: jax.debug.print('x'))()", "ingot"
        )
        self.assertIn("sum 6", output)
        self.assertIn("set JAX_PLATFORMS=ingot,cpu", output)
