"""Factorizations by a thread for each matrix, and by a group."""

import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from simulated import Simulated, compiled, normal, text_of

sys.path.append(str(Path(__file__).parents[2] / "python"))
from factorizations import check_factorizations, check_solves


def on_cuda(function):
    return lambda *arguments: compiled(text_of(function, arguments), "cuda")(*arguments)


class Factorizations(Simulated):
    def test_each_kind(self):
        for m, n, dtype in ((2, 2, np.float64), (7, 7, np.float32), (5, 5, np.complex64), (9, 6, np.float32)):
            check_factorizations(self, m, n, dtype, on_cuda, kinds=("random", "graded rows", "lower triangle"))
        check_solves(self, 9, 2, np.float32, on_cuda)

    def test_a_large_batch_has_a_thread_for_each(self):
        self.check(jnp.linalg.eigvalsh, [normal(3000, 3, 3)], 1e-5, "a thread for each matrix, not")

    def test_one_matrix_has_a_group(self):
        self.check(jnp.linalg.svdvals, [normal(20, 12)], 1e-5, "a group for each matrix")
