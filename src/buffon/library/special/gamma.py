"""The gamma function and its kin. Ratios go through logarithms, whose size sets their relative error."""

import functools
import math

import numpy as np

from buffon.compiler.graph import INT
from buffon.compiler.indexing import getitem
from buffon.compiler.partials import trigamma
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, cast, elementwise, fail, is_traced
from buffon.library.formulas import rarely, real, real_function, rounded_if

special = functools.partial(real_function, "scipy.special")

gammaln = special("gammaln")(functools.partial(elementwise, "lgamma"))
digamma = special("digamma")(functools.partial(elementwise, "digamma"))
special("loggamma")(lambda x: np.where(x < 0, np.nan, gammaln(x)))

_FACTORIALS = np.array([float(math.factorial(n)) for n in range(171)])


def _is_whole(x: Value) -> Value:
    return np.floor(x) == x


def _sign(x: Value) -> Value:
    """The sign of the gamma function between its poles."""
    return np.where((x < 0) & ~_is_whole(np.floor(x) / 2), -1.0, 1.0)


@special("gammasgn")
def gammasgn(x: Value) -> Value:
    undefined = ((x < 0) & _is_whole(x)) | np.isnan(x)
    return np.where(undefined, np.nan, np.where(x == 0, np.copysign(1.0, x), _sign(x)))


@special("gamma")
def gamma(x: Value) -> Value:
    """Measured from the nearest factorial, so that it is exact at whole numbers."""
    whole = np.where(x > 1, np.minimum(np.rint(x), len(_FACTORIALS)), 1.0)
    index = cast(whole, INT) - 1
    factorial = getitem(_FACTORIALS, index) if is_traced(index) else _FACTORIALS[index]
    small = np.abs(x) < 0.5  # the pole at zero is divided out, since its logarithm would cost digits
    rest = np.exp(gammaln(np.where(small, x + 1, x)) - gammaln(whole))
    return np.where(small, rest / x, gammasgn(x) * factorial * rest)


special("rgamma")(lambda x: _sign(x) * np.exp(-gammaln(x)))


@implements("scipy.special", "factorial")
def factorial(n: Value) -> Value:
    return np.where(real(n) < 0, 0.0, gamma(real(n) + 1))


def _log_rise(x: Value, step: Value) -> Value:
    """`gammaln(x + step) - gammaln(x)`. For a large `x` these cancel, so their series are subtracted."""
    end = x + step

    def by_stirling() -> Value:
        corrections = (1 - 1 / (30 * end * end)) / (12 * end) - (1 - 1 / (30 * x * x)) / (12 * x)
        return (x - 0.5) * np.log1p(step / x) + step * (np.log(end) - 1) + corrections

    return rarely((x > 500) & (end > 500), by_stirling, gammaln(end) - gammaln(x))


@special("betaln")
def betaln(a: Value, b: Value) -> Value:
    small, large = np.minimum(a, b), np.maximum(a, b)
    return np.where((large == np.inf) & (small > 0), -np.inf, gammaln(small) - _log_rise(large, small))


special("beta")(lambda a, b: _sign(a) * _sign(b) * _sign(a + b) * np.exp(betaln(a, b)))


@special("poch")
def poch(x: Value, step: Value) -> Value:
    # Between two poles, the product is that of the same numbers with their signs changed.
    poles = _is_whole(x) & _is_whole(step) & (x <= 0) & (x + step <= 0)
    sign = np.where(poles, np.where(_is_whole(step / 2), 1.0, -1.0), _sign(x) * _sign(x + step))
    value = sign * np.exp(_log_rise(np.where(poles, 1 - x - step, x), step))
    return rounded_if(_is_whole(x) & _is_whole(step) & (step >= 0), value)


@special("binom")
def binom(n: Value, k: Value) -> Value:
    sign = _sign(n + 1) * _sign(k + 1) * _sign(n - k + 1)
    fewer = np.minimum(k, n - k)
    value = sign * np.exp(_log_rise(n - fewer + 1, fewer) - gammaln(fewer + 1))
    return np.where((n < 0) & _is_whole(n), np.nan, rounded_if(_is_whole(n) & _is_whole(k), value))


@implements("scipy.special", "comb")
def comb(N: Value, k: Value, *, repetition: bool = False) -> Value:
    n, k = real(N), real(k)
    if repetition:
        return np.where((k == 0) & (n >= 0), 1.0, comb(n + k - 1, k))
    return np.where((k >= 0) & (k <= n), binom(n, k), 0.0)


@implements("scipy.special", "perm")
def perm(N: Value, k: Value) -> Value:
    n, k = real(N), real(k)
    return np.where((k >= 0) & (k <= n), poch(n - k + 1, k), 0.0)


@implements("scipy.special", "multigammaln")
def multigammaln(a: Value, d: int) -> Value:
    a = real(a)
    fail(a <= (d - 1) / 2)
    terms = gammaln(np.expand_dims(a, -1) - np.array(range(d)) / 2)
    return d * (d - 1) / 4 * math.log(math.pi) + np.sum(terms, axis=-1)


@implements("scipy.special", "polygamma")
def polygamma(n: Value, x: Value) -> Value:
    if is_traced(n) or np.ndim(n) or n not in (0, 1):
        raise Untraceable("polygamma is compiled only for the orders 0 and 1")
    return trigamma(real(x)) if n else digamma(x)
