"""The routines that all linear algebra here is built on: `cholesky`, `solve_lower`, `solve` and `slogdet`.

Each takes one square matrix of floats. They work a row or a column at a time (Crout's order), so all the
cubic work is in `_products`, which keeps its sums in registers. Their derivatives are taken a matrix at a
time, which needs no record of the steps.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from buffon.compiler.graph import INT
from buffon.compiler.indexing import rearrange, window
from buffon.compiler.pullbacks import with_pullback
from buffon.compiler.values import Traced, Value, elementwise, fail
from buffon.library.loops import MOST_UNROLLED, blank, each, writable_copy

_BLOCK = 8  # sums in flight


def cholesky(a: Value) -> Value:
    """The lower factor, from the lower triangle of `a`. Fails unless that is positive definite."""
    low, index = writable_copy(a), np.arange(len(a))

    def step(j: Value) -> None:
        column = low[:, j] - _products(low, low[j], j, first=j)
        fail(column[j] <= 0, (np.linalg.LinAlgError,))
        fail(np.isnan(column[j]), ())  # LAPACKs differ on whether that is an error
        low[:, j] = np.where(index >= j, column * (1 / np.sqrt(column[j])), 0.0)

    each(len(a), step)
    return with_pullback(low, (a,), _cholesky_pullback)


def _cholesky_pullback(g: Value, low: Value, a: Value) -> tuple[Value]:
    """Finds the symmetric `h` with `tril(h @ low) == tril(g)`, from its last column to its first."""
    size, index = len(low), np.arange(len(low))
    g, low, h = writable_copy(g), writable_copy(low), blank((size, size))

    def step(done: Value) -> None:
        j = size - 1 - done
        sums = _products(h, low[:, j], done, first=j + 1, skip=j + 1)
        below = np.where(index > j, (g[:, j] - sums) * (1 / low[j, j]), 0.0)
        h[j] = h[:, j] = np.where(index == j, (g[j, j] - below @ low[:, j]) / low[j, j], below)

    each(size, step)
    return (h * (np.tri(size) - np.eye(size) / 2),)


def solve_lower(low: Value, b: Value) -> Value:
    """`x` with `tril(low) @ x == b`, for a matrix `b`. A zero on the diagonal gives inf or NaN."""
    return with_pullback(_substitute(low, b), (low, b), _solve_lower_pullback)


def _solve_lower_pullback(g: Value, x: Value, low: Value, b: Value) -> tuple[Value, Value]:
    of_b = solve_upper(low.T, g)
    return np.where(np.tri(len(low), dtype=bool), -of_b @ x.T, 0.0), of_b


def solve_upper(up: Value, b: Value) -> Value:
    return solve_lower(up[::-1, ::-1], b[::-1])[::-1]


def _substitute(low: Value, b: Value, *, unit: bool = False) -> Value:
    """With `unit`, the diagonal is taken to hold ones."""
    low, x = writable_copy(low), writable_copy(b)

    def step(i: Value) -> None:
        rest = x[i] - _products(x.T, low[i], i)
        x[i] = rest if unit else rest / low[i, i]

    each(len(low), step)
    return x


def solve(a: Value, b: Value) -> Value:
    """`x` with `a @ x == b`, for a matrix `b`. Fails if `a` is singular."""
    both, order, _ = _lu(a)
    fail(np.diagonal(both) == 0, (np.linalg.LinAlgError,))
    x = solve_upper(both, _substitute(both, writable_copy(b)[order], unit=True))
    return with_pullback(x, (a, b, both, order), _solve_pullback)


def _solve_pullback(g: Value, x: Value, a: Value, b: Value, both: Value, order: Value) -> tuple[Value, Value]:
    of_b = _solve_transposed(both, order, g)
    return -of_b @ x.T, of_b


def _solve_transposed(both: Value, order: Value, b: Value) -> Value:
    x = blank(b.shape)
    x[order] = _substitute(both.T[::-1, ::-1], _substitute(both.T, b)[::-1], unit=True)[::-1]
    return x


def slogdet(a: Value) -> tuple[Value, Value]:
    """The sign of the determinant, and the log of its size."""
    both, order, sign = _lu(a)
    pivots = np.diagonal(both)
    signs = np.where(pivots < 0, -1.0, pivots != 0)
    size = with_pullback(np.sum(np.log(np.abs(pivots))), (a, both, order), _slogdet_pullback)
    return sign * np.prod(signs) + 0.0, size


def _slogdet_pullback(g: Value, size: Value, a: Value, both: Value, order: Value) -> tuple[Value]:
    return (g * _solve_transposed(both, order, np.eye(len(both))),)


def _lu(a: Value) -> tuple[Value, Value, Value]:
    """`a[order] == L @ U` by partial pivoting: L and U in one matrix, `order`, and its sign."""
    index = np.arange(len(a))
    both, order, sign = writable_copy(a), writable_copy(index, INT), writable_copy([1.0])

    def step(j: Value) -> None:
        both[:, j] = np.where(index >= j, both[:, j] - _products(both, both[:, j], j, first=j), both[:, j])
        largest = np.argmax(np.where(index >= j, np.abs(both[:, j]), -1.0))
        _swap(both, j, largest)
        _swap(order, j, largest)
        sign[0] = np.where(largest == j, sign[0], -sign[0])
        pivot = np.where(both[j, j] == 0, 1.0, both[j, j])
        both[:, j] = np.where(index > j, both[:, j] * (1 / pivot), both[:, j])
        both[j] = np.where(index > j, both[j] - _products(both.T, both[j], j, first=j), both[j])

    each(len(a), step)
    return both, order, sign[0]


def _swap(rows: Traced, j: Value, other: Value) -> None:
    """Exchange row `j` with a row that is no earlier."""
    if len(rows) > MOST_UNROLLED:
        pair = np.stack([j, other])
        rows[pair] = rows[pair[::-1]]  # one write, which can be made in place
        return
    for k in range(j + 1, len(rows)):  # selecting keeps a small matrix in registers
        rows[j], rows[k] = np.where(other == k, rows[k], rows[j]), np.where(other == k, rows[j], rows[k])


def _unchecked(rows: Value, k: Value) -> Value:
    return window(rows, 0, k, 1)[0]


def _products(matrix: Traced, weights: Traced, count: Value, first: Value = 0, skip: Value = 0) -> Value:
    """`matrix @ weights`, over `count` columns after `skip`. Rows before `first` may be left as zeros."""
    if not isinstance(count, Traced):
        return matrix[:, skip : skip + count] @ weights[skip : skip + count] if count else 0.0
    length, size = len(matrix), min(len(matrix), _BLOCK)
    result = blank((length,))
    if not length:
        return result
    # The last block overlaps the one before it, so no length needs padding.
    blocks, results = (rearrange(a, lambda p: sliding_window_view(p, size, 0)) for a in (matrix, result))

    def sum_block(block: Value) -> None:
        start = np.minimum(first + block * size, length - size) if length > size else 0
        rows, totals = blocks[start], blank((size,))

        def add(k: Value) -> None:
            totals[:] = elementwise("fma", _unchecked(rows, skip + k), _unchecked(weights, skip + k), totals)

        each(count, add, most=len(weights))
        results[start] = totals

    each((length - first + size - 1) // size if length > size else 1, sum_block, most=-(-length // size))
    return result
