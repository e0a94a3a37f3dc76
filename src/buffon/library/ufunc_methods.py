"""The methods of ufuncs, such as `np.add.reduce`. Each takes the ufunc first."""

from typing import Any

import numpy as np

from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import INT
from buffon.compiler.indexing import as_traced, getitem, setitem
from buffon.compiler.table import implements
from buffon.compiler.tracing import emit
from buffon.compiler.values import Value, broadcast, common_dtype, dtype_of, node_of, numbering, operand, shape_of, wrap
from buffon.library.log_sums import logsumexp
from buffon.library.loops import each, writable_copy
from buffon.library.reductions import accumulate

_REDUCTIONS: dict[np.ufunc, Any] = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_and: np.all,
    np.logical_or: np.any,
    np.logaddexp: logsumexp,
}


@implements("numpy", "ufunc.accumulate")
def _accumulate(ufunc: np.ufunc, a: Value, axis: int = 0, dtype: Any = None) -> Value:
    a = operand(a)
    if dtype is None:
        sample = np.ones(1, dtype_of(a))
        dtype = ufunc.accumulate(sample).dtype
    return accumulate(ufunc, a.astype(dtype), axis)


@implements("numpy", "ufunc.reduce")
def _reduce(ufunc: np.ufunc, a: Value, axis: Any = 0, dtype: Any = None, *, keepdims: bool = False) -> Value:
    a = operand(a) if dtype is None else operand(a).astype(dtype)
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](a, axis=axis, keepdims=keepdims)
    last = np.moveaxis(_accumulate(ufunc, a, axis), axis, 0)[-1]
    return np.expand_dims(last, axis) if keepdims else last


@implements("numpy", "ufunc.outer")
def _outer(ufunc: np.ufunc, a: Value, b: Value) -> Value:
    return ufunc(np.reshape(operand(a), shape_of(a) + (1,) * len(shape_of(b))), operand(b))


@implements("numpy", "ufunc.at", always=True)
def _at(ufunc: np.ufunc, target: Value, key: Any, values: Value) -> None:
    """Unlike `target[key] += values`, this counts a repeated index each time."""
    present, key, values = map(interpreter().resolve, (target, key, values))
    places, dtype = getitem(as_traced(numbering(present.shape)), key), dtype_of(present)
    if ufunc in (np.add, np.subtract) and common_dtype(present, values) == dtype and dtype.kind != "b":
        change = broadcast(node_of(values if ufunc is np.add else np.negative(values), dtype), shape_of(places))
        result = wrap(emit("put", (node_of(present), node_of(places, INT), change), present.shape, dtype, True))
    else:
        result = _one_by_one(ufunc, present, places, values)
    setitem(target, ..., result)


def _one_by_one(ufunc: np.ufunc, array: Value, places: Value, values: Value) -> Value:
    flat = writable_copy(np.ravel(array), dtype_of(array))
    values = as_traced(np.ravel(np.broadcast_to(operand(values), shape_of(places))))
    places = as_traced(np.ravel(places))

    def update(k: Value) -> None:
        flat[places[k]] = ufunc(flat[places[k]], values[k])

    each(len(places), update)
    return flat.reshape(array.shape)
