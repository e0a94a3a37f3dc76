"""NumPy's elementwise functions."""

import functools
import operator

import numpy as np

from buffon.compiler.graph import BOOL, FLOAT, INT
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, common_dtype, dtype_of, elementwise, fail, operand, shape_of

_ON_BOOLS = {"add": "bitwise_or", "maximum": "bitwise_or", "multiply": "bitwise_and", "minimum": "bitwise_and"}
_KEEP_INTEGERS = ("floor", "ceil", "trunc")


def _primitive(name: str, *values: Value) -> Value:
    dtype = common_dtype(*values)
    if dtype == BOOL and name in ("subtract", "negative"):
        raise TypeError(f"NumPy's {name} does not take booleans")
    if dtype == FLOAT and name.startswith(("bitwise", "invert", "left_", "right_")):
        raise TypeError(f"NumPy's {name} does not take floats")
    if (dtype != FLOAT and name in _KEEP_INTEGERS) or (dtype == BOOL and name == "absolute"):
        return cast(values[0], dtype)
    if dtype == BOOL and name.startswith(("less", "fmod", "left_", "right_")):
        values = tuple(cast(value, INT) for value in values)
    return elementwise(_ON_BOOLS.get(name, name) if dtype == BOOL else name, *values)


for _name, _row in ELEMENTWISE.items():
    if _row.numpy is getattr(np, _name, None) and _name not in ("where", "pow"):
        implements("numpy", _name)(functools.partial(_primitive, _name))

implements("numpy", "greater")(lambda a, b: _primitive("less", b, a))
implements("numpy", "greater_equal")(lambda a, b: _primitive("less_equal", b, a))
implements("numpy", "logical_not")(lambda a: ~cast(a, BOOL))
implements("numpy", "logical_and")(lambda a, b: cast(a, BOOL) & cast(b, BOOL))
implements("numpy", "logical_or")(lambda a, b: cast(a, BOOL) | cast(b, BOOL))
implements("numpy", "logical_xor")(lambda a, b: cast(a, BOOL) ^ cast(b, BOOL))
implements("numpy", "positive conjugate")(lambda a: cast(a, dtype_of(a)))
implements("numpy", "fabs")(lambda a: np.abs(cast(a, FLOAT)))
implements("numpy", "square")(lambda a: np.multiply(a, a))
implements("numpy", "isnan")(lambda a: np.not_equal(a, a))
implements("numpy", "isinf")(lambda a: np.fabs(a) == np.inf)
implements("numpy", "isfinite")(lambda a: np.fabs(a) < np.inf)
implements("numpy", "isposinf")(lambda a: np.equal(a, np.inf))
implements("numpy", "isneginf")(lambda a: np.equal(a, -np.inf))
implements("numpy", "signbit")(lambda a: np.copysign(1.0, a) < 0)
implements("numpy", "fmax")(lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, np.maximum(a, b))))
implements("numpy", "fmin")(lambda a, b: np.where(np.isnan(a), b, np.where(np.isnan(b), a, np.minimum(a, b))))
implements("numpy", "fix")(lambda a: np.trunc(operand(a)))
implements("numpy", "divmod")(lambda a, b: (np.floor_divide(a, b), np.remainder(a, b)))
implements("numpy", "real ndarray.real ndarray.conj ndarray.conjugate")(operand)
implements("numpy", "imag ndarray.imag")(lambda a: np.zeros(shape_of(a), dtype_of(a))[()])


@implements("numpy", "sign")
def sign(a: Value) -> Value:
    a = operand(a)
    if dtype_of(a) == BOOL:
        raise TypeError("NumPy's sign does not take booleans")
    return np.where(a > 0, 1, np.where(a < 0, -1, np.where(a == 0, 0, a)))


@implements("numpy", "where")
def where(test: Value, yes: Value = None, no: Value = None) -> Value:
    if yes is None:
        return np.nonzero(operand(test))
    return elementwise("where", test, yes, no)


@implements("numpy", "clip ndarray.clip")
def clip(a: Value, a_min: Value = None, a_max: Value = None, *, min: Value = None, max: Value = None) -> Value:
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    a = a if low is None else np.maximum(a, low)
    return np.positive(a) if high is None else np.minimum(a, high)


@implements("numpy", "remainder")
def remainder(a: Value, b: Value) -> Value:
    """The remainder with the sign of `b`."""
    if common_dtype(a, b) == INT and type(b) is int and b > 0 and b & (b - 1) == 0:
        return np.bitwise_and(a, b - 1)
    rest = np.fmod(a, b)
    rest = np.where((rest != 0) & ((rest < 0) != np.less(b, 0)), rest + b, rest)
    return np.where(rest == 0, np.copysign(0.0, b), rest) if dtype_of(rest) == FLOAT else rest


@implements("numpy", "floor_divide")
def floor_divide(a: Value, b: Value) -> Value:
    rest = np.fmod(a, b)
    rounded_up = (rest != 0) & ((rest < 0) != np.less(b, 0))
    if dtype_of(rest) != FLOAT:
        return elementwise("quotient", cast(a, dtype_of(rest)), b) - rounded_up
    quotient, whole = np.divide(a, b), np.rint((a - rest) / b - rounded_up)
    return np.where(np.equal(b, 0), quotient, np.where(whole == 0, np.copysign(0.0, quotient), whole))


@implements("numpy", "power")
def power(base: Value, exponent: Value) -> Value:
    """Small known exponents become products."""
    base, exponent = operand(base), operand(exponent)
    dtype = FLOAT if common_dtype(base, exponent) == FLOAT else INT
    if not isinstance(exponent, Traced) and not shape_of(exponent):
        base, count = cast(base, dtype), float(exponent)
        if count == 0.5:
            return np.sqrt(base)
        if count in (-1, -2, -3, -4) and dtype == FLOAT:
            return _by_squaring(1.0 / base, -int(count))
        if count.is_integer() and 0 <= count <= (8 if dtype == FLOAT else 64):
            return _by_squaring(base, int(count))
    if dtype == FLOAT:
        return elementwise("pow", base, exponent)
    fail(np.less(exponent, 0))
    result: Value = 1
    base = cast(base, INT)
    for bit in range(6):  # any larger exponent overflows, unless the base is 0, 1 or -1
        result, base = result * np.where(np.right_shift(exponent, bit) & 1, base, 1), base * base
    return result * np.where(np.greater(exponent, 63), base, 1)


def _by_squaring(base: Value, count: int) -> Value:
    if count < 2:
        return base if count else np.ones(base.shape, base.dtype)[()]
    half = _by_squaring(base, count // 2)
    return half * half * base if count % 2 else half * half


@implements("numpy", "reciprocal")
def reciprocal(a: Value) -> Value:
    if dtype_of(a) != FLOAT:
        raise Untraceable("np.reciprocal of integers is not compiled")
    return np.divide(1.0, a)


@implements("numpy", "heaviside")
def heaviside(a: Value, at_zero: Value) -> Value:
    return np.where(np.equal(a, 0), at_zero, np.maximum(np.sign(cast(a, FLOAT)), 0.0))


@implements("numpy", "round around ndarray.round")
def around(a: Value, decimals: int = 0) -> Value:
    scale = 10.0 ** abs(operator.index(decimals))
    if decimals < 0:
        return cast(np.rint(np.divide(a, scale)) * scale, dtype_of(a))
    if dtype_of(a) != FLOAT:
        return np.positive(a)
    return np.rint(np.multiply(a, scale)) / scale if decimals else np.rint(a)


@implements("numpy", "modf")
def modf(a: Value) -> tuple[Value, Value]:
    a = cast(operand(a), FLOAT)
    return np.copysign(np.where(np.isinf(a), 0.0, a - np.trunc(a)), a), np.trunc(a)


@implements("numpy", "nan_to_num")
def nan_to_num(x: Value, *, nan: Value = 0.0, posinf: Value = None, neginf: Value = None) -> Value:
    x, largest = operand(x), np.finfo(FLOAT).max
    if dtype_of(x) != FLOAT:
        return np.positive(x)
    result = np.where(x == np.inf, largest if posinf is None else posinf, x)
    result = np.where(x == -np.inf, -largest if neginf is None else neginf, result)
    return np.where(np.isnan(x), nan, result)


@implements("numpy", "isclose")
def isclose(a: Value, b: Value, rtol: Value = 1e-5, atol: Value = 1e-8, equal_nan: bool = False) -> Value:
    a, b = cast(operand(a), FLOAT), cast(operand(b), FLOAT)
    close = ((np.abs(a - b) <= atol + rtol * np.abs(b)) & np.isfinite(b)) | (a == b)
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@implements("numpy", "allclose")
def allclose(*args: Value, **options: Value) -> Value:
    return cast(np.all(isclose(*args, **options)), BOOL, plain=True)
