"""Runs a Python function on traced values by interpreting its syntax tree.

The interpreter is built up in this order:

1. `shadow.py`, `containers.py`, `objects.py`: how the user's arrays, lists and objects stay untouched.
2. `calls.py`, with `origins.py`: what is entered, what is looked up, and what is left to Python.
3. `expressions.py`, `statements.py`, `loops.py`, `handlers.py`: the language.
4. `interpreter.py`, with `scope.py`, `source.py` and `sourceless.py`: entering a function.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from buffon.compiler.frontend.interpreter import Interpreter
from buffon.compiler.frontend.source import keep_source
from buffon.compiler.tracing import active, is_tracing

F = TypeVar("F", bound=Callable[..., Any])


def interpreter() -> Interpreter:
    """The interpreter of the trace in progress."""
    trace = active()
    if trace.frontend is None:
        trace.frontend = Interpreter()
    frontend: Interpreter = trace.frontend
    return frontend


def traceable(function: F) -> F:
    """Mark one of our own functions that branches or loops on traced values, or writes them into new arrays.

    Inside a trace it is interpreted, like a user's; the rest of our code runs as it is, on `Traced` operands.
    """
    keep_source(cast(Any, function))

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not is_tracing():
            return function(*args, **kwargs)
        return interpreter().resolve(interpreter().enter(function, args, kwargs))

    return cast(F, wrapper)
