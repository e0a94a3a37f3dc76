"""Loops over the elements of arrays, with fused operands computed on the spot."""

from __future__ import annotations

import math
from collections.abc import Iterator

from buffon.compiler.backend.assembler import Code, Vec, where
from buffon.compiler.backend.schedule import Schedule
from buffon.compiler.backend.storage import Buffer, Frame, Storage, Target
from buffon.compiler.graph import Node, Shape, is_literal, row_major
from buffon.compiler.primitives import ELEMENTWISE

Index = tuple[Vec, ...]
Memo = dict[tuple[object, ...], Vec]

_UNROLL_BUDGET = 96  # instructions


class Arrays:
    def __init__(self, code: Code, schedule: Schedule, frame: Frame) -> None:
        self.code, self.schedule, self.frame = code, schedule, frame
        self.stored: dict[Node, Storage] = {}
        self.active: Storage | None = None  # the lanes that are running; None when all are

    @property
    def mask(self) -> Vec | None:
        return None if self.active is None else self.active.get()

    def buffer_for(self, node: Node, *, addressable: bool = False) -> Buffer:
        wide = node in self.schedule.varying
        return self.frame.allocate(node.size, node.dtype.kind, wide, addressable=addressable)

    def unrolls(self, shape: Shape, cost: int) -> bool:
        size = math.prod(shape)
        return size <= self.schedule.small and size * cost <= _UNROLL_BUDGET

    def indices(self, shape: Shape, cost: int) -> Iterator[Index]:
        if not shape:
            yield ()
            return
        for first in self.code.count(shape[0], unroll=self.unrolls(shape, cost)):
            for rest in self.indices(shape[1:], cost):
                yield (first, *rest)

    def position(self, index: Index, strides: Shape) -> Vec:
        return sum((i * stride for i, stride in zip(index, strides) if stride), self.code.constant(0, "i"))

    def _own(self, node: Node, index: Index) -> Index:
        zero, last = self.code.constant(0, "i"), index[len(index) - len(node.shape) :]
        return tuple(zero if n == 1 else i for i, n in zip(last, node.shape))

    def key(self, node: Node, index: Index) -> tuple[object, ...]:
        return node, *(i.ref for i in self._own(node, index))

    def element(self, node: Node, index: Index = (), memo: Memo | None = None) -> Vec:
        """One element of `node`, broadcast to the shape that `index` runs over."""
        memo = {} if memo is None else memo
        index = self._own(node, index)
        key = self.key(node, index)
        if key not in memo:
            if is_literal(node):
                memo[key] = self.code.constant(node.attr.item(), node.dtype.kind)
            elif node.op == "empty":
                memo[key] = self.code.constant(0, node.dtype.kind)
            elif node.op == "ramp":
                memo[key] = self.position(index, node.attr)
            elif node in self.schedule.fused:
                memo[key] = self.compute(node, index, memo)
            else:
                memo[key] = self.stored[node].get(self.position(index, row_major(node.shape)))
        return memo[key]

    def compute(self, node: Node, index: Index, memo: Memo) -> Vec:
        if node.op == "take":
            position = self._safe(self.element(node.args[1], index, memo))
            key = (node.args[0], "at", position.ref)
            if key not in memo:
                memo[key] = self.stored[node.args[0]].get(position)
            return memo[key]
        operands = [self.element(arg, index, memo) for arg in node.args]
        primitive = ELEMENTWISE[node.op]
        return primitive.lower(*operands, node.dtype.kind) if primitive.converts else primitive.lower(*operands)

    def _safe(self, position: Vec) -> Vec:
        """Inactive lanes hold anything, so they look at element 0."""
        mask = self.mask if position.wide else None
        return position if mask is None else where(mask, position, 0)

    def copy(self, node: Node, target: Buffer, mask: Vec | None = None) -> Buffer:
        if self.stored.get(node) is not target and node.op != "empty":
            cost = self.schedule.cost(node) if node in self.schedule.fused else 1
            for index in self.indices(node.shape, cost):
                target.set(self.position(index, row_major(node.shape)), self.element(node, index), mask)
        return target

    def put(self, node: Node, target: Target) -> None:
        base, positions, values = node.args
        # Operands that read the array being written are worked out in full first.
        staged = {
            arg: self.copy(arg, self.buffer_for(arg))
            for arg in (positions, values)
            if self.stored.get(base) is target.buffer and arg.shape and base in self.schedule.leaves(arg)
        }
        earlier, fused = {arg: self.stored.get(arg) for arg in staged}, self.schedule.fused & set(staged)
        self.stored.update(staged)
        self.schedule.fused -= fused
        for index in self.indices(positions.shape, self.schedule.cost(node)):
            self.write(node, target, index, {})
        self.schedule.fused |= fused
        for arg, buffer in staged.items():
            self.frame.release(buffer)
            self.stored[arg] = earlier[arg] or buffer

    def write(self, node: Node, target: Target, index: Index, memo: Memo) -> None:
        """One element of a `put`."""
        position = self._safe(self.element(node.args[1], index, memo))
        value = self.element(node.args[2], index, memo)
        if node.attr:
            value = value + target.buffer.get(position)
        target.buffer.set(position, value, self.mask if target.shared else None)
