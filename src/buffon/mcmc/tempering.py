"""Non-reversible parallel tempering (Syed, Bouchard-Côté, Deligiannidis and Doucet, arXiv:1905.02939).

Each chain is a whole ladder of replicas, so chains stay independent. Rung `k` targets `p ** beta[k]` times a wide
normal reference to the power `1 - beta[k]`, which keeps the hot rungs proper. Warm-up moves the rungs until swaps are
rejected equally often all along. Beyond the paper, the cold rung also tries a jump from a mixture fitted to the modes
that it has seen, which gets their weights far sooner than round trips do.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Value
from buffon.mcmc.block import Block
from buffon.mcmc.jumps import Jumps, no_jumps_yet
from buffon.mcmc.kernel import Kernel, Mover, Place, Walk
from buffon.mcmc.random_walk import RandomWalk
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.space import Vectors
from buffon.mcmc.starts import rough_scales
from buffon.mcmc.target import Tally, Target
from buffon.random.continuous import accepts
from buffon.random.stream import Stream
from buffon.runtime.points import Point, take_points
from buffon.runtime.settings import Settings


@dataclass(frozen=True)
class Tempering(Kernel):
    """Parallel tempering, for targets with several modes. `kernel` moves each replica."""

    kernel: Kernel = RandomWalk()  # noqa: RUF009  (it is immutable)

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, Kernel) or isinstance(self.kernel, Tempering):
            raise TypeError(f"kernel must be another kernel, such as buffon.RandomWalk(); got {self.kernel!r}.")

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        raise ValueError(
            "Tempering cannot be a Gibbs block: its replicas would go stale whenever another block moved. "
            "Use it as the method of `sample`."
        )


class Heat(NamedTuple):
    beta: Value
    centre: Value  # of the reference; None for a flat one
    width: Value

    def log_reference(self, position: Value) -> Value:
        return 0.0 if self.centre is None else -0.5 * np.sum(((position - self.centre) / self.width) ** 2, axis=-1)


class Heated(Block):
    """A block whose `rest` is a `Heat`. The Jacobian belongs to the reference, so a box stays uniform when hot."""

    def density(self, part: Point, position: Tree, rest: Heat, tally: Tally) -> Value:
        value = self.target(part, tally, differentiable=self.mover.uses_gradient, hot=rest.beta < 1)
        return rest.beta * value + (1 - rest.beta) * rest.log_reference(position)

    def cold_part(self, position: Tree, heat: Heat) -> Value:
        """The log density at `beta = 0`."""
        return self.space.point(position)[1] + heat.log_reference(position)


class Rungs(NamedTuple):
    places: Place  # along axis 0, the cold one first
    slopes: Value  # of each place's log density in `beta`
    parity: Value


class Tuning(NamedTuple):
    heat: Heat  # with a `beta` for each rung
    kernels: Tree  # stacked
    fitted: Jumps | None
    rejections: Array  # of swaps, summed over this window's rounds


class Ladder(Sampler):
    def __init__(self, mover: Mover, target: Target, example: Point) -> None:
        self.block = Heated(mover, target)
        self.blocks, self.target, self.example = [self.block], target, example

    def start(self, points: Point, count: int, generator: np.random.Generator, *, scatter: bool) -> tuple[Tree, Tree]:
        cold, space = Block(self.block.mover, self.block.target), self.block.space
        points, (kernel,) = self.prepare([cold], points, count, generator, scatter=scatter, far=True)
        positions = space.position(points, space.uniforms(generator, (count,)))
        values = cold.log_densities(positions, None)
        if isinstance(space, Vectors):
            scales = rough_scales(cold, take_points(points, values.argmax()))
            widths = np.maximum(3 * positions.std(axis=0), 20 * scales)
            heat, ratios = Heat(1.0, positions.mean(axis=0), widths), np.log(widths / scales)
            # For normal targets, swaps are rejected about 0.8 |ratios| times in all; twice as many rungs is best.
            rungs, hottest = (int(np.clip(1.6 * np.linalg.norm(ratios) + 2, 4, 48)), 0.3 * np.exp(-2 * ratios.max()))
        else:
            heat, rungs, hottest = Heat(1.0, None, None), 16, 1e-3
        places, slopes = cold.unvisited(positions, values), values - self.block.cold_part(positions, heat)
        self.zero_counts = self._counts_for(take_points(places, 0), rungs)
        places, slopes = map_leaves(lambda x: np.repeat(x[:, None], rungs, axis=1), (places, slopes))
        fitted = no_jumps_yet(space.size) if isinstance(space, Vectors) else None
        heat = heat._replace(beta=np.geomspace(1, hottest, rungs))
        tuning = Tuning(heat, _stacked([kernel] * rungs), fitted, np.zeros(rungs - 1))
        return Rungs(places, slopes, np.zeros(count, int)), tuning

    def _counts_for(self, place: Place, rungs: int) -> dict[Any, Any]:
        own = {name: np.zeros((rungs, *np.shape(zero))) for name, zero in self.block.zero_counts(place).items()}
        return {"evaluations": 0, "nans": 0, "rejections": np.zeros(rungs - 1)} | own

    def typed(self, point: Point) -> Point:
        return self.block.typed(point)

    @traceable
    def tick(self, walk: Rungs, tuning: Tuning, rng: Stream, tally: Tally) -> tuple[Walk, Value]:
        places, slopes, block = _copied(walk.places), np.copy(walk.slopes), self.block
        _swap(places.position, slopes, tuning.heat.beta, walk.parity, rng, tally)
        if tuning.fitted is not None and tuning.fitted.is_fitted:
            self._jump(places.position, slopes, tuning.fitted, tuning.heat._replace(beta=1.0), rng, tally)
        for k in range(len(slopes)):
            heat = tuning.heat._replace(beta=tuning.heat.beta[k])
            position = _copied(take_points(places.position, k))
            here = block.unvisited(position, block.cold_part(position, heat) + heat.beta * slopes[k])
            moved = block.draw(here, heat, take_points(tuning.kernels, k), rng, tally)
            block.count(moved, tally, k)
            _put(places, k, moved.here)
            slopes[k] = (moved.here.log_density - block.cold_part(moved.here.position, heat)) / heat.beta
        return Rungs(places, slopes, 1 - walk.parity), True

    @traceable
    def _jump(self, positions: Value, slopes: Value, jumps: Jumps, heat: Heat, rng: Stream, tally: Tally) -> None:
        block, (candidate, correction) = self.block, jumps.propose(positions[0], rng)
        value = block.value(candidate, heat, tally)
        if accepts(rng, value - (block.cold_part(positions[0], heat) + slopes[0]) + correction):
            positions[0], slopes[0] = candidate, value - block.cold_part(candidate, heat)

    def point(self, chain: Rungs) -> Point:
        axes = (slice(None),) * np.ndim(chain.parity)
        return self.block.space.point(take_points(chain.places.position, (*axes, 0)))[0]

    def watched(self, window: Rungs) -> Tree:
        return take_points(window.places[:2], np.s_[:, :, 0])

    def _each(self, change: Any, tuning: Tuning) -> Tuning:
        rungs = range(len(tuning.heat.beta))
        return tuning._replace(kernels=_stacked([change(take_points(tuning.kernels, k), k) for k in rungs]))

    def after_round(self, tuning: Tuning, tally: dict[Any, Any]) -> Tuning:
        tuning = self._each(lambda old, k: self.block.after_round(old, tally, k), tuning)
        return tuning._replace(rejections=tuning.rejections + tally["rejections"])

    def after_window(self, tuning: Tuning, window: Rungs, steps: int) -> Tuning:
        def rung(k: int) -> Place:
            places: Place = take_points(window.places, np.s_[:, :, k])
            return places

        tuning = self._each(lambda old, k: self.block.mover.after_window(old, rung(k), steps), tuning)
        barrier = np.concatenate([[0], np.cumsum(tuning.rejections + 0.05 * tuning.rejections.mean() + 1)])
        logs = np.log(tuning.heat.beta)
        beta = np.exp(np.interp(np.linspace(0, barrier[-1], len(logs)), barrier, logs))
        fitted = tuning.fitted and tuning.fitted.refitted(rung(0), window.parity.size / 8)
        return Tuning(tuning.heat._replace(beta=beta), tuning.kernels, fitted, 0 * tuning.rejections)

    def is_ready(self, tuning: Tuning) -> bool:
        return self.block.mover.is_ready(take_points(tuning.kernels, 0))

    def frozen(self, tuning: Tuning) -> Tuning:
        return self._each(lambda old, _: self.block.mover.frozen(old), tuning)

    def after_failure(self, tuning: Tuning) -> None:
        return None

    def describe(self, tuning: Tuning) -> str:
        return f"parallel tempering on {len(tuning.heat.beta)} rungs, by {self.block.mover.name}"

    def cold_counts(self, tally: dict[Any, Any]) -> dict[Any, Any]:
        return {name: total[0] if isinstance(name, tuple) else total for name, total in tally.items()}


@traceable
def _swap(positions: Tree, slopes: Value, betas: Value, parity: Value, rng: Stream, tally: Tally) -> None:
    """Even pairs and odd pairs take turns, so that a replica keeps going the same way until a swap is rejected."""
    chances = np.exp(np.minimum((betas[:-1] - betas[1:]) * (slopes[1:] - slopes[:-1]), 0.0))
    tally.add("rejections", np.where(chances >= 0, 1 - chances, 1.0))
    for k in range(len(betas) - 1):
        if k % 2 == parity and rng.random() < chances[k]:
            lower, upper = (
                _copied(take_points((positions, slopes), k)),
                _copied(take_points((positions, slopes), k + 1)),
            )
            _put((positions, slopes), k, upper)
            _put((positions, slopes), k + 1, lower)


def _copied(tree: Tree) -> Tree:
    return map_leaves(np.copy, tree)


def _put(stack: Tree, k: Value, row: Tree) -> None:
    map_leaves(lambda array, value: array.__setitem__(k, value), stack, row)


def _stacked(trees: list[Tree]) -> Tree:
    return map_leaves(lambda *rows: np.array(rows), *trees)
