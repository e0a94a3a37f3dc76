"""What the formulas for real functions are written with. All of it works on traced and concrete values."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.graph import FLOAT, INT
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.table import implements
from buffon.compiler.values import Value, cast, elementwise, is_traced, operand, reinterpret

Formula = Callable[..., Value]


def real(value: Value) -> Value:
    """A float64 copy that follows NumPy's rules for arithmetic, not Python's."""
    return cast(operand(value) if is_traced(value) else value, FLOAT)


def real_function(module: str, names: str) -> Callable[[Formula], Formula]:
    """Like `implements`, for a formula whose arguments are all to be made `real`."""

    def register(formula: Formula) -> Formula:
        @functools.wraps(formula)
        def function(*args: Value, **kwargs: Value) -> Value:
            return formula(*map(real, args), **{name: real(value) for name, value in kwargs.items()})

        return implements(module, names)(function)

    return register


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Horner's rule, constant term first."""
    fma = functools.partial(elementwise, "fma") if is_traced(x) else ELEMENTWISE["fma"].numpy
    return functools.reduce(lambda total, term: fma(total, x, term), reversed(coefficients))


def rarely(test: Value, slow: Callable[[], Value], usual: Value) -> Value:
    """`np.where(test, slow(), usual)`, where `slow` runs only if an element needs it."""
    return branch(np.any(test), lambda: np.where(test, slow(), usual), lambda: usual)


def negate_if(test: Value, x: Value) -> Value:
    """Unlike `abs` and `copysign`, this leaves a smooth function its slope at zero."""
    return np.where(test, -x, x)


def frozen(x: Value) -> Value:
    """`x` with no derivative."""
    return reinterpret(reinterpret(x, INT), FLOAT)


def rounded_if(test: Value, x: Value) -> Value:
    """Remove the rounding error from results that should be whole numbers, and keep their slope."""
    return np.where(test & np.isfinite(x), x - frozen(x - np.rint(x)), x)
