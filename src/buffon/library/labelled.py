"""pandas columns beside traced values. They must share one index, and their reductions skip NaN."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from buffon.compiler import table
from buffon.compiler.frontend import interpreter
from buffon.compiler.frontend.origins import origin
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, Wrapper, dtype_of, shape_of
from buffon.library.elementwise_calls import OPERATORS, is_ufunc

# These see only the numbers, and give arrays.
_TAKE_ARRAYS = (
    "numpy:array asarray where dot inner outer einsum interp polyval searchsorted digitize diff trapezoid",
    "numpy:average stack hstack vstack column_stack concatenate zeros_like ones_like full_like size shape",
    "numpy:linalg.norm linalg.solve",
    "builtins:len sum",
    "scipy.special:logsumexp",
    "scipy.linalg:solve cho_solve solve_triangular",
)


class Column(Wrapper):
    """A Series whose numbers depend on the point."""

    description = "a pandas Series that depends on the point"

    def __init__(self, numbers: Value, index: pd.Index) -> None:
        if shape_of(numbers) != index.shape:
            raise ValueError(f"a Series of length {len(index)} meets an array of shape {shape_of(numbers)}")
        self._numbers, self.index, self.shape, self.size = numbers, index, index.shape, len(index)

    @property
    def values(self) -> Value:
        return np.copy(self._numbers)

    def to_numpy(self) -> Value:
        return self.values

    def abs(self) -> Column:
        return Column(np.abs(self._numbers), self.index)

    def assign(self, value: Value) -> None:
        if dtype_of(value.values) != dtype_of(self._numbers):
            raise self.refusal("changed in place to another type")
        interpreter().setitem(self._numbers, ..., value.values)

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Value:
        for name, reduction in _REDUCTIONS.items():
            if table.is_one_of(function, f"numpy:{name} ndarray.{name}"):
                sample = {"ddof": 1} if name in ("var", "std") and function is getattr(np.ndarray, name) else {}
                return reduction(*map(_numbers, args), **sample | kwargs)
        result = call(function, args, kwargs)
        if result is NotImplemented:
            raise self.refusal(f"given to {getattr(function, '__name__', function)}; use .to_numpy() first")
        return result


_REDUCTIONS: dict[str, Callable[..., Value]] = {
    "sum": np.nansum, "prod": np.nanprod, "mean": np.nanmean, "var": np.nanvar, "std": np.nanstd,
    "max": np.nanmax, "min": np.nanmin, "any": lambda a: np.any((a != 0) & (a == a)), "all": np.all,
}  # fmt: skip


def _numbers(value: Value) -> Value:
    if isinstance(value, Column):
        return value.values
    if type(value) in (list, tuple):
        return type(value)(map(_numbers, value))
    if not isinstance(value, pd.Series | pd.DataFrame):
        return value
    dtypes = value.dtypes if isinstance(value, pd.DataFrame) else [value.dtype]
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        raise Untraceable("pandas data that is not of a plain numeric type meets the point; use .to_numpy(float)")
    return value.to_numpy()


def _shared_index(args: Any) -> pd.Index:
    if any(isinstance(arg, pd.DataFrame) for arg in args):
        raise Untraceable("arithmetic between a whole DataFrame and the point is not compiled; use .to_numpy()")
    first, *others = (arg.index for arg in args if isinstance(arg, pd.Series | Column))
    if not all(map(first.equals, others)):
        raise Untraceable("pandas would align Series whose indexes differ; use .to_numpy()")
    return first


@table.intercepts(pd.Series, pd.DataFrame)
def call(function: Any, args: Any, kwargs: dict[str, Any]) -> Value:
    """A call that has both pandas data and traced values among its arguments."""
    on_numbers = functools.partial(_on_numbers, function, args, kwargs)
    if is_ufunc(function) or table.is_one_of(function, OPERATORS) or function is abs:
        return Column(on_numbers(), _shared_index(args))
    if any(table.is_one_of(function, names) for names in ("operator:matmul", "numpy:matmul ndarray.dot")):
        return _product(*args)
    from_scipy = origin(function).startswith(("scipy.stats", "scipy.interpolate", "buffon.library.stats"))
    if any(table.is_one_of(function, names) for names in _TAKE_ARRAYS) or from_scipy:
        return on_numbers()
    return NotImplemented


def _on_numbers(function: Any, args: Any, kwargs: dict[str, Any]) -> Value:
    return interpreter().call(function, _numbers(list(args)), {name: _numbers(v) for name, v in kwargs.items()})


@table.implements("pandas", "DataFrame.dot Series.dot")
def _product(a: Value, b: Value) -> Value:
    if isinstance(a, pd.DataFrame) and not isinstance(b, pd.Series | pd.DataFrame | Column):
        return Column(np.matmul(_numbers(a), _numbers(b)), a.index)
    _shared_index((a, b))
    return np.matmul(_numbers(a), _numbers(b))
