"""Gibbs draws of integers, one coordinate at a time, by evaluating the target at each value that it can take."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.trees import Tree, leaves
from buffon.compiler.values import Value
from buffon.mcmc.constraints import Integers
from buffon.mcmc.kernel import Kernel, Mover, Place
from buffon.mcmc.space import Vectors
from buffon.random.stream import Stream
from buffon.runtime.points import Point
from buffon.runtime.settings import Settings

_LATTICE = 16  # values tried in a range that is too long to try whole


@dataclass(frozen=True)
class Enumerate(Kernel):
    """Exact conditional draws of parameters whose `bounds` are a `range`.

    Of a range of over 256 values, each draw tries 16 evenly spaced ones, at a random spacing, that include its own.
    """

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        space = Vectors(domains)
        if not space.is_integer.all():
            raise ValueError(
                "Enumerate moves only integers, so each of its parameters needs a range in bounds, such as "
                "bounds=range(10). For a mix of integers and reals, leave method out."
            )
        return Enumerator(space, 256)


class Scan(NamedTuple):
    here: Place
    number: Value = 0  # of the integer coordinate that is being drawn
    turn: Value = 0.0
    origin: Value = 0.0
    own: Value = 0.0  # the place of `origin` among the `size` values that are tried
    size: Value = 0.0
    spacing: Value = 0.0
    log_total: Value = 0.0


class Enumerator(Mover):
    name = "enumeration"
    window, registers = 8, 2
    space: Vectors

    def __init__(self, space: Vectors, longest: int) -> None:
        constraints = [part.constraint for domain in leaves(space.domains) for part in domain.parts]
        self.sizes = np.concatenate([each.count for each in constraints if isinstance(each, Integers)])
        self.space, self.longest, self.axes = space, longest, np.flatnonzero(space.is_integer)

    def begin(self, here: Place) -> Scan:
        return Scan(here)

    @traceable
    def propose(self, walk: Scan, tuning: None, rng: Stream) -> tuple[Scan, Value]:
        axis, position = self.axes[walk.number], np.copy(walk.here.position)
        if walk.turn == 0:
            size, own, spacing = self.sizes[walk.number], np.floor(position[axis]), 1.0
            if self.sizes.max() > self.longest and size > self.longest:
                spacing = np.exp2(np.floor(rng.random() * (1 + np.ceil(np.log2(size / _LATTICE)))))
                size, own = _LATTICE, np.floor(_LATTICE * rng.random())
            walk = Scan(walk.here, walk.number, 1.0, position[axis], own, size, spacing, walk.here.log_density)
        other = walk.own + walk.turn
        position[axis] = walk.origin + walk.spacing * ((other - walk.size if other >= walk.size else other) - walk.own)
        return walk, position

    @traceable
    def update(self, walk: Scan, there: Place, tuning: None, rng: Stream) -> tuple[Scan, Value]:
        """Each value replaces the one that is held with its share of the weight so far."""
        if there.log_density > -np.inf:
            log_total = np.logaddexp(walk.log_total, there.log_density)
            chosen = rng.random() < np.exp(there.log_density - log_total)
            walk = walk._replace(here=there if chosen else walk.here, log_total=log_total)
        last = walk.turn + 1 >= walk.size
        walk = walk._replace(number=walk.number + last, turn=0.0 if last else walk.turn + 1)
        return walk, walk.number == len(self.axes)
