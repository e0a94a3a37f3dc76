"""Cotangents: the derivative of the result in each node, kept in a form that is cheap to pass on."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from buffon.compiler.graph import FLOAT, Node, Shape, constant
from buffon.compiler.values import (
    Traced,
    Value,
    broadcast,
    elementwise,
    node_of,
    numbering,
    positions,
    reduce,
    shape_of,
    take,
    wrap,
)


@dataclass(frozen=True)
class Cotangent:
    """`scale * array`, broadcast to a node's shape.

    Factors that are the same for all elements gather in `scale`, so they are applied once to a sum and not to
    each of its terms.

    A factor may be zero because a value was not selected. Then it must pass on exactly zero, even if the
    slope there is NaN, as for the root of a negative number in the arm of `where` that was not taken.
    """

    scale: Value = 1.0
    array: Node | None = None  # None stands for ones
    masked_scale: bool = False
    masked_array: bool = False

    @staticmethod
    def of(value: Value, *, masked: bool = True) -> Cotangent:
        if shape_of(value):
            return Cotangent(array=node_of(value, FLOAT), masked_array=masked)
        return Cotangent(value, masked_scale=masked)

    @property
    def masked(self) -> bool:
        return self.masked_scale or self.masked_array

    @property
    def value(self) -> Value:
        if self.array is None:
            return self.scale
        return _product(wrap(self.array), self.scale, self.masked_array, self.masked_scale)

    def node(self, shape: Shape) -> Node:
        return broadcast(node_of(self.value, FLOAT), shape)

    def times(self, slope: Value) -> Cotangent:
        if not shape_of(slope):
            return replace(self, scale=_product(self.scale, slope, self.masked_scale, False))
        array = slope if self.array is None else _product(wrap(self.array), slope, self.masked_array, False)
        return replace(self, array=node_of(array, FLOAT))

    def where(self, test: Value, *, holds: bool) -> Cotangent:
        """Zero except where `test` is `holds`."""
        order = 1 if holds else -1
        if not shape_of(test):
            return replace(self, scale=elementwise("where", test, *(self.scale, 0.0)[::order]), masked_scale=True)
        array = 1.0 if self.array is None else wrap(self.array)
        return replace(self, array=node_of(np.where(test, *(array, 0.0)[::order])), masked_array=True)

    def plus(self, other: Cotangent) -> Cotangent:
        if self.array is not other.array:
            return Cotangent.of(self.value + other.value, masked=self.masked or other.masked)
        masks = self.masked_scale or other.masked_scale, self.masked_array or other.masked_array
        return Cotangent(self.scale + other.scale, self.array, *masks)

    def summed(self, shape: Shape, onto: Shape) -> Cotangent:
        """The sum over the axes along which `onto` was broadcast to `shape`."""
        have, wanted = (_padded(s, len(shape)) for s in (self.array.shape if self.array else (), onto))
        axes = [k for k, n in enumerate(shape) if n != wanted[k]]
        copies = math.prod(shape[k] for k in axes if have[k] == 1)
        total = self.times(float(copies)) if copies else Cotangent(0.0)
        if total.array is None:
            return total
        missing = len(shape) - len(total.array.shape)
        array = reduce("add", Traced(total.array), tuple(k - missing for k in axes if have[k] != 1))
        kept = tuple(1 if k in axes else n for k, n in enumerate(have))[len(shape) - len(onto) :]
        total = replace(total, array=reshaped(node_of(array), kept))
        return total if onto else Cotangent.of(total.value, masked=total.masked)


def _padded(shape: Shape, ndim: int) -> Shape:
    return (1,) * (ndim - len(shape)) + shape


def reshaped(node: Node, shape: Shape) -> Node:
    return node if node.shape == shape else take(node, positions(numbering(shape)))


def _is_unit(value: Value) -> bool:
    return not isinstance(value, Traced) and not shape_of(value) and abs(value) == 1


def _product(a: Value, b: Value, a_is_masked: bool, b_is_masked: bool) -> Value:
    for unit, other in ((a, b), (b, a)):
        if _is_unit(unit):
            return other if unit == 1 else -other
    product = a * b
    for factor, other, masked in ((a, b, a_is_masked), (b, a, b_is_masked)):
        may_be_zero = masked and (isinstance(factor, Traced) or not np.all(factor))
        if may_be_zero and (_is_open(other) or not np.isfinite(wrap(node_of(other))).all()):
            product = np.where(factor == 0, 0.0, product)
    return product


def _is_open(value: Value) -> bool:
    return isinstance(value, Traced) and value.node.op != "const"


def zeros(shape: Shape) -> Node:
    return broadcast(constant(np.zeros(())), shape)


class Cotangents:
    """Those of the `wanted` nodes, summed so far."""

    def __init__(self, wanted: set[Node]) -> None:
        self.wanted = wanted
        self.of: dict[Node, Cotangent] = {}

    def add(self, node: Node, term: Cotangent, shape: Shape | None = None) -> None:
        """`shape` is what `node` was broadcast to in the forward pass."""
        if node in self.wanted:
            term = term if shape in (None, node.shape) else term.summed(shape or (), node.shape)
            self.of[node] = self.of[node].plus(term) if node in self.of else term

    def set(self, node: Node, total: Node) -> None:
        self.of[node] = Cotangent.of(wrap(total))

    def get(self, node: Node) -> Node:
        return self.of[node].node(node.shape) if node in self.of else zeros(node.shape)
