"""Histograms and quantiles of weighted values, and the target's curve on a histogram's scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array

_MOST_BARS = 100  # for integers
_CURVE_POINTS = 1000


class Histogram(NamedTuple):
    edges: Array
    heights: Array  # the probability in each bin, over its width
    discrete: bool  # whether each bin is one integer

    @property
    def centres(self) -> Array:
        centres: Array = (self.edges[1:] + self.edges[:-1]) / 2
        return centres


def thin_weighted(weights: Array, most: int) -> tuple[Array | slice, Array]:
    """At most `most` points, evenly spaced in cumulative weight, and the weights that they stand for."""
    if len(weights) <= most:
        return slice(None), weights
    total = np.cumsum(weights)
    chosen = np.searchsorted(total, (np.arange(most) + 0.5) * (total[-1] / most))
    return chosen, np.full(most, 1 / most)


def weighted_quantiles(x: Array, weights: Array, levels: list[float]) -> Array:
    quantiles: Array = np.quantile(x.astype(float), levels, weights=weights, method="inverted_cdf")
    return quantiles


def histogram(x: Array, weights: Array, most_bins: int = 80) -> Histogram:
    """For weights that sum to 1. Far tails are left out, or they would squeeze the bulk into one bin."""
    finite = np.isfinite(x)
    if not finite.any():
        raise ValueError("There is nothing to plot: every value of a parameter is NaN or infinite.")
    x, weights = x[finite].astype(float), weights[finite]
    whole = bool((x == np.round(x)).all()) and np.abs(x).max() < 2**50
    chosen, mass = thin_weighted(weights, 2**15)
    low, lower, upper, high = weighted_quantiles(x[chosen], mass, [2e-4, 0.1, 0.9, 1 - 2e-4])
    if upper > lower:
        low, high = max(low, lower - 2 * (upper - lower)), min(high, upper + 2 * (upper - lower))
    count = int(np.clip(2 * (weights @ weights) ** (-1 / 3), 10, most_bins))
    if whole:
        low, high = (x.min(), x.max()) if np.ptp(x) < _MOST_BARS / 2 else (low, high)
        width = 1 if high - low < _MOST_BARS else np.ceil((high - low) / count)
        edges = low - 0.5 + width * np.arange((high - low) // width + 2)
    else:
        pad = 0.0 if high - low > 1e-13 * abs(low) else abs(low) / 100 or 1.0
        edges = np.linspace(low - pad, high + pad, count + 1)
    mass = np.histogram(x, len(edges) - 1, (edges[0], edges[-1]), weights=weights)[0]
    return Histogram(edges, mass / np.diff(edges), whole and edges[1] - edges[0] == 1)


def target_curve(log_density: Callable[[Array], Array], bins: Histogram, x: Array) -> tuple[Array, Array] | None:
    """The target over the histogram of `x`, with the same area. None if it is nowhere positive there."""
    low, high = bins.edges[[0, -1]]
    grid = low + (np.arange(_CURVE_POINTS) + 0.5) * (high - low) / _CURVE_POINTS
    if bins.discrete:
        grid = np.unique(x[(low < x) & (x < high)])  # the user's function may not accept other integers
    elif (x == np.round(x)).all():
        grid = np.unique(np.round(grid))
    logs = np.ravel(log_density(grid))
    logs = np.where(np.isfinite(logs), logs, -np.inf)
    if logs.max() == -np.inf:
        return None
    heights = np.exp(logs - logs.max())
    area = heights.sum() * (1 if bins.discrete else (high - low) / len(grid))
    return grid, heights * (bins.heights @ np.diff(bins.edges)) / area
