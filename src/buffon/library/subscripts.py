"""`a[key]` and `a[key] = value`. Keys of fixed size go to `indexing.py`; others make a `Selection`."""

from collections import Counter
from typing import Any

import numpy as np

from buffon.compiler import indexing
from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import BOOL, INT, Node, is_literal
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable, active
from buffon.compiler.values import Traced, Value, cast, dtype_of, fail, is_traced, node_of, operand, shape_of
from buffon.library.selections import Selection, same_mask


@implements("operator", "getitem")
def getitem(array: Value, key: Any) -> Value:
    items = key if isinstance(key, tuple) else (key,)
    if isinstance(array, Selection):
        return _within(array, items)
    if not any(map(_is_ragged, items)):
        return indexing.getitem(array, key)
    if any(isinstance(item, slice) and is_traced(item) for item in items):
        return _select(_tied(array), items)
    selection = _select(operand(array), items)
    return selection.like(np.copy(selection.whole))


@implements("operator", "setitem", always=True)
def setitem(array: Value, key: Any, value: Value) -> None:
    items = key if isinstance(key, tuple) else (key,)
    if not any(map(_is_ragged, items)):
        return indexing.setitem(array, key, value)
    array = active().frontend.writable(array, key) if isinstance(array, np.ndarray) else array
    selection = _select(array, items)
    if not isinstance(selection, Selection):
        return indexing.setitem(selection, ..., value)
    places = _select(np.arange(array.size).reshape(array.shape), items).whole if _gathers(items) else None
    if places is None:
        return selection.assign(value)
    if isinstance(places, Traced) or len(np.unique(places)) < places.size:
        raise selection.refusal("assigned to at places that may repeat")
    indexing.setitem(array, np.unravel_index(places, array.shape), selection.merged(value))


def _tied(array: Value) -> Value:
    """A slice of a known array must see what is written into that array later."""
    frontend = interpreter()
    return frontend.shadow_of(array) if isinstance(array, np.ndarray) and not frontend.is_outside(array) else array


def _is_mask(item: Any) -> bool:
    return isinstance(item, Traced) and item.dtype == BOOL and not item.plain


def _is_ragged(item: Any) -> bool:
    return _is_mask(item) or isinstance(item, Selection) or (isinstance(item, slice) and is_traced(item))


def _gathers(items: tuple[Any, ...]) -> bool:
    return any(isinstance(item, Selection) or (_is_mask(item) and item.ndim != 1) for item in items)


@implements("numpy", "nonzero ndarray.nonzero")
def nonzero(a: Value) -> tuple[Selection, ...]:
    mask = cast(np.ravel(operand(a)), BOOL)
    return tuple(Selection(index.ravel(), mask) for index in np.indices(shape_of(a) or (1,)))


implements("numpy", "flatnonzero")(lambda a: nonzero(np.ravel(operand(a)))[0])


def _select(array: Value, items: tuple[Any, ...]) -> Value:
    """A selection, whose whole is a view of `array` unless the key gathers; or a view of fixed size."""
    array = operand(array)
    if _gathers(items):
        return _gather(array, items)
    places = [k for k, item in enumerate(items) if _is_ragged(item)]
    others = [item for item in items if not _is_ragged(item) and item is not None and item is not ...]
    if len(places) > 1 or any(not isinstance(item, slice) and shape_of(item) for item in others):
        raise Untraceable("a mask or a slice that depends on the point is used beside another, or an index array")
    place = places[0]
    before, item, after = items[:place], items[place], items[place + 1 :]
    if _is_mask(item) and len(items) > 2 and not all(isinstance(other, slice) for other in others):
        raise Untraceable("a mask that depends on the point is used beside several other indices")
    whole = indexing.getitem(array, (*before, slice(None), *after))
    if any(part is ... for part in before):
        axis = -1 - sum(map(_keeps_axis, after))
    else:
        axis = sum(map(_keeps_axis, before)) - whole.ndim
    if isinstance(item, slice):
        return _slice(whole, axis, item)
    if item.shape != (whole.shape[axis],):
        raise IndexError(f"a mask of shape {item.shape} does not fit an axis of length {whole.shape[axis]}")
    return Selection(whole, item.copy(), axis)


def _keeps_axis(item: Any) -> bool:
    return item is None or isinstance(item, slice)


def _gather(array: Value, items: tuple[Any, ...]) -> Selection:
    if _is_mask(items[0]):
        if items[0].shape != array.shape[: items[0].ndim]:
            raise IndexError(f"a mask of shape {items[0].shape} does not fit an array of shape {array.shape}")
        if not items[0].ndim:
            array = array[None]
        items = (*nonzero(items[0]), *items[1:])
    first = items[0]
    count = sum(isinstance(item, Selection) for item in items)
    if not all(isinstance(i, Selection) and i.ndim == 1 and same_mask(i.mask, first.mask) for i in items[:count]):
        raise Untraceable("indices whose number depends on the point must come first, from one condition")
    if count == len(items) == 1 and dtype_of(first.whole) == BOOL:
        raise first.refusal("used as a mask")
    if any(_is_ragged(item) or not (isinstance(item, slice | int) or item is ...) for item in items[count:]):
        raise first.refusal("used beside an index array")
    indices = [item.filled(0) if isinstance(item.whole, Traced) else item.whole for item in items[:count]]
    whole = indexing.getitem(array, (*indices, *items[count:]))
    return Selection(whole, first.mask, -whole.ndim)


def _slice(whole: Value, axis: int, key: slice) -> Value:
    if is_traced(key.step) or key.step not in (None, 1):
        raise Untraceable("a slice whose ends depend on the point has a step")
    if any(end is not None and (shape_of(end) or dtype_of(end).kind == "f") for end in (key.start, key.stop)):
        raise TypeError("the ends of a slice must be integers")
    length = whole.shape[axis]
    if (size := _fixed_size(key, length)) is not None:
        fail((key.start < 0) | (key.start > length - size))
        return indexing.window(whole, axis, key.start, size)
    index = np.arange(length)
    start, stop = (end if end is None else np.where(end < 0, end + length, end) for end in (key.start, key.stop))
    mask = index < stop if start is None else index >= start if stop is None else (index >= start) & (index < stop)
    return Selection(whole, mask, axis)


def _fixed_size(key: slice, length: int) -> int | None:
    """The `n` of `a[i : i + n]`, unless a loop is known to run that slice off an end of the array."""
    if not (isinstance(key.start, Traced) and isinstance(key.stop, Traced)):
        return None
    start, terms = node_of(key.start, INT), _terms(node_of(key.stop, INT))
    terms.subtract(_terms(start))
    size, (low, high) = terms.pop(None, 0), indexing.span(start)
    clipped = -np.inf < low < 0 or length - size < high < 2**61
    return size if 0 < size <= length and not any(terms.values()) and not clipped else None


def _terms(node: Node, depth: int = 4) -> Counter[Node | None]:
    """An integer as whole multiples of other nodes, with the constant under None."""
    if is_literal(node):
        return Counter({None: node.attr.item()})
    if depth and node.op in ("add", "subtract", "multiply"):
        left, right = (_terms(arg, depth - 1) for arg in node.args)
        if node.op != "multiply":
            (left.update if node.op == "add" else left.subtract)(right)
            return left
        for factor, other in ((left, right), (right, left)):
            if set(factor) == {None}:
                return Counter({term: factor[None] * count for term, count in other.items()})
    return Counter({node: 1})


def _within(selection: Selection, items: tuple[Any, ...]) -> Value:
    """One row of a selection, such as `np.where(test)[0][0]`, or all its rows and a part of each."""
    row, rest = items[0], items[1:]
    plain = all(item is None or (isinstance(item, int | slice) and not is_traced(item)) for item in rest)
    if selection.axis == -selection.ndim and plain:
        if isinstance(row, slice) and not is_traced(row) and row == slice(None):
            whole = selection.whole[items]
            return Selection(whole, selection.mask, -whole.ndim)
        if isinstance(row, int):
            ranks = np.cumsum(selection.mask)
            found = selection.mask & (ranks == (row + 1 if row >= 0 else ranks[-1] + row + 1))
            fail(~np.any(found))
            return indexing.getitem(selection.whole, (np.argmax(found), *rest))
    raise selection.refusal("indexed by something other than a known number")
