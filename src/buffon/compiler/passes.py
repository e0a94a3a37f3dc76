"""Whole-graph work: copying one graph into another, and removing what nothing needs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from buffon.compiler.control import cond, repeat
from buffon.compiler.graph import Array, Node, Region
from buffon.compiler.primitives import EFFECTS, known_value
from buffon.compiler.tracing import active, emit


def inline(graph: Region, args: Sequence[Node], site: Any = None) -> list[Node]:
    """Trace a copy of `graph` on `args`. Its halts that belong to no site get `site`."""
    new: dict[Node, Node] = {}

    def copy(region: Region, params: Sequence[Node]) -> list[Node]:
        new.update(zip(region.params, params))
        for node in region.nodes:
            operands = tuple(new.get(arg, arg) for arg in node.args)
            if node.op == "cond":
                new.update(zip(node.outputs, cond(operands[0], *map(copy_region, node.regions))))
            elif node.op == "loop":
                new.update(zip(node.outputs, repeat(operands, copy_region(node.regions[0]), node.attr)))
            else:
                attr = site if node.op == "halt" and node.attr is None else node.attr
                new[node] = emit(node.op, operands, node.shape, node.dtype, attr)
        return [new.get(result, result) for result in region.results]

    def copy_region(region: Region) -> Region:
        with active().inside(Region()) as fresh:
            fresh.results = copy(region, [fresh.param(param.shape, param.dtype) for param in region.params])
        return fresh

    return copy(graph, args)


def pruned(graph: Region, *, evidence: bool = True) -> Region:
    """A copy of `graph` without dead code, and without the stores of `evidence` unless those are wanted."""
    live = _live(graph, evidence)

    def keep(region: Region, params: Sequence[Node], results: Sequence[Node]) -> Region:
        return Region(list(params), [trim(node) for node in region.nodes if node in live], list(results))

    def trim(node: Node) -> Node:
        if not node.regions:
            return node
        first = int(node.op == "loop")  # a loop's condition comes before its values
        needed = node.regions[0].params if first else node.outputs
        kept = [k for k, value in enumerate(needed) if value in live]
        copy = Node(node.op, (node.args[0], *(node.args[k + 1] for k in kept if first)), attr=node.attr)
        copy.outputs = tuple(node.outputs[k] for k in kept)
        copy.regions = tuple(
            keep(r, [r.params[k] for k in kept if first], r.results[:first] + [r.results[k + first] for k in kept])
            for r in node.regions
        )
        return copy

    return keep(graph, graph.params, graph.results)


def _live(graph: Region, evidence: bool) -> set[Node]:
    needs: dict[Node, list[Node]] = {}
    pending = list(graph.results)

    def visit(region: Region, owner: list[Node]) -> None:
        for node in region.nodes:
            needs[node] = [*(node.args[:1] if node.regions else node.args), *owner]
            if node.op in EFFECTS and (evidence or node.op != "store" or not node.attr.evidence):
                pending.append(node)
            if node.op == "loop":
                body = node.regions[0]
                needs[node].append(body.results[0])
                for param, output, *sources in zip(body.params, node.outputs, node.args[1:], body.results[1:]):
                    needs[output], needs[param] = [param], [node, *sources]
            else:
                for output, *sources in zip(node.outputs, *(arm.results for arm in node.regions)):
                    needs[output] = [node, *sources]
            for inner in node.regions:
                visit(inner, [node])

    visit(graph, [])
    live: set[Node] = set()
    while pending:
        node = pending.pop()
        if node not in live:
            live.add(node)
            pending += needs.get(node, ())
    return live


def constant_elements(node: Node) -> Array:
    """Which elements of a value are plainly the same whatever the inputs are."""
    if node.op in ("cast", "broadcast"):
        return np.broadcast_to(constant_elements(node.args[0]), node.shape)
    constant, writes = np.zeros(node.shape, bool), []
    while node.op == "put" and node.args[1].home is None:
        writes.append(node)
        node = node.args[0]
    constant[...] = node.home is None
    for write in writes:
        constant.ravel()[known_value(write.args[1])] = False
    return constant
