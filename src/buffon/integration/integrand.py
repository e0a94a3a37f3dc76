"""The three ways to ask for a mean, as one kind of thing: a random value that traced code can draw."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.passes import constant_elements
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value
from buffon.integration.region import Box
from buffon.random.stream import Stream
from buffon.runtime.distributions import as_distribution
from buffon.runtime.function import UserFunction
from buffon.runtime.lanes import Lanes
from buffon.runtime.outputs import Reals
from buffon.runtime.points import Point
from buffon.runtime.settings import Settings

_GOLDEN = (np.sqrt(5) - 1) / 2


class Integrand(ABC):
    function: UserFunction
    factor = 1.0  # by which the mean is multiplied in the end

    @abstractmethod
    def draw(self, rng: Stream) -> tuple[Value, Point]:
        """A value, and the point that it came from."""

    @abstractmethod
    def check(self, words: Array) -> None:
        """Compare compiled code with Python where streams with these words lead next."""

    @property
    def functions(self) -> list[Any]:
        return [self.function]

    @property
    def constant(self) -> Array:
        """Which entries are known, from the compiled code, to be the same at every point."""
        graph = self.function.graph
        return (
            np.zeros(self.function.example.shape, bool)
            if graph is None
            else constant_elements(graph.results[0])
        )


class OverBox(Integrand):
    def __init__(self, f: Callable[..., Any], box: Box, settings: Settings) -> None:
        # An unremarkable point: singularities sit at the middle and at the ends.
        unit = (0.05 + _GOLDEN * np.arange(1, box.low.size + 1) % 1 * 0.9).reshape(box.shape)
        self.box, self.factor = box, box.factor
        self.function = UserFunction(f, "f", (np.asarray(box.point(unit)[0]),), Reals(), settings)

    def draw(self, rng: Stream) -> tuple[Value, Point]:
        point, weight = self.box.point(rng.random(self.box.shape or None))
        value = self.function(point)
        return value if weight is None else value * weight, point

    def check(self, words: Array) -> None:
        self.function.check(
            np.array([self.box.point(Stream(row).random(self.box.shape))[0] for row in words])
        )


class OverDistribution(Integrand):
    def __init__(self, h: Callable[..., Any], dist: Any, settings: Settings) -> None:
        self.distribution = as_distribution(dist, "dist", settings.pointwise)
        self.function = UserFunction(h, "h", (self.distribution.example,), Reals(), settings)

    @property
    def functions(self) -> list[Any]:
        return [self.function, *self.distribution.functions]

    def draw(self, rng: Stream) -> tuple[Value, Point]:
        point = self.distribution.draw(rng)
        return self.function(point), point

    def check(self, words: Array) -> None:
        def draw(state: Tree, shared: Tree, rows: Rows) -> Tree:
            return self.distribution.draw(Stream(state))

        points = Lanes(draw)(words)
        self.distribution.check(points)
        self.function.check(points)


class Simulated(Integrand):
    def __init__(self, f: Callable[..., Any], settings: Settings) -> None:
        self.function = UserFunction(f, "f", (), Reals(), settings, draws=True)

    def draw(self, rng: Stream) -> tuple[Value, Point]:
        return self.function(rng=rng), None

    def check(self, words: Array) -> None:
        self.function.check(words=words)
