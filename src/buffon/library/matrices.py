"""Grids, diagonals and triangles, and arrays that are put together from several."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import FLOAT, Array
from buffon.compiler.indexing import gather, rearrange
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, cast, dtype_of, fail, is_traced, operand, shape_of
from buffon.library.creation import concatenate
from buffon.library.loops import blank


@implements("numpy", "linspace")
def linspace(start: Value, stop: Value, num: int = 50, endpoint: bool = True, retstep: bool = False) -> Value:
    start, stop, num = cast(start, FLOAT), cast(stop, FLOAT), num.__index__()
    step = (stop - start) / max(num - endpoint, 1)
    counts = np.arange(float(num)).reshape(-1, *[1] * step.ndim)
    grid = counts * step + start
    if endpoint and num > 1:
        grid = np.where(counts == num - 1, stop, grid)
    return (grid, step if num > endpoint else np.nan) if retstep else grid


@implements("numpy", "logspace")
def logspace(start: Value, stop: Value, num: int = 50, endpoint: bool = True, base: Value = 10.0) -> Value:
    return np.power(np.reshape(base, ()), linspace(start, stop, num, endpoint))


@implements("numpy", "geomspace")
def geomspace(start: Value, stop: Value, num: int = 50, endpoint: bool = True) -> Value:
    start, stop = cast(start, FLOAT), cast(stop, FLOAT)
    fail((start == 0) | (stop == 0))
    grid = start * np.exp(linspace(0.0, np.log(stop / start), num, endpoint))
    counts = np.arange(num).reshape(-1, *[1] * (grid.ndim - 1))
    return np.where(counts == 0, start, np.where(endpoint & (counts == num - 1), stop, grid))


@implements("numpy", "meshgrid")
def meshgrid(*vectors: Value, indexing: str = "xy", sparse: bool = False) -> tuple[Value, ...]:
    counts = [np.arange(np.size(operand(vector))) for vector in vectors]
    places = np.meshgrid(*counts, indexing=indexing, sparse=True)  # type: ignore[call-overload]
    grids = [np.reshape(operand(vector), place.shape) for vector, place in zip(vectors, places)]
    return tuple(np.copy(grid) for grid in (grids if sparse else broadcast_arrays(*grids)))


@implements("numpy", "broadcast_arrays")
def broadcast_arrays(*arrays: Value) -> tuple[Value, ...]:
    shape = np.broadcast_shapes(*map(shape_of, arrays))
    return tuple(np.broadcast_to(operand(array), shape) for array in arrays)


@implements("numpy", "diag")
def diag(v: Value, k: int = 0) -> Value:
    v = operand(v)
    if v.ndim not in (1, 2):
        raise ValueError(f"diag needs a vector or a matrix; got shape {v.shape}")
    if v.ndim == 2:
        return np.diagonal(v, k)
    result, index = blank((len(v) + abs(k),) * 2, dtype_of(v)), np.arange(len(v))
    result[index + max(-k, 0), index + max(k, 0)] = v
    return result


implements("numpy", "diagflat")(lambda v, k=0: diag(np.ravel(operand(v)), k))
implements("numpy", "diag_indices_from")(lambda a: np.diag_indices_from(np.broadcast_to(0, shape_of(a))))
implements("numpy", "tril_indices_from")(lambda a, k=0: np.tril_indices(a.shape[0], k, a.shape[1]))
implements("numpy", "triu_indices_from")(lambda a, k=0: np.triu_indices(a.shape[0], k, a.shape[1]))
implements("numpy", "trace ndarray.trace")(
    lambda a, offset=0, axis1=0, axis2=1: np.sum(np.diagonal(operand(a), offset, axis1, axis2), axis=-1)
)
implements("numpy", "tril")(lambda m, k=0: np.where(np.tril(np.ones(shape_of(m)[-2:]), k), operand(m), False))
implements("numpy", "triu")(lambda m, k=0: np.where(np.triu(np.ones(shape_of(m)[-2:]), k), operand(m), False))


@implements("numpy", "vander")
def vander(x: Value, N: int | None = None, increasing: bool = False) -> Value:
    x = operand(x)
    powers = np.stack([x**k for k in range(len(x) if N is None else N)], axis=-1)
    return powers if increasing else powers[:, ::-1]


@implements("numpy", "fill_diagonal", always=True)
def fill_diagonal(a: Value, val: Value) -> None:
    length, values = min(a.shape), np.ravel(operand(interpreter().resolve(val)))
    if a.ndim < 2:
        raise ValueError(f"fill_diagonal needs a matrix; got shape {a.shape}")
    interpreter().setitem(a, (np.arange(length),) * a.ndim, values[np.arange(length) % len(values)])


@implements("numpy", "copyto", always=True)
def copyto(dst: Value, src: Value, *, where: Value = True) -> None:
    src, where = interpreter().resolve((src, where))
    if not np.can_cast(dtype_of(src), dtype_of(dst), "same_kind"):
        raise TypeError(f"cannot copy {dtype_of(src)} into {dtype_of(dst)}")
    interpreter().setitem(dst, ..., src if where is True else np.where(where, src, interpreter().resolve(dst)))


implements("numpy", "ndarray.fill", always=True)(lambda a, value: interpreter().setitem(a, ..., value))


def combine(function: Callable[..., Array], *arrays: Value) -> Value:
    """Apply a NumPy function that only moves the elements of several arrays into a new one."""
    parts = [operand(array) for array in arrays]
    starts = np.cumsum([0, *map(np.size, parts)])
    places = [start + np.arange(np.size(part)).reshape(shape_of(part)) for start, part in zip(starts, parts)]
    return gather(concatenate(parts, axis=None), function(*places))


implements("numpy", "dstack")(lambda tup: combine(lambda *places: np.dstack(places), *tup))
implements("numpy", "column_stack")(
    lambda tup: concatenate([a if len(shape_of(a)) > 1 else np.reshape(operand(a), (-1, 1)) for a in tup], 1)
)


@implements("numpy", "block")
def block(arrays: Value) -> Value:
    def leaves(item: Value) -> list[Value]:
        return [leaf for part in item for leaf in leaves(part)] if isinstance(item, list) else [item]

    def refill(item: Value, places: Any) -> Value:
        return [refill(part, places) for part in item] if isinstance(item, list) else next(places)

    return combine(lambda *places: np.block(refill(arrays, iter(places))), *leaves(arrays))


@implements("numpy", "r_.__class__.__getitem__ c_.__class__.__getitem__")
def _join(joiner: Any, key: Any) -> Value:
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, str) or (isinstance(item, slice) and is_traced(item)) for item in items):
        raise Untraceable("np.r_ and np.c_ are not compiled with a string, or a slice that depends on the point")
    return combine(lambda *places: joiner[places], *(np.r_[i] if isinstance(i, slice) else i for i in items))


def _as_type_of(a: Value, values: Value) -> Value:
    return interpreter().call(np.asarray, (values, dtype_of(a)), {})


@implements("numpy", "insert")
def insert(arr: Value, obj: Any, values: Value, axis: int | None = None) -> Value:
    return combine(lambda old, new: np.insert(old, obj, new, axis), arr, _as_type_of(arr, values))


@implements("numpy", "pad")
def pad(array: Value, pad_width: Any, mode: Any = "constant", *, constant_values: Value = 0) -> Value:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return rearrange(array, lambda places: np.pad(np.array(places), pad_width, mode))
    if mode != "constant":
        raise Untraceable(f"np.pad is not compiled with mode={mode!r}")
    fill = _as_type_of(array, constant_values)
    return combine(lambda old, new: np.pad(old, pad_width, constant_values=new), array, fill)
