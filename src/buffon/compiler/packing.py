"""A list of numbers, or of arrays of one shape, held as the rows of one array.

That is how a list goes round a loop in the graph, and how it has a length that depends on the point.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from buffon.compiler.graph import INT, DType, Node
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
    node_of,
    shape_of,
)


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

    def item(self, index: Value) -> Value:
        row = window(self.rows, 0, self._place(index), 1)[0]
        item = cast(row, self.rows.dtype, plain=self.plain)
        return standing_for(item, active().aliases({self.rows.cell}))

    def part(self, key: slice) -> Packed:
        rows = self.rows[: self.known_length()][key]
        return Packed(rows, len(rows), len(rows), len(rows), self.plain)

    def known_length(self) -> int:
        """A list that is short only where the function has returned is taken to be full."""
        if self.fewest != self.most:
            if not active().frontend.returns_from_loop:
                raise Untraceable("the length of a list depends on the point")
            fail(self.length != self.most)
        return self.most

    def fits(self, item: Value) -> bool:
        return is_numbers(item) and shape_of(item) == self.rows.shape[1:]

    def appended(self, item: Value) -> Packed:
        longer = self._with(self.length, item, max(len(self.rows), self.most + 1))
        return replace(longer, length=self.length + 1, fewest=self.fewest + 1, most=self.most + 1)

    def with_item(self, index: Value, item: Value) -> Packed:
        return self._with(self._place(index), item, len(self.rows))

    def _with(self, place: Value, item: Value, capacity: int) -> Packed:
        rows = Traced(resized(self.rows, capacity, common_dtype(self.rows, item)))
        setitem(window(rows, 0, place, 1), ..., active().frontend.current(item))
        active().link(rows.cell, active().aliases({self.rows.cell}) - {self.rows.cell})
        active().link(rows.cell, active().aliases(cells_of(item)))
        return replace(self, rows=rows, plain=self.plain and is_plain(item))

    def _place(self, index: Value) -> Value:
        if shape_of(index) or dtype_of(index).kind == "f":
            raise TypeError("the index of a list must be an integer")
        index = cast(index, INT, plain=True)
        if isinstance(index, Traced) or not -self.fewest <= index < self.fewest:
            fail((index < -self.length) | (index >= self.length))
        if isinstance(index, Traced):
            return np.where(index < 0, index + self.length, index)
        return index + self.length if index < 0 else index


def is_numbers(value: Value) -> bool:
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, Traced | Node) or (
        is_plain(value) and (type(value) is float or abs(value) < 2**63)
    )


def cells_of(value: Value) -> set[Cell]:
    """The cell that holds an array's contents; none for a number."""
    frontend = active().frontend
    if isinstance(value, np.ndarray) and value.shape and frontend:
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


def rows_of(items: list[Value], shape: tuple[int, ...], dtype: DType) -> Node:
    """An array of `shape` that starts with `items`."""
    known, items = np.zeros(shape, dtype), list(map(active().frontend.current, items))
    for k, item in enumerate(items):
        if not isinstance(item, Traced):
            known[k] = item
    rows = Traced(node_of(known))
    for k, item in enumerate(items):
        if isinstance(item, Traced):
            setitem(rows, k, item)
    return rows.node


def packed(items: list[Value]) -> Packed:
    if not items or not all(map(is_numbers, items)) or len(set(map(shape_of, items))) > 1:
        raise Untraceable("a list of more than numbers is written at a place that depends on the point")
    count = len(items)
    rows = Traced(rows_of(items, (count, *shape_of(items[0])), common_dtype(*items)))
    active().link(rows.cell, active().aliases(set().union(*map(cells_of, items))))
    return Packed(rows, count, count, count, all(map(is_plain, items)))
