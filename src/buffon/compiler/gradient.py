"""Reverse-mode differentiation of the graph. `pullbacks.py` has the rules, and `residuals.py` feeds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

from buffon.compiler.control import cond, repeat
from buffon.compiler.cotangents import Cotangent, Cotangents
from buffon.compiler.graph import FLOAT, INT, Node, Region
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.program import Site
from buffon.compiler.pullbacks import pull_back
from buffon.compiler.residuals import OfArm, OfLoop, Residuals, count_trips
from buffon.compiler.tracing import active, emit, literal
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Traced, Value, dtype_of, node_of, wrap


@dataclass(frozen=True)
class Tapes:
    """How many trips of a loop with no known bound are recorded, and what happens beyond that."""

    capacity: int
    overflow: Callable[[Tree], NoReturn]


def value_and_gradient(function: Callable[[Tree], Value], point: Tree, tapes: Tapes) -> tuple[Value, Tree]:
    """Trace a function with one number as its result, and its gradient. That is 0 for integers."""
    trace = active()
    region, first = trace.regions[-1], len(trace.regions[-1].nodes)
    # Copies that nothing has used yet, so that no work on them is shared with earlier code.
    inputs = map_leaves(lambda x: trace.append(Node("broadcast", (node_of(x),), x.shape, dtype_of(x))), point)
    result = node_of(function(map_leaves(Traced, inputs)), FLOAT)
    nodes, wanted = region.nodes[first:], {node for node in leaves(inputs) if node.dtype == FLOAT}
    _spread(nodes, wanted)
    cotangents = Cotangents(wanted)
    cotangents.of[result] = Cotangent()
    _Reverse(wanted, tapes).sweep(nodes[len(list(leaves(inputs))) :], cotangents, Residuals(), fuse=True)
    return wrap(result), map_leaves(lambda node: wrap(cotangents.get(node)), inputs)


def _spread(nodes: Sequence[Node], wanted: set[Node]) -> None:
    """Add the nodes whose values change smoothly with those in `wanted`."""
    for node in nodes:
        if node.op == "loop":
            body, before = node.regions[0], -1
            while before < len(wanted):
                _spread(body.nodes, wanted)
                before = len(wanted)
                for param, output, *sources in zip(body.params, node.outputs, node.args[1:], body.results[1:]):
                    if not wanted.isdisjoint(sources):
                        wanted.update((param, output))
        elif node.op == "cond":
            for arm in node.regions:
                _spread(arm.nodes, wanted)
                wanted.update(output for output, result in zip(node.outputs, arm.results) if result in wanted)
        elif _is_smooth(node) and not wanted.isdisjoint(node.args[node.op == "custom" :]):
            wanted.add(node)


def _is_smooth(node: Node) -> bool:
    has_rule = node.op in ("where", "broadcast") or node.op not in ELEMENTWISE or ELEMENTWISE[node.op].partials
    return node.dtype == FLOAT and bool(has_rule)


def _captured(node: Node, wanted: set[Node]) -> list[Node]:
    """The wanted values that a node's regions take from outside."""
    regions = [*node.regions, *(inner for region in node.regions for made in region.walk() for inner in made.regions)]
    used = (
        value for region in regions for value in (*(arg for made in region.nodes for arg in made.args), *region.results)
    )
    inside = set(regions)
    return list(dict.fromkeys(value for value in used if value in wanted and value.home not in inside))


class _Reverse:
    def __init__(self, wanted: set[Node], tapes: Tapes) -> None:
        self.wanted, self.tapes = wanted, tapes

    def sweep(self, nodes: Sequence[Node], cotangents: Cotangents, residuals: Residuals, *, fuse: bool = False) -> None:
        """`fuse` says that forward values are at hand here, and that this code runs once."""
        for node in reversed(list(nodes)):
            reached = [value for value in node.outputs or (node,) if value in cotangents.of and value in self.wanted]
            if not reached:
                continue
            if node.op == "loop":
                self._loop(node, cotangents, residuals)
            elif node.op != "cond":
                pull_back(node, cotangents, residuals.get)
            elif fuse and len(reached) == 1 and not reached[0].shape and self._is_mostly_inside(node):
                self._guard(node, reached[0], cotangents)
            else:
                self._cond(node, cotangents, residuals)

    def _is_mostly_inside(self, node: Node) -> bool:
        work = sum(
            made.size * (made.op != "put") + 1000 * (made.op == "loop") for arm in node.regions for made in arm.walk()
        )
        return work >= sum(value.size for value in _captured(node, self.wanted))

    def _guard(self, node: Node, output: Node, cotangents: Cotangents) -> None:
        """A branch that gives one number, such as a check of the support around a whole model.

        Each arm works out its own gradient beside its value, so nothing has to be kept for later.
        """
        captured, number = _captured(node, self.wanted), node.outputs.index(output)
        for arm in node.regions:
            inner = Cotangents(self.wanted)
            inner.of[arm.results[number]] = Cotangent()
            # Only what stands before the branch is within the arm's reach.
            with active().inside(arm), active().sharing_only_within(arm):
                self.sweep(arm.nodes, inner, Residuals(), fuse=True)
                arm.results += map(inner.get, captured)
        g = cotangents.of[output]
        for value in captured:
            slope = Node("output", (), value.shape, FLOAT)
            slope.home, node.outputs = node.home, (*node.outputs, slope)
            term = replace(g, masked_scale=True).times(Traced(slope))
            cotangents.add(value, replace(term, masked_array=term.array is not None))

    def _cond(self, node: Node, cotangents: Cotangents, residuals: Residuals) -> None:
        captured, outputs, arms = _captured(node, self.wanted), node.outputs, (Region(), Region())
        test = residuals.get(node.args[0])
        sums = {value: cotangents.get(value) for value in captured if value in cotangents.of}
        for forward, backward in zip(node.regions, arms):
            with active().inside(backward):
                inner = self._starting_from(sums)
                for output, result in zip(outputs, forward.results):
                    if output in cotangents.of:
                        inner.add(result, cotangents.of[output])
                self.sweep(forward.nodes, inner, OfArm(residuals, node, forward))
                backward.results = list(map(inner.get, captured))
        for value, total in zip(captured, cond(test, *arms)):
            cotangents.set(value, total)

    def _starting_from(self, sums: dict[Node, Node]) -> Cotangents:
        """Sums for outer arrays go on inside a region, so that adding to an element is done in place."""
        inner = Cotangents(self.wanted)
        for value, total in sums.items():
            inner.set(value, total)
        return inner

    def _loop(self, node: Node, cotangents: Cotangents, residuals: Residuals) -> None:
        body, captured = node.regions[0], _captured(node, self.wanted)
        rows = zip(body.params, node.outputs, node.args[1:], body.results[1:])
        carried = [row for row in rows if row[0] in self.wanted]
        forward = list(body.nodes)
        count, total = count_trips(node)
        capacity = self.tapes.capacity if node.attr is None else node.attr
        if node.attr is None:
            full = Node("less_equal", (literal(capacity, INT), count))
            body.nodes[:0] = full, Node("halt", (full,), attr=Site(self.tapes.overflow))
            full.home = body.nodes[1].home = body
        trips = residuals.get(total)
        starts = [cotangents.get(value) for value in (*(row[1] for row in carried), *captured)]
        with active().inside(Region()) as backward:
            trip = emit("add", (backward.param((), INT), literal(-1, INT)), (), INT)
            ends = [backward.param(start.shape, FLOAT) for start in starts]
            inner = self._starting_from(dict(zip(captured, ends[len(carried) :])))
            for (_, _, _, result), cotangent in zip(carried, ends):
                inner.add(result, Cotangent.of(Traced(cotangent)))
            self.sweep(forward, inner, OfLoop(residuals, node, trip, capacity))
            sums = map(inner.get, (*(row[0] for row in carried), *captured))
            backward.results = [node_of(Traced(trip) > 0), trip, *sums]
        outputs = repeat([node_of(Traced(trips) > 0), trips, *starts], backward, node.attr)[1:]
        for value, total in zip(captured, outputs[len(carried) :]):
            cotangents.set(value, total)
        for (_, _, start, _), total in zip(carried, outputs):
            cotangents.add(start, Cotangent.of(Traced(total)))
