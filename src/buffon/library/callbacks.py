"""NumPy's functions that choose between alternatives, or call the user's function on parts of an array."""

from typing import Any

import numpy as np

from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import BOOL, FLOAT
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable, active
from buffon.compiler.values import Value, cast, dtype_of, fail, is_traced, operand, shape_of
from buffon.library.creation import array
from buffon.library.loops import tabulate


@implements("numpy", "select")
def select(condlist: Value, choicelist: Value, default: Value = 0) -> Value:
    for test, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(operand(test), operand(choice), default)
    return default


@implements("numpy", "choose ndarray.choose")
def choose(a: Value, choices: Value) -> Value:
    a = operand(a)
    fail((a < 0) | (a >= len(choices)))
    return select([a == k for k in range(len(choices))], choices, False)


@implements("numpy", "piecewise", always=True)
def piecewise(x: Value, condlist: Value, funclist: Value, *args: Value, **kwargs: Value) -> Value:
    """As in NumPy, each function gets the elements that its condition selects, and later conditions win."""
    frontend = interpreter()
    x, condlist = operand(frontend.resolve(x)), frontend.resolve(condlist)
    several = isinstance(condlist, list | tuple) or len(shape_of(condlist)) > len(shape_of(x))
    tests = [np.ravel(cast(test, BOOL)) for test in (condlist if several else [condlist])]
    if len(funclist) == len(tests) + 1:
        tests.append(~np.any(np.stack(tests), axis=0))
    flat, result = np.ravel(x), frontend.adopt(np.zeros(np.size(x), dtype_of(x)))
    for test, piece in zip(tests, funclist, strict=True):
        value = frontend.call(piece, (frontend.getitem(flat, test), *args), kwargs) if callable(piece) else piece
        frontend.setitem(result, test, value)
    return frontend.resolve(result).reshape(shape_of(x))


def _map_rows(function: Any, first: Value, dtype: Any, *arrays: Value) -> Value:
    """Stack `function` of the arrays' rows, given what it makes of the first."""
    if not is_traced((first, arrays)):
        return np.stack([operand(function(*row)) for row in zip(*arrays)])
    return tabulate(function, shape_of(first), *arrays, dtype=dtype)


@implements("numpy", "apply_along_axis", always=True)
def apply_along_axis(func1d: Any, axis: int, arr: Value, *args: Value, **kwargs: Value) -> Value:
    def apply(row: Value) -> Value:
        return operand(interpreter().resolve(interpreter().call(func1d, (row, *args), kwargs)))

    arr = np.moveaxis(operand(interpreter().resolve(arr)), axis, -1)
    rows, axis = arr.reshape(-1, arr.shape[-1]), axis % arr.ndim
    first = apply(rows[0])
    result = _map_rows(apply, first, dtype_of(first), rows).astype(dtype_of(first))
    added = range(len(shape_of(first)))
    result = result.reshape(arr.shape[:-1] + shape_of(first))
    return np.moveaxis(result, [arr.ndim - 1 + k for k in added], [axis + k for k in added])


@implements("numpy", "vectorize.__call__", always=True)
def _vectorized(self: Any, *args: Value, **kwargs: Value) -> Value:
    if self.signature is not None or self.excluded or self.pyfunc is np._NoValue:
        raise Untraceable("np.vectorize is not compiled with signature= or excluded=, or as a bare decorator")

    def apply(*items: Value) -> Value:
        numbers = [cast(item, dtype_of(item), plain=True) for item in items]
        named = dict(zip(kwargs, numbers[len(args) :]))
        return interpreter().resolve(interpreter().call(self.pyfunc, numbers[: len(args)], named))

    arrays = np.broadcast_arrays(*map(operand, interpreter().resolve([*args, *kwargs.values()])))
    columns, promotions = [np.ravel(a) for a in arrays], active().promotions
    first = apply(*(column[0] for column in columns))
    if shape_of(first):
        raise Untraceable("np.vectorize is compiled for a function that returns one number")
    result = _map_rows(apply, first, FLOAT, *columns)
    if not self.otypes and dtype_of(first) == FLOAT and active().promotions > promotions:
        # The first result fixes NumPy's type. On some path it may be an integer, which truncates the rest.
        fail((first == np.trunc(first)) & np.any(result != np.trunc(result)))
    return array(result, self.otypes[0] if self.otypes else dtype_of(first)).reshape(arrays[0].shape)
