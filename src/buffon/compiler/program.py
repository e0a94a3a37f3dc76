"""A program: a function of one lane's arrays, traced once, with ports through which it meets Python."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from buffon.compiler.backend.machine import MachineCode, machine_code
from buffon.compiler.graph import Node, Port, Region, listing
from buffon.compiler.passes import pruned
from buffon.compiler.simplify import remove_copies
from buffon.compiler.tracing import active, emit, new_trace
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Traced, Value, broadcast, dtype_of, node_of, shape_of, widest


@dataclass(eq=False)
class Site:
    """A place where lanes stop for Python. `handler` gets the `inputs` of the stopped lanes, along axis 0."""

    handler: Callable[[Tree], Tree]
    inputs: Tree = None  # of ports
    outputs: Tree = None


def port_for(value: Value, **options: bool) -> Port:
    return Port(shape_of(value), dtype_of(value), **options)


def load(port: Port) -> Traced:
    return Traced(emit("load", (), port.shape, port.dtype, port))


def store(port: Port, value: Value, row: Value = 0) -> None:
    emit("store", (node_of(row), broadcast(node_of(value, port.dtype), port.shape)), attr=port)


def _export(values: Tree, **options: bool) -> Tree:
    ports = map_leaves(lambda value: port_for(value, **options), values)
    map_leaves(store, ports, values)
    return ports


def call_python(handler: Callable[[Tree], Tree], inputs: Tree, example: Tree) -> Tree:
    """Wait for `handler` to serve all the lanes that get here, and go on with its results, shaped like `example`."""
    site = Site(handler, _export(inputs), map_leaves(port_for, example))
    emit("suspend", (), attr=site)
    return map_leaves(load, site.outputs)


def witness(handler: Callable[[Tree], NoReturn], evidence: Tree) -> Site:
    """A site for halts. `evidence` costs nothing until one happens: the call is then repeated to collect it."""
    return Site(handler, _export(evidence, evidence=True))


def halt_if(test: Value, handler: Callable[[Tree], NoReturn], evidence: Tree = None) -> None:
    """End the run where `test` holds. `handler` gets the first such lane's `evidence`, as a batch of one."""
    emit("halt", (node_of(test),), attr=witness(handler, evidence))


@dataclass(frozen=True)
class Rows:
    """Arrays shaped (lane, row, ...) that a program fills."""

    ports: Tree

    def write(self, row: Value, values: Tree) -> None:
        """The caller must keep `row` in range."""
        map_leaves(lambda port, value: store(port, value, row), self.ports, values)


class Variant:
    """A program's graph, ready to compile."""

    def __init__(self, graph: Region) -> None:
        self.graph = graph
        self.text, self.outside = listing(graph)
        self.largest = max((value.size for value in _stored_arrays(graph)), default=1)

    def machine_code(self, width: int) -> MachineCode:
        return machine_code(self.graph, self.text, self.outside, width)


def _stored_arrays(graph: Region) -> list[Node]:
    return [v for node in graph.walk() if node.op in ("load", "put", "reduce", "loop") for v in (node, *node.outputs)]


class Program:
    """Traces `function(state, shared, rows)`, whose result is a tree of arrays.

    The arguments here are examples. Each array of `state` has lanes along axis 0; `shared` is the same for all
    lanes; each array of `rows` is shaped (lane, row, ...), and the function gets a `Rows` to fill them.
    """

    def __init__(self, function: Callable[[Tree, Tree, Rows], Tree], state: Tree, shared: Tree, rows: Tree) -> None:
        def ports(tree: Tree, axes: int, shared: bool = False) -> Tree:
            return map_leaves(lambda a: Port(np.shape(a)[axes:], widest(np.asarray(a).dtype), shared), tree)

        self.state, self.shared, self.rows = ports(state, 1), ports(shared, 0, True), ports(rows, 2)
        with new_trace() as graph:
            active().most_nodes *= 10  # users' functions have been held to the limit already, one by one
            self.results = _export(
                function(map_leaves(load, self.state), map_leaves(load, self.shared), Rows(self.rows))
            )
        for node in graph.walk():
            if node.op == "halt" and node.attr is None:
                node.attr = Site(_internal_error)
        remove_copies(graph, {})
        self._graph = graph
        self.suspends = any(node.op == "suspend" for node in graph.walk())
        self.fast = Variant(pruned(graph, evidence=self.suspends))

    def with_evidence(self) -> Variant:
        return Variant(pruned(self._graph))


def _internal_error(_: Any) -> NoReturn:
    raise RuntimeError("buffon's own compiled code met an index or a count out of range; please report this")
