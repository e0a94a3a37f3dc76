"""Interval arithmetic over a graph, to prove that a function is minus infinity throughout a box.

A value is a pair of arrays of bounds, with a batch of boxes along the last axis; one that is absent is
unknown. A float lies within its bounds or is NaN, so a proof of -inf means -inf or NaN, and a comparison is
proved true only of values that cannot be NaN.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from buffon.compiler.graph import BOOL, FLOAT, INT, Array, Node, Region
from buffon.compiler.primitives import known_value

Bounds = tuple[Array, Array]

HUGE = 1e30  # users write -1e100 or the like for "impossible"
_MOST_TRIPS = 256


def _float_constants(graph: Region) -> list[Array]:
    regions = [graph, *(region for node in graph.walk() for region in node.regions)]
    used = {value for r in regions for value in (*r.results, *(arg for node in r.nodes for arg in node.args))}
    return [value.attr for value in used if value.op == "const" and value.dtype == FLOAT]


def mentions_infinity(graph: Region) -> bool:
    return any(np.any(np.abs(values) >= HUGE) for values in _float_constants(graph))


def constants(graph: Region) -> Array:
    """Zero and the distinct finite numbers in a graph, leaving out those in long arrays."""
    numbers = np.unique(np.concatenate([[0.0], *(a.ravel() for a in _float_constants(graph) if a.size <= 32)]))
    return np.asarray(numbers[np.isfinite(numbers)])


def upper_bound(graph: Region, boxes: Sequence[Bounds]) -> Array:
    """The most that the graph's one result can be, with each parameter within its bounds."""
    walker = _Walker(max(64, *(param.size for param in graph.params)))
    walker.numbers.update(graph.params)
    with np.errstate(all="ignore"):
        return walker.region(graph, boxes)[0][1]


def _hull(a: Bounds, b: Bounds) -> Bounds:
    return np.minimum(a[0], b[0]), np.maximum(a[1], b[1])


def _choose(test: Bounds, yes: Bounds, no: Bounds) -> Bounds:
    low, high = (
        np.where(test[0] > 0, a, np.where(test[1] > 0, either, b)) for a, b, either in zip(yes, no, _hull(yes, no))
    )
    return low, high


def _add(a: Bounds, b: Bounds) -> Bounds:
    low, high = a[0] + b[0], a[1] + b[1]
    return np.where(np.isnan(low), np.inf, low), np.where(np.isnan(high), -np.inf, high)


def _multiply(a: Bounds, b: Bounds) -> Bounds:
    corners = np.array(np.broadcast_arrays(*(x * y for x in a for y in b)))
    return np.fmax(corners.min(axis=0), -np.inf), np.fmin(corners.max(axis=0), np.inf)


def _divide(a: Bounds, b: Bounds) -> Bounds:
    corners, has_zero = (np.array(np.broadcast_arrays(*(x / y for x in a for y in b))), (b[0] <= 0) & (b[1] >= 0))
    corners = np.where(has_zero, np.nan, corners)
    return np.fmax(corners.min(axis=0), -np.inf), np.fmin(corners.max(axis=0), np.inf)


def _equal(a: Bounds, b: Bounds) -> Bounds:
    return (a[0] >= b[1]) & (a[1] <= b[0]), (a[0] <= b[1]) & (a[1] >= b[0])


def _not(a: Bounds) -> Bounds:
    return 1.0 - a[1], 1.0 - a[0]


def _rising(function: Callable[..., Array]) -> Callable[..., Bounds]:
    return lambda *operands: (function(*(x[0] for x in operands)), function(*(x[1] for x in operands)))


_NUMBERS: dict[str, Callable[..., Bounds]] = {
    "add": _add,
    "subtract": lambda a, b: _add(a, (-b[1], -b[0])),
    "negative": lambda a: (-a[1], -a[0]),
    "multiply": _multiply,
    "divide": _divide,
    "absolute": lambda a: (np.maximum(np.maximum(a[0], -a[1]), 0), np.maximum(-a[0], a[1])),
    "exp": _rising(np.exp),
    "maximum": _rising(np.maximum),
    "minimum": _rising(np.minimum),
    "where": _choose,
    "broadcast": lambda a: a,
}
_TRUTHS: dict[str, Callable[..., Bounds]] = {
    "less": lambda a, b: (a[1] < b[0], a[0] < b[1]),
    "less_equal": lambda a, b: (a[1] <= b[0], a[0] <= b[1]),
    "equal": _equal,
    "not_equal": lambda a, b: _not(_equal(a, b)),
    "cast": lambda a: _not(_equal(a, (np.zeros(1), np.zeros(1)))),
    "bitwise_and": _rising(np.minimum),
    "bitwise_or": _rising(np.maximum),
    "invert": _not,
    "where": _choose,
    "broadcast": lambda a: a,
}


_MAKE_NO_NAN = ("negative", "absolute", "exp", "maximum", "minimum", "where", "broadcast", "take", "put", "cast")
_ARITHMETIC = ("add", "subtract", "multiply", "divide")


def _is_harmless(node: Node, op: str) -> bool:
    """Whether arithmetic with this operand gives no NaN, even if the other is 0 or infinite."""
    return node.op == "const" and np.isfinite(node.attr).all() and (op in ("add", "subtract") or node.attr.all())


class _Walker:
    def __init__(self, largest: int) -> None:
        self.largest = largest  # arrays of data are not worth following
        self.known: dict[Node, Bounds | None] = {}
        self.numbers: set[Node] = set()  # floats that cannot be NaN

    def is_number(self, node: Node) -> bool:
        return node.dtype != FLOAT or node in self.numbers or (node.op == "const" and not np.isnan(node.attr).any())

    def _gives_numbers(self, node: Node) -> bool:
        op = node.attr[0] if node.op == "reduce" else node.op
        is_safe = op in _MAKE_NO_NAN or (op in _ARITHMETIC and any(_is_harmless(arg, op) for arg in node.args))
        return is_safe and not (op == "put" and node.attr) and all(map(self.is_number, node.args))

    def get(self, node: Node) -> Bounds:
        if node.op in ("const", "ramp") and node.size <= self.largest:
            value = known_value(node).astype(float)[..., None]
            return np.fmax(value, -np.inf), np.fmin(value, np.inf)  # a NaN bound would pass for a proof
        low, high = (0.0, 1.0) if node.dtype == BOOL else (-np.inf, np.inf)
        return self.known.get(node) or (np.full(1, low), np.full(1, high))

    def whole(self, node: Node) -> list[Array]:
        return [np.broadcast_to(end, (*node.shape, end.shape[-1])) for end in self.get(node)]

    def region(self, region: Region, params: Sequence[Bounds] = ()) -> list[Bounds]:
        self.known.update(zip(region.params, params))
        for node in region.nodes:
            if node.op == "cond":
                self._cond(node)
            elif node.op == "loop":
                self.known.update(dict.fromkeys(node.outputs) | dict(zip(node.outputs, self._loop(node) or [])))
            elif max(value.size for value in (node, *node.args)) <= self.largest:
                bounds = self._node(node)
                self.known[node] = bounds and (bounds[0] + 0.0, bounds[1] + 0.0)
                self.numbers.update([node] * self._gives_numbers(node))
        return [self.get(result) for result in region.results]

    def _cond(self, node: Node) -> None:
        """Within each arm the test is known, which matters because `and` and `or` return it."""
        test, arms = node.args[0], []
        before = self.get(test)
        for arm, truth in zip(node.regions, (1.0, 0.0)):
            self.known[test] = np.full(1, truth), np.full(1, truth)
            arms.append(self.region(arm))
        self.known[test] = before
        self.known.update(zip(node.outputs, (_choose(before, *pair) for pair in zip(*arms))))
        results = zip(node.outputs, *(arm.results for arm in node.regions))
        self.numbers.update(output for output, *pair in results if all(map(self.is_number, pair)))

    def _node(self, node: Node) -> Bounds | None:
        rules = _TRUTHS if node.dtype == BOOL else _NUMBERS
        if node.op in rules:
            low, high = rules[node.op](*map(self.get, node.args))
            if node.dtype != BOOL or all(map(self.is_number, node.args)):
                return low, high
            return (low, np.ones(1)) if node.op in ("not_equal", "cast") else (np.zeros(1), high)
        if node.op == "cast" and (node.dtype == FLOAT or node.args[0].dtype in (BOOL, INT)):
            return self.get(node.args[0])
        if node.op == "reduce" and node.attr[0] in rules and node.args[0].size:
            ends = (np.moveaxis(end, node.attr[1], range(len(node.attr[1]))) for end in self.whole(node.args[0]))
            rows = zip(*(end.reshape(-1, *node.shape, end.shape[-1]) for end in ends))
            return functools.reduce(rules[node.attr[0]], rows)
        return self._moved(node) if node.op == "take" or (node.op == "put" and not node.attr) else None

    def _moved(self, node: Node) -> Bounds | None:
        first, last = self.whole(node.args[1])
        if first.shape[-1] > 1 and (first == first[..., :1]).all() and (first == last).all():
            first = last = first[..., :1]
        if first.shape[-1] > 1 or (first != last).any() or not ((first >= 0) & (first < node.args[0].size)).all():
            return None
        places, ends = (first[..., 0].astype(int), [end.reshape(-1, end.shape[-1]) for end in self.whole(node.args[0])])
        if node.op == "take":
            return ends[0][places], ends[1][places]
        for k, values in enumerate(self.get(node.args[2])):
            ends[k] = ends[k] + np.zeros(values.shape[-1])
            ends[k][places] = values
        return ends[0].reshape(*node.shape, -1), ends[1].reshape(*node.shape, -1)

    def _loop(self, node: Node) -> list[Bounds] | None:
        """Only loops that can check something: short ones that carry a truth value or an infinity."""
        body = node.regions[0]
        checks = any(param.dtype == BOOL for param in body.params) or mentions_infinity(body)
        if node.attr is None or node.attr > _MOST_TRIPS or not checks:
            return None
        going, *values = map(self.get, node.args)
        for _ in range(node.attr):
            again, *changed = self.region(body, values)
            values = [_choose(going, new, old) for new, old in zip(changed, values)]
            going = np.minimum(going[0], again[0]), np.minimum(going[1], again[1])
        return values
