"""What the values that reach one place by different paths have in common.

A `Pattern` keeps the common part, and has a slot for each number or array that differs. `widen` makes a pattern
fit one more value, `slots` takes a value apart into nodes, and `build` puts one together from nodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import BOOL, FLOAT, INT, DType, Node, Shape, constant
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


@dataclass(frozen=True, eq=False)
class Group:
    example: Any
    parts: list[Pattern]


@dataclass(frozen=True, eq=False)
class Partial:
    part: Pattern


Pattern = Same | Numbers | Group | Partial | Poison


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
    if isinstance(pattern, Group):
        return _widen_group(pattern, value)
    return _widen_numbers(pattern, value) if isinstance(pattern, Numbers) else pattern


def _equal(a: Value, b: Value) -> bool:
    simple = type(a) is type(b) and isinstance(a, int | float | str | np.number | np.bool_)
    return a is b or (simple and repr(a) == repr(b))


def _is_numbers(value: Value) -> bool:
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, Traced | Node) or (
        is_plain(value) and (type(value) is float or abs(value) < 2**63)
    )


def _opened(value: Value, *, known: bool = False) -> Pattern:
    """The narrowest pattern for a value that is about to meet another. With `known`, constants stay."""
    if isinstance(value, Poison):
        return value
    if isinstance(value, Maybe):
        return Partial(_opened(value.value, known=known))
    if isinstance(value, Node):
        return Numbers(value.shape, value.dtype, bare=True)
    if _is_numbers(value):
        if known and not isinstance(_current(value), Traced):
            return Same(value)
        return Numbers(shape_of(value), dtype_of(value), is_plain(value))
    parts = children(value)
    if parts is None:
        return Same(value)
    return Group(value, [_opened(part, known=True) if known else Same(part) for part in parts])


def _mismatch(one: str, value: Value) -> Poison:
    other = f"an array of shape {shape_of(value)}" if _is_numbers(value) else type(value).__name__
    return Poison(f"a value is {one} on one path through the function and {other} on another")


def _widen_group(pattern: Group, value: Value) -> Pattern:
    example = pattern.example
    fits = type(value) is type(example) and len(value) == len(example)
    if not fits or (isinstance(example, dict) and set(value) != set(example)):
        return _mismatch(f"a {type(example).__name__} of {len(example)} items", value)
    parts = [widen(part, item) for part, item in zip(pattern.parts, _items(pattern, value))]
    poisons = [part for part in parts if isinstance(part, Poison)]
    unchanged = all(new is old for new, old in zip(parts, pattern.parts))
    return poisons[0] if poisons else pattern if unchanged else Group(example, parts)


def _items(pattern: Group, value: Value) -> list[Value]:
    return [value[key] for key in pattern.example] if isinstance(value, dict) else list(value)


def _widen_numbers(pattern: Numbers, value: Value) -> Pattern:
    other = _opened(value)
    if not isinstance(other, Numbers) or (
        other.shape != pattern.shape and {other.shape, pattern.shape} != {(), (1,)}
    ):
        return _mismatch(f"an array of shape {pattern.shape}" if pattern.shape else "a number", value)
    dtypes = {pattern.dtype, other.dtype}
    dtype = pattern.dtype if len(dtypes) == 1 else INT if dtypes == {INT, BOOL} else FLOAT
    active().promotions += len(dtypes) > 1
    joined = max(pattern.shape, other.shape), dtype, pattern.plain and other.plain
    return (
        pattern if joined == (pattern.shape, pattern.dtype, pattern.plain) else Numbers(*joined, pattern.bare)
    )


def _current(value: Value) -> Value:
    frontend = active().frontend
    return frontend.current(value) if frontend and isinstance(value, np.ndarray) else value


def slots(pattern: Pattern, value: Value) -> Iterator[tuple[Node, Cell | None]]:
    """A node for each slot, and the cell of the array that it came from. Unset values give zeros."""
    if isinstance(pattern, Partial):
        defined, value = (
            (value.defined, value.value) if isinstance(value, Maybe) else (value is not UNSET, value)
        )
        yield node_of(defined), None
        yield from slots(pattern.part, value)
    elif isinstance(pattern, Group):
        for k, part in enumerate(pattern.parts):
            yield from slots(part, value if value is UNSET else _items(pattern, value)[k])
    elif isinstance(pattern, Numbers):
        if value is UNSET or pattern.bare:
            yield constant(np.zeros(pattern.shape, pattern.dtype)) if value is UNSET else value, None
            return
        source = value
        if isinstance(value, np.ndarray) and value.shape and active().frontend:
            source = active().frontend.shadow_of(value)
        cell = source.cell if isinstance(source, Traced) and source.shape else None
        value = _current(value)
        yield (
            node_of(value if shape_of(value) == pattern.shape else np.reshape(value, 1), pattern.dtype),
            cell,
        )


def build(pattern: Pattern, nodes: Iterator[tuple[Node, set[Cell]]]) -> Value:
    """The value with `nodes` in its slots. Each comes with the arrays that it may be the same array as."""
    if isinstance(pattern, Partial):
        defined = wrap(next(nodes)[0], plain=True)
        value = build(pattern.part, nodes)
        return value if defined is True or isinstance(value, Poison) else Maybe(defined, value)
    if isinstance(pattern, Group):
        return rebuild(pattern.example, [build(part, nodes) for part in pattern.parts])
    if not isinstance(pattern, Numbers):
        return pattern.value if isinstance(pattern, Same) else pattern
    node, sources = next(nodes)
    if pattern.bare or not node.shape:
        return node if pattern.bare else wrap(node, plain=pattern.plain)
    array, twins = Traced(node), active().twins
    group = {array.cell}.union(*(twins.get(source, {source}) for source in sources))
    twins.update(dict.fromkeys(group, group))
    return array
