"""Runs a Python function on traced values by interpreting its syntax tree.

Read `statements.py` and `expressions.py` for the language, `calls.py` for what is entered and what is left to
Python, and `shadow.py` for how the user's objects stay untouched.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from buffon.compiler.frontend.interpreter import Interpreter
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

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not is_tracing():
            return function(*args, **kwargs)
        return interpreter().resolve(interpreter().enter(function, args, kwargs))

    return cast(F, wrapper)
