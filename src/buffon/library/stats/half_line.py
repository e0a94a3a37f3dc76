"""Families on the positive numbers, and Pareto's above 1."""

from functools import partial

import numpy as np
from scipy import special

from buffon.compiler.values import Value
from buffon.library.stats.family import (
    LOG_2,
    LOG_PI,
    LOG_SQRT_2PI,
    SQRT_2,
    Family,
    Formula,
    log_chance,
    normal_quantile,
    underflowing,
)
from buffon.library.stats.known import over, times

_half_line = partial(Family, support=lambda *shapes: (0.0, np.inf))
_with_log = partial(_half_line, takes_log=True)


def _hazard(below: Value, above: Value) -> Value:
    """The exponential distribution's quantile."""
    return -log_chance(above, below)


def _like_gamma(kernel: Formula, constant: Formula, to_gamma: Formula) -> Family:
    """A family that `to_gamma` takes to the shape and the value of a gamma variable."""
    return _with_log(
        kernel,
        constant,
        cdf=lambda *args: special.gammainc(*to_gamma(*args)),
        sf=lambda *args: special.gammaincc(*to_gamma(*args)),
    )


def _invgauss_log_tail(z: Value, mu: Value, *, sign: int) -> Value:
    """A sum or difference of two normal tails. Far out their logs cancel, and their ratio is `near / far`."""
    near, far = (z / mu - 1) / np.sqrt(z), (z / mu + 1) / np.sqrt(z)
    first = special.log_ndtr(sign * near)
    ratio = np.exp(2 / mu + special.log_ndtr(-far) - first)
    return first + np.log1p(sign * np.where(-sign * near > 1000, np.abs(near) / far, ratio))


FAMILIES = {
    "expon": _half_line(lambda z: -z, logsf=lambda z: -z, quantile=_hazard),
    "halfnorm": _half_line(
        lambda z: -0.5 * z * z,
        lambda: LOG_2 - LOG_SQRT_2PI,
        cdf=lambda z: special.erf(z / SQRT_2),
        sf=lambda z: 2 * special.ndtr(-z),
        quantile=lambda below, above: -special.ndtri(above / 2),
    ),
    "halfcauchy": _half_line(
        lambda z: -np.log1p(z * z),
        lambda: LOG_2 - LOG_PI,
        cdf=lambda z: 2 / np.pi * np.arctan(z),
        sf=lambda z: 2 / np.pi * np.arctan2(1.0, z),
        quantile=lambda below, above: np.sin(np.pi / 2 * below) / np.sin(np.pi / 2 * above),
    ),
    "lognorm": _with_log(
        lambda z, log_z, s: -(over(log_z, SQRT_2 * s) ** 2) - log_z,
        lambda s: -np.log(s) - LOG_SQRT_2PI,
        excludes_low=True,
        cdf=lambda z, s: special.ndtr(np.log(z) / s),
        sf=lambda z, s: special.ndtr(-np.log(z) / s),
        logcdf=lambda z, s: special.log_ndtr(np.log(z) / s),
        logsf=lambda z, s: special.log_ndtr(-np.log(z) / s),
        quantile=lambda below, above, s: np.exp(s * normal_quantile(below, above)),
    ),
    "gamma": _like_gamma(
        lambda z, log_z, a: times(a - 1, log_z) - z, lambda a: -special.gammaln(a), lambda z, a: (a, z)
    ),
    "chi2": _like_gamma(
        lambda z, log_z, df: times(df / 2 - 1, log_z) - 0.5 * z,
        lambda df: -special.gammaln(df / 2) - LOG_2 / 2 * df,
        lambda z, df: (df / 2, z / 2),
    ),
    "chi": _like_gamma(
        lambda z, log_z, df: times(df - 1, log_z) - 0.5 * z * z,
        lambda df: LOG_2 * (1 - df / 2) - special.gammaln(df / 2),
        lambda z, df: (df / 2, z * z / 2),
    ),
    "maxwell": _like_gamma(
        lambda z, log_z: 2 * log_z - 0.5 * z * z, lambda: LOG_2 - LOG_SQRT_2PI, lambda z: (1.5, z * z / 2)
    ),
    "invgamma": _with_log(
        lambda z, log_z, a: -(a + 1) * log_z - 1 / z,
        lambda a: -special.gammaln(a),
        excludes_low=True,
        cdf=lambda z, a: special.gammaincc(a, 1 / z),
        sf=lambda z, a: special.gammainc(a, 1 / z),
    ),
    "f": _with_log(
        lambda z, log_z, n, d: times(n / 2 - 1, log_z) - (n + d) / 2 * np.log1p(n / d * z),
        lambda n, d: n / 2 * np.log(n / d) - special.betaln(n / 2, d / 2),
        cdf=lambda z, n, d: special.betainc(n / 2, d / 2, n * z / (d + n * z)),
        sf=lambda z, n, d: special.betainc(d / 2, n / 2, d / (d + n * z)),
    ),
    "weibull_min": _with_log(
        lambda z, log_z, c: times(c - 1, log_z) - np.exp(c * log_z),
        np.log,
        logsf=lambda z, c: -(z**c),
        quantile=lambda below, above, c: _hazard(below, above) ** (1 / c),
    ),
    "rayleigh": _with_log(
        lambda z, log_z: log_z - 0.5 * z * z,
        excludes_low=True,
        logsf=lambda z: -0.5 * z * z,
        quantile=lambda below, above: np.sqrt(2 * _hazard(below, above)),
    ),
    "invgauss": _with_log(
        lambda z, log_z, mu: -1.5 * log_z - (over(z, mu) - 1) ** 2 / (2 * z),
        lambda mu: -LOG_SQRT_2PI,
        excludes_low=True,
        logcdf=partial(_invgauss_log_tail, sign=1),
        logsf=partial(_invgauss_log_tail, sign=-1),
    ),
    "lomax": _half_line(
        lambda z, c: -(c + 1) * np.log1p(z),
        np.log,
        logsf=lambda z, c: -c * np.log1p(z),
        quantile=lambda below, above, c: np.expm1(_hazard(below, above) / c),
    ),
    "pareto": _with_log(
        lambda z, log_z, b: underflowing(-(b + 1) * log_z),
        np.log,
        support=lambda b: (1.0, np.inf),
        logsf=lambda z, b: underflowing(-b * np.log(z)),
        quantile=lambda below, above, b: above ** (-1 / b),
    ),
}
