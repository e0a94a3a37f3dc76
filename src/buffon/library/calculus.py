"""Differences, integrals, convolutions and linear interpolation of sampled functions."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from buffon.compiler.graph import BOOL, FLOAT
from buffon.compiler.indexing import gather, rearrange
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, dtype_of, fail, operand, shape_of
from buffon.library.sorting import searchsorted


@implements("numpy", "diff")
def diff(a: Value, n: int = 1, axis: int = -1, prepend: Value = None, append: Value = None) -> Value:
    if n == 0:
        return a
    a = np.moveaxis(operand(a), axis, -1)
    if prepend is not None or append is not None:
        before, after = ([] if end is None else [_as_end(end, a, axis)] for end in (prepend, append))
        a = np.concatenate([*before, a, *after], axis=-1)
    for _ in range(n):
        a = a[..., 1:] != a[..., :-1] if dtype_of(a) == BOOL else a[..., 1:] - a[..., :-1]
    return np.moveaxis(a, -1, axis)


def _as_end(end: Value, a: Value, axis: int) -> Value:
    return np.moveaxis(operand(end), axis, -1) if shape_of(end) else np.broadcast_to(end, (*a.shape[:-1], 1))


@implements("numpy", "gradient")
def gradient(f: Value, *spacings: Value, axis: Any = None, edge_order: int = 1) -> Value:
    f = cast(f, FLOAT)
    axes = np.lib.array_utils.normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    spacings = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    slopes = [
        np.moveaxis(_slopes(np.moveaxis(f, k, -1), spacing, edge_order), -1, k)
        for k, spacing in zip(axes, spacings, strict=True)
    ]
    return slopes[0] if len(axes) == 1 else tuple(slopes)


def _slopes(f: Value, spacing: Value, edge_order: int) -> Value:
    """The slopes of the parabolas through each three neighbours."""
    steps = diff(spacing) if shape_of(spacing) else np.broadcast_to(spacing, f.shape[-1] - 1)
    chords = diff(f) / steps
    bends = diff(chords) / (steps[1:] + steps[:-1])
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * steps[0], last + bends[..., -1:] * steps[-1]
    return np.concatenate([first, chords[..., :-1] + bends * steps[:-1], last], axis=-1)


def samples(y: Value, x: Value, dx: Value, axis: int) -> tuple[Value, Value]:
    """The values to integrate and the steps between them, both along the last axis."""
    y = np.moveaxis(operand(y), axis, -1)
    if x is None:
        return y, np.broadcast_to(dx, max(y.shape[-1] - 1, 0))
    return y, diff(x if len(shape_of(x)) == 1 else np.moveaxis(operand(x), axis, -1))


def trapezoids(y: Value, x: Value, dx: Value, axis: int) -> Value:
    y, steps = samples(y, x, dx, axis)
    return 0.5 * steps * (y[..., 1:] + y[..., :-1])


@implements("numpy", "trapezoid")
def trapezoid(y: Value, x: Value = None, dx: Value = 1.0, axis: int = -1) -> Value:
    return np.sum(trapezoids(y, x, dx, axis), axis=-1)


@implements("numpy", "convolve")
def convolve(a: Value, v: Value, mode: str = "full") -> Value:
    short, long = sorted((np.atleast_1d(operand(v)), np.atleast_1d(operand(a))), key=len)
    if short.ndim != 1 or long.ndim != 1 or not len(short):
        raise ValueError(f"convolve needs two vectors with elements; got shapes {shape_of(a)} and {shape_of(v)}")
    extra = len(short) - 1
    margins = {"full": (extra, extra), "same": (extra - extra // 2, extra // 2), "valid": (0, 0)}[mode]
    return rearrange(np.pad(long, margins), lambda p: sliding_window_view(p, len(short))) @ short[::-1]


@implements("numpy", "correlate")
def correlate(a: Value, v: Value, mode: str = "valid") -> Value:
    if len(a) < len(v):
        return correlate(v, a, mode)[::-1]
    return convolve(a, operand(v)[::-1], mode)


def interval(breaks: Value, x: Value) -> Value:
    """Which piece holds `x`. Pieces are closed on the left, and the outer ones go on for ever."""
    return searchsorted(breaks[1:-1], x, "right")


@implements("numpy", "interp")
def interp(x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None, period: None = None) -> Value:
    x, xp, fp = cast(x, FLOAT), cast(xp, FLOAT), cast(fp, FLOAT)
    if period is not None:
        raise Untraceable("np.interp is not compiled with period=")
    if xp.ndim != 1 or xp.shape != fp.shape or not len(xp):
        raise ValueError(f"xp and fp must be vectors of one length; got shapes {xp.shape} and {fp.shape}")
    result = fp[0]
    if len(xp) > 1:
        fail(~(xp[1:] >= xp[:-1]))
        piece = interval(xp, x)
        start, height = gather(xp, piece), gather(fp, piece)
        line = gather(diff(fp) / diff(xp), piece) * (x - start) + height
        # An infinite height gives NaN from one end of the piece, so NumPy tries the other.
        if isinstance(fp, Traced) or not np.isfinite(fp).all():
            end = gather(fp, piece + 1)
            line = np.where(np.isinf(height) & (np.isfinite(end) | (end == height)), height + 0 * x, line)
            line = np.where(x == start, height, line)
        result = np.where(x == xp[-1], fp[-1], line)
    result = np.where(x > xp[-1], fp[-1] if right is None else right, result)
    return np.where(x < xp[0], fp[0] if left is None else left, result)[()]
