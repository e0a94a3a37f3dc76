"""`scipy.spatial.distance`, for the metrics that kernels and potentials use."""

import math
from collections.abc import Callable

import numpy as np

from buffon.compiler.graph import FLOAT
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, cast, operand
from buffon.library.linalg import norm


def _minkowski(u: Value, v: Value, p: float = 2) -> Value:
    return norm(u - v, p, axis=-1)


_METRICS: dict[str, Callable[..., Value]] = {
    "euclidean": lambda u, v: norm(u - v, axis=-1),
    "sqeuclidean": lambda u, v: np.sum((u - v) ** 2, axis=-1),
    "cityblock": lambda u, v: np.sum(np.abs(u - v), axis=-1),
    "chebyshev": lambda u, v: np.max(np.abs(u - v), axis=-1),
    "minkowski": _minkowski,
    "cosine": lambda u, v: 1 - np.clip(np.sum(u * v, axis=-1) / (norm(u, axis=-1) * norm(v, axis=-1)), -1, 1),
}


def _distance(metric: str, u: Value, v: Value, **options: Value) -> Value:
    if metric not in _METRICS:
        raise Untraceable(f"the metric {metric!r} is not compiled; these are: {', '.join(_METRICS)}")
    return _METRICS[metric](cast(u, FLOAT), cast(v, FLOAT), **options)


@implements("scipy.spatial.distance", "cdist")
def cdist(XA: Value, XB: Value, metric: str = "euclidean", **options: Value) -> Value:
    return _distance(metric, operand(XA)[:, None, :], operand(XB)[None, :, :], **options)


@implements("scipy.spatial.distance", "pdist")
def pdist(X: Value, metric: str = "euclidean", **options: Value) -> Value:
    first, second = np.triu_indices(len(X), 1)
    return _distance(metric, operand(X)[first, :], operand(X)[second, :], **options)


@implements("scipy.spatial.distance", "squareform")
def squareform(X: Value) -> Value:
    condensed = operand(X)
    if condensed.ndim != 1:
        raise Untraceable("squareform is compiled only from a vector to a matrix")
    size = math.isqrt(2 * len(condensed)) + 1
    places = np.zeros((size, size), int)
    places[np.triu_indices(size, 1)] = np.arange(1, len(condensed) + 1)
    return np.concatenate([[0], condensed])[places + places.T]


implements("scipy.spatial.distance", "euclidean")(lambda u, v: _distance("euclidean", u, v))
