"""Constraints on parameters, each with a map from free coordinates. All work along the last axis."""

from dataclasses import dataclass

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.values import Value


class Constraint:
    """No constraint at all; the others override what differs."""

    fewer = 0  # free coordinates, compared with values

    @property
    def is_box(self) -> bool:
        """Whether standard logistic free coordinates give uniform values."""
        return False

    def constrain(self, free: Value) -> tuple[Value, Value]:
        """The values, and the log of the Jacobian determinant."""
        return free, 0.0

    def free(self, values: Value) -> Value:
        return values

    def contains(self, values: Value, strict: bool) -> Value:
        return True


@dataclass(frozen=True, eq=False)
class Interval(Constraint):
    """An end that is not stretched out to infinity is a wall, if it is finite."""

    low: Array
    high: Array
    stretches_low: bool
    stretches_high: bool

    @property
    def is_box(self) -> bool:
        return self.stretches_low and self.stretches_high

    def constrain(self, free: Value) -> tuple[Value, Value]:
        if not (self.stretches_low or self.stretches_high):
            return free, 0.0
        if not self.is_box:
            values = self.low + np.exp(free) if self.stretches_low else self.high - np.exp(free)
            return values, np.sum(free, axis=-1)
        # Measured from the nearer end, so that values keep their precision at both.
        size, width = np.abs(free), self.high - self.low
        tail = np.exp(-size)
        gap = width * (tail / (1 + tail))
        log_slope = np.log(width) - size - 2 * np.log(1 + tail)
        return np.where(free < 0, self.low + gap, self.high - gap), np.sum(log_slope, axis=-1)

    def free(self, values: Value) -> Value:
        if not (self.stretches_low or self.stretches_high):
            return values
        if not self.is_box:
            return np.log(values - self.low if self.stretches_low else self.high - values)
        # A start may be the very next float to an end, and then the ratio underflows.
        return np.clip(np.log(values - self.low) - np.log(self.high - values), -700, 700)

    def contains(self, values: Value, strict: bool) -> Value:
        below = np.less if strict else np.less_equal
        return np.all(below(self.low, values) & below(values, self.high), axis=-1)


@dataclass(frozen=True, eq=False)
class Integers(Constraint):
    """The members of ranges. The k-th member owns the free coordinates from k to k + 1."""

    start: Array
    step: Array
    count: Array

    def constrain(self, free: Value) -> tuple[Value, Value]:
        return self.start + self.step * np.floor(free), 0.0

    def free(self, values: Value) -> Value:
        return (values - self.start) / self.step

    def contains(self, values: Value, strict: bool) -> Value:
        place = self.free(values)
        return np.all((place >= 0) & (place < self.count) & (place == np.floor(place)), axis=-1)


class Simplex(Constraint):
    """Positive values that sum to 1, along the last axis."""

    fewer = 1

    def constrain(self, free: Value) -> tuple[Value, Value]:
        logs = np.concatenate([free, np.zeros((*free.shape[:-1], 1))], axis=-1)
        logs = logs - np.max(logs, axis=-1, keepdims=True)
        logs = logs - np.log(np.sum(np.exp(logs), axis=-1, keepdims=True))
        return np.exp(logs), np.sum(logs, axis=-1)

    def free(self, values: Value) -> Value:
        return np.log(values[..., :-1] / values[..., -1:])

    def contains(self, values: Value, strict: bool) -> Value:
        positive = np.all(values > 0 if strict else values >= 0, axis=-1)
        return positive & (np.abs(np.sum(values, axis=-1) - 1) < 1e-6)

    def __repr__(self) -> str:
        return "buffon.simplex"


class Ordered(Constraint):
    """Increasing values, along the last axis."""

    def constrain(self, free: Value) -> tuple[Value, Value]:
        steps = np.concatenate([free[..., :1], np.exp(free[..., 1:])], axis=-1)
        return np.cumsum(steps, axis=-1), np.sum(free[..., 1:], axis=-1)

    def free(self, values: Value) -> Value:
        return np.concatenate([values[..., :1], np.log(values[..., 1:] - values[..., :-1])], axis=-1)

    def contains(self, values: Value, strict: bool) -> Value:
        return np.all((np.less if strict else np.less_equal)(values[..., :-1], values[..., 1:]), axis=-1)

    def __repr__(self) -> str:
        return "buffon.ordered"


simplex, ordered = Simplex(), Ordered()
