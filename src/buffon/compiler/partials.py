"""The derivatives that are too long for a row of `primitives.py`. They work on traced and concrete values."""

from typing import Any

import numpy as np

# B₂, B₄, ..., B₁₆
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
# In place of a root's infinite slope at 0, so that a distance which is always 0, on a kernel's diagonal, adds nothing.
_STEEP = 1e165
TWO_OVER_ROOT_PI = 1.1283791670955126


def share(wins: Any, ties: Any) -> Any:
    """An operand's part in a maximum or minimum."""
    return np.where(wins, 1.0, np.where(ties, 0.5, 0.0))


def of_base(y: Any, base: Any, exponent: Any) -> Any:
    # `exponent * y / base` would save a power, but is wrong where `y` is zero or has overflowed.
    slope = exponent * np.power(base, np.where(np.equal(exponent, 0), 0.0, exponent - 1))
    return np.where(np.equal(base, 0), np.minimum(slope, _STEEP), slope)


def of_root(y: Any, x: Any) -> Any:
    return 0.5 / np.maximum(y, 0.5 / _STEEP)


def of_exponent(y: Any, base: Any, exponent: Any) -> Any:
    return np.where(y == 0, 0.0, y * np.log(np.where(np.equal(base, 0), 1.0, base)))


def of_tanh(y: Any, x: Any) -> Any:
    """`1 - y²` would cancel in the tails."""
    decay = np.exp(-2 * np.abs(x))
    return 4 * decay / np.square(1 + decay)


def of_erfcx(y: Any, x: Any) -> Any:
    """Far out the two terms cancel, and the asymptotic series takes over."""
    z = 0.5 / np.square(np.maximum(x, 50.0))
    series = z * (1 - 3 * z * (1 - 5 * z * (1 - 7 * z * (1 - 9 * z))))
    return np.where(x > 50, -TWO_OVER_ROOT_PI * series, 2 * x * y - TWO_OVER_ROOT_PI)


def of_lgamma(y: Any, x: Any) -> Any:
    from buffon.compiler.values import elementwise  # it imports the table that holds this function

    return elementwise("digamma", x)


def trigamma(x: Any) -> Any:
    """Ten steps of the recurrence and then the asymptotic series, reflected for a negative `x`."""
    negative = np.less(x, 0)
    start = np.where(negative, 1 - x, x)
    inverse, series = 1 / (start + 10), 0.0
    for number in reversed(_BERNOULLI):
        series = (series + number) * (inverse * inverse)
    value = inverse * (1 + inverse / 2 + series) + sum(1 / np.square(start + k) for k in range(9, -1, -1))
    sine = np.sin(np.pi * np.where(negative, x - np.rint(x), 0.5))
    return np.where(negative, np.square(np.pi / sine) - value, value)
