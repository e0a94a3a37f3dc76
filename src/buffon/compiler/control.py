"""Branches and loops on traced conditions. Bodies are Python callables; the cells they write are merged."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from buffon.compiler.graph import BOOL, INT, Node, Region, is_literal
from buffon.compiler.merging import UNSET, Growing, Maybe, Pattern, Same, build, first_pattern, lengths, slots, widen
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.tracing import Cell, Exhausted, Untraceable, active, clock, emit
from buffon.compiler.values import Traced, Value, cast, node_of, shape_of

_CHEAPER_THAN_A_BRANCH = 24  # instructions, in both arms together

Patterns = dict[Cell, Pattern]
Links = set[tuple[int, int | Cell]]  # a slot, and another slot or an older array that it may be the same array as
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
    values = {cell: [written.get(cell, cell.value) for written in writes] for cell in writes[0] | writes[1]}
    with trace.journaled(writes[0]):
        patterns = {cell: first_pattern(*pair) for cell, pair in values.items()}
    with trace.inside(arms[1]), trace.journaled(writes[1]):
        patterns = {cell: widen(patterns[cell], second) for cell, (_, second) in values.items()}
        arms[1].results, second_links = _slots(patterns)
    with trace.inside(arms[0]), trace.journaled(writes[0]):
        arms[0].results, first_links = _slots(patterns)
    _assign(patterns, cond(test.node, *arms), first_links | second_links)
    return result.value


def switch(index: Value, arms: Sequence[Callable[[], Value]]) -> Value:
    """`arms[index]()`, for an index that is in range."""
    if len(arms) == 1:
        return arms[0]()
    half = len(arms) // 2
    return branch(index < half, lambda: switch(index, arms[:half]), lambda: switch(index - half, arms[half:]))


def _slots(patterns: Patterns) -> tuple[list[Node], Links]:
    trace = active()
    pairs = [pair for cell, pattern in patterns.items() for pair in slots(pattern, cell.value)]
    nodes, arrays = [node for node, _ in pairs], {k: cells for k, (_, cells) in enumerate(pairs) if cells}
    trace.check_reach(nodes)
    links: Links = set()
    for k, cells in arrays.items():
        aliases = trace.aliases(cells)
        links.update((k, cell) for cell in aliases)
        links.update((k, other) for other in arrays if other < k and not aliases.isdisjoint(arrays[other]))
    return nodes, links


def _assign(patterns: Patterns, nodes: Sequence[Node], links: Links) -> None:
    cells = list(map(Cell, nodes))
    for k, twin in links:
        active().link(cells[k], {cells[twin] if isinstance(twin, int) else twin})
    remaining = zip(nodes, cells)
    for cell, pattern in patterns.items():
        cell.set(build(pattern, remaining))


def cond(test: Node, then: Region, otherwise: Region) -> list[Node]:
    """Add a `cond` to the graph, or run both arms and select, where that is safe and cheaper."""
    trace, nodes = active(), then.nodes + otherwise.nodes
    simple = all(node.op in ELEMENTWISE and not node.shape for node in nodes)
    simple = simple and all(a is b or a.size <= _LARGEST_SELECTED for a, b in zip(then.results, otherwise.results))
    if simple and sum(ELEMENTWISE[node.op].cost for node in nodes) <= _CHEAPER_THAN_A_BRANCH:
        for node in nodes:
            trace.append(node)
        return [emit("where", (test, a, b), a.shape, a.dtype) for a, b in zip(then.results, otherwise.results)]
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


def loop(
    going: Value,
    body: Callable[[Value], Value],
    start: int = 0,
    stop: int | None = None,
    *,
    steady: Collection[Cell] = (),
    guesses: Patterns | None = None,
) -> Patterns:
    """While `going`, run `going = body(k)` for `k = start, start + 1, ...`, which is known to stay below `stop`.

    The body is traced again until it has been seen with every value that it changes as a variable; those are
    returned, and serve as `guesses` for another time. `steady` cells change only in the last trip.
    """
    trace, began, trips = active(), next(clock), None if stop is None else stop - start
    carried, shared = dict(guesses or {}), Links()
    while True:
        region, nodes = Region(), trace.nodes
        counter = region.param((), INT)
        counter.attr = start, 2**62 if stop is None else stop - 1
        carried = {cell: widen(pattern, cell.value) for cell, pattern in carried.items()}
        starts, links = _slots(carried)
        with trace.inside(region), trace.journaled() as journal:
            _assign(carried, [region.param(node.shape, node.dtype) for node in starts], links | shared)
            again = node_of(truth(body(Traced(counter, plain=True))))
            changed = {cell: old for cell, old in journal.before.items() if cell.born < began}
            wider, leaving, growth = _after_trip(carried, changed, steady, trips)
            ends, after = _slots(wider)
            lasting = {(k, twin) for k, twin in after if isinstance(twin, int) or twin.born < began}
            settled = wider == carried
            if settled and lasting <= links | shared:
                ends, after = _slots(carried | leaving)
                region.params += [Node("param", (), end.shape, end.dtype) for end in ends[len(starts) :]]
                region.results = [again, node_of(Traced(counter) + 1), *ends]
                break
        carried, shared = wider, lasting | shared if settled else lasting
        trace.nodes = nodes
    starts, links = _slots(carried | leaving)
    outputs = repeat([node_of(truth(going)), node_of(start), *starts], region, trips)
    sure = (trips or 0) * (going is True and _only_counts(region, stop))
    grown = {
        cell: replace(pattern, fewest=pattern.fewest + growth[cell][0] * sure, most=pattern.most + growth[cell][1])
        for cell, pattern in carried.items()
        if isinstance(pattern, Growing)
    }
    _assign(carried | leaving | grown, outputs[1:], links | after)
    return carried


def _after_trip(
    carried: Patterns, before: dict[Cell, Value], steady: Collection[Cell], trips: int | None
) -> tuple[Patterns, Patterns, dict[Cell, tuple[int, int]]]:
    """Patterns for what a trip hands to the next and for what only leaves, and how much each list has grown."""
    wider, leaving, growth = dict[Cell, Pattern](), dict[Cell, Pattern](), {}
    for cell, old in before.items():
        previous = carried.get(cell)
        pattern = widen(previous or Same(old), cell.value)
        if isinstance(pattern, Same):
            continue
        # A variable that was unset has not been read, and no trip needs the last one's value if each sets it.
        if previous is None and (cell in steady or (old is UNSET and not isinstance(cell.value, Maybe))):
            leaving[cell] = pattern
            continue
        if isinstance(pattern, Growing):
            began = (previous.fewest, previous.most) if isinstance(previous, Growing) else lengths(old)
            fewest, most = lengths(cell.value)
            growth[cell] = fewest - began[0], most - began[1]
            pattern = _in_any_trip(pattern, previous, lengths(old), growth[cell], trips)
        wider[cell] = pattern
    return wider, leaving, growth


def _in_any_trip(
    pattern: Growing, previous: Pattern | None, first: tuple[int, int], growth: tuple[int, int], trips: int | None
) -> Pattern:
    """The pattern of a list as a trip begins, with room for all that the trips add."""
    if min(growth) < 0 or (trips is None and any(growth)):
        raise Untraceable("a list shrinks in a loop, or grows in one whose length has no bound")
    most = first[1] + growth[1] * ((trips or 1) - 1)
    if isinstance(previous, Growing) and pattern.item is previous.item and most == previous.most:
        return previous
    return replace(pattern, fewest=first[0], most=most, capacity=max(pattern.capacity, most + growth[1]))


def _only_counts(body: Region, stop: int | None) -> bool:
    """Whether nothing but its counter ends a loop."""
    again, following = body.results[:2]
    counts = again.op == "less" and again.args[0] is following and is_literal(again.args[1])
    return counts and again.args[1].attr.item() == stop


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
        except Exhausted:
            raise
        except (Untraceable, Exception) as failure:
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
