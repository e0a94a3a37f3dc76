"""How each operation without regions passes a cotangent back to its operands."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT, INT, Node, Shape, constant
from buffon.compiler.primitives import ELEMENTWISE, known_value
from buffon.compiler.tracing import emit
from buffon.compiler.values import Traced, Value, broadcast, node_of, numbering, positions, reduce, take, wrap

Fetch = Callable[[Node], Node]

# Their slopes can be infinite where their values are ordinary.
_SINGULAR = frozenset({"sqrt", "pow", "log", "log1p", "lgamma"})


def zeros(shape: Shape) -> Node:
    zero = constant(np.zeros(()))
    return emit("broadcast", (zero,), shape, FLOAT) if shape else zero


class Cotangents:
    """The derivative of the result in each node, so far.

    One that is `masked` may be zero because a value was not selected. Then it must pass on exactly zero, even if the
    slope there is NaN, as for the root of a negative number in the arm of `where` that was not taken.
    """

    def __init__(self, wanted: set[Node]) -> None:
        self.wanted = wanted
        self.of: dict[Node, Node] = {}
        self.masked: set[Node] = set()

    def add(self, node: Node, value: Value, shape: Shape, *, masked: bool) -> None:
        """`value` broadcasts to `shape`, as `node` did in the forward pass."""
        term = node_of(value, FLOAT)
        extra = len(shape) - len(node.shape)
        axes = tuple(k for k, n in enumerate(shape) if n != 1 and (k < extra or node.shape[k - extra] == 1))
        term = node_of(reduce("add", Traced(broadcast(term, shape)), axes))
        term = term if term.shape == node.shape else take(term, positions(numbering(node.shape)))
        self.set(
            node, emit("add", (self.of[node], term), node.shape, FLOAT) if node in self.of else term, masked
        )

    def set(self, node: Node, cotangent: Node, masked: bool = True) -> None:
        self.of[node] = cotangent
        if masked:
            self.masked.add(node)

    def get(self, node: Node) -> Node:
        return self.of.get(node) or zeros(node.shape)


def pull_back(node: Node, cotangents: Cotangents, fetch: Fetch) -> None:
    _RULES.get(node.op, _elementwise)(node, wrap(cotangents.of[node]), cotangents, fetch)


def _elementwise(node: Node, g: Value, cotangents: Cotangents, fetch: Fetch) -> None:
    masked = node in cotangents.masked
    for arg, partial in zip(node.args, ELEMENTWISE[node.op].partials or ()):
        if partial is None or arg not in cotangents.wanted:
            continue
        slope = partial(*(Traced(fetch(value)) for value in (node, *node.args)))
        term = (g if slope == 1 else -g) if type(slope) is float and abs(slope) == 1 else g * slope
        if type(slope) is not float and (masked or node.op in _SINGULAR) and not _is_known_finite(slope):
            term = np.where(g == 0, 0.0, term) if isinstance(g, Traced) or not np.all(g) else term
        cotangents.add(arg, term, node.shape, masked=masked or node.op in ("maximum", "minimum"))


def _is_known_finite(value: Value) -> bool:
    node = node_of(value)
    return node.op == "const" and bool(np.isfinite(node.attr).all())


def _where(node: Node, g: Value, cotangents: Cotangents, fetch: Fetch) -> None:
    test = Traced(fetch(node.args[0]))
    for arg, choices in zip(node.args[1:], ((g, 0.0), (0.0, g))):
        if arg in cotangents.wanted:
            cotangents.add(arg, np.where(test, *choices), node.shape, masked=True)


def _broadcast(node: Node, g: Value, cotangents: Cotangents, fetch: Fetch) -> None:
    cotangents.add(node.args[0], g, node.shape, masked=node in cotangents.masked)


def _take(node: Node, g: Value, cotangents: Cotangents, fetch: Fetch) -> None:
    source, where = node.args
    if where.op == "ramp" and where.size == source.size:
        order = known_value(where).ravel()
        if np.array_equal(order, np.arange(source.size)):  # only the shape has changed
            reshaped = take(node_of(g), positions(numbering(source.shape)))
            cotangents.add(source, Traced(reshaped), source.shape, masked=node in cotangents.masked)
            return
    total = emit("put", (cotangents.get(source), fetch(where), node_of(g)), source.shape, FLOAT, True)
    cotangents.set(source, total)


def _put(node: Node, g: Value, cotangents: Cotangents, fetch: Fetch) -> None:
    (base, where, values), cotangent = node.args, node_of(g)
    places = fetch(where)
    if values in cotangents.wanted:
        term = Traced(take(cotangent, places))
        if not node.attr and _may_repeat(where):  # only the last write to each place counts
            turn = positions(numbering(where.shape))
            last = emit("put", (constant(np.zeros(node.shape, INT)), places, turn), node.shape, INT, False)
            term = np.where(Traced(take(last, places)) == Traced(turn), term, 0.0)
        cotangents.add(values, term, where.shape, masked=True)
    if base in cotangents.wanted:
        rest = (
            cotangent if node.attr else emit("put", (cotangent, places, zeros(())), node.shape, FLOAT, False)
        )
        cotangents.add(base, Traced(rest), node.shape, masked=True)


def _may_repeat(where: Node) -> bool:
    if where.op == "add" and where.args[1].shape == ():
        return _may_repeat(where.args[0])
    return where.size > 1 and (where.home is not None or len(np.unique(known_value(where))) < where.size)


def _reduce(node: Node, g: Value, cotangents: Cotangents, fetch: Fetch) -> None:
    (op, axes), source = node.attr, node.args[0]
    g = np.expand_dims(g, axes) if node.shape else g
    if op == "multiply":
        x = Traced(fetch(source))
        is_zero, nonzero = x == 0, np.where(x == 0, 1.0, x)
        zeros_elsewhere = np.sum(is_zero, axes, keepdims=True) > is_zero
        g = np.where(zeros_elsewhere, 0.0, g * (np.prod(nonzero, axes, keepdims=True) / nonzero))
    elif op != "add":
        wins = Traced(fetch(source)) == np.expand_dims(Traced(fetch(node)), axes)
        g = np.where(wins, g / np.sum(wins, axes, keepdims=True), 0.0)
    cotangents.add(source, g, source.shape, masked=op != "add" or node in cotangents.masked)


def _custom(node: Node, g: Value, cotangents: Cotangents, fetch: Fetch) -> None:
    inputs = node.args[1:]
    for arg, rule in zip(inputs, node.attr):
        if arg in cotangents.wanted:
            term = rule(g, *(wrap(fetch(value)) for value in (node.args[0], *inputs)))
            cotangents.add(arg, term, arg.shape, masked=True)


def with_pullbacks(result: Value, inputs: tuple[Value, ...], *rules: Callable[..., Value]) -> Value:
    """`result`, differentiated by `rule(g, result, *inputs)` for each input, and not through the steps that made it."""
    node = node_of(result)
    if node.op == "const":
        return result
    return wrap(emit("custom", (node, *map(node_of, inputs)), node.shape, node.dtype, rules))


_RULES: dict[str, Any] = {
    "where": _where,
    "broadcast": _broadcast,
    "take": _take,
    "put": _put,
    "reduce": _reduce,
    "custom": _custom,
}
