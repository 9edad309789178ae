"""JAX on the platform 'ingot', against NumPy and JAX's own CPU platform."""

import concurrent.futures
import contextlib
import functools
import gc
import io
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
import weakref
from unittest import mock

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import io_callback, serialize_executable
from jax.experimental.layout import Format, Layout
from numpy.testing import assert_allclose, assert_array_equal


def python(code, platforms):
    environment = os.environ | {"JAX_PLATFORMS": platforms}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=300)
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

    def test_a_column_major_layout_is_refused(self):
        x = jnp.ones((2, 3))
        self.assertEqual(jax.device_put(x, Format(Layout((0, 1)), x.sharding)).sum(), 6)
        with self.assertRaisesRegex(jax.errors.JaxRuntimeError, r"layout \{0,1\} for f32\[2,3\]"):
            jax.device_put(x, Format(Layout((1, 0)), x.sharding))

    def test_freed_arrays_make_room_for_new_ones(self):
        code = """
import resource, jax.numpy as jnp
for size in (1, 8 << 18): jnp.ones(size).block_until_ready()
jnp.ones(300 << 18).block_until_ready()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (400 << 20),) * 2)
print("made", jnp.ones(500 << 18).size >> 18)
"""
        self.assertIn("made 500", python(code, "ingot"))

    def test_the_device_counts_its_bytes(self):
        def in_use():
            return jax.devices()[0].memory_stats()["bytes_in_use"]

        before = in_use()
        x = jax.device_put(np.ones(1000, np.float32))
        self.assertEqual(in_use(), before + 4000)
        x.delete()
        self.assertEqual(in_use(), before)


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

    def test_what_newer_releases_have_operations_for(self):
        x = np.array([0.5, 3, 8], np.float32)
        assert_allclose([jnp.exp2(x), jnp.log2(x), jnp.polyval(x, x)], [2**x, np.log2(x), np.polyval(x, x)], 1e-6)
        if hasattr(lax, "fma"):
            assert_array_equal([lax.fma(x, x, np.float32(1)), lax.fmuladd(x, x, np.float32(1))], [x * x + 1] * 2)

    def test_stateful_random_numbers_repeat_only_with_a_seed(self):
        def draw(seed):
            with mock.patch.dict(os.environ, INGOT_SEED=seed):
                code = "import jax; print('drew', *(jax.lax.rng_uniform(0.0, 1.0, (3,)) for _ in range(2)))"
                return next(line for line in python(code, "ingot").splitlines() if "drew" in line)

        self.assertEqual(len({draw(""), draw(""), draw("5"), draw("5")}), 3)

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

    def test_an_export_needs_no_python(self):
        a = np.diag(np.arange(40, dtype=np.float32))
        exported = jax.export.export(jax.jit(lambda a: (jnp.linalg.eigvalsh(a), jnp.linalg.eigvals(a))))(a)
        assert_array_equal(ingot.compile(exported.mlir_module_serialized)(a), [np.arange(40)] * 2)

    def test_what_an_executable_tells_and_its_serialization(self):
        x = np.eye(64, dtype=np.float32)
        compiled = jax.jit(lambda x: x @ x @ x).lower(x).compile()
        memory = compiled.memory_analysis()
        self.assertEqual((memory.argument_size_in_bytes, memory.output_size_in_bytes), (x.nbytes, x.nbytes))
        self.assertGreaterEqual(memory.temp_size_in_bytes, x.nbytes)
        self.assertEqual(compiled.as_text().count(" dot("), 2)
        self.assertEqual(compiled.cost_analysis()["flops"], 2 * 2 * 64**3)
        loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled))
        assert_array_equal(loaded(2 * x), 8 * x)

    def test_an_error_has_the_source_line(self):
        call = jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct((), np.float32))
        self.assertRaisesRegex(
            jax.errors.JaxRuntimeError, r"(?=.*test_jax.py:\d+).*no_such_target", jax.jit(lambda: call())
        )


@jax.jit
def endless_unless_zero(x):
    return lax.while_loop(lambda i: i != 0, lambda i: i * 3, x)


class Asynchrony(unittest.TestCase):
    def setUp(self):
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, previous)

    def test_ctrl_c_cancels_a_run_once_nothing_can_use_its_results(self):
        jax.clear_caches()  # a program with a loop that has never run is not expected to be quick
        result = endless_unless_zero(1) + 1
        self.assertFalse(result.is_ready())
        self.assertRaises(KeyboardInterrupt, signal.raise_signal, signal.SIGINT)
        time.sleep(0.8)
        self.assertFalse(result.is_ready())
        del result
        self.assertEqual(endless_unless_zero(0), 0)

    def test_a_second_ctrl_c_cancels_any_run_and_its_failure_reaches_later_results(self):
        jax.clear_caches()
        result = endless_unless_zero(1) + 1
        self.assertRaises(KeyboardInterrupt, signal.raise_signal, signal.SIGINT)
        time.sleep(1.1)
        self.assertRaises(KeyboardInterrupt, signal.raise_signal, signal.SIGINT)
        self.assertRaisesRegex(jax.errors.JaxRuntimeError, "cancelled", np.asarray, result)
        self.assertEqual(endless_unless_zero(0), 0)

    def test_ctrl_c_never_loses_donated_state(self):
        plain = jax.jit(lambda x: jnp.tanh(x @ x), donate_argnums=0)
        logging = jax.jit(lambda x: io_callback(lambda: None, None) or jnp.tanh(x @ x), donate_argnums=0)
        for step, size in ((plain, 4), (plain, 100), (plain, 500), (logging, 4)):  # most end before they return
            x = step(jnp.ones((size, size)))
            for _ in range(5):
                with contextlib.suppress(KeyboardInterrupt):
                    threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGINT)).start()
                    while True:
                        x = step(x)
                        x = step(x)
                self.assertGreater(x[0, 0], 0.9)

    def test_a_handler_of_the_users_cancels_nothing(self):
        def wait_for_signal(x):
            return lax.while_loop(lambda i: io_callback(lambda: time.time() < end, np.True_), lambda i: i, x)

        signals, end = [], time.time() + 1.5
        signal.signal(signal.SIGINT, lambda *_: signals.append(1))
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        self.assertEqual((jax.jit(wait_for_signal)(7), signals), (7, [1]))

    def test_a_forked_child_computes(self):
        code = """
import os, signal, jax, jax.numpy as jnp
f, x = jax.jit(lambda x: (x @ x).sum()), jnp.ones((600, 600))
f(x).block_until_ready()
endless = jax.lax.while_loop(lambda i: i != 0, lambda i: i * 3, 1)
if os.fork() == 0:
    signal.alarm(60)
    print("child", float(f(x)), flush=True)
    endless.block_until_ready()
os.wait()
"""
        printed = python(code, "ingot")
        self.assertIn("child 216000000.0", printed)
        self.assertIn("still being computed when this process was forked", printed)

    def test_ctrl_c_stops_a_loop_that_was_quick_before(self):
        endless_unless_zero(0).block_until_ready()
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        with self.assertRaises(KeyboardInterrupt):
            timer.start()
            try:
                endless_unless_zero(1).block_until_ready()
            finally:
                timer.join()
        self.assertEqual(endless_unless_zero(0), 0)

    def test_the_process_exits_while_a_loop_runs(self):
        loop = "jax.lax.while_loop(lambda i: i != 0, lambda i: i * 3, 1)"
        self.assertIn("started", python(f"import jax; x = {loop}; print('started')", "ingot"))

    def test_threads_share_the_device(self):
        step = jax.jit(lambda x: x + 1, donate_argnums=0)

        def count(size):
            return functools.reduce(lambda x, _: step(x), range(100), jnp.zeros(size))

        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            for result in threads.map(count, (1, 1, 10**6, 1000)):
                assert_array_equal(result, 100)


class Donation(unittest.TestCase):
    def test_an_update_is_in_place(self):
        def step(cache, weights, row):
            return cache.sum(), cache.at[row].set(weights[:100]), weights * 0.5 + 1

        cache, weights = jnp.ones((500, 100)), jnp.ones(50_000)
        compiled = jax.jit(step, donate_argnums=(0, 1)).lower(cache, weights, 7).compile()
        memory = compiled.memory_analysis()
        self.assertEqual(memory.alias_size_in_bytes, 400_000)
        self.assertLess(memory.temp_size_in_bytes, 10_000)
        addresses = [x.unsafe_buffer_pointer() for x in (cache, weights)]
        total, *updated = compiled(cache, weights, 7)
        self.assertEqual([x.unsafe_buffer_pointer() for x in updated], addresses)
        self.assertTrue(cache.is_deleted() and weights.is_deleted())
        self.assertEqual((total, updated[0].sum(), updated[1].sum()), (50_000, 50_000, 75_000))

    def test_results_that_read_their_donors_elsewhere(self):
        functions = [
            lambda x, y: (y, x),
            lambda x, y: (x, x),
            lambda x, y: (x.T, x + y),
            lambda x, y: (y.at[0].set(x[1]), x.at[1].add(y[0])),
            lambda x, y: (x @ y, jnp.roll(x, 1)),
            lambda x, y: lax.fori_loop(0, y[0, 3].astype(int), lambda _, s: (s[1] + 1, s[0][::-1]), (x, y)),
            lambda x, y: (lax.cond(x[0, 0] > 0, lambda: x.at[0].set(0), lambda: y), x + 1),
            lambda x, y: (jnp.sort(y), (x + 1j * y).real),
        ]
        for size, (number, function) in itertools.product((4, 70), enumerate(functions)):
            x, y = np.arange(size * size, dtype=np.float32).reshape(size, size) % 7 + 1, np.tri(size, dtype="f") + 3
            actual = jax.jit(function, donate_argnums=(0, 1), keep_unused=True)(jnp.array(x), jnp.array(y))
            assert_array_equal(actual, jax.jit(function)(x, y), f"function {number}")

    def test_memory_that_is_still_in_use_is_not_overwritten(self):
        mirror = jax.jit(lambda x, y: x + y[::-1], donate_argnums=0)
        x = jnp.arange(1000.0)
        assert_array_equal(mirror(x, x), 999)
        x = jnp.arange(1000.0)
        view = np.asarray(x)
        assert_array_equal(mirror(x, jnp.ones(1000)), np.arange(1000) + 1)
        assert_array_equal(view, np.arange(1000))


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

    def test_a_callback_may_wait_for_a_thread_that_uses_the_device(self):
        def host(a):
            return thread.submit(lambda: np.asarray(double(x))).result(timeout=60) + a

        double = jax.jit(lambda x: x * 2, donate_argnums=0)
        x = jnp.arange(4000.0)
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            assert_array_equal(jax.jit(lambda x: jax.pure_callback(host, x, x) + x)(x), np.arange(4000) * 4)

    def test_a_callback_lives_as_long_as_its_program(self):
        def host(a):
            return np.asarray(a) + 1

        lowered = jax.jit(lambda x, host=host: jax.pure_callback(host, x, x)).lower(np.float32(1))
        program, alive = ingot.compile(lowered.as_text()), weakref.ref(host)
        del lowered, host
        jax.clear_caches()
        gc.collect()
        self.assertEqual(program(1), 2)
        del program
        gc.collect()
        self.assertIsNone(alive())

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
