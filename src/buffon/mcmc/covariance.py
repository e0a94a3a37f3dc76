"""Learns the target's shape in warm-up, as a factor `F` of a covariance `F F'`: a matrix, or a diagonal's entries.

Each estimate is made in the coordinates that the last one whitens, and shrunk towards no change of shape. So scales
of any size are equally easy, and no absolute regulariser is needed.
"""

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.values import Value
from buffon.random.blas import one_blas_thread

_DENSE_UP_TO = 100  # coordinates


def first_factor(scales: Array) -> Array:
    return np.diag(scales) if 1 < len(scales) <= _DENSE_UP_TO else scales


def stretched(factor: Value, vector: Value) -> Value:
    return factor @ vector if factor.ndim == 2 else factor * vector


@one_blas_thread()
def refitted(factor: Array, positions: Array, effective: float) -> tuple[Array, Array]:
    """The factor for `positions`, which are worth `effective` independent draws, and the variances that they have
    along their principal axes in the old factor's units."""
    size = len(factor)
    centred = (positions - positions.mean(axis=(0, 1))).reshape(-1, size)
    if factor.ndim == 1:
        variances, axes = np.mean((centred / factor) ** 2, axis=0), None
    else:
        rows = np.abs(factor).max(axis=1, keepdims=True)  # so that pivoting ignores the coordinates' units
        white = np.linalg.solve(factor / rows, centred.T / rows)
        covariance = white @ white.T / len(centred)
        variances, axes = np.linalg.eigh(covariance if np.isfinite(covariance).all() else np.eye(size))
    if not 0 < variances.max() < np.inf:
        return factor, np.ones(size)
    logs = np.log(np.maximum(variances, 1e-6 * variances.max()))
    # Noise alone spreads the logs by about this variance; keep the part of their spread that is beyond it.
    noise = (2 if axes is None else size + 1) / effective
    trust = logs.var() / (logs.var() + noise)
    variances = np.exp(logs.mean() + trust * (logs - logs.mean()))
    return factor * np.sqrt(variances) if axes is None else factor @ (axes * np.sqrt(variances)) @ axes.T, variances
