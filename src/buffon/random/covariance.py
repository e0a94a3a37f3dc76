"""Square roots of covariance matrices, which may be singular."""

import contextlib

import numpy as np

from buffon.compiler.graph import FLOAT, Array
from buffon.compiler.values import Value, is_traced
from buffon.library.loops import blank, each
from buffon.random.looping import writable

_NEGLIGIBLE_PIVOT = 1e-13  # as a share of its variance
_LARGEST_RESIDUAL = 1e-8  # as a correlation


def factor(cov: Value, tol: float) -> tuple[Value, Value]:
    """`(root, failed)`, where `root @ root.T` is `cov` unless `failed`.

    It is Cholesky's factor wherever that exists, so a matrix gives the same draws whether traced or known.
    """
    if is_traced(cov):
        root, rest = blank(cov.shape, FLOAT), writable(cov)
        each(len(cov), lambda k: _eliminate(k, cov, root, rest))
        return root, _is_large(rest, cov)
    root = _known_cholesky(cov)
    if not _is_large(cov - root @ root.T, cov):
        return root, False
    # Elimination without pivoting can fail on a nearly singular matrix. This is NumPy's factor and test.
    _, values, vectors = np.linalg.svd(cov)
    root = vectors.T * np.sqrt(values)
    return root, not np.allclose(root @ root.T, cov, rtol=tol, atol=tol)


def _is_large(residual: Value, cov: Value) -> Value:
    spread = np.sqrt(cov[np.diag_indices(len(cov))])
    return ~np.all(np.abs(residual) <= _LARGEST_RESIDUAL * spread[:, None] * spread)


def _eliminate(k: Value, cov: Value, root: Value, rest: Value) -> None:
    """Move column `k` from `rest` to `root`. It is zero if the earlier ones explain all of its variance."""
    pivot = rest[k, k]
    scale = np.where(pivot > _NEGLIGIBLE_PIVOT * cov[k, k], 1.0 / np.sqrt(pivot), 0.0)
    root[:, k] = column = np.where(np.arange(len(cov)) >= k, rest[:, k] * scale, 0.0)
    rest[...] = rest - column[:, None] * column


def _known_cholesky(cov: Array) -> Array:
    with contextlib.suppress(np.linalg.LinAlgError):
        root: Array = np.linalg.cholesky(cov)
        if np.all(np.diag(root) ** 2 > _NEGLIGIBLE_PIVOT * np.diag(cov)):
            return root
    root, rest = np.zeros(cov.shape), cov.copy()
    for k in range(len(cov)):
        _eliminate(k, cov, root, rest)
    return root
