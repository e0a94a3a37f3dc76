"""Uniform, normal and gamma variates, from which `Stream` makes the other continuous ones."""

import math

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.graph import FLOAT, WORD, Shape
from buffon.compiler.tracing import is_tracing
from buffon.compiler.values import Value, elementwise, reinterpret
from buffon.library.loops import blank, each
from buffon.random.bits import Bits
from buffon.random.looping import by_rejection, either

# √2 sin(πv) / v in v², for |v| <= 1/2, by mpmath.chebyfit; the relative error is under 2e-16.
_SINE = (
    4.442882938158366, -7.308249499995179, 3.606476571448815, -0.8474880241137543,
    0.11617181591508294, -0.010423269190210157, 0.0006590051576402603, -2.988746242341231e-05,
)  # fmt: skip
# log m - (m - 1) log 2 for 1 <= m < 2, by Chebyshev interpolation, and a bound on its error.
_CHORD, _CHORD_ERROR = (-0.787576, 1.394031, -0.711727, 0.105844), 0.0006


def _one_to_two(word: Value) -> Value:
    return reinterpret((word >> 12) | 0x3FF << 52, FLOAT)


def _unit(word: Value) -> Value:
    """On a grid of 2**52 points that avoids both 0 and 1, and is symmetric about 1/2."""
    return _one_to_two(word) - (1 - 2.0**-53)


def uniform(rng: Bits, shape: Shape) -> Value:
    return _unit(rng.bits(shape))


def exponential(rng: Bits, shape: Shape) -> Value:
    return -elementwise("ordinary_log", uniform(rng, shape))


def accepts(rng: Bits, log_chance: Value) -> Value:
    """`log(u) < log_chance` for a uniform `u`. A rough logarithm decides all but about one in a thousand."""
    u = uniform(rng, ())
    word = reinterpret(u, WORD)
    # Read as an integer, a float's bits follow its logarithm by chords. A cubic in the mantissa adds the rest.
    bits, mantissa = reinterpret((word >> 12) | 0x433 << 52, FLOAT), _one_to_two(word << 12)
    rough = elementwise("fma", bits, math.log(2) / 2**40, _CHORD[0] - math.log(2) * (2**12 + 1023))
    rest = elementwise("fma", elementwise("fma", mantissa, _CHORD[3], _CHORD[2]), mantissa, _CHORD[1])
    lead = log_chance - elementwise("fma", rest, mantissa, rough)
    return branch(np.abs(lead) < _CHORD_ERROR, lambda: np.log(u) < log_chance, lambda: lead > 0)


def _sine(v: Value) -> Value:
    """√2 sin(πv) for |v| <= 1/2."""
    square, total = v * v, _SINE[-1]
    for coefficient in _SINE[-2::-1]:
        total = elementwise("fma", total, square, coefficient)
    return v * total


def _polar(first: Value, second: Value) -> tuple[Value, Value]:
    """A radius over √2, and an angle over π that covers the right half of the circle."""
    return np.sqrt(-elementwise("ordinary_log", _unit(first))), _one_to_two(second) - 1.5


def _normal_pair(first: Value, second: Value) -> tuple[Value, Value]:
    radius, angle = _polar(first, second)
    # The angle leaves the lowest bit unused, so that can choose the half of the circle.
    complement = np.copysign(0.5 - np.abs(angle), reinterpret(second << 63, FLOAT))
    return radius * _sine(angle), radius * _sine(complement)


def normal(rng: Bits, shape: Shape) -> Value:
    """Box and Muller (1958). It has no branch, so no lane waits for another. Draws reach 8.57 at most."""
    if not shape:
        radius, angle = _polar(rng.bits(), rng.bits())
        return radius * _sine(angle)
    count = math.prod(shape)
    pairs = blank(((count + 1) // 2, 2), FLOAT)

    def fill(k: Value) -> None:
        pairs[k, 0], pairs[k, 1] = _normal_pair(rng.bits(), rng.bits())

    if is_tracing():
        each(len(pairs), fill)
    else:
        pairs[:, 0], pairs[:, 1] = _normal_pair(*rng.bits(pairs.shape).T)
    return pairs.reshape(-1)[:count].reshape(shape)


def cauchy(rng: Bits, shape: Shape) -> Value:
    angle = uniform(rng, shape) - 0.5
    return _sine(angle) / _sine(0.5 - np.abs(angle))


def truncated_normal(rng: Bits, shape: Shape, low: Value, high: Value) -> Value:
    """Normal candidates for an interval that holds the bulk, and otherwise exponential ones (Robert 1995)."""

    def propose(shape: Shape, low: Value, high: Value, rate: Value, span: Value) -> tuple[Value, Value]:
        def exponential_candidate() -> Value:
            x = low - np.log1p(span * uniform(rng, shape)) / rate
            best = np.minimum(rate, high)
            accepted = (x - best) * (x + best - 2.0 * rate) <= 2.0 * exponential(rng, shape)
            return np.where(accepted, np.minimum(x, high), -np.inf)[()]

        x = either(low < -0.5, lambda: normal(rng, shape), exponential_candidate, shape)
        return (x < low) | (x > high), x

    sign = np.where(-low > high, -1.0, 1.0)[()]
    low, high = np.minimum(sign * low, sign * high), np.maximum(sign * low, sign * high)
    start = np.maximum(low, -0.5)
    rate = start + 2.0 / (start + np.sqrt(start * start + 4.0))
    return sign * by_rejection(propose, shape, (low, high, rate, np.expm1(rate * (low - high))))


def _gamma_from_one(rng: Bits, shape: Shape, a: Value) -> Value:
    """Marsaglia and Tsang (2000), for `a >= 1`: `d (1 + t)³`, where `t` is nearly normal.

    The log of the chance of accepting is `-3d ∫₀ᵗ s³ / (1 + s) ds >= -3d t⁴ / (4 min(1, 1 + t))`. That
    squeeze leaves about `0.03 / d` of candidates in doubt. The paper's leaves 8%, so one in most vectors.
    """

    def propose(shape: Shape, d: Value, c: Value) -> tuple[Value, Value, Value]:
        t, u = c * normal(rng, shape), uniform(rng, shape)
        square = t * t
        return elementwise("fma", u, np.minimum(t, 0.0), u) < 0.75 * d * (square * square), t, u

    def rejects(t: Value, u: Value, d: Value, c: Value) -> Value:
        return (t <= -1.0) | (np.log(1.0 - u) > 3.0 * d * (np.log(1.0 + t) - t * (1.0 - t * (0.5 - t / 3.0))))

    d = a - 1 / 3
    root = 1.0 + by_rejection(propose, shape, (d, 1.0 / np.sqrt(9.0 * d)), rejects)
    return d * (root * root * root)


def _boosted(rng: Bits, shape: Shape, a: Value) -> Value:
    return _gamma_from_one(rng, shape, np.where(a < 1.0, a + 1.0, a)[()])


def _log_shrinkage(rng: Bits, shape: Shape, a: Value) -> Value:
    """A gamma variate of shape `a + 1`, times `u ** (1 / a)`, has shape `a`."""
    return np.where(a < 1.0, np.log(uniform(rng, shape)) / np.maximum(a, 1e-300), 0.0)[()]


def gamma_in_parts(rng: Bits, shape: Shape, a: Value) -> tuple[Value, Value]:
    """`(g, e)` for the variate `g * exp(e)`, which underflows for a tiny `a` though its ratios do not."""
    factor = _boosted(rng, shape, a)
    return factor, branch(np.any(a < 1.0), lambda: _log_shrinkage(rng, shape, a), lambda: np.zeros(shape)[()])


def gamma(rng: Bits, shape: Shape, a: Value) -> Value:
    factor = _boosted(rng, shape, a)
    return branch(np.any(a < 1.0), lambda: factor * np.exp(_log_shrinkage(rng, shape, a)), lambda: factor)


def beta(rng: Bits, shape: Shape, a: Value, b: Value) -> Value:
    (x, x_exponent), (y, y_exponent) = gamma_in_parts(rng, shape, a), gamma_in_parts(rng, shape, b)

    def rescaled() -> tuple[Value, Value]:
        top = np.maximum(x_exponent, y_exponent)
        return x * np.exp(x_exponent - top), y * np.exp(y_exponent - top)

    first, second = branch(np.any(np.minimum(a, b) < 1.0), rescaled, lambda: (x, y))
    return first / (first + second)


def dirichlet(rng: Bits, shape: Shape, alpha: Value) -> Value:
    """`shape` ends with the length of `alpha`."""
    factors, exponents = gamma_in_parts(rng, shape, alpha)
    parts = branch(
        np.any(alpha < 1.0),
        lambda: factors * np.exp(exponents - np.max(exponents, axis=-1, keepdims=True)) * (alpha > 0.0),
        lambda: factors,
    )
    total = np.sum(parts, axis=-1, keepdims=True)
    return parts / np.maximum(total, 1e-300)  # all zeros for an `alpha` of all zeros, as in NumPy
