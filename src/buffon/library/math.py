"""Python's `math`. Results are Python's own numbers, and a run halts wherever Python would raise."""

import functools
import math
import operator

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import BOOL, FLOAT, INT
from buffon.compiler.indexing import as_traced, getitem
from buffon.compiler.table import implements
from buffon.compiler.values import Value, cast, dtype_of, elementwise, fail, is_traced, shape_of
from buffon.library.formulas import Formula, real
from buffon.library.special.gamma import gamma, gammaln
from buffon.library.transcendental import hypot


def _number(value: Value) -> Value:
    if shape_of(value):
        raise TypeError("only a 0-dimensional array can be converted to a Python number")
    return real(value)


def _integer(value: Value) -> Value:
    if shape_of(value) or dtype_of(value) == FLOAT:
        raise TypeError("only an integer can be interpreted as an integer")
    return cast(value, INT)


def _plain(value: Value) -> Value:
    return cast(value, dtype_of(value), plain=True)


def _total(formula: Formula, *args: Value) -> Value:
    return _plain(formula(*map(_number, args)))


def _checked(formula: Formula, *args: Value) -> Value:
    """Python raises where NaN comes from numbers, or an infinity from finite numbers."""
    result = _total(formula, *args)
    finite = functools.reduce(operator.and_, map(np.isfinite, args))
    given_nan = functools.reduce(operator.or_, map(np.isnan, args))
    fail(np.isnan(result) & ~given_nan, (ValueError,))
    fail(np.isinf(result) & finite, (OverflowError,) if formula in _OVERFLOW else (OverflowError, ValueError))
    return result


def _power(base: Value, exponent: Value) -> Value:
    """`np.power` turns known exponents into products, but its square root differs at -0 and -inf."""
    whole = not is_traced(exponent) and exponent.is_integer()
    return np.power(base, exponent) if whole else elementwise("pow", base, exponent)


_OVERFLOW = (np.exp, np.exp2, np.expm1, np.sinh, np.cosh)  # the others have poles too
_NEVER_RAISE: dict[str, Formula] = {
    "atan": np.arctan, "atan2": np.arctan2, "asinh": np.arcsinh, "tanh": np.tanh, "cbrt": np.cbrt,
    "fabs": np.fabs, "copysign": np.copysign, "degrees": np.degrees, "radians": np.radians, "hypot": hypot,
    "isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite,
    "erf": functools.partial(elementwise, "erf"), "erfc": functools.partial(elementwise, "erfc"),
}  # fmt: skip
_MAY_RAISE: dict[str, Formula] = {
    "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1, "log1p": np.log1p, "log2": np.log2, "log10": np.log10,
    "sqrt": np.sqrt, "pow": _power, "fmod": np.fmod, "sin": np.sin, "cos": np.cos, "tan": np.tan,
    "asin": np.arcsin, "acos": np.arccos, "sinh": np.sinh, "cosh": np.cosh, "acosh": np.arccosh,
    "atanh": np.arctanh, "gamma": gamma, "lgamma": lambda x: gammaln(np.where(x == -np.inf, np.inf, x)),
}  # fmt: skip

for _table, _call in ((_NEVER_RAISE, _total), (_MAY_RAISE, _checked)):
    for _name, _formula in _table.items():
        implements("math", _name)(functools.partial(_call, _formula))

implements("math", "modf")(lambda x: tuple(map(_plain, np.modf(_number(x)))))


@implements("math", "log")
def log(x: Value, base: Value = None) -> Value:
    x = _number(x)
    fail(x <= 0, (ValueError,))
    return _plain(np.log(x)) if base is None else log(x) / log(base)


def _rounded(rounding: Formula, x: Value) -> Value:
    number = _number(x)
    if dtype_of(x) == FLOAT:
        x = rounding(number)
        fail(~(np.abs(x) < 2.0**63))
    return cast(x, INT, plain=True)


for _name in ("floor", "ceil", "trunc"):
    implements("math", _name)(functools.partial(_rounded, getattr(np, _name)))


def _remainder(x: Value, y: Value) -> Value:
    size = np.abs(y)
    rest = np.fmod(x, 2 * size)  # with an even quotient, which ties must have
    beyond = 2 * np.abs(rest) > size
    rest = np.where(beyond, rest - np.copysign(size, x), rest)
    rest = np.where(beyond & (2 * rest * np.sign(x) >= size), rest - np.copysign(size, x), rest)
    return np.where(rest == 0, np.copysign(0.0, x), rest)


implements("math", "remainder")(functools.partial(_checked, _remainder))


@implements("math", "isclose")
def isclose(a: Value, b: Value, *, rel_tol: Value = 1e-9, abs_tol: Value = 0.0) -> Value:
    a, b = _number(a), _number(b)
    fail(np.less(rel_tol, 0) | np.less(abs_tol, 0))
    allowed = np.maximum(rel_tol * np.maximum(np.abs(a), np.abs(b)), abs_tol)
    return cast((a == b) | ((np.abs(a - b) <= allowed) & np.isfinite(a) & np.isfinite(b)), BOOL, plain=True)


@implements("math", "dist")
def dist(p: Value, q: Value) -> Value:
    return _total(hypot, *(_number(a) - _number(b) for a, b in zip(p, q, strict=True)))


@implements("math", "prod")
@traceable
def prod(items: Value, *, start: Value = 1) -> Value:
    for item in items:
        start = start * item
    return start


@traceable
def _compensated_sum(items: Value) -> tuple[Value, Value]:
    total, lost = 0.0, 0.0
    for item in items:
        term = float(item)
        rounded = total + term
        taken = rounded - total
        total, lost = rounded, lost + ((total - (rounded - taken)) + (term - taken))
    return total, lost


@implements("math", "fsum")
def fsum(items: Value) -> Value:
    """Summed in twice the precision, where Python's sum is exact."""
    items = real(items)
    total, lost = _compensated_sum(items)
    fail((np.isnan(total) & ~np.any(np.isnan(items))) | (np.isinf(total) & np.all(np.isfinite(items))))
    return _plain(np.where(np.isfinite(total), total + lost, total))


@implements("math", "factorial")
def factorial(n: Value) -> Value:
    n = _integer(n)
    fail((n < 0) | (n > 20))  # 21! needs more than 64 bits
    return _plain(getitem(as_traced(np.array([math.factorial(k) for k in range(21)])), n))


@implements("math", "comb")
def comb(n: Value, k: Value) -> Value:
    n, k = _integer(n), _integer(k)
    fail((n < 0) | (k < 0))
    return _choose(_plain(n), _plain(np.minimum(k, n - k)))


@traceable
def _choose(n: Value, k: Value) -> Value:
    count = int(k >= 0)
    for j in range(k):  # a product past 64 bits halts the run, within 33 steps
        count = count * (n - j) // (j + 1)
    return count


@implements("math", "perm")
def perm(n: Value, k: Value = None) -> Value:
    return factorial(n) if k is None else comb(n, k) * factorial(np.where(np.greater(k, n), 0, k))


@implements("math", "gcd")
@traceable
def gcd(a: Value, b: Value) -> Value:
    a, b = _plain(_integer(a)), _plain(_integer(b))
    while b != 0:
        a, b = b, a % b
    return abs(a)
