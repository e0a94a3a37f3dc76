"""What `job.py` runs: a way to get from one draw to the next, for one chain."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Value
from buffon.mcmc.block import Block, part_of
from buffon.mcmc.kernel import Place, Walk
from buffon.mcmc.starts import require_density, require_within, rough_scales, scattered
from buffon.mcmc.target import Tally, Target
from buffon.random.stream import Stream
from buffon.runtime.points import Point, take_points


class Sampler(ABC):
    """A *chain* is what lasts between draws, and a *walk* what lasts between the ticks of one draw."""

    name: str
    example: Point
    target: Target | None
    blocks: Sequence[Block]  # those that a kernel moves; a tuning is a list with an entry for each
    staircase = False

    @property
    def functions(self) -> list[Any]:
        own = [self.target.function] if self.target else []
        return own + [function for block in self.blocks for function in block.mover.functions]

    def start(
        self, points: Point, count: int, generator: np.random.Generator, *, scatter: bool
    ) -> tuple[Tree, Tree]:
        """The chains and their tuning. With `scatter`, chains that share a start are scattered around it."""
        for block in self.blocks:
            require_within(block.space, part_of(points, block.names))
        points = map_leaves(lambda example, x: x.astype(example.dtype), self.example, points)
        if self.target:
            require_density(self.target, points)
        self.check(points)
        first = take_points(points, 0)
        scales = [rough_scales(block, first) if block.mover.wants_scales else None for block in self.blocks]
        points = map_leaves(lambda x: np.broadcast_to(x, (count, *x.shape[1:])), points)
        for block, scale in zip(self.blocks, scales):
            spread = block.mover.spread(scale)
            if scatter and spread is not None:
                points = scattered(block, points, spread, generator)
        return points, [block.mover.tuning(scale) for block, scale in zip(self.blocks, scales)]

    def check(self, points: Point) -> None:
        """Compare the user's functions with Python at a batch of points."""
        if self.target:
            self.target.function.check(points)
        for block in self.blocks:
            block.mover.check(part_of(points, block.names))

    @abstractmethod
    def typed(self, point: Point) -> Point:
        """`point` with the types that the updates give."""

    @abstractmethod
    def begin(self, chain: Tree) -> Walk: ...

    @abstractmethod
    def tick(self, walk: Walk, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        """The walk one tick on, and whether its draw is done."""

    @abstractmethod
    def chain(self, walk: Walk) -> Tree: ...

    def count(self, walk: Walk, tally: Tally) -> None:
        """Tally a finished draw."""
        return

    @abstractmethod
    def point(self, chain: Tree) -> Point:
        """The user's point: for one traced chain, or for known ones along leading axes."""

    @abstractmethod
    def places(self, block: Block, chains: Tree) -> Place:
        """Known chains as a block's kernel sees them."""

    def stats(self, chain: Tree) -> dict[str, Value]:
        """What is kept with each draw, under ArviZ's names."""
        return {}


class Single(Sampler):
    """One kernel for the whole point. A chain is its `Place`, so that the density is never computed twice."""

    def __init__(self, block: Block, example: Point) -> None:
        self.block, self.blocks, self.target = block, [block], block.target
        self.name, self.example = block.mover.name, example

    def start(
        self, points: Point, count: int, generator: np.random.Generator, *, scatter: bool
    ) -> tuple[Tree, Tree]:
        points, tuning = super().start(points, count, generator, scatter=scatter)
        space = self.block.space
        positions: Array = space.position(points, space.uniforms(generator, (count,)))
        return Place(positions, self.block.log_densities(positions, None)), tuning

    def typed(self, point: Point) -> Point:
        return self.block.typed(point)

    def begin(self, chain: Place) -> Walk:
        return self.block.mover.begin(chain)

    def tick(self, walk: Walk, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        return self.block.tick(walk, None, tuning[0], rng, tally)

    def chain(self, walk: Walk) -> Tree:
        return walk.here

    def count(self, walk: Walk, tally: Tally) -> None:
        self.block.count(walk, tally)

    def point(self, chain: Place) -> Point:
        return self.block.space.point(chain.position)[0]

    def places(self, block: Block, chains: Place) -> Place:
        return chains

    def stats(self, chain: Place) -> dict[str, Value]:
        """A compiled density is worked out again if it is asked for: storing it would slow small targets."""
        if self.block.target.function.compiled:
            return {}
        return {"lp": chain.log_density - self.block.space.point(chain.position)[1]}
