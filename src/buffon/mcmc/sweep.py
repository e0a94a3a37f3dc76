"""Gibbs sampling (Geman and Geman 1984): each update sees the newest values of all the others."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from buffon.compiler.control import switch
from buffon.compiler.frontend import traceable
from buffon.compiler.graph import FLOAT
from buffon.compiler.program import halt_if
from buffon.compiler.trees import Tree, leaves
from buffon.compiler.values import Value, dtype_of
from buffon.mcmc.block import Block, Names, part_of, with_part
from buffon.mcmc.fractions import untruncated_example
from buffon.mcmc.kernel import Place, Walk
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.space import Space
from buffon.mcmc.target import Tally, Target
from buffon.random.stream import Stream
from buffon.runtime.function import CHECKED_POINTS, UserFunction
from buffon.runtime.outputs import Like
from buffon.runtime.points import Point, brief, take_points, widened
from buffon.runtime.settings import Settings

_MOST_COPIES = 32  # coordinates that may each get their own copy of the user's function


def _drawn(function: UserFunction, inputs: tuple[Tree, ...], rng: Stream, tally: Tally) -> Tree:
    def refuse(points: Point) -> NoReturn:
        raise ValueError(
            f"{function.name} returned NaN or an infinity, given {brief(take_points(points, 0))}. "
            "A conditional must draw finite values; check its parameters there."
        )

    values = function(*inputs, rng=rng)
    tally.add("evaluations")
    for array in leaves(values):
        if dtype_of(array) == FLOAT:
            halt_if(~np.all(np.isfinite(array)), refuse, inputs[0])
    return values


class Conditional:
    """The user's draw of one name, or of several together."""

    def __init__(self, draw: Callable[..., Any], names: Names, example: Point, settings: Settings) -> None:
        self.names = names
        output = Like(part_of(example, names), in_order=True)
        self.functions = [UserFunction(draw, f"updates[{names!r}]", (example,), output, settings, draws=True)]
        self._untruncated = untruncated_example(self.functions[0], names)

    def typed(self, point: Point) -> Point:
        drawn = widened(self._untruncated, self.functions[0].example)
        return with_part(point, self.names, widened(part_of(point, self.names), drawn))

    def move(self, point: Point, rng: Stream, tally: Tally) -> Point:
        return with_part(point, self.names, _drawn(self.functions[0], (point,), rng, tally))

    def check(self, points: Point) -> None:
        self.functions[0].check(points)


def _at_index(draw: Callable[..., Any], index: int) -> Callable[..., Any]:
    @traceable
    def draw_one(x: Point, *rest: Any) -> Any:
        return draw(x, index, *rest)

    return draw_one


class Coordinates:
    """A whole sweep by the user's draw of coordinate `i` of an array, counted as in `x.flat`."""

    def __init__(self, draw: Callable[..., Any], example: Point, scan: str, settings: Settings) -> None:
        def bound(function: Callable[..., Any], inputs: tuple[Tree, ...], settings: Settings) -> UserFunction:
            return UserFunction(function, "updates", inputs, Like(example.flat[0]), settings, draws=True)

        self.count, self.scan = example.size, scan
        may_copy = settings.compile is not False and self.count <= _MOST_COPIES
        self.functions = [bound(draw, (example, 0), replace(settings, compile="auto") if may_copy else settings)]
        if may_copy and not self.functions[0].compiled:  # np.delete(x, i), say, compiles only for a known `i`
            copies = [bound(_at_index(draw, i), (example,), settings) for i in range(self.count)]
            self.functions = copies if all(copy.compiled for copy in copies) else self.functions
        self.takes_index = len(self.functions[0].examples) == 2

    def typed(self, point: Point) -> Point:
        return functools.reduce(widened, (function.example for function in self.functions), point)

    @traceable
    def move(self, point: Point, rng: Stream, tally: Tally) -> Point:
        flat = np.copy(point).reshape(-1)
        for turn in range(self.count):
            index = rng.integers(self.count) if self.scan == "random" else turn
            flat[index] = self._draw(flat.reshape(np.shape(point)), index, rng, tally)
        return flat.reshape(np.shape(point))

    def _draw(self, point: Point, index: Value, rng: Stream, tally: Tally) -> Value:
        if self.takes_index:
            return _drawn(self.functions[0], (point, index), rng, tally)
        return switch(index, [functools.partial(_drawn, f, (point,), rng, tally) for f in self.functions])

    def check(self, points: Point) -> None:
        indices, chains = (np.linspace(0, n - 1, CHECKED_POINTS).round().astype(int) for n in (self.count, len(points)))
        for function in self.functions:
            function.check(*(points[chains], indices)[: len(function.examples)])


Update = Block | Conditional | Coordinates


class Visit(NamedTuple):
    point: Point
    places: dict[Block, Place]  # where each kernel that uses gradients last left off, for it to learn from


class Sweep(Sampler):
    """A draw is one sweep: every update in turn, or as many picked at random."""

    def __init__(
        self, updates: Sequence[Update], example: Point, space: Space, target: Target | None, scan: str
    ) -> None:
        self.updates, self.example, self.space, self.target, self.scan = updates, example, space, target, scan
        self.blocks = [update for update in updates if isinstance(update, Block)]
        self.conditionals = [update for update in updates if not isinstance(update, Block)]
        self.staircase = scan == "systematic"
        last = updates[-1]  # strays are told by its densities, which only a gradient kernel's places keep
        self.explores = isinstance(last, Block) and last.names is None and last.mover.uses_gradient

    @property
    def functions(self) -> list[Any]:
        return super().functions + [function for update in self.conditionals for function in update.functions]

    def typed(self, point: Point) -> Point:
        return functools.reduce(lambda point, update: update.typed(point), self.updates, point)

    def check(self, points: Point) -> None:
        super().check(points)
        for update in self.conditionals:
            update.check(points)

    def start(self, points: Point, count: int, generator: np.random.Generator, *, scatter: bool) -> tuple[Tree, Tree]:
        points, tuning = self.prepare(self.blocks, points, count, generator, scatter=scatter, far=self.explores)
        places = {b: b.unvisited(b.space.position(part_of(points, b.names)), np.zeros(count)) for b in self.blocks}
        self.zero_counts = {"evaluations": 0, "nans": 0}
        for block, place in places.items():
            self.zero_counts |= block.zero_counts(take_points(place, 0))
        return Visit(points, {block: place for block, place in places.items() if block.mover.uses_gradient}), tuning

    def tick(self, walk: Visit, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        def moved(visit: Visit, update: Update) -> Visit:
            if not isinstance(update, Block):
                return visit._replace(point=update.move(visit.point, rng, tally))
            point, place = update.move(visit.point, tuning[self.blocks.index(update)], rng, tally)
            return Visit(point, {block: place if block is update else old for block, old in visit.places.items()})

        def picked(visit: Visit, pick: Value) -> Visit:
            chosen: Visit = switch(pick, [functools.partial(moved, visit, update) for update in self.updates])
            return chosen

        if self.scan == "systematic" or len(self.updates) == 1:
            walk = functools.reduce(moved, self.updates, walk)
        else:
            walk = _at_random(picked, len(self.updates), walk, rng)
        halt_if(np.logical_not(self.space.contains(walk.point)), _out_of_bounds, walk.point)
        return walk, True

    def point(self, chain: Visit) -> Point:
        return chain.point

    def places(self, block: Block, chains: Visit) -> Place:
        if block in chains.places:
            return chains.places[block]
        positions = block.space.position(part_of(chains.point, block.names))
        return Place(positions, np.zeros(next(leaves(positions)).shape[:2]))

    def watched(self, window: Visit) -> Tree:
        return window.point

    def describe(self, tuning: Tree) -> str:
        kernels = ", ".join(dict.fromkeys(b.mover.describe(own) for b, own in zip(self.blocks, tuning)))
        return f"Gibbs, {self.scan} scan" + (f", with {kernels}" if kernels else "")


def _out_of_bounds(points: Point) -> NoReturn:
    raise ValueError(
        f"updates drew {brief(take_points(points, 0))}, which does not satisfy bounds. Bounds do not "
        "truncate a conditional: draw from the truncated one, or move that name with a kernel such as "
        "buffon.Slice()."
    )


@traceable
def _at_random(move: Callable[[Point, Value], Point], count: int, point: Point, rng: Stream) -> Point:
    for _ in range(count):
        point = move(point, rng.integers(count))
    return point
