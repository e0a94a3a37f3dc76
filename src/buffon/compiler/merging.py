"""What the values that reach one place by different paths have in common.

A `Pattern` keeps the common part, and has a slot for each number or array that differs. `widen` makes it
fit one more value, `slots` takes a value apart into nodes, and `build` puts one together from nodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from buffon.compiler.graph import BOOL, FLOAT, INT, DType, Node, Shape, constant
from buffon.compiler.packing import Packed, cells_of, is_numbers, kind_of, resized, rows_of
from buffon.compiler.tracing import Cell, Poison, active
from buffon.compiler.trees import children, rebuild
from buffon.compiler.values import Traced, Value, dtype_of, is_plain, node_of, shape_of, wrap

UNSET: Any = type("Unset", (), {"__repr__": lambda self: "UNSET"})()


@dataclass(frozen=True, eq=False)
class Maybe:
    """A variable that has been assigned on some paths only."""

    defined: Value
    value: Value


@dataclass(frozen=True, eq=False)
class Same:
    value: Value


@dataclass(frozen=True, eq=False)
class Numbers:
    shape: Shape
    dtype: DType
    plain: bool = False
    bare: bool = False  # the contents of an array's cell, which is a node
    form: type | None = None  # of the items of a packed list; see `Packed`


@dataclass(frozen=True, eq=False)
class Group:
    example: Any
    parts: list[Pattern]
    seen: list[Any] = field(default_factory=list)  # the lists or dicts that one built from this may be


@dataclass(frozen=True, eq=False)
class Growing:
    """A list that is packed. `item` is None while only empty lists have been seen."""

    item: Numbers | None
    fewest: int
    most: int
    capacity: int
    seen: list[Any]  # as for a group; empty for what a list holds, as opposed to a list


@dataclass(frozen=True, eq=False)
class Partial:
    part: Pattern


Pattern = Same | Numbers | Group | Growing | Partial | Poison


def first_pattern(first: Value, second: Value) -> Pattern:
    """A pattern for `first`, taken while lists are as its path left them, that `second` will widen."""
    if second is UNSET:
        return widen(Same(first), second)
    return _opened(first) if first is not second and isinstance(first, list | dict) else Same(first)


def widen(pattern: Pattern, value: Value) -> Pattern:
    """A pattern that fits `value` too: `pattern` itself if it does already."""
    if isinstance(pattern, Poison) or (isinstance(pattern, Same) and _equal(pattern.value, value)):
        return pattern
    if isinstance(value, Poison):
        return value
    if isinstance(pattern, Same) and pattern.value is UNSET:
        return Partial(_opened(value.value if isinstance(value, Maybe) else value, known=True))
    if isinstance(pattern, Same):
        pattern = _opened(pattern.value, known=value is UNSET)
        if isinstance(pattern, Same) and value is not UNSET and not isinstance(value, Maybe):
            return _mismatch(type(pattern.value).__name__, value)
    if isinstance(pattern, Partial) or value is UNSET or isinstance(value, Maybe):
        old = pattern.part if isinstance(pattern, Partial) else pattern
        new = old if value is UNSET else widen(old, value.value if isinstance(value, Maybe) else value)
        return pattern if new is old and isinstance(pattern, Partial) else Partial(new)
    if isinstance(pattern, Growing) or (isinstance(pattern, Group) and _needs_packing(pattern, value)):
        return _widen_growing(pattern, value)
    if isinstance(pattern, Group):
        return _widen_group(pattern, value)
    return _widen_numbers(pattern, value) if isinstance(pattern, Numbers) else pattern


def _equal(a: Value, b: Value) -> bool:
    simple = type(a) is type(b) and isinstance(a, int | float | str | np.number | np.bool_)
    return a is b or (simple and repr(a) == repr(b))


def _opened(value: Value, *, known: bool = False) -> Pattern:
    """The narrowest pattern for a value that is about to meet another. With `known`, constants stay."""
    if isinstance(value, Poison):
        return value
    if isinstance(value, Maybe):
        return Partial(_opened(value.value, known=known))
    if isinstance(value, Node):
        return Numbers(value.shape, value.dtype, bare=True)
    if isinstance(value, Traced) and isinstance(value.cell.value, Poison):
        return value.cell.value
    if isinstance(held := _held(value), Packed | Poison):
        return held if isinstance(held, Poison) else _growing(value)
    if is_numbers(value):
        if known and not isinstance(_current(value), Traced):
            return Same(value)
        return Numbers(shape_of(value), dtype_of(value), is_plain(value))
    parts = children(value)
    if parts is None:
        return Same(value)
    patterns = [_opened(part, known=True) if known else Same(part) for part in parts]
    return Group(value, patterns, [value] * (type(value) in (list, dict)))


def _held(value: Value) -> Value:
    """What stands for a list's items, if the list itself does not hold them."""
    frontend = active().frontend
    return (frontend and type(value) in (list, dict) and frontend.stand_in(value)) or value


def _needs_packing(pattern: Group, value: Value) -> bool:
    if not isinstance(pattern.example, list):
        return False
    return isinstance(_held(value), Packed) or (isinstance(value, list) and len(value) != len(pattern.parts))


def _growing(value: Value) -> Growing | Poison:
    held = _held(value)
    if not isinstance(held, Packed):
        group = _opened(value) if isinstance(value, list) else _mismatch("a list", value)
        return group if isinstance(group, Poison) else _as_growing(group)
    if isinstance(held.rows.cell.value, Poison):
        return held.rows.cell.value
    item = Numbers(held.rows.shape[1:], held.rows.dtype, held.plain, form=held.form)
    return Growing(item, held.fewest, held.most, len(held.rows), [value] * (held is not value))


def _as_growing(pattern: Pattern) -> Growing | Poison:
    if isinstance(pattern, Growing):
        return pattern
    assert isinstance(pattern, Group)
    item, count = None, len(pattern.parts)
    for part in pattern.parts:
        if isinstance(part, Same) and (kind := kind_of(part.value)):
            part = Numbers(*kind[:3], form=kind.form)
        if not isinstance(part, Numbers) or (item and (item.shape, item.form) != (part.shape, part.form)):
            return _RAGGED
        item = _joined(item, part) if item else part
    return Growing(item, count, count, count, pattern.seen)


_RAGGED = Poison("a list of more than numbers has different lengths on different paths through the function")


def _widen_growing(pattern: Group | Growing, value: Value) -> Pattern:
    a, b = _as_growing(pattern), _growing(value)
    if isinstance(a, Poison) or isinstance(b, Poison):
        return a if isinstance(a, Poison) else b
    if a.item and b.item and (a.item.shape, a.item.form) != (b.item.shape, b.item.form):
        return _RAGGED
    a.seen.extend(b.seen)
    item = _joined(a.item, b.item) if a.item and b.item else a.item or b.item
    bounds = min(a.fewest, b.fewest), max(a.most, b.most), max(a.capacity, b.capacity)
    unchanged = item is a.item and bounds == (a.fewest, a.most, a.capacity)
    return a if unchanged else Growing(item, *bounds, a.seen)


def lengths(value: list[Value] | Packed) -> tuple[int, int]:
    """The fewest and the most items that a list has."""
    held = _held(value)
    return (held.fewest, held.most) if isinstance(held, Packed) else (len(held), len(held))


def _mismatch(one: str, value: Value) -> Poison:
    other = f"an array of shape {shape_of(value)}" if is_numbers(value) else type(value).__name__
    return Poison(f"a value is {one} on one path through the function and {other} on another")


def _widen_group(pattern: Group, value: Value) -> Pattern:
    example = pattern.example
    fits = type(value) is type(example) and len(value) == len(example)
    if not fits or (isinstance(example, dict) and set(value) != set(example)):
        return _mismatch(f"a {type(example).__name__} of {len(example)} items", value)
    if isinstance(held := _held(value), Poison):
        return held
    pattern.seen.extend([value] * bool(pattern.seen))
    parts = [widen(part, item) for part, item in zip(pattern.parts, _items(pattern, value))]
    poisons = [part for part in parts if isinstance(part, Poison)]
    unchanged = all(new is old for new, old in zip(parts, pattern.parts))
    return poisons[0] if poisons else pattern if unchanged else replace(pattern, parts=parts)


def _items(pattern: Group, value: Value) -> list[Value]:
    return [value[key] for key in pattern.example] if isinstance(value, dict) else list(value)


def _widen_numbers(pattern: Numbers, value: Value) -> Pattern:
    other = _opened(value)
    if isinstance(other, Poison):
        return other
    if not isinstance(other, Numbers) or (other.shape != pattern.shape and {other.shape, pattern.shape} != {(), (1,)}):
        return _mismatch(f"an array of shape {pattern.shape}" if pattern.shape else "a number", value)
    return _joined(pattern, other)


def _joined(pattern: Numbers, other: Numbers) -> Numbers:
    dtypes = {pattern.dtype, other.dtype}
    dtype = pattern.dtype if len(dtypes) == 1 else INT if dtypes == {INT, BOOL} else FLOAT
    active().promotions += len(dtypes) > 1
    joined = max(pattern.shape, other.shape), dtype, pattern.plain and other.plain
    return (
        pattern
        if joined == (pattern.shape, pattern.dtype, pattern.plain)
        else Numbers(*joined, pattern.bare, pattern.form)
    )


def _current(value: Value) -> Value:
    frontend = active().frontend
    return frontend.current(value) if frontend and isinstance(value, np.ndarray) else value


def slots(pattern: Pattern, value: Value) -> Iterator[tuple[Node, set[Cell]]]:
    """A node for each slot, and the cells of the arrays that it came from. Unset values give zeros."""
    if isinstance(pattern, Partial):
        defined, value = (value.defined, value.value) if isinstance(value, Maybe) else (value is not UNSET, value)
        yield node_of(defined), set()
        yield from slots(pattern.part, value)
    elif isinstance(pattern, Group):
        for k, part in enumerate(pattern.parts):
            yield from slots(part, value if value is UNSET else _items(pattern, value)[k])
    elif isinstance(pattern, Growing):
        yield from _list_slots(pattern, [] if value is UNSET else _held(value))
    elif isinstance(pattern, Numbers):
        if value is UNSET or pattern.bare:
            yield constant(np.zeros(pattern.shape, pattern.dtype)) if value is UNSET else value, set()
            return
        cells, value = cells_of(value), _current(value)
        yield (node_of(value if shape_of(value) == pattern.shape else np.reshape(value, 1), pattern.dtype), cells)


def _list_slots(pattern: Growing, held: list[Value] | Packed) -> Iterator[tuple[Node, set[Cell]]]:
    assert pattern.item is not None
    if isinstance(held, Packed):
        yield resized(held.rows, pattern.capacity, pattern.item.dtype), {held.rows.cell}
    else:
        rows = rows_of(held, (pattern.capacity, *pattern.item.shape), pattern.item.dtype)
        yield rows, set().union(*map(cells_of, held))
    yield node_of(held.length if isinstance(held, Packed) else len(held)), set()


def build(pattern: Pattern, nodes: Iterator[tuple[Node, Cell]]) -> Value:
    """The value with `nodes` in its slots. Each comes with the cell that is to hold it, if it is an array."""
    if isinstance(pattern, Partial):
        defined = wrap(next(nodes)[0], plain=True)
        value = build(pattern.part, nodes)
        return value if defined is True or isinstance(value, Poison) else Maybe(defined, value)
    if isinstance(pattern, Group):
        return _one_of(pattern.seen, rebuild(pattern.example, [build(part, nodes) for part in pattern.parts]))
    if isinstance(pattern, Growing):
        assert pattern.item is not None
        rows, length = _array(*next(nodes)), wrap(next(nodes)[0], plain=True)
        length = pattern.most if pattern.fewest == pattern.most else length
        return _one_of(
            pattern.seen, Packed(rows, length, pattern.fewest, pattern.most, pattern.item.plain, pattern.item.form)
        )
    if not isinstance(pattern, Numbers):
        return pattern.value if isinstance(pattern, Same) else pattern
    node, cell = next(nodes)
    return node if pattern.bare else _array(node, cell) if node.shape else wrap(node, plain=pattern.plain)


def _array(node: Node, cell: Cell) -> Traced:
    array = Traced(node)
    array.cell = cell
    return array


def _one_of(originals: list[Any], contents: Value) -> Value:
    frontend = active().frontend
    return frontend.one_of(originals, contents) if originals and frontend else contents
