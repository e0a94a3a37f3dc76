"""NUTS's metric, as a map `F = scales * (I + axes' diag(stretch) axes)` from whitened coordinates.

It is learned from draws and gradients together, by minimising the Fisher divergence from a standard normal (Seyboldt,
Carlson and Carpenter, arXiv:2603.18845). For a normal target that is exact as soon as there are more draws than
dimensions, mixed or not. With no axes it is diagonal, and with all of them dense.
"""

from typing import NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.values import Value
from buffon.random.blas import one_blas_thread

_MOST_AXES = 128
_BLOCK = 4  # axes that share a pass over the vector
_MOST_DRAWS = 400  # that axes are sought among, when there are more dimensions than that
_WORTH_AN_AXIS = 1.25  # the least ratio between its standard deviation and the diagonal's, either way


class Metric(NamedTuple):
    scales: Array  # 0 for a coordinate that does not move
    axes: Array  # orthonormal rows, of which `rank` are in use
    stretch: Array
    rank: int


def diagonal(scales: Array, may_have_axes: bool) -> Metric:
    capacity = min(len(scales), _MOST_AXES) if may_have_axes and len(scales) > 1 else 0
    capacity += -capacity % _BLOCK
    return Metric(scales, np.zeros((capacity, len(scales))), np.zeros(capacity), 0)


def velocity(metric: Metric, momentum: Value) -> Value:
    return metric.scales * _stretched(metric, momentum)


def force(metric: Metric, gradient: Value) -> Value:
    return _stretched(metric, np.where(metric.scales > 0, metric.scales * gradient, 0.0))


@traceable
def _stretched(metric: Metric, vector: Value) -> Value:
    axes, stretch = metric.axes.reshape(-1, _BLOCK, len(vector)), metric.stretch.reshape(-1, _BLOCK)
    for k in range((metric.rank + _BLOCK - 1) // _BLOCK if len(axes) else 0):
        amounts = stretch[k] * (axes[k] @ vector)
        vector = sum([amounts[j] * axes[k, j] for j in range(_BLOCK)], vector)
    return vector


def describe(metric: Metric) -> str:
    is_dense = 2 * metric.rank > np.count_nonzero(metric.scales)
    return "diagonal" if not metric.rank else "dense" if is_dense else f"low-rank ({metric.rank})"


def _scales(old: Metric, spread: Array, gradient_spread: Array) -> Array:
    """Where a gradient does not vary the draws must do; a coordinate too wide to have moved at all gets more room."""
    scales = np.where(gradient_spread > 0, np.sqrt(spread) / np.sqrt(gradient_spread), 3 * spread)
    stuck = np.where((spread > 0).any(axis=-1, keepdims=True), 100 * old.scales, old.scales)
    return np.minimum(np.where((scales > 0) & (scales < np.inf) & (old.scales > 0), scales, stuck), 1e100)


def learned(old: Metric, positions: Array, gradients: Array, *, descending: bool) -> Metric:
    """Both are shaped (chain, draw, coordinate). Each chain is centred on its own, in case they differ in mode.

    Chains that are still descending have gradients of any size, so then each has an equal say.
    """
    usable = np.isfinite(gradients).all(axis=(1, 2)) & np.ptp(positions, axis=1).any(axis=1)
    if not usable.any():
        return old
    x, g = (values[usable, values.shape[1] // 3 * descending :] for values in (positions, gradients))
    x, g = (values - values.mean(axis=1, keepdims=True) for values in (x, g))
    if descending:
        scales = np.sort(_scales(old, _rms(x, 1), _rms(g, 1)), axis=0)[len(x) // 2]
    else:
        scales = _scales(old, _rms(x, (0, 1)), _rms(g, (0, 1)))
    new, moves = diagonal(scales, len(old.axes) > 0), scales > 0
    if not len(old.axes) or not g[..., moves].any(axis=(0, 1)).all():
        return new
    x, g = x[..., moves] / scales[moves], g[..., moves] * scales[moves]
    if descending:
        sizes = (np.maximum(_rms(values, (1, 2)), 1e-300)[:, None, None] for values in (x, g))
        x, g = (values * (np.median(size) / size) for values, size in zip((x, g), sizes))
    axes, ratios = _axes(x.reshape(-1, moves.sum()), g.reshape(-1, moves.sum()))
    gains = np.abs(np.log(ratios))
    chosen = np.argsort(-gains)[: min(np.sum(gains > np.log(_WORTH_AN_AXIS)), len(old.axes))]
    new.axes[: len(chosen), moves], new.stretch[: len(chosen)] = axes[chosen], ratios[chosen] - 1
    return new._replace(rank=len(chosen))


def _rms(values: Array, axis: int | tuple[int, ...]) -> Array:
    result: Array = np.sqrt(np.mean(values * values, axis=axis))
    return result


@one_blas_thread()
def _axes(x: Array, g: Array) -> tuple[Array, Array]:
    """Directions, and the standard deviation that the target has along each.

    With few draws most directions are noise. So they are then found on one part of the draws and measured on the rest.
    """
    count, size = x.shape
    plenty = count >= 8 * size and size <= _MOST_DRAWS
    split = count if plenty else count * 2 // 3
    every = -(-split // _MOST_DRAWS) if size > _MOST_DRAWS else 1
    x_fit, g_fit = x[:split:every], g[:split:every]
    basis = np.linalg.qr(np.concatenate([x_fit, g_fit]).T)[0] if 2 * len(x_fit) < size else np.eye(size)
    ridge = (1e-12 if len(x_fit) > 1.5 * size else 1e-2) * np.mean(x_fit * x_fit) * np.eye(basis.shape[1])
    x_cov, g_cov = (p.T @ p / len(p) + ridge for p in (x_fit @ basis, g_fit @ basis))
    if not np.isfinite(x_cov + g_cov).all() or not ridge.any():
        return np.zeros((0, size)), np.ones(0)
    # The covariance S that whitens both solves S g_cov S = x_cov.
    values, vectors = np.linalg.eigh(g_cov)
    values = np.maximum(values, ridge[0, 0])
    root, inverse_root = vectors * np.sqrt(values), vectors / np.sqrt(values)
    values, vectors = np.linalg.eigh(root.T @ x_cov @ root)
    half = inverse_root @ vectors * np.maximum(values, 0) ** 0.25
    axes = (basis @ np.linalg.eigh(half @ half.T)[1]).T
    held = slice(None) if plenty else slice(split, None)
    ratios = (np.mean((x[held] @ axes.T) ** 2, axis=0) / np.mean((g[held] @ axes.T) ** 2, axis=0)) ** 0.25
    return axes, np.clip(np.nan_to_num(ratios, nan=1.0), 1e-7, 1e7)
