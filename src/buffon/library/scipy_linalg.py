"""`scipy.linalg`. The `overwrite_` options only permit a change to the argument, so they are ignored."""

import functools

import numpy as np

from buffon.compiler.graph import FLOAT
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, common_dtype, fail, operand, shape_of
from buffon.library import factorisations, linalg, spectra
from buffon.library.loops import blank

_implements = functools.partial(implements, "scipy.linalg")


def _checked(a: Value, check_finite: bool) -> Value:
    a = cast(a, FLOAT)
    if check_finite:
        fail(~np.isfinite(a), (ValueError,))
    return a


@_implements("cholesky")
def cholesky(a: Value, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Value:
    return linalg.cholesky(np.atleast_2d(_checked(a, check_finite)), upper=not lower)


@_implements("cho_factor")
def cho_factor(a: Value, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Value:
    """As in LAPACK, the other triangle keeps what it held."""
    factor = cholesky(a, lower, check_finite=check_finite)
    used = np.tri(factor.shape[-1], dtype=bool)
    return np.where(used if lower else used.T, factor, operand(a)), lower


def _substitute(lower: bool, a: Value, b: Value) -> Value:
    fail(np.diagonal(a) == 0, ())
    inverse = None if isinstance(a, Traced) else linalg.good_inverse(np.tril(a) if lower else np.triu(a))
    if inverse is not None:
        return inverse @ b
    return (factorisations.solve_lower if lower else factorisations.solve_upper)(a, b)


@_implements("solve_triangular")
def solve_triangular(
    a: Value,
    b: Value,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Value:
    a, b = linalg.square(_checked(a, check_finite)), _checked(b, check_finite)
    if unit_diagonal:
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1.0, a)
    if trans not in (0, "N"):
        a, lower = np.swapaxes(a, -1, -2), not lower
    return linalg.with_columns(functools.partial(_substitute, lower), a, b)


@_implements("cho_solve")
def cho_solve(c_and_lower: Value, b: Value, overwrite_b: bool = False, check_finite: bool = True) -> Value:
    factor, lower = c_and_lower
    half = solve_triangular(factor, b, int(not lower), lower, check_finite=check_finite)
    return solve_triangular(factor, half, int(lower), lower, check_finite=False)


@_implements("solve")
def solve(
    a: Value,
    b: Value,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Value:
    a, b = linalg.square(_checked(a, check_finite)), _checked(b, check_finite)
    if assume_a in ("pos", "positive definite"):
        factor = cho_factor(a, lower, check_finite=False) if isinstance(a, Traced) else None
        return cho_solve(factor or (np.linalg.cholesky(a, upper=not lower), lower), b, check_finite=False)
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        given = np.tri(a.shape[-1], dtype=bool)
        a = np.where(given if lower else given.T, a, np.swapaxes(a, -1, -2))
    elif assume_a not in (None, "gen", "general"):
        raise Untraceable(f"scipy.linalg.solve is not compiled with assume_a={assume_a!r}")
    return linalg.solve(np.swapaxes(a, -1, -2) if transposed else a, b)


_implements("inv")(lambda a, overwrite_a=False, check_finite=True: linalg.inv(_checked(a, check_finite)))
_implements("det")(lambda a, overwrite_a=False, check_finite=True: linalg.det(_checked(a, check_finite)))
_implements("norm")(
    lambda a, ord=None, axis=None, keepdims=False, check_finite=True: linalg.norm(
        _checked(a, check_finite), ord, axis, keepdims
    )
)


_implements("eigvalsh")(linalg.eigvalsh)
_implements("expm")(lambda A: linalg.over_stack(spectra.exponential, shape_of(A)[-2:], linalg.square(A)))


@_implements("block_diag")
def block_diag(*arrays: Value) -> Value:
    blocks = [np.atleast_2d(operand(a)) for a in arrays]
    if any(block.ndim > 2 for block in blocks):
        raise Untraceable("block_diag of stacks of matrices is not compiled")
    corners = np.cumsum([(0, 0), *(block.shape for block in blocks)], axis=0).tolist()
    result = blank(tuple(corners[-1]), common_dtype(*blocks))
    for block, (top, left), (bottom, right) in zip(blocks, corners, corners[1:]):
        result[top:bottom, left:right] = block
    return result


@_implements("toeplitz")
def toeplitz(c: Value, r: Value = None) -> Value:
    column, row = (np.atleast_1d(operand(side)) for side in (c, c if r is None else r))
    if column.ndim > 1 or row.ndim > 1:
        raise Untraceable("toeplitz of stacks of vectors is not compiled")
    diagonals = np.concatenate([column[::-1], row[1:]])
    return diagonals[len(column) - 1 + np.add.outer(-np.arange(len(column)), np.arange(len(row)))]
