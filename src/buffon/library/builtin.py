"""Python's builtin functions."""

import copy
import functools
import itertools
import logging
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.control import branch, truth
from buffon.compiler.frontend import interpreter, sequences, traceable
from buffon.compiler.frontend.scope import assigned
from buffon.compiler.graph import FLOAT, INT
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable, active
from buffon.compiler.trees import children, rebuild
from buffon.compiler.values import Traced, Value, cast, dtype_of, fail, is_plain, is_traced, operand
from buffon.library.creation import array

implements("builtins", "range")(sequences.traced_range)
implements("builtins", "zip", always=True)(sequences.zipped)
implements("builtins", "enumerate", always=True)(sequences.enumerated)
implements("builtins", "reversed", always=True)(sequences.backwards)
implements("builtins", "abs")(abs)
implements("builtins", "pow")(operator.pow)
implements("builtins", "bool")(truth)
implements("builtins", "divmod")(lambda a, b: (a // b, a % b))
implements("builtins", "len", always=True)(lambda a: len(a) if isinstance(a, np.ndarray) else interpreter().length(a))
implements("builtins", "vars", always=True)(lambda owner: interpreter().getattr(owner, "__dict__"))
implements("builtins", "setattr", always=True)(lambda *args: interpreter().setattr(*args))


def _number(value: Value) -> Value:
    if not isinstance(value, Traced) or value.shape:
        raise TypeError("only a 0-dimensional array can be converted to a Python number")
    return value


implements("builtins", "float")(lambda value: cast(_number(value), FLOAT, plain=True))
implements("builtins", "int")(lambda value: cast(array(_number(value), INT), INT, plain=True))
implements("numpy", "ndarray.item")(
    lambda a, k=None: cast(a.reshape(()) if k is None else a.ravel()[k], dtype_of(a), plain=True)
)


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


@implements("builtins", "sum", always=True)
def _sum(items: Value, start: Value = 0) -> Value:
    frontend = interpreter()
    if isinstance(items, sequences.Sequence) or frontend.stand_in(items):
        return _add_up(items, start)
    resolved = frontend.resolve(items), frontend.resolve(start)
    return _add_up(items, start) if is_traced(resolved) else sum(*resolved)


@traceable
def _add_up(items: Value, start: Value = 0) -> Value:
    for item in items:
        start = start + item
    return start


def _any_or_all(combine: Callable[..., Value], reduction: Callable[..., Value], items: Value) -> Value:
    if isinstance(items, Traced) and items.ndim == 1:
        return truth(reduction(items))
    return functools.reduce(combine, map(truth, items), combine is operator.and_)


implements("builtins", "any")(functools.partial(_any_or_all, operator.or_, np.any))
implements("builtins", "all")(functools.partial(_any_or_all, operator.and_, np.all))


def _keyed(key: Any, item: Value) -> Value:
    return item if key is None else interpreter().call(key, (item,), {})


def _best(beats: Callable[..., Value], *items: Value, key: Callable[[Value], Value] | None = None) -> Value:
    """Python keeps the earlier item unless the later one beats it, which decides what NaN does."""
    if len(items) == 1 and isinstance(items[0], Traced) and items[0].ndim == 1 and key is None:
        a: Value = items[0]
        return np.where(np.isnan(a[0]), a[0], np.nanmax(a) if beats is operator.gt else np.nanmin(a))

    def better(best: Value, item: Value) -> Value:
        wins = beats(_keyed(key, item), _keyed(key, best))
        return assigned(branch(wins, lambda: item, lambda: best), "min or max")

    return functools.reduce(better, items[0] if len(items) == 1 else items)


implements("builtins", "max")(functools.partial(_best, operator.gt))
implements("builtins", "min")(functools.partial(_best, operator.lt))


@implements("builtins", "map", always=True)
def _map(function: Any, *iterables: Value) -> Value:
    results = interpreter().enter(_apply_each, (function, sequences.zipped(*iterables)), {})
    return interpreter().as_iterator(results)


def _apply_each(function: Any, rows: Value) -> Value:
    return [function(*row) for row in rows]


@implements("builtins", "round")
def _round(value: Value, ndigits: int | None = None) -> Value:
    if ndigits is None:
        return cast(array(np.rint(_number(value)), INT), INT, plain=True)
    if is_plain(value) and dtype_of(value) == FLOAT:
        # Python rounds the exact decimal value, which NumPy's product can miss where that lands on a tie.
        scaled = np.abs(value) * 10.0**ndigits
        fail((scaled - np.floor(scaled) == 0.5) | (scaled > 2.0**52))
    return cast(np.round(_number(value), ndigits), dtype_of(value), plain=is_plain(value))


@implements("builtins", "sorted")
def _sorted(items: Value, *, key: Any = None, reverse: bool = False) -> list[Value]:
    items = items if isinstance(items, Traced) else list(items)
    keys = operand(items if key is None else [_keyed(key, item) for item in items])
    if keys.ndim != 1:
        raise Untraceable("sorted is compiled only where each key is one number")
    fail(np.isnan(keys))  # where NaN lands depends on the method
    order = len(keys) - 1 - np.argsort(keys[::-1], stable=True)[::-1] if reverse else np.argsort(keys, stable=True)
    return [interpreter().getitem(items, k) for k in order]


@implements("builtins", "filter", always=True)
def _filter(function: Any, iterable: Value) -> list[Value]:
    items = list(sequences.sequence(iterable))
    tests = [truth(interpreter().current(_keyed(function, item))) for item in items]
    if is_traced(tests):
        raise Untraceable("the number of items that filter keeps depends on the point")
    return list(itertools.compress(items, tests))


@implements("builtins", "next", always=True)
def _next(items: Value, *default: Value) -> Value:
    """Generator expressions, `map` and `filter` are traced as lists."""
    if not isinstance(items, list):
        raise Untraceable("next is compiled only on a generator expression, map or filter")
    interpreter().as_iterator(items)  # what is left may be used again
    return interpreter().call(items.pop, (0,), {}) if interpreter().current(items) or not default else default[0]


@implements("functools", "reduce", always=True)
@traceable
def _reduce(function: Any, iterable: Value, *initial: Value) -> Value:
    items = list(iterable) if not isinstance(iterable, np.ndarray) else iterable
    result = initial[0] if initial else items[0]
    for item in items if initial else items[1:]:
        result = function(result, item)
    return result


def _rearranging(function: Callable[..., Any], *args: Value, **options: Value) -> list[Value]:
    """These never look inside an item, so they can run as they are."""
    return list(function(*args, **options))


for _name in ("accumulate", "chain", "combinations", "pairwise", "permutations", "product"):
    implements("itertools", _name)(functools.partial(_rearranging, getattr(itertools, _name)))


@implements("copy", "copy", always=True)
def _copy(value: Value) -> Value:
    value = interpreter().current(value)
    if isinstance(value, Traced):
        return value.copy() if value.shape else value
    return copy.copy(value if isinstance(value, list | dict | tuple) else interpreter().resolve(value))


@implements("copy", "deepcopy", always=True)
def _deepcopy(value: Value) -> Value:
    value = interpreter().current(value)
    parts = children(value)
    if parts is not None:
        return rebuild(value, [_deepcopy(part) for part in parts])
    return _copy(value) if isinstance(value, Traced) else copy.deepcopy(interpreter().resolve(value))


@implements("warnings", "simplefilter filterwarnings", always=True)
def _filter_warnings(action: str, *args: Any, **kwargs: Any) -> None:
    """Compiled code gives no warnings, so only making them errors would change what it does."""
    if action == "error":
        raise Untraceable("turning warnings into errors is not compiled")


@implements("builtins", "print", always=True)
@implements("warnings", "warn", always=True)
def _speak(*args: Any, **kwargs: Any) -> None:
    """A complaint in a branch costs nothing until a point takes that branch, which then needs Python."""
    if len(active().regions) == 1:
        raise Untraceable("printing or warning at every call has an effect")
    fail(True)


def _log(level: int, logger: Any, *args: Value, **kwargs: Value) -> None:
    if logger.isEnabledFor(level):
        raise Untraceable("it writes to a log")


for _name, _level in (("debug", logging.DEBUG), ("info", logging.INFO)):
    implements("logging", f"Logger.{_name}", always=True)(functools.partial(_log, _level))
    implements("logging", _name, always=True)(functools.partial(_log, _level, logging.root))

implements("numba", "prange", always=True)(lambda *args: interpreter().call(range, args, {}))
