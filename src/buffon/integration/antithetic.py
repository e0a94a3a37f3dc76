"""An `rng` that mirrors another's draws, for the second of an antithetic pair."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.values import Value


def mirrored(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` with a mirror for its `rng`. It is traced, or called in Python, as `f` itself would be."""

    def on_mirror(rng: Any, *args: Any) -> Any:
        return f(Mirror(rng), *args)

    return on_mirror


class Mirror:
    """Each draw is at the opposite quantile to `rng`'s. Methods not here repeat `rng`'s own draws."""

    def __init__(self, rng: Any) -> None:
        self._rng = rng

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rng, name)

    def random(self, size: Any = None) -> Value:
        return 1 - self._rng.random(size)

    def uniform(self, low: Value = 0.0, high: Value = 1.0, size: Any = None) -> Value:
        return np.add(low, high) - self._rng.uniform(low, high, size)

    def integers(self, low: Value, high: Value = None, size: Any = None, **options: Any) -> Value:
        ends = low if high is None else np.add(low, high)
        return ends - (not options.get("endpoint")) - self._rng.integers(low, high, size, **options)

    def standard_normal(self, size: Any = None) -> Value:
        return -self._rng.standard_normal(size)

    def standard_t(self, df: Value, size: Any = None) -> Value:
        return -self._rng.standard_t(df, size)

    def normal(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        return np.multiply(2, loc) - self._rng.normal(loc, scale, size)

    def laplace(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        return np.multiply(2, loc) - self._rng.laplace(loc, scale, size)

    def logistic(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        return np.multiply(2, loc) - self._rng.logistic(loc, scale, size)

    def multivariate_normal(self, mean: Value, cov: Value, size: Any = None, **options: Any) -> Value:
        return np.multiply(2, mean) - self._rng.multivariate_normal(mean, cov, size, **options)

    def lognormal(self, mean: Value = 0.0, sigma: Value = 1.0, size: Any = None) -> Value:
        return np.exp(np.multiply(2, mean) - np.log(self._rng.lognormal(mean, sigma, size)))

    def standard_exponential(self, size: Any = None) -> Value:
        return -np.log(-np.expm1(-self._rng.standard_exponential(size)))

    def exponential(self, scale: Value = 1.0, size: Any = None) -> Value:
        return np.multiply(scale, self.standard_exponential(np.shape(scale) or None if size is None else size))
