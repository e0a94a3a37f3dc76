"""`method="auto"`: NUTS where it works, and otherwise whatever the target turns out to need."""

import functools
from collections.abc import Callable

import numpy as np

from buffon.compiler.graph import FLOAT, Array, Region
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.mcmc.block import Block
from buffon.mcmc.enumeration import Enumerator
from buffon.mcmc.evolution import Evolver
from buffon.mcmc.kernel import Mover
from buffon.mcmc.mixing import across_a_gap
from buffon.mcmc.nuts import NUTS, Hamiltonian
from buffon.mcmc.random_walk import TunedWalk
from buffon.mcmc.sampler import Sampler, Single
from buffon.mcmc.space import Space, Vectors
from buffon.mcmc.state import State
from buffon.mcmc.strategy import Reconsidered, Strategy
from buffon.mcmc.sweep import Sweep
from buffon.mcmc.target import Target
from buffon.mcmc.tempering import Ladder
from buffon.mcmc.walls import with_walls
from buffon.runtime.points import Point, take_points

_FEW = 12  # coordinates, up to which gradients are not worth much trouble


def with_integers(mover: Mover, target: Target, example: Point) -> Sampler:
    """A sampler in which `mover` takes turns with enumeration, if the point has integers."""
    space = mover.space
    if not isinstance(space, Vectors) or not space.is_integer.any():
        return Single(Block(mover, target), example)
    whole = Block(Enumerator(space, 256 if target.function.compiled else 16), target)
    if space.is_integer.all():
        return Single(whole, example)
    return Sweep([whole, Block(mover, target)], example, Space(space.domains), target, "systematic")


class Automatic(Strategy):
    """With a `kernel`, only the walls are automatic."""

    def __init__(
        self, make_target: Callable[[Point], Target], domains: Tree, points: Point, kernel: NUTS | None
    ) -> None:
        first = functools.cache(self._first)  # it sets the types itself
        super().__init__(lambda _: first())
        self.kernel, self.example = (kernel, Vectors(domains).typed(map_leaves(np.asarray, take_points(points, 0))))
        self.target = make_target(self.example)
        self._given, self._points, self._graph = domains, points, self.target.function.graph

    def _first(self) -> Sampler:
        graph = self._graph = self.target.function.graph
        self.space = Vectors(with_walls(self._given, graph, self._points) if graph else self._given)
        walled = any(new is not old for new, old in zip(leaves(self.space.domains), leaves(self._given)))
        self.notes = ["The limits in logp were used as bounds"] * walled
        if self.kernel or self.target.has_gradient:
            return with_integers(Hamiltonian(self.kernel or NUTS(), self.space), self.target, self.example)
        return with_integers(Evolver(self.space), self.target, self.example)

    def renewed(self, sampler: Sampler) -> Sampler:
        return sampler if self._graph is self.target.function.graph else self._first()

    def review_window(self, sampler: Sampler, window: Tree, state: State) -> None:
        if self.kernel or isinstance(sampler, Ladder):
            return
        block, points = sampler.blocks[-1], sampler.point(state.chains)
        if block.mover.uses_gradient and (trouble := self._trouble(block, sampler, points, state)):
            self.notes.append(f"NUTS was given up, because {trouble}")
            raise Reconsidered(with_integers(Evolver(self.space), self.target, self.example), points, state.evaluations)
        if state.warmed >= 250 and sampler.is_ready(state.tuning):
            self._review_modes(sampler, sampler.places(block, window).position, state)

    def review_draws(self, sampler: Sampler, draws: Point, state: State) -> None:
        if not self.kernel and not isinstance(sampler, Ladder):
            every = max(next(leaves(draws)).shape[1] // 128, 1)
            self._review_modes(sampler, self.space.position(take_points(draws, np.s_[:, ::every])), state)

    def _trouble(self, block: Block, sampler: Sampler, points: Point, state: State) -> str | None:
        graph, trials = self.target.function.graph, max(state.tally["trials", block], 1)
        if (
            state.windows in (2, 4)
            and (graph is None or _has_switches(graph))
            and _jumps(block, self.space.position(points))
        ):
            return "the density jumps"
        if state.tally["divergences", block] > 0.2 * trials and state.windows > 3:
            return "its paths diverged"
        if state.tally["walls", block] > 0.75 * trials and self.space.size <= _FEW and state.windows > 2:
            return "most of its paths left the support"
        return None

    def _review_modes(self, sampler: Sampler, positions: Array, state: State) -> None:
        pair, block = across_a_gap(positions), sampler.blocks[-1]
        if pair and _has_valley(block, *positions[list(pair), -8:]):
            self.notes.append("Chains settled in different modes, so the run moved to tempering")
            keeps = self.space.size > _FEW and block.mover.uses_gradient and not self.space.is_integer.any()
            mover = block.mover if keeps else TunedWalk(self.space)
            raise Reconsidered(Ladder(mover, self.target, self.example), sampler.point(state.chains), state.evaluations)


def _has_switches(graph: Region) -> bool:
    """Whether anything in a graph could make its value jump."""
    rounding = ("less", "less_equal", "floor", "ceil", "trunc", "rint", "fmod", "cast", "copysign")
    return any(node.op in rounding and node.args[0].dtype == FLOAT for node in graph.walk())


def _along(block: Block, starts: Array, ends: Array, fractions: Array) -> Array:
    positions = starts[:, None] + fractions[..., None] * (ends - starts)[:, None]
    return block.log_densities(positions.reshape(-1, starts.shape[1]), None).reshape(len(starts), -1)


def _jumps(block: Block, positions: Array) -> bool:
    """Zoom in on the least smooth part of lines between chains. Only a jump does not shrink."""
    assert isinstance(block.space, Vectors)
    starts, grid = positions[:8], np.linspace(0, 1, 13)
    ends = np.where(block.space.is_integer, starts, np.roll(positions, -len(starts) // 2, axis=0)[:8])
    low, width, sizes = np.zeros(len(starts)), 1.0, np.full(len(starts), np.inf)
    for _ in range(7):
        values = _along(block, starts, ends, low[:, None] + width * grid)
        bends = np.nan_to_num(np.abs(np.diff(values, 2)), nan=0, posinf=0)
        before, sizes = sizes, bends.max(axis=1)
        if sizes.max() < 0.2:
            return False
        low, width = low + width * grid[bends.argmax(axis=1)], width / 6
    return bool(np.any((sizes > 0.2 + 1e-9 * np.abs(values[:, 0])) & (sizes > 0.7 * before)))


def _has_valley(block: Block, starts: Array, ends: Array) -> bool:
    """Whether the density dips between two chains, which tells modes from one long tail or ridge."""
    values = _along(block, starts, ends, np.tile(np.linspace(0, 1, 9), (len(starts), 1)))
    return bool(np.all(values.min(axis=1) < np.minimum(values[:, 0], values[:, -1]) - 1.5))
