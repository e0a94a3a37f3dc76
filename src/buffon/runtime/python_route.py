"""Calls a user's function in Python, for a batch of points."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from buffon.compiler.graph import WORD, Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Traced
from buffon.random.bits import seed
from buffon.random.stream import Stream
from buffon.runtime.generators import generators
from buffon.runtime.lanes import without_numpy_warnings
from buffon.runtime.outputs import Like, Output
from buffon.runtime.points import brief, unbatch
from buffon.runtime.settings import Settings

_NUMBERS = frozenset({float, int, bool, np.float64, np.int64, np.bool_})


class Widened(Exception):
    """The function gave floats where it had given integers."""

    def __init__(self, example: Tree) -> None:
        super().__init__(example)
        self.example = example


class PythonRoute:
    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        examples: tuple[Tree, ...],
        output: Output,
        settings: Settings,
        *,
        draws: bool,
    ) -> None:
        self.function, self.name, self.examples, self.output = function, name, examples, output
        self.settings, self.draws = settings, draws
        self._columns = [_unbatcher(example) for example in examples]

    @property
    def location(self) -> str:
        code = getattr(self.function, "__code__", None)
        return f"{code.co_filename}, line {code.co_firstlineno}" if code else brief(self.function)

    def describe(self, inputs: tuple[Tree, ...]) -> str:
        return ", ".join(map(brief, inputs)) or "one of its draws"

    def _call_form(self) -> str:
        inputs = ["index" if type(example) is int else "point" for example in self.examples]
        given = [*inputs, *["rng"] * self.draws, *(f"args[{k}]" for k in range(len(self.settings.args)))]
        return (
            f"{self.name} must take ({', '.join(given)}). All of a point's coordinates come as one argument; "
            "pass other values through args=."
        )

    def convert(self, result: Any) -> Tree:
        return self.output.convert(result, self.name)

    def split(self, result: Any, count: int) -> list[Any]:
        """A vectorized function's result for each point."""
        if isinstance(result, Mapping):
            return [dict(zip(result, parts)) for parts in zip(*(self.split(item, count) for item in result.values()))]
        return list(self._batch_of(result, count))

    def _batch_of(self, result: Any, count: int) -> Any:
        array = result if isinstance(result, Traced) else np.asarray(result)
        if count == 1 and not array.shape:  # SciPy's multivariate densities drop a batch axis of length 1
            return array[None]
        if array.shape[:1] != (count,):
            raise ValueError(
                f"with vectorized=True, {self.name} must return a result for each of its {count} points "
                f"along axis 0; it returned shape {array.shape}."
            )
        return array

    def example(self, known: Tree) -> Tree:
        """Zeros in the form of a result. The function is called once, since that is the only way to know.

        `known` comes from the trace. Its types hold for every path, but Python decides the form.
        """
        inputs = map_leaves(lambda example: np.array([example]), self.examples)
        words = seed(np.arange(3, dtype=WORD), 1, np.arange(1))
        result = self._each(inputs, self._generators(words))[0]
        if known is not None and map_leaves(np.shape, known) == map_leaves(np.shape, result):
            return known
        return map_leaves(lambda leaf: np.zeros(np.shape(leaf), leaf.dtype), result)

    def __call__(self, example: Tree, inputs: tuple[Tree, ...], words: Array | None = None) -> Tree:
        """Results in the form of `example`, along axis 0. The function may overwrite `inputs`."""
        results = self._results(inputs, self._generators(words))
        if (batch := self._stacked(example, results)) is not None:
            return batch
        if self.settings.vectorized:
            results = self.split(results, len(next(leaves(inputs))))
        converted = [Like(example).convert(self.convert(result), self.name) for result in results]
        batch = map_leaves(lambda *parts: np.array(parts), *converted)
        if any(new.dtype != old.dtype for new, old in zip(leaves(batch), leaves(example))):
            raise Widened(map_leaves(lambda part: np.zeros_like(part[0:1]).reshape(part.shape[1:]), batch))
        return batch

    def _stacked(self, example: Tree, results: Any) -> Tree:
        """The usual case, in one step: results that have the form of `example` already. Otherwise None."""
        if isinstance(example, dict):
            columns = None if self.settings.vectorized else _transposed(example, results)
            parts = [self._stacked(*pair) for pair in zip(example.values(), columns or ())]
            return dict(zip(example, parts)) if parts and all(part is not None for part in parts) else None
        try:
            batch = np.asarray(results)
        except ValueError:
            return None  # results of several shapes, which the slower way names
        if batch.shape[1:] != example.shape:
            return None
        if batch.dtype == example.dtype:
            return batch
        return batch.astype(example.dtype) if np.can_cast(batch.dtype, example.dtype) else None

    def replay(self, inputs: tuple[Tree, ...], words: Array | None = None) -> list[Tree]:
        """A result for each point, with the draws that compiled code makes from the same `words`."""
        streams = None if words is None else map(Stream, words)
        return self._each(map_leaves(np.array, inputs), streams)

    def _each(self, inputs: tuple[Tree, ...], rngs: Iterator[Any] | None) -> list[Tree]:
        with without_numpy_warnings():
            results = self._results(inputs, rngs)
        vectorized = self.settings.vectorized
        return [self.convert(r) for r in (self.split(results, len(next(leaves(inputs)))) if vectorized else results)]

    def _generators(self, words: Array | None) -> Iterator[np.random.Generator] | None:
        return generators(words) if self.draws and words is not None else None

    def _results(self, inputs: tuple[Tree, ...], rngs: Iterator[Any] | None) -> Any:
        function, args = self.function, self.settings.args
        untouched = tuple(map(_detached, inputs))
        results: list[Any] = []
        try:
            if self.settings.vectorized:
                return self._vectorized_results(inputs)
            columns = list(map(operator.call, self._columns, inputs))
            if rngs:
                columns.append(rngs)
            for result in map(function, *columns, *map(itertools.repeat, args)):
                # The function may hand back a buffer that it uses again.
                results.append(result if type(result) in _NUMBERS else _detached(result))
        except Exception as error:
            points = untouched if self.settings.vectorized else map_leaves(lambda x: x[len(results)], untouched)
            error.add_note(f"buffon was calling {self.name} at {self.describe(points)}")
            if isinstance(error, TypeError) and error.__traceback__ and not error.__traceback__.tb_next:
                error.add_note(self._call_form())  # the function was never entered
            raise
        return results

    def _vectorized_results(self, inputs: tuple[Tree, ...]) -> Any:
        count = len(inputs[0] if type(inputs[0]) is np.ndarray else next(leaves(inputs)))
        result = _detached(self.function(*inputs, *self.settings.args))
        whole = type(result) is not np.ndarray and isinstance(result, Mapping)
        return result if whole else self._batch_of(result, count)


def _unbatcher(example: Tree) -> Callable[[Any], Iterable[Any]]:
    if type(example) is int:
        return np.ndarray.tolist
    flat = isinstance(example, dict) and not any(isinstance(item, dict | tuple) for item in example.values())
    return _dicts if flat else unbatch


def _dicts(batch: dict[Any, Array]) -> list[dict[Any, Any]]:
    """`unbatch` for the usual dict. Filling copies name by name takes half the time of building each."""
    points = list(map(dict.copy, itertools.repeat(batch, len(next(iter(batch.values()))))))
    for name, column in batch.items():
        for point, value in zip(points, column):
            point[name] = value
    return points


def _detached(value: Any) -> Any:
    """`value` with its arrays copied, and masked entries as NaN."""
    kind = type(value)
    if kind is np.ndarray:
        return value.copy()
    if kind in _NUMBERS:
        return value
    if kind is dict:
        return {key: item.copy() if type(item) is np.ndarray else _detached(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return tuple(map(_detached, value))
    if isinstance(value, np.ndarray):
        return np.ma.filled(value.astype(float), np.nan) if np.ma.is_masked(value) else np.array(value)
    return value


def _transposed(example: dict[Any, Any], results: Any) -> list[Any] | None:
    """For each key of `example`, its values in `results`, if those are all dicts with its keys."""
    keys = example.keys()
    if not all(type(result) is dict and result.keys() == keys for result in results):
        return None
    return [[result[key] for result in results] for key in keys]
