"""Entering functions."""

import ast
from typing import Any

from buffon.compiler.frontend.expressions import Closure
from buffon.compiler.frontend.scope import Call, Namespace, Scope, assigned, bind
from buffon.compiler.frontend.source import definition
from buffon.compiler.frontend.sourceless import run_without_source
from buffon.compiler.frontend.statements import Statements
from buffon.compiler.merging import UNSET, Maybe
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value

_DEEPEST_CALL = 32


class Interpreter(Statements):
    depth = 0

    def enter(self, function: Any, args: Any, kwargs: Any) -> Value:
        source, code = definition(function), function.__code__
        if source is None:
            return run_without_source(self, function, args, kwargs)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        scope = Scope(Namespace(code.co_filename, function.__globals__, cells))
        defaults = self.meet((function.__defaults__ or (), function.__kwdefaults__ or {}))
        return self.run(Closure(self, source, scope, *defaults), scope, args, kwargs)

    def run(self, function: Closure, scope: Scope, args: Any, kwargs: Any) -> Value:
        source = function.definition
        if self.depth >= _DEEPEST_CALL:
            raise Untraceable(
                f"calls go more than {_DEEPEST_CALL} deep, as in recursion that depends on the point"
            )
        for name, value in bind(
            source.args, function.defaults, function.keyword_defaults, args, kwargs
        ).items():
            scope.set(
                name, self.adopt(value) if source.args.kwarg and name == source.args.kwarg.arg else value
            )
        self.depth += 1
        try:
            if isinstance(source, ast.Lambda):
                return self.visit(source.body, scope)
            call = Call()
            self.block(source.body, scope, call)
        finally:
            self.depth -= 1
        result = call.result.value
        if result is UNSET or (isinstance(result, Maybe) and result.value is None):
            return None
        return self.adopt(assigned(result, f"the result of {source.name}"))
