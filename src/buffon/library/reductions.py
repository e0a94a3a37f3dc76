"""Sums, extremes and their kin, over all axes or some."""

import functools
import math
from typing import Any

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import BOOL, FLOAT, INT, Shape
from buffon.compiler.table import implements
from buffon.compiler.values import Value, cast, dtype_of, operand, reduce, shape_of
from buffon.library.creation import asarray


def _axes(a: Value, axis: Any) -> Shape:
    ndim = len(shape_of(a))
    return (
        tuple(range(ndim))
        if axis is None
        else tuple(sorted(np.lib.array_utils.normalize_axis_tuple(axis, ndim)))
    )


def _count(a: Value, axis: Any) -> int:
    return math.prod(shape_of(a)[k] for k in _axes(a, axis))


def _reduce(op: str, a: Value, axis: Any, keepdims: bool) -> Value:
    a = operand(a)
    result = reduce(op, a, _axes(a, axis))
    return np.expand_dims(result, _axes(a, axis)) if keepdims else result


def _arithmetic(op: str, a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Value:
    return _reduce(op, asarray(a, dtype or (INT if dtype_of(a) == BOOL else None)), axis, keepdims)


def _extreme(op: str, a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    if not _count(a, axis):
        raise ValueError(f"the {op} of an empty array is undefined")
    return _reduce(
        {"maximum": "bitwise_or", "minimum": "bitwise_and"}[op] if dtype_of(a) == BOOL else op,
        a,
        axis,
        keepdims,
    )


def _logical(op: str, a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _reduce(op, cast(a, BOOL), axis, keepdims)


implements("numpy", "sum ndarray.sum")(functools.partial(_arithmetic, "add"))
implements("numpy", "prod ndarray.prod")(functools.partial(_arithmetic, "multiply"))
implements("numpy", "max amax ndarray.max")(functools.partial(_extreme, "maximum"))
implements("numpy", "min amin ndarray.min")(functools.partial(_extreme, "minimum"))
implements("numpy", "any ndarray.any")(functools.partial(_logical, "bitwise_or"))
implements("numpy", "all ndarray.all")(functools.partial(_logical, "bitwise_and"))
implements("numpy", "count_nonzero")(lambda a, axis=None: np.sum(cast(a, BOOL), axis))


@implements("numpy", "mean ndarray.mean")
def mean(a: Value, axis: Any = None, *, keepdims: bool = False) -> Value:
    return _reduce("add", cast(a, FLOAT), axis, keepdims) / _count(a, axis)


@implements("numpy", "var ndarray.var")
def var(a: Value, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Value:
    deviations = operand(a) - mean(a, axis, keepdims=True)
    return _reduce("add", deviations**2, axis, keepdims) / max(_count(a, axis) - ddof, 0)


@implements("numpy", "std ndarray.std")
def std(a: Value, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Value:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def _position_of(op: str, a: Value, axis: int | None = None) -> Value:
    """The first place that holds the extreme, or a NaN."""
    a, axis = (np.ravel(operand(a)), 0) if axis is None else (operand(a), axis)
    a = np.moveaxis(a, axis, -1)
    found = (a == _extreme(op, a, -1, keepdims=True)) | np.isnan(a)
    return np.min(np.where(found, np.arange(a.shape[-1]), a.shape[-1]), axis=-1)


implements("numpy", "argmax ndarray.argmax")(functools.partial(_position_of, "maximum"))
implements("numpy", "argmin ndarray.argmin")(functools.partial(_position_of, "minimum"))


@traceable
def _accumulate(ufunc: np.ufunc, a: Value) -> Value:
    result = np.copy(a)
    for k in range(1, len(a)):
        result[k] = ufunc(result[k - 1], result[k])
    return result


def accumulate(ufunc: np.ufunc, a: Value, axis: int | None = None) -> Value:
    a = asarray(a, INT if dtype_of(a) == BOOL and ufunc in (np.add, np.multiply) else None)
    a, axis = (np.ravel(a), 0) if axis is None else (a, axis)
    return np.moveaxis(_accumulate(ufunc, np.moveaxis(a, axis, 0)), 0, axis)


implements("numpy", "cumsum ndarray.cumsum")(functools.partial(accumulate, np.add))
implements("numpy", "cumprod ndarray.cumprod")(functools.partial(accumulate, np.multiply))
