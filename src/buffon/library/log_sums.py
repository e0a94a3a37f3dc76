"""Sums of numbers that are held as logarithms."""

import math
from typing import Any

import numpy as np

from buffon.compiler.pullbacks import with_partials
from buffon.compiler.table import implements
from buffon.compiler.values import Value
from buffon.library.formulas import frozen, real, real_function


def _gap(a: Value, b: Value) -> Value:
    return np.abs(np.where(a == b, 0.0, a - b))  # equal infinities have no gap


@real_function("numpy", "logaddexp")
def logaddexp(a: Value, b: Value) -> Value:
    small = np.exp(-_gap(a, b))
    return with_partials(np.maximum(a, b) + np.log1p(small), (a, b, small), _shares)


def _shares(total: Value, a: Value, b: Value, small: Value) -> tuple[Value, Value]:
    larger = 1 / (1 + small)
    return np.where(a > b, larger, small * larger), np.where(a > b, small * larger, larger)


@real_function("numpy", "logaddexp2")
def logaddexp2(a: Value, b: Value) -> Value:
    return np.maximum(a, b) + np.log1p(np.exp2(-_gap(a, b))) / math.log(2)


def _peak(a: Value, axis: Any) -> Value:
    """What to subtract so that nothing overflows. It cancels, so it needs no derivative."""
    peak = frozen(np.max(a, axis, keepdims=True))
    return np.where(np.isfinite(peak), peak, 0.0)


@implements("scipy.special", "logsumexp")
def logsumexp(a: Value, axis: Any = None, b: Value = None, keepdims: bool = False, return_sign: bool = False) -> Value:
    a = real(a) if b is None else np.where(real(b) == 0, -np.inf, real(a))
    peak = _peak(a, axis) if a.size else np.sum(a, axis, keepdims=True)
    terms = np.exp(a - peak)
    total = np.sum(terms if b is None else real(b) * terms, axis, keepdims=keepdims)
    result = np.log(np.abs(total) if return_sign else total) + np.reshape(peak, np.shape(total))
    return (result, np.sign(total)) if return_sign else result


@implements("scipy.special", "softmax")
def softmax(x: Value, axis: Any = None) -> Value:
    x = real(x)
    terms = np.exp(x - frozen(np.max(x, axis, keepdims=True)))
    return terms * (1 / np.sum(terms, axis, keepdims=True))


@implements("scipy.special", "log_softmax")
def log_softmax(x: Value, axis: Any = None) -> Value:
    x = real(x)
    shifted = x - _peak(x, axis)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))
