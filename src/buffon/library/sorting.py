"""Sorting, searching and counting, and the statistics that rest on them. NaN sorts last."""

from typing import Any

import numpy as np

from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import FLOAT, INT, Array
from buffon.compiler.indexing import as_traced, gather, scatter_add
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, dtype_of, fail, operand, reinterpret, shape_of
from buffon.library.loops import each, writable_copy
from buffon.library.shapes import take_along_axis

_LARGEST = np.iinfo(INT).max


def _ranks(a: Value) -> Value:
    """Integers in the same order as the numbers."""
    if dtype_of(a) != FLOAT:
        return a
    bits = reinterpret(np.abs(a), INT)
    return np.where(np.isnan(a), _LARGEST, np.where(a < 0, -bits, bits))


@implements("numpy", "argsort ndarray.argsort")
def argsort(a: Value, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Value:
    """Stable, by Batcher's bitonic network with all its comparators pointing up, so any length works."""
    a = np.ravel(operand(a)) if axis is None else np.moveaxis(operand(a), axis, -1)
    index = np.arange(a.shape[-1])
    levels = range(max(len(index) - 1, 0).bit_length())
    flips = [flip for level in levels for flip in (2 ** (level + 1) - 1, *2 ** np.arange(level)[::-1])]
    keys, order = (writable_copy(_ranks(a), dtype_of(_ranks(a))), writable_copy(np.broadcast_to(index, a.shape), INT))

    def exchange(stage: Value) -> None:
        partner = index ^ gather(np.array(flips), stage)
        partner = np.where(partner < len(index), partner, index)
        places = np.arange(0, a.size, len(index)).reshape(*a.shape[:-1], 1) + partner
        other_keys, other_order = gather(keys, places), gather(order, places)
        earlier = (other_keys < keys) | ((other_keys == keys) & (other_order < order))
        swap = earlier == (index < partner)
        keys[...], order[...] = np.where(swap, other_keys, keys), np.where(swap, other_order, order)

    each(len(flips), exchange)
    return np.moveaxis(operand(order), -1, -1 if axis is None else axis)


@implements("numpy", "sort")
def sort(a: Value, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None) -> Value:
    return take_along_axis(a, argsort(a, axis), axis)


@implements("numpy", "ndarray.sort", always=True)
def _sort_in_place(a: Value, axis: int = -1, kind: str | None = None) -> None:
    interpreter().setitem(a, ..., np.sort(interpreter().resolve(a), axis))


def _before(a: Value, b: Value) -> Value:
    return np.less(a, b) | (np.isnan(b) & ~np.isnan(a))


@implements("numpy", "searchsorted ndarray.searchsorted")
def searchsorted(a: Value, v: Value, side: str = "left") -> Value:
    """Bisection. On an array that is out of order the result depends on the method, so that fails."""
    a, v = operand(a), operand(v)
    if side not in ("left", "right") or len(shape_of(a)) != 1:
        raise ValueError(f"searchsorted needs a vector, and 'left' or 'right'; got {shape_of(a)} and {side!r}")
    fail(_before(a[1:], a[:-1]))
    count, most = (np.zeros(shape_of(v), INT), len(a)) if isinstance(a, Traced) else _bracket(a, v)
    for level in reversed(range(most.bit_length())):
        further = np.minimum(count + 2**level, len(a))
        last = gather(a, further - 1)
        count = np.where(_before(last, v) if side == "left" else ~_before(v, last), further, count)
    return count[()] if not isinstance(count, Traced) else count


def _bracket(a: Array, v: Value) -> tuple[Value, int]:
    """How many of `a` surely come before `v`, and how many more may, from a table of equal buckets.

    The bucket of a number never decreases as the number grows, whatever the rounding, so this is exact.
    """
    buckets = 2 * len(a)
    scale = buckets / (float(a[-1]) - float(a[0])) if len(a) > 7 and a[-1] > a[0] else 0.0
    if not 0 < scale < np.inf:
        return np.zeros(shape_of(v), INT), len(a)

    def bucket(x: Value) -> Value:
        place = (cast(x, FLOAT) - float(a[0])) * scale
        return cast(np.where(place < buckets, np.maximum(place, 0.0), buckets), INT)

    sizes = np.bincount(bucket(a), minlength=buckets + 1)
    return gather(np.cumsum(sizes) - sizes, bucket(v)), int(sizes.max())


@implements("numpy", "digitize")
def digitize(x: Value, bins: Value, right: bool = False) -> Value:
    bins, side = operand(bins), "left" if right else "right"
    if not isinstance(bins, Traced) and len(bins) and bins[0] > bins[-1]:
        return len(bins) - searchsorted(bins[::-1], x, side)
    return searchsorted(bins, x, side)


@implements("numpy", "bincount")
def bincount(x: Value, weights: Value = None, minlength: int = 0) -> Value:
    x = operand(x)
    if dtype_of(x) == FLOAT or x.ndim != 1 or (weights is not None and shape_of(weights) != x.shape):
        raise ValueError("bincount needs a vector of integers, and as many weights")
    if isinstance(x, Traced) and not minlength:
        raise Untraceable("the length of a bincount depends on the point; give minlength")
    length = minlength if isinstance(x, Traced) else len(np.bincount(x, minlength=minlength))
    fail((x < 0) | (x >= length))
    return scatter_add(length, x, np.ones(x.shape, INT) if weights is None else cast(weights, FLOAT))


@implements("numpy", "histogram")
def histogram(a: Value, bins: Value = 10, range: Any = None, weights: Value = None) -> tuple[Value, Value]:
    a = np.ravel(operand(a))
    if isinstance(bins, int) and (range is not None or not isinstance(a, Traced)):
        bins = np.histogram_bin_edges([] if range else a, bins, range)
    if isinstance(bins, str) or not shape_of(bins):
        raise Untraceable("the bins of a histogram depend on the point; give their edges or range")
    bins = operand(bins)
    place = searchsorted(bins, a, "right") - (a == bins[-1])  # the last bin is closed
    weights = np.ones(a.shape, INT) if weights is None else np.ravel(operand(weights))
    return scatter_add(len(bins) + 1, place, weights)[1:-1], np.copy(bins)


@implements("numpy", "quantile")
def quantile(a: Value, q: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
    a, q = cast(a, FLOAT), cast(q, FLOAT)
    fail(~((q >= 0) & (q <= 1)))
    ordered = as_traced(sort(np.ravel(a) if axis is None else np.moveaxis(a, axis, 0), 0))
    place = q * (len(ordered) - 1)
    below = cast(np.floor(place), INT)
    low, high = ordered[below], ordered[np.minimum(below + 1, len(ordered) - 1)]
    part = np.reshape(place - below, q.shape + (1,) * (ordered.ndim - 1))
    result = np.where(part < 0.5, low + (high - low) * part, high - (high - low) * (1 - part))
    return _restored(np.where(np.isnan(ordered[-1]), np.nan, result), q.shape, a, axis, keepdims)


def _restored(result: Value, leading: tuple[int, ...], a: Value, axis: int | None, keepdims: bool) -> Value:
    kept = [1 if axis is None or k == axis % a.ndim else n for k, n in enumerate(a.shape)]
    return np.reshape(result, (*leading, *kept)) if keepdims else result


implements("numpy", "percentile")(lambda a, q, *args, **options: quantile(a, operand(q) / 100, *args, **options))


@implements("numpy", "median")
def median(a: Value, axis: int | None = None, *, keepdims: bool = False) -> Value:
    a = cast(a, FLOAT)
    ordered = sort(np.ravel(a) if axis is None else np.moveaxis(a, axis, 0), 0)
    middle = np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1], axis=0)
    return _restored(np.where(np.isnan(ordered[-1]), np.nan, middle), (), a, axis, keepdims)
