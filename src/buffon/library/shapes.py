"""Functions that only move elements. NumPy itself does the moving, on an array of positions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.indexing import getitem, rearrange
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, is_traced, operand, shape_of

_FUNCTIONS = (
    "reshape ravel transpose squeeze expand_dims swapaxes moveaxis flip fliplr flipud rot90 broadcast_to "
    "tile repeat diagonal delete atleast_3d rollaxis"
)
_METHODS = "reshape ravel flatten transpose squeeze swapaxes repeat diagonal"


def _moving(function: Callable[..., Any]) -> Callable[..., Value]:
    def apply(array: Value, *args: Any, **kwargs: Any) -> Value:
        if is_traced((args, kwargs)):
            raise Untraceable(f"the arrangement that {function.__name__} makes depends on the point")
        return rearrange(array, lambda positions: function(positions, *args, **kwargs))

    return apply


for _name in _FUNCTIONS.split():
    implements("numpy", _name)(_moving(getattr(np, _name)))
for _name in _METHODS.split():
    implements("numpy", f"ndarray.{_name}")(_moving(getattr(np.ndarray, _name)))
implements("numpy", "ndarray.T")(_moving(np.transpose))


implements("numpy", "ndarray.mT matrix_transpose")(_moving(np.matrix_transpose))
implements("numpy", "ndarray.flat")(_moving(lambda positions: positions.reshape(-1, copy=False)))
implements("numpy", "ndarray.real")(lambda a: a)
implements("numpy", "lib.stride_tricks.sliding_window_view")(_moving(np.lib.stride_tricks.sliding_window_view))


def _splitting(function: Callable[..., Any]) -> Callable[..., Value]:
    def apply(array: Value, *args: Any, **kwargs: Any) -> Value:
        count = len(function(np.broadcast_to(0, shape_of(array)), *args, **kwargs))
        return [rearrange(array, lambda p, k=k: function(p, *args, **kwargs)[k]) for k in range(count)]  # type: ignore[misc]

    return apply


for _name in ("split", "array_split", "hsplit", "vsplit"):
    implements("numpy", _name)(_splitting(getattr(np, _name)))


@implements("numpy", "take_along_axis")
def take_along_axis(arr: Value, indices: Value, axis: int | None = -1) -> Value:
    arr, axis = (np.ravel(operand(arr)), 0) if axis is None else (operand(arr), axis)
    if len(shape_of(indices)) != arr.ndim:
        raise ValueError(f"indices of shape {shape_of(indices)} need as many axes as shape {arr.shape}")
    key = list(np.indices(arr.shape, sparse=True))
    key[axis] = indices
    return getitem(arr, tuple(key))


@implements("numpy", "take ndarray.take")
def take(a: Value, indices: Value, axis: int | None = None) -> Value:
    a = np.ravel(operand(a)) if axis is None else operand(a)
    return np.copy(getitem(a, (*[slice(None)] * range(a.ndim)[axis or 0], indices)))[()]


@implements("numpy", "roll")
def roll(a: Value, shift: Value, axis: Any = None) -> Value:
    if not is_traced(shift):
        return rearrange(a, lambda positions: np.roll(positions, shift, axis))
    length = np.size(a, axis)
    return take(a, (np.arange(length) - shift) % length, axis).reshape(shape_of(a))
