"""Slice sampling by stepping out and shrinking (Neal 2003, figures 3 and 5), one probe a tick.

A draw moves along each axis of the learned covariance in turn, where Neal uses the coordinate axes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value
from buffon.mcmc.covariance import first_factor, refitted
from buffon.mcmc.kernel import Kernel, Mover, Place
from buffon.mcmc.space import Vectors
from buffon.random.stream import Stream
from buffon.runtime.points import Point
from buffon.runtime.settings import Settings

_WIDTH = 4.0  # of the first bracket, in standard deviations
_MOST_WIDTHS = 32  # that stepping out may reach
_MOST_SHRINKS = 200


@dataclass(frozen=True)
class Slice(Kernel):
    """Slice sampling. It has no setting that matters much, at about five evaluations a coordinate for each draw."""

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        return _Slicer(Vectors(domains))


class Bracket(NamedTuple):
    """Distances are along the present axis, from `here`, in widths."""

    here: Place
    axis: Value
    fresh: Value = True
    level: Value = 0.0
    low: Value = 0.0
    high: Value = 0.0
    left: Value = 0.0  # how many more steps out are allowed on each side
    right: Value = 0.0
    probe: Value = 0.0
    shrinks: Value = 0


class _Slicer(Mover):
    name = "slice sampling"
    wants_scales = True
    space: Vectors

    def __init__(self, space: Vectors) -> None:
        self.space, self.window = space, 20 + 2 * min(space.size, 100)

    def begin(self, here: Place) -> Bracket:
        return Bracket(here, 0)

    @traceable
    def propose(self, walk: Bracket, tuning: Value, rng: Stream) -> tuple[Bracket, Value]:
        if walk.fresh:
            level = walk.here.log_density - rng.standard_exponential()
            low, left = -rng.random(), np.floor(_MOST_WIDTHS * rng.random())
            walk = Bracket(walk.here, walk.axis, False, level, low, low + 1, left, _MOST_WIDTHS - 1 - left)
        within = walk.low + (walk.high - walk.low) * rng.random()
        probe = walk.low if walk.left > 0 else walk.high if walk.right > 0 else within
        direction = tuning[:, walk.axis] if tuning.ndim == 2 else tuning * (np.arange(len(tuning)) == walk.axis)
        return walk._replace(probe=probe), walk.here.position + (_WIDTH * probe) * direction

    @traceable
    def update(self, walk: Bracket, there: Place, tuning: Value, rng: Stream) -> tuple[Bracket, Value]:
        inside = there.log_density > walk.level
        if walk.left > 0:
            walk = walk._replace(low=walk.low - 1, left=walk.left - 1) if inside else walk._replace(left=0.0)
        elif walk.right > 0:
            walk = walk._replace(high=walk.high + 1, right=walk.right - 1) if inside else walk._replace(right=0.0)
        elif inside or walk.shrinks == _MOST_SHRINKS:
            walk = Bracket(there if inside else walk.here, walk.axis + 1)
        elif walk.probe < 0:
            walk = walk._replace(low=walk.probe, shrinks=walk.shrinks + 1)
        else:
            walk = walk._replace(high=walk.probe, shrinks=walk.shrinks + 1)
        return walk, walk.axis == self.space.size

    def tuning(self, scales: Array | None) -> Array:
        assert scales is not None
        return first_factor(scales)

    def after_window(self, tuning: Array, places: Place, steps: int) -> Array:
        return refitted(tuning, places.position, places.log_density.size / 2)[0]
