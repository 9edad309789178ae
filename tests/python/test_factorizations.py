"""Factorizations in each regime: in lanes, by rows, in blocks, and by LAPACK."""

import unittest

import jax
import numpy as np
from factorizations import check_factorizations, check_solves
from jax import lax


def one_by_one(function):
    return jax.jit(lambda *arrays: lax.map(lambda each: function(*each), arrays))


def in_calls(function):
    """Each matrix then has all the threads."""
    compiled = jax.jit(function)
    return lambda *arrays: [np.stack(x) for x in zip(*map(compiled, *arrays), strict=True)]


class Regimes(unittest.TestCase):
    def test_small_matrices_side_by_side(self):
        for m, n, dtype in ((2, 2, np.float32), (6, 6, np.float32), (5, 5, np.complex128), (7, 3, np.float64), (3, 5, np.complex64)):
            check_factorizations(self, m, n, dtype, jax.jit)
        check_solves(self, 7, 3, np.float32, jax.jit, 21)
        check_solves(self, 6, 1, np.complex128, jax.jit, 21)

    def test_one_matrix_by_rows(self):
        for m, n, dtype in ((1, 1, np.complex64), (3, 3, np.float64), (23, 23, np.float32), (17, 17, np.complex128), (70, 9, np.float32), (5, 20, np.complex64)):
            check_factorizations(self, m, n, dtype, one_by_one)
        for n, columns, dtype in ((5, 1, np.float32), (13, 2, np.complex64), (16, 70, np.float64), (29, 1, np.float64)):
            check_solves(self, n, columns, dtype, one_by_one)

    def test_matrices_in_blocks(self):
        for m, n, dtype in ((75, 75, np.float32), (49, 49, np.complex128), (130, 35, np.float64), (37, 90, np.complex64)):
            check_factorizations(self, m, n, dtype, one_by_one)
        for n, columns, dtype in ((64, 5, np.float32), (101, 37, np.complex64)):
            check_solves(self, n, columns, dtype, one_by_one)

    def test_matrices_that_threads_share(self):
        check_factorizations(self, 190, 190, np.float64, in_calls, kinds=("random", "graded upward"))
        check_solves(self, 300, 130, np.float64, in_calls, 2)
