"""Factorizations by the LAPACK in SciPy.

Each function takes one matrix and the settings of JAX's primitive, and gives that primitive's results. A failure
gives NaNs. A call's whole description is in the program, so it works in any process.
"""

import functools
import json
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.linalg

from ingot import _callbacks

Array = Any
Results = Sequence[Array]


def _routine(name: str, a: Array) -> Any:
    return scipy.linalg.get_lapack_funcs(name, (a,))


def _lu(a: Array) -> Results:
    packed, pivots, _ = _routine("getrf", a)(a)
    order = list(range(len(a)))
    for i, j in enumerate(pivots.tolist()):
        order[i], order[j] = order[j], order[i]
    return packed, pivots, order


def _geqrf(a: Array) -> Results:
    return tuple(scipy.linalg.qr(a, mode="raw", check_finite=False)[0])


def _qr(a: Array, pivoting: bool, full_matrices: bool, **_: Any) -> Results:
    mode = "full" if full_matrices else "economic"
    return tuple(scipy.linalg.qr(a, mode=mode, pivoting=pivoting, check_finite=False))


def _eigh(a: Array, lower: bool, subset_by_index: Sequence[int] | None, **_: Any) -> Results:
    values, vectors, failed = _routine("heevd" if np.iscomplexobj(a) else "syevd", a)(a, lower=lower)
    if failed or not np.isfinite(values).all():
        raise ValueError("no convergence")
    wanted = slice(*subset_by_index or (None,))
    return vectors[:, wanted], values[wanted]


def _svd(a: Array, full_matrices: bool, compute_uv: bool, subset_by_index: Sequence[int] | None, **_: Any) -> Results:
    wanted = slice(None) if subset_by_index in (None, [0, min(a.shape)]) else slice(*subset_by_index or ())
    if not compute_uv:
        return (scipy.linalg.svdvals(a)[wanted],)
    u, values, vh = scipy.linalg.svd(a, full_matrices=full_matrices)
    return values[wanted], u[:, wanted], vh[wanted]


def _eig(a: Array, compute_left_eigenvectors: bool, compute_right_eigenvectors: bool, **_: Any) -> Results:
    results = scipy.linalg.eig(a, left=compute_left_eigenvectors, right=compute_right_eigenvectors)
    return results if isinstance(results, tuple) else (results,)


def _schur(a: Array, compute_schur_vectors: bool, **_: Any) -> Results:
    return tuple(scipy.linalg.schur(a))[: 2 if compute_schur_vectors else 1]


def _hessenberg(a: Array) -> Results:
    return (a, []) if len(a) == 1 else _routine("gehrd", a)(a, lwork=64 * len(a))[:2]


def _tridiagonal(a: Array, lower: bool) -> Results:
    if len(a) == 1:
        return a, a[0].real, [], []
    return tuple(_routine("hetrd" if np.iscomplexobj(a) else "sytrd", a)(a, lower=lower, lwork=64 * len(a))[:4])


FUNCTIONS: dict[str, Callable[..., Results]] = {
    function.__name__[1:]: function
    for function in (_lu, _geqrf, _qr, _eigh, _svd, _eig, _schur, _hessenberg, _tridiagonal)
}


def describe(name: str, settings: dict[str, Any], arrays: Sequence[Any]) -> str:
    """`arrays` are the matrix and then the results, each with a shape and a dtype."""
    plain = {key: value for key, value in settings.items() if isinstance(value, bool | tuple | None)}
    return json.dumps([name, plain, [(array.shape, array.dtype.name) for array in arrays]])


@functools.lru_cache(1024)
def _parsed(description: str) -> tuple[Callable[[Array], Results], list[Any]]:
    name, settings, arrays = json.loads(description)
    likes = [SimpleNamespace(shape=shape, dtype=np.dtype(dtype)) for shape, dtype in arrays]
    return functools.partial(FUNCTIONS[name], **settings), likes


def call(description: str, operands: Any, results: Any) -> None:
    function, arrays = _parsed(description)
    (matrices,), outputs = _callbacks.views(operands, arrays[:1]), _callbacks.views(results, arrays[1:])
    for index in np.ndindex(matrices.shape[:-2]):
        try:
            values = function(matrices[index])
        except ValueError:  # it is not finite, or the iteration did not converge
            values = [np.nan] * len(outputs)
        for output, value in zip(outputs, values, strict=True):
            output[index] = value
