"""Loops for samplers. They run natively, which traces faster than interpreting, and work outside a trace too."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from buffon.compiler.control import branch, loop
from buffon.compiler.graph import DType, Shape
from buffon.compiler.indexing import as_traced
from buffon.compiler.tracing import Cell, is_tracing
from buffon.compiler.values import Traced, Value, cast, dtype_of, shape_of


def while_loop(going: Value, body: Callable[..., tuple[Value, ...]], *state: Value) -> tuple[Value, ...]:
    """`while going: going, *state = body(*state)`. Gives the last state."""
    if not is_tracing():
        while going:
            going, *rest = body(*state)
            state = tuple(rest)
        return state
    cell = Cell(state)

    def step(_: Value) -> Value:
        again, *rest = body(*cell.value)
        cell.set(tuple(rest))
        return again

    if isinstance(going, Traced) or going:
        loop(going, step)
    last: tuple[Value, ...] = cell.value
    return last


def for_loop(count: int, body: Callable[[Value], object]) -> None:
    """`for k in range(count): body(k)`. The body may write into arrays that are `writable`."""

    def step(k: Value) -> Value:
        body(k)
        return k + 1 < count

    if is_tracing() and count > 1:
        loop(True, step, 0, count)
    else:
        for k in range(count):
            body(k)


def writable(array: Value) -> Value:
    """A copy of `array` that can take traced values."""
    copy = cast(array, dtype_of(array))
    return as_traced(copy) if is_tracing() else copy


def empty(shape: Shape, dtype: DType) -> Value:
    return writable(np.zeros(shape, dtype))


def item(array: Value, index: Value) -> Value:
    """`array[index]`, where either may be traced."""
    return (as_traced(array) if isinstance(index, Traced) else array)[index]


def flat(value: Value, shape: Shape) -> Value:
    return np.broadcast_to(value, shape).reshape(math.prod(shape))


def by_rejection(
    propose: Callable[..., tuple[Value, Value, Value]],
    rejects: Callable[..., Value],
    shape: Shape,
    parameters: Sequence[Value],
) -> Value:
    """An accepted candidate for each element.

    `propose(shape, *parameters)` gives candidates, evidence for testing them, and whether a cheap squeeze leaves
    each in doubt. It runs once for the whole array. Only doubtful elements go on, one at a time, to the exact test
    `rejects(candidate, evidence, *parameters)`, so a group of lanes usually skips that. NaN must not be rejected.
    """

    def settle(doubtful: Value, candidate: Value, evidence: Value, own: Sequence[Value]) -> Value:
        def retry(candidate: Value, evidence: Value) -> tuple[Value, ...]:
            candidate, evidence, doubtful = branch(
                rejects(candidate, evidence, *own),
                lambda: propose((), *own),
                lambda: (candidate, evidence, np.False_),
            )
            return doubtful, candidate, evidence

        return while_loop(doubtful, retry, candidate, evidence)[0]

    candidates, evidence, doubtful = propose(shape, *parameters)
    if not shape:
        return settle(doubtful, candidates, evidence, parameters)
    results, evidence, doubtful = (
        writable(flat(candidates, shape)),
        flat(evidence, shape),
        flat(doubtful, shape),
    )
    columns = [flat(parameter, shape) if shape_of(parameter) else parameter for parameter in parameters]

    def repair(k: Value) -> None:
        own = [item(column, k) if shape_of(column) else column for column in columns]
        results[k] = settle(doubtful[k], results[k], evidence[k], own)

    if is_tracing():
        for_loop(len(results), repair)
    else:
        for k in np.flatnonzero(doubtful):
            repair(k)
    return results.reshape(shape)
