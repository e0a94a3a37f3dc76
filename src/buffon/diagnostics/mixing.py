"""R-hat and autocorrelation times, for float arrays shaped (quantity, chain, draw).

Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian Analysis 16(2). A constant quantity gives
NaN.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array

_MOVES_TO_TELL_COPIES = 32  # discrete chains that move less often can be equal by chance


def split(x: Array) -> Array:
    """Each chain as two, so that drift shows as disagreement. An odd chain loses its middle draw."""
    half = x.shape[2] // 2
    if x.shape[2] % 2:
        x = np.delete(x, half, axis=2)
    return x.reshape(len(x), 2 * x.shape[1], half)


def rescaled(x: Array) -> tuple[Array, Array]:
    """`x` with its largest magnitude near 1, so that no power overflows, and the factors that undo that."""
    exponent = np.frexp(np.abs(x).max(axis=(1, 2)))[1].clip(-1000, 1000)
    return x * np.ldexp(1.0, -exponent)[:, None, None], np.ldexp(1.0, exponent)


def count_moves(x: Array) -> Array:
    moves: Array = (x[..., 1:] != x[..., :-1]).sum(axis=-1, dtype=np.int32)
    return moves


def has_copies(x: Array, moves: Array) -> Array:
    """Whether two chains that move hold the very same draws."""
    prints = np.einsum("qcd,d->qc", x - x[:, :1, :1], np.sin(np.arange(1.0, x.shape[2] + 1)))
    prints = np.sort(np.where(moves >= _MOVES_TO_TELL_COPIES, prints, np.nan), axis=1)
    copies: Array = (prints[:, 1:] == prints[:, :-1]).any(axis=1)
    return copies


class Time(NamedTuple):
    tau: Array  # draws for each effective draw
    lags: Array  # how many autocorrelations it sums


class Mixing:
    """The variances within and between chains, from which the rest follows."""

    def __init__(self, x: Array) -> None:
        _, self.chains, self.draws = x.shape
        self._centred = x - x[..., :1]  # first, so that a stuck chain's variance is exactly 0
        offsets = np.einsum("qcd->qc", self._centred) / self.draws
        self._centred -= offsets[..., None]
        self.means = x[..., 0] - x[:, :1, 0] + offsets  # up to a shift
        self._spread = np.einsum("qcd,qcd->q", self._centred, self._centred) / (self.chains * self.draws)
        self.within = self._spread * self.draws / (self.draws - 1)
        self.variance = self._spread + (self.means.var(axis=1, ddof=1) if self.chains > 1 else 0)

    def rhat(self) -> Array:
        with np.errstate(all="ignore"):
            rhat: Array = np.sqrt(self.variance / self.within)
        return rhat

    def time(self) -> Time:
        """The integrated autocorrelation time, which grows when chains disagree."""
        with np.errstate(all="ignore"):
            return self._sum(1 - (self.within[:, None] - self._autocovariances) / self.variance[:, None])

    @functools.cached_property
    def time_within(self) -> Array:
        """The same about each chain's own mean, which does not."""
        with np.errstate(all="ignore"):
            tau: Array = self._sum(self._autocovariances / self._spread[:, None]).tau
        return tau

    def ess(self) -> Array:
        ess: Array = self.chains * self.draws / self.time().tau
        return ess

    @functools.cached_property
    def _autocovariances(self) -> Array:
        size = _fast_length(2 * self.draws)
        parts = np.fft.rfft(self._centred, size).view(float)
        squares = np.einsum("qcf,qcf->qf", parts, parts)
        power = (squares[:, ::2] + squares[:, 1::2]) / (self.chains * self.draws)
        return np.fft.irfft(power, size)[:, : self.draws]

    def _sum(self, rho: Array) -> Time:
        """Geyer's initial monotone sequence."""
        undefined = np.isnan(rho[:, 1])
        rho[:, 0] = 1
        count = max((self.draws - 4) // 2, 0) + 1
        pairs = rho[:, : 2 * count : 2] + rho[:, 1 : 2 * count : 2]
        pairs[:, -1] = 0
        stop = np.argmax(pairs <= 0, axis=1)
        kept = np.minimum.accumulate(pairs[:, : stop.max(initial=0) + 1], axis=1).clip(min=0)
        tau = 2 * kept.sum(axis=1) - 1 + rho[np.arange(len(rho)), 2 * stop].clip(min=0)
        tau = np.maximum(tau, 1 / math.log10(self.chains * self.draws))
        return Time(np.where(undefined, np.nan, tau), 2 * stop)


def _fast_length(least: int) -> int:
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))
