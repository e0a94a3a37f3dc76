"""Keeps a trace's writes away from the user's objects, and notices state that is kept between calls.

Arrays, attributes and outer variables are written in cells that shadow them. Lists and dicts that the
function made are written in place, under the journal. What the function did not make is *outside*: it may be
written and then read, like a scratch buffer, but what is read and then written is hidden state.
"""

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.frontend.scope import assigned
from buffon.compiler.graph import Array, Node, Region, constant
from buffon.compiler.merging import UNSET
from buffon.compiler.packing import Items, Packed
from buffon.compiler.tracing import OUTSIDE, READ_ONLY, Cell, Poison, Untraceable, active, clock
from buffon.compiler.values import Traced, Value, is_traced, numbering, widest

_IMMUTABLE = (Traced, int, float, str, np.generic, type(None), range, slice)
_HIDDEN = Poison("a list that changes in a loop or a branch goes to code that is not compiled")


class Contents(Cell):
    """The items of a list, dict or set, as a cell. It holds poison while they have a stand-in."""

    __slots__ = ("container", "stand_in")

    def __init__(self, container: Any, born: int) -> None:
        self.container, self.born = container, born
        self.stand_in: Poison | Packed | None = None

    @property
    def value(self) -> Any:
        return self.stand_in or (Items(self.container) if isinstance(self.container, list) else self.container.copy())

    @value.setter
    def value(self, items: Any) -> None:
        self.stand_in = items if isinstance(items, Poison | Packed) else None
        self.container.clear()
        if isinstance(self.container, dict | set):
            self.container.update({_HIDDEN: _HIDDEN} if self.stand_in else items)
        else:
            self.container.extend([_HIDDEN] if self.stand_in else items)


@dataclass
class _Record:
    """What is known of one object. `keep` holds it, weakly if it is an array, to keep its id its own."""

    keep: Any
    born: int
    read: bool = False
    cell: Cell | None = None
    root: Array | None = None
    region: Region | None = None  # where an outside array is written
    covered: bool = False  # whether all of it has been written there


class Shadow:
    def __init__(self) -> None:
        self._records: dict[int, _Record] = {}
        self._writes: dict[int, dict[Any, Cell]] = {}  # by the object that is written, and then the key
        self._unshared: dict[Cell, tuple[Node, int]] = {}
        self._reads: set[tuple[int, Any]] = set()

    def _record(self, value: Any, born: int = OUTSIDE) -> _Record:
        """The record of an object, or of the array that owns its memory; `born` if it is new to us."""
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

    def is_shadowed(self, container: Any) -> bool:
        """Whether writes to a list or a dict go to `write`."""
        return type(container) in (list, dict) and (id(container) in self._writes or self.is_outside(container))

    def _contents(self, container: Any) -> Cell:
        record = self._record(container)
        if record.born == OUTSIDE:
            return READ_ONLY
        record.cell = record.cell or Contents(container, record.born)
        return record.cell

    def stand_in(self, container: Any) -> Packed | Poison | None:
        record = self._records.get(id(container))
        return record.cell.stand_in if record and isinstance(record.cell, Contents) else None

    def hold(self, container: Any, contents: Value) -> None:
        cell = self._contents(container)
        cell.set(contents)
        active().poison_twins(cell)

    def touch(self, container: Any) -> None:
        """A list, dict or set is about to change in place."""
        cell = self._contents(container)
        if cell is READ_ONLY or id(container) in self._writes:
            raise Untraceable(f"it changes a {type(container).__name__} that lasts between calls")
        if self.stand_in(container):
            cell.set(self.current(container))
        journal = active().journals[-1]
        if cell.born < journal.start and cell not in journal.before:
            cell.touch()
        active().poison_twins(cell)

    def one_of(self, originals: list[Any], contents: Value) -> Value:
        """A new list or dict, where Python would have one of `originals`."""
        container = self.adopt([] if isinstance(contents, Packed) else contents)
        if isinstance(contents, Packed):
            self.hold(container, contents)
        active().link(self._contents(container), active().aliases(set(map(self._contents, originals))))
        return container

    def _current_items(self, container: Any) -> Any:
        record, held = self._record(container), self.stand_in(container)
        record.read = True
        if isinstance(held, Poison):
            raise Untraceable(held.reason)
        if held:
            return self.adopt([held.item(k) for k in range(held.known_length())])
        if id(container) not in self._writes:
            return container
        present = container.copy()
        for key in self._writes[id(container)]:
            if (value := self.written(container, key)) is not UNSET:
                present[key] = value
        return self.adopt(present)

    def current(self, value: Value) -> Value:
        """`value` as the function's writes have left it. Known arrays come back read-only."""
        if isinstance(value, np.ndarray):
            record = self._record(value)
            record.read |= not record.covered
            value = self.shadow_of(value) if record.cell and not self._is_unchanged(record) else value
        elif isinstance(value, list | dict | set):
            return self._current_items(value)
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
        return np.ndarray(layout.shape, array.dtype, memory, start, [s // 8 * memory.itemsize for s in layout.strides])

    def cell_of(self, array: Array | list[Value]) -> Cell:
        """The cell that a write to `array` would change."""
        if isinstance(array, list):
            return self._contents(array)
        record = self._record(array)
        return READ_ONLY if record.born == OUTSIDE and record.cell is None else self.shadow_of(array).cell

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

    def writable(self, array: Array, key: Any) -> Traced:
        """The stand-in for an array that is about to be written at `key`."""
        if array.dtype.kind != "b" and array.dtype.itemsize < 8:
            raise Untraceable(f"writing into an array of {array.dtype} is not compiled")
        record, view, region = self._record(array), self.shadow_of(array), active().regions[-1]
        begun = record.region is not None and not isinstance(view.cell.value, Poison)
        if record.born != OUTSIDE or (begun and record.covered):
            return view
        assert record.root is not None
        whole = key is ... or (isinstance(key, slice) and not is_traced(key) and key == slice(None))
        record.covered = whole and array.size == record.root.size
        # Each call that reads a scratch array must write the same places, or it sees an earlier call's.
        if record.read or is_traced(key) or not (record.covered or record.region in (None, region)):
            raise Untraceable("it changes an array that lasts between calls")
        if not begun:
            record.region, view.cell.value = region, Poison("it reads what an earlier call left in an array")
            view.cell.set(constant(record.root))
        return view

    def write_known(self, view: Traced, key: Any, value: Value) -> None:
        """A write that NumPy can do. The contents are copied first, unless nothing can have kept them."""
        trace, cell = active(), view.cell
        if self._unshared.get(cell) != (cell.value, trace.work):
            cell.set(constant(cell.value.attr.copy()))
            self._unshared[cell] = cell.value, trace.work
        self._known(view)[key] = value
        trace.poison_twins(cell)

    def written(self, holder: Any, key: Any) -> Value:
        """What the function has assigned to an attribute, an outside item or an outer variable; or UNSET."""
        cell = self._writes.get(id(holder), {}).get(key)
        if cell is None:
            self._reads.add((id(holder), key))
            return UNSET
        if cell.value is UNSET and cell.born == OUTSIDE:
            raise Untraceable(f"it reads {key!r}, which another call may have changed")
        return UNSET if cell.value is UNSET else assigned(cell.value, repr(key))

    def write(self, holder: Any, key: Any, value: Value, owner: Any = None) -> None:
        """`holder` is the `__dict__` of `owner`, if that is given."""
        record = self._record(holder, OUTSIDE if owner is None else self._record(owner).born)
        if key not in self._writes.get(id(holder), ()):
            if record.born == OUTSIDE and (record.read or (id(holder), key) in self._reads):
                if isinstance(value, np.ndarray) and isinstance(holder, dict) and holder.get(key) is value:
                    return  # as after `+=`
                raise Untraceable(f"it reads and then changes {key!r}, which lasts between calls")
            known = record.born != OUTSIDE and isinstance(holder, dict)
            cell = Cell(holder.get(key, UNSET) if known else UNSET, record.born)
            self._writes.setdefault(id(holder), {})[key] = cell
        self._writes[id(holder)][key].set(value)

    def has_written_attributes(self, owner: Any) -> bool:
        return bool(self._writes) and id(attributes_of(owner)) in self._writes


def attributes_of(owner: Any) -> Any:
    """The object that holds an object's attributes."""
    return vars(owner) if type(owner).__dictoffset__ and not isinstance(owner, type) else owner
