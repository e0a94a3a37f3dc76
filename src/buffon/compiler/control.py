"""Branches and loops on traced conditions. Bodies are Python callables; the cells they write are merged."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from buffon.compiler.graph import BOOL, INT, Node, Region
from buffon.compiler.merging import UNSET, Pattern, Same, build, slots, widen
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.tracing import Cell, Untraceable, active, emit
from buffon.compiler.values import Traced, Value, cast, node_of, shape_of

_CHEAPER_THAN_A_BRANCH = 24  # instructions, in both arms together
_LARGEST_SELECTED = 4  # elements: a branch passes a larger array through for nothing


def truth(value: Value) -> Value:
    """Python's `bool(value)`."""
    if not isinstance(value, Traced):
        return bool(value)
    if value.size != 1:
        raise ValueError("the truth value of an array with more than one element is ambiguous")
    return cast(value.reshape(()) if shape_of(value) else value, BOOL, plain=True)


def branch(test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
    """`then() if test else otherwise()`."""
    test = truth(test)
    if not isinstance(test, Traced):
        return then() if test else otherwise()
    trace, result = active(), Cell(None)
    arms, writes = (Region(), Region()), []
    for arm, body in zip(arms, (then, otherwise)):
        with trace.inside(arm), trace.journaled() as journal:
            result.set(body())
        writes.append(journal.after)
    patterns: dict[Cell, Pattern] = {}
    for cell in {**writes[0], **writes[1]}:
        first, second = (written.get(cell, cell.value) for written in writes)
        # Constants are told from traced values as the arm that made them left things.
        with trace.journaled(writes[first is UNSET]):
            patterns[cell] = widen(Same(first), second)
    sources = []
    for arm, written in zip(arms, writes):
        with trace.inside(arm), trace.journaled(written):
            arm.results, cells = _slots(patterns)
        sources.append(cells)
    _assign(patterns, cond(test.node, *arms), sources)
    return result.value


def switch(index: Value, arms: Sequence[Callable[[], Value]]) -> Value:
    """`arms[index]()`, for an index that is in range."""
    if len(arms) == 1:
        return arms[0]()
    half = len(arms) // 2
    return branch(index < half, lambda: switch(index, arms[:half]), lambda: switch(index - half, arms[half:]))


def _slots(patterns: dict[Cell, Pattern]) -> tuple[list[Node], list[Cell | None]]:
    pairs = [pair for cell, pattern in patterns.items() for pair in slots(pattern, cell.value)]
    return [node for node, _ in pairs], [source for _, source in pairs]


def _assign(patterns: dict[Cell, Pattern], nodes: Sequence[Node], sources: list[list[Cell | None]]) -> None:
    remaining = ((node, {cell for cell in cells if cell}) for node, *cells in zip(nodes, *sources))
    for cell, pattern in patterns.items():
        cell.set(build(pattern, remaining))


def cond(test: Node, then: Region, otherwise: Region) -> list[Node]:
    """Add a `cond` to the graph, or run both arms and select, where that is safe and cheaper."""
    trace, nodes = active(), then.nodes + otherwise.nodes
    simple = all(node.op in ELEMENTWISE and not node.shape for node in nodes)
    simple = simple and all(
        a is b or a.size <= _LARGEST_SELECTED for a, b in zip(then.results, otherwise.results)
    )
    if simple and sum(ELEMENTWISE[node.op].cost for node in nodes) <= _CHEAPER_THAN_A_BRANCH:
        for node in nodes:
            trace.append(node)
        return [
            emit("where", (test, a, b), a.shape, a.dtype) for a, b in zip(then.results, otherwise.results)
        ]
    node, outputs = Node("cond", (test,)), []
    pairs, then.results, otherwise.results = list(zip(then.results, otherwise.results)), [], []
    for a, b in pairs:
        if a is b or not (a.shape or a.home is then or b.home is otherwise):
            outputs.append(emit("where", (test, a, b), a.shape, a.dtype))
        else:
            outputs.append(Node("output", (), a.shape, a.dtype))
            node.outputs += (outputs[-1],)
            then.results.append(a)
            otherwise.results.append(b)
    node.regions = then, otherwise
    trace.append(node)
    return outputs


def loop(going: Value, body: Callable[[Value], Value], start: int = 0, stop: int | None = None) -> None:
    """While `going`, run `going = body(k)` for `k = start, start + 1, ...`, which is known to stay below `stop`.

    The body is traced again until it has been seen with every value that it changes as a variable.
    """
    trace = active()
    patterns: dict[Cell, Pattern] = {}
    while True:
        region, nodes = Region(), trace.nodes
        counter = region.param((), INT)
        counter.attr = start, 2**62 if stop is None else stop - 1
        starts, before = _slots(patterns)
        with trace.inside(region), trace.journaled() as journal:
            _assign(patterns, [region.param(node.shape, node.dtype) for node in starts], [before])
            again = truth(body(Traced(counter, plain=True)))
            wider = {
                cell: widen(patterns.get(cell, Same(old)), cell.value) for cell, old in journal.before.items()
            }
            # A variable that was unset cannot have been read, so the body need not be traced again for it.
            changed = [cell for cell, old in journal.before.items() if cell in patterns or old is not UNSET]
            settled = all(
                wider[c] is patterns[c] if c in patterns else isinstance(wider[c], Same) for c in changed
            )
            patterns = {cell: pattern for cell, pattern in wider.items() if not isinstance(pattern, Same)}
            if settled:
                ends, after = _slots(patterns)
                region.params += [Node("param", (), end.shape, end.dtype) for end in ends[len(starts) :]]
                region.results = [node_of(again), node_of(Traced(counter) + 1), *ends]
                break
        trace.nodes = nodes
    starts, before = _slots(patterns)
    outputs = repeat([node_of(truth(going)), node_of(start), *starts], region, stop and stop - start)
    _assign(patterns, outputs[1:], [before, after])


def repeat(args: Sequence[Node], body: Region, most_trips: int | None) -> tuple[Node, ...]:
    """Add a `loop` to the graph."""
    node = Node("loop", tuple(args), attr=most_trips)
    node.regions, node.outputs = (body,), tuple(Node("output", (), p.shape, p.dtype) for p in body.params)
    return active().append(node).outputs


@dataclass
class Attempt:
    keep: bool = True
    failure: BaseException | None = None


@contextmanager
def attempt() -> Iterator[Attempt]:
    """Trace something that is forgotten, nodes and writes, if it fails or if `keep` is cleared."""
    trace, outcome = active(), Attempt()
    region, before = trace.regions[-1], trace.nodes
    length, known = len(region.nodes), len(region.known)
    with trace.journaled() as journal:
        try:
            yield outcome
        except (Untraceable, TypeError, IndexError, ValueError) as failure:
            outcome.keep, outcome.failure = False, failure
    if outcome.keep:
        for cell, value in journal.after.items():
            cell.set(value)
    else:
        for node in region.nodes[length:]:
            for value in (node, *node.outputs):
                value.home = Region()
        del region.nodes[length:]
        while len(region.known) > known:
            region.known.popitem()
        trace.nodes = before
