"""`scipy.integrate`'s rules for sampled functions."""

import numpy as np

from buffon.compiler.table import implements
from buffon.compiler.values import Value, fail
from buffon.library.calculus import samples, trapezoid, trapezoids

implements("scipy.integrate", "trapezoid")(trapezoid)


@implements("scipy.integrate", "cumulative_trapezoid")
def cumulative_trapezoid(
    y: Value, x: Value = None, dx: Value = 1.0, axis: int = -1, initial: float | None = None
) -> Value:
    if initial not in (None, 0):
        raise ValueError(f"initial must be None or 0; got {initial}")
    areas = trapezoids(y, x, dx, axis)
    if initial is not None:
        areas = np.concatenate([np.zeros((*areas.shape[:-1], 1)), areas], axis=-1)
    return np.moveaxis(np.cumsum(areas, axis=-1), -1, axis)


@implements("scipy.integrate", "simpson")
def simpson(y: Value, x: Value = None, *, dx: Value = 1.0, axis: int = -1) -> Value:
    """A parabola over each pair of steps. An odd last step takes the one through the last three points."""
    values, steps = samples(y, x, dx, axis)
    count = steps.shape[-1]
    if count < 2:
        return trapezoid(y, x, dx, axis)
    fail(steps == 0)
    end = count - count % 2
    a, b = steps[..., 0:end:2], steps[..., 1:end:2]
    weights = 2 - b / a, (a + b) ** 2 / (a * b), 2 - a / b
    total = sum(np.sum((a + b) / 6 * w * values[..., k : end + k : 2], -1) for k, w in enumerate(weights))
    if count % 2:
        a, b = steps[..., -2], steps[..., -1]
        weights = -(b**2) / (a * (a + b)), (b + 3 * a) / a, (2 * b + 3 * a) / (a + b)
        total = total + b / 6 * sum(w * values[..., k] for k, w in enumerate(weights, -3))
    return total
