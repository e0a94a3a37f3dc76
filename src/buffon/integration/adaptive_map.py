"""The vegas map: a change of variables along each axis that moves points to where the integrand is large.

Lepage (1978; 2021, arXiv:2009.05112). It departs from the papers in three ways, all for the sake of Sobol
points, which gain from smoothness. The map is a monotone cubic through the bins' edges, not a broken line.
Its slope vanishes at an end where the bins crowd, which tames a singularity there. And a refinement keeps
only what stands out from its own noise.
"""

import functools
from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import INT, Array
from buffon.compiler.indexing import gather
from buffon.compiler.values import Value, cast, elementwise, is_traced

BINS = 128  # a power of two, so that Sobol points share the bins equally
FINE_BINS = 1024  # for large runs of vegas+: a peak's tails waste the end bins, and that is most of its variance
_CROWDING = 1.1  # the ratio of the widths of an end's two bins above which the slope vanishes
_NARROW = 0.02  # an end bin this much narrower than an even one probably holds a singularity
_LEAST_SHARE = 0.1  # of its points that a bin keeps in one refinement
_LEAST_ESS = 40  # the points that a refinement rests on
_POLISHING_ESS = 16  # for each fine bin
_SPOTS = 32
_SPOTS_SHARE = 0.3  # of the points, at most
_BANDS = np.array([1, 4, 8, 16, 32, 64, BINS])  # of frequencies
_LEVELS = np.linspace(0, 1, BINS + 1)


class Map(NamedTuple):
    cubics: Array  # (axis, bin, power of the position within the bin)
    low: Array  # the coordinates nearest to 0 and to 1 that still give a point strictly inside the region
    high: Array

    @property
    def bins(self) -> int:
        return int(self.cubics.shape[1])

    @classmethod
    def through(cls, edges: Array, low: Array, high: Array) -> "Map":
        """Slopes are harmonic means of widths (Fritsch and Butland 1984), which keeps it monotone."""
        widths = np.maximum(np.diff(edges), 0)
        slopes = np.empty_like(edges)
        slopes[:, 1:-1] = 2 * widths[:, :-1] * (widths[:, 1:] / (widths[:, :-1] + widths[:, 1:] + 1e-300))
        last, inner = widths[:, [0, -1]], widths[:, [1, -2]]
        slopes[:, [0, -1]] = np.where(inner > _CROWDING * last, 0, 1.5 * last - 0.5 * inner)
        left, right = slopes[:, :-1].copy(), slopes[:, 1:].copy()
        low_end, high_end = (last < _NARROW / widths.shape[1]).T  # these bins become pure cubes
        left[low_end, 0], right[low_end, 0] = 0, 3 * last[low_end, 0]
        left[high_end, -1], right[high_end, -1] = 3 * last[high_end, 1], 0
        powers = edges[:, :-1], left, 3 * widths - 2 * left - right, left + right - 2 * widths
        return cls(np.stack(powers, axis=-1), low, high)

    def apply(self, cube: Value) -> tuple[Value, Value]:
        """The images of points that lie along the last axis, and the derivative of each coordinate."""
        scaled = cube * self.bins
        whole = np.floor(scaled)
        t, first = scaled - whole, (cast(whole, INT) + self.bins * np.arange(len(self.cubics))) * 4
        a, b, c, d = (
            gather(self.cubics, first + k) if is_traced(first) else self.cubics.take(first + k) for k in range(4)
        )
        fma = functools.partial(elementwise, "fma")
        quadratic = fma(d, t, c)
        linear = fma(quadratic, t, b)
        slope = fma(fma(d, t, quadratic), t, linear)
        return np.minimum(np.maximum(fma(linear, t, a), self.low), self.high), slope * self.bins

    def _bins_of(self, units: Array) -> tuple[Array, Array]:
        """The bins that these images lie in, and their cubics with powers along axis 0."""
        bins = np.array([axis[1:, 0].searchsorted(x, "right") for axis, x in zip(self.cubics, units.T)]).T
        return bins, self.cubics[np.arange(len(self.cubics)), bins].transpose(2, 0, 1).copy()

    def steepest(self, units: Array) -> Array:
        """A quick upper bound on the logs that `inverse` gives, from each slope's Bernstein coefficients."""
        _, b, c, d = self._bins_of(units)[1]
        slopes = b + np.maximum(np.maximum(c, 2 * c + 3 * d), 0)
        return np.asarray(np.log(np.maximum(slopes * self.bins, 1e-300)).sum(axis=1))

    def inverse(self, units: Array) -> tuple[Array, Array]:
        """The points that have these images, by bisection, and the log of the Jacobian at each."""
        bins, (a, b, c, d) = self._bins_of(units)
        t, rise = np.full(units.shape, 0.5), units - a
        for step in 0.5 ** np.arange(2, 15):
            t += np.copysign(step, rise - ((d * t + c) * t + b) * t)
        slopes = ((3 * d * t + 2 * c) * t + b) * self.bins
        return (bins + t) / self.bins, np.log(np.maximum(slopes, 1e-300)).sum(axis=1)

    def singular_ends(self, cubes: Array, values: Array) -> list[tuple[Array, float]]:
        """For each narrow end bin, its part of the mean of `abs(values)`, and their power of growth.

        Adaptation leaves so little in such a bin that its tail may not show among the largest values.
        """
        widths, found = np.stack([self.cubics[:, 1, 0], 1 - self.cubics[:, -1, 0]]), []
        for end, axis in np.argwhere(widths < _NARROW / self.bins):
            distances = np.abs(cubes[:, axis] - end)
            sizes = np.abs(values[distances < 1 / self.bins])
            totals = sizes.reshape(len(sizes), values[0].size).sum(axis=1)
            if np.count_nonzero(totals) >= 4:
                logs = np.log(distances[distances < 1 / self.bins][totals > 0])
                logs -= logs.mean()
                power = -np.sum(logs * np.log(totals[totals > 0])) / np.square(logs).sum()
                found += [(sizes.sum(axis=0) / len(cubes), min(float(power), 1.0))] * bool(power > 0.2)
        return found

    def refined(self, cubes: Array, log_sizes: Array, shares: Array) -> "Map":
        """A better map, from points before this one and the logs of the weighted integrand's sizes.

        `shares` are the points' stratification weights. The two halves of the sample must be independent.
        """
        logs = log_sizes - log_sizes.max()
        knots, below = _with_spots(_cumulative(cubes, logs, shares), cubes, logs)
        return self._evened(knots, below, BINS)

    def polished(self, cubes: Array, log_sizes: Array, shares: Array) -> "Map":
        """Like `refined`, with fine bins, for a sample that `suits_fine_bins`."""
        squares = np.exp(2 * (log_sizes - log_sizes.max())) * shares
        # Means and not sums, since the counts in bins this fine are noisier than the values.
        places = np.multiply(cubes.T, FINE_BINS, out=np.empty(cubes.T.shape, INT), casting="unsafe")
        sums, counts = (np.array([np.bincount(x, w, FINE_BINS) for x in places]) for w in (squares, shares))
        masses = np.sqrt(sums / np.maximum(counts, 1e-300))
        return self._evened(even_edges(len(masses), FINE_BINS), _shares_below(masses), FINE_BINS)

    def _evened(self, knots: Array, below: Array, bins: int) -> "Map":
        """The map that puts the shares `below` of its points below this one's images of `knots`."""
        edges = even_edges(len(knots), bins)
        inner = np.array([np.interp(edges[0, 1:-1], *axis) for axis in zip(below, knots)])
        edges[:, 1:-1] = self.apply(np.minimum(inner.T, 1 - 2.0**-53))[0].T
        return self.through(edges, self.low, self.high)


def suits_fine_bins(log_sizes: Array) -> bool:
    """Whether a sample is large, and its sizes nearly even."""
    wanted, largest = _POLISHING_ESS * FINE_BINS, log_sizes.max()
    return bool(len(log_sizes) >= wanted and largest > -np.inf and _ess(np.exp(2 * (log_sizes - largest))) >= wanted)


def even_edges(dimension: int, bins: int = BINS) -> Array:
    return (np.arange(bins + 1) / bins)[None].repeat(dimension, axis=0)


def _cumulative(cubes: Array, logs: Array, shares: Array) -> Array:
    """For each axis, the share of points that should fall below each edge: Lepage's rule, less its noise."""
    count = np.count_nonzero(logs > -np.inf)
    squares = _tempered(2 * logs, min(_LEAST_ESS, count / 2))
    halves, is_rough = _histograms(cubes, squares * shares), _ess(squares) < 2 * _LEAST_ESS
    return _shares_below(np.sqrt(np.maximum(_blurred(halves) if is_rough else _denoised(halves), 0)))


def _shares_below(masses: Array) -> Array:
    totals = np.zeros((len(masses), masses.shape[1] + 1))
    totals[:, 1:] = np.maximum(masses, _LEAST_SHARE * masses.mean(axis=1, keepdims=True)).cumsum(axis=1)
    return np.asarray(totals / totals[:, -1:])


def _with_spots(below: Array, cubes: Array, logs: Array) -> tuple[Array, Array]:
    """Knots for each axis and the share below each, with a narrow spot at each point that stands out.

    Whole bins would take many refinements to close in on a singularity, or on a needle in a wide bin.
    """
    count, dimension = cubes.shape
    spots = min(_SPOTS, count // 64 + 1)
    top = np.argpartition(logs, -spots)[-spots:]
    squares = np.exp(2 * logs)
    share = _SPOTS_SHARE * (squares[top].sum() / squares.sum() - 0.2) / 0.8
    if share <= 0:
        return even_edges(dimension), below
    top = top[logs[top] > -np.inf]
    centres, weights = cubes[top].T, _tempered(logs[top], len(top) / 4)
    gaps = np.abs(centres[:, :, None] - centres[:, None])
    spacing = count ** (-1 / dimension)
    reach = 2 * np.minimum(np.where(gaps > 0, gaps, 1).min(axis=2), spacing)
    low, high = np.maximum(centres - reach, 0), np.minimum(centres + reach, 1)
    knots = np.sort(np.hstack([even_edges(dimension), low, high]))
    # In several dimensions a point's coordinate says little, unless it lies against an end.
    masses = share * weights / weights.sum() * ((dimension == 1) | (np.abs(centres - 0.5) > 0.5 - 1 / BINS))
    inside = np.clip((knots[:, :, None] - low[:, None]) / (high - low)[:, None], 0, 1)
    bins = np.array([np.interp(axis, _LEVELS, shares) for axis, shares in zip(knots, below)])
    return knots, (1 - masses.sum(axis=1, keepdims=True)) * bins + np.einsum("aks,as->ak", inside, masses)


def _ess(weights: Array) -> float:
    return float(weights.sum() ** 2 / np.square(weights).sum())  # a dot product would wake BLAS's threads


def _tempered(logs: Array, wanted: float) -> Array:
    """`exp(logs)`, to the highest power up to 1 that gives an ESS of `wanted`. The largest log is 0."""
    weights, power = np.exp(logs), 1.0
    while _ess(weights) < wanted:
        rank = max(int(wanted), 1)  # which gives a quick first guess
        power = min(0.7 * power, 8 / max(-np.partition(logs, -rank)[-rank], 1e-300))
        weights = np.exp(power * logs)
    return weights


def _histograms(cubes: Array, weights: Array) -> Array:
    """Shaped (half of the sample, axis, bin)."""
    count, dimension = cubes.shape
    places = np.multiply(cubes.T, BINS, out=np.empty((dimension, count), INT), casting="unsafe")
    places[:, count // 2 :] += BINS
    totals = np.array([np.bincount(axis, weights, 2 * BINS) for axis in places])
    return np.ascontiguousarray(totals.reshape(dimension, 2, BINS).swapaxes(0, 1))


@functools.cache
def _cosines() -> Array:
    """The orthonormal discrete cosine transform, with frequencies along axis 0."""
    waves = np.cos(np.pi / BINS * np.outer(np.arange(BINS), np.arange(BINS) + 0.5))
    return np.asarray(waves / np.linalg.norm(waves, axis=1, keepdims=True))


def _blurred(halves: Array) -> Array:
    gain = np.exp(-0.5 * (np.arange(BINS) / 12) ** 2)
    return np.asarray((halves.sum(axis=0) @ _cosines().T * gain) @ _cosines())


def _denoised(halves: Array) -> Array:
    """Wiener's filter in bands of frequencies, with the difference between the halves as noise."""
    first, second = halves @ _cosines().T
    both = first + second
    power, noise = (np.add.reduceat(np.square(x), _BANDS[:-1], axis=1) for x in (both, first - second))
    both[:, 1:] *= np.maximum(1 - 2 * noise / (power + 1e-300), 0).repeat(np.diff(_BANDS), axis=1)
    return np.asarray(both @ _cosines())
