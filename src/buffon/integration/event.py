"""The event that `g(x)` passes a threshold, for `x` from a distribution."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.trees import Tree
from buffon.compiler.values import Value, shape_of
from buffon.runtime.distributions import as_distribution
from buffon.runtime.function import UserFunction
from buffon.runtime.outputs import Reals
from buffon.runtime.points import Point, as_array, brief
from buffon.runtime.settings import Settings


class _Number(Reals):
    def convert(self, value: Any, name: str) -> Tree:
        value = super().convert(value, name)
        if np.size(value) != 1:
            raise ValueError(
                f"{name} must return one number; it returned an array of shape {shape_of(value)}. For "
                "the chance that any one passes, return their max or min; for batches, pass vectorized=True."
            )
        return np.reshape(value, ()) if shape_of(value) else value


class Event:
    """It happens where `score(x) > threshold`, so not where the score is NaN."""

    def __init__(self, g: Callable[..., Any], dist: Any, above: Any, below: Any, settings: Settings) -> None:
        if (above is None) == (below is None):
            raise ValueError(
                f"give one of above and below; got above={above!r} and below={below!r}. For the chance of "
                "lying between a and b, return abs(g(x) - (a + b) / 2) and give below=(b - a) / 2."
            )
        name, given, self._sign = ("above", above, 1.0) if below is None else ("below", below, -1.0)
        if (threshold := as_array(given, name)).shape or np.isnan(threshold):
            raise ValueError(f"{name} must be one number; got {brief(given)}.")
        self.threshold = self._sign * float(threshold)
        self.distribution = as_distribution(dist, "dist", settings.pointwise)
        self.function = UserFunction(g, "g", (self.distribution.example,), _Number(), settings)

    def score(self, point: Point) -> Value:
        return self._sign * self.function(point)

    def describe(self, score: float) -> str:
        return f"{self._sign * score + 0.0:.6g}"

    @property
    def functions(self) -> list[Any]:
        return [self.function, *self.distribution.functions]
