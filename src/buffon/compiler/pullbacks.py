"""How each operation without regions passes a cotangent back to its operands."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from buffon.compiler.cotangents import Cotangent, Cotangents, reshaped, zeros
from buffon.compiler.graph import FLOAT, INT, Node, constant, row_major
from buffon.compiler.primitives import ELEMENTWISE, known_value
from buffon.compiler.tracing import emit
from buffon.compiler.values import Traced, Value, broadcast, node_of, numbering, positions, take, wrap

Fetch = Callable[[Node], Node]

# Their slopes can be infinite where their values are ordinary.
_SINGULAR = frozenset({"sqrt", "pow", "log", "log1p", "lgamma"})


def pull_back(node: Node, cotangents: Cotangents, fetch: Fetch) -> None:
    _RULES.get(node.op, _elementwise)(node, cotangents.of[node], cotangents, fetch)


def _elementwise(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    for arg, partial in zip(node.args, ELEMENTWISE[node.op].partials or ()):
        if partial is None or arg not in cotangents.wanted:
            continue
        slope = partial(*(Traced(fetch(value)) for value in (node, *node.args)))
        if node.op in _SINGULAR:
            term = replace(g, masked_scale=True, masked_array=g.array is not None).times(slope)
            term = replace(term, masked_scale=g.masked_scale or bool(node.shape), masked_array=g.masked_array)
        elif node.op in ("maximum", "minimum"):
            term = replace(g.times(slope), masked_scale=g.masked_scale or not node.shape, masked_array=bool(node.shape))
        else:
            term = g.times(slope)
        cotangents.add(arg, term, node.shape)


def _divide(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    """One reciprocal serves both operands."""
    top, bottom = node.args
    term = g.times(1.0 / Traced(fetch(bottom)))
    cotangents.add(top, term, node.shape)
    if bottom in cotangents.wanted:
        cotangents.add(bottom, term.times(-1.0).times(Traced(fetch(node))), node.shape)


def _where(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    test = Traced(fetch(node.args[0]))
    for arg, holds in zip(node.args[1:], (True, False)):
        if arg in cotangents.wanted:
            cotangents.add(arg, g.where(test, holds=holds), node.shape)


def _broadcast(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    cotangents.add(node.args[0], g, node.shape)


def _take(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    source, where = node.args
    axes = _transposition(where) if where.size == source.size else None
    if axes is not None:
        if g.array is not None:
            restored: Value = np.transpose(Traced(broadcast(g.array, node.shape)), axes)
            g = replace(g, array=reshaped(node_of(restored), source.shape))
        cotangents.add(source, g)
    elif node.size > 2 * source.size:  # many terms for each element, so the scale waits for their sum
        terms = g.array or node_of(1.0)
        sums = emit("put", (zeros(source.shape), fetch(where), terms), source.shape, FLOAT, True)
        cotangents.add(source, replace(g, array=sums, masked_array=True))
    else:
        operands = cotangents.get(source), fetch(where), node_of(g.value, FLOAT)
        cotangents.set(source, emit("put", operands, source.shape, FLOAT, True))


def _transposition(where: Node) -> list[int] | None:
    """The order of axes in which the positions count up from zero, if there is one."""
    if where.op != "ramp":
        return None
    axes = sorted(range(len(where.shape)), key=lambda axis: -where.attr[axis])
    strides = row_major(tuple(where.shape[axis] for axis in axes))
    counts_up = all(where.shape[axis] == 1 or where.attr[axis] == step for axis, step in zip(axes, strides))
    return axes if counts_up else None


def _put(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    (base, where, values), cotangent = node.args, g.node(node.shape)
    places = fetch(where)
    if values in cotangents.wanted:
        term: Value = Traced(take(cotangent, places))
        if not node.attr and _may_repeat(where):  # only the last write to each place counts
            turn = positions(numbering(where.shape))
            last = emit("put", (constant(np.zeros(node.shape, INT)), places, turn), node.shape, INT, False)
            term = np.where(Traced(take(last, places)) == Traced(turn), term, 0.0)
        cotangents.add(values, Cotangent.of(term), where.shape)
    if base in cotangents.wanted:
        rest = cotangent if node.attr else emit("put", (cotangent, places, zeros(())), node.shape, FLOAT, False)
        cotangents.add(base, Cotangent.of(Traced(rest)))


def _may_repeat(where: Node) -> bool:
    if where.op == "add" and where.args[1].shape == ():
        return _may_repeat(where.args[0])
    return where.size > 1 and (where.home is not None or len(np.unique(known_value(where))) < where.size)


def _reduce(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    (op, axes), source = node.attr, node.args[0]
    if g.array is not None:
        padded: Value = np.reshape(Traced(g.array), (1,) * (len(node.shape) - len(g.array.shape)) + g.array.shape)
        g = replace(g, array=node_of(np.expand_dims(padded, axes)))
    if op == "multiply":
        x = Traced(fetch(source))
        is_zero, nonzero = x == 0, np.where(x == 0, 1.0, x)
        zeros_elsewhere = np.sum(is_zero, axes, keepdims=True) > is_zero
        g = g.times(np.prod(nonzero, axes, keepdims=True) / nonzero).where(zeros_elsewhere, holds=False)
    elif op != "add":
        wins = Traced(fetch(source)) == np.expand_dims(Traced(fetch(node)), axes)
        g = g.times(1 / np.sum(wins, axes, keepdims=True)).where(wins, holds=True)
    cotangents.add(source, g)


def _custom(node: Node, g: Cotangent, cotangents: Cotangents, fetch: Fetch) -> None:
    rule, is_elementwise = node.attr
    inputs, values = node.args[1:], [wrap(fetch(value)) for value in node.args]
    if is_elementwise:
        for arg, slope in zip(inputs, rule(*values)):
            if arg in cotangents.wanted:
                cotangents.add(arg, g.times(slope), node.shape)
        return
    whole = wrap(g.node(node.shape))
    for arg, term in zip(inputs, rule(whole, *values)):
        if arg in cotangents.wanted:
            selected = Cotangent.of(term).where(np.any(whole != 0), holds=True) if g.masked else None
            cotangents.add(arg, selected or Cotangent.of(term))


def _with_rule(result: Value, inputs: Sequence[Value], rule: Callable[..., Any], elementwise: bool) -> Value:
    node = node_of(result)
    if node.op == "const":
        return result
    return wrap(emit("custom", (node, *map(node_of, inputs)), node.shape, node.dtype, (rule, elementwise)))


def with_pullback(result: Value, inputs: Sequence[Value], rule: Callable[..., Sequence[Value]]) -> Value:
    """`result`, differentiated by `rule` and not through the steps that made it.

    `rule(g, result, *inputs)` gives the cotangents of the first inputs. Any others are only there for it to
    use.
    """
    return _with_rule(result, inputs, rule, False)


def with_partials(result: Value, inputs: Sequence[Value], rule: Callable[..., Sequence[Value]]) -> Value:
    """Likewise for an elementwise function, where `rule(result, *inputs)` gives the slopes."""
    return _with_rule(result, inputs, rule, True)


_RULES: dict[str, Any] = {
    "divide": _divide,
    "where": _where,
    "broadcast": _broadcast,
    "take": _take,
    "put": _put,
    "reduce": _reduce,
    "custom": _custom,
}
