"""Families on the whole real line."""

import numpy as np
from scipy import special

from buffon.compiler.values import Value
from buffon.library.stats.family import (
    LOG_2,
    LOG_PI,
    LOG_SQRT_2PI,
    NEARLY_NORMAL,
    SQRT_2,
    Family,
    log_chance,
    log_gamma_excess,
    normal_quantile,
    symmetric,
    underflowing,
)
from buffon.library.stats.known import over, select, times


def _t_kernel(z: Value, df: Value) -> Value:
    df = np.minimum(df, NEARLY_NORMAL)
    return -0.5 * (df + 1) * np.log1p(over(z * z, df))


def _cauchy_kernel(z: Value) -> Value:
    """Past 1e150 the square would overflow, and the 1 no longer counts."""
    huge = np.abs(z) > 1e150
    return select(huge, -2.0, -1.0) * np.log(select(huge, np.abs(z), 1 + z * z))


def _laplace_cdf(z: Value) -> Value:
    tail = 0.5 * np.exp(np.where(z > 0, -z, z))
    return np.where(z > 0, 1 - tail, tail)


def _exponnorm_log_term(z: Value, k: Value) -> Value:
    """The log of `k` times the density, which is also what the tails differ from the normal's by."""
    rate = 1 / k
    return rate * (0.5 * rate - z) + special.log_ndtr(z - rate)


FAMILIES = {
    "norm": Family(
        lambda w: -(w * w),
        lambda: -LOG_SQRT_2PI,
        unit=SQRT_2,
        cdf=special.ndtr,
        sf=lambda z: special.ndtr(-z),
        logcdf=special.log_ndtr,
        logsf=lambda z: special.log_ndtr(-z),
        quantile=normal_quantile,
    ),
    "t": Family(
        _t_kernel,
        lambda df: log_gamma_excess(df / 2) - LOG_SQRT_2PI,
        cdf=lambda z, df: special.stdtr(df, z),
        sf=lambda z, df: special.stdtr(df, -z),
    ),
    "cauchy": Family(
        _cauchy_kernel,
        lambda: -LOG_PI,
        cdf=lambda z: np.arctan2(1.0, -z) / np.pi,
        sf=lambda z: np.arctan2(1.0, z) / np.pi,
        quantile=symmetric(lambda p: np.where(p < 0.25, -1 / np.tan(np.pi * p), np.tan(np.pi * (p - 0.5)))),
    ),
    "laplace": Family(
        lambda z: underflowing(-LOG_2 - np.abs(z)),
        cdf=_laplace_cdf,
        sf=lambda z: _laplace_cdf(-z),
        quantile=symmetric(lambda p: np.log(2 * p)),
    ),
    "logistic": Family(
        lambda z: -np.abs(z) - 2 * np.log1p(np.exp(-np.abs(z))),
        cdf=special.expit,
        sf=lambda z: special.expit(-z),
        logcdf=special.log_expit,
        logsf=lambda z: special.log_expit(-z),
        quantile=lambda below, above: np.log(below / above),
    ),
    "gumbel_r": Family(
        lambda z: -z - np.exp(-z),
        logcdf=lambda z: -np.exp(-z),
        quantile=lambda below, above: -np.log(-log_chance(below, above)),
    ),
    "gumbel_l": Family(
        lambda z: z - np.exp(z),
        logsf=lambda z: -np.exp(z),
        quantile=lambda below, above: np.log(-log_chance(above, below)),
    ),
    "skewnorm": Family(
        lambda z, a: special.log_ndtr(times(a, z)) - 0.5 * z * z, lambda a: LOG_2 - LOG_SQRT_2PI, valid=np.isfinite
    ),
    "exponnorm": Family(
        _exponnorm_log_term,
        lambda k: -np.log(k),
        cdf=lambda z, k: special.ndtr(z) - np.exp(_exponnorm_log_term(z, k)),
        sf=lambda z, k: special.ndtr(-z) + np.exp(_exponnorm_log_term(z, k)),
    ),
    "vonmises": Family(
        lambda z, kappa: -2 * kappa * np.sin(0.5 * z) ** 2,
        lambda kappa: -np.log(2 * np.pi * special.i0e(kappa)),
        valid=lambda kappa: kappa >= 0,
    ),
}
