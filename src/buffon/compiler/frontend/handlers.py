"""`raise`, `try` and `with`.

A step that is sure to raise what a handler catches notes that, with every value that the `try` has changed so
far, and the body goes on with meaningless numbers. A branch at its end picks the body's state or a handler's.
Any other failure gives the point to Python, so a handler never runs where Python's would not.
"""

import ast
import contextlib
import copy
import functools
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from buffon.compiler.control import attempt, branch, switch, truth
from buffon.compiler.frontend.expressions import negate
from buffon.compiler.frontend.loops import Loops
from buffon.compiler.frontend.scope import Call, Scope
from buffon.compiler.frontend.shadow import Contents
from buffon.compiler.merging import UNSET
from buffon.compiler.packing import cells_of
from buffon.compiler.tracing import Cell, Journal, Poison, Untraceable, active
from buffon.compiler.values import Value, fail

Kinds = tuple[type[Exception], ...]


@dataclass
class _Catcher:
    """A `try` whose body is running. `caught` is the number of the handler that is due, or -1."""

    kinds: list[Any]  # for each handler
    journal: Journal
    caught: Cell
    at_failure: dict[Cell, Cell] = field(default_factory=dict)

    def handler_for(self, kind: type[BaseException]) -> int | None:
        return next((k for k, kinds in enumerate(self.kinds) if issubclass(kind, kinds)), None)

    def catch(self, handler: int) -> None:
        journals = active().journals
        for journal in journals[[j is self.journal for j in journals].index(True) :]:
            for cell, old in journal.before.items():
                if cell.born < self.journal.start and cell not in self.at_failure:
                    self.at_failure[cell] = Cell(old, self.journal.start)
        copies: dict[Cell, Cell] = {}
        for cell, kept in self.at_failure.items():
            kept.set(cell.value if isinstance(cell, Contents) else self._as_it_is_now(cell.value, copies))
        self.caught.set(handler)

    def _as_it_is_now(self, value: Value, copies: dict[Cell, Cell]) -> Value:
        """The rest of the body may change an array or a list that it has made, and that is not undone."""
        if type(value) is tuple:
            parts = tuple(self._as_it_is_now(part, copies) for part in value)
            return UNSET if any(part is UNSET for part in parts) else parts
        if isinstance(value, dict | set):
            return UNSET
        if not any(cell.born > self.journal.start for cell in cells_of(value)):
            return value
        if isinstance(value, list):
            return UNSET
        trace = active()
        array = copy.copy(trace.frontend.shadow_of(value) if isinstance(value, np.ndarray) else value)
        if array.cell not in copies:
            older = {twin for twin in trace.aliases({array.cell}) if twin.born < self.journal.start}
            shared = {copies[twin] for twin in trace.aliases({array.cell}) if twin in copies}
            copies[array.cell] = Cell(array.cell.value)
            trace.link(copies[array.cell], older | shared)
        array.cell = copies[array.cell]
        return array


class Handlers(Loops):
    def __init__(self) -> None:
        super().__init__()
        self._catchers: list[_Catcher] = []

    def uncaught(self, failed: Value, raises: Kinds) -> Value:
        """Pass a failure to the handler that is sure to take it. Returns where it is still a failure."""
        for catcher in self._catchers:
            failed = failed & (catcher.caught.value < 0)
        for catcher in reversed(self._catchers):
            handlers = set(map(catcher.handler_for, raises))
            if len(handlers) != 1:
                break
            if (handler := handlers.pop()) is not None:
                branch(failed, functools.partial(catcher.catch, handler), lambda: None)
                return False
        return failed

    def Raise(self, node: ast.Raise, scope: Scope, call: Call) -> None:
        if len(active().regions) == 1 and not self._catchers:
            raise Untraceable("it raises an exception")
        kind = None
        if node.exc and self._catchers:
            kind = self.visit(node.exc.func if isinstance(node.exc, ast.Call) else node.exc, scope)
        fail(True, (kind,) if isinstance(kind, type) and issubclass(kind, Exception) else ())
        self.leave(call, UNSET)

    def Assert(self, node: ast.Assert, scope: Scope, call: Call) -> None:
        if __debug__:
            fail(negate(self.test(node.test, scope)), (AssertionError,))

    def Try(self, node: ast.Try, scope: Scope, call: Call) -> None:
        kinds = [self.visit(handler.type, scope) if handler.type else BaseException for handler in node.handlers]
        self._try(node, kinds, scope, call)
        if node.finalbody:
            last = Call()
            self.block(node.finalbody, scope, last)
            if last.running.value is not True:
                raise Untraceable("a `finally` that returns or raises is not compiled")

    def _try(self, node: ast.Try, kinds: list[Any], scope: Scope, call: Call) -> None:
        if any(_is_optional(kind) for kind in kinds):
            raise Untraceable("catching floating-point errors or warnings is not compiled")
        with active().journaled() as journal:
            catcher = _Catcher(kinds, journal, Cell(-1))
            due = self._run_body(node.body, catcher, scope, call)

        def went_on() -> None:
            for cell, value in journal.after.items():
                cell.set(value)
            if due is None:
                self.block(node.orelse, scope, call)
            else:
                self._handle(node.handlers[due], scope, call)

        def failed() -> None:
            for cell, kept in catcher.at_failure.items():
                cell.set(kept.value)
            arms = [functools.partial(self._handle, handler, scope, call) for handler in node.handlers]
            switch(catcher.caught.value, arms)

        branch(truth(catcher.caught.value < 0), went_on, failed)

    def _run_body(self, body: list[ast.stmt], catcher: _Catcher, scope: Scope, call: Call) -> int | None:
        """Returns the handler that is due, if Python itself raised in the body, whatever the point."""
        self._catchers.append(catcher)
        try:
            self.block(body, scope, call)
        except Exception as error:
            due = catcher.handler_for(type(error))
            if due is None or getattr(error, "certain_in", None) is not catcher.journal:
                raise
            return due
        finally:
            self._catchers.pop()
        return None

    def _handle(self, handler: ast.ExceptHandler, scope: Scope, call: Call) -> None:
        with attempt() as handled:
            if handler.name:
                scope.set(handler.name, Poison("an exception that was caught is used"))
            self.block(handler.body, scope, call)
        if handled.failure and len(active().regions) == 1:
            raise handled.failure
        if handled.failure:  # it may never run, and Python can take over if it does
            fail(True)
            self.leave(call, UNSET)

    def With(self, node: ast.With, scope: Scope, call: Call) -> None:
        manager, *others = node.items
        body: list[ast.stmt] = [ast.copy_location(ast.With(others, node.body), node)] if others else node.body
        made = manager.context_expr
        if not isinstance(made, ast.Call) or manager.optional_vars:
            raise Untraceable(_WITH)
        maker, args = self.visit(made.func, scope), tuple(self.visit(arg, scope) for arg in made.args)
        modes = {self.visit(keyword.value, scope) for keyword in made.keywords if keyword.arg != "category"}
        if maker is contextlib.suppress:
            self._try(ast.Try(body, [ast.ExceptHandler(None, None, [])], [], []), [args], scope, call)
        elif maker in (np.errstate, warnings.catch_warnings) and modes <= {"ignore", "warn"}:
            self.block(body, scope, call)
        else:
            raise Untraceable(_WITH)


_WITH = "`with` is compiled only to silence warnings or suppress exceptions"


def _is_optional(kind: Any) -> bool:
    """Whether NumPy raises `kind` only under settings that compiled code does not see."""
    if isinstance(kind, tuple):
        return any(map(_is_optional, kind))
    return issubclass(kind, FloatingPointError | Warning)
