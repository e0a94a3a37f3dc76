"""A list of numbers, or of arrays of one shape, held as the rows of one array.

That is how a list goes round a loop in the graph, and how it has a length that depends on the point.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import INT, DType, Node, Shape
from buffon.compiler.indexing import getitem, setitem, window
from buffon.compiler.tracing import READ_ONLY, Cell, Untraceable, active
from buffon.compiler.values import (
    Traced,
    Value,
    cast,
    common_dtype,
    dtype_of,
    fail,
    is_plain,
    is_traced,
    node_of,
    shape_of,
)

UNWRITABLE: list[Value] = []  # it is outside every trace, so a list that may be this one is never written


class Items(list[Value]):
    """What a list holds, as opposed to the list itself."""


@dataclass(frozen=True, eq=False)
class Packed:
    """The first `length` of `rows`, which are never written in place. `fewest <= length <= most`."""

    rows: Traced
    length: Value
    fewest: int
    most: int
    plain: bool
    form: type | None = None  # of items that are lists or tuples of numbers

    def item(self, index: Value) -> Value:
        row = window(self.rows, 0, self._place(index), 1)[0]
        if self.form:
            numbers = self.form(cast(number, row.dtype, plain=self.plain) for number in row)
            return numbers if self.form is tuple else active().frontend.one_of([UNWRITABLE], numbers)
        item = cast(row, self.rows.dtype, plain=self.plain)
        return standing_for(item, active().aliases({self.rows.cell}))

    def part(self, key: slice) -> Packed:
        rows = self.rows[: self.known_length()][key]
        return replace(self, rows=rows, length=len(rows), fewest=len(rows), most=len(rows))

    def known_length(self) -> int:
        """A list that is short only where the function has returned is taken to be full."""
        if self.fewest != self.most:
            if not active().frontend.returns_from_loop:
                raise Untraceable("the length of a list depends on the point")
            fail(self.length != self.most)
        return self.most

    def fits(self, item: Value) -> bool:
        kind = kind_of(item)
        return kind is not None and (kind.form, kind.shape) == (self.form, self.rows.shape[1:])

    def appended(self, item: Value) -> Packed:
        longer = self._with(self.length, item, max(len(self.rows), self.most + 1))
        return replace(longer, length=self.length + 1, fewest=self.fewest + 1, most=self.most + 1)

    def with_item(self, index: Value, item: Value) -> Packed:
        return self._with(self._place(index), item, len(self.rows))

    def _with(self, place: Value, item: Value, capacity: int) -> Packed:
        trace, kind = active(), kind_of(item)
        assert kind is not None
        rows = Traced(resized(self.rows, capacity, np.promote_types(self.rows.dtype, kind.dtype)))
        setitem(window(rows, 0, place, 1), ..., trace.frontend.resolve(item))
        trace.link(rows.cell, trace.aliases({self.rows.cell} | cells_of(item)) - {self.rows.cell})
        return replace(self, rows=rows, plain=self.plain and kind.plain)

    def _place(self, index: Value) -> Value:
        if shape_of(index) or dtype_of(index).kind == "f":
            raise TypeError("the index of a list must be an integer")
        index = cast(index, INT, plain=True)
        if isinstance(index, Traced) or not -self.fewest <= index < self.fewest:
            fail((index < -self.length) | (index >= self.length))
        if isinstance(index, Traced):
            return np.where(index < 0, index + self.length, index)
        return index + self.length if index < 0 else index


class Kind(NamedTuple):
    """What an item is, as a row."""

    shape: Shape
    dtype: DType
    plain: bool
    form: type | None


def kind_of(item: Value) -> Kind | None:
    """None if `item` cannot be a row."""
    if is_numbers(item):
        return Kind(shape_of(item), dtype_of(item), is_plain(item), None)
    if type(item) not in (list, tuple):
        return None
    held = active().frontend.stand_in(item)
    if isinstance(held, Packed) and held.rows.ndim == 1 and held.fewest == held.most:
        return Kind((held.most,), held.rows.dtype, held.plain, list)
    # Counts beside floats would not stay integers.
    if not all(is_numbers(part) and not shape_of(part) for part in item) or len(set(map(dtype_of, item))) != 1:
        return None
    return Kind((len(item),), dtype_of(item[0]), all(map(is_plain, item)), type(item))


def is_numbers(value: Value) -> bool:
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, Traced | Node) or (is_plain(value) and (type(value) is float or abs(value) < 2**63))


def cells_of(value: Value) -> set[Cell]:
    """The cell that holds the contents of an array or a list; none for a number."""
    frontend = active().frontend
    if frontend and (type(value) is list or (isinstance(value, np.ndarray) and value.shape)):
        return {frontend.cell_of(value)}
    return {value.cell} if isinstance(value, Traced) and value.shape else set()


def standing_for(copy: Value, originals: set[Cell]) -> Value:
    """Mark a copy that is used where Python would use one of some arrays themselves."""
    for cell in cells_of(copy):
        active().link(cell, {READ_ONLY, *originals})
    return copy


def resized(rows: Traced, capacity: int, dtype: DType) -> Node:
    if len(rows) == capacity:
        return node_of(rows, dtype)
    result, kept = Traced(node_of(np.zeros((capacity, *rows.shape[1:]), dtype))), min(capacity, len(rows))
    setitem(result, slice(kept), getitem(rows, slice(kept)))
    return result.node


def rows_of(items: list[Value], shape: Shape, dtype: DType) -> Node:
    """An array of `shape` that starts with `items`."""
    known, items = np.zeros(shape, dtype), list(map(active().frontend.resolve, items))
    for k, item in enumerate(items):
        if not is_traced(item):
            known[k] = item
    rows = Traced(node_of(known))
    for k, item in enumerate(items):
        if is_traced(item):
            setitem(rows, k, item)
    return rows.node


def packed(items: list[Value]) -> Packed:
    if not items or not all(map(is_numbers, items)) or len(set(map(shape_of, items))) > 1:
        raise Untraceable("a list of more than numbers is written at a place that depends on the point")
    count = len(items)
    rows = Traced(rows_of(items, (count, *shape_of(items[0])), common_dtype(*items)))
    active().link(rows.cell, active().aliases(set().union(*map(cells_of, items))))
    return Packed(rows, count, count, count, all(map(is_plain, items)))
