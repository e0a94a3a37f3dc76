"""Array operations that leave out whatever known values make pointless. Most data is known, and valid."""

import numpy as np

from buffon.compiler.graph import FLOAT
from buffon.compiler.values import Value, cast, is_traced, operand


def real(value: Value) -> Value:
    """A float64 copy that follows NumPy's rules for arithmetic, not Python's."""
    return cast(operand(value) if is_traced(value) else value, FLOAT)


def never(test: Value) -> bool:
    return not is_traced(test) and not np.any(test)


def always(test: Value) -> bool:
    return not is_traced(test) and bool(np.all(test))


def equals(value: Value, number: float) -> bool:
    """Whether `value` is known to be `number` throughout."""
    return not is_traced(value) and bool(np.all(value == number))


def either(a: Value, b: Value) -> Value:
    return b if never(a) else a if never(b) else a | b


def both(a: Value, b: Value) -> Value:
    return np.False_ if never(a) or never(b) else b if always(a) else a if always(b) else a & b


def select(test: Value, yes: Value, no: Value) -> Value:
    """`np.where`, except that the result may be smaller than the three broadcast together."""
    return no if never(test) else yes if always(test) else np.where(test, yes, no)


def over(a: Value, b: Value) -> Value:
    """`a / b`, with as few divisions at run time as will do."""
    if equals(b, 1):
        return a
    return a * (1 / b) if (is_traced(a) and not is_traced(b)) or np.size(b) < np.size(a) else a / b


def times(factor: Value, logarithm: Value) -> Value:
    """A product in which 0 × ∞ is 0. Testing `factor` alone would lose the derivative at `factor = 0`."""
    return factor * select(both(factor == 0, np.isinf(logarithm)), 0.0, logarithm)


def spread(value: Value, *operands: Value) -> Value:
    """`value` with the shape of `operands` broadcast together."""
    shape = np.broadcast_shapes(*map(np.shape, operands))
    return value if np.shape(value) == shape else np.copy(np.broadcast_to(value, shape))
