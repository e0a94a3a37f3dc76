"""The graph: array-valued nodes with static shapes, in regions that run top to bottom.

A graph describes the work of one lane. `primitives.py` lists the operations.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
DType = np.dtype[Any]

FLOAT: DType = np.dtype(np.float64)
INT: DType = np.dtype(np.int64)
WORD: DType = np.dtype(np.uint64)
BOOL: DType = np.dtype(np.bool_)


class Node:
    """One operation and its value. `cond` and `loop` own regions, and their values are `outputs`."""

    __slots__ = ("args", "attr", "dtype", "home", "op", "outputs", "regions", "shape")

    def __init__(
        self, op: str, args: tuple[Node, ...] = (), shape: Shape = (), dtype: DType = BOOL, attr: Any = None
    ) -> None:
        self.op, self.args, self.shape, self.dtype, self.attr = op, args, shape, dtype, attr
        self.regions: tuple[Region, ...] = ()
        self.outputs: tuple[Node, ...] = ()
        self.home: Region | None = None  # constants and ramps belong to no region

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"<{self.op} {self.dtype.kind}{list(self.shape)}>"


@dataclass(eq=False)
class Region:
    """Nodes in order. They may use the nodes of enclosing regions."""

    params: list[Node] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Node] = field(default_factory=list)
    known: dict[tuple[Any, ...], Node] = field(default_factory=dict)  # for sharing equal nodes while tracing

    def param(self, shape: Shape, dtype: DType) -> Node:
        node = Node("param", (), shape, dtype)
        node.home = self
        self.params.append(node)
        return node

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()


@dataclass(eq=False)
class Port:
    """An array in the caller's memory: one `shape` for all lanes, or rows of that shape for each lane."""

    shape: Shape
    dtype: DType
    shared: bool = False
    evidence: bool = False  # written only to explain a halt


def constant(value: Array) -> Node:
    return Node("const", (), value.shape, value.dtype, value)


def ramp(shape: Shape, strides: Shape) -> Node:
    """The integers `sum(index * strides)`: with `take`, any slice, transpose or reshape."""
    return Node("ramp", (), shape, INT, strides)


def empty(shape: Shape, dtype: DType) -> Node:
    """An array whose contents do not matter."""
    return Node("empty", (), shape, dtype)


def row_major(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def is_literal(node: Node) -> bool:
    """Whole numbers are written into the code. Other constants are data, so new values need no new code."""
    return node.op == "const" and node.shape == () and node.dtype != FLOAT


def is_fixed(where: Node) -> bool:
    """Whether positions are the same whatever the inputs are, and so are known to be in range."""
    return all(part.op in ("const", "ramp") for part in (where.args if where.op == "add" else (where,)))


def listing(region: Region) -> tuple[str, list[Any]]:
    """The graph as text, which identifies its machine code, and the data and ports in order of mention."""
    names: dict[Any, str] = {}
    outside: list[Any] = []
    lines: list[str] = []

    def name(node: Node) -> str:
        if node not in names:
            kind = f"{node.dtype.kind}{list(node.shape)}"
            if is_literal(node):
                names[node] = f"{node.attr}{node.dtype.kind}"
            elif node.op == "ramp":
                names[node] = f"ramp{node.shape}{node.attr}"
            elif node.op == "empty":
                names[node] = f"empty:{kind}"
            elif node.op == "const":
                names[node] = f"{mention(node)}:{kind}"
            else:
                names[node] = f"%{len(names)}:{kind}"
        return names[node]

    def mention(thing: Any) -> str:
        if thing not in names:
            names[thing] = f"@{len(outside)}" + ("shared" if getattr(thing, "shared", False) else "")
            outside.append(thing)
        return names[thing]

    def write(region: Region, indent: str) -> None:
        lines.append(f"{indent}({', '.join(map(name, region.params))})")
        for node in region.nodes:
            plain = node.attr is None or isinstance(node.attr, int | tuple)
            attr = node.attr if plain else mention(node.attr)
            values = ", ".join(map(name, node.outputs or (node,)))
            lines.append(f"{indent}{values} = {node.op}({', '.join(map(name, node.args))}) {attr or ''}")
            for inner in node.regions:
                write(inner, indent + "  ")
        lines.append(f"{indent}-> {', '.join(map(name, region.results))}")

    write(region, "")
    return "\n".join(lines), outside
