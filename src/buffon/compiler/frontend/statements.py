"""Statements. `return`, `break` and `continue` clear the call's `running` flag, which guards what follows."""

import ast
import functools
import importlib
import operator
from collections.abc import Callable, Sequence

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.frontend.expressions import OPERATORS, Expressions
from buffon.compiler.frontend.scope import Call, Scope
from buffon.compiler.frontend.sequences import sequence
from buffon.compiler.merging import UNSET
from buffon.compiler.tracing import Untraceable, certainly
from buffon.compiler.values import Traced, Value, Wrapper, dtype_of, shape_of


def _exits(body: list[ast.stmt]) -> bool:
    """Whether control never reaches the end of `body`."""
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _exits(last.body) and _exits(last.orelse)
    return isinstance(last, ast.Return | ast.Raise | ast.Break | ast.Continue)


def _continued(statement: ast.stmt, rest: list[ast.stmt]) -> ast.stmt | None:
    """`statement` with the `rest` inside its one arm that goes on, where that needs no flag to guard it."""
    if isinstance(statement, ast.If) and _exits(statement.body) != _exits(statement.orelse):
        body, orelse = (arm if _exits(arm) else arm + rest for arm in (statement.body, statement.orelse))
        return ast.copy_location(ast.If(statement.test, body, orelse), statement)
    if isinstance(statement, ast.Try) and all(_exits(handler.body) for handler in statement.handlers):
        longer = ast.Try(statement.body, statement.handlers, statement.orelse + rest, [])
        return None if statement.finalbody else ast.copy_location(longer, statement)
    return None


def _nothing() -> None:
    return None


def _all(tests: Sequence[Callable[[], Value]]) -> Value:
    return not tests or branch(tests[0](), lambda: _all(tests[1:]), lambda: False)


class Statements(Expressions):
    def block(self, body: list[ast.stmt], scope: Scope, call: Call) -> None:
        for k, statement in enumerate(body):
            if call.running.value is not True:
                self._guarded(call.running.value, functools.partial(self.block, body[k:], scope, call), call)
                return
            if type(statement) in (ast.If, ast.Try) and (whole := _continued(statement, body[k + 1 :])):
                self.visit(whole, scope, call)
                return
            self.visit(statement, scope, call)

    def _guarded(self, flag: Value, body: Callable[[], None], call: Call) -> None:
        def run() -> None:
            call.running.set(True)
            body()

        branch(flag, run, _nothing)

    def If(self, node: ast.If, scope: Scope, call: Call) -> None:
        arms = (functools.partial(self.block, arm, scope, call) for arm in (node.body, node.orelse))
        branch(self.test(node.test, scope), *arms)

    def Return(self, node: ast.Return, scope: Scope, call: Call) -> None:
        self.leave(call, self.visit(node.value, scope) if node.value else None)

    def leave(self, call: Call, result: Value) -> None:
        call.result.set(result)
        call.returned.set(True)
        call.running.set(False)

    def Break(self, node: ast.Break, scope: Scope, call: Call) -> None:
        call.broken[-1].set(True)
        call.running.set(False)

    def Continue(self, node: ast.Continue, scope: Scope, call: Call) -> None:
        call.running.set(False)

    def Match(self, node: ast.Match, scope: Scope, call: Call) -> None:
        subject = self.visit(node.subject, scope)

        def from_case(k: int) -> None:
            if k < len(node.cases):
                case = node.cases[k]
                tests = [functools.partial(self._matches, case.pattern, subject, scope)]
                tests += [functools.partial(self.test, case.guard, scope)] if case.guard else []
                branch(_all(tests), lambda: self.block(case.body, scope, call), lambda: from_case(k + 1))

        from_case(0)

    def _matches(self, pattern: ast.pattern, value: Value, scope: Scope) -> Value:
        match pattern:
            case ast.MatchValue(wanted):
                return self.operate(operator.eq, value, self.visit(wanted, scope))
            case ast.MatchSingleton(singleton):
                return self.compare(ast.Is(), value, singleton)
            case ast.MatchAs(None, name):
                if name:
                    self.set_name(name, value, scope)
                return True
            case ast.MatchOr([first, *others]):
                rest = functools.partial(self._matches, ast.MatchOr(others), value, scope)
                return branch(self._matches(first, value, scope), lambda: True, rest if others else bool)
            case ast.MatchClass(kind, [], [], []):
                return self.call(isinstance, (value, self.visit(kind, scope)), {})
            case ast.MatchSequence(parts) if not any(isinstance(part, ast.MatchStar) for part in parts):
                if isinstance(value, list | tuple):
                    items = list(sequence(value))
                    tests = [functools.partial(self._matches, *pair, scope) for pair in zip(parts, items)]
                    return len(items) == len(parts) and _all(tests)
        raise Untraceable(f"the pattern `{ast.unparse(pattern)}` is not compiled")

    def Assign(self, node: ast.Assign, scope: Scope, call: Call) -> None:
        value = self.visit(node.value, scope)
        for target in node.targets:
            self.assign(target, value, scope)

    def AnnAssign(self, node: ast.AnnAssign, scope: Scope, call: Call) -> None:
        if node.value:
            self.assign(node.target, self.visit(node.value, scope), scope)

    def AugAssign(self, node: ast.AugAssign, scope: Scope, call: Call) -> None:
        def updated(old: Value) -> Value:
            return self.update(OPERATORS[type(node.op)], old, self.visit(node.value, scope))

        target = node.target
        if isinstance(target, ast.Name):
            self.set_name(target.id, updated(self.visit(target, scope)), scope)
        elif isinstance(target, ast.Attribute):
            owner = self.visit(target.value, scope)
            self.setattr(owner, target.attr, updated(self.getattr(owner, target.attr)))
        else:
            assert isinstance(target, ast.Subscript)
            owner, key = self.visit(target.value, scope), self.visit(target.slice, scope)
            self.setitem(owner, key, updated(self.getitem(owner, key)))

    def update(self, function: Callable[..., Value], old: Value, change: Value) -> Value:
        """`old += change` and its kin. Arrays and lists change in place, where every alias sees it."""
        if isinstance(old, list) and function is operator.add:
            self.call(old.extend, (change,), {})
            return old
        if not isinstance(old, Traced | np.ndarray) and hasattr(old, "__iadd__"):
            raise Untraceable(f"changing a {type(old).__name__} in place is not compiled")
        new = self.operate(function, old, change)
        if isinstance(old, Wrapper):
            old.assign(new)
            return old
        if not isinstance(old, Traced | np.ndarray) or not old.shape:
            return new
        new = self.unlabelled(new)
        if shape_of(new) != old.shape or not np.can_cast(dtype_of(new), dtype_of(old), "same_kind"):
            raise TypeError(f"a result of type {dtype_of(new)} and shape {shape_of(new)} does not fit in place")
        self.setitem(old, ..., new)
        return old

    def Expr(self, node: ast.Expr, scope: Scope, call: Call) -> None:
        self.visit(node.value, scope)

    def Pass(self, node: ast.stmt, scope: Scope, call: Call) -> None:
        pass

    def Delete(self, node: ast.Delete, scope: Scope, call: Call) -> None:
        for target in node.targets:
            if isinstance(target, ast.Name) and target.id in scope.cells:
                scope.set(target.id, UNSET)
            elif isinstance(target, ast.Subscript):
                self.call(self.visit(target.value, scope).__delitem__, (self.visit(target.slice, scope),), {})
            else:
                raise Untraceable("deleting an attribute or an outer variable is not compiled")

    def FunctionDef(self, node: ast.FunctionDef, scope: Scope, call: Call) -> None:
        function: Value = self.Lambda(node, scope)
        for decorator in reversed(node.decorator_list):
            function = self.call(self.visit(decorator, scope), (function,), {})
        self.set_name(node.name, function, scope)

    Global = Nonlocal = Pass  # they take effect where the scope is made

    def Import(self, node: ast.Import, scope: Scope, call: Call) -> None:
        for alias in node.names:
            module, package = certainly(importlib.import_module, alias.name), alias.name.partition(".")[0]
            module = module if alias.asname else importlib.import_module(package)
            self.set_name(alias.asname or package, self.meet(module), scope)

    def ImportFrom(self, node: ast.ImportFrom, scope: Scope, call: Call) -> None:
        names = [alias.name for alias in node.names]
        module = certainly(__import__, node.module or "", scope.namespace.module, None, names, node.level)
        for alias in node.names:
            self.set_name(alias.asname or alias.name, self.getattr(module, alias.name), scope)
