"""What `for` runs over: sequences whose items can be fetched by a known count or a traced one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import INT
from buffon.compiler.indexing import getitem
from buffon.compiler.tracing import Untraceable, active
from buffon.compiler.values import Traced, Value, cast, is_plain, is_traced, operand


@dataclass(frozen=True)
class Sequence:
    length: Value
    item: Callable[[Value], Value]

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
    if not isinstance(value, Traced | np.ndarray | list | tuple):
        if isinstance(value, Iterator) and frontend.is_outside(value):
            raise Untraceable("it takes items from an iterator that lasts between calls")
        value = frontend.adopt(list(frontend.current(value)))
    return Sequence(len(frontend.current(value)), lambda k: frontend.getitem(value, k))


def traced_range(*args: Value) -> Sequence:
    if any(getattr(arg, "dtype", type(arg)) in (float, np.float64) for arg in args):
        raise TypeError("range needs integers")
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    if is_traced(step):
        raise Untraceable("the step of a range depends on the point")
    start, stop = cast(start, INT, plain=True), cast(stop, INT, plain=True)
    length = stop - start if step == 1 else -((start - stop) // step)
    return Sequence(length, lambda k: start + k * step)


def zipped(*iterables: Value, strict: bool = False) -> Sequence:
    parts = [sequence(iterable) for iterable in iterables]
    lengths = [part.length for part in parts]
    if strict and len(set(lengths)) > 1:
        raise ValueError("zip() arguments have different lengths")
    length = np.min(operand(lengths)) if is_traced(lengths) else min(lengths, default=0)
    return Sequence(length, lambda k: tuple(part.item(k) for part in parts))


def enumerated(iterable: Value, start: Value = 0) -> Sequence:
    items = sequence(iterable)
    return Sequence(items.length, lambda k: (k + start, items.item(k)))


def backwards(iterable: Value) -> Sequence:
    items = sequence(iterable)
    return Sequence(items.length, lambda k: items.item(items.length - 1 - k))


def pick(items: Any, index: Traced) -> Value:
    """`items[index]` for a list or tuple of numbers, arrays, or tuples of those."""
    if items and all(isinstance(item, tuple) and len(item) == len(items[0]) for item in items):
        return tuple(pick(column, index) for column in zip(*items))
    if is_traced(items) and len(items) > 16:  # stacking them again for each index would take quadratic time
        raise Untraceable("a long list of values that depend on the point is indexed by one")
    item = getitem(operand(items), cast(index, INT) if index.dtype.kind == "b" else index)
    return cast(item, item.dtype, plain=True) if all(map(is_plain, items)) else item
