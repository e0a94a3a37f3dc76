"""Families on an interval, or whose support depends on their shapes."""

from functools import partial

import numpy as np
from scipy import special

from buffon.compiler.values import Value
from buffon.library.stats.family import LOG_SQRT_2PI, Family, expm1_ratio, flat, log1p_ratio, log_chance
from buffon.library.stats.known import both, select, times

_unit = partial(Family, support=lambda *shapes: (0.0, 1.0))


def _log_normal_mass(a: Value, b: Value) -> Value:
    """The log chance that a standard normal lies between `a` and `b`, worked out in the lower tail."""
    # An end such as (inf - mean) / sd is replaced by a constant, or its derivative would be 0 × ∞.
    a, b = select(a == -np.inf, -np.inf, a), select(b == np.inf, np.inf, b)
    low, high = special.log_ndtr(select(a > 0, -b, a)), special.log_ndtr(select(a > 0, -a, b))
    return high + np.log(-np.expm1(low - high))


def _truncnorm_quantile(below: Value, above: Value, a: Value, b: Value) -> Value:
    """Either tail of the normal at the quantile is a weighted mean of that tail at the ends."""
    lower, upper = (
        np.logaddexp(np.log(above) + special.log_ndtr(sign * a), np.log(below) + special.log_ndtr(sign * b))
        for sign in (1, -1)
    )
    return np.where(lower < upper, 1.0, -1.0) * special.ndtri_exp(np.where(lower < upper, lower, upper))


def _triangle_rises(z: Value, c: Value) -> Value:
    return (z < c) | (c == 1)


def _genextreme_kernel(z: Value, c: Value) -> Value:
    gumbel = log1p_ratio(-c, z)
    return select(both(np.isinf(gumbel), c != 1), -np.inf, -np.exp(-gumbel) - times(1 - c, gumbel))


FAMILIES = {
    "uniform": _unit(flat, cdf=lambda z: z, quantile=lambda below, above: below),
    "beta": _unit(
        lambda z, log_z, a, b: times(a - 1, log_z) + times(b - 1, np.log1p(-z)),
        lambda a, b: -special.betaln(a, b),
        takes_log=True,
        cdf=lambda z, a, b: special.betainc(a, b, z),
        sf=lambda z, a, b: special.betaincc(a, b, z),
    ),
    "powerlaw": _unit(
        lambda z, log_z, a: select(both(z == 0, a < 1), -np.inf, times(a - 1, log_z)),
        np.log,
        takes_log=True,
        logcdf=lambda z, a: a * np.log(z),
        quantile=lambda below, above, a: below ** (1 / a),
    ),
    "triang": _unit(
        lambda z, c: np.log(2 * np.where(_triangle_rises(z, c), z / c, (1 - z) / (1 - c))),
        valid=lambda c: (c >= 0) & (c <= 1),
        cdf=lambda z, c: np.where(_triangle_rises(z, c), z * z / c, (z * (2 - z) - c) / (1 - c)),
        quantile=lambda below, above, c: np.where(below < c, np.sqrt(c * below), 1 - np.sqrt((1 - c) * above)),
    ),
    "loguniform": Family(
        lambda z, log_z, a, b: -log_z,
        lambda a, b: -np.log(np.log(b) - np.log(a)),
        support=lambda a, b: (a, b),
        valid=lambda a, b: (a > 0) & (b > a),
        takes_log=True,
        cdf=lambda z, a, b: (np.log(z) - np.log(a)) / (np.log(b) - np.log(a)),
        quantile=lambda below, above, a, b: np.exp(above * np.log(a) + below * np.log(b)),
    ),
    "truncnorm": Family(
        lambda z, a, b: -0.5 * z * z,
        lambda a, b: -LOG_SQRT_2PI - _log_normal_mass(a, b),
        support=lambda a, b: (a, b),
        valid=lambda a, b: a < b,
        logcdf=lambda z, a, b: _log_normal_mass(a, z) - _log_normal_mass(a, b),
        logsf=lambda z, a, b: _log_normal_mass(z, b) - _log_normal_mass(a, b),
        quantile=_truncnorm_quantile,
    ),
    "truncexpon": Family(
        lambda z, b: -z,
        lambda b: -np.log(-np.expm1(-b)),
        support=lambda b: (0.0, b),
        cdf=lambda z, b: np.expm1(-z) / np.expm1(-b),
        sf=lambda z, b: np.exp(-z) * np.expm1(z - b) / np.expm1(-b),
        quantile=lambda below, above, b: -log_chance(above + below * np.exp(-b), -below * np.expm1(-b)),
    ),
    "genextreme": Family(
        _genextreme_kernel,
        support=lambda c: (select(c < 0, 1 / c, -np.inf), select(c > 0, 1 / c, np.inf)),
        valid=np.isfinite,
        logcdf=lambda z, c: -np.exp(-log1p_ratio(-c, z)),
        quantile=lambda below, above, c: -expm1_ratio(c, np.log(-log_chance(below, above))),
    ),
    "genpareto": Family(
        lambda z, c: -times(1 + c, log1p_ratio(c, z)),
        support=lambda c: (0.0, select(c < 0, -1 / c, np.inf)),
        valid=np.isfinite,
        logsf=lambda z, c: -log1p_ratio(c, z),
        quantile=lambda below, above, c: expm1_ratio(c, -log_chance(above, below)),
    ),
}
FAMILIES["reciprocal"] = FAMILIES["loguniform"]
