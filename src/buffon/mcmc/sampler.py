"""What `job.py` runs: a way to get from one draw to the next, for one chain."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Value
from buffon.mcmc.block import Block, part_of
from buffon.mcmc.kernel import Place, Walk
from buffon.mcmc.slopes import require_gradient
from buffon.mcmc.space import Vectors
from buffon.mcmc.starts import require_density, require_within, rough_scales, scattered
from buffon.mcmc.target import Tally, Target
from buffon.random.stream import Stream
from buffon.runtime.lanes import Lanes
from buffon.runtime.points import Point, take_points
from buffon.runtime.stencil import StencilLanes


class Sampler(ABC):
    """A *chain* is what lasts between draws, and a *walk* what lasts between the ticks of one draw.

    The methods of warm-up are those of `Mover`, for all the blocks; a tuning is a list with an entry for each.
    """

    example: Point
    target: Target | None
    blocks: Sequence[Block]  # those that a kernel moves
    zero_counts: dict[Any, Any]  # an empty tally, once started
    staircase = False
    explores = False  # see `Mover`

    @property
    def functions(self) -> list[Any]:
        own = self.target.functions if self.target else []
        return own + [function for block in self.blocks for function in block.mover.functions]

    @abstractmethod
    def typed(self, point: Point) -> Point:
        """`point` with the types that the updates give."""

    @abstractmethod
    def start(self, points: Point, count: int, generator: np.random.Generator, *, scatter: bool) -> tuple[Tree, Tree]:
        """The chains and their tuning. With `scatter`, chains that share a start are scattered around it."""

    def prepare(
        self,
        blocks: Sequence[Block],
        points: Point,
        count: int,
        generator: np.random.Generator,
        *,
        scatter: bool,
        far: bool,
    ) -> tuple[Point, list[Tree]]:
        """Check the starts, and give a point for each chain and a tuning for each block."""
        for block in blocks:
            require_within(block.space, part_of(points, block.names))
        points = map_leaves(lambda example, x: x.astype(example.dtype), self.example, points)
        if self.target:
            require_density(self.target, points)
        self.check(points)
        first = take_points(points, 0)
        scales = [rough_scales(block, first) if block.mover.wants_scales else None for block in blocks]
        points = map_leaves(lambda x: np.broadcast_to(x, (count, *x.shape[1:])), points)
        for block, scale in zip(blocks, scales):
            spread = block.mover.spread(scale)
            if scatter and spread is not None:
                points = scattered(block, points, spread, generator, far=far)
            if spread is not None:
                require_gradient(block, points, spread)
        return points, [block.mover.tuning(scale) for block, scale in zip(blocks, scales)]

    def check(self, points: Point) -> None:
        """Compare the user's functions with Python at a batch of points."""
        if self.target:
            self.target.check(points)
        for block in self.blocks:
            block.mover.check(part_of(points, block.names))

    def lanes(self, steps: Callable[[Tree, Tree, Rows], Tree], threads: int) -> Lanes:
        """`steps` must depend on nothing but this sampler."""
        return Lanes(steps, threads=threads, registers=min((b.mover.registers for b in self.blocks), default=4))

    def begin(self, chain: Tree) -> Walk:
        return chain

    def again(self, walk: Walk, tally: Tally) -> Walk:
        """Tally a finished draw, and start the next."""
        return walk

    @abstractmethod
    def tick(self, walk: Walk, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        """The walk one tick on, and whether its draw is done."""

    def chain(self, walk: Walk) -> Tree:
        return walk

    @abstractmethod
    def point(self, chain: Tree) -> Point:
        """The user's point: for one traced chain, or for known ones along leading axes."""

    def stats(self, walk: Walk) -> dict[str, Value]:
        """What is kept with each draw, under ArviZ's names."""
        return {}

    def places(self, block: Block, chains: Tree) -> Place:
        """Known chains as a block's kernel sees them."""
        places: Place = chains
        return places

    @abstractmethod
    def watched(self, window: Tree) -> Tree:
        """What must have settled for warm-up to end."""

    def after_round(self, tuning: Tree, tally: dict[Any, Any]) -> Tree:
        return [block.after_round(old, tally) for block, old in zip(self.blocks, tuning)]

    def after_window(self, tuning: Tree, window: Tree, steps: int) -> Tree:
        return [b.mover.after_window(old, self.places(b, window), steps) for b, old in zip(self.blocks, tuning)]

    def after_failure(self, tuning: Tree) -> Tree | None:
        cautious = [block.mover.after_failure(old) for block, old in zip(self.blocks, tuning)]
        if all(new is None for new in cautious):
            return None
        return [old if new is None else new for old, new in zip(tuning, cautious)]

    def is_ready(self, tuning: Tree) -> bool:
        return all(block.mover.is_ready(old) for block, old in zip(self.blocks, tuning))

    def frozen(self, tuning: Tree) -> Tree:
        return [block.mover.frozen(old) for block, old in zip(self.blocks, tuning)]

    @abstractmethod
    def describe(self, tuning: Tree) -> str: ...

    def cold_counts(self, tally: dict[Any, Any]) -> dict[Any, Any]:
        """The part of a tally that concerns the draws."""
        return tally


class Single(Sampler):
    """One kernel for the whole point. A chain is its `Place`, so that the density is never computed twice."""

    def __init__(self, block: Block, example: Point) -> None:
        self.block, self.blocks, self.target, self.example = block, [block], block.target, example
        self.explores = block.mover.explores

    def typed(self, point: Point) -> Point:
        return self.block.typed(point)

    def start(self, points: Point, count: int, generator: np.random.Generator, *, scatter: bool) -> tuple[Tree, Tree]:
        block, space = self.block, self.block.space
        points, tuning = self.prepare([block], points, count, generator, scatter=scatter, far=self.explores)
        positions = space.position(points, space.uniforms(generator, (count,)))
        chains = block.unvisited(positions, block.log_densities(positions, None))
        self.zero_counts = {"evaluations": 0, "nans": 0} | block.zero_counts(take_points(chains, 0))
        return chains, tuning

    def lanes(self, steps: Callable[[Tree, Tree, Rows], Tree], threads: int) -> Lanes:
        """A built-in kernel is traced once for all the calls whose targets differ only in their data."""
        block, mover = self.block, self.block.mover
        if not isinstance(mover.space, Vectors):
            return super().lanes(steps, threads)
        stencil, key = block.cut_stencil(np.zeros(mover.space.size)), pickle.dumps(mover)
        return StencilLanes(lambda _, *args: steps(*args), stencil, threads=threads, registers=mover.registers, key=key)

    def begin(self, chain: Place) -> Walk:
        return self.block.mover.begin(chain)

    def again(self, walk: Walk, tally: Tally) -> Walk:
        self.block.count(walk, tally)
        return self.block.mover.again(walk)

    def tick(self, walk: Walk, tuning: Tree, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        return self.block.tick(walk, None, tuning[0], rng, tally)

    def chain(self, walk: Walk) -> Tree:
        return walk.here

    def point(self, chain: Place) -> Point:
        return self.block.space.point(chain.position)[0]

    def stats(self, walk: Walk) -> dict[str, Value]:
        """Where it would be all that is stored, a compiled density is worked out again on request instead."""
        stats = self.block.mover.stats(walk)
        if stats or not self.block.target.function.compiled:
            stats["lp"] = walk.here.log_density - self.block.space.point(walk.here.position)[1]
        return stats

    def watched(self, window: Place) -> Tree:
        return window.position, window.log_density

    def describe(self, tuning: Tree) -> str:
        return self.block.mover.describe(tuning[0])
