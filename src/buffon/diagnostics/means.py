"""The mean of long chains and its standard error, in linear time."""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.diagnostics.columns import groups
from buffon.diagnostics.exact import FEWEST_DRAWS
from buffon.diagnostics.mixing import Mixing, rescaled, split

_BATCHES = 2**14  # over all chains
_FEWEST_BATCHES = 64  # in a chain


class Mean(NamedTuple):
    value: Array
    stderr: Array
    dof: Array  # of the standard error


def batch_means(x: Array, length: int) -> Array:
    """Means of `length` consecutive draws of `x`, shaped (chain, draw, quantity). The rest are dropped."""
    count = x.shape[1] // length
    batches = x[:, : count * length].reshape(len(x), count, length, x.shape[2])
    means: Array = np.einsum("cbdq->cbq", batches, dtype=float) / length
    return means


def chain_mean(x: Array) -> Mean:
    """For each quantity of `x`, shaped (chain, draw, quantity).

    Batching only shortens the series: the batches' own autocorrelation is still summed, so they may be
    shorter than the chains' memory. Disagreement between chains widens the error.
    """
    chains, draws, count = x.shape
    length = max(draws // max(_BATCHES // chains, _FEWEST_BATCHES), 1)
    stderr, dof = np.full(count, np.inf), np.ones(count)
    with np.errstate(invalid="ignore", over="ignore"):
        batches = batch_means(x, length) if length > 1 else x
        rest = x[:, batches.shape[1] * length :].sum(axis=(0, 1), dtype=float)
        value = (batches.sum(axis=(0, 1), dtype=float) * length + rest) / (chains * draws)
        for group in groups(np.arange(count if draws >= FEWEST_DRAWS else 0), chains * batches.shape[1]):
            series = np.ascontiguousarray(np.moveaxis(batches[:, :, group], 2, 0), float)
            stderr[group], dof[group] = _error(series, draws / length)
    return Mean(value, stderr, dof)


def _error(series: Array, length: float) -> tuple[Array, Array]:
    scaled, units = rescaled(series)
    mixing, size = Mixing(split(scaled)), series.shape[1] * length
    tau, lags = mixing.time()
    stderr = np.where(mixing.variance == 0, 0.0, units * np.sqrt(mixing.variance * tau / size))
    # A sum over a window of lags is as uncertain as the variance of that many batches.
    return stderr, np.maximum(size / (2 * lags + 1), mixing.chains - 1)
