"""Making, copying and converting arrays, and asking about their shapes."""

import math
from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT, DType
from buffon.compiler.indexing import as_traced
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, common_dtype, dtype_of, fail, operand, shape_of, widest


def exact_dtype(dtype: Any) -> DType:
    """The graph's type that is `dtype`. Narrower types round or wrap, which is not compiled."""
    wanted: DType = np.dtype(dtype)
    if widest(wanted) != wanted:
        raise Untraceable(f"converting to {wanted} is not compiled")
    return wanted


@implements("numpy", "array ndarray.astype")
def array(value: Value, dtype: Any = None, *, copy: bool | None = True, ndmin: int = 0, order: str = "K") -> Value:
    if isinstance(value, list | tuple):
        value = np.stack([operand(item) for item in value])
    dtype = dtype_of(value) if dtype is None else exact_dtype(dtype)
    if dtype.kind in "iu" and dtype_of(value) == FLOAT:
        fail(~(np.abs(value) < 2.0**63))  # what NumPy gives there depends on the machine
    if copy or dtype != dtype_of(value) or not shape_of(value):
        value = cast(value, dtype)
    return value.reshape((1,) * (ndmin - value.ndim) + value.shape) if value.ndim < ndmin else value


@implements("numpy", "asarray asanyarray")
def asarray(value: Value, dtype: Any = None) -> Value:
    return array(value, dtype, copy=False)


@implements("numpy", "ndarray.tolist")
def tolist(a: Value) -> Value:
    return [tolist(row) for row in a] if a.shape else cast(a, dtype_of(a), plain=True)


implements("numpy", "copy ndarray.copy")(lambda a, order="K": array(a))
implements("numpy", "ascontiguousarray")(lambda a, dtype=None: array(a, dtype, copy=False, ndmin=1))
implements("numpy", "fromiter")(lambda items, dtype: array(list(items), dtype))
implements("numpy", "iterable")(lambda a: not isinstance(a, Traced) or bool(a.shape))

implements("numpy", "float64")(lambda value: array(value, np.float64))
implements("numpy", "int64")(lambda value: array(value, np.int64))
implements("numpy", "atleast_1d")(lambda value: array(value, copy=False, ndmin=1))
implements("numpy", "atleast_2d")(lambda value: array(value, copy=False, ndmin=2))


@implements("numpy", "full")
def full(shape: Any, fill_value: Value, dtype: Any = None) -> Value:
    return array(np.broadcast_to(fill_value, shape), dtype)


@implements("numpy", "full_like")
def full_like(a: Value, fill_value: Value, dtype: Any = None, shape: Any = None) -> Value:
    make = full if isinstance(fill_value, Traced) else np.full
    return make(shape_of(a) if shape is None else shape, fill_value, dtype or getattr(a, "dtype", dtype_of(a)))


implements("numpy", "zeros_like empty_like")(lambda a, dtype=None, shape=None: full_like(a, 0, dtype, shape))
implements("numpy", "ones_like")(lambda a, dtype=None, shape=None: full_like(a, 1, dtype, shape))
implements("numpy", "shape")(shape_of)
implements("numpy", "ndim")(lambda a: len(shape_of(a)))
implements("numpy", "size")(lambda a, axis=None: math.prod(shape_of(a)) if axis is None else shape_of(a)[axis])
implements("numpy", "isscalar")(lambda a: isinstance(a, Traced) and not a.shape)


@implements("numpy", "concatenate")
def concatenate(arrays: Value, axis: int | None = 0) -> Value:
    parts = [operand(part) if axis is not None else np.ravel(part) for part in arrays]
    axis = np.lib.array_utils.normalize_axis_index(axis or 0, len(shape_of(parts[0])))
    others = {(*part.shape[:axis], None, *part.shape[axis + 1 :]) for part in parts}
    if len(others) > 1:
        raise ValueError(f"arrays of shapes {[part.shape for part in parts]} cannot be joined along axis {axis}")
    ends = np.cumsum([part.shape[axis] for part in parts]).tolist()
    keys = [(*[slice(None)] * axis, slice(start, end)) for start, end in zip([0, *ends], ends)]
    return _assemble([ends[-1] if n is None else n for n in others.pop()], keys, parts)


@implements("numpy", "stack")
def stack(arrays: Value, axis: int = 0) -> Value:
    parts = [operand(part) for part in arrays]
    if len({shape_of(part) for part in parts}) > 1:
        raise ValueError("all arrays to be stacked must have the same shape")
    shape = list(shape_of(parts[0]))
    axis = np.lib.array_utils.normalize_axis_index(axis, len(shape) + 1)
    shape.insert(axis, len(parts))
    return _assemble(shape, [(*[slice(None)] * axis, k) for k in range(len(parts))], parts)


def _assemble(shape: list[int], keys: list[Any], parts: list[Value]) -> Value:
    known = np.zeros(shape, common_dtype(*parts))
    for key, part in zip(keys, parts):
        if not isinstance(part, Traced):
            known[key] = part
    result = as_traced(known)
    for key, part in zip(keys, parts):
        if isinstance(part, Traced):
            result[key] = part
    return result


@implements("numpy", "hstack")
def hstack(arrays: Value) -> Value:
    parts = [np.atleast_1d(operand(part)) for part in arrays]
    return concatenate(parts, axis=min(parts[0].ndim - 1, 1))


implements("numpy", "vstack")(lambda arrays: concatenate([np.atleast_2d(operand(part)) for part in arrays]))
implements("numpy", "append")(lambda arr, values, axis=None: concatenate([operand(arr), operand(values)], axis))
