"""The three ways to ask for a mean, as one kind of thing: a random value that traced code can draw.

Most are also functions on the unit cube, which is what Sobol points and adaptive maps need.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.passes import constant_elements
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Value
from buffon.integration.antithetic import mirrored
from buffon.integration.fringe import Fringe
from buffon.integration.region import Box
from buffon.random.stream import Stream
from buffon.runtime.distributions import as_distribution
from buffon.runtime.function import Restart, UserFunction, route_of
from buffon.runtime.lanes import Lanes
from buffon.runtime.outputs import ComplexParts, Output, Reals
from buffon.runtime.points import Point, as_array, brief
from buffon.runtime.settings import Settings, one_of

_GOLDEN = (np.sqrt(5) - 1) / 2
_LARGEST_EXPONENT = 300.0  # a value this far above the level carries the sum, and is flagged for it


@dataclass(frozen=True, eq=False)
class Form:
    """What the user's function returns, and how it is to be averaged."""

    output: Output
    log: bool = False
    antithetic: bool = False
    control_means: Array | None = None

    @classmethod
    def checked(cls, log: bool = False, antithetic: bool = False, control_means: Any = None) -> "Form":
        one_of("log", log, (False, True))
        one_of("antithetic", antithetic, (False, True))
        if control_means is None:
            return cls(Reals(), log, antithetic)
        means = np.atleast_1d(as_array(control_means, "control_means")).astype(float)
        if means.ndim > 1 or not means.size or not np.isfinite(means).all():
            raise ValueError(f"control_means must be a finite number for each control; got {brief(control_means)}.")
        if log:
            raise ValueError("give control_means or log=True, not both: a controlled value may be negative.")
        return cls(Reals(), log, antithetic, means)


def exponential(log_value: Value, level: Value) -> Value:
    """NaN for NaN and +inf, which must not pass."""
    exponent = log_value - level
    return np.exp(np.where(exponent < np.inf, np.minimum(exponent, _LARGEST_EXPONENT), np.nan))


class Integrand(ABC):
    function: UserFunction
    factor = 1.0  # by which the mean is multiplied in the end
    log_factor = 0.0  # what stands in its place for `log=True`
    dimension = 0  # of the unit cube; 0 if there is no map from it

    def __init__(self, form: Form) -> None:
        self.form, self.log, self.calls = form, form.log, 1 + form.antithetic
        self.coefficients: Array | None = None  # of the controls, once a pilot has fitted them

    @abstractmethod
    def _draw(self, rng: Stream) -> tuple[Value, Point]: ...

    @abstractmethod
    def check(self, words: Array) -> None:
        """Compare compiled code with Python where streams with these words lead next."""

    def point(self, unit: Value) -> Point:
        raise NotImplementedError

    def _at(self, unit: Value) -> Value:
        return self.function(self.point(unit))

    def draw(self, rng: Stream) -> tuple[Value, Point]:
        """A value, and the point that it came from."""
        value, point = self._draw(rng)
        return self._controlled(value), point

    def at(self, unit: Value) -> Value:
        """The value for a vector strictly inside the unit cube."""
        return self._controlled(self._at(unit))

    def _controlled(self, value: Value) -> Value:
        if self.coefficients is None:
            return value
        return value[0] - np.sum(self.coefficients * (value[1:] - self.form.control_means))

    def _paired(self, first: Value, second: Value) -> Value:
        return np.logaddexp(first, second) - np.log(2) if self.log else (first + second) / 2

    def check_at(self, units: Array, values: Array | None = None) -> None:
        """Compare compiled code with Python at a few vectors of the unit cube, where `at` gave `values`."""
        if self.function.compiled:
            are_its_own = self._is_bare and self.coefficients is None
            with np.errstate(all="ignore"):
                self.function.check(self._points(units), results=values if are_its_own else None)

    def _points(self, units: Array) -> Point:
        return map_leaves(lambda *parts: np.array(parts), *map(self.point, units))

    @property
    def _is_bare(self) -> bool:
        """Whether `_at` gives the function's value as it is."""
        return not self.form.antithetic

    def margins(self) -> tuple[Array, Array]:
        """The lowest and highest unit coordinates that give points strictly inside the region."""
        return np.full(self.dimension, 1e-300), np.full(self.dimension, 1 - 2.0**-53)

    def search_edges(self, bins: int) -> Array | None:
        """The edges of a first map, if even points would not search the region well."""
        return None

    def level_for(self, values: Array) -> Array | None:
        """What to take from logs like these, which lie along axis 0, before they are exponentiated."""
        return np.nan_to_num(values.max(axis=0), neginf=0.0) if self.log else None

    def refuse(self, value: Array, point: Point) -> NoReturn:
        place = "for one of its draws" if point is None else f"at {brief(point)}"
        place += " or at its antithetic twin" * (self.form.antithetic and point is not None)
        raise ValueError(
            f"{self.function.name} gave {brief(value)} {place}, so the mean is undefined. Return "
            f"{'-inf' if self.log else 0} outside the region, and write the function so that it does not "
            "overflow far out."
        )

    @property
    def functions(self) -> list[Any]:
        return [self.function]

    @property
    def has_twins(self) -> bool:
        """Whether draws can come in antithetic pairs."""
        return self.dimension > 0

    @property
    def compiled(self) -> bool:
        return route_of(self.functions) is None

    @property
    def example(self) -> Array:
        """Zeros in the form of a value."""
        return np.zeros(self.function.example.shape if self.coefficients is None else ())

    @property
    def constant(self) -> Array:
        """Which entries are known, from the compiled code, to be the same at every point."""
        graph = self.function.graph
        if isinstance(self.form.output, ComplexParts):  # a real value among complex ones is no cause for doubt
            return np.broadcast_to([False, True], self.example.shape)
        if graph is None or self.coefficients is not None:
            return np.zeros(self.example.shape, bool)
        return constant_elements(graph.results[0])


class OverBox(Integrand):
    def __init__(self, f: Callable[..., Any], box: Box, form: Form, settings: Settings) -> None:
        super().__init__(form)
        self.box, self.dimension, self._fringe = box, box.low.size, Fringe()
        self.factor, self.log_factor = (1.0, box.log_volume) if form.log else (box.factor, 0.0)
        # An unremarkable point: singularities sit at the middle and at the ends.
        unit = 0.05 + _GOLDEN * np.arange(1, box.low.size + 1) % 1 * 0.9
        self.function = UserFunction(f, "f", (np.asarray(self.point(unit)),), form.output, settings)

    def point(self, unit: Value) -> Point:
        return self.box.point(unit if self.box.shape else unit[0])[0]

    def _points(self, units: Array) -> Point:
        return self.point(units if self.box.shape else units.T)

    @property
    def _is_bare(self) -> bool:
        return self.box.is_finite and self._fringe == Fringe()

    def refuse(self, value: Array, point: Point) -> NoReturn:
        def log_sizes(points: Array) -> Array:
            values = self.function.evaluate(points).reshape(len(points), -1)
            return np.asarray((values if self.log else np.log(np.abs(values))).max(axis=1))

        with np.errstate(all="ignore"):
            wider = self._fringe.reaching(self.box, log_sizes, self.function.examples[0], np.asarray(point))
        if wider is None:
            super().refuse(value, point)
        self._fringe = wider
        raise Restart

    def _weighted(self, unit: Value) -> tuple[Value, Point]:
        point, slopes = self.box.point(unit)
        value = self.function(point)
        if self._fringe != Fringe():
            is_lost = ~((value if self.log else np.abs(value)) < np.inf) & self._fringe.holds(self.box, point)
            value = np.where(is_lost, -np.inf if self.log else 0.0, value)
        if slopes is None:
            return value, point
        if self.log:
            return value + np.sum(np.log(slopes)), point
        return np.where(value == 0, 0.0, value * np.prod(slopes)), point  # the product may overflow far out

    def _at(self, unit: Value) -> Value:
        return self._weighted(unit if self.box.shape else unit[0])[0]

    def _draw(self, rng: Stream) -> tuple[Value, Point]:
        return self._weighted(rng.random(self.box.shape or None))

    def check(self, words: Array) -> None:
        self.check_at(np.array([Stream(row).random(self.dimension) for row in words]))

    def margins(self) -> tuple[Array, Array]:
        return self.box.margins()

    def search_edges(self, bins: int) -> Array | None:
        return self.box.search_edges(bins)


class OverDistribution(Integrand):
    def __init__(self, h: Callable[..., Any], dist: Any, form: Form, settings: Settings) -> None:
        super().__init__(form)
        self.distribution = as_distribution(dist, "dist", settings.pointwise)
        self.function = UserFunction(h, "h", (self.distribution.example,), form.output, settings)
        self._quantiles = self.distribution.quantile_map()
        self.dimension = self._quantiles.dimension if self._quantiles else 0

    @property
    def functions(self) -> list[Any]:
        return [self.function, *self.distribution.functions]

    def point(self, unit: Value) -> Point:
        assert self._quantiles
        return self._quantiles.point(unit)

    def _at(self, unit: Value) -> Value:
        value = super()._at(unit)
        if not self.form.antithetic:
            return value
        return self._paired(value, super()._at(np.minimum(1 - unit, 1 - 2.0**-53)))

    def _draw(self, rng: Stream) -> tuple[Value, Point]:
        if self.form.antithetic:
            unit = rng.random(self.dimension)
            return self._at(unit), self.point(unit)
        point = self.distribution.draw(rng)
        return self.function(point), point

    def check(self, words: Array) -> None:
        def draw(state: Tree, shared: Tree, rows: Rows) -> Tree:
            return self.distribution.draw(Stream(state))

        points = Lanes(draw)(words)
        self.distribution.check(points)
        self.function.check(points)


class Simulated(Integrand):
    def __init__(self, f: Callable[..., Any], form: Form, settings: Settings) -> None:
        super().__init__(form)
        drawing = functools.partial(UserFunction, name="f", examples=(), output=form.output, draws=True)
        self.function = drawing(f, settings=settings)
        self._twins = [drawing(mirrored(f), settings=settings)] if form.antithetic else []

    @property
    def functions(self) -> list[Any]:
        return [self.function, *self._twins]

    @property
    def has_twins(self) -> bool:
        return True

    def _draw(self, rng: Stream) -> tuple[Value, Point]:
        if not self._twins:
            return self.function(rng=rng), None
        words = rng.spawn()
        return self._paired(*(function(rng=Stream(words)) for function in self.functions)), None

    def check(self, words: Array) -> None:
        for function in self.functions:
            function.check(words=words)
