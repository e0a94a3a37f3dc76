"""Counted loops for library code: quicker to trace than interpreted ones, and with known bounds."""

from collections.abc import Callable

import numpy as np

from buffon.compiler.control import loop
from buffon.compiler.graph import FLOAT, DType, Shape
from buffon.compiler.indexing import as_traced
from buffon.compiler.values import Traced, Value, cast

MOST_UNROLLED = 4


def blank(shape: Shape, dtype: DType = FLOAT) -> Traced:
    """Zeros that traced values can be written into."""
    return as_traced(np.zeros(shape, dtype))


def writable_copy(value: Value, dtype: DType = FLOAT) -> Traced:
    return as_traced(cast(value, dtype))


def each(count: Value, body: Callable[[Value], None], *, most: int | None = None) -> None:
    """`for k in range(count): body(k)`, where `body` writes into arrays. A traced count is at `most` that."""
    if not isinstance(count, Traced) and count <= MOST_UNROLLED:
        for k in range(count):
            body(k)
        return

    def trip(k: Value) -> Value:
        body(k)
        return k + 1 < count

    loop(count > 0, trip, 0, count if most is None else most)


def tabulate(function: Callable[..., Value], shape: Shape, *arrays: Value, dtype: DType = FLOAT) -> Value:
    """Stack `function` of the arrays' rows. Each of its results has this `shape`."""
    rows, result = [as_traced(array) for array in arrays], blank((len(arrays[0]), *shape), dtype)

    def fill(k: Value) -> None:
        result[k] = function(*(row[k] for row in rows))

    each(len(result), fill)
    return result
