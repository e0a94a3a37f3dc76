"""The No-U-Turn sampler (Hoffman and Gelman 2014) in its multinomial form (Betancourt 2017), one leapfrog step a tick.

Where the target is too sharp for the step, as in a funnel's neck, that step alone is done again in halves until its
energy error is small (WALNUTS: Bou-Rabee, Carpenter, Kleppe and Liu, arXiv:2506.18746).

Read `update`: `_refine` turns leapfrog steps into a leaf of the tree, and `_grow` adds the leaf. Momenta are in the
coordinates that the metric whitens, and always point the way that the tree is growing.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value
from buffon.mcmc import metric
from buffon.mcmc.kernel import Kernel, Mover, Place
from buffon.mcmc.space import Vectors
from buffon.random.stream import Stream
from buffon.runtime.points import Point
from buffon.runtime.settings import Settings, one_of, positive_number, whole_number

_TOLERANCE = 2.0  # on the energy error of one step
_MOST_HALVINGS = 10
_DESCENT_DEPTH, _DESCENT_HALVINGS = 5, 100

GOING, LEAF, TURNED, WALL, DIVERGED = range(5)


@dataclass(frozen=True)
class NUTS(Kernel):
    """Hamiltonian Monte Carlo that chooses its own path lengths. It needs the gradient of `logp`.

    `step_size` is tuned towards `target_accept` unless it is given. `metric` is learned in warm-up: "auto" adds to a
    diagonal one whichever directions pay, up to a dense one. A path has at most `2**max_depth` steps.
    """

    step_size: float | None = None
    metric: Literal["auto", "diagonal", "unit"] = "auto"
    max_depth: int = 10
    target_accept: float = 0.8

    def __post_init__(self) -> None:
        if self.step_size is not None:
            positive_number("step_size", self.step_size)
        one_of("metric", self.metric, ("auto", "diagonal", "unit"))
        whole_number("max_depth", self.max_depth, most=20)
        if not positive_number("target_accept", self.target_accept) < 1:
            raise ValueError(
                f"target_accept must be between 0 and 1; got {self.target_accept!r}. The default is 0.8."
            )

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        return Hamiltonian(self, Vectors(domains))


class Tuning(NamedTuple):
    step: float
    metric: metric.Metric
    descending: bool  # chains are still falling towards the bulk, where speed counts and balance does not


class Phase(NamedTuple):
    place: Place
    momentum: Value
    force: Value
    energy: Value


class Subtrees(NamedTuple):
    """Row `k` is the finished subtree of `2**k` leaves that is waiting for its twin, if there is one."""

    first: Value  # momenta
    last: Value
    total: Value


class Path(NamedTuple):
    here: Place  # the draw, if the path ended now
    pick: Place  # the candidate from the half that is being built
    near: Phase  # the end that is growing
    far: Phase
    probe: Phase  # the integrator, on its way from `near`
    subtrees: Subtrees
    leaves: Value = 0  # 0 between draws
    log_weight: Value = 0.0
    new_log_weight: Value = 0.0
    energy: Value = 0.0
    step: Value = 0.0
    parts: Value = 1  # that the present step is cut into; negative while it is being checked backwards
    parts_left: Value = 1
    depth: Value = 0
    ticks: Value = 0
    tried: Value = 0  # whole steps
    acceptance: Value = 0.0  # summed over those
    outcome: Value = GOING


class Hamiltonian(Mover):
    name = "NUTS"
    uses_gradient = True
    window, closing, registers = 8, 16, 1
    space: Vectors

    def __init__(self, kernel: NUTS, space: Vectors) -> None:
        self.kernel, self.space = kernel, space
        self.moves = ~space.is_integer
        self.wants_scales = space.size <= 32  # finding them costs evaluations in proportion to the size

    def begin(self, here: Place) -> Path:
        zeros, rows = np.zeros(self.space.size), np.zeros((self.kernel.max_depth + 1, self.space.size))
        phase = Phase(here, zeros, zeros, 0.0)
        return Path(here, here, phase, phase, phase, Subtrees(rows, rows.copy(), rows.copy()))

    def again(self, walk: Path) -> Path:
        return walk._replace(leaves=0)

    @traceable
    def propose(self, walk: Path, tuning: Tuning, rng: Stream) -> tuple[Path, Value]:
        if walk.leaves == 0:
            walk = self._launch(walk, tuning, rng)
        step, probe = walk.step / walk.parts, walk.probe
        momentum = probe.momentum + 0.5 * step * probe.force
        position = probe.place.position + step * metric.velocity(tuning.metric, momentum)
        return walk._replace(probe=probe._replace(momentum=momentum)), position

    @traceable
    def _launch(self, walk: Path, tuning: Tuning, rng: Stream) -> Path:
        """A place whose density is NaN has not been evaluated. A step of length 0 does that."""
        here, momentum = walk.here, rng.standard_normal(self.space.size) * self.moves
        start = _phase(here, momentum, metric.force(tuning.metric, here.gradient))
        subtrees = _stored(walk.subtrees, 0, momentum, momentum, momentum)
        step = tuning.step * (1.0 if self.kernel.step_size else rng.uniform(0.85, 1.15))  # against resonance
        step = 0.0 if np.isnan(here.log_density) else step
        far = start._replace(momentum=-momentum)
        return Path(
            here, walk.pick, start, far, start, subtrees, 1, -start.energy, -np.inf, start.energy, step
        )

    @traceable
    def update(self, walk: Path, there: Place, tuning: Tuning, rng: Stream) -> tuple[Path, Value]:
        force = metric.force(tuning.metric, there.gradient)
        probe = _phase(there, walk.probe.momentum + 0.5 * (walk.step / walk.parts) * force, force)
        walk = walk._replace(probe=probe, ticks=walk.ticks + 1)
        if walk.step == 0:
            return walk._replace(here=there, leaves=0), not there.log_density > -np.inf
        walk = self._refine(walk, tuning.descending)
        if walk.outcome == LEAF:
            walk = self._grow(walk, _DESCENT_DEPTH if tuning.descending else self.kernel.max_depth, rng)
        return walk, walk.outcome != GOING

    @traceable
    def _refine(self, walk: Path, descending: Value) -> Path:
        """Find the fewest parts, a power of 2, in which this step keeps its energy.

        The chain stays reversible only if the step back needs as many, so each smaller number is tried backwards.
        """
        probe, parts = walk.probe, walk.parts
        if walk.parts_left > 1 and np.isfinite(probe.energy):
            return walk._replace(parts_left=walk.parts_left - 1)
        error, outside = probe.energy - walk.near.energy, not probe.place.log_density > -np.inf
        holds = (
            error < (_TOLERANCE if walk.leaves == 1 else 1000.0) if descending else abs(error) < _TOLERANCE
        )
        if parts == 1:
            gain = np.exp(np.minimum(walk.energy - probe.energy, 0.0)) if holds else 0.0
            walk = walk._replace(tried=walk.tried + 1, acceptance=walk.acceptance + gain)
        if parts < 0:
            outcome, parts = TURNED if holds or outside else GOING if parts < -1 else LEAF, -(-parts >> 1)
        elif holds:
            walk = walk._replace(near=probe)
            outcome, parts = GOING if parts > 1 else LEAF, -(parts >> 1)
        elif descending:
            outcome = GOING if walk.leaves == 1 and walk.ticks < _DESCENT_HALVINGS else TURNED
            walk = walk._replace(step=0.5 * walk.step)
        else:
            outcome = WALL if outside else GOING if parts < 2**_MOST_HALVINGS else DIVERGED
            parts = parts + parts
        if not (holds and walk.parts == 1):
            walk = walk._replace(probe=walk.near)
        parts = 1 if outcome == LEAF else parts
        return walk._replace(outcome=outcome, parts=parts, parts_left=abs(parts))

    @traceable
    def _grow(self, walk: Path, max_depth: Value, rng: Stream) -> Path:
        """Add the leaf at `near`. Subtrees join as the digits of a binary counter carry."""
        near, subtrees = walk.near, walk.subtrees
        log_weight = np.logaddexp(walk.new_log_weight, -near.energy)
        pick = near.place if rng.random() < np.exp(-near.energy - log_weight) else walk.pick
        first, total, outcome, height = near.momentum, near.momentum, GOING, 0
        for level in range(walk.depth + 1):
            if not (walk.leaves >> level) & 1:
                break
            left = Subtrees(subtrees.first[level], subtrees.last[level], subtrees.total[level])
            turned = _turns(left, Subtrees(first, near.momentum, total))
            first, total, height = np.copy(left.first), left.total + total, level + 1
            if turned:
                outcome = TURNED
                break
        walk = walk._replace(pick=pick, new_log_weight=log_weight, leaves=walk.leaves + 1, outcome=outcome)
        last = near.momentum
        if height > walk.depth:  # the new half is whole, and has not turned within itself
            walk = self._double(walk, max_depth, rng)
            if rng.random() < 0.5:
                walk = walk._replace(near=walk.far, far=near, probe=walk.far)
                first, last, total = -last, -first, -total
        return walk._replace(subtrees=_stored(subtrees, height, first, last, total))

    @traceable
    def _double(self, walk: Path, max_depth: Value, rng: Stream) -> Path:
        """Favour the new half, which moves the chain further."""
        moves = rng.random() < np.exp(walk.new_log_weight - walk.log_weight)
        return walk._replace(
            here=walk.pick if moves else walk.here,
            log_weight=np.logaddexp(walk.log_weight, walk.new_log_weight),
            new_log_weight=-np.inf,
            depth=walk.depth + 1,
            outcome=TURNED if walk.depth + 1 >= min(max_depth, self.kernel.max_depth) else walk.outcome,
        )

    def counts(self, walk: Path) -> dict[str, Value]:
        return {
            "accepted": walk.acceptance / np.maximum(walk.tried, 1),
            "walls": walk.outcome == WALL,
            "divergences": walk.outcome == DIVERGED,
        }

    def stats(self, walk: Path) -> dict[str, Value]:
        return {
            "acceptance_rate": self.counts(walk)["accepted"],
            "diverging": np.equal(walk.outcome, DIVERGED),
            "energy": walk.energy,
            "n_steps": walk.ticks,
            "step_size": walk.step,
            "tree_depth": walk.depth,
        }

    def spread(self, scales: Array | None) -> Array:
        return np.where(self.moves, 0.1 if scales is None else scales, 0.0)

    def tuning(self, scales: Array | None) -> Tuning:
        unit = scales is None or self.kernel.metric == "unit"
        first = metric.diagonal(
            np.where(self.moves, 1.0 if unit else scales, 0.0), self.kernel.metric == "auto"
        )  # type: ignore[arg-type]
        return Tuning(self.kernel.step_size or 0.5, first, True)

    def after_round(self, tuning: Tuning, means: dict[str, float], trials: int) -> Tuning:
        """On a normal target, steps of size `h` are accepted at about the rate `2 Φ(-c h²)`."""
        if self.kernel.step_size:
            return tuning
        quantile, rate = NormalDist().inv_cdf, min(max(means["accepted"], 1e-3), 0.999)
        change = np.clip(np.sqrt(quantile(self.kernel.target_accept / 2) / quantile(rate / 2)), 0.3, 2.0)
        return tuning._replace(step=min(tuning.step * float(change ** (trials / (trials + 16))), 1e3))

    def after_window(self, tuning: Tuning, places: Place, steps: int) -> Tuning:
        descending = tuning.descending and _is_descending(places.log_density, self.space.size)
        if self.kernel.metric == "unit":
            return tuning._replace(descending=descending)
        learn = metric.from_descent if descending else metric.from_draws
        learned = learn(tuning.metric, places.position, places.gradient)
        # A new metric can change the best step a great deal while chains descend; this is a guess for its first round.
        step = self.kernel.step_size or (max(tuning.step, 0.1) if tuning.descending else tuning.step)
        return Tuning(step, learned, descending)

    def after_failure(self, tuning: Tuning) -> Tuning | None:
        return None if self.kernel.step_size else tuning._replace(step=tuning.step / 3)

    def is_ready(self, tuning: Tuning) -> bool:
        return not tuning.descending

    def frozen(self, tuning: Tuning) -> Tuning:
        return tuning._replace(descending=False)

    def describe(self, tuning: Tuning) -> str:
        return (
            f"NUTS with a {'unit' if self.kernel.metric == 'unit' else metric.describe(tuning.metric)} metric"
        )


def _phase(place: Place, momentum: Value, force: Value) -> Phase:
    return Phase(place, momentum, force, 0.5 * (momentum @ momentum) - place.log_density)


@traceable
def _stored(subtrees: Subtrees, level: Value, *momenta: Value) -> Subtrees:
    copies = Subtrees(*[np.copy(rows) for rows in subtrees])
    for rows, momentum in zip(copies, momenta):
        rows[level] = momentum
    return copies


def _turns(left: Subtrees, right: Subtrees) -> Any:
    """Whether the joined subtree turns back, or either half does with the first leaf across the join."""
    spans = (
        (left.total + right.total, left.first, right.last),
        (left.total + right.first, left.first, right.first),
        (right.total + left.last, left.last, right.last),
    )
    return np.min(np.array([total @ end for total, *ends in spans for end in ends])) <= 0


def _is_descending(log_densities: Array, size: int) -> bool:
    """Whether over a quarter of the chains are still gaining more than a normal target's log density varies."""
    half = log_densities.shape[1] // 2
    gains = log_densities[:, half:].mean(axis=1) - log_densities[:, :half].mean(axis=1)
    return bool(np.mean(np.abs(gains) > 3 + 1.5 * np.sqrt(size)) > 0.25)
