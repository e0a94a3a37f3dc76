"""Tells a real array that starts at whole numbers from an integer one, for an update that writes into it."""

import numpy as np

from buffon.compiler.graph import FLOAT, INT, WORD
from buffon.compiler.trees import leaves, map_leaves
from buffon.mcmc.block import Names, part_of, with_part
from buffon.random.bits import seed
from buffon.runtime.function import CHECKED_POINTS, UserFunction
from buffon.runtime.points import Point


def untruncated_example(draw: UserFunction, names: Names = None) -> Point:
    """`draw.example`, with floats for each integer array that comes back with fractions when given as floats.

    `x[i] += rng.normal()` returns integers if `init` is `[0, 0]`, but only because NumPy truncates the write.
    """
    example, point = draw.example, draw.examples[0]
    if not any(leaf.ndim and leaf.dtype == INT for leaf in leaves(example)):
        return example
    reals = map_leaves(lambda leaf: leaf.astype(FLOAT) if leaf.ndim else leaf, example)
    given = map_leaves(lambda leaf, real: leaf.astype(real.dtype), part_of(point, names), reals)
    batch = map_leaves(lambda leaf: np.stack([leaf] * CHECKED_POINTS), with_part(point, names, given))
    try:
        with np.errstate(all="ignore"):
            drawn = draw.python(reals, (batch,), seed(np.arange(3, dtype=WORD), 3, np.arange(CHECKED_POINTS)))
    except Exception:  # it needs integers, as indices for example
        return example
    return map_leaves(
        lambda leaf, real, values: real if np.any(values > np.floor(values)) else leaf, example, reals, drawn
    )
