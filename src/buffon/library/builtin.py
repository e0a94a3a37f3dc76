"""Python's builtin functions."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.control import branch, truth
from buffon.compiler.frontend import interpreter, sequences, traceable
from buffon.compiler.frontend.scope import assigned
from buffon.compiler.graph import FLOAT, INT
from buffon.compiler.table import implements
from buffon.compiler.values import Traced, Value, cast, dtype_of
from buffon.library.creation import array

implements("builtins", "range")(sequences.traced_range)
implements("builtins", "zip", always=True)(sequences.zipped)
implements("builtins", "enumerate", always=True)(sequences.enumerated)
implements("builtins", "reversed", always=True)(sequences.backwards)
implements("builtins", "abs")(abs)
implements("builtins", "pow")(operator.pow)
implements("builtins", "bool")(truth)
implements("builtins", "divmod")(lambda a, b: (a // b, a % b))
implements("builtins", "len", always=True)(
    lambda a: len(a if isinstance(a, np.ndarray) else interpreter().current(a))
)
implements("builtins", "setattr", always=True)(lambda *args: interpreter().setattr(*args))


def _number(value: Value) -> Value:
    if not isinstance(value, Traced) or value.shape:
        raise TypeError("only a 0-dimensional array can be converted to a Python number")
    return value


implements("builtins", "float")(lambda value: cast(_number(value), FLOAT, plain=True))
implements("builtins", "int")(lambda value: cast(array(_number(value), INT), INT, plain=True))
implements("numpy", "ndarray.item")(lambda a: cast(a.reshape(()), dtype_of(a), plain=True))


def _lookalike(value: Value) -> Any:
    """A real value of the type that a traced one stands for."""
    if not isinstance(value, Traced):
        return value
    example = np.broadcast_to(np.zeros((), value.dtype), value.shape)[()]
    return example.item() if value.plain else example


implements("builtins", "isinstance", always=True)(lambda value, kinds: isinstance(_lookalike(value), kinds))
implements("builtins", "type", always=True)(lambda value: type(_lookalike(value)))
implements("builtins", "callable", always=True)(lambda value: callable(value))


@implements("builtins", "getattr", always=True)
def _getattr(owner: Any, name: str, *default: Value) -> Value:
    return default[0] if default and not _hasattr(owner, name) else interpreter().getattr(owner, name)


@implements("builtins", "hasattr", always=True)
def _hasattr(owner: Any, name: str) -> bool:
    if isinstance(owner, Traced):
        return hasattr(_lookalike(owner), name)
    try:
        interpreter().getattr(owner, name)
    except AttributeError:
        return False
    return True


@implements("builtins", "sum")
@traceable
def _sum(items: Value, start: Value = 0) -> Value:
    for item in items:
        start = start + item
    return start


def _any_or_all(combine: Callable[..., Value], reduction: Callable[..., Value], items: Value) -> Value:
    if isinstance(items, Traced) and items.ndim == 1:
        return truth(reduction(items))
    return functools.reduce(combine, map(truth, items), combine is operator.and_)


implements("builtins", "any")(functools.partial(_any_or_all, operator.or_, np.any))
implements("builtins", "all")(functools.partial(_any_or_all, operator.and_, np.all))


def _best(
    beats: Callable[..., Value], *items: Value, key: Callable[[Value], Value] = lambda item: item
) -> Value:
    """Python keeps the earlier item unless the later one beats it, which decides what NaN does."""

    def better(best: Value, item: Value) -> Value:
        return assigned(branch(beats(key(item), key(best)), lambda: item, lambda: best), "min or max")

    return functools.reduce(better, items[0] if len(items) == 1 else items)


implements("builtins", "max")(functools.partial(_best, operator.gt))
implements("builtins", "min")(functools.partial(_best, operator.lt))


@implements("builtins", "map", always=True)
def _map(function: Any, *iterables: Value) -> list[Value]:
    return [interpreter().call(function, items, {}) for items in sequences.zipped(*iterables)]


@implements("builtins", "round")
def _round(value: Value, ndigits: None = None) -> Value:
    if ndigits is not None:
        raise TypeError("round is compiled only to whole numbers")
    return cast(array(np.rint(_number(value)), INT), INT, plain=True)
