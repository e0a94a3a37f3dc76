"""`numpy.linalg`, for single matrices and stacks of them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from buffon.compiler.graph import FLOAT, Array, Shape
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, operand
from buffon.library import factorisations, spectra
from buffon.library.loops import tabulate

_WELL_CONDITIONED = 1e4  # up to here, multiplying by the inverse loses at most this many ulp


class SlogdetResult(NamedTuple):
    sign: Value
    logabsdet: Value


def square(a: Value) -> Value:
    """`a` as a square matrix of floats, or a stack of them."""
    a = cast(a, FLOAT)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"the last two axes must be square; got shape {a.shape}")
    return a


def over_stack(function: Callable[..., Value], shape: Shape, *matrices: Value) -> Value:
    """Apply a function of matrices, whose result has this `shape`, across broadcast leading axes."""
    stack = np.broadcast_shapes(*(a.shape[:-2] for a in matrices))
    if not stack:
        return function(*matrices)
    flat = (np.broadcast_to(a, stack + a.shape[-2:]).reshape(math.prod(stack), *a.shape[-2:]) for a in matrices)
    return tabulate(function, shape, *flat).reshape(stack + shape)


@implements("numpy", "linalg.cholesky")
def cholesky(a: Value, *, upper: bool = False) -> Value:
    a = square(a)
    if upper:
        return np.swapaxes(cholesky(np.swapaxes(a, -1, -2)), -1, -2)
    return over_stack(factorisations.cholesky, a.shape[-2:], a)


def good_inverse(a: Array) -> Array | None:
    """The inverse of a known matrix, if multiplying by it is about as accurate as solving."""
    inverse = np.linalg.inv(a)
    return inverse if np.linalg.norm(a, 1) * np.linalg.norm(inverse, 1) < _WELL_CONDITIONED else None


def _solve_one(a: Value, b: Value) -> Value:
    if isinstance(a, Traced):
        return factorisations.solve(a, b)
    if (inverse := good_inverse(a)) is not None:
        return inverse @ b
    from scipy.linalg import lu

    order, low, up = lu(a, p_indices=True, check_finite=False)
    return factorisations.solve_upper(up, factorisations.solve_lower(low, b[np.argsort(order)]))


def with_columns(solver: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """Call a solver of one square system, whose right-hand side must be a matrix."""
    a, b = square(a), cast(b, FLOAT)
    if b.ndim == 1:
        return with_columns(solver, a, b[:, None])[..., 0]
    if b.ndim == 0 or b.shape[-2] != a.shape[-1]:
        raise ValueError(f"a system of shape {a.shape} cannot have a right-hand side of shape {b.shape}")
    return over_stack(solver, b.shape[-2:], a, b)


@implements("numpy", "linalg.solve")
def solve(a: Value, b: Value) -> Value:
    return with_columns(_solve_one, a, b)


@implements("numpy", "linalg.inv")
def inv(a: Value) -> Value:
    return solve(a, np.eye(square(a).shape[-1]))


@implements("numpy", "linalg.slogdet")
def slogdet(a: Value) -> SlogdetResult:
    a = square(a)
    if a.ndim == 2:
        return SlogdetResult(*factorisations.slogdet(a))
    both = over_stack(factorisations.slogdet, (2,), a)
    return SlogdetResult(both[..., 0], both[..., 1])


@implements("numpy", "linalg.det")
def det(a: Value) -> Value:
    sign, size = slogdet(a)
    return sign * np.exp(size)


@implements("numpy", "linalg.eigvalsh")
def eigvalsh(a: Value) -> Value:
    a = square(a)
    return over_stack(spectra.symmetric_eigenvalues, a.shape[-1:], a)


@implements("numpy", "linalg.matrix_power")
def matrix_power(a: Value, n: int) -> Value:
    a, n = operand(a), n.__index__()
    if n < 0:
        return matrix_power(inv(a), -n)
    if n < 2:
        return a if n else np.broadcast_to(np.eye(square(a).shape[-1], dtype=a.dtype), a.shape).copy()
    half = matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


@implements("numpy", "linalg.multi_dot")
def multi_dot(arrays: Value) -> Value:
    """From the thinner end, which is the best order when either end is a vector."""
    arrays = [operand(a) for a in arrays]
    if arrays[0].size <= arrays[-1].size:
        return functools.reduce(np.dot, arrays)
    return functools.reduce(lambda right, left: np.dot(left, right), arrays[::-1])


def root_of_squares(total: Value) -> Value:
    """The square root, with a derivative of 0 at 0, so that a squared norm is smooth there."""
    return np.where(total == 0, 0.0, np.sqrt(np.where(total == 0, 1.0, total)))


@implements("numpy", "linalg.norm")
def norm(x: Value, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Value:
    x = cast(x, FLOAT)
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if len(axes) not in (1, 2) and (ord, axis) != (None, None):
        raise ValueError(f"a norm is taken over one axis or two; got {len(axes)}")
    if ord is None or ord == ("fro" if len(axes) == 2 else 2):
        return root_of_squares(np.sum(x * x, axes, keepdims=keepdims))
    if len(axes) == 1:
        return _vector_norm(np.abs(x), ord, axis=axes, keepdims=keepdims)
    if ord not in (1, -1, np.inf, -np.inf):
        raise Untraceable(f"the matrix norm of order {ord} is not compiled")
    sums = np.sum(np.abs(x), axes[abs(ord) != 1], keepdims=True)
    return (np.max if ord > 0 else np.min)(sums, axes, keepdims=keepdims)


def _vector_norm(sizes: Value, order: float, **over: Any) -> Value:
    if order in (np.inf, -np.inf):
        return (np.max if order > 0 else np.min)(sizes, **over)
    if order == 0:
        return np.sum(cast(sizes != 0, FLOAT), **over)
    return np.sum(sizes**order, **over) ** (1 / order)
