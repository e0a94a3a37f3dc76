"""Chains and importance samples whose properties are known exactly, made without the library."""

import numpy as np
from scipy.signal import lfilter


def ar1(phi, chains, draws, *shape, rng=0):
    """Stationary standard normal chains with lag-one correlation `phi`."""
    noise = np.random.default_rng(rng).standard_normal((chains, draws, *shape))
    noise[:, 1:] *= np.sqrt(1 - phi**2)
    return np.ascontiguousarray(lfilter([1], [1, -phi], noise, axis=1))


def ar1_ess(phi, chains, draws):
    return chains * draws * (1 - phi) / (1 + phi)


def normal_by_importance(n, scale=2.0, shift=0.0, rng=0):
    """Normal(shift, scale) points and their log weights for exp(-x²/2), whose integral is sqrt(2π)."""
    z = np.random.default_rng(rng).standard_normal(n)
    x = shift + scale * z
    return x, (z**2 - x**2) / 2 + np.log(scale * np.sqrt(2 * np.pi))


def assert_covers(intervals, truth, level=0.95):
    """The share of intervals that hold `truth` is `level`, within four binomial standard errors."""
    low, high = np.asarray(intervals)
    share = np.mean((low <= truth) & (truth <= high))
    assert abs(share - level) < 4 * np.sqrt(level * (1 - level) / low.size), f"coverage is {share:.3f}"
