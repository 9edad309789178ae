"""Factorizations in each regime: in lanes, by rows, in blocks, and by LAPACK."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import ingot
import jax
import jax.numpy as jnp
import numpy as np
from factorizations import check_factorizations, check_solves, gaussian
from jax import lax
from linked import run_linked
from numpy.testing import assert_allclose, assert_array_equal

COMMAND = Path(os.environ["INGOT_LIBRARY"]).with_name("ingot")


def text_for_cpu(function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=("cpu",)).as_text()


def through_lapack_calls(**environment):
    def compile_batched(function):
        def run(*arguments):
            with mock.patch.dict(os.environ, environment):
                return ingot.compile(text_for_cpu(function, *arguments))(*arguments)

        return run

    return compile_batched


def one_by_one(function):
    return jax.jit(lambda *arrays: lax.map(lambda each: function(*each), arrays))


def in_calls(function):
    """Each matrix then has all the threads."""
    compiled = jax.jit(function)
    return lambda *arrays: [np.stack(x) for x in zip(*map(compiled, *arrays), strict=True)]


class Regimes(unittest.TestCase):
    def test_small_matrices_side_by_side(self):
        for m, n, dtype in (
            (2, 2, np.float32),
            (6, 6, np.float32),
            (5, 5, np.complex128),
            (7, 3, np.float64),
            (3, 5, np.complex64),
        ):
            check_factorizations(self, m, n, dtype, jax.jit)
        check_solves(self, 7, 3, np.float32, jax.jit, 21)
        check_solves(self, 6, 1, np.complex128, jax.jit, 21)

    def test_one_matrix_by_rows(self):
        for m, n, dtype in (
            (1, 1, np.complex64),
            (3, 3, np.float64),
            (23, 23, np.float32),
            (17, 17, np.complex128),
            (70, 9, np.float32),
            (5, 20, np.complex64),
        ):
            check_factorizations(self, m, n, dtype, one_by_one)
        for n, columns, dtype in ((5, 1, np.float32), (13, 2, np.complex64), (16, 70, np.float64), (29, 1, np.float64)):
            check_solves(self, n, columns, dtype, one_by_one)

    def test_matrices_in_blocks(self):
        for m, n, dtype in (
            (75, 75, np.float32),
            (49, 49, np.complex128),
            (130, 35, np.float64),
            (37, 90, np.complex64),
        ):
            check_factorizations(self, m, n, dtype, one_by_one)
        for n, columns, dtype in ((64, 5, np.float32), (101, 37, np.complex64)):
            check_solves(self, n, columns, dtype, one_by_one)

    def test_matrices_that_threads_share(self):
        check_factorizations(self, 190, 190, np.float64, in_calls, kinds=("random", "graded upward"))
        check_solves(self, 300, 130, np.float64, in_calls, 2)

    @unittest.skipUnless(importlib.util.find_spec("scipy_openblas32"), "scipy-openblas32 is not installed")
    def test_the_largest_go_to_lapack_if_there_is_one(self):
        code = """
import jax, jax.numpy as jnp, numpy as np
for dtype in (np.float32, np.complex64):
    a = np.random.default_rng(0).normal(size=(620, 620, 2)).astype(np.float32).view(np.complex64)[..., 0]
    a = a if dtype == np.complex64 else a.real
    h = a + a.conj().T
    (w, v), (u, s, vh), (t, z) = jax.device_get((jnp.linalg.eigh(h), jnp.linalg.svd(a), jax.lax.linalg.schur(a)))
    for product, whole in ((v * w @ v.conj().T, h), (u * s @ vh, a), (z @ t @ z.conj().T, a)):
        assert np.abs(product - whole).max() < 1e-3
print("scipy_openblas32" in open("/proc/self/maps").read())
"""
        for setting, is_loaded in (({}, "True"), ({"INGOT_LAPACK": "off"}, "False")):
            environment = {key: value for key, value in os.environ.items() if key != "INGOT_LAPACK"} | setting
            done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
            self.assertEqual(done.stdout.strip(), is_loaded, done.stderr)

    def test_bits_do_not_depend_on_threads(self):
        def function(a):
            return jax.tree.leaves([f(a) for f in (jnp.linalg.svd, jnp.linalg.eigh, jnp.linalg.inv, jnp.linalg.qr)])

        a = gaussian(np.random.default_rng(0), np.float64, 330, 330).astype(np.float32)
        alone, shared = (through_lapack_calls(INGOT_THREADS=count)(function)(a) for count in ("1", "5"))
        for x, y in zip(alone, shared, strict=True):
            assert_array_equal(x, y)

    def test_other_instruction_sets(self):
        for cpu in ("haswell", "x86-64") if os.uname().machine == "x86_64" else ():
            with tempfile.NamedTemporaryFile("w") as machine:
                print(f'{{"cpu": "{cpu}"}}', file=machine, flush=True)
                for n, dtype in ((5, np.float32), (37, np.float64)):
                    check_factorizations(self, n, n, dtype, through_lapack_calls(INGOT_MACHINE=machine.name))
                    check_solves(self, n + 4, 1, dtype, through_lapack_calls(INGOT_MACHINE=machine.name))

    def test_the_interpreter(self):
        for m, n, dtype in ((1, 1, np.float32), (9, 9, np.float64), (6, 6, np.complex128), (4, 7, np.complex64)):
            check_factorizations(self, m, n, dtype, through_lapack_calls(INGOT_BACKEND="interpreter"))
            check_solves(self, m, 2, dtype, through_lapack_calls(INGOT_BACKEND="interpreter"))


class InPrograms(unittest.TestCase):
    def check(self, function, *arguments, tolerance=1e-4):
        found = jax.tree.leaves(jax.jit(function)(*arguments))
        with jax.default_device(jax.devices("cpu")[0]):
            expected = jax.tree.leaves(jax.jit(function)(*arguments))
        for x, y in zip(found, expected, strict=True):
            assert_allclose(x, y, rtol=tolerance, atol=tolerance)

    def test_a_program_for_xlas_cpu_runs_and_links_with_libm_alone(self):
        def function(a, b):
            w, v = jnp.linalg.eigh(a)
            u, s, vh = jnp.linalg.svd(a)
            t, z = lax.linalg.schur(a)
            roots, vectors = jnp.linalg.eig(a)
            return (
                jnp.linalg.solve(a, b),
                v * jnp.abs(w) @ v.T,
                u @ vh,
                s,
                z @ t @ z.T,
                jnp.abs(vectors) @ jnp.abs(roots),
            )

        arguments = [x.astype(np.float32) for x in gaussian(np.random.default_rng(0), np.float32, 2, 50, 50)]
        with jax.default_device(jax.devices("cpu")[0]):
            expected = [np.asarray(x) for x in function(*arguments)]
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "p.mlir").write_text(
            jax.export.export(jax.jit(function), platforms=["cpu"])(*arguments).mlir_module()
        )
        np.savez(folder / "in.npz", *arguments)
        for words in (["run", "p.mlir", "in.npz", "--output-dir", ".", "--verify"], ["compile", "p.mlir", "-o", "p"]):
            subprocess.run([COMMAND, *words], cwd=folder, check=True, capture_output=True)
        for i, linked in enumerate(run_linked(folder / "p", arguments, expected)):
            assert_allclose([linked, np.load(folder / f"{i}.npy")], [expected[i]] * 2, rtol=1e-3, atol=1e-3)

    def test_xlas_own_text_of_the_calls(self):
        a = np.float32([[4, 1], [1, 3]])
        with jax.default_device(jax.devices("cpu")[0]):
            text = jax.jit(jnp.linalg.eigvalsh).lower(a).as_text("hlo")
        assert_allclose(ingot.compile(text)(a), np.linalg.eigvalsh(a), rtol=1e-6)

    def test_conventions_are_lapacks(self):
        def function(a, c):
            packed, taus = jnp.linalg.qr(a, mode="raw")
            sides = [(c, True), (c.T, False)]
            products = [
                lax.linalg.ormqr(packed.T, taus, x, left=left, transpose=t) for x, left in sides for t in (False, True)
            ]
            return (
                packed,
                taus,
                products,
                lax.linalg.hessenberg(a),
                lax.linalg.tridiagonal(a, lower=False),
                lax.linalg.lu(a),
            )

        for dtype in (np.float32, np.complex64):
            a, c = (gaussian(np.random.default_rng(0), dtype, 7, columns).astype(dtype) for columns in (7, 3))
            self.check(function, a, c)
            for x, y in zip(through_lapack_calls()(function)(a, c), jax.tree.leaves(function(a, c)), strict=True):
                assert_allclose(x, y, atol=1e-4)

    def test_empty_matrices(self):
        for shape in ((0, 3), (3, 0), (0, 0), (0, 2, 2)):
            self.check(
                lambda a: (jnp.linalg.qr(a, "complete"), jnp.linalg.svd(a), lax.linalg.lu(a)),
                np.zeros(shape, np.float32),
            )

    def test_narrow_floats_and_subsets(self):
        a = np.diag(np.arange(6, dtype=np.float32))
        assert_array_equal(lax.linalg.eigh(a, subset_by_index=(1, 3))[1], [1, 2])
        assert_array_equal(lax.linalg.svd(a, full_matrices=False, compute_uv=False, subset_by_index=(0, 2)), [5, 4])
        narrow = "ENTRY e { a = bf16[6,6] parameter(0) ROOT r = (bf16[6], bf16[6,6]) eigh(a), lower=true }"
        assert_array_equal(ingot.compile(narrow)(a.astype(jnp.bfloat16))[0].astype(np.float32), np.arange(6))

    def test_in_a_batch_of_loops(self):
        def step(_, x):
            w, v = jnp.linalg.eigh(x)
            return jnp.linalg.inv(v * jnp.abs(w) @ v.T + jnp.eye(len(x))) + x / 2

        for n in (3, 6):
            a = gaussian(np.random.default_rng(0), np.float32, 64, n, n).astype(np.float32)
            self.check(jax.vmap(lambda x: lax.fori_loop(0, 9, step, x)), a + a.mT)
