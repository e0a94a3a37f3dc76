"""Weighted means, covariances, comparisons of whole arrays, and the reductions that skip NaN."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.control import truth
from buffon.compiler.graph import FLOAT
from buffon.compiler.table import implements
from buffon.compiler.values import Value, cast, dtype_of, fail, operand, shape_of


@implements("numpy", "average")
def average(a: Value, axis: int | None = None, weights: Value = None, *, keepdims: bool = False) -> Value:
    a = operand(a)
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    weights = cast(weights, FLOAT)
    if weights.shape != a.shape:
        if axis is None or weights.shape != (a.shape[axis],):
            raise ValueError(f"weights of shape {weights.shape} do not fit shape {a.shape} along axis {axis}")
        weights = weights.reshape(-1, *[1] * (a.ndim - 1 - axis % a.ndim))
    total = np.sum(np.broadcast_to(weights, a.shape), axis, keepdims=keepdims)
    fail(total == 0)
    return np.sum(a * weights, axis, keepdims=keepdims) / total


@implements("numpy", "ptp")
def ptp(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return np.max(operand(a), axis, keepdims=keepdims) - np.min(operand(a), axis, keepdims=keepdims)


@implements("numpy", "cov")
def cov(m: Value, y: Value = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Value:
    parts = [cast(part, FLOAT) for part in (m, y) if part is not None]
    rows = np.vstack([part if rowvar else part.T for part in parts])
    deviations = rows - np.mean(rows, axis=1, keepdims=True)
    freedom = max(rows.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return np.squeeze(deviations @ deviations.T / freedom)


@implements("numpy", "corrcoef")
def corrcoef(x: Value, y: Value = None, rowvar: bool = True) -> Value:
    covariance = np.atleast_2d(cov(x, y, rowvar))
    scales = np.sqrt(np.diagonal(covariance))
    return np.squeeze(np.clip(covariance / scales[:, None] / scales, -1, 1))


@implements("numpy", "allclose")
def allclose(a: Value, b: Value, *args: Any, **options: Any) -> Value:
    return truth(np.all(np.isclose(operand(a), operand(b), *args, **options)))


@implements("numpy", "array_equal")
def array_equal(a1: Value, a2: Value) -> Value:
    return shape_of(a1) == shape_of(a2) and truth(np.all(operand(a1) == operand(a2)))


implements("numpy", "isin")(
    lambda element, test_elements: np.any(np.equal.outer(operand(element), np.ravel(operand(test_elements))), -1)
)


def _without_nan(a: Value, fill: float) -> Value:
    return np.where(np.isnan(operand(a)), fill, operand(a)) if dtype_of(a) == FLOAT else operand(a)


def _skipping(reduction: Callable[..., Value], fill: float, a: Value, *args: Any, **options: Any) -> Value:
    return reduction(_without_nan(a, fill), *args, **options)


def _present(a: Value, axis: Any, keepdims: bool = False) -> Value:
    return np.sum(~np.isnan(operand(a)), axis, keepdims=keepdims)


def _extreme(reduction: Callable[..., Value], fill: float, a: Value, axis: Any = None, keepdims: bool = False) -> Value:
    result = _skipping(reduction, fill, a, axis, keepdims=keepdims)
    return np.where(_present(a, axis, keepdims) > 0, result, np.nan) if dtype_of(a) == FLOAT else result


def _position(reduction: Callable[..., Value], fill: float, a: Value, axis: Any = None) -> Value:
    fail(_present(a, axis) == 0)
    return _skipping(reduction, fill, a, axis)


for _name, _fill in {"sum": 0, "prod": 1, "cumsum": 0, "cumprod": 1}.items():
    implements("numpy", f"nan{_name}")(functools.partial(_skipping, getattr(np, _name), _fill))
for _name, _end in {"max": -np.inf, "min": np.inf}.items():
    implements("numpy", f"nan{_name}")(functools.partial(_extreme, getattr(np, _name), _end))
    implements("numpy", f"nanarg{_name}")(functools.partial(_position, getattr(np, f"arg{_name}"), _end))


@implements("numpy", "nanmean")
def nanmean(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _skipping(np.sum, 0, a, axis, keepdims=keepdims) / _present(a, axis, keepdims)


@implements("numpy", "nanvar")
def nanvar(a: Value, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Value:
    deviations = np.where(np.isnan(operand(a)), 0.0, operand(a) - nanmean(a, axis, keepdims=True))
    freedom = _present(a, axis, keepdims) - ddof
    return np.sum(deviations**2, axis, keepdims=keepdims) / np.where(freedom > 0, freedom, np.nan)


implements("numpy", "nanstd")(lambda *args, **options: np.sqrt(nanvar(*args, **options)))
