"""The methods of `Stream` that draw numbers one by one, with parameters that broadcast."""

from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT, INT
from buffon.compiler.values import Value, cast, shape_of
from buffon.random import continuous, counts, indices
from buffon.random.arguments import negative, only_default, outside, quietly, refuse, result, sampler, shape_for, whole
from buffon.random.bits import Bits
from buffon.random.continuous import exponential, gamma, normal, uniform

_LARGEST_INT = 2**63 - 1
_LARGEST_MEAN = _LARGEST_INT - 10 * _LARGEST_INT**0.5  # NumPy's limit for Poisson draws


def _bad_scale(*parameters: Value) -> Value:
    return negative(parameters[-1])


def _not_positive(first: Value, second: Value = 1.0) -> Value:
    return (first <= 0.0) | (second <= 0.0)


def _bad_trials(n: Value, p: Value) -> Value:
    return ~((n > 0.0) & (p > 0.0) & (p <= 1.0)) | ((1.0 - p) / p * (n + 10.0 * np.sqrt(n)) > _LARGEST_MEAN)


class Univariate(Bits):
    @sampler()
    def random(self, size: Any = None, dtype: Any = FLOAT, out: None = None) -> Value:
        """Never 0 or 1."""
        return uniform(self, size)

    @sampler(lambda low, high: negative(high - low) | ~np.isfinite(high - low))
    def uniform(self, low: Value = 0.0, high: Value = 1.0, size: Any = None) -> Value:
        return low + (high - low) * uniform(self, size)

    @sampler()
    def standard_normal(self, size: Any = None, dtype: Any = FLOAT, out: None = None) -> Value:
        return normal(self, size)

    @sampler(_bad_scale)
    def normal(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        return loc + scale * normal(self, size)

    @sampler(_bad_scale)
    def lognormal(self, mean: Value = 0.0, sigma: Value = 1.0, size: Any = None) -> Value:
        return np.exp(mean + sigma * normal(self, size))

    @sampler()
    def standard_exponential(
        self, size: Any = None, dtype: Any = FLOAT, method: str = "zig", out: None = None
    ) -> Value:
        return exponential(self, size)

    @sampler(_bad_scale)
    def exponential(self, scale: Value = 1.0, size: Any = None) -> Value:
        return scale * exponential(self, size)

    @sampler(negative)
    def standard_gamma(self, shape: Value, size: Any = None, dtype: Any = FLOAT, out: None = None) -> Value:
        return gamma(self, size, shape)

    @sampler(lambda shape, scale: negative(shape) | negative(scale))
    def gamma(self, shape: Value, scale: Value = 1.0, size: Any = None) -> Value:
        return scale * gamma(self, size, shape)

    @sampler(_not_positive)
    def beta(self, a: Value, b: Value, size: Any = None) -> Value:
        return continuous.beta(self, size, a, b)

    @sampler(_not_positive)
    def chisquare(self, df: Value, size: Any = None) -> Value:
        return 2.0 * gamma(self, size, 0.5 * df)

    @sampler(lambda df, nonc: (df <= 0.0) | negative(nonc))
    def noncentral_chisquare(self, df: Value, nonc: Value, size: Any = None) -> Value:
        extra = counts.poisson(self, size, np.minimum(0.5 * nonc, _LARGEST_MEAN))
        return 2.0 * gamma(self, size, 0.5 * df + np.where(nonc <= 2.0 * _LARGEST_MEAN, extra, 0.5 * nonc)[()])

    @sampler(_not_positive)
    def f(self, dfnum: Value, dfden: Value, size: Any = None) -> Value:
        x, x_exponent = continuous.gamma_in_parts(self, size, 0.5 * dfnum)
        y, y_exponent = continuous.gamma_in_parts(self, size, 0.5 * dfden)
        return (x / dfnum) / (y / dfden) * np.exp(x_exponent - y_exponent)

    @sampler(_not_positive)
    def standard_t(self, df: Value, size: Any = None) -> Value:
        return normal(self, size) * np.sqrt(0.5 * df / gamma(self, size, 0.5 * df))

    @sampler()
    def standard_cauchy(self, size: Any = None) -> Value:
        return continuous.cauchy(self, size)

    @sampler(_bad_scale)
    def laplace(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        signed = 2.0 * uniform(self, size) - 1.0
        return loc + scale * np.copysign(np.log(np.abs(signed)), signed)

    @sampler(_bad_scale)
    def logistic(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        u = uniform(self, size)
        return loc + scale * np.log(u / (1.0 - u))

    @sampler(_bad_scale)
    def gumbel(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        return loc - scale * np.log(exponential(self, size))

    @sampler(negative)
    def weibull(self, a: Value, size: Any = None) -> Value:
        return np.where(a == 0.0, 0.0, np.exp(np.log(exponential(self, size)) / a))[()]

    @sampler(_not_positive)
    def pareto(self, a: Value, size: Any = None) -> Value:
        return np.expm1(exponential(self, size) / a)

    @sampler(_not_positive)
    def power(self, a: Value, size: Any = None) -> Value:
        return np.exp(np.log(uniform(self, size)) / a)

    @sampler(_bad_scale)
    def rayleigh(self, scale: Value = 1.0, size: Any = None) -> Value:
        return scale * np.sqrt(2.0 * exponential(self, size))

    @sampler(lambda left, mode, right: (left > mode) | (mode > right) | (left == right))
    def triangular(self, left: Value, mode: Value, right: Value, size: Any = None) -> Value:
        u, width = uniform(self, size), right - left
        peak = (mode - left) / width
        return left + width * np.where(u <= peak, np.sqrt(u * peak), 1.0 - np.sqrt((1.0 - u) * (1.0 - peak)))

    @sampler(_not_positive)
    def wald(self, mean: Value, scale: Value, size: Any = None) -> Value:
        """Michael, Schucany and Haas (1976), from the larger root, which has no cancellation."""
        y = 0.5 * mean / scale * np.square(normal(self, size))
        root = 1.0 + y + np.sqrt(y) * np.sqrt(y + 2.0)
        return mean * np.where(uniform(self, size) * (1.0 + root) < 1.0, root, 1.0 / root)

    @sampler(lambda lam: outside(lam, 0.0, _LARGEST_MEAN))
    def poisson(self, lam: Value = 1.0, size: Any = None) -> Value:
        return counts.poisson(self, size, lam)

    @sampler(_bad_trials)
    def negative_binomial(self, n: Value, p: Value, size: Any = None) -> Value:
        return counts.poisson(self, size, np.minimum(gamma(self, size, n) * ((1.0 - p) / p), _LARGEST_MEAN))

    @sampler(lambda p: ~((p > 0.0) & (p <= 1.0)))
    def geometric(self, p: Value, size: Any = None) -> Value:
        failures = np.log(uniform(self, size)) / np.log1p(-p)
        return np.where(failures < 2.0**63, cast(failures, INT) + 1, _LARGEST_INT)[()]

    @quietly
    def binomial(self, n: Value, p: Value, size: Any = None) -> Value:
        trials, chance = whole(n), cast(p, FLOAT)
        refuse((trials < 0) | outside(chance, 0.0, 1.0), "binomial", n, p, size)
        shape = shape_for(size, shape_of(trials), shape_of(chance))
        return result(counts.binomial(self, shape, trials, chance), size)

    @quietly
    def integers(
        self, low: Value, high: Value = None, size: Any = None, dtype: Any = INT, endpoint: bool = False
    ) -> Value:
        only_default(dtype, INT)
        start, end = (0, low) if high is None else (low, high)
        closed = bool(endpoint)
        if type(end) is int and not closed:  # 2**63 is a valid end, but no int64
            end, closed = end - 1, True
        start, end = whole(start), whole(end)
        shape = shape_for(size, shape_of(start), shape_of(end))
        if all(shape):
            refuse(start > end if closed else start >= end, "integers", low, high, size, dtype, endpoint)
        draws = start + indices.below(self, shape, end - start + int(closed))
        return result(draws, size) if dtype is int else draws
