"""The loops for a `Rows`: tiles, the stages within a tile, and blocks of sums within a stage.

The order of a sum depends on the graph alone, never on the vector width.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from buffon.compiler.backend.arrays import Arrays, Index, Memo
from buffon.compiler.backend.assembler import Variable, Vec, call
from buffon.compiler.backend.rows import Rows, extent, is_pointwise, keeps_rows, row_axis
from buffon.compiler.backend.storage import Buffer, Target
from buffon.compiler.graph import FLOAT, Node, Shape, row_major
from buffon.compiler.primitives import ELEMENTWISE, identity

_BLOCK = 4  # rows in flight, which hides the latency of their sums
_CHEAP = 12  # instructions for a row: longer work hides that latency by itself
_REGISTERS_FOR_SUMS = 10  # of the 16 that the smallest machines have
_WORTH_SQUARES = 2**12  # terms in a matrix product


@dataclass(frozen=True)
class _Span:
    """The part from `start` to `stop` of an axis."""

    length: int
    start: Vec
    stop: Vec

    @property
    def is_whole(self) -> bool:
        return self.stop.known is not None


class Sweeps(Arrays):
    def sweep(self, rows: Rows, targets: dict[Node, Target]) -> None:
        """`targets` has the members that are read afterwards. A `put` finds its base there."""
        totals = {node: self._totals(node, stage) for stage in rows.stages for node in stage if not node.shape}
        tiles = {node: self._tile_for(node, rows) for node in rows.members if node in rows.tiled}
        for node in rows.members:
            if node.op == "reduce" and node.shape and not keeps_rows(node) and rows.height < rows.count:
                for k in self.indices((node.size,), 1):
                    targets[node].buffer.set(k[0], self._identity(node))
        for tile in self._tiles(rows):
            shifted = {node: _shifted(buffer, node, tile) for node, buffer in tiles.items()}
            self.stored.update(shifted)
            places = targets | {node: Target(buffer, False) for node, buffer in shifted.items()}
            for stage in rows.stages:
                spans = [self._whole(n) for n in extent(stage[0])]
                if not tile.is_whole:
                    spans[row_axis(stage[0]) or 0] = tile
                if is_pointwise(stage[0]):
                    self._stage(stage, spans, places, totals)
                else:
                    self._reduce_axes(stage[0], spans, places[stage[0]])
        for node, parts in totals.items():
            result = parts[0].get()
            for part in parts[1:]:
                result = ELEMENTWISE[node.attr[0]].lower(result, part.get())
            targets[node].buffer.set(None, result)
        for buffer in tiles.values():
            self.frame.release(buffer)

    def _whole(self, length: int) -> _Span:
        return _Span(length, self.code.constant(0, "i"), self.code.constant(length, "i"))

    def _tile_for(self, node: Node, rows: Rows) -> Buffer:
        size, wide = rows.height * node.size // rows.count, node in self.schedule.varying
        return self.frame.allocate(size, node.dtype.kind, wide, addressable=True)

    def _tiles(self, rows: Rows) -> Iterator[_Span]:
        if rows.height == rows.count:
            yield self._whole(rows.count)
            return
        for start in self.code.count(rows.count, step=rows.height):
            yield _Span(rows.count, start, call("smin", start + rows.height, rows.count))

    def _blocks(self, span: _Span, size: int, unroll: bool, *, apart: bool = False) -> Iterator[Sequence[Vec]]:
        """Indices, `size` at a time and then the rest. `apart` takes them from all over the span."""
        code, whole = self.code, span.length - span.length % size
        if span.is_whole:
            gap: Vec | int = whole // size if apart else 1
            firsts = code.count(whole // size if apart else whole, step=1 if apart else size, unroll=unroll)
        else:
            stop = call("smin", span.stop, whole) if whole < span.length else span.stop
            gap = (stop - span.start) >> (size.bit_length() - 1) if apart else 1
            firsts = code.between(span.start, span.start + gap if apart else stop, 1 if apart else size)
        for first in firsts:
            yield [first + gap * k if k else first for k in range(size)]
        if whole < span.length:
            with ExitStack() as last_tile:
                if not span.is_whole:
                    last_tile.enter_context(code.when(span.stop > whole))
                yield [code.constant(k, "i") for k in range(whole, span.length)]

    def _nest(self, spans: Sequence[_Span], sizes: Shape, cost: int) -> Iterator[list[Index]]:
        """Blocks of indices, with `sizes` along the last axes."""
        if not spans:
            yield [()]
            return
        size = sizes[-len(spans)] if len(sizes) >= len(spans) else 1
        for firsts in self._blocks(spans[0], size, self.unrolls(_lengths(spans), cost)):
            for rests in self._nest(spans[1:], sizes, cost):
                yield [(first, *rest) for first in firsts for rest in rests]

    def _block_size(self, stage: list[Node]) -> int:
        length, cost = extent(stage[0])[-1], self.schedule.cost(*stage)
        if length < 2 * _BLOCK or all(keeps_rows(node) for node in stage):
            return 1
        scatters = any(node.op == "put" for node in stage)
        return _BLOCK if cost <= _CHEAP * (1 + scatters) else 1

    def _totals(self, node: Node, stage: list[Node]) -> list[Variable]:
        sharers = sum(not other.shape for other in stage)
        return [Variable(self._identity(node)) for _ in range(max(self._block_size(stage) // sharers, 1))]

    def _stage(
        self, stage: list[Node], spans: list[_Span], places: dict[Node, Target], totals: dict[Node, list[Variable]]
    ) -> None:
        """A `put` takes rows far apart, or in sorted groups each addition would wait for the last."""
        cost, size = self.schedule.cost(*stage), self._block_size(stage)
        apart = size > 1 and any(node.op == "put" for node in stage)
        for (outer,) in self._nest(spans[:-1], (), cost * spans[-1].length):
            for block in self._blocks(spans[-1], size, self.unrolls((spans[-1].length,), cost), apart=apart):
                for k, last in enumerate(block):
                    index, memo = (*outer, last), Memo()
                    for node in stage:
                        if node in totals:
                            self._accumulate(node, totals[node][k % len(totals[node])], index, memo)
                        elif node.op == "put":
                            self.write(node, places[node], index, memo)
                        else:
                            memo[self.key(node, index)] = value = self.compute(node, index, memo)
                            self._set(node, places.get(node), index, value)

    def _set(self, node: Node, target: Target | None, index: Index, value: Vec) -> None:
        if target is not None:
            position = self.position(index, row_major(node.shape))
            target.buffer.set(position, value, self.mask if target.shared else None)

    def _reduce_axes(self, node: Node, spans: list[_Span], target: Target) -> None:
        """A block of results at a time, whose sums stay in registers and share their loads."""
        axes, cost = node.attr[1], self.schedule.cost(node)
        kept = [span for axis, span in enumerate(spans) if axis not in axes]
        reduced = [spans[axis] for axis in axes]
        resumes = not all(span.is_whole for span in reduced)
        for block in self._nest(kept, self._sums_in_flight(node, kept), cost * math.prod(_lengths(reduced))):
            places = [self.position(index, row_major(node.shape)) for index in block]
            sums = [Variable(target.buffer.get(place) if resumes else self._identity(node)) for place in places]
            for (along,) in self._nest(reduced, (), cost * len(block)):
                memo: Memo = {}
                for total, index in zip(sums, block):
                    self._accumulate(node, total, _interleave(index, along, axes), memo)
            for total, index in zip(sums, block):
                self._set(node, target, index, total.get())

    def _sums_in_flight(self, node: Node, kept: list[_Span]) -> Shape:
        """Each sum keeps its own order, so this may depend on the width."""
        most, terms = max(_REGISTERS_FOR_SUMS // self.code.module.registers, 2), node.args[0].size
        if self.schedule.cost(node) > _CHEAP or not terms:
            return ()
        if len(kept) > 1 and terms >= _WORTH_SQUARES and min(_lengths(kept[-2:])) >= _BLOCK:
            return 2, most // 2 if kept[-1].is_whole else 2
        if not kept[-1].is_whole:
            return (1 << most.bit_length() - 1,)
        length, most = kept[-1].length, most if terms >= _WORTH_SQUARES else min(most, _BLOCK + 1)
        return (math.ceil(length / math.ceil(length / most)),)

    def _identity(self, node: Node) -> Vec:
        value = identity(node.attr[0], node.dtype)
        return self.code.constant(value, node.dtype.kind, node in self.schedule.varying)

    def _accumulate(self, node: Node, total: Variable, index: Index, memo: Memo) -> None:
        op, source = node.attr[0], node.args[0]
        if (op, source.op, source.dtype) == ("add", "multiply", FLOAT) and source in self.schedule.fused:
            total.set(call("fmuladd", *(self.element(arg, index, memo) for arg in source.args), total.get()))
        else:
            total.set(ELEMENTWISE[op].lower(total.get(), self.element(source, index, memo)))


def _lengths(spans: Sequence[_Span]) -> Shape:
    return tuple(span.length for span in spans)


def _shifted(buffer: Buffer, node: Node, tile: _Span) -> Buffer:
    """A tile's memory, addressed as if it were part of the whole array."""
    return replace(buffer, pointer=buffer.address(tile.start * -(node.size // tile.length)), size=node.size)


def _interleave(kept: Index, reduced: Index, axes: Shape) -> Index:
    sources = iter(kept), iter(reduced)
    return tuple(next(sources[axis in axes]) for axis in range(len(kept) + len(reduced)))
