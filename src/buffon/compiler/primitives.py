"""The operations of the graph.

Elementwise ones broadcast their operands, and have a row each in `ELEMENTWISE`. The rest are:

| operation | meaning |
| --- | --- |
| `const`, `ramp`, `param` | see `graph.py` |
| `take(a, positions)` | `a.flat[positions]` |
| `put(a, positions, values)` | a copy of `a` with `values` at those flat positions; added to it if `attr` |
| `reduce(a)` | `attr` is (elementwise operation, axes) |
| `cond(test)` | the results of its first region if `test`, else of its second |
| `loop(going, *starts)` | runs its region while `going`; the region gives `(going, *values)` again |
| `load()`, `store(row, a)` | read and write the `Port` in `attr` |
| `suspend()` | wait while Python serves the `Site` in `attr` |
| `halt(test)` | end the whole call at the `Site` in `attr` if `test` |
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.backend import arithmetic
from buffon.compiler.backend.assembler import Vec, call, subroutine, where
from buffon.compiler.backend.elementary import exponential
from buffon.compiler.graph import BOOL, FLOAT, Array, DType, Node

EFFECTS = frozenset({"store", "suspend", "halt"})


@dataclass(frozen=True)
class Primitive:
    name: str
    numpy: Callable[..., Any]
    lower: Callable[..., Vec]
    takes: str = "numbers"  # "numbers" are promoted to one type, "reals" to float64
    compares: bool = False
    converts: bool = False  # `numpy` and `lower` also take the type of the result
    cost: int = 1  # instructions, roughly


def _intrinsic(name: str) -> Callable[..., Vec]:
    return lambda *operands: call(name, *operands)


def _libm(function: Callable[..., Vec], numpy: Callable[..., Any], cost: int, inline: int = 0) -> Primitive:
    return Primitive(function.__name__, numpy, subroutine(function, inline_up_to=inline), "reals", cost=cost)


def _quotient(a: Array, b: Array) -> Array:
    result: Array = (a - np.fmod(a, b)) // b
    return result


ELEMENTWISE = {
    primitive.name: primitive
    for primitive in [
        Primitive("add", np.add, operator.add),
        Primitive("subtract", np.subtract, operator.sub),
        Primitive("multiply", np.multiply, operator.mul),
        Primitive("divide", np.divide, operator.truediv, "reals", cost=4),
        Primitive("negative", np.negative, operator.neg),
        Primitive("absolute", np.absolute, operator.abs),
        Primitive("maximum", np.maximum, arithmetic.maximum, cost=2),
        Primitive("minimum", np.minimum, arithmetic.minimum, cost=2),
        Primitive("fmod", np.fmod, arithmetic.fmod, cost=20),
        Primitive("quotient", _quotient, arithmetic.truncated_quotient, cost=20),
        Primitive("fma", lambda a, b, c: a * b + c, _intrinsic("fmuladd"), "reals"),
        Primitive("sqrt", np.sqrt, _intrinsic("sqrt"), "reals", cost=6),
        Primitive("floor", np.floor, _intrinsic("floor"), "reals"),
        Primitive("ceil", np.ceil, _intrinsic("ceil"), "reals"),
        Primitive("trunc", np.trunc, _intrinsic("trunc"), "reals"),
        Primitive("rint", np.rint, _intrinsic("rint"), "reals"),
        Primitive("copysign", np.copysign, _intrinsic("copysign"), "reals"),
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
        _libm(exponential.exp, np.exp, 22, inline=10),
        _libm(exponential.log, np.log, 26, inline=10),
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
