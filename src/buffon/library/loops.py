"""Counted loops that are quicker to trace than interpreted ones, with known bounds. They also run outside a trace."""

from collections.abc import Callable

import numpy as np

from buffon.compiler.control import loop
from buffon.compiler.graph import FLOAT, DType, Shape
from buffon.compiler.indexing import as_traced
from buffon.compiler.tracing import is_tracing
from buffon.compiler.values import Traced, Value, cast

MOST_UNROLLED = 4


def blank(shape: Shape, dtype: DType = FLOAT) -> Value:
    """Zeros that traced values can be written into."""
    return writable_copy(np.zeros(shape, dtype), dtype)


def writable_copy(value: Value, dtype: DType = FLOAT) -> Value:
    copy = cast(value, dtype)
    return as_traced(copy) if is_tracing() else copy


def each(
    count: Value, body: Callable[[Value], object], *, most: int | None = None, unroll: int = MOST_UNROLLED
) -> None:
    """`for k in range(count): body(k)`, where `body` writes into arrays. A traced count is at `most` that.

    Up to `unroll` trips are written out, which lets small arrays live in registers.
    """
    if not isinstance(count, Traced) and (count <= unroll or not is_tracing()):
        for k in range(count):
            body(k)
        return

    def trip(k: Value) -> Value:
        body(k)
        return k + 1 < count

    loop(count > 0, trip, 0, most if isinstance(count, Traced) or most else count)


def tabulate(function: Callable[..., Value], shape: Shape, *arrays: Value, dtype: DType = FLOAT) -> Value:
    """Stack `function` of the arrays' rows. Each of its results has this `shape`."""
    rows, result = [as_traced(array) for array in arrays], blank((len(arrays[0]), *shape), dtype)

    def fill(k: Value) -> None:
        result[k] = function(*(row[k] for row in rows))

    each(len(result), fill)
    return result
