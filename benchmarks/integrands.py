"""Integrands with exact answers, for `integrals.py` and `integral_coverage.py`.

Each is written with the coordinates along the last axis, so one function serves buffon, which gives it a
point, and the peers, which give it a batch.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import buffon


class Problem(NamedTuple):
    f: Callable[..., Any]
    dimension: int
    truth: float
    args: tuple = ()
    is_normal: bool = False  # a mean over standard normals, rather than over the unit cube

    def by_buffon(self, **options):
        if self.is_normal:
            return buffon.expect(self.f, stats.norm(np.zeros(self.dimension)), args=self.args, **options)
        return buffon.integrate(self.f, [(0, 1)] * self.dimension, args=self.args, **options)

    def on_cube(self, points):
        return self.f(special.ndtri(points) if self.is_normal else points, *self.args)


def oscillatory(x, a, u):
    return np.cos(2 * np.pi * u[0] + x @ a)


def product_peak(x, a, u):
    return 1 / np.prod(a**-2.0 + (x - u) ** 2, axis=-1)


def corner_peak(x, a, u):
    return (1 + x @ a) ** -(len(a) + 1.0)


def gaussian(x, a, u):
    return np.exp(-((x - u) ** 2) @ a**2)


def continuous(x, a, u):
    return np.exp(-np.abs(x - u) @ a)


def discontinuous(x, a, u):
    return np.where((x[..., 0] < u[0]) & (x[..., 1] < u[1]), np.exp(x @ a), 0.0)


def _corner_peak_integral(a, u):
    """The closed form cancels badly. This is a gamma mean, by the trapezium rule in the log."""
    t = np.exp(np.arange(-25, 6, 0.05))
    return 0.05 * np.sum(t * np.exp(-t) * np.prod(-np.expm1(-np.outer(t, a)) / a, axis=1)) / math.factorial(len(a))


# Genz's (1984) families: the integrand, the sum of `a` in 10 dimensions, and the integral.
GENZ = {
    "oscillatory": (
        oscillatory,
        9.0,
        lambda a, u: np.cos(2 * np.pi * u[0] + a.sum() / 2) * np.prod(np.sinc(a / 2 / np.pi)),
    ),
    "product peak": (product_peak, 7.25, lambda a, u: np.prod(a * (np.arctan(a * (1 - u)) + np.arctan(a * u)))),
    "corner peak": (corner_peak, 1.85, _corner_peak_integral),
    "Gaussian": (
        gaussian,
        7.03,
        lambda a, u: np.prod((special.erf(a * (1 - u)) + special.erf(a * u)) * np.pi**0.5 / 2 / a),
    ),
    "continuous": (continuous, 20.4, lambda a, u: np.prod(-(np.expm1(-a * u) + np.expm1(-a * (1 - u))) / a)),
    "discontinuous": (
        discontinuous,
        4.3,
        lambda a, u: np.prod(np.expm1(a * np.where(np.arange(len(a)) < 2, u, 1)) / a),
    ),
}


def genz(family, dimension, rng):
    """A member with random parameters. The sum of `a`, which sets the difficulty, is fixed."""
    f, difficulty, integral = GENZ[family]
    a, u = rng.random((2, dimension))
    a *= difficulty / a.sum()
    return Problem(f, dimension, float(integral(a, u)), (a, u))


def pole(x):
    return (x[..., 0] * x[..., 1]) ** -0.4


def keister(z):
    return np.pi**3 * np.cos(np.sqrt(np.einsum("...i,...i", z, z) / 2))


def peak(x):
    offset = x - 0.5
    return np.exp(-200 * np.einsum("...i,...i", offset, offset)) / (0.005 * np.pi) ** 4


def asian_call(z):
    log_prices = np.cumsum(0.03 / 64 + 0.2 / 8 * z, axis=-1)
    return np.exp(-0.05) * np.maximum(100 * np.exp(log_prices.mean(axis=-1)) - 100, 0)


FIXED = {
    "pole": Problem(pole, 2, 1 / 0.36),
    "Keister": Problem(keister, 6, -2.3273037293, is_normal=True),
    "peak": Problem(peak, 8, 1.0),
    "Asian call": Problem(asian_call, 64, 5.6204344, is_normal=True),
}
