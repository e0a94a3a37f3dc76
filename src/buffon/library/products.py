"""Matrix products: broadcast products, summed. The back end fuses the two and blocks the loops."""

import numpy as np

from buffon.compiler.graph import BOOL
from buffon.compiler.table import implements
from buffon.compiler.values import Value, dtype_of, operand, reduce, shape_of


@implements("numpy", "matmul")
def matmul(a: Value, b: Value) -> Value:
    a, b = operand(a), operand(b)
    left, right = shape_of(a), shape_of(b)
    if not left or not right or left[-1] != right[-min(len(right), 2)]:
        raise ValueError(f"matmul: shapes {left} and {right} do not match")
    if len(right) > 1:
        a, b = a[..., None], b[..., None, :, :] if len(left) > 1 else b
    terms = a * b
    return reduce(
        "bitwise_or" if dtype_of(terms) == BOOL else "add", terms, (terms.ndim - min(len(right), 2),)
    )


@implements("numpy", "dot ndarray.dot")
def dot(a: Value, b: Value) -> Value:
    a, b = operand(a), operand(b)
    if not shape_of(a) or not shape_of(b):
        return np.multiply(a, b)
    if b.ndim <= 2:
        return matmul(a, b)
    return matmul(a, np.moveaxis(b, -2, 0).reshape(b.shape[-2], -1)).reshape(
        a.shape[:-1] + b.shape[:-2] + b.shape[-1:]
    )


implements("numpy", "outer")(lambda a, b: np.ravel(operand(a))[:, None] * np.ravel(operand(b)))
