"""Whether compiled results equal Python's, up to rounding."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np

from buffon.compiler.graph import FLOAT, Array
from buffon.compiler.trees import Tree, children, leaves, map_leaves
from buffon.runtime.points import take_points, unbatch

Python = Callable[[Tree], list[Tree]]  # gives a result for each point of a batch

_RELATIVE = 1e-9
_NUDGES = 2.0 ** -np.array([50, 44, 38])
_LARGER_NUDGES = 2.0 ** -np.array([32, 26, 20, 16, 12])
_FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1])


def disagreement(python: Python, inputs: Tree, compiled: Tree) -> tuple[int, Tree] | None:
    """The first point of a batch at which `python` differs from `compiled`, with Python's result."""
    results = python(inputs)
    for k, (result, ours) in enumerate(zip(results, unbatch(compiled))):
        if map_leaves(np.shape, result) != map_leaves(np.shape, ours):
            return k, result
    theirs, ours = _flat(results), _flat(list(unbatch(compiled)))
    with np.errstate(all="ignore"):
        sizes = np.where(np.isfinite(theirs), np.abs(theirs), 0)
        typical = np.sort(sizes, axis=0)[(len(sizes) - 1) // 2]
        allowed = _RELATIVE * np.maximum(np.maximum(sizes, typical), 1e-6 * sizes.max(axis=1, keepdims=True, initial=0))
        for k in np.flatnonzero(~_close(theirs, ours, allowed).all(axis=1)).tolist():
            if not _is_rounding(python, take_points(inputs, [k]), theirs[k], ours[k], allowed[k]):
                return k, results[k]
    return None


def _is_rounding(python: Python, point: Tree, theirs: Array, ours: Array, allowed: Array) -> bool:
    """Cancellation makes rounding errors large. What tiny changes of the point do shows how large."""

    def nearby(nudge: float) -> Array:
        moved = map_leaves(lambda x: x * (1 + nudge) if x.dtype == FLOAT else x, point)
        with contextlib.suppress(Exception):  # the run never asked for this point, so its errors are not the user's
            values: Array = _flat(python(moved)).reshape(theirs.shape)
            return values
        return theirs

    again = nearby(0)  # alone, since a vectorized function may round otherwise in a batch
    if not _close(again, nearby(0), 0).all():
        return False  # hidden state or randomness would pass for noise
    differs = ~_close(theirs, ours, allowed)
    for value, noise in _noises(nearby, again):
        differs &= ~_close(value, ours, allowed + np.nan_to_num(noise, posinf=0))
        if not differs.any():
            return True
    return False


def _noises(nearby: Callable[[float], Array], centre: Array) -> Iterator[tuple[Array, Array]]:
    """Values that Python gives at or beside a point, each with a bound on its rounding error."""
    for nudge in (*_NUDGES, *-_NUDGES):
        value = nearby(nudge)
        yield value, 8 * np.abs(value - centre)
    # Rounding can hide small nudges altogether, as in `1 - cos(x)` near 0. Larger ones move the true value
    # too, but a fourth difference leaves only the noise.
    for nudge in _LARGER_NUDGES:
        values = np.array([nearby(step * nudge) if step else centre for step in range(-2, 3)])
        yield centre, 2 * np.abs(_FOURTH_DIFFERENCE @ (values - centre))


def _flat(results: list[Tree]) -> Array:
    if children(results[0]) is None:
        return np.array(results, FLOAT).reshape(len(results), np.size(results[0]))
    return np.array([np.concatenate([np.ravel(leaf) for leaf in leaves(result)]) for result in results], FLOAT)


def _close(a: Array, b: Array, allowed: Array | float) -> Array:
    close: Array = (a == b) | (np.isnan(a) & np.isnan(b)) | (np.abs(a - b) <= allowed)
    return close
