"""Statements. `return`, `break` and `continue` clear the call's `running` flag, which guards what follows."""

import ast
import functools
import importlib
import operator
from collections.abc import Callable

import numpy as np

from buffon.compiler.control import attempt, branch, loop
from buffon.compiler.frontend.expressions import OPERATORS, Expressions, negate
from buffon.compiler.frontend.scope import Call, Scope
from buffon.compiler.frontend.sequences import sequence
from buffon.compiler.merging import UNSET
from buffon.compiler.tracing import Cell, Untraceable, active
from buffon.compiler.values import Traced, Value, Wrapper, dtype_of, fail, is_traced, shape_of

MOST_TRIPS = 2**27  # of a `while`: compiled code cannot be interrupted, so past this Python takes the point
_UNROLLED_NODES = 120  # a loop that would add more than this becomes a loop in the graph


def _exits(body: list[ast.stmt]) -> bool:
    """Whether control never reaches the end of `body`."""
    last = body[-1] if body else None
    if isinstance(last, ast.If):
        return _exits(last.body) and _exits(last.orelse)
    return isinstance(last, ast.Return | ast.Raise | ast.Break | ast.Continue)


def _nothing() -> None:
    return None


class Statements(Expressions):
    rolls = True  # whether loops of known length may become loops in the graph
    rolled = False

    def block(self, body: list[ast.stmt], scope: Scope, call: Call) -> None:
        for k, statement in enumerate(body):
            if call.running.value is not True:
                self._guarded(call.running.value, functools.partial(self.block, body[k:], scope, call), call)
                return
            if isinstance(statement, ast.If) and _exits(statement.body) != _exits(statement.orelse):
                # What follows belongs to the arm that goes on, and then needs no flag.
                arms = (
                    arm if _exits(arm) else arm + body[k + 1 :] for arm in (statement.body, statement.orelse)
                )
                self.visit(ast.copy_location(ast.If(statement.test, *arms), statement), scope, call)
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
        self._leave(call, self.visit(node.value, scope) if node.value else None)

    def _leave(self, call: Call, result: Value) -> None:
        call.result.set(result)
        call.returned.set(True)
        call.running.set(False)

    def Raise(self, node: ast.Raise, scope: Scope, call: Call) -> None:
        if len(active().regions) == 1:
            raise Untraceable("it raises an exception")
        fail(True)
        self._leave(call, UNSET)

    def Assert(self, node: ast.Assert, scope: Scope, call: Call) -> None:
        if __debug__:
            fail(negate(self.test(node.test, scope)))

    def Break(self, node: ast.Break, scope: Scope, call: Call) -> None:
        call.broken[-1].set(True)
        call.running.set(False)

    def Continue(self, node: ast.Continue, scope: Scope, call: Call) -> None:
        call.running.set(False)

    def For(self, node: ast.For, scope: Scope, call: Call) -> None:
        items = sequence(self.visit(node.iter, scope))
        stop = None if is_traced(items.length) else items.length
        self._loop(
            node,
            scope,
            call,
            lambda k: k < items.length,
            stop,
            lambda k: self.assign(node.target, items.item(k), scope),
        )

    def While(self, node: ast.While, scope: Scope, call: Call) -> None:
        self._loop(
            node, scope, call, lambda k: self.test(node.test, scope), None, lambda k: fail(k > MOST_TRIPS)
        )

    def _loop(
        self,
        node: ast.For | ast.While,
        scope: Scope,
        call: Call,
        test: Callable[[Value], Value],
        stop: int | None,
        begin: Callable[[Value], None],
    ) -> None:
        broken = Cell(False)

        def trip(k: Value) -> Value:
            """Run the body, and say whether it should run again."""
            call.running.set(True)
            begin(k)
            self.block(node.body, scope, call)
            call.running.set(negate(call.returned.value | broken.value))
            return branch(call.running.value, lambda: test(k + 1), lambda: False)

        call.broken.append(broken)
        try:
            self._repeat(test(0), trip, stop)
        finally:
            call.broken.pop()
        self.block(node.orelse, scope, call)
        if broken.value is not False:
            left = call.broken[-1].value if call.broken else False
            resumes = call.running.value | broken.value
            call.running.set(resumes & negate(call.returned.value | left))

    def _repeat(self, going: Value, trip: Callable[[Value], Value], stop: int | None) -> None:
        """Unroll trips that Python can do or that add little. Turn the rest into a loop, if the body allows.

        A first trip often gives variables their lasting shapes, so one failure to roll is not final.
        """
        trace, k, tries = active(), 0, 2 if self.rolls or stop is None else 0
        first = trace.nodes
        while going is not False and k != stop:
            before = trace.nodes
            if tries and (stop is not None or going is True):
                with attempt() as unrolled:
                    after = branch(going, functools.partial(trip, k), lambda: False)
                    added = trace.nodes - before
                    size = trace.nodes - first if stop is None else added * (stop - k) * (stop - k > 1)
                    unrolled.keep = (size <= _UNROLLED_NODES or not added) and (
                        stop is not None or not is_traced(after)
                    )
                if unrolled.failure:
                    raise unrolled.failure
                if unrolled.keep:
                    going, k = after, k + 1
                    continue
            if tries:
                with attempt() as rolled:
                    loop(going, trip, k, stop)
                if rolled.keep:
                    self.rolled |= stop is not None
                    return
                tries -= 1
                if not tries and stop is None and is_traced(going):
                    raise rolled.failure or AssertionError
            elif stop is None and is_traced(going):
                raise Untraceable(
                    "a loop that ends at a time that depends on the point changes more than numbers"
                )
            going, k = branch(going, functools.partial(trip, k), lambda: False), k + 1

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
            scope.set(target.id, updated(self.visit(target, scope)))
        elif isinstance(target, ast.Attribute):
            owner = self.visit(target.value, scope)
            self.setattr(owner, target.attr, updated(self.getattr(owner, target.attr)))
        else:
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
            raise TypeError(
                f"a result of type {dtype_of(new)} and shape {shape_of(new)} does not fit in place"
            )
        self.setitem(old, ..., new)
        return old

    def Expr(self, node: ast.Expr, scope: Scope, call: Call) -> None:
        self.visit(node.value, scope)

    def Pass(self, node: ast.Pass, scope: Scope, call: Call) -> None:
        pass

    def Delete(self, node: ast.Delete, scope: Scope, call: Call) -> None:
        for target in node.targets:
            if not isinstance(target, ast.Name):
                raise Untraceable("deleting an item or an attribute is not compiled")
            scope.set(target.id, UNSET)

    def FunctionDef(self, node: ast.FunctionDef, scope: Scope, call: Call) -> None:
        function: Value = self.Lambda(node, scope)
        for decorator in reversed(node.decorator_list):
            function = self.call(self.visit(decorator, scope), (function,), {})
        scope.set(node.name, function)

    def Nonlocal(self, node: ast.Nonlocal | ast.Global, scope: Scope, call: Call) -> None:
        for name in node.names:
            cell = scope.parent.find(name) if scope.parent and isinstance(node, ast.Nonlocal) else None
            if cell:
                scope.cells[name] = cell
            else:
                scope.read_only.add(name)

    Global = Nonlocal

    def Import(self, node: ast.Import, scope: Scope, call: Call) -> None:
        for alias in node.names:
            module, package = importlib.import_module(alias.name), alias.name.partition(".")[0]
            scope.set(
                alias.asname or package,
                self.meet(module if alias.asname else importlib.import_module(package)),
            )

    def ImportFrom(self, node: ast.ImportFrom, scope: Scope, call: Call) -> None:
        names = [alias.name for alias in node.names]
        module = __import__(node.module or "", scope.namespace.module, None, names, node.level)
        for alias in node.names:
            scope.set(alias.asname or alias.name, self.getattr(module, alias.name))

    def Try(self, node: ast.Try, scope: Scope, call: Call) -> None:
        """Handlers are left out: wherever Python would raise, the point goes back to Python."""
        if node.finalbody:
            raise Untraceable("`finally` is not compiled")
        self.block(node.body + node.orelse, scope, call)

    def With(self, node: ast.With, scope: Scope, call: Call) -> None:
        for item in node.items:
            manager = item.context_expr
            quiets = isinstance(manager, ast.Call) and self.visit(manager.func, scope) is np.errstate
            modes = [self.visit(keyword.value, scope) for keyword in getattr(manager, "keywords", ())]
            if not quiets or not set(modes) <= {"ignore", "warn"}:
                raise Untraceable("`with` is compiled only for np.errstate, to silence warnings")
        self.block(node.body, scope, call)
