"""Brings values from the forward pass to the backward pass, which has regions of its own.

A value made inside a branch becomes one more output of that branch, and one made inside a loop goes on a tape
with a row for each trip. What is cheaper to work out again is not kept, and what no derivative uses is pruned
later.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from buffon.compiler.graph import INT, Node, Region, empty, ramp, row_major
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.tracing import active, emit, literal

_WORTH_KEEPING = 20  # instructions for each element of an array


@contextmanager
def _appending_to(*regions: Region) -> Iterator[None]:
    trace = active()
    outer, trace.regions = trace.regions, list(regions)
    yield
    trace.regions = outer


class Residuals:
    """Outside all branches and loops, a forward value is at hand as it is."""

    def get(self, node: Node) -> Node:
        return node

    def is_fixed(self, node: Node) -> bool:
        """Whether `node` was made outside every loop that we are in."""
        return True

    @property
    def in_loop(self) -> bool:
        return False


class _Inner(Residuals):
    """For the backward region that is being traced now, which mirrors `forward`."""

    def __init__(self, outer: Residuals, owner: Node, forward: Region) -> None:
        self.outer, self.owner, self.forward = outer, owner, forward
        self._regions = list(active().regions)
        self._known: dict[Node, Node] = {}

    def get(self, node: Node) -> Node:
        if node.home is not self.forward:
            return self.outer.get(node)
        if node not in self._known:
            if self._is_cheap(node):
                args = tuple(map(self.get, node.args))
                with _appending_to(*self._regions):
                    self._known[node] = emit(node.op, args, node.shape, node.dtype, node.attr)
            else:
                self._known[node] = self._keep(node)
        return self._known[node]

    def _is_cheap(self, node: Node) -> bool:
        if node.op == "take":
            source = node.args[0]
            return (source.home is not self.forward and self.is_fixed(source)) or source.size <= node.size
        if node.dtype == INT and node.op in ("add", "subtract", "multiply"):  # positions, from a few counters
            return True
        return node.shape != () and node.op in ELEMENTWISE and ELEMENTWISE[node.op].cost < _WORTH_KEEPING

    def _keep(self, node: Node) -> Node:
        raise NotImplementedError


def _new_output(owner: Node, like: Node) -> Node:
    output = Node("output", (), like.shape, like.dtype)
    output.home = owner.home
    owner.outputs += (output,)
    return output


class OfArm(_Inner):
    def is_fixed(self, node: Node) -> bool:
        return not self.in_loop if node.home is self.forward else self.outer.is_fixed(node)

    @property
    def in_loop(self) -> bool:
        return self.outer.in_loop

    def _keep(self, node: Node) -> Node:
        for arm in self.owner.regions:
            arm.results.append(node if arm is self.forward else empty(node.shape, node.dtype))
        return self.outer.get(_new_output(self.owner, node))


def carry(loop: Node, start: Node) -> tuple[Node, Node]:
    """Give a loop one more value: its parameter and its output. The caller appends its result to the body."""
    loop.args += (start,)
    return loop.regions[0].param(start.shape, start.dtype), _new_output(loop, start)


def count_trips(loop: Node) -> tuple[Node, Node]:
    """A count from 0 inside a loop, and the number of trips after it."""
    body = loop.regions[0]
    count, total = carry(loop, literal(0, INT))
    body.results.append(_insert(body, len(body.nodes), Node("add", (count, literal(1, INT)), (), INT)))
    return count, total


def _insert(region: Region, position: int, node: Node) -> Node:
    node.home = region
    region.nodes.insert(position, node)
    return node


class OfLoop(_Inner):
    """`trip` says which trip of the forward loop is being undone. Tapes have `capacity` rows."""

    def __init__(self, outer: Residuals, loop: Node, trip: Node, capacity: int) -> None:
        super().__init__(outer, loop, loop.regions[0])
        self.trip, self.capacity = trip, capacity
        self.count = count_trips(loop)[0]  # its total is never read, so it stays the same in all lanes

    def is_fixed(self, node: Node) -> bool:
        return node.home is not self.forward and self.outer.is_fixed(node)

    @property
    def in_loop(self) -> bool:
        return True

    def _keep(self, node: Node) -> Node:
        body = self.forward
        tape, output = carry(self.owner, empty((self.capacity, *node.shape), node.dtype))
        # Written as soon as the value is made, so that an array which it reads can still be changed in place.
        makers = (k + 1 for k, made in enumerate(body.nodes) if made is node or node in made.outputs)
        position = next(makers, 0)
        start = _insert(body, position, Node("multiply", (self.count, literal(node.size, INT)), (), INT))
        row = ramp(node.shape, row_major(node.shape)) if node.shape else literal(0, INT)
        where = _insert(body, position + 1, Node("add", (row, start), node.shape, INT))
        body.results.append(
            _insert(body, position + 2, Node("put", (tape, where, node), tape.shape, tape.dtype, False))
        )
        kept = self.outer.get(output)
        with _appending_to(*self._regions):
            start = emit("multiply", (self.trip, literal(node.size, INT)), (), INT)
            return emit("take", (kept, emit("add", (row, start), node.shape, INT)), node.shape, node.dtype)
