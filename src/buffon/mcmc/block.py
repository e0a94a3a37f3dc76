"""A kernel joined to the target, for the whole point or for some of its names."""

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Value
from buffon.mcmc.kernel import Mover, Place, Walk
from buffon.mcmc.target import Tally, Target
from buffon.random.stream import Stream
from buffon.runtime.points import Point, take_points

Names = str | tuple[str, ...] | None  # one name, several, or the whole point


def part_of(point: Tree, names: Names) -> Tree:
    return (
        point
        if names is None
        else {name: point[name] for name in names}
        if isinstance(names, tuple)
        else point[names]
    )


def with_part(point: Point, names: Names, part: Point) -> Point:
    return part if names is None else point | (part if isinstance(names, tuple) else {names: part})


class Block:
    def __init__(self, mover: Mover, target: Target, names: Names = None) -> None:
        self.mover, self.space, self.target, self.names = mover, mover.space, target, names

    def typed(self, point: Point) -> Point:
        return with_part(point, self.names, self.mover.typed(part_of(point, self.names)))

    @traceable
    def visit(self, position: Tree, rest: Point, tally: Tally) -> Place:
        """`rest` has the values of the other names. The target is never called outside the bounds."""
        part, log_jacobian = self.space.point(position)
        if not self.space.contains(part):
            return Place(position, -np.inf)
        return Place(position, _plus(self.target(with_part(rest, self.names, part), tally), log_jacobian))

    def tick(self, walk: Walk, rest: Point, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        walk, position = self.mover.propose(walk, tuning, rng)
        return self.mover.update(walk, self.visit(position, rest, tally), tuning, rng)

    @traceable
    def move(self, point: Point, tuning: Tree, rng: Stream, tally: Tally) -> Point:
        """One whole draw from a point that other blocks have changed, so that its density must be renewed."""
        space = self.space
        position = space.position(part_of(point, self.names), space.uniforms(rng))
        walk = self.mover.begin(Place(position, _plus(self.target(point, tally), space.point(position)[1])))
        done = False
        while not done:
            walk, done = self.tick(walk, point, tuning, rng, tally)
        self.count(walk, tally)
        return with_part(point, self.names, space.point(walk.here.position)[0])

    def count(self, walk: Walk, tally: Tally) -> None:
        tally.add(("accepted", self.names), walk.accepted)
        tally.add(("trials", self.names))

    def log_densities(self, positions: Tree, rest: Point) -> Array:
        """What `visit` gives, for a batch of known positions and of other values."""
        with np.errstate(all="ignore"):
            parts, log_jacobians = self.space.point(positions)
            count = len(next(leaves(parts)))
            inside = np.broadcast_to(self.space.contains(parts), count)
            points = map_leaves(np.asarray, with_part(rest, self.names, parts))
            values = np.full(count, -np.inf)
            if inside.any():
                values[inside] = self.target.at(take_points(points, inside))
            return np.where(np.isnan(values) | ~inside, -np.inf, values + log_jacobians)


def _plus(value: Value, log_jacobian: Value) -> Value:
    return value if type(log_jacobian) is float else value + log_jacobian
