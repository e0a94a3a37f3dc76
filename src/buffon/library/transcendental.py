"""NumPy's real functions that are compositions of the primitives."""

import functools
import math

import numpy as np

from buffon.compiler.values import Value, elementwise
from buffon.library.formulas import Formula, negate_if, real_function, rounded_if

ufunc = functools.partial(real_function, "numpy")

ufunc("tan")(lambda x: np.sin(x) / np.cos(x))
ufunc("arcsin")(lambda x: np.arctan(x / np.sqrt((1 - x) * (1 + x))))
ufunc("arccos")(lambda x: 2 * np.arctan(np.sqrt((1 - x) / (1 + x))))
ufunc("deg2rad radians")(lambda x: x * (math.pi / 180))
ufunc("rad2deg degrees")(lambda x: x * (180 / math.pi))
ufunc("exp2")(lambda x: elementwise("pow", 2.0, x))
ufunc("float_power")(lambda base, exponent: elementwise("pow", base, exponent))


def _logarithm(base: float, x: Value) -> Value:
    """Exact at whole powers of the base, so that rounding the result down is safe."""
    y = np.log(x) * (1 / math.log(base))
    return rounded_if(np.abs(y - np.rint(y)) < 2.0**-51 * np.abs(y), y)


ufunc("log2")(functools.partial(_logarithm, 2))
ufunc("log10")(functools.partial(_logarithm, 10))


@ufunc("sinc")
def sinc(x: Value) -> Value:
    angle = math.pi * x
    return np.where(np.abs(x) < 1e-5, 1 - angle * angle / 6, np.sin(angle) / angle)


@ufunc("arctan2")
def arctan2(y: Value, x: Value) -> Value:
    steep = np.abs(y) > np.abs(x)
    diagonal = np.copysign(np.where(y == 0, 0.0, 1.0), y) * np.copysign(1.0, x)
    undefined = (np.abs(y) == np.abs(x)) & ((y == 0) | np.isinf(y))
    ratio = np.divide(np.where(steep, x, y), np.where(steep, y, x))
    angle = np.arctan(np.where(undefined, diagonal, ratio))
    half_turn = np.copysign(math.pi, y)
    return np.where(steep, half_turn / 2 - angle, np.where(np.signbit(x), half_turn + angle, angle))


@ufunc("hypot")
def hypot(*sides: Value) -> Value:
    """Scaled by a power of two where the squares would leave the range of floats."""
    longest = functools.reduce(np.fmax, map(np.abs, sides))
    scale = np.where(longest > 2.0**500, 2.0**-600, np.where(longest < 2.0**-500, 2.0**600, 1.0))
    length = np.sqrt(functools.reduce(np.add, (np.square(side * scale) for side in sides))) / scale
    return np.where(longest == np.inf, np.inf, length)


def _odd(formula: Formula) -> Formula:
    return lambda x: negate_if(x < 0, formula(negate_if(x < 0, x)))


@ufunc("cbrt")
@_odd
def cbrt(x: Value) -> Value:
    root = elementwise("pow", x, 1 / 3)  # the exponent is inexact, which a Newton step makes up for
    return np.where((x == 0) | (x == np.inf), x, root - (root - x / (root * root)) / 3)


@ufunc("sinh")
@_odd
def sinh(x: Value) -> Value:
    grown = np.expm1(np.where(x < 700, x, x / 2))
    return np.where(x < 700, (grown + grown / (grown + 1)) / 2, grown / 2 * grown)


@ufunc("cosh")
def cosh(x: Value) -> Value:
    size = np.abs(x)
    grown = np.exp(np.where(size < 700, size, size / 2))
    return np.where(size < 700, (grown + 1 / grown) / 2, grown / 2 * grown)


@ufunc("arcsinh")
@_odd
def arcsinh(x: Value) -> Value:
    return _log_of_double(x, x * (1 + x / (1 + np.sqrt(1 + x * x))))


@ufunc("arccosh")
def arccosh(x: Value) -> Value:
    return np.where(x < 1, np.nan, _log_of_double(x, (x - 1) + np.sqrt((x - 1) * (x + 1))))


def _log_of_double(x: Value, excess: Value) -> Value:
    """`log1p(excess)`, which is `log(2x)` long before `excess` overflows."""
    return np.log1p(np.where(x > 1e100, x, excess)) + np.where(x > 1e100, math.log(2), -0.0)


@ufunc("arctanh")
@_odd
def arctanh(x: Value) -> Value:
    return np.log1p(2 * x / (1 - x)) / 2
