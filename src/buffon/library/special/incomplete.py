"""Incomplete gamma and beta functions, and the distribution functions and integrals that they give.

Each works out the smaller tail by a continued fraction: Legendre's for the upper gamma function, that of
DiDonato and Morris (1992) for the beta function, and its limit for the lower gamma function.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from buffon.compiler.control import loop
from buffon.compiler.tracing import Cell
from buffon.compiler.values import Value, fail, is_traced
from buffon.library.formulas import frozen, polynomial, rarely, real, real_function
from buffon.library.special.gamma import betaln, gammaln

special = functools.partial(real_function, "scipy.special")

_MOST_TERMS = 500  # enough for parameters up to about 10⁵ at the mean, and far more in the tails
Terms = Callable[[Value], tuple[Value, Value, Value]]


def _fraction(first: Value, terms: Terms, wanted: Value) -> Value:
    """`1 / (first + a₁ c₁ / (b₁ + a₂ c₂ / (b₂ + ...)))` where `wanted`, by Steed's method.

    `terms(m)` gives a, c and b. `c` may vanish, which ends the fraction but not its derivative: so the test
    for convergence keeps it from zero.
    """
    start = np.where(wanted, 1 / first, 0.0)
    state = Cell((real(start), real(start), real(start), frozen(np.abs(start))))

    def unfinished() -> Value:
        total, _, _, size = state.value
        return size > 1e-16 * np.abs(total)

    def add_term(m: Value) -> Value:
        total, change, ratio, size = state.value
        a, c, b = terms(real(m))
        going = unfinished()  # the other elements stop, before their terms become slow subnormals
        following = np.where(going, 1 / (b + a * c * ratio), 0.0)
        shrink = a * ratio * following
        change = np.where(going, -c * shrink * change, 0.0)
        size = np.where(going, size * frozen(np.abs(shrink) * np.maximum(np.abs(c), 1.0)), 0.0)
        state.set((total + change, change, following, size))
        return np.any(unfinished()) & (m < _MOST_TERMS)

    if is_traced(start):
        loop(np.any(unfinished()), add_term, 1, _MOST_TERMS + 1)
    else:
        all(add_term(m) for m in range(1, _MOST_TERMS + 1))
    fail(unfinished())
    return state.value[0]


def _gamma_tails(a: Value, x: Value) -> tuple[Value, Value]:
    lower = x < a + 0.9

    def terms(m: Value) -> tuple[Value, Value, Value]:
        share = x / (a + (2 * m - 1))
        b = m + m * share + (a + m) * (a - x + (2 * m + 1)) / (a + (2 * m + 1))
        c = np.where(lower, (a + (m - 1)) * share * share, a - m)
        return m, c, np.where(lower, b, x - a + (2 * m + 1))

    inside = (a > 0) & (a < np.inf) & (x > 0) & (x < np.inf)
    first = np.where(lower, a * (a - x + 1) / (a + 1), x - a + 1)
    tail = np.exp(a * np.log(x) - x - gammaln(a)) * _fraction(first, terms, inside)
    tail = np.where(inside, tail, np.where((a >= 0) & (x >= 0) & (a != x), 0.0, np.nan))
    return _both(lower & (a != 0), tail)


def _both(is_lower: Value, tail: Value) -> tuple[Value, Value]:
    return np.where(is_lower, tail, 1 - tail), np.where(is_lower, 1 - tail, tail)


def _beta_tails(a: Value, b: Value, x: Value, y: Value) -> tuple[Value, Value]:
    """`y` is `1 - x`, which the caller may know more precisely."""
    lower = x * (b + 1) < y * (a + 1)
    a, b, x, y = (np.where(lower, one, other) for one, other in ((a, b), (b, a), (x, y), (y, x)))
    gap = a * y - b * x + 1

    def terms(m: Value) -> tuple[Value, Value, Value]:
        share = x / (a + (2 * m - 1))
        denominator = m + m * (b - m) * share + (a + m) * (gap + m * (1 + y)) / (a + (2 * m + 1))
        return m * (a + (m - 1)) * (a + b + (m - 1)) * share * share, b - m, denominator

    valid = (a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (y >= 0)
    inside = valid & (x > 0) & (a > 0) & (b > 0) & (a + b < np.inf)
    logarithm = a * np.where(y < 0.5, np.log1p(-y), np.log(x)) + b * np.where(y < 0.5, np.log(y), np.log1p(-x))
    tail = np.exp(logarithm - betaln(a, b)) * _fraction(a * gap / (a + 1), terms, inside)
    return _both(lower, np.where(inside, tail, np.where(valid, (a == 0) & (x > 0), np.nan)))


gammainc = special("gammainc")(lambda a, x: _gamma_tails(a, x)[0])
gammaincc = special("gammaincc")(lambda a, x: _gamma_tails(a, x)[1])
special("betainc")(lambda a, b, x: _beta_tails(a, b, x, 1 - x)[0])
special("betaincc")(lambda a, b, x: _beta_tails(a, b, x, 1 - x)[1])
special("chdtr")(lambda df, x: gammainc(df / 2, x / 2))
special("chdtrc")(lambda df, x: gammaincc(df / 2, x / 2))
special("pdtr")(lambda k, mean: np.where(k < 0, np.nan, gammaincc(np.floor(k) + 1, mean)))
special("pdtrc")(lambda k, mean: np.where(k < 0, np.nan, gammainc(np.floor(k) + 1, mean)))


@special("stdtr")
def stdtr(df: Value, t: Value) -> Value:
    df = np.minimum(df, 1e25)  # as good as normal
    ratio = t * t / df
    tails, _ = _beta_tails(df / 2, real(0.5), 1 / (1 + ratio), np.where(ratio == np.inf, 1.0, ratio / (1 + ratio)))
    value = np.where(df > 0, np.where(t < 0, tails / 2, 1 - tails / 2), np.nan)
    # Squaring has lost the slope at zero.
    return rarely((ratio < 1e-17) & (t * t < 1e-17) & (df > 0), lambda: 0.5 + t * _peak_of_t(df), value)


def _peak_of_t(df: Value) -> Value:
    return np.exp(-betaln(df / 2, 0.5)) / np.sqrt(df)


def _integral_series(x: Value, count: int) -> Value:
    """The power series of `expi`."""
    series = polynomial(x, [1 / (k * math.factorial(k)) for k in range(1, count)])
    return np.euler_gamma + np.log(np.abs(x)) + x * series


@special("exp1")
def exp1(x: Value) -> Value:
    far = np.exp(-x) * _fraction(x + 1, lambda m: (m, -m, x + (2 * m + 1)), (x > 1.5) & (x < np.inf))
    return np.where(x < 0, np.nan, np.where(x > 1.5, far, -_integral_series(-x, 22)))


@special("expi")
def expi(x: Value) -> Value:
    def asymptotic() -> Value:
        value = np.exp(x) / x * polynomial(1 / x, [float(math.factorial(k)) for k in range(36)])
        return np.where(x == np.inf, x, value)

    return rarely(x > 40, asymptotic, np.where(x < 0, -exp1(-x), _integral_series(x, 110)))
