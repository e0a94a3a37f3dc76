"""Reads the `bounds` argument into constraints on parts of each array of a point."""

import numbers
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import Array, Shape
from buffon.compiler.trees import Tree
from buffon.mcmc.constraints import Constraint, Integers, Interval
from buffon.runtime.points import Point, brief, refuse_lows_and_highs

_ENTRIES = "(low, high), a range, buffon.simplex, buffon.ordered or None"
_FARTHEST = 1e9  # values are measured from a stretched end, so a farther one would round away those near 0


@dataclass(frozen=True, eq=False)
class Part:
    """The elements of an array that share one kind of constraint: flat positions, shaped as it wants them."""

    constraint: Constraint
    positions: Array

    @property
    def free_shape(self) -> Shape:
        return (*self.positions.shape[:-1], self.positions.shape[-1] - self.constraint.fewer)


@dataclass(frozen=True, eq=False)
class Domain:
    """Where one array of a point may lie."""

    shape: Shape
    parts: tuple[Part, ...]

    @property
    def is_unbounded(self) -> bool:
        return all(type(part.constraint) is Constraint for part in self.parts)

    @property
    def has_integers(self) -> bool:
        return any(isinstance(part.constraint, Integers) for part in self.parts)

    @property
    def is_integer(self) -> bool:
        return all(isinstance(part.constraint, Integers) for part in self.parts)


def domains(bounds: Any, point: Point) -> Tree:
    """A `Domain` in place of each array of `point`."""
    if not isinstance(point, dict):
        if isinstance(bounds, Mapping):
            raise TypeError(f"bounds is a dict, but init is not. Give {_ENTRIES}, or a list of those.")
        return _domain(bounds, point.shape, "bounds")
    if not isinstance(bounds, Mapping):
        return {name: _domain(bounds, value.shape, "bounds") for name, value in point.items()}
    for name in bounds:
        if name not in point:
            raise ValueError(f"bounds has the name {name!r}, which init lacks. Its names are {list(point)}.")
    return {name: _domain(bounds.get(name), value.shape, f"bounds[{name!r}]") for name, value in point.items()}


def _is_pair(entry: Any) -> bool:
    sized = isinstance(entry, tuple | list) or (isinstance(entry, np.ndarray) and entry.ndim == 1)
    return sized and len(entry) == 2 and all(isinstance(end, numbers.Real | None) for end in entry)


def _domain(spec: Any, shape: Shape, name: str) -> Domain:
    positions = np.arange(np.prod(shape, dtype=int))
    if isinstance(spec, Constraint):
        if not shape or shape[-1] < 2:
            raise ValueError(f"{name} is {spec!r}, which needs at least 2 values; init has shape {shape}.")
        return Domain(shape, (Part(spec, positions.reshape(shape)),))
    if spec is None or isinstance(spec, range) or _is_pair(spec):
        kind, *values = _entry(spec, name)
        return Domain(shape, (_part(kind, positions, np.tile(values, (len(positions), 1))),))
    refuse_lows_and_highs(spec)
    entries = spec.to_numpy() if hasattr(spec, "to_numpy") else spec
    if not isinstance(entries, list | tuple | np.ndarray) or len(entries) != len(positions):
        raise ValueError(
            f"{name} must be {_ENTRIES}, or a list with an entry for each of the {len(positions)} "
            f"coordinates; got {brief(spec)}."
        )
    groups = defaultdict(list)
    for position, entry in enumerate(entries):
        kind, *values = _entry(entry, f"{name}[{position}]")
        groups[kind].append((position, *values))
    tables = {kind: np.array(rows, float) for kind, rows in groups.items()}
    return Domain(shape, tuple(_part(kind, rows[:, 0].astype(int), rows[:, 1:]) for kind, rows in tables.items()))


def _entry(entry: Any, name: str) -> tuple[Any, ...]:
    """A key that says what kind of constraint this is, and its numbers."""
    if isinstance(entry, range):
        if not entry:
            raise ValueError(f"{name} is {entry}, which is empty. A range leaves out its stop.")
        return "integers", entry.start, entry.step, len(entry)
    if entry is not None and not _is_pair(entry):
        raise TypeError(f"{name} must be (low, high), a range or None; got {brief(entry)}.")
    low, high = (None, None) if entry is None else entry
    low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    if not low < high:
        raise ValueError(f"{name} needs low < high; got {brief(entry)}. To fix a value, leave it out of init.")
    if np.isfinite([low, high]).all() and high - low == np.inf:
        raise ValueError(f"{name} is {brief(entry)}, whose width overflows. Use None for no limit.")
    if low == -np.inf and high == np.inf:
        return None, low, high
    reach = _FARTHEST * max(low, -high, 1)
    return (low > -reach, high < reach), low, high


def _part(kind: Any, positions: Array, values: Array) -> Part:
    columns = np.array(values.T, float)
    constraint = Integers(*columns) if kind == "integers" else Interval(*columns, *kind) if kind else Constraint()
    return Part(constraint, positions)
