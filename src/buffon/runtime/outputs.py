"""What a user's function must return. Each `Output` converts a traced result and a Python one alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import BOOL, FLOAT, INT
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value, cast, dtype_of, is_traced, operand, shape_of
from buffon.runtime.points import brief


class IsComplex(TypeError):
    """A function gave complex numbers where real ones were expected."""


def _numbers(value: Any, name: str) -> Value:
    if is_traced(value) and not isinstance(value, dict):
        return operand(value)
    try:
        array = np.asarray(np.ma.filled(value, np.nan) if np.ma.is_masked(value) else value)
        array = array.astype(float) if array.dtype == object and value is not None else array
    except (TypeError, ValueError):
        array = np.array(None)
    if array.dtype.kind == "c":
        raise IsComplex(f"{name} must return real numbers; it returned the complex {brief(value)}.")
    if array.dtype.kind not in "biuf":
        hint = " Is a `return` missing?" if value is None else ""
        raise TypeError(f"{name} must return a number or a rectangular array; it returned {brief(value)}.{hint}")
    return array.astype(FLOAT) if array.dtype.kind == "f" else array


class Output:
    """Numbers in any form: a number, an array, or a dict of those."""

    def convert(self, value: Any, name: str) -> Tree:
        if isinstance(value, Mapping):
            return {key: self.convert(item, name) for key, item in value.items()}
        value = _numbers(value, name)
        return cast(value, dtype_of(value))


class Reals(Output):
    """A number or an array, as floats."""

    def convert(self, value: Any, name: str) -> Tree:
        return cast(_numbers(value, name), FLOAT)


class ComplexParts(Output):
    """A number or an array, with its real and imaginary parts along a new last axis."""

    def convert(self, value: Any, name: str) -> Tree:
        parts = (value, 0.0 * value) if is_traced(value) else (np.real(value), np.imag(value))
        return np.stack([Reals().convert(part, name) for part in parts], axis=-1)


class LogDensity(Output):
    def convert(self, value: Any, name: str) -> Tree:
        value = _numbers(value, name)
        if np.size(value) != 1:
            raise ValueError(
                f"{name} must return one number, the log density of the whole point; it returned an array of shape "
                f"{shape_of(value)}. Sum the terms, or pass vectorized=True if it takes a batch of points."
            )
        return cast(np.reshape(value, ()) if shape_of(value) else value, FLOAT)


@dataclass(frozen=True)
class Like(Output):
    """The form of `example`. Floats stay floats; in place of integers, floats are kept for the caller to notice."""

    example: Tree
    in_order: bool = False  # whether a sequence of a dict's values will do for the dict

    def convert(self, value: Any, name: str) -> Tree:
        example = self.example
        if isinstance(example, dict):
            if self.in_order and (isinstance(value, tuple | list) or np.ndim(value)):
                if len(value) != len(example):
                    raise ValueError(f"{name} must return {len(example)} values; it returned {len(value)}.")
                value = dict(zip(example, value))
            if not isinstance(value, Mapping) or set(value) != set(example):
                raise ValueError(
                    f"{name} must return a dict with the keys {list(example)}; it returned {brief(value)}."
                )
            return {key: Like(item).convert(value[key], f"{name}, for {key!r},") for key, item in example.items()}
        value, shape = _numbers(value, name), np.shape(example)
        if shape_of(value) != shape and not np.size(value) == np.size(example) == 1:
            raise ValueError(f"{name} must return a value of shape {shape}; it returned shape {shape_of(value)}.")
        dtypes = {dtype_of(value), dtype_of(example)}
        return cast(np.reshape(operand(value), shape), FLOAT if FLOAT in dtypes else BOOL if dtypes == {BOOL} else INT)
