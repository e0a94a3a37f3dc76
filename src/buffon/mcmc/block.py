"""A kernel joined to the target, for the whole point or for some of its names."""

from typing import Any

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Value
from buffon.mcmc.kernel import Mover, Place, Walk
from buffon.mcmc.target import Tally, Target
from buffon.random.stream import Stream
from buffon.runtime.points import Point, take_points
from buffon.runtime.stencil import Stencil

Names = str | tuple[str, ...] | None  # one name, several, or the whole point


def part_of(point: Tree, names: Names) -> Tree:
    return (
        point if names is None else {name: point[name] for name in names} if isinstance(names, tuple) else point[names]
    )


def with_part(point: Point, names: Names, part: Point) -> Point:
    return part if names is None else point | (part if isinstance(names, tuple) else {names: part})


class Block:
    def __init__(self, mover: Mover, target: Target, names: Names = None) -> None:
        self.mover, self.space, self.target, self.names = mover, mover.space, target, names
        self.stencil: Stencil | None = None

    def typed(self, point: Point) -> Point:
        return with_part(point, self.names, self.mover.typed(part_of(point, self.names)))

    def density(self, part: Point, position: Tree, rest: Any, tally: Tally) -> Value:
        """`rest` has the values of the other names."""
        return self.target(with_part(rest, self.names, part), tally, differentiable=self.mover.uses_gradient)

    @traceable
    def value(self, position: Tree, rest: Any, tally: Tally) -> Value:
        """The log density of a position. The target is never called outside the bounds."""
        part, log_jacobian = self.space.point(position)
        if not self.space.contains(part):
            return -np.inf
        return _plus(self.density(part, position, rest, tally), log_jacobian)

    def cut_stencil(self, example: Array) -> Stencil:
        """Trace `visit` once, for a block that is the whole point."""

        def visit(position: Value) -> Tree:
            tally = Tally({"evaluations": 0, "nans": 0})
            return self.visit(position, None, tally)[1:], tally.totals()

        self.stencil = None
        self.stencil = Stencil(visit, example)
        return self.stencil

    def visit(self, position: Tree, rest: Any, tally: Tally) -> Place:
        if self.stencil is not None:
            values, counts = self.stencil(position)
            for name, count in counts.items():
                tally.add(name, count)
            return Place(position, *values)
        if not self.mover.uses_gradient:
            return Place(position, self.value(position, rest, tally))
        return Place(position, *self.target.differentiate(lambda x: self.value(x, rest, tally), position))

    def unvisited(self, position: Tree, log_density: Value) -> Place:
        """The place to start a draw from. A kernel that uses gradients evaluates it first, on seeing NaN."""
        if not self.mover.uses_gradient:
            return Place(position, log_density)
        return Place(position, np.full(position.shape[:-1], np.nan)[()], np.zeros(position.shape))

    def tick(self, walk: Walk, rest: Any, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        walk, position = self.mover.propose(walk, tuning, rng)
        return self.mover.update(walk, self.visit(position, rest, tally), tuning, rng)

    @traceable
    def draw(self, here: Place, rest: Any, tuning: Tree, rng: Stream, tally: Tally) -> Walk:
        walk, done = self.mover.begin(here), False
        while not done:
            walk, done = self.tick(walk, rest, tuning, rng, tally)
        return walk

    def move(self, point: Point, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Point, Place]:
        """One whole draw from a point that other blocks have changed, so that its density must be renewed."""
        space = self.space
        position = space.position(part_of(point, self.names), space.uniforms(rng))
        known = None if self.mover.uses_gradient else _plus(self.target(point, tally), space.point(position)[1])
        walk = self.draw(self.unvisited(position, known), point, tuning, rng, tally)
        self.count(walk, tally)
        return with_part(point, self.names, space.point(walk.here.position)[0]), walk.here

    def zero_counts(self, place: Place) -> dict[Any, Any]:
        counts = self.mover.counts(self.mover.begin(place)) | {"trials": 1}
        return {(name, self): np.multiply(value, 0) for name, value in counts.items()}

    def count(self, walk: Walk, tally: Tally, row: Value = None) -> None:
        for name, value in (self.mover.counts(walk) | {"trials": 1}).items():
            tally.add((name, self), value, row)

    def after_round(self, tuning: Tree, tally: dict[Any, Any], row: Any = ()) -> Tree:
        own = {key[0]: np.asarray(total)[row] for key, total in tally.items() if key[1:] == (self,)}
        means = {name: total / max(own["trials"], 1) for name, total in own.items()}
        return self.mover.after_round(tuning, means, int(own["trials"])) if own["trials"] else tuning

    def log_densities(self, positions: Tree, rest: Point) -> Array:
        """What `value` gives, for a batch of known positions and of other values."""
        with np.errstate(all="ignore"):
            parts, log_jacobians = self.space.point(positions)
            count = len(next(leaves(parts)))
            inside = np.broadcast_to(self.space.contains(parts), count)
            points = map_leaves(np.asarray, with_part(rest, self.names, parts))
            values = np.full(count, -np.inf)
            if inside.any():
                values[inside] = self.target.probe(take_points(points, inside))
            return np.where(np.isnan(values) | ~inside, -np.inf, values + log_jacobians)


def _plus(value: Value, log_jacobian: Value) -> Value:
    return value if type(log_jacobian) is float else value + log_jacobian
