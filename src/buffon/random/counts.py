"""Poisson, binomial and multinomial variates, in a time that does not grow with their means."""

import math
from collections.abc import Callable

import numpy as np

from buffon.compiler.graph import FLOAT, INT, Shape
from buffon.compiler.values import Value, cast
from buffon.library.loops import blank, each
from buffon.random.bits import Bits
from buffon.random.continuous import uniform
from buffon.random.looping import by_rejection, either, item, while_loop

_LARGE_MEAN = 10.0  # Hörmann's constants hold from here on

# What Stirling's formula for log Γ(z) leaves out, at z = 1, 2, ...; beyond, three terms are good to 2e-12.
_STIRLING_ERRORS = np.array(
    [math.lgamma(z) - (z - 0.5) * math.log(z) + z - 0.5 * math.log(2 * math.pi) for z in range(1, 17)]
)


def _log_poisson(k: Value, mean: Value) -> Value:
    """`log(√(2π mean) P(k))` for Poisson's `P`, without the cancellation in `k log(mean) - log k!`."""
    z, known = k + 1.0, len(_STIRLING_ERRORS)
    inverse, small = 1.0 / z, (k >= 0.0) & (k < known)
    series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse * (1 / 1260)))
    error = np.where(small, item(_STIRLING_ERRORS, cast(np.where(small, k, 0.0), INT)), series)
    return (z - mean) - (k + 0.5) * np.log1p((z - mean) / mean) - error


def _by_search(rng: Bits, shape: Shape, first: Value, ratio: Callable[[Value], Value]) -> Value:
    """Inversion from 0 upwards, given `first = P(0)` and `ratio(k) = P(k) / P(k - 1)`."""

    def step(count: Value, k: Value, chance: Value, rest: Value) -> tuple[Value, ...]:
        chance = chance * ratio(k)
        # Rounding can leave a sliver of `rest` after the last chance that matters.
        further = (rest > 0.0) & (chance > 1e-20)
        rest = rest - chance
        return np.any(further & (rest > 0.0)), count + further, k + 1.0, chance, rest

    rest = uniform(rng, shape) - first
    start = np.zeros(shape)[()], np.float64(1.0), np.broadcast_to(first, shape)[()], rest
    return while_loop(np.any(rest > 0.0), step, *start)[0]


def _transformed(rng: Bits, shape: Shape, a: Value, b: Value, centre: Value) -> tuple[Value, Value]:
    """Hörmann's (1993) candidate, and a uniform height under its hat.

    His squeezes are left out: they would seldom pass in every lane.
    """
    u = uniform(rng, shape) - 0.5
    inverse = 1.0 / (0.5 - np.abs(u))
    return np.floor((2.0 * a * inverse + b) * u + centre), uniform(rng, shape) / (a * inverse * inverse + b)


def _large_poisson(rng: Bits, shape: Shape, mean: Value) -> Value:
    """Hörmann's PTRS."""

    def propose(shape: Shape, mean: Value, b: Value, scale: Value) -> tuple[Value, Value]:
        k, height = _transformed(rng, shape, 0.02483 * b - 0.059, b, mean + 0.43)
        return (k < 0.0) | (np.log(height * scale) > _log_poisson(k, mean)), k

    root = np.sqrt(mean)
    b = 0.931 + 2.53 * root
    # The published hat dips up to 0.6% below the chances at some means, so it is raised by 1%.
    scale = 1.01 * (1.1239 + 1.1328 / (b - 3.4)) * math.sqrt(2 * math.pi) * root
    return by_rejection(propose, shape, (mean, b, scale))


def poisson(rng: Bits, shape: Shape, mean: Value) -> Value:
    large = mean >= _LARGE_MEAN
    small_mean = np.where(large, 0.0, mean)[()]
    counts = either(
        large,
        lambda: _large_poisson(rng, shape, np.where(large, mean, 1e4)[()]),
        lambda: _by_search(rng, shape, np.exp(-small_mean), lambda k: small_mean * (1.0 / k)),
        shape,
    )
    return cast(counts, INT)


def _large_binomial(rng: Bits, shape: Shape, n: Value, p: Value) -> Value:
    """Hörmann's BTRS, for `p <= 1/2`."""

    def log_chance(k: Value, n: Value, p: Value) -> Value:  # two Poisson counts, given their sum
        return _log_poisson(k, n * p) + _log_poisson(n - k, n - n * p)

    def propose(shape: Shape, n: Value, p: Value, b: Value, scale: Value, peak: Value) -> tuple[Value, Value]:
        k, height = _transformed(rng, shape, 0.0248 * b + 0.01 * p - 0.0873, b, n * p + 0.5)
        return (k < 0.0) | (k > n) | (np.log(height * scale) > log_chance(k, n, p) - peak), k

    spread = np.sqrt(n * p * (1.0 - p))
    b, peak = 1.15 + 2.53 * spread, log_chance(np.floor((n + 1.0) * p), n, p)
    return by_rejection(propose, shape, (n, p, b, (2.83 + 5.1 / b) * spread, peak))


def binomial(rng: Bits, shape: Shape, n: Value, p: Value) -> Value:
    trials, rarer = cast(n, FLOAT), np.minimum(p, 1.0 - p)
    large = trials * rarer >= _LARGE_MEAN

    def by_search() -> Value:
        p = np.where(large, 0.0, rarer)[()]
        odds = p / (1.0 - p)
        return _by_search(rng, shape, np.exp(trials * np.log1p(-p)), lambda k: (trials + 1.0 - k) * odds * (1.0 / k))

    def by_hat() -> Value:
        return _large_binomial(rng, shape, np.where(large, trials, 1e5)[()], np.where(large, rarer, 0.5)[()])

    count = cast(either(large, by_hat, by_search, shape), INT)
    return np.where(p > 0.5, n - count, count)[()]


def multinomial(rng: Bits, shape: Shape, n: Value, p: Value) -> Value:
    """Counts shaped `(*shape, categories)`, each binomial given those before it. The last takes the rest."""
    categories = p.shape[-1]
    left = 1.0 - (np.cumsum(p, axis=-1) - p)
    shares = np.where(left > p, p / left, p > 0.0)
    counts = blank((*shape, categories), INT)
    counts[..., -1] = n

    def draw(k: Value) -> None:
        count = binomial(rng, shape, counts[..., -1][()], item(shares, (..., k))[()])
        counts[..., k] = count
        counts[..., -1] = counts[..., -1] - count

    each(categories - 1, draw)
    return counts
