"""Variables, and the state of one call: what has been returned, and whether statements are still running."""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.frontend.source import Definition
from buffon.compiler.merging import UNSET, Maybe
from buffon.compiler.tracing import Cell, Poison, Untraceable, clock
from buffon.compiler.values import Value, fail

YIELDED = ".items"  # the variable in which a generator or a comprehension collects its items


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

    @property
    def is_ours(self) -> bool:
        return str(self.module.get("__name__")).startswith("buffon.")

    def holder(self, name: str) -> Any:
        """The object that is changed when `name` is assigned."""
        return self.closure.get(name, self.module)


class Scope:
    """`own` names belong here. It shares the cells of the others with the scope around it."""

    def __init__(self, namespace: Namespace, parent: Scope | None = None, own: frozenset[str] = frozenset()) -> None:
        self.namespace, born = namespace, next(clock)
        self.cells: dict[str, Cell] = (parent.cells if parent else {}) | {name: Cell(UNSET, born) for name in own}
        self.first: str | None = parent.first if parent else None  # the parameter that `super()` uses
        self.is_generator = False

    @classmethod
    def of(cls, function: Definition, parent: Scope) -> Scope:
        own, declared_global = _variables(function)
        scope = cls(parent.namespace, parent, own)
        for name in declared_global:
            scope.cells.pop(name, None)
        scope.first = next((param.arg for param in function.args.posonlyargs + function.args.args), None)
        scope.is_generator = YIELDED in own
        return scope

    def set(self, name: str, value: Value) -> None:
        self.cells[name].set(value)


@functools.lru_cache(maxsize=1024)
def _variables(function: Definition) -> tuple[frozenset[str], set[str]]:
    """A function's local variables, and those that it declares global."""
    own = {param.arg for param in ast.iter_child_nodes(function.args) if isinstance(param, ast.arg)}
    declared: dict[type, set[str]] = {ast.Global: set(), ast.Nonlocal: set()}
    body = function.body if isinstance(function.body, list) else [function.body]
    for node in (node for part in body for node in _in_same_scope(part)):
        if isinstance(node, ast.Global | ast.Nonlocal):
            declared[type(node)].update(node.names)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            own.add(node.id)
        elif isinstance(node, ast.alias):
            own.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Yield | ast.YieldFrom):
            own.add(YIELDED)
        elif isinstance(node, ast.FunctionDef | ast.ExceptHandler | ast.MatchAs) and node.name:
            own.add(node.name)
    return frozenset(own.difference(*declared.values())), declared[ast.Global]


def _in_same_scope(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, Definition):
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.comprehension) and child is node.target):
                yield from _in_same_scope(child)


class Call:
    """Each flag is a Python bool, or a traced one once a statement leaves under a traced test."""

    def __init__(self) -> None:
        self.running, self.returned, self.result = Cell(True), Cell(False), Cell(UNSET)
        self.broken: list[Cell] = []  # one for each loop that we are in


def assigned(value: Value, name: str) -> Value:
    """The value of a variable, where Python would raise if it had none."""
    if isinstance(value, Maybe):
        fail(np.logical_not(value.defined), ())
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
    if surplus or len(values) < len(names) + len(params.kwonlyargs) or by_keyword & given.keys() & kwargs.keys():
        raise TypeError("the arguments do not match the function's parameters")
    if params.vararg:
        values[params.vararg.arg] = tuple(args[len(names) :])
    if params.kwarg:
        values[params.kwarg.arg] = extra
    return values
