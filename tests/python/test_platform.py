"""What JAX offers on its CPU platform besides computing: foreign calls, memory, tools and several devices."""

import ctypes
import gc
import gzip
import json
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.buffer_callback import buffer_callback
from numpy.testing import assert_allclose, assert_array_equal
from test_jax import python

X = np.arange(6, dtype=np.float32).reshape(2, 3)
LIKE = jax.ShapeDtypeStruct(X.shape, X.dtype)


class ForeignCalls(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(__file__).with_name("handlers.cc")
            flags = ["-std=c++17", "-shared", "-fPIC", "-w", "-I", jax.ffi.include_dir()]
            subprocess.run(["c++", *flags, source, "-o", f"{folder}/handlers.so"], check=True)
            library = ctypes.CDLL(f"{folder}/handlers.so")
        capsule = jax.ffi.pycapsule
        jax.ffi.register_ffi_target("number", capsule(library.number), platform="cpu")
        jax.ffi.register_ffi_target("increment", capsule(library.increment), platform="ingot")
        type_id = ctypes.c_void_p.in_dll(library, "counter_id").value
        type_info = ctypes.addressof(ctypes.c_char.in_dll(library, "counter_info"))
        jax.ffi.register_ffi_type("counter", {"type_id": capsule(type_id), "type_info": capsule(type_info)}, "ingot")
        cls.ended = ctypes.POINTER(ctypes.c_int).in_dll(library, "ended_counters").contents
        stages = {"instantiate": capsule(library.start), "execute": capsule(library.count)}
        jax.ffi.register_ffi_target("count", stages, platform="ingot")

    def number(self, word="fine", **layouts):
        settings = {"scale": np.float32(10), "terms": np.array([2, 2], np.int32), "more": {"base": -7, "flag": True}}
        return jax.jit(lambda x: jax.ffi.ffi_call("number", LIKE, **layouts)(x, word=word, **settings))

    def test_a_handler_for_the_cpu_gets_its_attributes_and_layouts(self):
        assert_array_equal(self.number()(X), 11 * X - 2)
        for layouts in ({}, {"input_layouts": [(1, 0)]}, {"output_layouts": (1, 0)}):
            ours = self.number(**layouts)(X)
            self.assertEqual(ours.device.platform, "ingot")
            assert_array_equal(ours, self.number(**layouts)(jax.device_put(X, jax.devices("cpu")[0])))

    def test_a_handlers_error_is_raised(self):
        with self.assertRaisesRegex(jax.errors.JaxRuntimeError, "INVALID_ARGUMENT.*not fine"):
            self.number("odd")(X).block_until_ready()

    def test_an_alias_is_in_place_and_a_future_is_awaited(self):
        x = jnp.asarray(X)
        result = jax.jit(jax.ffi.ffi_call("increment", LIKE, input_output_aliases={0: 0}))(x)
        assert_array_equal(result, X + (X == 0))
        assert_array_equal(x, X)

    def test_state_lasts_as_long_as_the_program(self):
        call = jax.ffi.ffi_call("count", jax.ShapeDtypeStruct((), np.float32), has_side_effect=True)
        count = jax.jit(lambda: call(first=np.float32(5)))
        self.assertEqual([float(count()) for _ in range(3)], [5, 6, 7])
        self.assertEqual(self.ended.value, 0)
        jax.effects_barrier()
        jax.clear_caches()
        gc.collect()
        self.assertEqual(self.ended.value, 1)

    def test_a_buffer_callback_writes_the_result(self):
        def negate(_, out, x):
            np.negative(x, out=np.asarray(out))

        assert_array_equal(jax.jit(lambda x: buffer_callback(negate, LIKE)(x + 1))(X), -1 - X)

    def test_what_is_meant_for_the_cpu_runs(self):
        exported = jax.export.export(jax.jit(lambda x: jnp.linalg.inv(x[:, :2])), platforms=["cpu"])(X)
        assert_allclose(exported.call(X), np.linalg.inv(X[:, :2]), rtol=1e-6, atol=1e-6)
        assert_array_equal(jax.jit(lambda x: lax.platform_dependent(x, cpu=jnp.negative, tpu=jnp.abs))(X), -X)


class Memory(unittest.TestCase):
    def test_a_result_has_the_kind_that_it_asks_for(self):
        parked = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
        result = jax.jit(lambda x: x + 1, out_shardings=parked)(X)
        self.assertEqual(result.sharding.memory_kind, "pinned_host")
        assert_array_equal(jax.device_put(result, parked.with_memory_kind("device")), X + 1)

    def test_dlpack_copies_nothing_and_donation_spares_the_lender(self):
        x = jnp.arange(4096.0)
        lent = np.from_dlpack(x)
        self.assertEqual(lent.ctypes.data, x.unsafe_buffer_pointer())
        borrowed = jnp.from_dlpack(x)
        self.assertEqual((borrowed.device, borrowed.unsafe_buffer_pointer()), (x.device, lent.ctypes.data))
        step = jax.jit(lambda x: x + 1, donate_argnums=0)
        for donor in (borrowed, x):
            assert_array_equal(step(donor), np.arange(4096) + 1)
        assert_array_equal(lent, np.arange(4096))
        assert_array_equal(jnp.from_dlpack(X.T), X.T)


class Tools(unittest.TestCase):
    def test_a_trace_shows_kernels_with_their_lines(self):
        function = jax.jit(lambda x: jnp.tanh(x @ x))
        x = jnp.ones((128, 128))
        with tempfile.TemporaryDirectory() as folder:
            with jax.profiler.trace(folder):
                assert_array_equal(function(x), 1)
            (file,) = Path(folder).rglob("*.trace.json.gz")
            events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
        kernels = [event for event in events if "dot" in event.get("args", {}).get("operations", "")]
        self.assertIn("test_platform.py:", kernels[0]["args"]["source"])
        self.assertGreater(kernels[0]["dur"], 0)

    def test_memory_profile_costs_and_formats(self):
        lowered = jax.jit(lambda x: x @ x.T).lower(np.ones((64, 32), np.float32))
        self.assertEqual(lowered.cost_analysis()["flops"], 2 * 64 * 64 * 32)
        self.assertEqual(lowered.compile().output_formats.layout.major_to_minor, (0, 1))
        self.assertIn(b"executable", gzip.decompress(jax.profiler.device_memory_profile()))

    def test_a_second_process_finds_the_program_in_jaxs_cache(self):
        with tempfile.TemporaryDirectory() as folder:
            code = textwrap.dedent(f"""
                import jax
                jax.config.update("jax_compilation_cache_dir", "{folder}")
                jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
                jax.monitoring.register_event_listener(lambda event, **_: print(event))
                print(jax.jit(lambda x: x * 3)(14))""")
            first, second = (python(code, "ingot") for _ in range(2))
        self.assertNotIn("cache_hits", first)
        self.assertRegex(second, "cache_hits\n42")


class Devices(unittest.TestCase):
    def output(self, code):
        head = "import jax, jax.numpy as jnp\njax.config.update('jax_num_cpu_devices', 4)\n"
        head += "jax.set_mesh(jax.make_mesh((2, 2), ('x', 'y'), axis_types=(jax.sharding.AxisType.Explicit,) * 2))\n"
        return python(head + textwrap.dedent(code), "ingot,cpu")

    def test_a_partitioned_callback_sees_each_shard(self):
        found = self.output("""
            seen = []
            watch = jax.jit(lambda x: jax.debug.callback(lambda x: seen.append(x.tolist()), x, partitioned=True))
            watch(jax.device_put(jnp.arange(8), jax.P(("x", "y"))))
            print(sorted(seen))""")
        self.assertIn("[[0, 1], [2, 3], [4, 5], [6, 7]]", found)

    def test_a_callback_does_not_see_the_callers_mesh(self):
        found = self.output("""
            each = lambda x: jax.pure_callback(lambda x: x + 1, jax.ShapeDtypeStruct.like(x), x)
            x = jax.device_put(jnp.arange(4), jax.P("x"))
            print(jax.shard_map(each, out_specs=jax.P("x"), check_vma=False)(x))""")
        self.assertIn("[1 2 3 4]", found)

    def test_the_terms_of_an_unreduced_array_sum_to_it(self):
        found = self.output("""
            terms = jax.P("y", unreduced={"x"})
            x = jax.device_put(jnp.arange(8).reshape(2, 4), jax.P("x", "y"))
            sums = jax.jit(lambda x: jax.lax.reduce_sum(x, [0], out_sharding=terms))(x)
            doubled = jax.jit(jax.shard_map(lambda x: x + x, in_specs=terms, out_specs=terms))(sums)
            firsts = [shard.data.tolist()[0] for shard in sums.addressable_shards]
            print(jax.sharding.reshard(doubled, jax.P()), sum(firsts))""")
        self.assertIn("[ 8 12 16 20] 12", found)


class Survival(unittest.TestCase):
    def test_no_attribute_of_jaxlibs_objects_aborts(self):
        """jaxlib ends the process if certain PJRT calls fail."""
        code = """if True:
            import contextlib, jax
            x = jax.numpy.arange(4.0)
            compiled = jax.jit(jax.numpy.sin).lower(x).compile()
            subjects = x.device.client, x.device, x.device.default_memory(), compiled.runtime_executable(), x
            for subject in subjects:
                for name in dir(subject):
                    with contextlib.suppress(Exception):
                        name.startswith("__") or getattr(x + 1 if subject is x else subject, name)()  # `delete` is one
            print("survived")"""
        self.assertIn("survived", python(code, "ingot").splitlines())


class RaggedDot(unittest.TestCase):
    def test_each_mode_matches_jax(self):
        rng = np.random.default_rng(0)
        for left, right, sizes, numbers in [
            ((7, 4), (3, 4, 5), [2, 0, 4], ((([1], [1]), ([], [])), [0], [0])),
            ((3, 7), (7, 5), [2, 1, 3], ((([1], [0]), ([], [])), [1], [])),
            ((2, 7, 4), (3, 2, 4, 5), [[2, 0, 4], [1, 5, 1]], ((([2], [2]), ([0], [1])), [1], [0])),
            ((2, 3, 7), (2, 7, 5), [[2, 4], [0, 7]], ((([2], [1]), ([0], [0])), [2], [])),
        ]:
            arrays = *(rng.normal(size=shape).astype(np.float32) for shape in (left, right)), np.int32(sizes)
            dimensions = lax.RaggedDotDimensionNumbers(*numbers)
            function = jax.jit(lambda *x, dimensions=dimensions: lax.ragged_dot_general(*x, dimensions))
            text = function.trace(*arrays).lower(lowering_platforms=("tpu",)).as_text()
            self.assertIn("chlo.ragged_dot", text)
            assert_allclose(ingot.compile(text)(*arrays), function(*arrays), atol=1e-5)
