"""Entering functions."""

import ast
from typing import Any

from buffon.compiler.frontend.expressions import Closure
from buffon.compiler.frontend.handlers import Handlers
from buffon.compiler.frontend.scope import YIELDED, Call, Namespace, Scope, assigned, bind
from buffon.compiler.frontend.source import definition
from buffon.compiler.frontend.sourceless import run_without_source
from buffon.compiler.merging import UNSET, Maybe
from buffon.compiler.tracing import Exhausted
from buffon.compiler.values import Value

_DEEPEST_CALL = 32


class Interpreter(Handlers):
    depth = 0

    def enter(self, function: Any, args: Any, kwargs: Any) -> Value:
        source, code = definition(function), function.__code__
        if source is None:
            return run_without_source(self, function, args, kwargs)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        outermost = Scope(Namespace(code.co_filename, function.__globals__, cells))
        defaults, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        for default in (*defaults, *keywords.values()):
            self.meet(default)
        return self.run(Closure(self, source, outermost, defaults, keywords), args, kwargs)

    def run(self, function: Closure, args: Any, kwargs: Any) -> Value:
        source = function.definition
        if self.depth >= _DEEPEST_CALL:
            raise Exhausted(f"calls go more than {_DEEPEST_CALL} deep, as in recursion that depends on the point")
        scope = Scope.of(source, function.scope)
        values = bind(source.args, function.defaults, function.keyword_defaults, args, kwargs)
        for name, value in values.items():
            scope.set(name, value)
        if source.args.kwarg:
            self.adopt(values[source.args.kwarg.arg])
        self.depth += 1
        try:
            if isinstance(source, ast.Lambda):
                return self.visit(source.body, scope)
            return self._generate(source, scope) if scope.is_generator else self._result(source, scope)
        finally:
            self.depth -= 1

    def _result(self, source: ast.FunctionDef, scope: Scope) -> Value:
        call = Call()
        self.block(source.body, scope, call)
        result = call.result.value
        if result is UNSET or (isinstance(result, Maybe) and result.value is None):
            return None
        return self.adopt(assigned(result, f"the result of {source.name}"))

    def _generate(self, source: ast.FunctionDef, scope: Scope) -> Value:
        """A generator runs to its end at once, and is the list of what it yields."""
        scope.set(YIELDED, items := self.adopt([]))
        self.block(source.body, scope, Call())
        return self.as_iterator(items)
