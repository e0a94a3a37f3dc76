"""Python's operators. Between Python's own numbers they follow Python's rules, and otherwise NumPy's."""

from collections.abc import Callable

import numpy as np

from buffon.compiler import indexing
from buffon.compiler.graph import BOOL, FLOAT, INT
from buffon.compiler.table import implements, lookup
from buffon.compiler.values import Traced, Value, cast, common_dtype, dtype_of, fail, is_plain, node_of

_UFUNCS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power, "matmul": np.matmul, "neg": np.negative, "pos": np.positive,
    "abs": np.absolute, "invert": np.invert, "and_": np.bitwise_and, "or_": np.bitwise_or, "xor": np.bitwise_xor,
    "lshift": np.left_shift, "rshift": np.right_shift, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal,
}  # fmt: skip


def _operator(name: str, ufunc: np.ufunc) -> Callable[..., Value]:
    def apply(*operands: Value) -> Value:
        entry = lookup(ufunc)
        assert entry is not None
        if not all(map(is_plain, operands)):
            if name in ("eq", "ne") and any(isinstance(operand, str | None) for operand in operands):
                return name == "ne"
            return entry.function(*operands)
        if name not in ("and_", "or_", "xor") and common_dtype(*operands) == BOOL:
            operands = tuple(cast(operand, INT, plain=True) for operand in operands)
        if name == "pow" and type(operands[1]) is int and operands[1] < 0:
            operands = operands[0], float(operands[1])
        result = entry.function(*operands)
        divides = name in ("truediv", "floordiv", "mod")
        fail(_python_differs(name, ufunc, operands, result), (ZeroDivisionError,) if divides else ())
        return cast(result, dtype_of(result), plain=True)

    return apply


def _python_differs(name: str, ufunc: np.ufunc, operands: tuple[Value, ...], result: Value) -> Value:
    """Where Python raises, turns complex or leaves 64 bits."""
    if name in ("truediv", "floordiv", "mod"):
        return np.equal(operands[1], 0)
    if name == "pow" and dtype_of(result) == FLOAT and (type(operands[1]) is not int or operands[1] > 2):
        return np.isfinite(operands[0]) & np.isfinite(operands[1]) & ~np.isfinite(result)
    if name in ("mul", "pow", "lshift") and dtype_of(result) == INT and isinstance(result, Traced):
        if max(map(abs, indexing.span(node_of(result)))) < 2**63:
            return False
        a, b = (cast(operand, FLOAT) for operand in operands)
        return np.abs(a * np.power(2.0, b) if name == "lshift" else ufunc(a, b)) >= 2.0**63
    return False


for _name, _ufunc in _UFUNCS.items():
    implements("operator", _name)(_operator(_name, _ufunc))
