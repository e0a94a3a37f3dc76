"""Reading and writing parts of arrays. NumPy works out the positions, on an array that numbers them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import BOOL, INT, Array, Node, is_literal
from buffon.compiler.tracing import Untraceable, active, emit
from buffon.compiler.values import (
    Traced,
    Value,
    broadcast,
    cast,
    elementwise,
    fail,
    is_traced,
    node_of,
    numbering,
    operand,
    positions,
    shape_of,
    take,
    wrap,
)


def as_traced(value: Value) -> Traced:
    value = operand(value)
    return value if isinstance(value, Traced) else Traced(node_of(value))


def _layout(array: Traced) -> Array:
    return numbering(array.shape) if array.layout is None else array.layout


def rearrange(value: Value, function: Callable[[Array], Any]) -> Value:
    """Apply a NumPy function that only moves elements. The result is a view where NumPy's would be."""
    array = as_traced(value)
    return _select(array, np.asarray(function(_layout(array))), array.offset)


def _select(array: Traced, layout: Array, offset: Value) -> Value:
    if layout.shape and array.shape and not layout.flags.writeable:
        return Traced.view(array.cell, array.dtype, layout, offset)
    return wrap(take(array.contents, positions(layout, offset)))


def getitem(value: Value, key: Any) -> Value:
    array = as_traced(value)
    return _select(array, *_locate(array, key))


def window(value: Value, axis: int, start: Value, size: int) -> Value:
    """A view of `size` elements from `start`, which the caller has checked to be in range."""
    array = as_traced(value)
    layout = _layout(array)
    offset = array.offset + start * (layout.strides[axis] // INT.itemsize)
    return _select(array, layout[(*[slice(None)] * (axis % layout.ndim), slice(size))], offset)


def gather(vector: Value, index: Value) -> Value:
    """`vector[index]`, for an index that is in range by construction and not negative."""
    return wrap(take(node_of(vector), node_of(index)))


def scatter_add(length: int, index: Value, values: Value) -> Value:
    """The sum of the `values` that have each index, which the caller has checked to be in range."""
    node = node_of(values)
    zeros = node_of(np.zeros(length, node.dtype))
    return wrap(emit("put", (zeros, node_of(index, INT), node), (length,), node.dtype, True))


def setitem(array: Value, key: Any, value: Value) -> None:
    if isinstance(array, np.ndarray):
        array = active().frontend.writable(array, key)
    if not array.shape:
        raise Untraceable("a number or a 0-dimensional array is written in place")
    if array.dtype == INT and np.result_type(getattr(operand(value), "dtype", value)).kind == "f":
        fail(~np.isfinite(value))
    layout, offset = _locate(array, key)
    while len(shape_of(value)) > layout.ndim > 0 and shape_of(value)[0] == 1:
        value = operand(value)[0]
    node, contents = node_of(value, array.dtype), array.contents
    whole = broadcast(node, layout.shape)
    if layout.shape == contents.shape and np.array_equal(layout, numbering(layout.shape)) and not is_traced(offset):
        array.cell.set(whole)
    else:
        array.cell.set(emit("put", (contents, positions(layout, offset), node), contents.shape, array.dtype, False))
    active().poison_twins(array.cell)


def _locate(array: Traced, key: Any) -> tuple[Array, Value]:
    """The positions that `key` picks, as a known part and a traced offset."""
    layout = _layout(array)
    if not is_traced(key):
        return np.asarray(layout[key]), array.offset
    items = _spell_out(key if isinstance(key, tuple) else (key,), array.ndim)
    offset: Value = 0
    axis, known = 0, []
    for item in items:
        if isinstance(item, Traced):
            offset = offset + _in_range(item, layout.shape[axis]) * (layout.strides[axis] // INT.itemsize)
        known.append(item if not isinstance(item, Traced) else np.zeros(item.shape, INT) if item.shape else 0)
        axis += item is not None and item is not ...
    picked = np.asarray(layout[tuple(known)])
    if shape_of(offset):
        # NumPy puts the axes of index arrays where those stood if they are together, and otherwise first.
        fancy = [k for k, item in enumerate(items) if not _is_basic(item)]
        together = fancy[-1] - fancy[0] < len(fancy)
        before = sum(item is not ... for item in items[: fancy[0]]) if together else 0
        after = picked.ndim - before - max(len(shape_of(items[k])) for k in fancy)
        offset = offset[(..., *[None] * after)] if after else offset
    return picked, offset + array.offset


def _is_basic(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


def _spell_out(key: tuple[Any, ...], ndim: int) -> list[Any]:
    """One item for each axis, with `None` for new ones. An empty `...` stays: it parts index arrays."""
    items: list[Any] = []
    for item in key:
        if isinstance(item, slice) and is_traced(item):
            raise Untraceable("a slice's ends depend on the point")
        if _is_basic(item):
            items.append(item)
            continue
        item = operand(item)
        if isinstance(item, Traced) and item.dtype == BOOL and not item.plain:
            raise Untraceable("a mask that depends on the point picks elements, so the result has no fixed size")
        items += item.nonzero() if isinstance(item, np.ndarray) and item.dtype == BOOL else [item]
    missing = ndim - sum(item is not None and item is not ... for item in items)
    if missing < 0:
        raise IndexError(f"too many indices for an array with {ndim} dimensions")
    return [part for item in items for part in ([slice(None)] * missing if item is ... and missing else [item])]


def _in_range(index: Traced, length: int) -> Value:
    if index.dtype.kind == "f":
        raise IndexError("an index must be an integer, and this one is a float")
    index = cast(index, INT)
    low, high = span(node_of(index))
    if low < -length or high >= length:
        fail((index < -length) | (index >= length))
    return index if low >= 0 else elementwise("where", index < 0, index + length, index)


def span(node: Node, depth: int = 4) -> tuple[float, float]:
    """Bounds on an integer, where loop counters make them plain."""
    if is_literal(node):
        return node.attr.item(), node.attr.item()
    if node.op == "param" and node.attr is not None:
        return node.attr[0], node.attr[1]
    if node.op in ("add", "subtract", "multiply") and depth:
        (a, b), (c, d) = (span(arg, depth - 1) for arg in node.args)
        if node.op != "multiply":
            return (a + c, b + d) if node.op == "add" else (a - d, b - c)
        if np.isfinite([float(a), float(b), float(c), float(d)]).all():
            return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)
    return -np.inf, np.inf
