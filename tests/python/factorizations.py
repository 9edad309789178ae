"""Checks of each factorization by its residual and its orthogonality, on the kinds of matrix that are hard for it."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jax import lax
from numpy.testing import assert_array_equal


def wide(a):
    a = np.asarray(a)
    return a if a.dtype.kind == "i" else a.astype(np.clongdouble if a.dtype.kind == "c" else np.longdouble)


def adjoint(a):
    return np.conj(a).mT


def gaussian(rng, dtype, *shape):
    a = rng.standard_normal(shape)
    return a + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else a


def hard_matrices(m, n, dtype):
    """By name."""
    rng, info, k = np.random.default_rng(m * n), np.finfo(dtype), min(m, n)
    u, v = (np.linalg.qr(gaussian(rng, dtype, size, k))[0] for size in (m, n))
    v = u if m == n else v
    a = gaussian(rng, dtype, m, n)
    rows, columns = (rng.permutation(np.geomspace(1, info.eps, size)) for size in (m, n))
    kinds = {
        "random": a,
        "zero": 0 * a,
        "identity": np.eye(m, n),
        "rank one": a[:, :1] * np.ones(n),
        "half rank": u[:, : k // 2] @ adjoint(v[:, : k // 2]),
        "clustered": u * (1 + info.eps * np.arange(k)) @ adjoint(v),
        "geometric": u * np.geomspace(1, info.eps, k) @ adjoint(v),
        "graded rows": a * rows[:, None],
        "graded columns": a * columns,
        "graded upward": a * np.sort(rows)[:, None] * np.sort(columns),
        "near overflow": a * (info.max / 64 / max(m, n)),
        "near underflow": a * (info.tiny / info.eps),
        "lower triangle": np.tril(a),
        "Jordan block": np.eye(m, n, -1) + np.eye(m, n),
        "nilpotent": np.eye(m, n, 1),
        "cycle": np.roll(np.eye(m, n), 1, 0),
        "Wilkinson": np.eye(m, n) * np.abs(np.arange(n) - n // 2) + np.eye(m, n, 1) + np.eye(m, n, -1),
        "sparse": a * (rng.random((m, n)) < 0.2),
    }
    return {name: matrix.astype(dtype) for name, matrix in kinds.items()}


class Judge:
    """Errors are in units of the order times epsilon, as in LAPACK's own tests, which allow 20 to 50."""

    def __init__(self, a):
        self.dtype = a.dtype
        self.bound, self.tiny = 10 * max(a.shape) * np.finfo(a.dtype).eps, np.finfo(a.dtype).tiny

    def same(self, actual, expected, size=None):
        size = np.linalg.norm(expected) if size is None else size
        error = np.linalg.norm(actual - expected)
        assert error <= self.bound * (size + self.tiny), f"an error of {error:.3g} beside {size:.3g}"

    def orthonormal(self, q):
        self.same(adjoint(q) @ q, np.eye(q.shape[1]), 1)


def check_lu(judge, a, packed, swaps, order):
    k = min(a.shape)
    lower, upper = np.tril(packed[:, :k], -1) + np.eye(len(a), k), np.triu(packed[:k])
    judge.same(lower @ upper, a[order])
    assert np.abs(lower).max() < 1.42
    swapped = np.arange(len(a))
    for i, j in enumerate(swaps):
        swapped[[i, j]] = swapped[[j, i]]
    assert_array_equal(swapped, order)


def check_qr(judge, a, q, r, order=None):
    judge.same(q @ r, a if order is None else a[:, order])
    judge.orthonormal(q)
    assert_array_equal(np.tril(r, -1), 0)
    sizes = np.abs(np.diagonal(r))
    assert order is None or (sizes[1:] <= 1.01 * sizes[:-1] + judge.bound * judge.tiny).all(), sizes


def hermitian(a):
    return np.tril(a, -1) + adjoint(np.tril(a, -1)) + np.diag(np.diagonal(a).real)


def check_eigh(judge, a, v, w, alone):
    judge.same(v * w @ adjoint(v), hermitian(a))
    judge.orthonormal(v)
    judge.same(alone, w)
    assert (np.diff(w) >= 0).all()


def check_svd(judge, a, u, s, vh, alone):
    judge.same(u[:, : len(s)] * s @ vh[: len(s)], a)
    judge.orthonormal(u)
    judge.orthonormal(adjoint(vh))
    judge.same(alone, s)
    assert (np.diff(s) <= 0).all() and s[-1] >= 0


def check_hessenberg(judge, a, h, q):
    judge.same(q @ h @ adjoint(q), a)
    judge.orthonormal(q)


def check_tridiagonal(judge, a, d, e, q):
    q = np.block([[np.eye(1, len(a))], [np.zeros((len(q), 1)), q]])
    judge.same(q @ (np.diag(d) + np.diag(e, 1) + np.diag(e, -1)) @ adjoint(q), hermitian(a))


def check_schur(judge, a, t, z):
    check_hessenberg(judge, a, t, z)
    assert_array_equal(np.tril(t, -1 if a.dtype.kind == "c" else -2), 0)
    for k in np.flatnonzero(np.diagonal(t, -1)):
        assert t[k, k] == t[k + 1, k + 1] and t[k, k + 1] * t[k + 1, k] < 0 and not t[k + 2 :, k + 1].any()


def check_eig(judge, a, w, left, right, alone):
    # Balancing keeps the errors small beside the balanced matrix. Beside a graded one they are as large as LAPACK's.
    values, *vectors = scipy.linalg.eig((a / (np.abs(a).max() or 1)).astype(judge.dtype), left=True)
    values = values * wide(np.abs(a).max())
    errors = adjoint(vectors[0]) @ a - values[:, None] * adjoint(vectors[0]), a @ vectors[1] - vectors[1] * values
    size = np.linalg.norm(a) + 30 * np.linalg.norm(errors) / judge.bound
    judge.same(a @ right, right * w, size)
    judge.same(adjoint(left) @ a, w[:, None] * adjoint(left), size)
    judge.same(np.linalg.norm([left, right], axis=1), 1, 1)
    judge.same(alone.sum(), np.trace(a), size)
    if a.dtype.kind != "c":
        assert_array_equal(w[w.imag < 0], np.conj(w[w.imag > 0]))


def apart(a):
    """So that a second factorization is not shared with the first."""
    return lax.optimization_barrier(a)


def tridiagonal(a):
    packed, d, e, taus = lax.linalg.tridiagonal(a)
    return d, e, lax.linalg.householder_product(packed[..., 1:, :-1], taus)


def eigh(a):
    v, w = lax.linalg.eigh(a, symmetrize_input=False)
    return v, w, lax.linalg.eigh(apart(a), symmetrize_input=False)[1]


# A function, its check, and whether it takes oblong matrices.
FACTORIZATIONS = {
    "lu": (lax.linalg.lu, check_lu, True),
    "qr": (lambda a: lax.linalg.qr(a, full_matrices=False), check_qr, True),
    "pivoted qr": (lambda a: lax.linalg.qr(a, pivoting=True), check_qr, True),
    "svd": (lambda a: (*jnp.linalg.svd(a, full_matrices=False), jnp.linalg.svdvals(apart(a))), check_svd, True),
    "full svd": (lambda a: (*jnp.linalg.svd(a), jnp.linalg.svdvals(apart(a))), check_svd, True),
    "eigh": (eigh, check_eigh, False),
    "tridiagonal": (tridiagonal, check_tridiagonal, False),
    "hessenberg": (lambda a: jax.scipy.linalg.hessenberg(a, calc_q=True), check_hessenberg, False),
    "schur": (lax.linalg.schur, check_schur, False),
    "eig": (lambda a: (*lax.linalg.eig(a), jnp.linalg.eigvals(apart(a))), check_eig, False),
}


def check_factorizations(test, m, n, dtype, compile_batched, names=FACTORIZATIONS, kinds=None):
    """`compile_batched` takes a function of one matrix, which also takes batches, to one of a batch."""
    matrices = {kind: a for kind, a in hard_matrices(m, n, dtype).items() if kinds is None or kind in kinds}
    spoilt = np.stack([matrices["random"]] * 2)
    spoilt[0, -1, 0], spoilt[1, -1, 0] = np.nan, np.inf
    for name in names:
        function, check, takes_oblong = FACTORIZATIONS[name]
        if m != n and not takes_oblong:
            continue
        with jax.enable_x64(True):
            results = [np.asarray(x) for x in compile_batched(function)(np.stack([*matrices.values(), *spoilt]))]
        for i, (kind, a) in enumerate(matrices.items()):
            with test.subTest(name, kind=kind, shape=(m, n), dtype=np.dtype(dtype).name):
                check(Judge(a), wide(a), *(wide(x[i]) for x in results))
        if name in ("svd", "eigh", "schur", "eig"):
            test.assertTrue(all(np.isnan(x[-2:]).all() for x in results), name)


def check_solves(test, n, columns, dtype, compile_batched, batch=3):
    rng = np.random.default_rng(n)
    mix = gaussian(rng, dtype, batch, n, n) / (2 * np.sqrt(n))
    a, positive = (x.astype(dtype) for x in (mix + 2 * np.eye(n), mix @ adjoint(mix) + np.eye(n)))
    positive[-1, -1, -1] = -1
    b = gaussian(rng, dtype, batch, n, columns).astype(dtype)
    bands = gaussian(rng, dtype, 3, batch, n).astype(dtype)
    forms = [
        {"left_side": True, "lower": True},
        {"left_side": True, "lower": False, "unit_diagonal": True},
        {"left_side": True, "lower": True, "transpose_a": True, "conjugate_a": True},
        {"left_side": False, "lower": False},
    ]

    def solve_all(a, positive, b, *bands):
        sides = [b if form["left_side"] else b.mT for form in forms]
        solutions = [lax.linalg.triangular_solve(a, side, **form) for side, form in zip(sides, forms, strict=True)]
        return (
            lax.linalg.cholesky(positive, symmetrize_input=False),
            lax.linalg.tridiagonal_solve(*bands, b),
            *solutions,
        )

    with jax.enable_x64(True):
        factors, banded, *solutions = map(wide, compile_batched(solve_all)(a, positive, b, *bands))
    test.assertTrue(np.isnan(factors[-1, :, 0]).all())
    for i in range(batch):
        judge = Judge(a[i])
        with test.subTest(order=n, columns=columns, dtype=np.dtype(dtype).name):
            if i < batch - 1:
                judge.same(factors[i] @ adjoint(factors[i]), wide(positive[i]))
            dense = np.diag(bands[0, i, 1:], -1) + np.diag(bands[1, i]) + np.diag(bands[2, i, :-1], 1)
            judge.same(dense @ banded[i], b[i], np.linalg.norm(banded[i]) + np.linalg.norm(b[i]))
            for form, x in zip(forms, solutions, strict=True):
                t = np.tril(a[i]) if form["lower"] else np.triu(a[i])
                if form.get("unit_diagonal"):
                    np.fill_diagonal(t, 1)
                t = adjoint(t) if form.get("transpose_a") else t
                judge.same(t @ x[i] if form["left_side"] else (x[i] @ t).T, wide(b[i]))
