"""What a method finds, and the `Estimate` that the user gets from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.values import Value
from buffon.integration.integrand import Integrand
from buffon.integration.tolerance import Goal
from buffon.results.estimate import Estimate
from buffon.runtime.function import route_of
from buffon.runtime.settings import Settings


class Outcome(NamedTuple):
    """Counts are of values, each of which may take two calls."""

    history: Sequence[tuple[int, Array, Array]]  # counts, with the value and its error; the last is the result
    groups: Array  # along axis 0, independent parts of the sum, in any units
    spent: int
    dof: int
    shortfall: float
    cut_by: str | None  # see `runtime.run`
    method: str
    warnings: Sequence[str]
    notes: Sequence[str] = ()
    level: Value = None  # what was taken from logs


def reported(
    outcome: Outcome, integrand: Integrand, goal: Goal, settings: Settings, *, pilot: int, covariance: bool
) -> Estimate:
    counts, values, errors = (np.array(column) for column in zip(*outcome.history))
    if integrand.log:
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = np.where(values > 0, errors / values, np.inf)
            values = np.log(np.maximum(values, 0)) + outcome.level + integrand.log_factor
    matrix = _covariance(outcome.groups, errors[-1]) if covariance else None
    if goal.is_complex:
        values, errors = values[..., 0] + 1j * values[..., 1], np.hypot.reduce(errors, axis=-1)
    n_evals, doubts = (pilot + outcome.spent) * integrand.calls, list(outcome.warnings)
    if outcome.cut_by:
        doubts.append(f"{outcome.cut_by} ended the run after {n_evals:,} calls.")
    elif goal.n is None and outcome.shortfall > 1:
        doubts.append(
            f"max_evals={goal.limit(integrand.compiled):,} ended the run with an error "
            f"{outcome.shortfall:.3g} times the tolerance. Raise max_evals or the tolerance; for a value "
            "near 0, give atol."
        )
    return Estimate(
        values[-1],
        errors[-1],
        n_evals=n_evals,
        reason=route_of(integrand.functions),
        warnings=doubts,
        method=outcome.method + " in antithetic pairs" * integrand.form.antithetic,
        notes=outcome.notes,
        dof=outcome.dof,
        running=((pilot + counts) * integrand.calls, values.real, errors),
        covariance=matrix,
    )


def _covariance(groups: Array, stderr: Array) -> Array:
    """The groups give the correlations, and the diagonal is the square of `stderr`."""
    columns = groups.reshape(len(groups), -1)
    columns = columns - columns.mean(axis=0)
    columns = columns / np.maximum(np.abs(columns).max(axis=0), 1e-300)
    columns /= np.maximum(np.linalg.norm(columns, axis=0), 1e-300)
    correlations = columns.T @ columns
    np.fill_diagonal(correlations, 1)
    return np.asarray(np.multiply.outer(stderr, stderr) * correlations.reshape(np.shape(stderr) * 2))
