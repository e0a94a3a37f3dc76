"""Matrix products: broadcast products, summed. The back end fuses the two and blocks the loops."""

import math
from typing import Any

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
    return reduce("bitwise_or" if dtype_of(terms) == BOOL else "add", terms, (terms.ndim - min(len(right), 2),))


@implements("numpy", "dot ndarray.dot")
def dot(a: Value, b: Value) -> Value:
    a, b = operand(a), operand(b)
    if not shape_of(a) or not shape_of(b):
        return np.multiply(a, b)
    if b.ndim <= 2:
        return matmul(a, b)
    return matmul(a, np.moveaxis(b, -2, 0).reshape(b.shape[-2], -1)).reshape(a.shape[:-1] + b.shape[:-2] + b.shape[-1:])


implements("numpy", "outer")(lambda a, b: np.ravel(operand(a))[:, None] * np.ravel(operand(b)))
implements("numpy", "vdot")(lambda a, b: matmul(np.ravel(operand(a)), np.ravel(operand(b))))


@implements("numpy", "tensordot")
def tensordot(a: Value, b: Value, axes: Any = 2) -> Value:
    a, b = operand(a), operand(b)
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
    count = len(left)
    a, b = np.moveaxis(a, list(left), range(-count, 0)), np.moveaxis(b, list(right), range(count))
    outer, inner = a.shape[: a.ndim - count], b.shape[:count]
    if a.shape[a.ndim - count :] != inner:
        raise ValueError(f"tensordot: the summed axes have lengths {a.shape[a.ndim - count :]} and {inner}")
    size = math.prod(inner)
    return matmul(a.reshape(*outer, size), b.reshape(size, -1)).reshape(outer + b.shape[count:])


@implements("numpy", "inner")
def inner(a: Value, b: Value) -> Value:
    return tensordot(a, b, (-1, -1)) if shape_of(a) and shape_of(b) else dot(a, b)


@implements("numpy", "vecdot")
def vecdot(a: Value, b: Value) -> Value:
    return matmul(operand(a)[..., None, :], operand(b)[..., None])[..., 0, 0]


@implements("numpy", "kron")
def kron(a: Value, b: Value) -> Value:
    ndim = max(len(shape_of(a)), len(shape_of(b)))
    a, b = (np.reshape(operand(x), (1,) * (ndim - len(shape_of(x))) + shape_of(x)) for x in (a, b))
    blocks = np.expand_dims(a, tuple(range(1, 2 * ndim, 2))) * np.expand_dims(b, tuple(range(0, 2 * ndim, 2)))
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape)])


@implements("numpy", "cross")
def cross(a: Value, b: Value, *, axis: int = -1) -> Value:
    a, b = np.moveaxis(operand(a), axis, -1), np.moveaxis(operand(b), axis, -1)
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    if not a.shape[-1] == b.shape[-1] == 3:
        raise ValueError(f"cross needs vectors of three elements; got shapes {a.shape} and {b.shape}")
    return np.stack([a[..., k - 2] * b[..., k - 1] - a[..., k - 1] * b[..., k - 2] for k in range(3)], axis)
