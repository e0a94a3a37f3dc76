"""Loops for samplers. They trace natively, which is faster than interpreting, and also run outside one."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from buffon.compiler.control import branch, loop
from buffon.compiler.graph import Shape
from buffon.compiler.indexing import as_traced
from buffon.compiler.tracing import Cell, is_tracing
from buffon.compiler.values import Traced, Value, dtype_of, is_traced, shape_of
from buffon.library.loops import each, writable_copy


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


def range_loop(start: Value, stop: Value, body: Callable[[Value], object]) -> None:
    """`for k in range(start, stop): body(k)`, where the ends may be traced."""
    each(stop - start, lambda k: body(start + k))


def writable(array: Value) -> Value:
    """A copy of `array`, of its own type, that can take traced values."""
    return writable_copy(array, dtype_of(array))


def item(array: Value, index: Value) -> Value:
    """`array[index]`, where either may be traced."""
    return (as_traced(array) if is_traced(index) else array)[index]


def flat(value: Value, shape: Shape) -> Value:
    return np.broadcast_to(value, shape).reshape(math.prod(shape))


def either(test: Value, then: Callable[[], Value], otherwise: Callable[[], Value], shape: Shape) -> Value:
    """`np.where(test, then(), otherwise())` for floats of `shape`, without a call that no element needs."""
    if not shape_of(test):
        return branch(test, then, otherwise)
    first = branch(np.any(test), then, lambda: np.zeros(shape))
    return np.where(test, first, branch(np.all(test), lambda: np.zeros(shape), otherwise))


def by_rejection(
    propose: Callable[..., tuple[Value, ...]],
    shape: Shape,
    parameters: Sequence[Value],
    rejects: Callable[..., Value] = lambda *_: True,
) -> Value:
    """An accepted candidate for each element.

    `propose(shape, *parameters)` gives `(doubtful, candidate, *evidence)`, and runs once for the whole array.
    Only doubtful elements go on, one at a time, so a group of lanes usually skips the rest. If doubt comes
    from a cheap squeeze, `rejects(candidate, *evidence, *parameters)` is the exact test. NaN must pass.
    """

    def settle(proposal: Sequence[Value], own: Sequence[Value]) -> Value:
        def retry(*trial: Value) -> Value:
            return branch(rejects(*trial, *own), lambda: propose((), *own), lambda: (np.False_, *trial))

        return while_loop(proposal[0], retry, *proposal[1:])[0]

    proposals = propose(shape, *parameters)
    if not shape:
        return settle(proposals, parameters)
    doubtful, candidates, *evidence = (flat(part, shape) for part in proposals)
    results = writable(candidates)
    columns = [flat(parameter, shape) if shape_of(parameter) else parameter for parameter in parameters]

    def repair(k: Value) -> None:
        own = [item(column, k) if shape_of(column) else column for column in columns]
        results[k] = settle([item(part, k) for part in (doubtful, results, *evidence)], own)

    if is_tracing():
        each(len(results), repair, unroll=1)
    else:
        for k in np.flatnonzero(doubtful):
            repair(k)
    return results.reshape(shape)
