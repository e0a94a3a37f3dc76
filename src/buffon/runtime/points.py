"""Points as users write them: a number, an array, or a dict of those."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import widest

Point = Any


def as_array(value: Any, name: str) -> Array:
    """A private copy as float64, int64 or bool, from a number, a list, an array or a pandas object."""
    try:
        array = np.array(value)
        array = array.astype(float) if array.dtype == object and not np.equal(array, None).any() else array  # type: ignore[call-overload]
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind not in "biuf" or np.ma.is_masked(value):
        raise TypeError(f"{name} must be a real number or a rectangular array of them; got {brief(value)}.")
    return np.array(array, float if array.dtype.kind == "f" else widest(array.dtype), order="C")


def as_point(value: Any, name: str) -> Point:
    if not isinstance(value, Mapping):
        return as_array(value, name)
    if not value:
        raise ValueError(f"{name} is an empty dict; it needs an entry for each parameter.")
    return {key: as_array(item, f"{name}[{key!r}]") for key, item in value.items()}


def unbatch(batch: Tree) -> Iterator[Tree]:
    """The points of a batch. Numbers come as NumPy's scalars, and arrays as views."""
    if isinstance(batch, np.ndarray):  # its own iterator ends by raising an IndexError, which takes 1 µs
        return batch.flat if batch.ndim == 1 else itertools.islice(batch, len(batch))
    if isinstance(batch, dict):
        return (dict(zip(batch, values)) for values in zip(*map(unbatch, batch.values())))
    return zip(*map(unbatch, batch)) if isinstance(batch, tuple) else iter(batch)


def take_points(batch: Tree, index: Any) -> Tree:
    return map_leaves(lambda array: array[index], batch)


def widened(point: Point, other: Point) -> Point:
    """`point` with types that can hold the values of `other` too."""
    return map_leaves(lambda array, theirs: array.astype(np.result_type(array, theirs)), point, other)


def brief(value: Any) -> str:
    """A short rendering for messages."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {brief(item)}" for key, item in list(value.items())[:20]) + "}"
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return np.array2string(np.asarray(value), separator=", ", threshold=20, floatmode="unique")
    text = repr(value)
    return text if len(text) <= 200 else text[:197] + "..."


def refuse_lows_and_highs(bounds: Any) -> None:
    """SciPy's `([lows], [highs])` would be read as two pairs, and silently mean another region."""
    if isinstance(bounds, tuple) and len(bounds) == 2 and all(np.ndim(b) and not isinstance(b, tuple) for b in bounds):
        pairs = [(float(low), float(high)) for low, high in zip(np.ravel(bounds[0]), np.ravel(bounds[1]))]
        raise ValueError(
            f"bounds={brief(bounds)} looks like SciPy's ([lows], [highs]). "
            f"Write a list with a (low, high) pair for each coordinate: bounds={brief(pairs)}."
        )
