"""The operations of the graph.

Elementwise ones broadcast their operands, and have a row each in `ELEMENTWISE`. The rest are:

| operation | meaning |
| --- | --- |
| `const`, `ramp`, `empty`, `param` | see `graph.py` |
| `take(a, positions)` | `a.flat[positions]` |
| `put(a, positions, values)` | a copy of `a` with `values` at those flat positions; added to it if `attr` |
| `reduce(a)` | `attr` is (elementwise operation, axes) |
| `cond(test)` | the results of its first region if `test`, else of its second |
| `loop(going, *starts)` | runs its region while `going`; the region gives `(going, *values)` again |
| `custom(a, *inputs)` | `a`, with the derivative rules in `attr`; see `pullbacks.py` |
| `load()`, `store(row, a)` | read and write the `Port` in `attr` |
| `suspend()` | wait while Python serves the `Site` in `attr` |
| `halt(test)` | end the whole call at the `Site` in `attr` if `test` |
"""

import importlib
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler import partials
from buffon.compiler.backend import arithmetic
from buffon.compiler.backend.assembler import Vec, call, subroutine, where
from buffon.compiler.backend.elementary import circular, error, exponential, gamma
from buffon.compiler.graph import BOOL, FLOAT, Array, DType, Node

EFFECTS = frozenset({"store", "suspend", "halt"})

Partial = Callable[..., Any] | None


@dataclass(frozen=True)
class Primitive:
    name: str
    numpy: Callable[..., Any]
    lower: Callable[..., Vec]
    takes: str = "numbers"  # "numbers" are promoted to one type, "reals" to float64
    compares: bool = False
    converts: bool = False  # `numpy` and `lower` also take the type of the result
    cost: int = 1  # instructions, roughly
    # The derivative in each operand, from the result and the operands; `None` where it is zero.
    partials: tuple[Partial, ...] | None = None


def _intrinsic(name: str) -> Callable[..., Vec]:
    return lambda *operands: call(name, *operands)


def _libm(
    function: Callable[..., Vec], numpy: Callable[..., Any], cost: int, *slopes: Partial, inline: int = 0
) -> Primitive:
    lower = subroutine(function, inline_up_to=inline)
    return Primitive(function.__name__, numpy, lower, "reals", cost=cost, partials=slopes)


def _each(function: Callable[[float], float]) -> Callable[[Any], Any]:
    """A function of one float, over an array. SciPy has these too, but takes long to import."""
    each = np.frompyfunc(function, 1, 1)
    return lambda x: np.asarray(each(np.asarray(x, FLOAT)), FLOAT)[()]


def _scipy(name: str) -> Callable[[Any], Any]:
    return lambda x: getattr(importlib.import_module("scipy.special"), name)(np.asarray(x, FLOAT))


def _lgamma(x: float) -> float:
    try:
        return x if x == -math.inf else math.lgamma(x)
    except (ValueError, OverflowError):  # a pole, or too large
        return math.inf


def _log_of_exp(x: Array, grown: Array) -> Array:
    return np.where(np.abs(x) > exponential.SAFE_EXPONENT, np.log(grown), x)


def _quotient(a: Array, b: Array) -> Array:
    result: Array = (a - np.fmod(a, b)) // b
    return result


_ONE, _MINUS_ONE = (lambda *_: 1.0), (lambda *_: -1.0)
_LARGER = (lambda y, a, b: partials.share(a > b, a == b), lambda y, a, b: partials.share(b > a, a == b))

ELEMENTWISE = {
    primitive.name: primitive
    for primitive in [
        Primitive("add", np.add, operator.add, partials=(_ONE, _ONE)),
        Primitive("subtract", np.subtract, operator.sub, partials=(_ONE, _MINUS_ONE)),
        Primitive("multiply", np.multiply, operator.mul, partials=(lambda y, a, b: b, lambda y, a, b: a)),
        Primitive(
            "divide",
            np.divide,
            operator.truediv,
            "reals",
            cost=4,
            partials=(lambda y, a, b: np.divide(1.0, b), lambda y, a, b: -y / b),
        ),
        Primitive("negative", np.negative, operator.neg, partials=(_MINUS_ONE,)),
        Primitive("absolute", np.absolute, operator.abs, partials=(lambda y, x: np.sign(x),)),
        Primitive("maximum", np.maximum, arithmetic.maximum, cost=2, partials=_LARGER),
        Primitive("minimum", np.minimum, arithmetic.minimum, cost=2, partials=_LARGER[::-1]),
        Primitive("fmod", np.fmod, arithmetic.fmod, cost=20, partials=(_ONE, lambda y, a, b: np.rint((y - a) / b))),
        Primitive("quotient", _quotient, arithmetic.truncated_quotient, cost=20),
        Primitive(
            "fma",
            lambda a, b, c: a * b + c,
            _intrinsic("fmuladd"),
            "reals",
            partials=(lambda y, a, b, c: b, lambda y, a, b, c: a, _ONE),
        ),
        Primitive("sqrt", np.sqrt, _intrinsic("sqrt"), "reals", cost=6, partials=(partials.of_root,)),
        Primitive("floor", np.floor, _intrinsic("floor"), "reals"),
        Primitive("ceil", np.ceil, _intrinsic("ceil"), "reals"),
        Primitive("trunc", np.trunc, _intrinsic("trunc"), "reals"),
        Primitive("rint", np.rint, _intrinsic("rint"), "reals"),
        Primitive(
            "copysign",
            np.copysign,
            _intrinsic("copysign"),
            "reals",
            partials=(lambda y, a, b: np.sign(a) * np.copysign(1.0, b), None),
        ),
        Primitive("less", np.less, operator.lt, compares=True),
        Primitive("less_equal", np.less_equal, operator.le, compares=True),
        Primitive("equal", np.equal, Vec.equals, compares=True),
        Primitive("not_equal", np.not_equal, Vec.differs, compares=True),
        Primitive("bitwise_and", np.bitwise_and, operator.and_),
        Primitive("bitwise_or", np.bitwise_or, operator.or_),
        Primitive("bitwise_xor", np.bitwise_xor, operator.xor),
        Primitive("invert", np.invert, operator.invert),
        Primitive("left_shift", np.left_shift, operator.lshift),
        Primitive("right_shift", np.right_shift, operator.rshift),
        Primitive("where", np.where, where),
        Primitive("broadcast", lambda a: a, lambda a: a, cost=0),
        Primitive("cast", lambda a, dtype: a.astype(dtype), arithmetic.cast, converts=True, cost=2),
        Primitive("reinterpret", lambda a, dtype: a.view(dtype), Vec.view, converts=True, cost=0),
        # Of `x` and `exp(x)`; see `simplify.py`.
        Primitive("log_of_exp", _log_of_exp, exponential.log_of_exp, "reals", cost=3, partials=(_ONE, None)),
        _libm(exponential.exp, np.exp, 22, lambda y, x: y, inline=10),
        _libm(exponential.expm1, np.expm1, 24, lambda y, x: np.exp(x), inline=6),
        _libm(exponential.log, np.log, 26, lambda y, x: 1 / x, inline=10),
        _libm(exponential.ordinary_log, np.log, 22, inline=10),
        _libm(exponential.log1p, np.log1p, 30, lambda y, x: 1 / (1 + x), inline=10),
        _libm(exponential.pow, np.power, 80, partials.of_base, partials.of_exponent),
        _libm(exponential.tanh, np.tanh, 32, partials.of_tanh, inline=6),
        _libm(circular.sin, np.sin, 30, lambda y, x: np.cos(x), inline=6),
        _libm(circular.cos, np.cos, 30, lambda y, x: -np.sin(x), inline=6),
        _libm(circular.arctan, np.arctan, 32, lambda y, x: 1 / (1 + x * x)),
        _libm(gamma.lgamma, _each(_lgamma), 66, partials.of_lgamma),
        _libm(gamma.digamma, _scipy("digamma"), 66, lambda y, x: partials.trigamma(x)),
        _libm(error.erf, _each(math.erf), 68, lambda y, x: partials.TWO_OVER_ROOT_PI * np.exp(-x * x)),
        _libm(error.erfc, _each(math.erfc), 56, lambda y, x: -partials.TWO_OVER_ROOT_PI * np.exp(-x * x)),
        _libm(error.erfcx, _scipy("erfcx"), 30, partials.of_erfcx),
    ]
}


def identity(op: str, dtype: DType) -> float:
    """Where a reduction by `op` starts."""
    if op in ("maximum", "minimum"):
        low, high = (-math.inf, math.inf) if dtype == FLOAT else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return low if op == "maximum" else high
    return op == "bitwise_and" if dtype == BOOL else int(op == "multiply")


def known_value(node: Node) -> Array:
    """The value of a constant or a ramp."""
    if node.op == "const":
        value: Array = node.attr
        return value
    grids = np.indices(node.shape, sparse=True)
    return sum((grid * stride for grid, stride in zip(grids, node.attr)), np.zeros(node.shape, node.dtype))


def evaluate(node: Node) -> Array:
    """What NumPy gives for a node whose operands are all known."""
    values = [known_value(arg) for arg in node.args]
    if node.op == "take":
        result = values[0].ravel().take(values[1], mode="clip")
    elif node.op == "put":
        result = values[0].copy()
        if node.attr:
            np.add.at(result.ravel(), values[1], values[2])
        else:
            result.ravel()[values[1]] = values[2]
    elif node.op == "reduce":
        result = ELEMENTWISE[node.attr[0]].numpy.reduce(values[0], axis=node.attr[1])  # type: ignore[attr-defined]
    else:
        primitive = ELEMENTWISE[node.op]
        result = primitive.numpy(*values, node.dtype) if primitive.converts else primitive.numpy(*values)
    return np.array(np.broadcast_to(result, node.shape), node.dtype, order="C")
