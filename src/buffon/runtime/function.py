"""A user's function inside an algorithm: compiled into it where possible, and otherwise called in Python."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import WORD, Array, Region
from buffon.compiler.passes import inline, pruned
from buffon.compiler.program import call_python, witness
from buffon.compiler.simplify import simplify
from buffon.compiler.tracing import Exhausted, TooLarge, Untraceable, new_trace
from buffon.compiler.trees import Tree, fill, leaves, map_leaves
from buffon.compiler.values import Traced, Value, dtype_of, node_of, wrap
from buffon.random.bits import seed
from buffon.random.stream import Stream
from buffon.runtime import advice
from buffon.runtime.agreement import disagreement
from buffon.runtime.lanes import Lanes, without_numpy_warnings
from buffon.runtime.outputs import Output
from buffon.runtime.points import brief, take_points
from buffon.runtime.python_route import PythonRoute, Widened
from buffon.runtime.settings import Settings

T = TypeVar("T")

CHECKED_POINTS = 8
_LARGEST_ARRAY = 2**24  # elements that compiled code may hold for each lane


class Restart(Exception):
    """A function has changed its route or the type of its result, so the run must start again."""


def restarting(run: Callable[[], T]) -> T:
    """Call `run`, which builds programs from `UserFunction`s that outlive it, until none of those changes."""
    while True:
        try:
            return run()
        except Restart:
            continue


class UserFunction:
    """Stands for `function(*inputs, [rng,] *settings.args)` in traced code.

    `examples` are valid inputs; each is a point, or a Python int for a count or an index. `name` is the
    argument through which the user gave the function.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        examples: tuple[Tree, ...],
        output: Output,
        settings: Settings,
        *,
        draws: bool = False,
    ) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be a function; got {brief(function)}.")
        self.name, self.examples, self.settings, self.draws = name, examples, settings, draws
        self.python = PythonRoute(function, name, examples, output, settings, draws=draws)
        self._in_python = _caller(self.python)
        self._seconds = 0.0  # spent in Python
        self.graph: Region | None = None
        self.reason: str | None = None
        self.example: Tree = None  # zeros in the form of a result
        self._probe: Lanes | None = None
        self._tentative = False
        if settings.compile is False:
            self._use_python("compile=False")
            return
        try:
            self.graph = self._trace()
        except TooLarge as error:
            raise ValueError(
                f"{name}, at {error.location or self.python.location}: {error}. Usually one operand has "
                "shape (n, 1) where (n,) was meant; flatten it with .ravel()."
            ) from None
        except (Untraceable, Exception) as error:  # if the fault is the function's own, Python raises it next
            cause = str(error) if isinstance(error, Untraceable) else f"{type(error).__name__}: {error}"
            self.reason = advice.explain(error, cause, self.python)
        if self.reason:
            self._use_python(self.reason)

    @property
    def compiled(self) -> bool:
        return self.graph is not None

    def _use_python(self, reason: str) -> None:
        self.graph, self.reason, self._probe = None, reason, None
        self.example = self.python.example(self.example)
        if self.settings.compile is True:
            raise ValueError(f"compile=True, but {self.name} cannot be compiled: {reason}. Use compile='auto'.")

    def _trace(self, *, rolls: bool = True) -> Region:
        with new_trace() as graph:
            frontend = interpreter()
            frontend.rolls = rolls

            def param(example: Any) -> Traced:
                return Traced(graph.param(np.shape(example), dtype_of(example)), plain=type(example) is int)

            inputs = map_leaves(param, self.examples)
            inputs = frontend.adopt(map_leaves(lambda x: x[None], inputs) if self.settings.vectorized else inputs)
            streams = [Stream([param(WORD.type(0)) for _ in range(4)])] if self.draws else []
            try:
                result = frontend.call(
                    self.python.function, (*inputs, *streams, *frontend.meet(self.settings.args)), {}
                )
                result = frontend.resolve(result)
            except (Untraceable, Exception) as error:
                if not frontend.rolled or isinstance(error, Exhausted):
                    raise
                return self._trace(rolls=False)  # a count that a rolled loop hid may be needed as a size
            result = self.python.convert(self.python.split(result, 1)[0] if self.settings.vectorized else result)
            graph.results = [node_of(leaf) for leaf in leaves((result, [stream.words for stream in streams]))]
        graph = pruned(graph)
        simplify(graph)
        largest = max((node.size for node in graph.walk() if node.op in ("put", "reduce")), default=0)
        if largest > _LARGEST_ARRAY:
            raise Untraceable(f"it holds an array of {largest:,} numbers, and the limit is {_LARGEST_ARRAY:,}")
        self.example = map_leaves(lambda leaf: np.zeros(np.shape(leaf), dtype_of(leaf)), result)
        return graph

    def __call__(self, *inputs: Tree, rng: Stream | None = None) -> Tree:
        """Trace a call. `rng` is needed if the function draws, and unused otherwise."""
        inputs = map_leaves(lambda example, x: wrap(node_of(x, dtype_of(example))), self.examples, inputs)
        streams = [rng] if self.draws and rng else []
        if self.graph is None:
            return call_python(self._serve, (inputs, *(stream.spawn() for stream in streams)), self.example)
        words = [stream.words for stream in streams]
        halts = any(node.op == "halt" for node in self.graph.walk())
        site = witness(self._halted, (inputs, *map(np.stack, words))) if halts else None
        results = inline(self.graph, [node_of(leaf) for leaf in leaves((inputs, words))], site)
        result, words = fill((self.example, words), map(wrap, results))
        for stream, new in zip(streams, words):
            stream.continue_from(new)
        return result

    def _serve(self, batch: Tree) -> Tree:
        start = time.perf_counter()
        try:
            results = self._in_python(self.example, *batch)
        except Widened as widened:
            self.example = widened.example
            raise Restart from None
        self._seconds += time.perf_counter() - start
        if self._seconds > advice.SLOW_SECONDS and self.settings.compile is not False:
            advice.warn_of_slowness(self.name, str(self.reason))
        return results

    @contextlib.contextmanager
    def tentatively(self) -> Iterator[None]:
        """For points that the caller can do without: one that compiled code gives up on does not change the route."""
        self._tentative = True
        try:
            yield
        finally:
            self._tentative = False

    def _halted(self, batch: Tree) -> NoReturn:
        """Python decides what happens at a point where compiled code gave up. Usually it raises."""
        if self._tentative:
            raise ArithmeticError(f"compiled code gave up on {self.name}")
        self.python.replay(*batch)
        self._use_python(f"{self.python.location}: at {self.python.describe(take_points(batch[0], 0))} it needs Python")
        raise Restart

    def evaluate(self, *inputs: Tree, words: Array | None = None, threads: int = 1) -> Tree:
        """The results for a batch of inputs. A function that draws needs the `words` of a stream for each."""

        def one(state: Tree, *_: Value) -> Tree:
            return self(*state[0], rng=Stream(state[1]) if self.draws else None)

        inputs = map_leaves(lambda example, x: np.asarray(x, dtype_of(example)), self.examples, inputs)
        if self.graph is None:
            with without_numpy_warnings():
                return self._serve((map_leaves(np.array, inputs), *([words] if self.draws else [])))
        self._probe = self._probe or Lanes(one)
        self._probe.threads = threads
        return self._probe((inputs, words))

    def check(self, *inputs: Tree, words: Array | None = None, results: Tree = None) -> None:
        """Compare compiled code with Python on a few of a batch. If they differ, restart in Python.

        `results` that a program has given for the batch spare a call of compiled code, if Python agrees.
        """
        if self.graph is None:
            return
        count = len(next(leaves((inputs, words)), range(CHECKED_POINTS)))
        chosen = _spread_over(count)
        inputs = map_leaves(lambda example, x: np.asarray(x[chosen], dtype_of(example)), self.examples, inputs)
        if self.draws:
            words = seed(np.arange(3, dtype=WORD), 0, chosen) if words is None else words[chosen]
        compare = functools.partial(disagreement, lambda batch: self.python.replay(*batch), (inputs, words))
        if results is not None and not compare(take_points(results, chosen)):
            return
        compiled = self.evaluate(*inputs, words=words)
        found = compare(compiled)
        if found:
            point = self.python.describe(take_points(inputs, found[0]))
            cause = "it may hold hidden state or randomness, or use float32"
            self._use_python(
                f"{self.python.location}: at {point} Python gave {brief(found[1])} and compiled code "
                f"{brief(take_points(compiled, found[0]))}; {cause}. {advice.remedies(cause, self.python)}"
            )
            raise Restart


@functools.lru_cache(maxsize=32)
def _spread_over(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, CHECKED_POINTS).astype(int))


def _caller(route: PythonRoute) -> Callable[..., Tree]:
    if route.settings.executor is None:
        return route
    from buffon.runtime.spreading import Spread  # with cloudpickle, it would add to every start

    return Spread(route, route.settings.executor)


def route_of(functions: Iterable[UserFunction]) -> str | None:
    """Why some of a run's functions are not compiled; None if all are."""
    reasons = [f"{function.name}: {function.reason}" for function in functions if not function.compiled]
    return "\n".join(dict.fromkeys(reasons)) or None
