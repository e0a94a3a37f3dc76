"""Bessel functions of orders 0 and 1: series or the trapezium rule near zero, Hankel's expansions beyond."""

import functools
import math

import numpy as np

from buffon.compiler.values import Value
from buffon.library.formulas import negate_if, polynomial, rarely, real_function

_FAR = 20.0  # where Hankel's expansions reach full precision
_ANGLES = np.sin((np.arange(14) + 0.5) * (math.pi / 28))  # sines of the midpoints of a quarter turn
_NODES = np.square((np.arange(26) + 0.5) / 4)  # squares of midpoints a quarter apart


def _hankel(order: int) -> list[float]:
    """The coefficients of the expansions in `1 / x` (DLMF 10.17.1)."""
    ratios = [(4 * order**2 - (2 * k - 1) ** 2) / (8 * k) for k in range(1, 24)]
    return [math.prod(ratios[:k]) for k in range(24)]


def _series_of_i(order: int, x: Value, count: int = 35) -> Value:
    total = polynomial(x * x / 4, [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(count)])
    return total * x / 2 if order else total


def scaled_i(order: int, x: Value) -> Value:
    size = np.abs(x)

    def far() -> Value:
        value = polynomial(-1 / size, _hankel(order)) / (math.sqrt(2 * math.pi) * np.sqrt(size))
        return negate_if(x < 0, value) if order else value

    return rarely(size > _FAR, far, _series_of_i(order, x) * np.exp(-size))


def first_kind(order: int, x: Value) -> Value:
    """Bessel's integral is periodic, so equal steps converge geometrically."""
    size = np.abs(x)

    def far() -> Value:
        even, odd = (polynomial(-1 / (x * x), _hankel(order)[start::2]) for start in (0, 1))
        plus, minus = np.sin(size) + np.cos(size), np.sin(size) - np.cos(size)
        wave = negate_if(x < 0, even * minus + odd / size * plus) if order else even * plus - odd / size * minus
        return wave / (math.sqrt(math.pi) * np.sqrt(size))

    phases = np.expand_dims(x, -1) * _ANGLES
    return rarely(size > _FAR, far, np.mean(np.sin(phases) * _ANGLES if order else np.cos(phases), axis=-1))


def scaled_k(order: int, x: Value) -> Value:
    """Beyond 2, the integral of `exp(-u²) (1 + u² / x)**order / sqrt(2x + u²)` over the real line."""
    wide = np.expand_dims(x, -1)
    heights = np.exp(-_NODES) / math.sqrt(8) / np.sqrt(wide + _NODES / 2)
    far = np.sum(heights * (1 + _NODES / wide) if order else heights, axis=-1)
    harmonic = [sum(1 / j for j in range(1, k + 1)) / math.factorial(k) ** 2 for k in range(14)]
    i0 = _series_of_i(0, x, 14)
    near = polynomial(x * x / 4, harmonic) - (np.log(x) + (np.euler_gamma - math.log(2))) * i0
    if order:  # by the Wronskian
        near = np.where(x == 0, np.inf, (1 / x - _series_of_i(1, x, 14) * near) / i0)
    return np.where(x > 2, far, near * np.exp(x))


_FORMULAS = {
    "i{}e": scaled_i,
    "i{}": lambda order, x: scaled_i(order, x) * np.exp(np.abs(x)),
    "j{}": first_kind,
    "k{}e": scaled_k,
    "k{}": lambda order, x: scaled_k(order, x) * np.exp(-x),
}
for _name, _formula in _FORMULAS.items():
    for _order in (0, 1):
        real_function("scipy.special", _name.format(_order))(functools.partial(_formula, _order))
