"""Eigenvalues of symmetric matrices, and the matrix exponential."""

import numpy as np

from buffon.compiler.control import loop
from buffon.compiler.indexing import as_traced
from buffon.compiler.values import Traced, Value, fail
from buffon.library.loops import each, writable_copy

_MOST_SWEEPS = 30  # convergence is quadratic, and takes fewer than ten
_TAYLOR_TERMS = 18  # 1 / 19! is below the rounding error
_MOST_SQUARINGS = 20  # each may double the error


def symmetric_eigenvalues(a: Value) -> Value:
    """In ascending order, from the lower triangle, by cyclic Jacobi rotations."""
    a = writable_copy(np.where(np.tri(len(a), dtype=bool), a, a.T))
    fail(~np.isfinite(a))
    rows, columns = map(as_traced, np.tril_indices(len(a), -1))

    def unsettled() -> Value:
        sizes = np.abs(a)
        return np.any(np.tril(sizes, -1) > 2.0**-55 * np.max(sizes))

    def sweep(count: Value) -> Value:
        each(len(rows), lambda k: _rotate(a, rows[k], columns[k]))
        return unsettled() & (count + 1 < _MOST_SWEEPS)

    loop(True, sweep, 0, _MOST_SWEEPS)
    return np.sort(np.diagonal(a))


def _rotate(a: Traced, p: Value, q: Value) -> None:
    """Make `a[p, q]` and `a[q, p]` zero, by the smaller of the rotations that do."""
    gap, twice = a[q, q] - a[p, p], 2 * a[p, q]
    denominator = np.copysign(np.abs(gap) + np.hypot(gap, twice), gap)
    tangent = twice / np.where(denominator == 0, 1.0, denominator)
    cosine = 1 / np.sqrt(1 + tangent**2)
    for side in (a, a.T):
        first, second = side[p], side[q]
        side[p], side[q] = cosine * (first - tangent * second), cosine * (second + tangent * first)
    a[p, q] = a[q, p] = 0.0


def exponential(a: Value) -> Value:
    """Taylor's series for `a` halved until its norm is at most 1, and then as many squarings."""
    size, identity = np.linalg.norm(a, 1), np.eye(len(a))
    fail(~(size <= 2.0**_MOST_SQUARINGS))
    halvings = np.ceil(np.log2(np.maximum(size, 1.0)))
    small, result = a / np.exp2(halvings), writable_copy(identity)

    def add_term(k: Value) -> None:
        result[:] = identity + small @ result / (_TAYLOR_TERMS - k)

    def square(_: Value) -> None:
        result[:] = result @ result

    each(_TAYLOR_TERMS, add_term)
    each(halvings.astype(int), square, most=_MOST_SQUARINGS)
    return result
