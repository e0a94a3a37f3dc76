"""What `for` runs over: sequences whose items can be fetched by a known count or a traced one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import INT
from buffon.compiler.indexing import getitem, span
from buffon.compiler.packing import UNWRITABLE, Packed, cells_of, is_numbers, standing_for
from buffon.compiler.tracing import Poison, Untraceable, active
from buffon.compiler.trees import rebuild
from buffon.compiler.values import Traced, Value, cast, is_plain, is_traced, node_of, operand

_LARGEST_BOUND = 2**16  # past this, a bound on a count says too little to size a gradient's tape by


@dataclass(frozen=True)
class Sequence:
    length: Value
    item: Callable[[Value], Value]
    bound: int | None = None  # on a traced length

    @property
    def most(self) -> int | None:
        return self.bound if isinstance(self.length, Traced) else self.length

    def __iter__(self) -> Iterator[Value]:
        if is_traced(self.length):
            raise Untraceable("the number of items depends on the point")
        return map(self.item, range(self.length))


def sequence(value: Value) -> Sequence:
    frontend = active().frontend
    if isinstance(value, Sequence):
        return value
    if isinstance(value, range):
        return Sequence(len(value), lambda k: value.start + k * value.step)
    if isinstance(value, list) and isinstance(held := frontend.stand_in(value), Packed):
        return Sequence(held.length, lambda k: frontend.getitem(value, k), held.most)
    if not isinstance(value, Traced | np.ndarray | list | tuple):
        if isinstance(value, Iterator) and frontend.is_outside(value):
            raise Untraceable("it takes items from an iterator that lasts between calls")
        value = frontend.adopt(list(frontend.current(value)))
    length = len(value) if isinstance(value, np.ndarray) else frontend.length(value)

    def item(k: Value) -> Value:
        if isinstance(value, list) and (is_traced(now := frontend.length(value)) or now != length):
            raise Untraceable("a list changes its length while a loop runs over it")
        return frontend.getitem(value, k)

    return Sequence(length, item)


def traced_range(*args: Value) -> Sequence:
    if any(getattr(arg, "dtype", type(arg)) in (float, np.float64) for arg in args):
        raise TypeError("range needs integers")
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    if is_traced(step):
        raise Untraceable("the step of a range depends on the point")
    start, stop = cast(start, INT, plain=True), cast(stop, INT, plain=True)
    length = stop - start if step == 1 else -((start - stop) // step)
    most = span(node_of(length))[1]
    return Sequence(length, lambda k: start + k * step, max(int(most), 0) if most <= _LARGEST_BOUND else None)


def _iterator(length: Value, item: Callable[[Value], Value], most: int | None) -> Sequence:
    items = Sequence(length, item, most)
    active().frontend.as_iterator(items)
    return items


def zipped(*iterables: Value, strict: bool = False) -> Sequence:
    parts = [sequence(iterable) for iterable in iterables]
    lengths = [part.length for part in parts]
    if strict and len(set(lengths)) > 1:
        raise ValueError("zip() arguments have different lengths")
    length = np.min(operand(lengths)) if is_traced(lengths) else min(lengths, default=0)
    most = min((part.most for part in parts if part.most is not None), default=None)
    return _iterator(length, lambda k: tuple(part.item(k) for part in parts), most)


def enumerated(iterable: Value, start: Value = 0) -> Sequence:
    items = sequence(iterable)
    return _iterator(items.length, lambda k: (k + start, items.item(k)), items.most)


def backwards(iterable: Value) -> Sequence:
    items = sequence(iterable)
    return _iterator(items.length, lambda k: items.item(items.length - 1 - k), items.most)


def pick(items: Any, index: Traced) -> Value:
    """`items[index]` for numbers or arrays, or for tuples, lists or dicts of those."""
    frontend, first = active().frontend, items[0]
    if isinstance(first, tuple | list | dict):
        rows = list(map(frontend.current, items))
        keys = [list(row) if isinstance(row, dict) else range(len(row)) for row in rows]
        if any(type(row) is not type(first) for row in rows) or keys.count(keys[0]) < len(keys):
            raise Untraceable("items of different forms are indexed by a value that depends on the point")
        row = rebuild(first, [_column([row[key] for row in rows], index) for key in keys[0]])
        return row if isinstance(row, tuple) else frontend.one_of([UNWRITABLE, *items], row)
    if not all(map(is_numbers, items)):
        raise Untraceable("a list of more than numbers is indexed by a value that depends on the point")
    present = frontend.resolve(items)
    if is_traced(present) and len(items) > 16:  # stacking them again for each index would take quadratic time
        raise Untraceable("a long list of values that depend on the point is indexed by one")
    item = getitem(operand(present), cast(index, INT) if index.dtype.kind == "b" else index)
    item = cast(item, item.dtype, plain=all(map(is_plain, items)))
    return standing_for(item, active().aliases(set().union(*map(cells_of, items))))


def _column(items: list[Value], index: Traced) -> Value:
    """A column of labels is no obstacle unless it is used."""
    if isinstance(items[0], str | None):
        return Poison("text is picked by a value that depends on the point")
    return pick(items, index)
