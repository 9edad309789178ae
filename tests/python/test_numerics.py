"""Inputs on which a plausible algorithm gives a wrong number, against NumPy and SciPy in higher precision."""

import itertools
import unittest

import ingot
import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.special
from jax import lax
from numpy.testing import assert_allclose, assert_array_equal

BF16 = jnp.bfloat16


def random(seed, *shape, dtype=np.float32, low=-1, high=1):
    rng = np.random.default_rng(seed)
    values = rng.uniform(low, high, shape)
    return (values + 1j * rng.uniform(low, high, shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def wide(a):
    a = np.asarray(a)
    return a.astype(np.complex128 if a.dtype.kind == "c" else np.float64)


def adjoint(a):
    return np.conj(a).mT


class Factorizations(unittest.TestCase):
    def test_rank_deficient_matrices(self):
        @jax.jit
        def factor(a):
            square = a @ jnp.conj(a).mT
            return jnp.linalg.qr(a), jnp.linalg.svd(a, full_matrices=False), square, jnp.linalg.eigh(square)

        for (m, n), dtype in [((30, 23), np.float32), ((9, 31), np.float32), ((25, 25), np.complex64)]:
            a = random(1, 40, m, 1, dtype=dtype).repeat(n, 2)
            a[1], a[2], a[3] = 0, a[2] * 1e-19, random(2, m, 3, dtype=dtype) @ random(3, 3, n, dtype=dtype)
            (q, r), (u, s, vh), square, (w, v) = jax.tree.map(wide, factor(a))
            for product, whole in ((q @ r, a), (u * s[:, None] @ vh, a), (v * w[:, None] @ adjoint(v), square)):
                size = np.abs(whole).max((1, 2), keepdims=True) + 1e-37
                assert_allclose(product / size, whole / size, atol=1e-4, err_msg=f"{m} by {n}")
            for basis in (q, u, adjoint(vh), v):
                assert_allclose(adjoint(basis) @ basis - np.eye(basis.shape[2]), 0, atol=1e-4)

    def test_small_values_of_graded_matrices(self):
        for n, dtype in itertools.product((7, 45), (np.float32, np.complex64)):  # by rows, and in blocks
            mix = random(n, n, n, dtype=dtype)
            core = np.eye(n) + mix @ adjoint(mix) / n
            units = np.random.default_rng(0).permutation(np.logspace(0, -6, n))
            both = (core * np.outer(units, units)).astype(dtype)
            inverse = np.linalg.inv(wide(both) / np.outer(units, units)) / np.outer(units, units)
            expected = np.where(
                np.arange(n) < n / 2, 1 / np.linalg.eigvalsh(inverse)[::-1], np.linalg.eigvalsh(wide(both))
            )
            assert_allclose(jnp.linalg.eigvalsh(both), expected, rtol=1e-3, err_msg=f"order {n}")
            tall = np.concatenate([core, mix[:3]])
            for a in (tall * units**2, (tall * units**2).T, core * units[:, None] ** 2):
                a = a.astype(dtype)
                assert_allclose(jnp.linalg.svdvals(a), np.linalg.svdvals(wide(a)), rtol=2e-3, err_msg=f"{a.shape}")
                u, s, vh = map(wide, jnp.linalg.svd(a))
                assert_allclose(u[:, :n] * s @ vh[:n], a, atol=1e-5)

    def test_values_near_overflow_and_underflow(self):
        a = random(4, 6, 6)
        a += a.T
        for scale in (np.float32(1e37), np.float32(1e-36)):
            assert_allclose(wide(jnp.linalg.eigvalsh(a * scale)) / scale, np.linalg.eigvalsh(a), atol=1e-5)
            assert_allclose(wide(jnp.linalg.svdvals(a * scale)) / scale, np.linalg.svdvals(a), atol=1e-5)

    def test_tridiagonal_systems_are_pivoted(self):
        for n, dtype in ((1, np.float32), (2, np.float32), (50, np.float32), (12, np.complex64)):
            below, above = random(6, 2, 3, n, dtype=dtype, low=0.9, high=1.1)
            diagonal = random(7, 3, n, dtype=dtype) * np.array([[1e-7], [0 if n > 1 else 1], [5]], dtype)
            dense = np.stack(
                [
                    np.diag(d) + np.diag(x[1:], -1) + np.diag(y[:-1], 1)
                    for x, d, y in zip(below, diagonal, above, strict=True)
                ]
            )
            x = random(8, 3, n, 2, dtype=dtype, low=1, high=2)
            assert_allclose(lax.linalg.tridiagonal_solve(below, diagonal, above, dense @ x), x, rtol=1e-3)

    def test_an_infinite_pivot_gives_a_zero(self):
        for n, lower, dtype in (
            (7, True, np.float32),
            (70, False, np.float32),
            (600, True, np.float32),
            (9, False, np.complex64),
        ):
            a = random(9, n, n, dtype=dtype) / n + np.eye(n, dtype=dtype)
            b = random(10, n, 3, dtype=dtype)
            huge = wide(a)
            for place in (2, n - 3):
                a[place, place], huge[place, place] = np.inf, 1e100
            expected = scipy.linalg.solve_triangular(huge, b, lower=lower)
            assert_allclose(jax.scipy.linalg.solve_triangular(a, b, lower=lower), expected, atol=1e-5)

    def test_sparse_solve(self):
        from jax.experimental.sparse.linalg import spsolve

        a = scipy.sparse.diags_array([[1, 2, 3], [9, 8, 7, 6]], offsets=[1, 0], format="csr", dtype=np.float32)
        b = random(11, 4)
        assert_allclose(a @ np.asarray(jax.jit(spsolve)(a.data, a.indices, a.indptr, b)), b, rtol=1e-5)


class Fourier(unittest.TestCase):
    def test_lengths_with_large_factors_and_long_tables(self):
        # Rader's method, Bluestein's with short and long tables, and twiddles that the program computes.
        for shape in ((17, 542), (16, 3 * 263), (20, 53), (3, 8209), (2, 131 * 137), (40022,), (70000,)):
            z = random(12, *shape, dtype=np.complex64)
            half = z[..., : shape[-1] // 2 + 1]
            for name, x, size in (("fft", z, ()), ("ifft", z, ()), ("rfft", z.real, ()), ("irfft", half, shape[-1:])):
                expected = getattr(np.fft, name)(wide(x), *size)
                error = np.abs(wide(getattr(jnp.fft, name)(x, *size)) - expected).max()
                self.assertLess(error, 1e-6 * np.abs(expected).max(), (name, shape))


class Accumulation(unittest.TestCase):
    def test_running_logsumexp(self):
        for dtype, shape, axis, reverse, tolerance in [
            (BF16, (3, 3000), 1, False, 5e-3),
            (np.float16, (5000, 20), 0, True, 1e-3),
            (np.float32, (300_001,), 0, True, 1e-6),
            (np.float32, (2, 70_000, 3), 1, False, 1e-6),
        ]:
            x = (random(12, *shape) + 100).astype(dtype)
            flip = (lambda a, axis=axis: np.flip(a, axis)) if reverse else (lambda a: a)
            expected = flip(np.logaddexp.accumulate(flip(wide(x)), axis))
            assert_allclose(wide(lax.cumlogsumexp(x, axis, reverse)), expected, rtol=tolerance)

    def test_reductions_with_a_function_of_the_users(self):
        x = random(13, 2, 400_003) + 100
        for dtype, tolerance in ((np.float32, 1e-6), (BF16, 5e-3)):
            total = lax.reduce(x.astype(dtype), np.array(-np.inf, dtype), jnp.logaddexp, (1,))
            assert_allclose(wide(total), scipy.special.logsumexp(wide(x.astype(dtype)), 1), rtol=tolerance)
        # Not associative, so only right from left to right.
        x = random(14, 1000)
        assert_allclose(lax.reduce(x, np.float32(0), lambda a, b: a + jnp.exp(b), (0,)), np.exp(x).sum(), rtol=1e-5)

    def test_products_overflow_only_where_they_do_in_order(self):
        for dtype, shape, axis in ((np.float32, (20_000,), 0), (BF16, (3000, 9), 0), (np.complex64, (2, 30_000), 1)):
            x = random(15, *shape, dtype=dtype, low=1.1, high=1.5)
            np.moveaxis(x, axis, 0)[9] = 0
            assert_allclose(wide(jnp.cumprod(x, axis)), np.cumprod(wide(x), axis), rtol=1e-2)
            assert_array_equal(jnp.prod(x, axis), 0)
        swings = np.tile(np.float32([2.0**100, 2.0**-100]), 5000)
        assert_array_equal(jnp.cumprod(swings), np.cumprod(swings))
        self.assertEqual(jnp.prod(swings), 1)

    def test_scatters_into_narrow_floats_lose_no_update(self):
        for dtype, shape, count in [(BF16, (5,), 4000), (np.float16, (2_000_000,), 9000), (BF16, (20_000, 24), 900)]:
            places = np.random.default_rng(16).choice([0, 3, 4, shape[0] - 1, shape[0] + 5], count)
            amounts = random(17, count, *shape[1:], low=0.5, high=1.5).astype(dtype)
            base = random(18, *shape).astype(dtype)
            expected = wide(base)
            np.add.at(expected, places[places < shape[0]], wide(amounts)[places < shape[0]])
            assert_allclose(wide(jnp.asarray(base).at[places].add(amounts, mode="drop")), expected, rtol=5e-3)

    def test_a_long_sum_of_an_array_that_is_never_stored(self):
        x, y = np.full(300_000, 0.1, np.float32), random(19, 1024, low=1, high=2)
        assert_allclose(jax.jit(lambda x, y: (x[:, None] * y).sum(0))(x, y), wide(x).sum() * y, rtol=1e-5)


class Functions(unittest.TestCase):
    def test_polygamma_underflows_at_the_largest_order(self):
        with jax.enable_x64():
            largest = np.full(2, np.finfo(np.float64).max)
            assert_allclose(jax.jit(jax.lax.polygamma)(largest, largest), [0, 0])

    def test_polygamma_of_high_order(self):
        n = np.array([3, 60, 170, 171, 172, 300, 2001], np.float32)
        x = (n / np.e * 1.01).astype(np.float32)
        terms = np.exp(scipy.special.gammaln(wide(n) + 1) - (wide(n) + 1) * np.log(x + np.arange(9000.0)[:, None]))
        exported = jax.export.export(jax.jit(lax.polygamma))(n, x).mlir_module_serialized
        for polygamma in (lax.polygamma, ingot.compile(exported)):
            assert_allclose(polygamma(n, x), -((-1) ** n) * terms.sum(0), rtol=1e-6)
        beyond = lax.polygamma(np.float32([200, 201, 200, 200, 500]), np.float32([1, 1, 1e4, -2.25, -0.75]))
        assert_array_equal(beyond, [-np.inf, np.inf, 0, np.inf, -np.inf])

    def test_complex_powers_of_infinity_and_zero(self):
        bases = np.array([np.inf, np.inf, np.inf, np.inf, complex(2, -np.inf), 0], np.complex64)
        powers = np.asarray(lax.pow(bases, np.array([1, 2, 0.5, -1, 1, -2], np.complex64)))
        assert_array_equal(powers.real, [np.inf, np.inf, np.inf, 0, 2, np.inf])
        assert_array_equal(powers.imag, [0, 0, 0, 0, -np.inf, 0])

    def test_a_products_algorithm_and_a_functions_accuracy(self):
        a = random(20, 8, 8)
        rounded = wide(a.astype(BF16))
        product = lax.dot(a, a, precision=lax.DotAlgorithmPreset.BF16_BF16_F32)
        assert_allclose(product, rounded @ rounded, atol=1e-6)
        x = random(21, 10_000) * 3
        for accuracy in (lax.AccuracyMode.HIGHEST, lax.Tolerance(ulps=1)):
            assert_array_equal(lax.tan(x, accuracy=accuracy), np.tan(wide(x)).astype(np.float32))
