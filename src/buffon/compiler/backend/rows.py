"""Gathers the operations that run over the same rows, such as a likelihood and its gradient, into one loop.

That loop takes a tile of rows at a time. What only its members read then needs room for one tile, and data
that two of them read is still in cache for the second. Within a tile, members that are plain vectors share an
inner loop, a stage.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from buffon.compiler.graph import Node, Shape, is_fixed
from buffon.compiler.primitives import EFFECTS, ELEMENTWISE

_FEWEST_ROWS = 17  # shorter arrays may live in registers
_MOST_COLUMNS = 32  # of a transposed matrix, whose tile is that many pieces of memory
_MOST_WAITING = 100  # nodes that are passed over in the search for members, which keeps that search linear
_LONG = 20  # instructions: the processor overlaps more rows of one such function than of two in a chain
_TILE_ELEMENTS = 512  # with four lanes, half of a first-level cache
_SHORTEST_TILE, _TALLEST_TILE = 8, 128


class Plan(Protocol):
    """What is known before the order is; see `Schedule`."""

    fused: set[Node]
    reads: dict[Node, set[Node]]

    def cost(self, *nodes: Node) -> int: ...

    def gathered(self, node: Node) -> set[Node]: ...


@dataclass(eq=False)
class Rows:
    """Operations on arrays with `count` rows. One that is too small to share its loop has a count of 1."""

    count: int
    members: list[Node]
    stages: list[list[Node]] = field(default_factory=list)
    kept: set[Node] = field(default_factory=set)  # the members that are read afterwards
    tiled: set[Node] = field(default_factory=set)  # those that are read only in later stages
    height: int = 1  # of a tile

    def divide(self, plan: Plan, needed: Container[Node]) -> None:
        """Settle all but the count and the members, given the values that are `needed` afterwards."""
        for node in self.members:
            self._stage_for(node, plan).append(node)
        self.members = [node for stage in self.stages for node in stage]
        self.kept = {node for node in self.members if node in needed or not keeps_rows(node) or self.count == 1}
        for stage in self.stages:
            self.tiled.update(*(plan.reads[node].difference(stage) for node in stage))
            self.tiled.update(node for node in stage if not is_pointwise(node))
        self.tiled = self.tiled.intersection(self.members) - self.kept
        # Data is the same in all lanes, so four of its elements take the room of one.
        widest = max(math.prod(extent(node)) for node in self.members) // 4
        row = max(sum(node.size for node in self.tiled), widest, self.count) // self.count
        height = max(min(_TILE_ELEMENTS // row, _TALLEST_TILE) // _SHORTEST_TILE, 1) * _SHORTEST_TILE
        self.height = height if len(self.stages) > 1 and self.count >= 2 * height else self.count

    def _stage_for(self, node: Node, plan: Plan) -> list[Node]:
        for stage in reversed(self.stages if is_pointwise(node) else ()):
            fits = is_pointwise(stage[0]) and extent(stage[0]) == extent(node)
            if fits and plan.gathered(node).isdisjoint(stage) and min(plan.cost(node), plan.cost(*stage)) < _LONG:
                return stage
            if not plan.reads[node].isdisjoint(stage):
                break
        self.stages.append([])
        return self.stages[-1]


Step = Node | Rows


def members(step: Step) -> list[Node]:
    return step.members if isinstance(step, Rows) else [step]


def extent(node: Node) -> Shape:
    """The shape that a node's loops run over."""
    return node.args[1].shape if node.op == "put" else node.args[0].shape if node.op == "reduce" else node.shape


def _has_loop(node: Node) -> bool:
    return node.op == "reduce" or (node.shape != () and (node.op in ELEMENTWISE or node.op == "take"))


def is_pointwise(node: Node) -> bool:
    """Whether a member can take the elements of its extent one by one."""
    return node.op != "reduce" or not node.shape


def row_axis(node: Node) -> int | None:
    """The axis of its extent along which a node can work a tile at a time, if there is one."""
    shape = extent(node)
    if not (_has_loop(node) or (node.op == "put" and node.attr)) or not shape or not all(shape):
        return None
    is_transposed = len(shape) == 2 and not is_pointwise(node) and shape[0] <= min(_MOST_COLUMNS, shape[1] // 4)
    axis = int(is_transposed)
    return axis if shape[axis] >= _FEWEST_ROWS else None


def keeps_rows(node: Node) -> bool:
    """Whether a member has a result for each row, and not one that sums them up."""
    return node.op != "put" and (node.op != "reduce" or row_axis(node) not in node.attr[1])


def arrange(nodes: list[Node], plan: Plan) -> Iterator[Step]:
    """Steps that give the same results as the nodes in their order."""
    pending = nodes[::-1]
    while pending:
        if row_axis(pending[-1]) is None:
            node = pending.pop()
            yield Rows(1, [node]) if _has_loop(node) else node
            continue
        before, rows, after = _split(pending, plan)
        yield from arrange(before, plan)
        yield rows
        pending += reversed(after)


def _split(pending: list[Node], plan: Plan) -> tuple[list[Node], Rows, list[Node]]:
    """Start a loop with the next node. Others join it if they can, and come after it only if they must."""
    rows, before, after = Rows(_row_count(pending[-1]), []), list[Node](), list[Node]()
    inside, late, still_read = set[Node](), set[Node](), set[Node]()
    fused = plan.fused
    holds_back = False  # whether a check or a write is among the nodes that wait
    while pending and len(after) < _MOST_WAITING:
        node = pending.pop()
        needs = plan.reads[node]
        is_late = not late.isdisjoint(needs) or (holds_back and _is_ordered(node, fused))
        # A write that overtook a read of the same array could no longer be made in place.
        is_late |= not still_read.isdisjoint(needs if node.regions else node.args[: node.op == "put"])
        if _row_count(node) == rows.count and not is_late and not _out_of_step(node, inside, fused):
            rows.members.append(node)
            (inside if keeps_rows(node) else late).add(node)
        elif is_late or not inside.isdisjoint(needs):
            after.append(node)
            late.update(node.outputs or (node,))
            holds_back |= _has_effect(node)
        else:
            before.append(node)
            continue
        still_read.update(value for value in needs if value.shape and value.home is not None)
    return before, rows, after


def _row_count(node: Node) -> int:
    axis = row_axis(node)
    return 0 if axis is None else extent(node)[axis]


def _has_effect(node: Node) -> bool:
    return node.op in EFFECTS or any(inner.op in EFFECTS for region in node.regions for inner in region.walk())


def _is_ordered(node: Node, fused: set[Node]) -> bool:
    """Whether a node must not overtake a check or a write: it has effects, or may rely on a checked index."""
    if node.op in EFFECTS or node.op == "load" or node.regions:
        return True
    if node.op in ("take", "put") and not is_fixed(node.args[1]):
        return True
    return any(_is_ordered(arg, fused) for arg in node.args if arg in fused)


def _out_of_step(node: Node, inside: set[Node], fused: set[Node]) -> set[Node]:
    """The stored values of which a member may read other rows than the one that it is working on."""
    found, seen = set[Node](), set[tuple[Node, int | None]]()

    def visit(reader: Node, back: int | None) -> None:
        """`back` counts the row axis from the last axis, which is how broadcasting lines them up."""
        for k, arg in enumerate(reader.args):
            has_rows = back is not None and len(arg.shape) >= back and arg.shape[-back] > 1
            if k == 0 and reader.op in ("take", "put"):
                in_step = reader.op == "take" and back is not None and _takes_own_row(reader, back)
            else:
                in_step = has_rows and len(arg.shape) == back
            if arg in fused and (arg, back) not in seen:
                seen.add((arg, back))
                visit(arg, back if has_rows else None)
            elif arg in inside and not in_step:
                found.add(arg)

    visit(node, len(extent(node)) - (row_axis(node) or 0))
    return found


def _takes_own_row(node: Node, back: int) -> bool:
    source, where = node.args
    start = 0
    if where.op == "add" and where.args[1].op == "const" and not where.args[1].shape:
        where, start = where.args[0], int(where.args[1].attr)
    if where.op != "ramp" or where.shape[-back] != source.shape[0]:
        return False
    row, axis = source.size // source.shape[0], len(where.shape) - back
    spans = [(n - 1) * stride for k, (n, stride) in enumerate(zip(where.shape, where.attr)) if k != axis]
    lowest, highest = (start + sum(pick(span, 0) for span in spans) for pick in (min, max))
    return where.attr[axis] == row and lowest >= 0 and highest < row
