"""Calls a user's function in Python, for a batch of points."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from buffon.compiler.graph import WORD, Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Traced
from buffon.random.bits import numpy_generator, seed, set_words
from buffon.random.stream import Stream
from buffon.runtime.outputs import Like, Output
from buffon.runtime.points import brief, unbatch
from buffon.runtime.settings import Settings


class Widened(Exception):
    """The function gave floats where it had given integers."""

    def __init__(self, example: Tree) -> None:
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
            return [
                dict(zip(result, parts))
                for parts in zip(*(self.split(item, count) for item in result.values()))
            ]
        return list(self._batch_of(result, count))

    def _batch_of(self, result: Any, count: int) -> Any:
        array = result if isinstance(result, Traced) else np.asarray(result)
        if count == 1 and not array.shape:  # SciPy's multivariate densities drop a batch axis of length 1
            return array[None]
        if array.shape[:1] != (count,):
            raise ValueError(
                f"with vectorized=True, {self.name} must return a result for each of its {count} points along axis 0; "
                f"it returned shape {array.shape}."
            )
        return array

    def example(self, known: Tree) -> Tree:
        """Zeros in the form of a result. The function is called once, since that is the only way to know."""
        inputs = map_leaves(lambda example: np.array([example]), self.examples)
        words = seed(np.arange(3, dtype=WORD), 1, np.arange(1))
        result = self._each(inputs, self._generators(words))[0]
        return (
            map_leaves(lambda leaf: np.zeros(np.shape(leaf), leaf.dtype), result) if known is None else known
        )

    def __call__(self, example: Tree, inputs: tuple[Tree, ...], words: Array | None = None) -> Tree:
        """Results in the form of `example`, along axis 0. The function may overwrite `inputs`."""
        results = self._results(inputs, self._generators(words))
        if isinstance(example, np.ndarray):  # the usual case, in one step
            try:
                batch = np.asarray(results)
                if batch.shape[1:] == example.shape and np.can_cast(batch.dtype, example.dtype):
                    return batch.astype(example.dtype, copy=False)
            except ValueError:
                pass  # results of several shapes, which the slower way names
        if self.settings.vectorized:
            results = self.split(results, len(next(leaves(inputs))))
        converted = [Like(example).convert(self.convert(result), self.name) for result in results]
        batch = map_leaves(lambda *parts: np.array(parts), *converted)
        if any(new.dtype != old.dtype for new, old in zip(leaves(batch), leaves(example))):
            raise Widened(map_leaves(lambda part: np.zeros_like(part[0:1]).reshape(part.shape[1:]), batch))
        return batch

    def replay(self, inputs: tuple[Tree, ...], words: Array | None = None) -> list[Tree]:
        """A result for each point, with the draws that compiled code makes from the same `words`."""
        streams = None if words is None else map(Stream, words)
        return self._each(map_leaves(np.array, inputs), streams)

    def _each(self, inputs: tuple[Tree, ...], rngs: Iterator[Any] | None) -> list[Tree]:
        results = self._results(inputs, rngs)
        vectorized = self.settings.vectorized
        return [
            self.convert(r)
            for r in (self.split(results, len(next(leaves(inputs)))) if vectorized else results)
        ]

    def _generators(self, words: Array | None) -> Iterator[np.random.Generator] | None:
        def reseeded(rows: Array) -> Iterator[np.random.Generator]:
            generator = numpy_generator(rows[0])
            for row in rows:
                set_words(generator, row)
                yield generator

        return reseeded(words) if self.draws and words is not None else None

    def _results(self, inputs: tuple[Tree, ...], rngs: Iterator[Any] | None) -> Any:
        function, args = self.function, self.settings.args
        untouched = map_leaves(np.array, inputs)
        results: list[Any] = []
        # NaN and infinities are data to the algorithms, as they are in compiled code.
        quiet: Any = {kind: "ignore" for kind, mode in np.geterr().items() if mode == "warn"}
        try:
            with np.errstate(**quiet):
                if self.settings.vectorized:
                    result = function(*inputs, *args)
                    return (
                        result
                        if isinstance(result, Mapping)
                        else self._batch_of(result, len(next(leaves(inputs))))
                    )
                columns = [
                    x.tolist() if type(e) is int else unbatch(x) for e, x in zip(self.examples, inputs)
                ]
                for result in map(
                    function, *columns, *([rngs] if rngs else []), *map(itertools.repeat, args)
                ):
                    # The function may hand back a buffer that it uses again.
                    results.append(result if isinstance(result, float) else _detached(result))
        except Exception as error:
            points = (
                untouched if self.settings.vectorized else map_leaves(lambda x: x[len(results)], untouched)
            )
            error.add_note(f"buffon was calling {self.name} at {self.describe(points)}")
            if isinstance(error, TypeError) and error.__traceback__ and not error.__traceback__.tb_next:
                error.add_note(self._call_form())  # the function was never entered
            raise
        return results


def _detached(result: Any) -> Any:
    if np.ma.is_masked(result):
        return np.ma.filled(result, np.nan)
    return map_leaves(lambda leaf: leaf.copy() if isinstance(leaf, np.ndarray) else leaf, result)
