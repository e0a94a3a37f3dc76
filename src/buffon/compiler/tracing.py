"""The trace in progress on this thread: the graph so far, and a journal of writes that can be undone."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from buffon.compiler.graph import BOOL, FLOAT, DType, Node, Region, Shape, constant, is_literal
from buffon.compiler.primitives import EFFECTS, evaluate

MOST_NODES = 30_000
MOST_ELEMENTS = 2**30  # in one array: 8 GB, which no Python call would survive either

clock = itertools.count(1)
OUTSIDE = 0  # the time of birth of everything that is older than the trace


class Untraceable(BaseException):
    """The code cannot be compiled. No `except Exception` in the user's code may swallow this."""

    location: str | None = None


class Exhausted(Untraceable):
    """Tracing has taken all the work that it may, so no other way of tracing is tried."""


class TooLarge(ValueError):
    """An array so large that it is surely a broadcasting mistake."""

    location: str | None = None


@dataclass(frozen=True)
class Poison:
    """A value that differs between paths in more than its numbers. Only reading it is an error."""

    reason: str


_STALE = Poison("an array or list is read after a write to another, which is the same one on some paths")


class Cell:
    """A place that can be written: a variable, an attribute, or the contents of an array."""

    __slots__ = ("born", "value")

    def __init__(self, value: Any, born: int | None = None) -> None:
        self.value, self.born = value, next(clock) if born is None else born

    def touch(self) -> None:
        """Note the present value, since it is about to change."""
        journals = active().journals
        if journals and self.born < journals[-1].start and self not in journals[-1].before:
            journals[-1].before[self] = self.value

    def set(self, value: Any) -> None:
        self.touch()
        self.value = value


READ_ONLY = Cell(None, OUTSIDE)  # the twin of every array that must not be written


@dataclass
class Journal:
    """The earlier values of the cells that were written since `start`."""

    start: int = field(default_factory=lambda: next(clock))
    before: dict[Cell, Any] = field(default_factory=dict)
    after: dict[Cell, Any] = field(default_factory=dict)

    def undo(self) -> None:
        for cell, value in self.before.items():
            self.after[cell], cell.value = cell.value, value


class Trace:
    def __init__(self) -> None:
        self.regions: list[Region] = []
        self.journals: list[Journal] = []
        self.constants: dict[Any, tuple[Any, Node]] = {}
        self.twins: dict[Cell, set[Cell]] = {}  # arrays that may be one array, depending on the path taken
        self.nodes, self.most_nodes = 0, MOST_NODES
        self.work = 0  # nodes, constants and journals made, including those that were forgotten
        self.promotions = 0  # of values that are integers on one path and floats on another
        self.frontend: Any = None

    def aliases(self, cells: set[Cell]) -> set[Cell]:
        return cells.union(*(self.twins.get(cell, ()) for cell in cells))

    def link(self, cell: Cell, twins: set[Cell]) -> None:
        for twin in twins - {cell}:
            self.twins.setdefault(cell, set()).add(twin)
            if twin.born != OUTSIDE:
                self.twins.setdefault(twin, set()).add(cell)

    def poison_twins(self, cell: Cell) -> None:
        """`cell` has been written, and what may be the same thing has not."""
        for twin in self.twins.get(cell, ()):
            if twin.born == OUTSIDE:
                raise Untraceable("it writes into an array or a list that is chosen by the point")
            twin.set(_STALE)

    @contextmanager
    def inside(self, region: Region) -> Iterator[Region]:
        self.regions.append(region)
        try:
            yield region
        finally:
            self.regions.pop()

    @contextmanager
    def sharing_only_within(self, region: Region) -> Iterator[None]:
        """For adding to an old region: the regions around it have since gained nodes that it cannot reach."""
        hidden = [(outer, outer.known) for outer in self.regions if outer is not region]
        for outer, _ in hidden:
            outer.known = {}
        yield
        for outer, known in hidden:
            outer.known = known

    @contextmanager
    def journaled(self, writes: dict[Cell, Any] | None = None) -> Iterator[Journal]:
        """Every write in the body, and `writes` before it, is undone at its end."""
        journal = Journal()
        self.journals.append(journal)
        self.work += 1
        try:
            for cell, value in (writes or {}).items():
                cell.set(value)
            yield journal
        finally:
            self.work += 1
            self.journals.pop().undo()

    def check_reach(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node.home is not None and node.home not in self.regions:
                raise Untraceable("a value made in a branch or a loop leaves it inside an object or a function")

    def append(self, node: Node) -> Node:
        self.check_reach(node.args)
        self.nodes += 1
        self.work += 1
        if self.nodes > self.most_nodes:
            raise Exhausted(f"the function unrolls to more than {self.most_nodes:,} operations")
        for value in (node, *node.outputs):
            value.home = self.regions[-1]
        self.regions[-1].nodes.append(node)
        return node


class _Local(threading.local):
    trace = Trace()  # idle: it has no region, and is never written


_local = _Local()


def active() -> Trace:
    return _local.trace


def is_tracing() -> bool:
    return bool(_local.trace.regions)


@contextmanager
def new_trace() -> Iterator[Region]:
    outer, _local.trace = _local.trace, Trace()
    try:
        with _local.trace.inside(Region()) as graph, _local.trace.journaled(), np.errstate(all="ignore"):
            yield graph
    finally:
        _local.trace = outer


def certainly(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function`, which raises only what it would in a plain call, so that a `try` may handle that."""
    try:
        return function(*args)
    except Exception as error:
        vars(error)["certain_in"] = active().journals[-1]
        raise


def literal(value: Any, dtype: DType) -> Node:
    constants, key = active().constants, (dtype, int(value))
    if key not in constants:
        constants[key] = value, constant(np.array(value, dtype))
    return constants[key][1]


def emit(op: str, args: tuple[Node, ...], shape: Shape = (), dtype: DType = BOOL, attr: Any = None) -> Node:
    """Add an operation to the graph, unless its value is known or already there."""
    trace, node = active(), Node(op, args, shape, dtype, attr)
    if shape and node.size > MOST_ELEMENTS:
        shapes = " and ".join(str(arg.shape) for arg in args)
        raise TooLarge(f"shapes {shapes} broadcast to {shape}, which is {node.size:,} numbers")
    if op in EFFECTS or op == "load":
        return trace.append(node)
    if all(arg.home is None for arg in args) and not _stays_lazy(node):
        value = evaluate(node)
        return literal(value, dtype) if is_literal(constant(value)) else constant(value)
    simpler = _simpler(node) if dtype != FLOAT or op == "where" else None
    if simpler is not None:
        return simpler
    key = (op, shape, dtype, attr, *[(a.shape, a.attr) if a.op == "ramp" else a for a in args])
    for region in trace.regions:
        if key in region.known:
            return region.known[key]
    trace.regions[-1].known[key] = trace.append(node)
    return node


def _stays_lazy(node: Node) -> bool:
    """Positions are quicker to work out than to look up."""
    return node.op == "add" and {arg.op for arg in node.args} == {"ramp", "const"} and node.args[1].shape == ()


def _simpler(node: Node) -> Node | None:
    """Rewrites for the integer and truth-value arithmetic that indexing and control flow leave behind."""
    op, args = node.op, node.args
    known = [arg.attr.item() if is_literal(arg) else None for arg in args]
    same = None
    if op == "where" and known[0] is not None:
        same = args[1] if known[0] else args[2]
    elif op == "where" and args[1] is args[2]:
        same = args[1]
    elif op == "where" and node.dtype == BOOL and node.shape == ():
        test, yes, no = args
        if known[2] is False or no is test:
            return emit("bitwise_and", (test, yes))
        if known[1] is True or yes is test:
            return emit("bitwise_or", (test, no))
        if known[1] is False:
            return emit("bitwise_and", (emit("invert", (test,)), no))
    elif op == "invert" and args[0].op == "invert":
        same = args[0].args[0]
    elif op in ("add", "multiply", "bitwise_and", "bitwise_or") and (op[0] != "b" or node.dtype == BOOL):
        neutral = op in ("multiply", "bitwise_and")
        for value, this, other in zip(known, args, args[::-1]):
            if value is not None and (value == neutral or node.dtype == BOOL):
                same = other if value == neutral else this
    return same if same is not None and same.shape == node.shape else None
