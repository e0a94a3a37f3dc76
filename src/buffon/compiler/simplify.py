"""Rewrites of a finished graph that save work, and keep its values up to rounding."""

from buffon.compiler.graph import Node, Region, is_fixed
from buffon.compiler.primitives import ELEMENTWISE

_MANY_ROWS = 32
_WORTH_HOISTING = 4  # instructions for each element: cheaper arrays are fused into their readers


def simplify(graph: Region) -> None:
    """For a graph that will be inlined, which gives moved nodes their new homes."""
    _cancel_logarithms(graph)
    _hoist_invariants(graph)


def _cancel_logarithms(graph: Region) -> None:
    """`log(exp(x))`, as in a Poisson regression, is `x` unless `exp` left the range of floats."""
    for node in graph.walk():
        if node.op == "log" and node.args[0].op == "exp" and node.size >= _MANY_ROWS:
            node.op, node.args = "log_of_exp", (*node.args[0].args, node.args[0])


def _hoist_invariants(region: Region) -> None:
    """Move work that is the same in every trip out of its loop, and so off the tape of a gradient too."""
    nodes: list[Node] = []
    for node in region.nodes:
        for inner in node.regions:
            _hoist_invariants(inner)
        if node.op == "loop":
            nodes += _take_invariants(node.regions[0])
        nodes.append(node)
    region.nodes = nodes


def _take_invariants(body: Region) -> list[Node]:
    """Branches give up only their numbers, since they may be there to skip the work on an array."""
    changing, invariant = set(body.params), list[Node]()

    def sort(region: Region) -> None:
        for node in region.nodes:
            is_light = not node.shape and node.op != "reduce"
            if changing.isdisjoint(node.args) and _is_harmless(node) and (region is body or is_light):
                invariant.append(node)
            else:
                changing.update(node.outputs or (node,))
            for arm in node.regions if node.op == "cond" else ():
                sort(arm)

    sort(body)
    moved = {node for node in invariant if not node.shape or _cost(node) >= _WORTH_HOISTING}
    for node in reversed(invariant):
        if node in moved:
            moved.update(node.args)
    hoisted = [node for node in invariant if node in moved]
    for region in (body, *(arm for node in body.walk() if node.op == "cond" for arm in node.regions)):
        region.nodes = [node for node in region.nodes if node not in moved]
    return hoisted


def _is_harmless(node: Node) -> bool:
    """Whether a node can run where nothing has checked its operands."""
    if node.op == "take":
        return is_fixed(node.args[1])
    return node.op in ELEMENTWISE or node.op in ("reduce", "custom")


def _cost(node: Node) -> int:
    return ELEMENTWISE[node.op].cost if node.op in ELEMENTWISE else _WORTH_HOISTING * (node.op == "reduce")


def remove_copies(region: Region, originals: dict[Node, Node]) -> None:
    """Once all derivatives have been taken, bypass the nodes that only marked values for them."""
    for node in region.nodes:
        node.args = tuple(originals.get(arg, arg) for arg in node.args)
        if node.op in ("custom", "broadcast") and node.args[0].shape == node.shape:
            originals[node] = node.args[0]
        for inner in node.regions:
            remove_copies(inner, originals)
    region.results = [originals.get(result, result) for result in region.results]
