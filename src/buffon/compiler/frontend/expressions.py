"""Expressions. Python evaluates whatever does not depend on the point."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.control import branch, truth
from buffon.compiler.frontend.calls import Calls
from buffon.compiler.frontend.scope import YIELDED, Scope, assigned
from buffon.compiler.frontend.sequences import sequence
from buffon.compiler.frontend.source import Definition
from buffon.compiler.indexing import as_traced
from buffon.compiler.merging import UNSET
from buffon.compiler.packing import cells_of, standing_for
from buffon.compiler.tracing import Exhausted, Poison, TooLarge, Untraceable, active
from buffon.compiler.values import Traced, Value, is_traced
from buffon.compiler.values import operand as as_operand

MOST_STEPS = 600_000  # expressions and statements interpreted in one trace
_STEPS_FOR_A_NODE = 12  # by the time that each takes

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor,
    ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.MatMult: operator.matmul,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Invert: operator.invert,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_CONVERSIONS: dict[str, Callable[[Any], str]] = {"s": str, "r": repr, "a": ascii}
_TEXT = Poison("a value that depends on the point is used as text")
_SIMPLE = frozenset({bool, int, float, np.float64, np.int64, np.bool_})


@dataclass(frozen=True, eq=False)
class Closure:
    """A function that was defined while tracing."""

    interpreter: Any
    definition: Definition
    scope: Scope
    defaults: tuple[Value, ...]
    keyword_defaults: dict[str, Value]
    interpreted = True

    def __call__(self, *args: Value, **kwargs: Value) -> Value:
        return self.interpreter.run(self, args, kwargs)


def negate(flag: Value) -> Value:
    """Python's `not`."""
    return truth(np.logical_not(truth(flag))) if isinstance(flag, Traced) else not flag


class Expressions(Calls):
    steps = 0

    def visit(self, node: ast.expr | ast.stmt, scope: Scope, *context: Any) -> Value:
        self.steps += 1
        try:
            if not self.steps % 256 and self.steps + _STEPS_FOR_A_NODE * active().work > MOST_STEPS:
                raise Exhausted(f"following the function takes more than {MOST_STEPS:,} steps")
            handler = getattr(self, type(node).__name__, None)
            if handler is None:
                raise Untraceable(f"`{ast.unparse(node).splitlines()[0][:60]}` is syntax that is not compiled")
            return handler(node, scope, *context)
        except (Untraceable, TooLarge, Exception) as error:
            ours = scope.namespace.is_ours
            if not ours:  # the steps that were under way, innermost first
                vars(error).setdefault("trail", []).append((scope.namespace.filename, node))
            if not ours and getattr(error, "location", None) is None:
                error.location = f"{scope.namespace.filename}, line {node.lineno}"  # type: ignore[union-attr]
            raise

    def test(self, node: ast.expr, scope: Scope) -> Value:
        return truth(self.current(self.visit(node, scope)))

    def operate(self, function: Callable[..., Value], *operands: Value) -> Value:
        if _SIMPLE.issuperset(map(type, operands)):
            return function(*operands)
        if any(isinstance(operand, Traced | np.ndarray | np.generic) for operand in operands):
            # NumPy cannot convert a list that holds traced values.
            operands = tuple(
                as_operand(x) if isinstance(x, list | tuple) and is_traced(x) else x
                for x in map(self.resolve, operands)
            )
        else:  # joining or repeating lists keeps their items as they are
            operands = tuple(self.current(x) if isinstance(x, list | tuple) else self.resolve(x) for x in operands)
        result = self.intercepted(function, operands, {})
        return self.adopt(function(*operands)) if result is NotImplemented else result

    def set_name(self, name: str, value: Value, scope: Scope) -> None:
        if name in scope.cells:
            scope.set(name, value)
        else:
            self.write(scope.namespace.holder(name), name, value)

    def assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            self.set_name(target.id, value, scope)
        elif isinstance(target, ast.Attribute):
            self.setattr(self.visit(target.value, scope), target.attr, value)
        elif isinstance(target, ast.Subscript):
            self.setitem(self.visit(target.value, scope), self.visit(target.slice, scope), value)
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            items = list(sequence(value))
            for k, part in enumerate(target.elts):
                if isinstance(part, ast.Starred):
                    end = max(k, len(items) - len(target.elts) + k + 1)
                    items[k:end] = [self.adopt(items[k:end])]
            for part, item in zip(target.elts, items, strict=True):
                self.assign(part.value if isinstance(part, ast.Starred) else part, item, scope)

    def Constant(self, node: ast.Constant, scope: Scope) -> Value:
        return node.value

    def Name(self, node: ast.Name, scope: Scope) -> Value:
        name, namespace = node.id, scope.namespace
        if name in scope.cells:
            value = assigned(scope.cells[name].value, name)
            if not namespace.is_ours:
                self.read_from(scope.cells[name], value)
            return value
        written = self.written(namespace.holder(name), name)
        return self.meet(namespace.get(name)) if written is UNSET else written

    def Yield(self, node: ast.Yield, scope: Scope) -> None:
        item = self.visit(node.value, scope) if node.value else None
        if scope.is_generator and isinstance(item, Traced | np.ndarray) and item.shape:
            # Python might have used it before the generator went on to change it.
            item = standing_for(as_traced(self.current(item)).copy(), active().aliases(cells_of(item)))
        self.container_method(scope.cells[YIELDED].value, "append", (item,), {})

    def YieldFrom(self, node: ast.YieldFrom, scope: Scope) -> None:
        items = list(sequence(self.visit(node.value, scope)))
        self.container_method(scope.cells[YIELDED].value, "extend", (items,), {})

    def NamedExpr(self, node: ast.NamedExpr, scope: Scope) -> Value:
        value = self.visit(node.value, scope)
        self.assign(node.target, value, scope)
        return value

    def Attribute(self, node: ast.Attribute, scope: Scope) -> Value:
        return self.getattr(self.visit(node.value, scope), node.attr)

    def Subscript(self, node: ast.Subscript, scope: Scope) -> Value:
        return self.getitem(self.visit(node.value, scope), self.visit(node.slice, scope))

    def Slice(self, node: ast.Slice, scope: Scope) -> slice:
        return slice(*(part and self.visit(part, scope) for part in (node.lower, node.upper, node.step)))

    def BinOp(self, node: ast.BinOp, scope: Scope) -> Value:
        return self.operate(OPERATORS[type(node.op)], self.visit(node.left, scope), self.visit(node.right, scope))

    def UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Value:
        if isinstance(node.op, ast.Not):
            return negate(self.test(node.operand, scope))
        return self.operate(OPERATORS[type(node.op)], self.visit(node.operand, scope))

    def BoolOp(self, node: ast.BoolOp, scope: Scope, start: int = 0) -> Value:
        value = self.visit(node.values[start], scope)
        if start == len(node.values) - 1:
            return value
        arms = (lambda: self.BoolOp(node, scope, start + 1)), (lambda: value)
        return self._either(self.current(value), *(arms if isinstance(node.op, ast.And) else arms[::-1]))

    def IfExp(self, node: ast.IfExp, scope: Scope) -> Value:
        arms = (functools.partial(self.visit, arm, scope) for arm in (node.body, node.orelse))
        return self._either(self.test(node.test, scope), *arms)

    def _either(self, test: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        return self.adopt(assigned(branch(test, then, otherwise), "the expression"))

    def Compare(self, node: ast.Compare, scope: Scope) -> Value:
        def from_link(k: int, left: Value) -> Value:
            right = self.visit(node.comparators[k], scope)
            holds = self.compare(node.ops[k], left, right)
            return (
                holds if k == len(node.ops) - 1 else self._either(holds, lambda: from_link(k + 1, right), lambda: holds)
            )

        return from_link(0, self.visit(node.left, scope))

    def compare(self, op: ast.cmpop, left: Value, right: Value) -> Value:
        if isinstance(op, ast.Is | ast.IsNot):
            if any(isinstance(a, Traced) and isinstance(b, bool | Traced) for a, b in ((left, right), (right, left))):
                raise Untraceable("`is` compares a value that depends on the point")
            return (left is right) == isinstance(op, ast.Is)
        if not isinstance(op, ast.In | ast.NotIn):
            return self.operate(OPERATORS[type(op)], left, right)
        left, right = self.resolve(left), self.resolve(right)
        if is_traced(left) or (is_traced(right) and not isinstance(right, dict)):
            found = truth(np.any(np.equal(left, right if isinstance(right, Traced) else np.ravel(list(right)))))
        else:
            found = left in right
        return found if isinstance(op, ast.In) else negate(found)

    def _items(self, nodes: list[ast.expr], scope: Scope) -> Iterator[Value]:
        for node in nodes:
            if isinstance(node, ast.Starred):
                yield from sequence(self.visit(node.value, scope))
            else:
                yield self.visit(node, scope)

    def _pairs(self, pairs: Any, scope: Scope) -> dict[Any, Value]:
        result = {}
        for key, node in pairs:
            if key is None:
                result.update(self.current(self.visit(node, scope)))
            else:
                key = key if isinstance(key, str) else self.current(self.visit(key, scope))
                result[key] = self.visit(node, scope)
        return result

    def Tuple(self, node: ast.Tuple, scope: Scope) -> Value:
        return tuple(self._items(node.elts, scope))

    def List(self, node: ast.List, scope: Scope) -> Value:
        return self.adopt(list(self._items(node.elts, scope)))

    def Set(self, node: ast.Set, scope: Scope) -> Value:
        return self.adopt(set(self._items(node.elts, scope)))

    def Dict(self, node: ast.Dict, scope: Scope) -> Value:
        return self.adopt(self._pairs(zip(node.keys, node.values), scope))

    def Call(self, node: ast.Call, scope: Scope) -> Value:
        function, args = self.visit(node.func, scope), list(self._items(node.args, scope))
        if function is super:
            return super(*args or (scope.namespace.get("__class__"), scope.cells[scope.first or ""].value))
        return self.call(function, args, self._pairs(((k.arg, k.value) for k in node.keywords), scope))

    def Lambda(self, node: Definition, scope: Scope) -> Closure:
        params = node.args
        by_keyword = {p.arg: self.visit(d, scope) for p, d in zip(params.kwonlyargs, params.kw_defaults) if d}
        return Closure(self, node, scope, tuple(self._items(params.defaults, scope)), by_keyword)

    def JoinedStr(self, node: ast.JoinedStr, scope: Scope) -> str | Poison:
        """Text that depends on the point is harmless in the message of an error, or of a log that is off."""
        parts = list(self._items(node.values, scope))
        return _TEXT if _TEXT in parts else "".join(parts)

    def FormattedValue(self, node: ast.FormattedValue, scope: Scope) -> str | Poison:
        value = self.resolve(self.visit(node.value, scope))
        if is_traced(value):
            return _TEXT
        converted = _CONVERSIONS[chr(node.conversion)](value) if node.conversion > 0 else value
        return format(converted, self.visit(node.format_spec, scope) if node.format_spec else "")
