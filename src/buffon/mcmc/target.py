"""The user's log density as chains see it, and the counts that a chain keeps."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.graph import FLOAT, Array
from buffon.compiler.program import halt_if
from buffon.compiler.pullbacks import with_pullback
from buffon.compiler.tracing import Cell
from buffon.compiler.trees import leaves, map_leaves
from buffon.compiler.values import Value, dtype_of
from buffon.runtime.compiled import apply
from buffon.runtime.function import UserFunction
from buffon.runtime.gradients import Differentiator
from buffon.runtime.outputs import Like, LogDensity
from buffon.runtime.points import Point, brief, take_points
from buffon.runtime.settings import Settings

_GRAINS = 2.0**20


class Tally:
    """Sums that traced code adds to, inside any branch or loop."""

    def __init__(self, totals: dict[Any, Value]) -> None:
        self._cells = {name: Cell(total) for name, total in totals.items()}

    def add(self, name: Any, amount: Value = 1, row: Value = None) -> None:
        total = self._cells[name].value
        if dtype_of(amount) == FLOAT:  # so that sums are exact, wherever the clock happens to cut a run
            amount = np.rint(amount * _GRAINS) / _GRAINS
        if row is not None:
            amount = np.where((np.arange(len(total)) == row).reshape(-1, *[1] * np.ndim(amount)), amount, 0)
        self._cells[name].set(total + amount)

    def totals(self) -> dict[Any, Value]:
        return {name: cell.value for name, cell in self._cells.items()}


class Target:
    """NaN counts as outside the support, and is counted. An infinite density is an error."""

    def __init__(
        self, logp: Callable[..., Any], example: Point, settings: Settings, gradient: Callable[..., Any] | None = None
    ) -> None:
        self.function = UserFunction(logp, "logp", (example,), LogDensity(), settings)
        self.gradient = None
        if gradient is not None:
            floats = Like(map_leaves(lambda array: array.astype(float), example))
            self.gradient = UserFunction(gradient, "gradient", (example,), floats, settings)
        self.functions = [function for function in (self.function, self.gradient) if function]
        self.evaluations = 0  # outside the chains
        self._differentiator = Differentiator("logp")

    @property
    def has_gradient(self) -> bool:
        return self.gradient is not None or self.function.compiled

    def __call__(self, point: Point, tally: Tally, *, differentiable: bool = False, hot: Value = False) -> Value:
        """A `hot` replica roams where the target has no mass, so its NaNs say nothing about the draws."""
        value = self.function(point)
        halt_if(value == np.inf, _infinite, point)
        tally.add("evaluations")
        tally.add("nans", np.isnan(value) & np.logical_not(hot))
        return _with_gradient(value, point, self.gradient) if differentiable and self.gradient else value

    def differentiate(self, function: Callable[[Value], Value], position: Value) -> tuple[Value, Value]:
        """The value and the gradient of a traced function that calls this target."""
        if not self.has_gradient:
            raise TypeError(
                f"NUTS needs the gradient of logp, which is not compiled: {self.function.reason}. Pass gradient=, or "
                "leave method out to use a kernel that needs none."
            )
        return self._differentiator(function, position)

    def check(self, points: Point) -> None:
        for function in self.functions:
            function.check(points)

    def at(self, points: Point) -> Array:
        """The log density at a batch of known points."""
        values: Array = self.function.evaluate(points)
        self.evaluations += len(values)
        if (values == np.inf).any():
            _infinite(take_points(points, values == np.inf))
        return values

    def probe(self, points: Point) -> Array:
        """The same for points of our own choosing, where a chain might never go: there an error means -inf."""
        count = len(next(leaves(points)))
        try:
            with self.function.tentatively():
                return self.at(points)
        except (ValueError, ArithmeticError):
            if count == 1:
                return np.full(1, -np.inf)
        return np.concatenate([self.probe(take_points(points, half)) for half in np.array_split(np.arange(count), 2)])

    def on_draws(self, points: Point) -> Array:
        """The same for any number of points, at the user's request."""
        values: Array = apply(self.function, points)
        return values


def _with_gradient(value: Value, point: Point, gradient: UserFunction) -> Value:
    """`value`, whose derivative is the user's. That is not asked for outside the support."""
    slopes = branch(value > -np.inf, lambda: gradient(point), lambda: gradient.example)
    arrays = [*leaves(point), *leaves(slopes)]

    def rule(g: Value, _: Value, *inputs: Value) -> list[Value]:
        return [g * slope for slope in inputs[len(inputs) // 2 :]]

    return with_pullback(value, arrays, rule)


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
