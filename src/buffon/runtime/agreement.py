"""Whether compiled results equal Python's, up to rounding."""

from collections.abc import Callable

import numpy as np

from buffon.compiler.graph import FLOAT, Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.runtime.points import unbatch

_RELATIVE = 1e-9
_NUDGES = (2.0**-50, -(2.0**-50), 2.0**-44, -(2.0**-44), 2.0**-38, -(2.0**-38))


def disagreement(
    python: Callable[[Tree], list[Tree]], inputs: Tree, compiled: Tree
) -> tuple[int, Tree] | None:
    """The first point of a batch at which `python` differs from `compiled`, with Python's result.

    Cancellation makes rounding errors large. How large shows in what a tiny change of the point does to Python's own
    result, so a difference counts only if it is well beyond that.
    """
    results = python(inputs)
    for k, (result, ours) in enumerate(zip(results, unbatch(compiled))):
        if _form(result) != _form(ours):
            return k, result
    theirs, ours = _flat(results), _flat(list(unbatch(compiled)))
    with np.errstate(all="ignore"):
        sizes = np.where(np.isfinite(theirs), np.abs(theirs), 0)
        typical = np.sort(sizes, axis=0)[(len(sizes) - 1) // 2]
        allowed = _RELATIVE * np.maximum(
            np.maximum(sizes, typical), 1e-6 * sizes.max(axis=1, keepdims=True, initial=0)
        )
        differs = ~_close(theirs, ours, allowed)
        if differs.any() and _close(_flat(python(inputs)), theirs, 0).all():
            for nudge in _NUDGES:
                moved = map_leaves(lambda x, nudge=nudge: x * (1 + nudge) if x.dtype == FLOAT else x, inputs)
                nearby = _flat(python(moved))
                differs &= ~_close(
                    nearby, ours, allowed + np.nan_to_num(8 * np.abs(nearby - theirs), posinf=0)
                )
    wrong = np.flatnonzero(differs.any(axis=1))
    return (int(wrong[0]), results[wrong[0]]) if len(wrong) else None


def _form(result: Tree) -> Tree:
    return map_leaves(np.shape, result)


def _flat(results: list[Tree]) -> Array:
    return np.array(
        [np.concatenate([np.ravel(leaf) for leaf in leaves(result)]) for result in results], FLOAT
    )


def _close(a: Array, b: Array, allowed: Array | float) -> Array:
    close: Array = (a == b) | (np.isnan(a) & np.isnan(b)) | (np.abs(a - b) <= allowed)
    return close
