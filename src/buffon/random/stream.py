"""`Stream`: the `rng` that compiled code draws from, with the methods of `numpy.random.Generator`.

Outside a trace it makes the same draws in Python, and raises what NumPy raises. That is how compiled code is
checked, and how its halts become exceptions. The draws are not NumPy's, whose algorithms do not suit lanes.

`univariate.py` has most of the methods, and `arguments.py` what they share. The algorithms are in
`continuous.py`, `counts.py` and `indices.py`, on the loops of `looping.py` and the words of `bits.py`.
"""

import math
import operator
from typing import Any

import numpy as np

from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import FLOAT, INT, Shape
from buffon.compiler.indexing import as_traced
from buffon.compiler.tracing import is_tracing
from buffon.compiler.values import Value, cast, dtype_of, is_traced, operand, shape_of
from buffon.random import continuous, counts, covariance, indices
from buffon.random.arguments import outside, quietly, refuse, result, shape_for, whole
from buffon.random.univariate import Univariate

_SUM_TOLERANCE = 2.0**-26  # NumPy's, for the `p` of `choice`


def _array(value: Value) -> Value:
    return operand(value) if is_traced(value) else np.asarray(value)


def _pick(items: Value, index: Value, axis: int) -> Value:
    return np.take(as_traced(items) if is_traced(index) else items, index, axis=axis)


def _vector(value: Value, name: str) -> Value:
    value = cast(value, FLOAT)
    if len(shape_of(value)) != 1:
        raise ValueError(f"{name} must be 1-dimensional")
    return value


class Stream(Univariate):
    @quietly
    def choice(
        self, a: Value, size: Any = None, replace: bool = True, p: Value = None, axis: int = 0, shuffle: bool = True
    ) -> Value:
        items, shape = _array(a), shape_for(size)
        if not items.shape and dtype_of(items) == FLOAT:
            raise ValueError("a must be a sequence or an integer")
        count = items.shape[axis] if items.shape else cast(items, INT, plain=True)
        invalid = count < (min(1, math.prod(shape)) if replace else math.prod(shape))
        weights = None if p is None else _vector(p, "p")
        if weights is not None:
            # NumPy allows for the rounding of float32 weights.
            tolerance = 2.0**-11.5 if getattr(p, "dtype", None) == np.float32 else _SUM_TOLERANCE
            invalid |= (count != len(weights)) | np.any(weights < 0.0)
            invalid |= outside(np.sum(weights), 1.0 - tolerance, 1.0 + tolerance)
            invalid |= not replace and np.sum(weights > 0.0) < math.prod(shape)
        refuse(invalid, "choice", a, size, replace, p, axis)
        index = self._choose(shape, count, replace, weights)
        return _pick(items, index, axis) if items.shape else result(index, size)

    def _choose(self, shape: Shape, count: Value, replace: bool, weights: Value) -> Value:
        size = math.prod(shape)
        if replace or size <= 1:
            return indices.below(self, shape, count) if weights is None else indices.weighted(self, shape, weights)
        if weights is None:
            return indices.distinct(self, size, operator.index(count)).reshape(shape)
        return indices.weighted_distinct(self, size, weights).reshape(shape)

    @quietly
    def permutation(self, x: Value, axis: int = 0) -> Value:
        items = _array(x)
        count = items.shape[axis] if items.shape else max(operator.index(x), 0)
        order = indices.shuffled(self, count, count)
        return _pick(items, order, axis) if items.shape else order

    def shuffle(self, x: Value, axis: int = 0) -> None:
        items = interpreter().resolve(x) if is_tracing() else x
        if not len(items):
            return
        new = self.permutation(items, axis)
        if isinstance(x, list):
            if new.ndim > 1 or len({dtype_of(item) for item in items}) > 1:
                raise TypeError("a list is shuffled in compiled code only if it holds numbers of one type")
            new = [cast(item, new.dtype, plain=True) for item in new]
        (interpreter().setitem if is_tracing() else operator.setitem)(x, slice(None), new)

    shuffle.interpreted = True  # type: ignore[attr-defined]  # it needs the user's own list or array, to write it

    @quietly
    def dirichlet(self, alpha: Value, size: Any = None) -> Value:
        shapes = _vector(alpha, "alpha")
        refuse(shapes < 0.0, "dirichlet", alpha, size)
        return continuous.dirichlet(self, (*shape_for(size), len(shapes)), shapes)

    @quietly
    def multinomial(self, n: Value, pvals: Value, size: Any = None) -> Value:
        trials, p = whole(n), cast(pvals, FLOAT)
        invalid = np.any(outside(p, 0.0, 1.0)) | np.any(np.sum(p, axis=-1) - p[..., -1] > 1.0 + 1e-12)
        refuse(invalid | np.any(trials < 0), "multinomial", n, pvals, size)
        return counts.multinomial(self, shape_for(size, shape_of(trials), p.shape[:-1]), trials, p)

    @quietly
    def multivariate_normal(
        self,
        mean: Value,
        cov: Value,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Value:
        centre, matrix = _vector(mean, "mean"), cast(cov, FLOAT)
        if shape_of(matrix) != (len(centre),) * 2:
            raise ValueError("cov must be square, and as long as mean")
        if check_valid not in ("warn", "raise", "ignore") or method not in ("svd", "eigh", "cholesky"):
            raise ValueError("check_valid or method is not one of NumPy's")
        root, failed = covariance.factor(matrix, tol)
        if method == "cholesky":
            failed |= np.any(root[np.diag_indices(len(centre))] == 0.0)
        refuse(failed, "multivariate_normal", mean, cov, size, check_valid, tol, method=method)
        return centre + continuous.normal(self, (*shape_for(size), len(centre))) @ root.T
