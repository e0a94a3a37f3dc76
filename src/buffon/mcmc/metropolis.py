"""Metropolis-Hastings (Metropolis et al. 1953; Hastings 1970), with the user's proposal or an independent one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.program import halt_if
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Value
from buffon.diagnostics.weights import pareto_k
from buffon.mcmc.fractions import untruncated_example
from buffon.mcmc.kernel import Kernel, Mover, Place
from buffon.mcmc.space import Space
from buffon.random.continuous import accepts
from buffon.random.stream import Stream
from buffon.runtime.distributions import as_distribution
from buffon.runtime.function import UserFunction
from buffon.runtime.outputs import Like, LogDensity
from buffon.runtime.points import Point, brief, take_points, widened
from buffon.runtime.settings import Settings


class Step(NamedTuple):
    here: Place
    accepted: Value


class Hastings(Mover):
    """Accepts or rejects what `candidate` gives. A NaN in the ratio rejects."""

    def candidate(self, position: Tree, tuning: Tree, rng: Stream) -> Tree:
        raise NotImplementedError

    def log_ratio(self, here: Place, there: Place) -> Value:
        return there.log_density - here.log_density

    def begin(self, here: Place) -> Step:
        return Step(here, np.False_)

    def counts(self, walk: Step) -> dict[str, Value]:
        return {"accepted": walk.accepted}

    def propose(self, walk: Step, tuning: Tree, rng: Stream) -> tuple[Step, Tree]:
        return walk, self.candidate(walk.here.position, tuning, rng)

    def update(self, walk: Step, there: Place, tuning: Tree, rng: Stream) -> tuple[Step, Value]:
        accepted = accepts(rng, self.log_ratio(walk.here, there))
        return Step(map_leaves(lambda new, old: np.where(accepted, new, old), there, walk.here), accepted), True


@dataclass(frozen=True)
class Metropolis(Kernel):
    """Your own proposal, continuous or discrete.

    `propose(x, rng)` draws a candidate. `log_q(to, given)` is its log density; leave it out if it is symmetric.
    Integers in `init` stay integers if `propose` returns integers, and writes no fractions into them.
    """

    propose: Callable[..., Any]
    log_q: Callable[..., Any] | None = None

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        return _Proposed(self, Space(domains), example, settings.pointwise)


class _Proposed(Hastings):
    name = "Metropolis-Hastings"

    def __init__(self, kernel: Metropolis, space: Space, example: Point, settings: Settings) -> None:
        self.space, example = space, space.typed(example)
        self.draw = UserFunction(kernel.propose, "propose", (example,), Like(example), settings, draws=True)
        self._untruncated = space.typed(untruncated_example(self.draw))
        self.log_q = None
        if kernel.log_q is not None:
            self.log_q = UserFunction(kernel.log_q, "log_q", (example, example), LogDensity(), settings)
        self.functions = [function for function in (self.draw, self.log_q) if function]

    def typed(self, point: Point) -> Point:
        return widened(self.space.typed(point), widened(self._untruncated, self.draw.example))

    def candidate(self, position: Point, tuning: Tree, rng: Stream) -> Point:
        return self.draw(position, rng=rng)

    def log_ratio(self, here: Place, there: Place) -> Value:
        return super().log_ratio(here, there) if self.log_q is None else _corrected(self.log_q, here, there)

    def check(self, points: Point) -> None:
        self.draw.check(points)
        if self.log_q is not None:
            self.log_q.check(points, points)


def _corrected(log_q: Callable[[Point, Point], Value], here: Place, there: Place) -> Value:
    """The Hastings ratio. `log_q` is spared the candidates that are outside the support."""

    def ratio() -> Value:
        backward, forward = log_q(here.position, there.position), log_q(there.position, here.position)
        halt_if(np.logical_not(forward > -np.inf), _impossible_move, (there.position, here.position))
        return (there.log_density - forward) - (here.log_density - backward)

    return branch(there.log_density > -np.inf, ratio, lambda: -np.inf)


def _impossible_move(moves: Tree) -> NoReturn:
    to, given = map(brief, take_points(moves, 0))
    raise ValueError(
        f"propose went from {given} to {to}, where log_q(to, given) is -inf or NaN. "
        "They must describe the same distribution; check the order of log_q's arguments."
    )


def lockstep_warnings(draws: Tree) -> list[str]:
    """`x + rng.normal()` keeps a vector on one line. The chains agree there, so R-hat cannot tell."""
    for array in leaves(draws):
        if array.dtype.kind == "f" and array[0, 0].size > 1:
            steps = np.diff(array[:4, :64], axis=1).reshape(-1, array[0, 0].size)
            if steps.any() and np.all(np.ptp(steps, axis=1) <= 1e-6 * np.abs(steps[:, 0])):
                return [
                    "The proposal moves every coordinate of an array by the same amount, so the chains never "
                    "leave one line. Draw a step for each, as in x + rng.normal(size=x.shape)."
                ]
    return []


@dataclass(frozen=True)
class Independence(Kernel):
    """Candidates from a fixed distribution, which should have tails at least as heavy as the target's."""

    proposal: Any

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        return _Independent(self, Space(domains), example, settings.pointwise)


class _Independent(Hastings):
    name = "independence Metropolis-Hastings"

    def __init__(self, kernel: Independence, space: Space, example: Point, settings: Settings) -> None:
        self.space, self.proposal = space, as_distribution(kernel.proposal, "proposal", settings)
        wanted, drawn = (map_leaves(np.shape, point) for point in (example, self.proposal.example))
        if wanted != drawn:
            raise ValueError(
                f"the proposal draws points of shape {drawn}, but init has shape {wanted}. "
                "For several coordinates give a list or a dict of distributions, or a multivariate one."
            )
        if not all(leaves(map_leaves(np.array_equal, example, self.typed(example)))):
            raise ValueError(
                f"the proposal draws integers, but init is {brief(example)}. "
                "Start at whole numbers, or use a continuous proposal for a continuous target."
            )

    @property
    def functions(self) -> Sequence[Any]:  # type: ignore[override]
        return self.proposal.functions

    def typed(self, point: Point) -> Point:
        return map_leaves(lambda x, drawn: x.astype(drawn.dtype), point, self.proposal.example)

    def candidate(self, position: Point, tuning: Tree, rng: Stream) -> Point:
        return map_leaves(lambda _, drawn: drawn, position, self.proposal.draw(rng))

    def log_ratio(self, here: Place, there: Place) -> Value:
        log_q = self.proposal.log_density(here.position)
        halt_if(log_q == -np.inf, _outside_proposal, here.position)
        return (there.log_density - self.proposal.log_density(there.position)) - (here.log_density - log_q)

    def warnings(self, draws: Point) -> list[str]:
        """A chain stays at a point in proportion to its importance weight, so stays share that tail."""
        array = next((array for array in leaves(draws) if array.dtype.kind == "f"), None)
        if array is None:
            return []
        x = array[:, : 2**18 // len(array) + 1]
        x = x.reshape(*x.shape[:2], -1)[..., 0]
        stays = np.diff(np.flatnonzero(np.diff(x, prepend=np.nan) != 0), append=x.size)
        if len(stays) < 1000 or stays.max() ** 2 < 0.05 * (stays @ stays):
            return []
        untied = stays + np.linspace(0, 1, len(stays))
        message = (
            f"A chain stayed at one point for {stays.max():,} draws, and such stays are heavy-tailed, so "
            "estimates may be biased. Use a proposal with tails at least as heavy as the target's."
        )
        return [message] if pareto_k(np.log(untied)) > 0.5 else []

    def check(self, points: Point) -> None:
        self.proposal.check(points)


def _outside_proposal(points: Point) -> NoReturn:
    raise ValueError(
        f"the proposal has density 0 at {brief(take_points(points, 0))}, where the target does not, so the "
        "chain could never leave. Use a proposal that covers the target's whole support."
    )
