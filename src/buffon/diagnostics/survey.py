"""Rank diagnostics for a run of any length, at a bounded cost.

An evenly thinned subset spans the run, so it shows disagreement, drift and slow mixing. Where its draws are
nearly independent it says only that the autocorrelation time is below the stride; windows at finer strides
then measure it.
"""

import math
from dataclasses import dataclass

import numpy as np

from buffon.compiler.graph import Array
from buffon.diagnostics.columns import Columns, groups
from buffon.diagnostics.exact import TAILS
from buffon.diagnostics.mixing import Mixing, count_moves, has_copies, split
from buffon.diagnostics.ranks import doubled_ranks, normal_quantile, score_table

_SHORTEST = 64  # draws of each chain in a subset
_MOST_CHAINS_IN_WINDOW = 16  # fewer, longer windows see longer memory
_FALSE_ALARMS = 1e-4  # for a whole run
_MARGIN = 1.3  # on the limits, because autocorrelation times within short chains come out low
_RHAT_LIMITS = (1.01, 1.1)
_RARE = 24  # a quantity that leaves its usual value less often in the subset cannot be judged
_BUSY = 25  # moves of a typical chain, beside which a chain with none is stuck
_RESOLVED = 3.0  # autocorrelation time, in strides, from which thinning loses under 4% of the information
_WINDOW_TIMES = 8  # autocorrelation times that a window must hold

_FIELDS = np.dtype(
    [(name, float) for name in ("ess_bulk", "ess_tail", "ess_within", "rhat")]
    + [(name, bool) for name in ("judged", "disagrees", "drifts", "stuck", "copied")]
)


def survey(columns: Columns, indices: Array, budget: int) -> Array:
    """A record of `_FIELDS` for each of the sorted `indices`, from about `budget` draws of each."""
    length = max(budget // columns.chains, _SHORTEST)
    sigmas = -float(normal_quantile(_FALSE_ALARMS / (2 * columns.count)))
    surveyor = _Surveyor(columns, length, sigmas)
    return np.concatenate([surveyor.records(group) for group in groups(indices, length * columns.chains)])


class _Series:
    """The mixing of split chains' normal scores, of their distance from the middle, and of their tails."""

    def __init__(self, x: Array) -> None:
        x, size = split(x), x.shape[1] * (x.shape[2] // 2 * 2)
        low, high = (extreme(x, axis=(1, 2), keepdims=True) for extreme in (np.min, np.max))
        at_low, at_high = x == low, x == high
        self.unusual = size - np.maximum(at_low.sum(axis=(1, 2)), at_high.sum(axis=(1, 2)))
        # Every function of a two-valued quantity mixes alike, so those need no sorting.
        self._ranks = None if (at_low | at_high).all() else doubled_ranks(x)
        self.bulk = Mixing(at_high.astype(float) if self._ranks is None else score_table(size)[self._ranks])
        self._size = size

    def bulk_and_folded(self) -> list[Mixing]:
        if self._ranks is None:
            return [self.bulk]
        return [self.bulk, Mixing(score_table(self._size)[2 * np.abs(self._ranks - (self._size - 1))])]

    def times(self) -> Array:
        """Autocorrelation times of the bulk and the slower tail, shaped (2, quantity)."""
        bulk = tail = self.bulk.time().tau
        if self._ranks is not None:
            ends = (Mixing((self._ranks <= 2 * p * (self._size - 1)).astype(float)).time().tau for p in TAILS)
            tail = np.fmax(*ends)
        return np.stack([bulk, np.where(np.isnan(tail), bulk, tail)])


@dataclass(frozen=True)
class _Surveyor:
    columns: Columns
    length: int
    sigmas: float  # that a healthy run will not reach in any quantity

    def records(self, indices: Array) -> Array:
        subset = self.columns.thinned(self.length)
        x = self.columns.take(indices, subset)
        series, moves = _Series(x), count_moves(x)
        found = np.zeros(len(indices), _FIELDS)
        few = min(_RARE, x.shape[2] // 2)
        found["judged"] = judged = series.unusual >= few
        for mixing in series.bulk_and_folded():
            rhat, tau = mixing.rhat(), np.maximum(mixing.time_within, 1)
            found["rhat"] = np.fmax(found["rhat"], rhat)
            found["disagrees"] |= judged & ((rhat > self._rhat_limit(mixing, tau)) | np.isinf(rhat))
            found["drifts"] |= judged & self._drifts(mixing, tau)
        found["stuck"] = (moves.min(axis=1) == 0) & ((moves >= _BUSY).mean(axis=1) >= 0.5)
        found["stuck"] |= judged & (moves.max(axis=1) == 0)
        found["ess_within"] = x[0].size / series.bulk.time_within
        found["copied"] = has_copies(x, moves)
        times = self._whole_times(indices, series.times(), subset.step, judged, x[0].size)
        found["ess_bulk"], found["ess_tail"] = self.columns.chains * self.columns.draws / times
        found["rhat"][found["rhat"] == 0] = np.nan
        return found

    def _rhat_limit(self, mixing: Mixing, tau: Array) -> Array:
        """Healthy chains' means vary as chi-square; its quantile is Wilson and Hilferty's."""
        spread = 2 / (9 * (mixing.chains - 1))
        ratio = (1 - spread + self.sigmas * math.sqrt(spread)) ** 3
        limit: Array = np.sqrt(1 + (_MARGIN * ratio * tau - 1) / mixing.draws).clip(*_RHAT_LIMITS)
        return limit

    def _drifts(self, mixing: Mixing, tau: Array) -> Array:
        """Whether the chains share a shift between their halves, which R-hat is slow to see."""
        shift = (mixing.means[:, 1::2] - mixing.means[:, ::2]).mean(axis=1)
        variance = 4 * mixing.within * tau / (mixing.chains * mixing.draws)
        drifts: Array = shift**2 > _MARGIN * self.sigmas**2 * variance
        return drifts

    def _whole_times(self, indices: Array, thinned: Array, stride: int, judged: Array, size: int) -> Array:
        """Autocorrelation times in draws, from those of a subset of `size` draws in units of its `stride`."""
        times = stride * thinned
        hidden = judged & (thinned < _RESOLVED)
        # Correlation that outlasts a stride counts in full, even if it is too faint for a window to show.
        least = np.where(thinned - 1 > 4 * self.sigmas / math.sqrt(size), stride * (thinned - 1), 0)
        chains = min(self.columns.chains, _MOST_CHAINS_IN_WINDOW)
        length = min(self.length * self.columns.chains // chains, self.columns.draws)
        step = 1
        while step < stride and (pending := hidden.any(axis=0)).any():
            window = slice(max(self.columns.draws - step * length, 0), None, step)
            spaced = slice(None, None, -(-self.columns.chains // chains))
            seen = np.full_like(thinned, np.nan)
            seen[:, pending] = _Series(self.columns.take(indices[pending], window, spaced)).times()
            fits = hidden & (seen <= length / _WINDOW_TIMES)
            times[fits] = np.clip(step * seen, least, times)[fits]
            hidden &= ~fits
            step *= max(length // (4 * _WINDOW_TIMES), 2)
        return times
