"""Traces a function that has no source text, by running it on traced values.

It runs as a copy whose arguments and outside names are stand-ins, which hand whatever is done to them to the
interpreter. Branches on the point cannot be followed this way, and the other steps that stand-ins would not
see are refused before it runs.
"""

import ast
import builtins
import dis
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from buffon.compiler.frontend.expressions import OPERATORS
from buffon.compiler.frontend.scope import Namespace, Scope
from buffon.compiler.frontend.sequences import sequence
from buffon.compiler.frontend.statements import Statements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value

_UNSEEN = ("STORE_GLOBAL", "DELETE_", "IMPORT_", "PUSH_EXC_INFO")
_NO_SOURCE = "its source text is missing or has been edited; define it in a file or a notebook"


def run_without_source(interpreter: Statements, function: Any, args: Any, kwargs: Any) -> Value:
    code = function.__code__
    try:
        _refuse_effects(code)
        names = {name for inner in _nested(code) for name in inner.co_names}
        visible = {name for name in names if name in function.__globals__ or hasattr(builtins, name)}
        scope = Scope(Namespace(code.co_filename, function.__globals__, {}))
        module = {name: _stand_in(interpreter, interpreter.Name(ast.Name(name), scope)) for name in visible}
        module["__name__"] = function.__module__
        cells = tuple(types.CellType(_stand_in(interpreter, cell.cell_contents)) for cell in function.__closure__ or ())
        copy = types.FunctionType(code, module, None, _stand_in(interpreter, function.__defaults__), cells)
        keywords = (function.__kwdefaults__ or {}) | kwargs
        keywords = {name: _stand_in(interpreter, value) for name, value in keywords.items()}
        return _real(copy(*_stand_in(interpreter, tuple(args)), **keywords))
    except Untraceable as refusal:
        if refusal.location is None:
            refusal.location = f"{code.co_filename}, line {code.co_firstlineno}"
            refusal.args = (f"{refusal}; less of {code.co_name} can be compiled because {_NO_SOURCE}",)
        raise


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _refuse_effects(code: types.CodeType) -> None:
    for inner in _nested(code):
        for step in dis.get_instructions(inner):
            outer_variable = step.opname == "STORE_DEREF" and step.argval in code.co_freevars
            if step.opname.startswith(_UNSEEN) or outer_variable:
                raise Untraceable("it changes an outer variable, imports, deletes or handles exceptions")


def _stand_in(interpreter: Statements, value: Value) -> Value:
    if isinstance(value, int | float | str | np.generic | _StandIn | None):
        return value
    if type(value) is tuple:
        return tuple(_stand_in(interpreter, item) for item in value)
    return _StandIn(interpreter, interpreter.meet(value))


def _real(value: Value) -> Value:
    if type(value) in (tuple, list):
        return type(value)(map(_real, value))
    if type(value) is dict:
        return {key: _real(item) for key, item in value.items()}
    if isinstance(value, types.GeneratorType) and value.gi_code.co_name == "<genexpr>":
        return list(map(_real, value))  # made by this call, since one from outside would be a stand-in
    if type(value) is slice:
        return slice(*_real((value.start, value.stop, value.step)))
    return value._value if type(value) is _StandIn else value


def _through(action: Callable[..., Value]) -> Any:
    """A method that gives `action` the interpreter and the real values."""

    def method(self: "_StandIn", /, *args: Value, **kwargs: Value) -> Value:
        return _stand_in(self._interpreter, action(self._interpreter, self._value, *_real(args), **_real(kwargs)))

    return method


class _StandIn:
    __array_ufunc__ = None  # so that NumPy's scalars leave arithmetic to us
    _interpreter: Statements
    _value: Value

    def __init__(self, interpreter: Statements, value: Value) -> None:
        vars(self).update(_interpreter=interpreter, _value=value)

    def __iter__(self) -> Iterator[Value]:
        return (_stand_in(self._interpreter, item) for item in sequence(self._value))

    __getattr__, __setattr__ = _through(Statements.getattr), _through(Statements.setattr)
    __getitem__, __setitem__ = _through(Statements.getitem), _through(Statements.setitem)
    __call__ = _through(lambda interpreter, function, /, *args, **kwargs: interpreter.call(function, args, kwargs))
    __bool__ = _through(lambda interpreter, value: bool(interpreter.current(value)))
    __index__ = _through(lambda interpreter, value: value.__index__())
    __hash__ = _through(lambda interpreter, value: hash(value))


def _add_operator(function: Callable[..., Value]) -> None:
    name = function.__name__.rstrip("_")
    setattr(_StandIn, f"__{name}__", _through(lambda interpreter, *values: interpreter.operate(function, *values)))
    setattr(_StandIn, f"__r{name}__", _through(lambda interpreter, b, a: interpreter.operate(function, a, b)))
    setattr(_StandIn, f"__i{name}__", _through(lambda interpreter, a, b: interpreter.update(function, a, b)))


for _function in OPERATORS.values():
    _add_operator(_function)
