"""The user's log density as chains see it, and the counts that a chain keeps."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.program import halt_if
from buffon.compiler.tracing import Cell
from buffon.compiler.values import Value
from buffon.runtime.compiled import apply
from buffon.runtime.function import UserFunction
from buffon.runtime.outputs import LogDensity
from buffon.runtime.points import Point, brief, take_points
from buffon.runtime.settings import Settings


class Tally:
    """Sums that traced code adds to, inside any branch or loop."""

    def __init__(self, totals: dict[Any, Value]) -> None:
        self._cells = {name: Cell(total) for name, total in totals.items()}

    def add(self, name: Any, amount: Value = 1) -> None:
        self._cells[name].set(self._cells[name].value + amount)

    def totals(self) -> dict[Any, Value]:
        return {name: cell.value for name, cell in self._cells.items()}


class Target:
    """NaN counts as outside the support, and is counted. An infinite density is an error."""

    def __init__(self, logp: Callable[..., Any], example: Point, settings: Settings) -> None:
        self.function = UserFunction(logp, "logp", (example,), LogDensity(), settings)
        self.evaluations = 0  # outside the chains

    def __call__(self, point: Point, tally: Tally) -> Value:
        value = self.function(point)
        halt_if(value == np.inf, _infinite, point)
        tally.add("evaluations")
        tally.add("nans", np.isnan(value))
        return value

    def at(self, points: Point) -> Array:
        """The log density at a batch of known points."""
        values: Array = self.function.evaluate(points)
        self.evaluations += len(values)
        if (values == np.inf).any():
            _infinite(take_points(points, values == np.inf))
        return values

    def on_draws(self, points: Point) -> Array:
        """The same for any number of points, at the user's request."""
        values: Array = apply(self.function, points)
        return values


def nan_warnings(count: int) -> list[str]:
    message = (
        f"logp was NaN at {count:,} proposed points, which were rejected. That is right only if they are "
        "outside the support: return -np.inf there, or keep proposals inside it."
    )
    return [message] if count else []


def _infinite(points: Point) -> NoReturn:
    raise ValueError(
        f"logp is +inf at {brief(take_points(points, 0))}. A log density must be finite, or -inf outside the "
        "support; look for a flipped sign, or a division by zero."
    )
