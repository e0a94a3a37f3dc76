"""`Stream`: the `rng` that compiled code draws from, with the methods of `numpy.random.Generator`."""

from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT, INT
from buffon.compiler.values import Value, cast, shape_of
from buffon.random import continuous, indices
from buffon.random.bits import Bits


def _shape(size: Any, *parameters: Value) -> tuple[int, ...]:
    if size is None:
        return np.broadcast_shapes(*map(shape_of, parameters))
    return tuple(size) if np.ndim(size) else (int(size),)


class Stream(Bits):
    def random(self, size: Any = None) -> Value:
        return continuous.uniform(self, _shape(size))

    def standard_exponential(self, size: Any = None) -> Value:
        return continuous.exponential(self, _shape(size))

    def standard_normal(self, size: Any = None) -> Value:
        return continuous.normal(self, _shape(size))

    def normal(self, loc: Value = 0.0, scale: Value = 1.0, size: Any = None) -> Value:
        return loc + scale * continuous.normal(self, _shape(size, loc, scale))

    def uniform(self, low: Value = 0.0, high: Value = 1.0, size: Any = None) -> Value:
        return low + (high - low) * continuous.uniform(self, _shape(size, low, high))

    def gamma(self, shape: Value, scale: Value = 1.0, size: Any = None) -> Value:
        return scale * continuous.gamma(self, _shape(size, shape, scale), cast(shape, FLOAT))

    def integers(self, low: Value, high: Value = None, size: Any = None) -> Value:
        low, high = (0, low) if high is None else (low, high)
        with np.errstate(over="ignore"):
            return cast(low, INT) + indices.below(self, _shape(size, low, high), high - low)
