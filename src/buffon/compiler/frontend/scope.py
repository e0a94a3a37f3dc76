"""Variables, and the state of one call: what has been returned, and whether statements are still running."""

from __future__ import annotations

import ast
import builtins
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from buffon.compiler.merging import UNSET, Maybe
from buffon.compiler.tracing import Cell, Poison, Untraceable, clock
from buffon.compiler.values import Value, fail


@dataclass(frozen=True)
class Namespace:
    """The names that a real function gets from Python."""

    filename: str
    module: dict[str, Any]
    closure: dict[str, Any]  # of cell objects

    def get(self, name: str) -> Any:
        if name in self.closure:
            return self.closure[name].cell_contents
        if name in self.module:
            return self.module[name]
        if hasattr(builtins, name):
            return getattr(builtins, name)
        raise NameError(f"name {name!r} is not defined")


@dataclass(eq=False)
class Scope:
    namespace: Namespace
    parent: Scope | None = None
    cells: dict[str, Cell] = field(default_factory=dict)
    read_only: set[str] = field(default_factory=set)  # declared global, or nonlocal to a real function
    born: int = field(default_factory=lambda: next(clock))

    def find(self, name: str) -> Cell | None:
        return self.cells.get(name) or (self.parent.find(name) if self.parent else None)

    def set(self, name: str, value: Value) -> None:
        if name in self.read_only:
            raise Untraceable(f"it changes the variable {name}, which lasts between calls")
        if name not in self.cells:
            self.cells[name] = Cell(UNSET, self.born)
        self.cells[name].set(value)


class Call:
    """Each flag is a Python bool, or a traced one once a `return`, `break` or `continue` is under a traced test."""

    def __init__(self) -> None:
        self.running, self.returned, self.result = Cell(True), Cell(False), Cell(UNSET)
        self.broken: list[Cell] = []  # one for each loop that we are in


def assigned(value: Value, name: str) -> Value:
    """The value of a variable, where Python would raise if it had none."""
    if isinstance(value, Maybe):
        fail(np.logical_not(value.defined))
        value = value.value
    if value is UNSET:
        raise NameError(f"{name} is read before it is assigned")
    if isinstance(value, Poison):
        raise Untraceable(f"{name}: {value.reason}")
    return value


def bind(
    params: ast.arguments, defaults: tuple[Any, ...], keyword_defaults: dict[str, Any], args: Any, kwargs: Any
) -> dict[str, Value]:
    """Match arguments to parameters, as Python does."""
    names = [param.arg for param in params.posonlyargs + params.args]
    given = dict(zip(names, args))
    by_keyword = {param.arg for param in params.args + params.kwonlyargs}
    extra = {name: value for name, value in kwargs.items() if name not in by_keyword}
    values = dict(zip(reversed(names), reversed(defaults))) | keyword_defaults | given
    values |= {name: value for name, value in kwargs.items() if name in by_keyword}
    surplus = (len(args) > len(names) and not params.vararg) or (extra and not params.kwarg)
    if (
        surplus
        or len(values) < len(names) + len(params.kwonlyargs)
        or by_keyword & given.keys() & kwargs.keys()
    ):
        raise TypeError("the arguments do not match the function's parameters")
    if params.vararg:
        values[params.vararg.arg] = tuple(args[len(names) :])
    if params.kwarg:
        values[params.kwarg.arg] = extra
    return values
