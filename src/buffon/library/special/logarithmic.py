"""The logistic function, entropies, and other short formulas in `exp` and `log`."""

import functools

import numpy as np

from buffon.compiler.values import Value
from buffon.library.formulas import negate_if, polynomial, real_function

special = functools.partial(real_function, "scipy.special")

special("log1p")(np.log1p)
special("expm1")(np.expm1)
special("exp2")(np.exp2)
special("cbrt")(np.cbrt)
special("exp10")(lambda x: np.power(10.0, x))
special("cosm1")(lambda x: -2 * np.square(np.sin(x / 2)))
special("log_expit")(lambda x: np.minimum(x, 0.0) - np.log1p(np.exp(-np.abs(x))))
special("softplus")(lambda x: np.logaddexp(0.0, x))


@special("expit")
def expit(x: Value) -> Value:
    """`exp` is never large here, which keeps the derivative of `log(expit(x))` right far to the left."""
    small = np.exp(negate_if(x >= 0, x))
    return np.where(x >= 0, 1.0, small) / (1 + small)


@special("logit")
def logit(p: Value) -> Value:
    return np.where(p < 0.25, np.log(p / (1 - p)), np.log1p((2 * p - 1) / (1 - p)))


def _times(x: Value, y: Value, logarithm: Value) -> Value:
    """Zero where `x` is. Only a logarithm that is not finite is replaced, which keeps the slope in `x`."""
    return x * np.where((x == 0) & ~np.isfinite(logarithm) & ~np.isnan(y), 0.0, logarithm)


special("xlogy")(lambda x, y: _times(x, y, np.log(y)))
special("xlog1py")(lambda x, y: _times(x, y, np.log1p(y)))
special("entr")(lambda x: np.where(x < 0, -np.inf, -_times(x, x, np.log(x))))


@special("rel_entr")
def rel_entr(x: Value, y: Value) -> Value:
    ratio = x / y
    far = np.where((ratio > 1e-300) & (ratio < np.inf), np.log(ratio), np.log(x) - np.log(y))
    value = x * np.where((ratio > 0.5) & (ratio < 2), np.log1p((x - y) / y), far)
    edge = np.where(np.isnan(x) | np.isnan(y), np.nan, np.where((x == 0) & (y >= 0), 0.0, np.inf))
    return np.where((x > 0) & (y > 0), value, edge)


@special("kl_div")
def kl_div(x: Value, y: Value) -> Value:
    return rel_entr(x, y) + np.where((x < 0) | (y <= 0), 0.0, y - x)


@special("exprel")
def exprel(x: Value) -> Value:
    series = polynomial(x, (1, 1 / 2, 1 / 6, 1 / 24, 1 / 120))
    return np.where(np.abs(x) < 1e-3, series, np.expm1(x) / np.where(x == np.inf, 1.0, x))


def _box_cox(logarithm: Value, power: Value) -> Value:
    limit = np.where(power == 0, logarithm, np.expm1(power * logarithm) / power)
    return np.where(np.isinf(logarithm), limit, logarithm * exprel(power * logarithm))


def _log_of_inverse(y: Value, power: Value) -> Value:
    return np.where(power == 0, y - power * y * y / 2, np.log1p(power * y) / power)


special("boxcox")(lambda x, power: _box_cox(np.log(x), power))
special("boxcox1p")(lambda x, power: _box_cox(np.log1p(x), power))
special("inv_boxcox")(lambda y, power: np.exp(_log_of_inverse(y, power)))
special("inv_boxcox1p")(lambda y, power: np.expm1(_log_of_inverse(y, power)))


@special("huber")
def huber(delta: Value, r: Value) -> Value:
    size = np.abs(r)
    return np.where(delta < 0, np.inf, np.where(size <= delta, r * r / 2, delta * (size - delta / 2)))


@special("pseudo_huber")
def pseudo_huber(delta: Value, r: Value) -> Value:
    value = delta * r * (r / (delta + np.hypot(delta, r)))
    return np.where(delta < 0, np.inf, np.where((delta == 0) | (r == 0), 0.0, value))
