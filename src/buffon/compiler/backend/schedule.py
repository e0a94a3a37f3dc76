"""Decides which values differ between lanes, which are fused into their readers, and when each is dead."""

from collections import defaultdict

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
        """Work backwards through a region. Returns the values that it takes from outside."""
        end = len(region.nodes)
        readers: dict[Node, set[int]] = defaultdict(set, {result: {end} for result in region.results})
        stored = set(region.results)
        repeated: set[Node] = set()  # elements that are read more than once
        depth: dict[Node, int] = defaultdict(int)
        for position in reversed(range(end)):
            node = region.nodes[position]
            fuse = node not in stored and node.shape != () and depth[node] < _DEEPEST_FUSION
            once = len(readers[node]) == 1 and node not in repeated
            fuse = fuse and (_is_addressing(node) or (once and node.op in ELEMENTWISE))
            if fuse:
                self.fused.add(node)
            whole = [value for inner in node.regions for value in self._plan(inner)]
            whole += node.args if node.regions else node.args[:1] if node.op in ("take", "put") else ()
            stored.update(whole)
            for arg in (*node.args, *whole):
                readers[arg] |= readers[node] if fuse else {position}
                depth[arg] = max(depth[arg], depth[node] + 1 if fuse else 0)
                if arg.size < _extent(node) or (fuse and node in repeated):
                    repeated.add(arg)
        for value, positions in readers.items():
            if positions:
                self.read.add(value)
                if max(positions) < end:
                    self.dying[region.nodes[max(positions)]].append(value)
        local = {*region.params, *region.nodes, *(out for node in region.nodes for out in node.outputs)}
        return [value for value in readers if value not in local]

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


def _extent(node: Node) -> int:
    """How many elements a node's loop visits."""
    return node.args[1].size if node.op == "put" else node.size
