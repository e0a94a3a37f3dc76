"""Means with their errors as a run goes on, for chains and for weighted points."""

import numpy as np

from buffon.compiler.graph import Array
from buffon.diagnostics.means import Mean, batch_means
from buffon.results.estimate import Running

_RUNNING_POINTS = 200


def _checkpoints(count: int) -> Array:
    return np.unique(np.geomspace(min(10, count), count, _RUNNING_POINTS).round().astype(int))


def _sums_up_to(terms: Array, ends: Array) -> Array:
    sums: Array = np.add.reduceat(terms, np.r_[0, ends[:-1]], axis=0, dtype=float).cumsum(axis=0)
    return sums


def running_chain_mean(x: Array, mean: Mean) -> Running:
    """For draws shaped (chain, draw, quantity). The error is the final one, scaled to fewer draws."""
    chains, draws, _ = x.shape
    ends = _checkpoints(draws)
    with np.errstate(invalid="ignore"):
        sums = np.cumsum(
            [batch_means(x[:, a:b], b - a).sum(axis=(0, 1)) * (b - a) for a, b in zip([0, *ends], ends)], axis=0
        )
    return chains * ends, sums / (chains * ends[:, None]), mean.stderr * np.sqrt(draws / ends[:, None])


def weighted_mean(values: Array, weights: Array) -> tuple[Mean, Array]:
    """The self-normalised mean of a vector, and the terms whose sum is its error (the delta method)."""
    anchor = float(values[np.argmax(weights)])  # so that a constant has an error of exactly 0
    terms = np.subtract(values, anchor, dtype=float)
    shift = weights @ terms
    terms -= shift
    terms *= weights
    unit = max(terms.max(), -terms.min()) or 1.0
    squares = (terms / unit) ** 2
    total = squares.sum()
    # Satterthwaite's degrees of freedom: few when a few terms make up the variance.
    dof = 3 * total**2 / (squares @ squares) if total else np.inf
    return Mean(anchor + shift, unit * np.sqrt(total), np.array(dof)), terms


def running_weighted_mean(terms: Array, weights: Array, mean: Mean) -> Running:
    """From what `weighted_mean` gave. NaN until some weight has arrived."""
    ends, unit = _checkpoints(len(weights)), float(mean.stderr) or 1.0
    terms = terms / unit
    mass, total, squares, cross, mass_squares = (
        _sums_up_to(part, ends) for part in (weights, terms, terms**2, terms * weights, weights**2)
    )
    with np.errstate(all="ignore"):
        shift = total / mass
        error = np.sqrt((squares - 2 * shift * cross + shift**2 * mass_squares).clip(min=0)) / mass
    return ends, mean.value + unit * shift, unit * error


def running_mean_weight(weights: Array) -> Running:
    """The mean of weights that sum to 1, as a multiple of its final value."""
    ends, excess = _checkpoints(len(weights)), weights * len(weights) - 1
    shift = _sums_up_to(excess, ends) / ends
    with np.errstate(all="ignore"):
        variance = (_sums_up_to(excess**2, ends) / ends - shift**2).clip(min=0) / (ends - 1)
    return ends, (1 + shift).clip(min=0), np.where(ends > 1, np.sqrt(variance), np.inf)
