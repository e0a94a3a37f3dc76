"""The kernel for targets with no gradient: a mixture of three Metropolis-Hastings moves, weighted in warm-up.

Differential evolution steps along the difference of two archived draws (DE-MCz, ter Braak and Vrugt 2008), which suits
curved shapes and jumps between modes. The random walk always works. An independent draw from a fitted mixture crosses
the whole target in one step, when the fit is good. Unlike in DE-MCz the archive is frozen with the rest of the tuning,
so the kept chains are independent of each other, and their diagnostics mean what they say.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value
from buffon.mcmc.covariance import stretched
from buffon.mcmc.jumps import Jumps, no_jumps_yet
from buffon.mcmc.kernel import Kernel, Mover, Place
from buffon.mcmc.random_walk import TunedWalk, step_change
from buffon.mcmc.space import Vectors
from buffon.random.continuous import accepts
from buffon.random.stream import Stream
from buffon.runtime.points import Point
from buffon.runtime.settings import Settings

WALK, DIFFERENCE, FITTED = range(3)
_ARCHIVE = 1024
_LEAST_SHARE = 0.06


@dataclass(frozen=True)
class DifferentialEvolution(Kernel):
    """Differential evolution, a random walk and a fitted independence proposal, mixed as they prove useful."""

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        return Evolver(Vectors(domains))


class Tuning(NamedTuple):
    shares: Array  # of the three moves
    factor: Array  # the walk's
    gain: float  # on differences
    archive: Array
    fitted: Jumps | None
    yardstick: Array  # maps a step to units in which the target is about 1 wide
    progress: Array  # for each move in this window: tries, and squared distance covered


class Move(NamedTuple):
    here: Place
    kind: Value = WALK
    correction: Value = 0.0
    accepted: Value = np.False_
    distance: Value = 0.0


class Evolver(Mover):
    name = "differential evolution with a random walk and a fitted proposal"
    wants_scales = explores = keeps_learning = True
    registers = 2
    space: Vectors

    def __init__(self, space: Vectors) -> None:
        self.space, self.walk = space, TunedWalk(space)
        self.window = 20 + 4 * space.size

    def begin(self, here: Place) -> Move:
        return Move(here)

    @traceable
    def propose(self, walk: Move, tuning: Tuning, rng: Stream) -> tuple[Move, Value]:
        x, choice, correction = walk.here.position, rng.random(), 0.0
        if tuning.fitted is not None and choice < tuning.shares[FITTED]:
            kind = FITTED
            candidate, correction = tuning.fitted.propose(x, rng)
        else:
            kind, step = WALK, stretched(tuning.factor, rng.standard_normal(self.space.size))
            if choice > 1 - tuning.shares[DIFFERENCE]:
                difference = tuning.archive[rng.integers(_ARCHIVE)] - tuning.archive[rng.integers(_ARCHIVE)]
                kind, step = (DIFFERENCE, (1.0 if rng.random() < 0.1 else tuning.gain) * difference + 0.01 * step)
            candidate = x + step
        return Move(walk.here, kind, correction), candidate

    @traceable
    def update(self, walk: Move, there: Place, tuning: Tuning, rng: Stream) -> tuple[Move, Value]:
        if accepts(rng, there.log_density - walk.here.log_density + walk.correction):
            step = stretched(tuning.yardstick, there.position - walk.here.position)
            return Move(there, walk.kind, 0.0, np.True_, np.minimum(np.mean(step**2), 4.0)), True
        return walk, True

    def counts(self, walk: Move) -> dict[str, Value]:
        tried = np.arange(3) == walk.kind
        return {
            "accepted": walk.accepted,
            "tried": tried,
            "taken": tried & walk.accepted,
            "distance": tried * walk.distance,
        }

    def tuning(self, scales: Array | None) -> Tuning:
        factor, size = self.walk.tuning(scales), self.space.size
        archive, gain = np.zeros((_ARCHIVE, size)), 2.38 / np.sqrt(2 * size)
        return Tuning(np.eye(3)[WALK], factor, gain, archive, no_jumps_yet(size), 0 * factor, np.zeros((2, 3)))

    def after_round(self, tuning: Tuning, means: dict[str, Any], trials: int) -> Tuning:
        tries, best = means["tried"] * trials, self.walk.best_acceptance
        walk, difference = (step_change(means["taken"][k] * trials, tries[k], best) for k in (WALK, DIFFERENCE))
        return tuning._replace(
            factor=tuning.factor * (walk if np.abs(tuning.factor).max() * walk < 1e100 else 1),
            gain=min(tuning.gain * difference, 2.0),
            progress=tuning.progress + np.array([tries, means["distance"] * trials]),
        )

    def after_window(self, tuning: Tuning, places: Place, steps: int) -> Tuning:
        (tries, distances), (chains, draws, size) = tuning.progress, places.position.shape
        # A chain forgets where it was once it has covered a squared distance of about 4.
        effective = max(distances.sum() / 4, chains * (1 + 0.3 * steps / size) * (not distances.any()), chains)
        effective = min(effective, chains * draws)
        factor = self.walk.reshaped(tuning.factor, places.position, effective)
        points = places.position[:, draws // 4 :].reshape(-1, size)
        archive = points[np.linspace(0, len(points) - 1, _ARCHIVE).astype(int)]
        fitted = tuning.fitted and tuning.fitted.refitted(places, effective)
        speeds = np.where(tries > 0, distances / np.maximum(tries, 1), 0) if distances.any() else np.ones(3)
        usable = np.array([1, 1, bool(fitted and fitted.is_fitted and not fitted.would_herd(places.position))])
        shares = usable * (_LEAST_SHARE + speeds**2 / np.sum(speeds**2))
        return Tuning(
            shares / shares.sum(), factor, tuning.gain, archive, fitted, _yardstick(factor, points), 0 * tuning.progress
        )

    def after_failure(self, tuning: Tuning) -> Tuning:
        return tuning._replace(shares=np.eye(3)[WALK], factor=tuning.factor / 3)


def _yardstick(factor: Array, points: Array) -> Array:
    rows = np.abs(factor).max(axis=-1) if factor.ndim == 2 else factor
    inverse = np.linalg.pinv(factor / rows[:, None]) / rows if factor.ndim == 2 else 1 / factor
    centred = points - points.mean(axis=0)
    spread = np.sqrt(np.mean((centred @ inverse.T if factor.ndim == 2 else centred * inverse) ** 2))
    return inverse / spread if 0 < spread < np.inf else inverse
