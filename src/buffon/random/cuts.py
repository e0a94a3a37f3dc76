"""Where to cut a cloud of points in two.

In many dimensions, distances between points are mostly noise, so k-means misses even a wide gap. A histogram
along the right direction shows it at once, and there are a few cheap guesses at that direction.
"""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array

_BINS = 64
_REACH = 4.0  # standard deviations, beyond which points go in the end bins
_PAIRS = 6


class Cut(NamedTuple):
    is_gap: bool  # whether there are clusters on both sides and next to nothing between
    merit: float
    side: Array  # of each point


def best_cut(offsets: Array, masses: Array, whitener: Array, generator: np.random.Generator) -> Cut:
    """`offsets` are centred points as columns; `masses` says how many independent points each is worth."""
    weights = masses / masses.sum()
    views = _views(offsets - (offsets @ weights)[:, None], weights, whitener, generator)
    spreads = np.maximum(np.sqrt((views * views) @ weights), 1e-300)
    views *= (_BINS / (2 * _REACH) / spreads)[:, None]
    bins = np.clip(views + _BINS / 2, 0, _BINS - 1).astype(np.intp)
    places = bins + _BINS * np.arange(len(bins))[:, None]
    counts = np.bincount(places.ravel(), np.tile(masses, len(bins)), _BINS * len(bins)).reshape(-1, _BINS)
    gaps = _gaps(counts)
    merits = gaps if gaps.any() else _gains(counts)
    view, last = np.unravel_index(merits.argmax(), merits.shape)
    return Cut(bool(gaps.any()), float(merits[view, last]), bins[view] > last)


def _views(offsets: Array, weights: Array, whitener: Array, generator: np.random.Generator) -> Array:
    """The points along the coordinates, the principal axes, those of skewness and kurtosis, and chords."""
    if len(offsets) == 1:
        return offsets
    white = whitener @ offsets
    heavy = white * (weights * np.einsum("in,in->n", white, white))
    ends = white[:, generator.integers(len(weights), size=(2, _PAIRS))]
    kurtosis = np.linalg.eigh(heavy @ white.T)[1][:, [0, -1]]
    directions = np.column_stack([heavy.sum(axis=1), kurtosis, ends[:, 0] - ends[:, 1]])
    return np.vstack([offsets, white, directions.T @ white])


def _gaps(counts: Array) -> Array:
    """For each nearly empty bin between peaks, its depth in standard errors; otherwise 0."""
    left = np.maximum.accumulate(counts, axis=1)
    peaks = np.minimum(left, np.maximum.accumulate(counts[:, ::-1], axis=1)[:, ::-1])
    depths = 2 * (np.sqrt(peaks) - np.sqrt(counts))
    empty = counts < 0.05 * peaks
    wide = empty & np.roll(empty, 1, axis=1) & np.roll(empty, -1, axis=1)  # one bin is often empty by chance
    return np.where((empty & (depths > 6.5)) | (wide & (depths > 4)), depths, 0.0)


def _gains(counts: Array) -> Array:
    """The log likelihood gained by two normals that meet after each bin (Kittler and Illingworth 1986)."""
    middles = np.arange(_BINS) - (_BINS - 1) / 2
    left = np.cumsum(counts * middles ** np.arange(3)[:, None, None], axis=2)
    whole = left[:, :, -1:]

    def log_likelihood(moments: Array) -> Array:
        count = np.maximum(moments[0], 1e-9)
        # The floor and the one imagined point keep a thin slice from looking good by chance.
        variance = (np.maximum(moments[2] - moments[1] ** 2 / count, 0) + 16) / count + 0.1
        result: Array = count * (np.log(count) - 0.5 * np.log(variance))
        return result

    gains = log_likelihood(left) + log_likelihood(whole - left) - log_likelihood(whole)
    return np.where(np.minimum(left[0], whole[0] - left[0]) > 0.05 * whole[0], gains, -np.inf)
