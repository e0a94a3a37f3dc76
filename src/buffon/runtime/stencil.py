"""Spares a repeated call the tracing of our own algorithm, while the user's part is still traced afresh."""

import functools
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from buffon.compiler.graph import Array, is_literal, listing
from buffon.compiler.passes import inline, pruned
from buffon.compiler.program import Program, Rows
from buffon.compiler.tracing import new_trace
from buffon.compiler.trees import Tree, children, fill, leaves, map_leaves
from buffon.compiler.values import Traced, Value, dtype_of, node_of, wrap
from buffon.runtime.lanes import Lanes

_REMEMBERED = 16  # programs; each keeps the data of the call that made it

_lock = threading.Lock()
_programs: OrderedDict[Hashable, tuple[Program, list[Any]]] = OrderedDict()


class Stencil:
    """`function(x)`, traced once, to be copied into programs. It should hold all that belongs to one call."""

    def __init__(self, function: Callable[[Value], Tree], example: Array) -> None:
        with new_trace() as graph:
            result = function(Traced(graph.param(example.shape, dtype_of(example))))
            graph.results = [node_of(leaf) for leaf in leaves(result)]
        self._form, self._graph = map_leaves(lambda _: 0, result), pruned(graph)
        text, self.outside = listing(self._graph)
        # A known result would be folded into the program's own constants, beyond the reach of a swap.
        self.identity = self if any(r.home is None and not is_literal(r) for r in graph.results) else text

    @functools.cached_property
    def work(self) -> float:
        """A generous count of the operations in one call; infinite if it loops or waits for Python."""
        return sum(
            math.inf if node.op in ("loop", "suspend") else max(value.size for value in (node, *node.args))
            for node in self._graph.walk()
        )

    def __call__(self, x: Value) -> Tree:
        return fill(self._form, map(wrap, inline(self._graph, [node_of(x)])))


class StencilLanes(Lanes):
    """Lanes for `function(stencil, state, shared, rows)`, a module's function that closes over nothing.

    Any other function needs a `key` that stands for all that it closes over.

    The program of an earlier call is used again if its stencil had the same listing and its arguments had the
    same form. That call's data and sites are swapped for today's.
    """

    def __init__(
        self, function: Callable[..., Tree], stencil: Stencil, *, threads: int, registers: int, key: Hashable = None
    ) -> None:
        def bound(state: Tree, shared: Tree, rows: Rows) -> Tree:
            return function(stencil, state, shared, rows)

        super().__init__(bound, threads=threads, registers=registers)
        self._identity, self._outside = (key or function, stencil.identity), stencil.outside

    def _traced(self, state: Tree, shared: Tree, rows: Tree) -> Program:
        key = self._identity, _form(state, 1), _form(shared, 0), _form(rows, 2)
        with _lock:
            found = _programs.pop(key, None)
        program, outside = found or (super()._traced(state, shared, rows), self._outside)
        with _lock:
            _programs[key] = program, outside
            if len(_programs) > _REMEMBERED:
                _programs.popitem(last=False)
        self.swaps = dict(zip(outside, self._outside))
        return program


def _form(tree: Tree, axes: int) -> Hashable:
    if (parts := children(tree)) is not None:
        return type(tree), *(_form(part, axes) for part in parts)
    return None if tree is None else (np.shape(tree)[axes:], np.asarray(tree).dtype)
