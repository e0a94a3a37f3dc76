"""Decides which values differ between lanes, which are fused into their readers, and when each is dead."""

import math
from collections import defaultdict

from buffon.compiler.backend.rows import Rows, Step, arrange, extent, members
from buffon.compiler.graph import INT, Node, Region
from buffon.compiler.primitives import ELEMENTWISE

_DEEPEST_FUSION = 40
_UNROLLED_SIZES = (16, 8, 4)
_UNROLLED_ELEMENTS = 1200  # in a whole program: LLVM's time grows with every one


class Schedule:
    def __init__(self, graph: Region) -> None:
        self.varying: set[Node] = set()
        self.fused: set[Node] = set()  # computed inside the loop of whatever reads them
        self.read: set[Node] = set()
        self.dying: dict[Node, list[Node]] = defaultdict(list)  # the values that a node is the last to read
        self.steps: dict[Region, list[Step]] = {}
        self.reads: dict[Node, set[Node]] = {}  # the stored values that each stored node needs
        self._captured: dict[Node, list[Node]] = {}  # by the regions of each node
        self._plan(graph)
        self._spread(graph)
        self.small = self._largest_unrolled(graph)  # arrays up to this size are candidates for registers

    def _largest_unrolled(self, graph: Region) -> int:
        sizes = [value.size for node in graph.walk() for value in node.outputs or (node,)]
        for limit in _UNROLLED_SIZES:
            if sum(size for size in sizes if _UNROLLED_SIZES[-1] < size <= limit) <= _UNROLLED_ELEMENTS:
                break
        return limit

    def gathered(self, node: Node) -> set[Node]:
        """The stored values that computing one element of `node` may read other elements of."""
        inner = (self.gathered(arg) for arg in node.args if arg in self.fused)
        return set(node.args[:1] if node.op == "take" else ()).union(*inner)

    def leaves(self, node: Node) -> set[Node]:
        """The stored values that computing `node` reads."""
        return set().union(*map(self.leaves, node.args)) if node in self.fused else {node}

    def cost(self, *nodes: Node) -> int:
        """Roughly the instructions that it takes to compute one element of each node from its operands."""
        seen, pending = set(nodes), list(nodes)
        while pending:
            fresh = {arg for arg in pending.pop().args if arg in self.fused} - seen
            seen |= fresh
            pending += fresh
        return sum(ELEMENTWISE[node.op].cost if node.op in ELEMENTWISE else 1 for node in seen)

    def _plan(self, region: Region) -> list[Node]:
        """Returns the values that a region takes from outside."""
        for node in region.nodes:
            self._captured[node] = [value for inner in node.regions for value in self._plan(inner)]
        self._fuse(region)
        stored = [node for node in region.nodes if node not in self.fused]
        for node in stored:
            self.reads[node] = set(self._captured[node]).union(*map(self.leaves, node.args))
        self.steps[region] = list(arrange(stored, self))
        needed = dict.fromkeys(region.results)
        for step in reversed(self.steps[region]):
            if isinstance(step, Rows):
                step.divide(self, needed.keys())
            for node in reversed(members(step)):
                self.dying[node] = [value for value in self._in_order(node) if value not in needed]
                needed.update(dict.fromkeys(self.dying[node]))
        self.read.update(needed)
        local = {*region.params, *region.nodes, *(out for node in region.nodes for out in node.outputs)}
        return [value for value in needed if value not in local]

    def _in_order(self, node: Node) -> dict[Node, None]:
        """`reads[node]`, in an order that is the same in every process."""
        found = dict.fromkeys(self._captured[node])
        for arg in node.args:
            found.update(self._in_order(arg) if arg in self.fused else {arg: None})
        return found

    def _fuse(self, region: Region) -> None:
        """A node is fused if each of its elements is needed once, or if it only picks elements."""
        end = len(region.nodes)
        readers: dict[Node, set[int]] = defaultdict(set)
        stored = set(region.results)
        repeated: set[Node] = set()  # elements that are read more than once
        depth: dict[Node, int] = defaultdict(int)
        written: dict[Node, int] = defaultdict(lambda: end)  # where an array may next be changed in place
        for position in reversed(range(end)):
            node = region.nodes[position]
            fuse = node not in stored and node.shape != () and depth[node] < _DEEPEST_FUSION
            once = len(readers[node]) == 1 and node not in repeated
            fuse = fuse and (_is_addressing(node) or (once and node.op in ELEMENTWISE))
            if fuse and node.op == "take" and 2 * node.size <= node.args[0].size:
                fuse = max(readers[node], default=0) <= written[node.args[0]]  # or the whole would be copied
            if fuse:
                self.fused.add(node)
            whole = [*self._captured[node], *(node.args if node.regions else node.args[: node.op in ("take", "put")])]
            stored.update(whole)
            if node.op != "take":
                written.update(dict.fromkeys(_changed(node, whole), position))
            for arg in (*node.args, *whole):
                readers[arg] |= readers[node] if fuse else {position}
                depth[arg] = max(depth[arg], depth[node] + 1 if fuse else 0)
                if arg.size < math.prod(extent(node)) or (fuse and node in repeated):
                    repeated.add(arg)

    def _spread(self, region: Region) -> None:
        varying = self.varying
        for node in region.nodes:
            if node.op == "loop":
                self._spread_loop(node)
            elif node.op == "cond":
                for arm in node.regions:
                    self._spread(arm)
                for output, *sources in zip(node.outputs, *(arm.results for arm in node.regions)):
                    if not varying.isdisjoint((node.args[0], *sources)):
                        varying.add(output)
            elif not varying.isdisjoint(node.args) or (node.op == "load" and not node.attr.shared):
                varying.add(node)

    def _spread_loop(self, node: Node) -> None:
        """A counter stays uniform when lanes leave at different times, unless it is read afterwards."""
        body, varying = node.regions[0], self.varying
        while True:
            self._spread(body)
            if not varying.isdisjoint((node.args[0], body.results[0])):
                varying.add(node)
            before = len(varying)
            for param, output, *sources in zip(body.params, node.outputs, node.args[1:], body.results[1:]):
                if not varying.isdisjoint(sources) or (node in varying and output in self.read):
                    varying.update((param, output))
            if len(varying) == before:
                return


def _is_addressing(node: Node) -> bool:
    """Cheaper to work out again than to store."""
    return node.op in ("take", "broadcast") or (node.op == "add" and node.dtype == INT and _has_ramp(node))


def _has_ramp(node: Node) -> bool:
    return any(arg.op == "ramp" for arg in node.args)


def _changed(node: Node, whole: list[Node]) -> list[Node]:
    """Those of the arrays that a node needs whole which may become its results."""
    return [value for value in whole if any(value.shape == made.shape for made in node.outputs or (node,))]
