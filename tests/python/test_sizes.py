"""Shape-polymorphic exports, and what happens while code is compiled in the background."""

import ctypes
import itertools
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from pathlib import Path
from unittest import mock

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from ingot import _library, _program, _sizes

COMMAND = Path(_library.path()).with_name("ingot")
W = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)


def attend(x, keep):
    scores = jnp.where(keep[:, None, :], jnp.einsum("bqd,bkd->bqk", x @ W, x), -1e9)
    y = jax.nn.softmax(scores) @ x + jnp.arange(x.shape[1])[:, None]
    return y.reshape(-1, 8), y.mean(1), jnp.cumsum(y, 1)[:, -1], y.argmax(1)


def exported(function, *specifications):
    scope = jax.export.SymbolicScope()
    shapes = [
        jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), dtype) for shape, dtype in specifications
    ]
    return jax.export.export(jax.jit(function), platforms=["cpu"])(*shapes)


ATTEND = exported(attend, ("b, s, 8", np.float32), ("b, s", bool))


def inputs(batch, length):
    random = np.random.default_rng(batch * 1000 + length)
    return random.normal(size=(batch, length, 8)).astype(np.float32), random.random((batch, length)) < 0.8


def on_xla(function, *arguments):
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.jit(function)(*arguments)


class SizesTest(unittest.TestCase):
    def assert_close(self, found, wanted):
        for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
            np.testing.assert_allclose(a, np.asarray(b), rtol=1e-4, atol=1e-4, strict=True)

    def test_one_compilation_serves_many_sizes(self):
        program = ingot.compile(ATTEND)
        self.assertEqual(program.parameters[0], (np.float32, (None, None, 8)))
        with mock.patch.object(_program, "from_graph", wraps=_program.from_graph) as exact:
            for batch, length in [(4, 60), (3, 50), (2, 7), (1, 33), (4, 64), (2, 2), (3, 100)]:
                self.assert_close(program(*inputs(batch, length)), on_xla(attend, *inputs(batch, length)))
        self.assertEqual(exact.call_count, 1)

    def test_what_cannot_follow_an_axis_is_specialized(self):
        def awkward(x):
            looped = jax.lax.fori_loop(0, x.shape[0], lambda i, y: y * 0.5 + x[i], x)
            top = jax.lax.top_k(x[:, 0], x.shape[0])[0]
            part = jax.lax.dynamic_slice(x, (jnp.argmax(x[:, 0]), 0), (x.shape[0] // 2, 2))
            bits = jax.random.uniform(jax.random.key(1), x.shape)
            return jnp.sort(x, 0)[::-1], looped, top, part, bits, jnp.linalg.cholesky(x @ x.T + jnp.eye(x.shape[0]))

        program = ingot.compile(exported(awkward, ("n, 3", np.float32)).mlir_module())
        for size in 5, 9, 2, 16:
            x = inputs(1, size)[0][0, :, :3]
            self.assert_close(program(x), on_xla(awkward, x))

    def test_sizes_that_break_the_exports_promises_are_refused(self):
        program = ingot.compile(exported(jnp.add, ("2 * n", np.float32), ("2 * n", np.float32)))
        even, odd = np.ones(4, np.float32), np.ones(5, np.float32)
        self.assert_close(program(even, even), even * 2)
        with self.assertRaisesRegex(ingot.IngotError, "Division had remainder 1"):
            program(odd, odd)
        with self.assertRaisesRegex(ingot.IngotError, "inconsistency"):
            program(even, np.ones(6, np.float32))
        with self.assertRaisesRegex(ingot.IngotError, "input 1 is f64"):
            program(even, np.ones(4))

    def test_a_size_that_recurs_gets_its_own_code(self):
        program = ingot.compile(ATTEND)
        program(*inputs(4, 60))
        arguments = inputs(3, 50)
        first = program(*arguments)
        own = program._program_for(tuple((x.dtype, x.shape) for x in arguments))
        self.assertIsInstance(own, _sizes._Bounded)
        deadline = time.monotonic() + 120
        while not _library.load().ingot_has_own_code(own._handle):
            self.assertLess(time.monotonic(), deadline)
            program(*arguments)
        self.assert_close(program(*arguments), first)

    @unittest.skipUnless(COMMAND.exists(), "the command is not beside the library")
    def test_the_command_takes_sizes_from_its_inputs(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "p.mlir").write_bytes(ATTEND.mlir_module_serialized)
        np.savez(folder / "in.npz", *inputs(2, 5))
        subprocess.run(
            [COMMAND, "run", "p.mlir", "in.npz", "--output-dir", "."], cwd=folder, check=True, capture_output=True
        )
        self.assert_close([np.load(folder / f"{i}.npy") for i in range(4)], on_xla(attend, *inputs(2, 5)))
        refused = subprocess.run(
            [COMMAND, "show", "p.mlir", "--dim", "b=2"], cwd=folder, capture_output=True, text=True
        )
        self.assertIn("needs a size, as in --dim s=1", refused.stderr)

    def run_object(self, path, arguments, sizes, wanted):
        header = path.with_suffix(".h").read_text()
        scratch = np.empty(int(header.split("_SCRATCH_BYTES ")[1].split()[0]) + 64, np.uint8)
        arguments = [*arguments, *(np.array(size, np.int64) for size in sizes)]
        results = [np.zeros_like(x) for x in jax.tree.leaves(wanted)]
        lists = [(ctypes.c_void_p * len(arrays))(*(x.ctypes.data for x in arrays)) for arrays in (arguments, results)]
        aligned = ctypes.c_void_p(scratch.ctypes.data + -scratch.ctypes.data % 64)
        return getattr(ctypes.CDLL(path.with_suffix(".so")), f"{path.name}_run")(*lists, aligned, None), results

    def export(self, name, function, dims):
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / name
        ingot.export(function, path=path, dims=dims)
        subprocess.run(["cc", "-shared", f"{path}.o", "-o", f"{path}.so", "-lm"], check=True)
        return path

    def test_an_object_takes_any_size_in_its_ranges(self):
        path = self.export("ranged", ATTEND, {"b": (1, 4), "s": (2, 40)})
        self.assertIn("f32[b,s,8]", path.with_suffix(".h").read_text())
        for sizes in itertools.product((1, 3, 4), (2, 17, 40)):
            wanted = on_xla(attend, *inputs(*sizes))
            status, results = self.run_object(path, inputs(*sizes), sizes, wanted)
            self.assertEqual(status, 0)
            self.assert_close(results, wanted)
        for sizes in (0, 5), (5, 5), (2, 1), (2, 41), (2, -(2**63)):
            self.assertEqual(self.run_object(path, inputs(2, 5), sizes, wanted)[0], -6)

    def test_an_object_has_a_program_for_each_size_that_needs_one(self):
        sort = exported(jnp.sort, ("n", np.float32))
        path = self.export("sorted", sort, {"n": (1, 6)})
        for size in range(1, 7):
            x = inputs(1, 1)[0][0, 0, :size]
            self.assert_close(self.run_object(path, [x], [size], x)[1], np.sort(x))
        with self.assertRaisesRegex(ingot.IngotError, "more than 64 programs, since .*sort of f32.* cannot follow"):
            self.export("long", sort, {"n": (1, 200)})


class BackgroundTest(unittest.TestCase):
    """Each script ends while LLVM has seconds of work left."""

    def run_script(self, ending):
        start = """
            import os, sys, time, ingot, numpy as np
            lines = ["x0 = f32[64,64] parameter(0)"]
            for i in range(300):
                lines += [f"c{i} = f32[] constant({i + 1})", f"b{i} = f32[64,64] broadcast(c{i}), dimensions={{}}"]
                lines += [f"d{i} = f32[64,64] dot(x{i}, x0), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"]
                lines += [f"e{i} = f32[64,64] add(d{i}, b{i})", f"x{i + 1} = f32[64,64] sine(e{i})"]
            program = ingot.compile("ENTRY main {\\n" + "\\n".join(lines[:-1] + ["ROOT " + lines[-1]]) + "\\n}")
            x = np.eye(64, dtype=np.float32)
            first = program(x)
            def background_ticks():
                others = (task for task in os.listdir("/proc/self/task") if int(task) != os.getpid())
                names = {task: open(f"/proc/self/task/{task}/stat").read().split() for task in others}
                return sum(int(fields[13]) for fields in names.values() if fields[1] == "(ingot-compiler)")
            def heat():
                while background_ticks() < 3:
                    assert (program(x) == first).all()
            heat()
        """
        script = textwrap.dedent(start) + textwrap.dedent(ending)
        done = subprocess.run(
            [sys.executable, "-W", "ignore", "-c", script], capture_output=True, text=True, timeout=300
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_exit(self):
        self.run_script("")

    def test_free(self):
        self.run_script("""
            del program
            ticks = background_ticks()
            time.sleep(1)
            assert background_ticks() <= ticks + 50  # the step that was under way
        """)

    def test_fork(self):
        self.run_script("""
            for _ in range(3):
                if (child := os.fork()) == 0:
                    heat()
                    sys.exit()
                assert os.waitpid(child, 0)[1] == 0
        """)
