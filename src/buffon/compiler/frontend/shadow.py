"""Keeps a trace's writes away from the user's objects, and notices state that is kept between calls.

Arrays and attributes are written in cells that shadow them. Lists and dicts that the function made are written in
place, under the journal. What the function did not make is *outside*: it may be written and then read, like a
scratch buffer, but what is read and then written is hidden state, and the function must run in Python.
"""

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import Array, constant
from buffon.compiler.merging import UNSET
from buffon.compiler.tracing import Cell, Poison, Untraceable, active, clock
from buffon.compiler.values import Traced, Value, numbering, widest

OUTSIDE = 0  # the time of birth of everything that is older than the trace
_IMMUTABLE = (Traced, int, float, str, np.generic, type(None), range, slice)


class Contents(Cell):
    """The items of a list, dict or set, as a cell."""

    __slots__ = ("container", "poison")

    def __init__(self, container: Any, born: int) -> None:
        self.container, self.born = container, born
        self.poison: Poison | None = None

    @property
    def value(self) -> Any:
        return self.poison or self.container.copy()

    @value.setter
    def value(self, items: Any) -> None:
        self.poison = items if isinstance(items, Poison) else None
        if self.poison is None:
            self.container.clear()
            (self.container.extend if isinstance(self.container, list) else self.container.update)(items)


@dataclass
class _Record:
    """What is known of one object. `keep` holds it, weakly if it is an array, so that its id stays its own."""

    keep: Any
    born: int
    read: bool = False
    cell: Cell | None = None
    root: Array | None = None


class Shadow:
    def __init__(self) -> None:
        self._records: dict[int, _Record] = {}
        self._attributes: dict[int, dict[str, Cell]] = {}
        self._attributes_read: set[tuple[int, str]] = set()

    def _record(self, value: Any, born: int = OUTSIDE) -> _Record:
        """The record of an object, or of the array that owns an array's memory; `born` if it is the first sight."""
        while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
            value = value.base
        record = self._records.get(id(value))
        if record is None or (isinstance(value, np.ndarray) and record.keep() is not value):
            record = _Record(weakref.ref(value) if isinstance(value, np.ndarray) else value, born)
            self._records[id(value)] = record
            if isinstance(value, dict | list | tuple):
                for item in value.values() if isinstance(value, dict) else value:
                    if not isinstance(item, _IMMUTABLE):
                        self._record(item, born)
        return record

    def adopt(self, value: Value) -> Value:
        """Note that the function has just made `value`, unless it has been seen before."""
        if not isinstance(value, _IMMUTABLE):
            self._record(value, next(clock))
        return value

    def meet(self, value: Value) -> Value:
        """Note that `value` comes from outside, unless it has been seen before."""
        if not isinstance(value, _IMMUTABLE):
            self._record(value)
        return value

    def is_outside(self, value: Value) -> bool:
        return self._record(value).born == OUTSIDE

    def touch(self, container: Any) -> None:
        """A list, dict or set is about to change."""
        record = self._record(container)
        if record.born == OUTSIDE:
            raise Untraceable(f"it changes a {type(container).__name__} that lasts between calls")
        record.cell = record.cell or Contents(container, record.born)
        record.cell.touch()

    def current(self, value: Value) -> Value:
        """`value` as the function's writes have left it. Known arrays come back read-only."""
        if isinstance(value, np.ndarray):
            record = self._record(value)
            record.read = True
            value = self.shadow_of(value) if record.cell and not self._is_unchanged(record) else value
        elif isinstance(value, list | dict | set):
            cell = self._record(value).cell
            if isinstance(cell, Contents) and cell.poison:
                raise Untraceable(cell.poison.reason)
        elif isinstance(value, Poison):
            raise Untraceable(value.reason)
        if isinstance(value, Traced) and value.shape and value.contents.op == "const":
            value = self._known(value)
        if isinstance(value, np.ndarray) and value.flags.writeable:
            value = value.view()
            value.flags.writeable = False
        return value

    def _is_unchanged(self, record: _Record) -> bool:
        assert record.cell is not None
        return getattr(record.cell.value, "attr", None) is record.root

    def _known(self, array: Traced) -> Value:
        """A real array, through which writes still reach the same cell."""
        if isinstance(array.offset, Traced):
            return array
        memory = array.contents.attr
        record = self._record(memory, array.cell.born)
        if record.cell not in (None, array.cell) or memory.base is not None:
            memory = memory.copy()
            array.cell.value = constant(memory)
            record = self._record(memory, array.cell.born)
        record.cell, record.root = array.cell, memory
        layout = array.layout
        if layout is None or not layout.size:
            return memory if layout is None else np.empty(layout.shape, array.dtype)
        start = (int(layout.flat[0]) + array.offset) * memory.itemsize
        return np.ndarray(
            layout.shape, array.dtype, memory, start, [s // 8 * memory.itemsize for s in layout.strides]
        )

    def shadow_of(self, array: Array) -> Traced:
        """A traced view of the cell that stands for `array`'s memory."""
        record = self._record(array)
        root: Array = record.keep()
        if not (root.flags.c_contiguous or root.flags.f_contiguous) or root.dtype != array.dtype:
            raise Untraceable("an array with an unusual memory layout is written, or differs between paths")
        dtype = widest(root.dtype)
        if record.cell is None:
            record.root = np.array(root if root.flags.c_contiguous else root.T, dtype, order="C")
            record.cell = Cell(constant(record.root), record.born)
            record.keep = lambda: root
        start = (array.ctypes.data - root.ctypes.data) // root.itemsize if array.size else 0
        strides = [stride // root.itemsize * 8 for stride in array.strides]
        layout = np.ndarray(array.shape, np.int64, numbering((root.size,)), start * 8, strides)
        return Traced.view(record.cell, dtype, layout)

    def writable(self, array: Array) -> Traced:
        record = self._record(array)
        if record.born == OUTSIDE and (record.read or len(active().regions) > 1):
            raise Untraceable("it changes an array that lasts between calls")
        if array.dtype.kind != "b" and array.dtype.itemsize < 8:
            raise Untraceable(f"writing into an array of {array.dtype} is not compiled")
        return self.shadow_of(array)

    def written_attribute(self, owner: Any, name: str) -> Value:
        """What the function has assigned to the attribute, or UNSET."""
        cell = self._attributes.get(id(owner), {}).get(name)
        if cell is None or cell.value is UNSET:
            self._attributes_read.add((id(owner), name))
            return UNSET
        return cell.value

    def set_attribute(self, owner: Any, name: str, value: Value) -> None:
        born = self._record(owner).born
        if born == OUTSIDE and (id(owner), name) in self._attributes_read:
            raise Untraceable(f"it reads and then changes .{name}, which lasts between calls")
        cells = self._attributes.setdefault(id(owner), {})
        if name not in cells:
            cells[name] = Cell(UNSET if born == OUTSIDE else getattr(owner, name, UNSET), born)
        cells[name].set(value)

    def has_written_attributes(self, owner: Any) -> bool:
        return id(owner) in self._attributes
