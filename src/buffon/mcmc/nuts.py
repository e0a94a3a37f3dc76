"""The No-U-Turn sampler (Hoffman and Gelman 2014) in its multinomial form (Betancourt 2017), one leapfrog step a tick.

Where the target is too sharp for the step, as in a funnel's neck, that step alone is done again in halves until its
energy error is small (WALNUTS: Bou-Rabee, Carpenter, Kleppe and Liu, arXiv:2506.18746).

Read `update`: `_refine` turns leapfrog steps into a leaf, and `_grow` adds it to the tree. Momenta are in the
coordinates that the metric whitens, and always point the way that the tree is growing.
"""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value
from buffon.library.loops import writable_copy
from buffon.mcmc import metric
from buffon.mcmc.kernel import Kernel, Mover, Place
from buffon.mcmc.space import Vectors
from buffon.random.stream import Stream
from buffon.runtime.points import Point
from buffon.runtime.settings import Settings, one_of, positive_number, whole_number

_TOLERANCE = 2.0  # on the energy error of one step
_UNSTABLE = 1000.0  # an error that would grow until `logp` overflowed, and then pass for a wall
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
            raise ValueError(f"target_accept must be between 0 and 1; got {self.target_accept!r}. The default is 0.8.")

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        return Hamiltonian(self, Vectors(domains))


class Tuning(NamedTuple):
    step: float
    metric: metric.Metric
    descending: bool  # chains are still falling towards the bulk, where speed counts and balance does not


class Phase(NamedTuple):
    position: Value
    momentum: Value
    force: Value
    energy: Value


class Subtree(NamedTuple):
    first: Value  # momenta
    last: Value
    total: Value


class Stride(NamedTuple):
    """The step that is being taken."""

    length: Value
    parts: Value = 1  # that it is cut into; negative while it is being checked backwards
    parts_left: Value = 1
    outcome: Value = GOING
    tried: Value = 0  # whole steps in this path
    acceptance: Value = 0.0  # summed over those
    ticks: Value = 0


class Growth(NamedTuple):
    start_energy: Value
    log_weight: Value
    new_log_weight: Value = -np.inf  # of the half that is being built
    leaves: Value = 1  # 0 between draws
    depth: Value = 0


class Path(NamedTuple):
    here: Place  # the draw, if the path ended now
    pick: Place  # the candidate from the half that is being built
    near: Phase  # the end that is growing
    far: Phase
    probe: Phase  # the integrator, on its way from `near`
    waiting: Subtree  # row `k` is the finished subtree of `2**k` leaves that awaits its twin, if there is one
    stride: Stride
    growth: Growth


class Hamiltonian(Mover):
    name = "NUTS"
    uses_gradient = explores = True
    window, closing, registers = 8, 12, 1
    space: Vectors

    def __init__(self, kernel: NUTS, space: Vectors) -> None:
        self.kernel, self.space = kernel, space
        self.moves = ~space.is_integer
        self.wants_scales = space.size <= 32  # finding them costs evaluations in proportion to the size

    def begin(self, here: Place) -> Path:
        phase = Phase(here.position, here.gradient, here.gradient, here.log_density)  # it is never read
        waiting = Subtree(*(np.zeros((self.kernel.max_depth + 1, self.space.size)) for _ in range(3)))
        return Path(here, here, phase, phase, phase, waiting, Stride(0.0), Growth(0.0, 0.0, leaves=0))

    def again(self, walk: Path) -> Path:
        return walk._replace(growth=walk.growth._replace(leaves=0))

    def propose(self, walk: Path, tuning: Tuning, rng: Stream) -> tuple[Path, Value]:
        walk = branch(walk.growth.leaves == 0, lambda: self._launch(walk, tuning, rng), lambda: walk)
        step, sets_out = (walk.stride.length / walk.stride.parts, walk.stride.parts_left == abs(walk.stride.parts))
        start = Phase(*(np.where(sets_out, near, probe) for near, probe in zip(walk.near, walk.probe)))
        momentum = start.momentum + 0.5 * step * start.force
        position = start.position + step * metric.velocity(tuning.metric, momentum)
        return walk._replace(probe=walk.probe._replace(momentum=momentum)), position

    def _launch(self, walk: Path, tuning: Tuning, rng: Stream) -> Path:
        """A place whose density is NaN has not been evaluated. A step of length 0 does that."""
        here, momentum = walk.here, rng.standard_normal(self.space.size) * self.moves
        start = _phase(here, momentum, metric.force(tuning.metric, here.gradient), tuning)
        step = tuning.step * (1.0 if self.kernel.step_size else 0.85 + 0.3 * rng.random())  # against resonance
        return walk._replace(
            near=start,
            far=start._replace(momentum=-momentum),
            waiting=_stored(walk.waiting, 0, Subtree(momentum, momentum, momentum)),
            stride=Stride(np.where(np.isnan(here.log_density), 0.0, step)),
            growth=Growth(start.energy, -start.energy),
        )

    def update(self, walk: Path, there: Place, tuning: Tuning, rng: Stream) -> tuple[Path, Value]:
        force, step = metric.force(tuning.metric, there.gradient), walk.stride.length / walk.stride.parts
        probe = _phase(there, walk.probe.momentum + 0.5 * step * force, force, tuning)
        overshoots = branch(tuning.descending, lambda: _overshoots(walk, there), lambda: np.False_)
        energy = np.where(overshoots, np.inf, probe.energy)
        stride, lands = _refine(walk, energy, there.log_density > -np.inf, tuning.descending)
        walk = walk._replace(probe=probe, stride=stride)
        walk = branch(lands, lambda: _land(walk, there, rng), lambda: walk)
        max_depth = np.where(tuning.descending, min(_DESCENT_DEPTH, self.kernel.max_depth), self.kernel.max_depth)
        walk = branch(stride.outcome == LEAF, lambda: _grow(walk, max_depth, rng), lambda: walk)
        walk = _either(step == 0, self.again(walk)._replace(here=there), walk)
        return walk, walk.stride.outcome != GOING

    def counts(self, walk: Path) -> dict[str, Value]:
        stride = walk.stride
        accepted = stride.acceptance / np.maximum(stride.tried, 1)
        return {"accepted": accepted, "walls": stride.outcome == WALL, "divergences": stride.outcome == DIVERGED}

    def stats(self, walk: Path) -> dict[str, Value]:
        return {
            "acceptance_rate": self.counts(walk)["accepted"],
            "diverging": np.equal(walk.stride.outcome, DIVERGED),
            "energy": walk.growth.start_energy,
            "n_steps": walk.stride.ticks,
            "step_size": walk.stride.length,
            "tree_depth": walk.growth.depth,
        }

    def spread(self, scales: Array | None) -> Array:
        return np.where(self.moves, 0.1 if scales is None else scales, 0.0)

    def tuning(self, scales: Array | None) -> Tuning:
        sizes = 1.0 if scales is None or self.kernel.metric == "unit" else scales
        first = metric.diagonal(np.where(self.moves, sizes, 0.0), self.kernel.metric == "auto")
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
        learned = metric.learned(tuning.metric, places.position, places.gradient, descending=descending)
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
        return f"NUTS with a {'unit' if self.kernel.metric == 'unit' else metric.describe(tuning.metric)} metric"


def _phase(place: Place, momentum: Value, force: Value, tuning: Tuning) -> Phase:
    """A descending chain sheds any kinetic energy that is far above the usual, so it picks its path's highest point."""
    most = np.where(tuning.descending, len(momentum) + 10.0, np.inf)
    return Phase(place.position, momentum, force, np.minimum(0.5 * (momentum @ momentum), most) - place.log_density)


def _overshoots(walk: Path, there: Place) -> Value:
    """Whether a path's first step gains far less than its slope promised (Armijo's rule).

    Any leap off a steep wall gains something, even one that takes a noise scale from too small to 1e200.
    """
    here = walk.here
    promised = here.gradient @ (there.position - here.position)
    least = 0.2 * promised - (len(here.position) + 10.0)
    return (walk.growth.leaves == 1) & (least > 0) & (there.log_density - here.log_density < least)


def _either(test: Value, yes: Any, no: Any) -> Any:
    return branch(test, lambda: yes, lambda: no)


@traceable
def _refine(walk: Path, energy: Value, inside: Value, descending: Value) -> tuple[Stride, Value]:
    """Find the fewest parts, a power of 2, in which a step keeps its energy. Also says whether it has just landed.

    The chain stays reversible only if the step back needs as many, so each smaller number is tried backwards.
    """
    (length, parts, parts_left, _, tried, acceptance, ticks), growth = walk.stride, walk.growth
    error, outside = energy - walk.near.energy, ~inside
    if length == 0:
        return Stride(length, outcome=WALL if outside else GOING), np.False_
    if parts_left > 1 and abs(error) < _UNSTABLE:
        return Stride(length, parts, parts_left - 1, GOING, tried, acceptance, ticks + 1), np.False_
    holds = error < (_TOLERANCE if growth.leaves == 1 else _UNSTABLE) if descending else abs(error) < _TOLERANCE
    lands, whole = holds & (parts > 0), parts == 1
    acceptance += np.where(holds & whole, np.exp(np.minimum(growth.start_energy - energy, 0.0)), 0.0)
    if parts < 0:
        outcome, parts = TURNED if holds | outside else GOING if parts < -1 else LEAF, -(-parts >> 1)
    elif holds:
        outcome, parts = LEAF if whole else GOING, -(parts >> 1)
    elif descending:
        outcome, length = (GOING if (growth.leaves == 1) & (ticks < _DESCENT_HALVINGS) else TURNED, 0.5 * length)
    else:
        outcome, parts = WALL if outside else GOING if parts < 2**_MOST_HALVINGS else DIVERGED, parts + parts
    parts = 1 if outcome == LEAF else parts
    return Stride(length, parts, abs(parts), outcome, tried + whole, acceptance, ticks + 1), lands


def _land(walk: Path, there: Place, rng: Stream) -> Path:
    """The probe is the new leaf. It replaces the candidate with its share of the weight of the half so far."""
    log_weight = np.logaddexp(walk.growth.new_log_weight, -walk.probe.energy)
    pick = _either(rng.random() < np.exp(-walk.probe.energy - log_weight), there, walk.pick)
    return walk._replace(near=walk.probe, pick=pick, growth=walk.growth._replace(new_log_weight=log_weight))


def _grow(walk: Path, max_depth: Value, rng: Stream) -> Path:
    """Add the leaf to the tree. A finished half is favoured over the older one, which moves the chain further."""
    start_energy, log_weight, new_log_weight, leaves, depth = walk.growth
    turns_round = rng.random() < 0.5
    waiting, doubled, turned = _joined(walk.waiting, walk.near.momentum, walk.growth, turns_round)
    here = _either(doubled & (rng.random() < np.exp(new_log_weight - log_weight)), walk.pick, walk.here)
    whole = Growth(start_energy, np.logaddexp(log_weight, new_log_weight), -np.inf, leaves + 1, depth + 1)
    growth = _either(doubled, whole, walk.growth._replace(leaves=leaves + 1))
    near, far = _either(doubled & turns_round & ~turned, (walk.far, walk.near), (walk.near, walk.far))
    stride = walk.stride._replace(outcome=np.where(turned | (growth.depth >= max_depth), TURNED, GOING))
    return Path(here, walk.pick, near, far, walk.probe, waiting, stride, growth)


@traceable
def _joined(waiting: Subtree, momentum: Value, growth: Growth, turns_round: Value) -> tuple[Subtree, Value, Value]:
    """Join a leaf to the subtrees that it completes, as the digits of a binary counter carry.

    Also says whether that finished the new half without its turning within itself, and whether anything has turned.
    """
    subtree, doubled, turned = Subtree(momentum, momentum, momentum), np.False_, np.False_
    for level in range(len(waiting.first)):
        if (growth.leaves >> level) & 1 == 0:
            backwards = Subtree(-subtree.last, -subtree.first, -subtree.total)
            kept = [np.where(doubled & turns_round, *pair) for pair in zip(backwards, subtree)]
            waiting = _stored(waiting, level, Subtree(*kept))
            break
        left = Subtree(waiting.first[level], waiting.last[level], waiting.total[level])
        doubled, turned = np.equal(level, growth.depth), _turns(left, subtree)
        subtree = Subtree(np.copy(left.first), momentum, left.total + subtree.total)
        if turned:
            break
    return waiting, doubled, turned


def _stored(waiting: Subtree, level: Value, subtree: Subtree) -> Subtree:
    copies = Subtree(*(writable_copy(rows) for rows in waiting))
    for rows, momenta in zip(copies, subtree):
        rows[level] = momenta
    return copies


def _turns(left: Subtree, right: Subtree) -> Any:
    """Whether the joined subtree turns back, or either half does with the first leaf across the join."""
    spans = (
        (left.total + right.total, left.first, right.last),
        (left.total + right.first, left.first, right.first),
        (right.total + left.last, left.last, right.last),
    )
    return functools.reduce(operator.or_, (total @ end <= 0 for total, *ends in spans for end in ends))


def _is_descending(log_densities: Array, size: int) -> bool:
    """Whether over a quarter of the chains are still gaining more than a normal target's log density varies."""
    half = log_densities.shape[1] // 2
    gains = log_densities[:, half:].mean(axis=1) - log_densities[:, :half].mean(axis=1)
    return bool(np.mean(np.abs(gains) > 3 + 1.5 * np.sqrt(size)) > 0.25)
