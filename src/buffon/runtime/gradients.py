"""Gradients of compiled functions."""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from buffon.compiler.gradient import Tapes, value_and_gradient
from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Value
from buffon.runtime.function import Restart, UserFunction
from buffon.runtime.lanes import Lanes

_FIRST_TAPE, _LONGEST_TAPE = 2**7, 2**19  # trips of a loop whose length depends on the point


class Differentiator:
    """Traces values with their gradients. A `while` that outruns its tape restarts with a longer one."""

    def __init__(self, name: str) -> None:
        self.name, self.capacity = name, _FIRST_TAPE

    def __call__(self, function: Callable[[Tree], Value], point: Tree) -> tuple[Value, Tree]:
        return value_and_gradient(function, point, Tapes(self.capacity, self._overflow))

    def _overflow(self, _: Tree) -> NoReturn:
        if self.capacity >= _LONGEST_TAPE:
            raise ValueError(f"{self.name} has a loop of over {_LONGEST_TAPE:,} trips, too many to differentiate.")
        self.capacity *= 16
        raise Restart


class Gradient:
    """The gradient of a `UserFunction`, with the part of its interface that `compiled.apply` uses."""

    draws = False

    def __init__(self, function: UserFunction) -> None:
        self.function, self.settings, self.check = function, function.settings, function.check
        self.example = map_leaves(lambda leaf: np.zeros(leaf.shape), function.examples[0])
        self._differentiate = Differentiator(function.name)
        self._lanes: dict[int, Lanes] = {}

    @property
    def compiled(self) -> bool:
        return self.function.compiled

    def evaluate(self, points: Tree, *, words: Array | None = None, threads: int = 1) -> Tree:
        function = self.function
        if not function.compiled:
            raise ValueError(f"{function.name} has no gradient, because it is not compiled: {function.reason}")
        if not isinstance(function.example, np.ndarray) or function.example.size != 1:
            shape = map_leaves(np.shape, function.example)
            raise ValueError(f"a gradient needs a function that gives one number; {function.name} gives shape {shape}.")
        lanes = self._lanes.setdefault(self._differentiate.capacity, Lanes(self._one))
        lanes.threads = threads
        return lanes(map_leaves(lambda example, x: np.asarray(x, example.dtype), function.examples[0], points))

    def _one(self, point: Tree, *_: Tree) -> Tree:
        return self._differentiate(lambda x: np.sum(self.function(x)), point)[1]
