"""Families on the integers. Terms in the count alone are grouped, so that NumPy does them for data."""

import numpy as np
from scipy import special

from buffon.compiler.values import Value
from buffon.library.stats.family import Family, flat, positive
from buffon.library.stats.known import times


def _is_whole(n: Value) -> Value:
    return np.floor(n) == n


def _is_count(n: Value) -> Value:
    return (n >= 0) & _is_whole(n)


def _is_chance(p: Value) -> Value:
    return (p >= 0) & (p <= 1)


def _log_choose(n: Value, k: Value) -> Value:
    return special.gammaln(n + 1) - (special.gammaln(k + 1) + special.gammaln(n - k + 1))


def _bernoulli_kernel(k: Value, p: Value) -> Value:
    """One logarithm for each outcome, or two for each chance, whichever is fewer."""
    if np.size(p) < np.size(k):
        return np.where(k == 1, np.log(p), np.log1p(-p)) + flat(k)
    return np.log(np.where(k == 1, p, 1 - p)) + flat(k)


FAMILIES = {
    "bernoulli": Family(
        _bernoulli_kernel, support=lambda p: (0.0, 1.0), valid=_is_chance, cdf=lambda k, p: 1 - p, sf=lambda k, p: p
    ),
    "binom": Family(
        lambda k, n, p: _log_choose(n, k) + times(k, np.log(p)) + times(n - k, np.log1p(-p)),
        support=lambda n, p: (0.0, n),
        valid=lambda n, p: _is_count(n) & _is_chance(p),
        cdf=lambda k, n, p: special.betaincc(k + 1, n - k, p),
        sf=lambda k, n, p: special.betainc(k + 1, n - k, p),
    ),
    "poisson": Family(
        lambda k, mu: times(k, np.log(mu)) - special.gammaln(k + 1),
        lambda mu: -mu,
        support=lambda mu: (0.0, np.inf),
        valid=lambda mu: mu >= 0,
        cdf=lambda k, mu: special.gammaincc(k + 1, mu),
        sf=lambda k, mu: special.gammainc(k + 1, mu),
    ),
    "nbinom": Family(
        lambda k, n, p: special.gammaln(n + k) - special.gammaln(k + 1) + times(k, np.log1p(-p)),
        lambda n, p: n * np.log(p) - special.gammaln(n),
        support=lambda n, p: (0.0, np.inf),
        valid=lambda n, p: positive(n, p) & (p <= 1),
        cdf=lambda k, n, p: special.betainc(n, k + 1, p),
        sf=lambda k, n, p: special.betaincc(n, k + 1, p),
    ),
    "geom": Family(
        lambda k, p: times(k - 1, np.log1p(-p)),
        np.log,
        support=lambda p: (1.0, np.inf),
        valid=lambda p: (p > 0) & (p <= 1),
        logsf=lambda k, p: k * np.log1p(-p),
    ),
    "betabinom": Family(
        lambda k, n, a, b: _log_choose(n, k) + special.betaln(k + a, n - k + b),
        lambda n, a, b: -special.betaln(a, b),
        support=lambda n, a, b: (0.0, n),
        valid=lambda n, a, b: _is_count(n) & positive(a, b),
    ),
    "randint": Family(
        lambda k, low, high: flat(k),
        lambda low, high: -np.log(high - low),
        support=lambda low, high: (low, high - 1),
        valid=lambda low, high: (low < high) & _is_whole(low) & _is_whole(high),
        cdf=lambda k, low, high: (k - low + 1) / (high - low),
    ),
    "hypergeom": Family(
        lambda k, total, good, drawn: _log_choose(good, k) + _log_choose(total - good, drawn - k),
        lambda total, good, drawn: -_log_choose(total, drawn),
        support=lambda total, good, drawn: (np.maximum(drawn - (total - good), 0), np.minimum(good, drawn)),
        valid=lambda total, good, drawn: (
            (total > 0) & _is_whole(total) & _is_count(good) & _is_count(drawn) & (np.maximum(good, drawn) <= total)
        ),
    ),
}
