"""Loops over the elements of arrays, with fused operands computed on the spot."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from buffon.compiler.backend.assembler import Code, Variable, Vec, call, where
from buffon.compiler.backend.schedule import Schedule
from buffon.compiler.backend.storage import Buffer, Frame, Storage
from buffon.compiler.graph import FLOAT, Node, Shape, is_literal, row_major
from buffon.compiler.primitives import ELEMENTWISE, identity

Index = tuple[Vec, ...]
Memo = dict[tuple[object, ...], Vec]

_UNROLL_BUDGET = 96  # instructions
_BLOCK = 4  # independent sums in flight, which hides the adder's latency and shares loads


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

    def indices(self, shape: Shape, cost: int) -> Iterator[Index]:
        if not shape:
            yield ()
            return
        size = math.prod(shape)
        for first in self.code.count(
            shape[0], unroll=size <= self.schedule.small and size * cost <= _UNROLL_BUDGET
        ):
            for rest in self.indices(shape[1:], cost):
                yield (first, *rest)

    def position(self, index: Index, strides: Shape) -> Vec:
        return sum((i * stride for i, stride in zip(index, strides) if stride), self.code.constant(0, "i"))

    def element(self, node: Node, index: Index = (), memo: Memo | None = None) -> Vec:
        """One element of `node`, broadcast to the shape that `index` runs over."""
        memo = {} if memo is None else memo
        zero = self.code.constant(0, "i")
        index = tuple(
            zero if n == 1 else i for i, n in zip(index[len(index) - len(node.shape) :], node.shape)
        )
        key = (node, *(i.ref for i in index))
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
        return (
            primitive.lower(*operands, node.dtype.kind) if primitive.converts else primitive.lower(*operands)
        )

    def _safe(self, position: Vec) -> Vec:
        """Inactive lanes hold anything, so they look at element 0."""
        mask = self.mask if position.wide else None
        return position if mask is None else where(mask, position, 0)

    def evaluate(self, node: Node, target: Buffer, mask: Vec | None = None) -> Buffer:
        for index in self.indices(node.shape, self.schedule.cost(node)):
            target.set(self.position(index, row_major(node.shape)), self.compute(node, index, {}), mask)
        return target

    def copy(self, node: Node, target: Buffer, mask: Vec | None = None) -> Buffer:
        if self.stored.get(node) is not target and node.op != "empty":
            cost = self.schedule.cost(node) if node in self.schedule.fused else 1
            for index in self.indices(node.shape, cost):
                target.set(self.position(index, row_major(node.shape)), self.element(node, index), mask)
        return target

    def put(self, node: Node, target: Buffer, *, in_place: bool) -> None:
        base, positions, values = node.args
        # Operands that read the array being written are worked out in full first.
        staged = {
            arg: self.copy(arg, self.buffer_for(arg))
            for arg in (positions, values)
            if in_place and arg.shape and base in self.schedule.leaves(arg)
        }
        earlier, fused = {arg: self.stored.get(arg) for arg in staged}, self.schedule.fused & set(staged)
        self.stored.update(staged)
        self.schedule.fused -= fused
        for index in self.indices(positions.shape, self.schedule.cost(node)):
            memo: Memo = {}
            position, value = (
                self._safe(self.element(positions, index, memo)),
                self.element(values, index, memo),
            )
            if node.attr:
                value = value + target.get(position)
            target.set(position, value, self.mask if in_place else None)
        self.schedule.fused |= fused
        for arg, buffer in staged.items():
            self.frame.release(buffer)
            self.stored[arg] = earlier[arg] or buffer

    def reduce(self, node: Node) -> Storage:
        """Reduce some axes. The order of the sums depends on the shapes alone, never on the vector width."""
        axes, source = node.attr[1], node.args[0]
        inner = tuple(source.shape[axis] for axis in axes)
        cost = self.schedule.cost(node)
        target = self.buffer_for(node)
        if not node.shape:
            target.set(None, self._total(node, inner, cost))
            return target
        for outer in self.indices(node.shape[:-1], cost * math.prod(inner) * node.shape[-1]):
            for block in self._blocks(node.shape[-1], cost):
                totals = [self._start(node) for _ in block]
                for along in self.indices(inner, cost * len(block)):
                    memo: Memo = {}
                    for total, last in zip(totals, block):
                        self._accumulate(node, total, _interleave((*outer, last), along, axes), memo)
                for total, last in zip(totals, block):
                    target.set(self.position((*outer, last), row_major(node.shape)), total.get())
        return target

    def _total(self, node: Node, shape: Shape, cost: int) -> Vec:
        totals = [self._start(node) for _ in range(self._block_size(shape[-1], cost))]
        for outer in self.indices(shape[:-1], cost * shape[-1]):
            for block in self._blocks(shape[-1], cost):
                for total, last in zip(totals, block):
                    self._accumulate(node, total, (*outer, last), {})
        result = totals[0].get()
        for total in totals[1:]:
            result = ELEMENTWISE[node.attr[0]].lower(result, total.get())
        return result

    def _block_size(self, length: int, cost: int) -> int:
        return _BLOCK if length >= 2 * _BLOCK and cost <= 8 else 1

    def _blocks(self, length: int, cost: int) -> Iterator[Sequence[Vec]]:
        size = self._block_size(length, cost)
        whole = length - length % size
        unroll = length <= self.schedule.small and length * cost <= _UNROLL_BUDGET
        for start in self.code.count(whole, step=size, unroll=unroll):
            yield [start + k for k in range(size)]
        if whole < length:
            yield [self.code.constant(k, "i") for k in range(whole, length)]

    def _start(self, node: Node) -> Variable:
        value = identity(node.attr[0], node.dtype)
        return Variable(self.code.constant(value, node.dtype.kind, node in self.schedule.varying))

    def _accumulate(self, node: Node, total: Variable, index: Index, memo: Memo) -> None:
        op, source = node.attr[0], node.args[0]
        if (
            op == "add"
            and source.op == "multiply"
            and source.dtype == FLOAT
            and source in self.schedule.fused
        ):
            total.set(call("fmuladd", *(self.element(arg, index, memo) for arg in source.args), total.get()))
        else:
            total.set(ELEMENTWISE[op].lower(total.get(), self.element(source, index, memo)))


def _interleave(kept: Index, reduced: Index, axes: Shape) -> Index:
    sources = iter(kept), iter(reduced)
    return tuple(next(sources[axis in axes]) for axis in range(len(kept) + len(reduced)))
