"""From an integrand to an `Estimate`: the choice of method, and the pilot that controls and logs need."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree
from buffon.integration.integrand import Form, Integrand
from buffon.integration.outcome import reported
from buffon.integration.plain import plain_monte_carlo
from buffon.integration.strategy import REPLICATES, by_replicates
from buffon.integration.tolerance import Goal
from buffon.random.bits import Seed, root_key, seed
from buffon.random.sobol import INDEX_BITS, MOST_DIMENSIONS
from buffon.random.stream import Stream
from buffon.results.estimate import Estimate
from buffon.runtime.function import restarting, route_of
from buffon.runtime.lanes import Lanes
from buffon.runtime.outputs import ComplexParts, IsComplex
from buffon.runtime.points import take_points
from buffon.runtime.settings import Settings, one_of

_PILOT = 1024  # values, or a tenth of the budget
_PILOT_PURPOSE = 2**32
_NO_QUANTILES = (
    "needs the quantiles of dist in closed form, as for the normal, lognormal, uniform, exponential or "
    "Weibull distributions, the multivariate normal, and lists and dicts of those"
)


@dataclass(frozen=True)
class Estimator:
    method: str
    goal: Goal
    covariance: bool
    settings: Settings

    def __post_init__(self) -> None:
        one_of("method", self.method, ("auto", "mc", "qmc", "vegas"))
        one_of("covariance", self.covariance, (False, True))

    def estimate(self, build: Callable[[Form], Integrand], form: Form, rng: Seed) -> Estimate:
        key, goal = root_key(rng), self.goal.for_logs() if form.log else self.goal
        try:
            return self._estimate(build(form), goal, key)
        except IsComplex:  # which may show only late, as when the function gives 0 outside its region
            if form.log or form.control_means is not None:
                raise
        return self._estimate(build(replace(form, output=ComplexParts())), replace(goal, is_complex=True), key)

    def _estimate(self, integrand: Integrand, goal: Goal, key: Array) -> Estimate:
        if integrand.factor == 0 or integrand.log_factor == -np.inf:
            zero = integrand.example[..., 0] if goal.is_complex else integrand.example
            value, reason = zero + integrand.log_factor, route_of(integrand.functions)
            return Estimate(value, zero, reason=reason, method="an empty region")
        method = self._chosen(integrand, goal)
        return restarting(lambda: self._run(method, integrand, goal, key))

    def _chosen(self, integrand: Integrand, goal: Goal) -> str:
        obstacle = (
            _NO_QUANTILES
            if not integrand.dimension
            else f"takes up to {MOST_DIMENSIONS:,} dimensions; got {integrand.dimension:,}"
            if integrand.dimension > MOST_DIMENSIONS
            else f"takes up to {REPLICATES << INDEX_BITS:,} points; got n={goal.n:,}"
            if (goal.n or 0) > REPLICATES << INDEX_BITS
            else None
        )
        if obstacle and self.method not in ("auto", "mc"):
            raise ValueError(f"method={self.method!r} {obstacle}. Use method='auto' or 'mc'.")
        if integrand.form.antithetic and not integrand.has_twins:
            raise ValueError(f"antithetic=True {_NO_QUANTILES}. Leave it out, or draw inside `simulate`.")
        return "mc" if obstacle else self.method

    def _run(self, method: str, integrand: Integrand, goal: Goal, key: Array) -> Estimate:
        budget, pilot, level = goal.limit(integrand.compiled) // integrand.calls, 0, None
        if integrand.form.control_means is not None or (integrand.log and method == "mc"):
            pilot = min(_PILOT, max(budget // 10, 2))
        if budget - pilot < 2:
            least = (pilot + 2) * integrand.calls
            raise ValueError(f"these options need at least {least} calls; got {goal.limit(True)}. Allow more.")
        doubts: list[str] = []
        if pilot:
            values = self._pilot(integrand, key, pilot)
            level = integrand.level_for(values)
            integrand.coefficients = None if integrand.log else _regression(values)
            doubts = _control_warnings(values, integrand.form.control_means)
        if method == "mc":
            outcome = plain_monte_carlo(integrand, goal, budget - pilot, level, key, self.settings)
        else:
            outcome = by_replicates(method, integrand, goal, budget - pilot, key, self.settings)
        outcome = outcome._replace(warnings=[*doubts, *outcome.warnings])
        return reported(outcome, integrand, goal, self.settings, pilot=pilot, covariance=self.covariance)

    def _pilot(self, integrand: Integrand, key: Array, count: int) -> Array:
        """Independent values that stay out of the result, so that what is fitted to them cannot bias it."""
        integrand.coefficients, means = None, integrand.form.control_means
        if means is not None and integrand.example.shape != (1 + len(means),):
            raise ValueError(
                f"with {len(means)} control_means, {integrand.function.name} must return {1 + len(means)} "
                f"numbers, (value, *controls); it returned shape {integrand.example.shape}."
            )

        def draw(words: Array, shared: Tree, rows: Rows) -> Tree:
            return integrand.draw(Stream(words))

        drawn = Lanes(draw, threads=self.settings.threads)(seed(key, _PILOT_PURPOSE, np.arange(count)))
        valid = ((drawn[0] if integrand.log else np.abs(drawn[0])) < np.inf).reshape(count, -1).all(axis=1)
        if not valid.all():
            integrand.refuse(*take_points(drawn, np.argmin(valid)))
        return np.asarray(drawn[0])


def _control_warnings(values: Array, means: Array | None) -> list[str]:
    """For each control whose mean in the pilot is too far from the stated one to be chance."""
    if means is None:
        return []
    count, seen = len(values), values[:, 1:].mean(axis=0)
    ranges = np.ptp(values[:, 1:], axis=0)
    varies = ranges > 1e-14 * np.abs(seen)  # a constant is given no coefficient
    squares = np.square((values[:, 1:] - seen) / np.where(varies, ranges, 1.0))
    errors = ranges * np.sqrt(squares.sum(axis=0)) / count
    # A skewed mean strays by more than its error says, and by any amount if a few values carry the variance.
    is_far = np.abs(seen - means) > 5 * errors + 20 * ranges / count
    is_even = squares.sum(axis=0) > 8 * squares.max(axis=0)
    return [
        f"control_means[{k}] is {means[k]:.6g}, but that control averaged {seen[k]:.6g} ± {errors[k]:.2g} in "
        f"{count:,} draws. A wrong mean shifts the value without widening its error: correct it, or leave "
        "the control out."
        for k in np.flatnonzero(varies & is_far & is_even)
    ]


def _regression(values: Array) -> Array:
    """The coefficients of the first column on the others; 0 if the rows are too few to gain by them."""
    centred = values - values.mean(axis=0)
    scales = np.abs(centred).max(axis=0)
    varies = scales > 1e-14 * np.abs(values).max(axis=0)
    if len(values) < 4 * values.shape[1]:
        return np.zeros(values.shape[1] - 1)
    scales = np.where(varies, scales, 1.0)
    scaled = centred / scales * varies
    return np.asarray(np.linalg.lstsq(scaled[:, 1:], scaled[:, 0], rcond=1e-10)[0] * scales[0] / scales[1:])
