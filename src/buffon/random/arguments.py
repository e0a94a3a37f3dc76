"""How `Stream`'s methods take arguments, refuse them and give results, all as NumPy's do."""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from buffon.compiler.graph import FLOAT, INT, DType, Shape
from buffon.compiler.tracing import Untraceable, is_tracing
from buffon.compiler.values import Value, cast, dtype_of, fail, is_traced, operand, reinterpret, shape_of

F = TypeVar("F", bound=Callable[..., Any])


def shape_for(size: Any, *shapes: Shape) -> Shape:
    """The shape of the draws, given those of the parameters."""
    if size is None:
        return np.broadcast_shapes(*shapes) if any(shapes) else ()
    shape = tuple(map(operator.index, size)) if np.ndim(size) else (operator.index(size),)
    if np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"size {shape} does not hold parameters of shapes {shapes}")
    return shape


def result(draws: Value, size: Any) -> Value:
    """A single draw is one of Python's numbers."""
    return draws if size is not None or shape_of(draws) else cast(draws, dtype_of(draws), plain=True)


def whole(value: Value) -> Value:
    """`value` as int64. Like NumPy, this truncates one float and refuses an array of them."""
    if not is_traced(value) and not np.ndim(value):
        return np.int64(int(value))
    value = operand(value) if is_traced(value) else np.asarray(value)
    if dtype_of(value) == FLOAT:
        if value.shape:
            raise TypeError("an array of counts must hold integers")
        fail(~(np.abs(value) < 2.0**63))
    return cast(value, INT)


def negative(value: Value) -> Value:
    """NumPy's test for a scale, which refuses -0.0 and lets NaN pass."""
    return reinterpret(value, INT) <= -(2**52)


def outside(value: Value, low: float, high: float) -> Value:
    """True for NaN too."""
    return ~((value >= low) & (value <= high))


def refuse(test: Value, method: str, /, *args: Any, **kwargs: Any) -> None:
    """Where `test` holds, compiled code halts, and in Python NumPy's `method` raises its own exception."""
    if is_tracing():
        fail(test)
    elif np.any(test):
        getattr(np.random.default_rng(0), method)(*args, **kwargs)


def only_default(dtype: Any, default: DType, out: Any = None) -> None:
    if np.dtype(dtype) != default or out is not None:
        raise Untraceable(f"draws are compiled only as {default}, and without out=")


def quietly(method: F) -> F:
    """Words overflow on purpose, and NumPy's samplers give infinities and NaN without a warning."""
    quiet: F = np.errstate(all="ignore")(method)
    return quiet


def sampler(invalid: Callable[..., Value] = lambda *_: False) -> Callable[[F], F]:
    """Make a method of `Stream` from a formula, which gets its parameters as floats and `size` as a shape.

    The parameters are the arguments before `size`, and NumPy raises where `invalid(*parameters)` holds.
    """

    def decorate(formula: F) -> F:
        signature = inspect.signature(formula)
        count = list(signature.parameters).index("size") - 1

        @quietly
        @functools.wraps(formula)
        def method(*args: Any, **kwargs: Any) -> Value:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            only_default(bound.arguments.get("dtype", FLOAT), FLOAT, bound.arguments.get("out"))
            rng, *given, size = bound.args[: count + 2]
            parameters = [cast(parameter, FLOAT) for parameter in given]
            refuse(invalid(*parameters), formula.__name__, *given, size)
            return result(formula(rng, *parameters, shape_for(size, *map(shape_of, parameters))), size)

        return method  # type: ignore[return-value]

    return decorate
