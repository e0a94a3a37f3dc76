"""Sums, extremes and their kin, over all axes or some."""

import functools
import math
from typing import Any

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import BOOL, FLOAT, INT, Shape
from buffon.compiler.primitives import identity
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, cast, dtype_of, elementwise, operand, reduce, shape_of
from buffon.library.creation import asarray

_FOR_BOOLS = {"add": "bitwise_or", "maximum": "bitwise_or", "multiply": "bitwise_and", "minimum": "bitwise_and"}


def _axes(a: Value, axis: Any) -> Shape:
    ndim = len(shape_of(a))
    return tuple(range(ndim)) if axis is None else tuple(sorted(np.lib.array_utils.normalize_axis_tuple(axis, ndim)))


def _count(a: Value, axis: Any) -> int:
    return math.prod(shape_of(a)[k] for k in _axes(a, axis))


def _reduce(op: str, a: Value, axis: Any, keepdims: bool, initial: Value = None, where: Value = True) -> Value:
    a, dtype = operand(a), dtype_of(a)
    if where is not True:
        a = np.where(np.broadcast_to(operand(where), shape_of(a)), a, dtype.type(identity(op, dtype)))
    result = reduce(op, a, _axes(a, axis))
    if initial is not None:
        result = elementwise(op, result, cast(initial, dtype))
    return np.expand_dims(result, _axes(a, axis)) if keepdims else result


def _arithmetic(
    op: str, a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, **options: Value
) -> Value:
    a = asarray(a, dtype or (INT if dtype_of(a) == BOOL else None))
    return _reduce(_FOR_BOOLS[op] if dtype_of(a) == BOOL else op, a, axis, keepdims, **options)


def _extreme(op: str, a: Value, axis: Any = None, *, keepdims: bool = False, **options: Value) -> Value:
    if "initial" not in options and (options or not _count(a, axis)):
        raise ValueError(f"the {op} of an array that may be empty needs initial=")
    return _reduce(_FOR_BOOLS[op] if dtype_of(a) == BOOL else op, a, axis, keepdims, **options)


def _logical(op: str, a: Value, axis: Any = None, *, keepdims: bool = False, where: Value = True) -> Value:
    return _reduce(op, cast(a, BOOL), axis, keepdims, where=where)


implements("numpy", "sum ndarray.sum")(functools.partial(_arithmetic, "add"))
implements("numpy", "prod ndarray.prod")(functools.partial(_arithmetic, "multiply"))
implements("numpy", "max amax ndarray.max")(functools.partial(_extreme, "maximum"))
implements("numpy", "min amin ndarray.min")(functools.partial(_extreme, "minimum"))
implements("numpy", "any ndarray.any")(functools.partial(_logical, "bitwise_or"))
implements("numpy", "all ndarray.all")(functools.partial(_logical, "bitwise_and"))
implements("numpy", "count_nonzero")(
    lambda a, axis=None, keepdims=False: np.sum(cast(a, BOOL), axis, keepdims=keepdims)
)


@implements("numpy", "mean ndarray.mean")
def mean(a: Value, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Value = True) -> Value:
    if dtype is not None and np.dtype(dtype) != FLOAT:
        raise Untraceable(f"a mean in {np.dtype(dtype)} is not compiled")
    total = _reduce("add", cast(a, FLOAT), axis, keepdims, where=where)
    if where is True:
        return total / _count(a, axis)
    return total / np.sum(np.broadcast_to(operand(where), shape_of(a)), axis, keepdims=keepdims)


@implements("numpy", "var ndarray.var")
def var(a: Value, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Value:
    deviations = operand(a) - mean(a, axis, keepdims=True)
    return _reduce("add", deviations**2, axis, keepdims) / max(_count(a, axis) - ddof, 0)


@implements("numpy", "std ndarray.std")
def std(a: Value, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Value:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


def _position_of(op: str, a: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
    """The first place that holds the extreme, or a NaN."""
    if keepdims:
        return np.expand_dims(_position_of(op, a, axis), _axes(a, axis))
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


def accumulate(ufunc: np.ufunc, a: Value, axis: int | None = None, dtype: Any = None) -> Value:
    a = asarray(a, dtype or (INT if dtype_of(a) == BOOL and ufunc in (np.add, np.multiply) else None))
    a, axis = (np.ravel(a), 0) if axis is None else (a, axis)
    return np.moveaxis(_accumulate(ufunc, np.moveaxis(a, axis, 0)), 0, axis)


implements("numpy", "cumsum ndarray.cumsum")(functools.partial(accumulate, np.add))
implements("numpy", "cumprod ndarray.cumprod")(functools.partial(accumulate, np.multiply))
