"""Distributions as maps from standard normals. Unlike a map from the unit cube, one is accurate in both
tails.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import INT, Array
from buffon.compiler.values import Value, cast, elementwise


def _below(normal: Value) -> Value:
    return np.maximum(0.5 * elementwise("erfc", normal * -math.sqrt(0.5)), 1e-308)


def _integer(normal: Value, low: Value, high: Value) -> Value:
    return cast(np.minimum(low + np.floor(_below(normal) * (high - low)), high - 1), INT)


# By the name in scipy.stats: `(normal, *shape parameters) -> draws`. These add to those of `library/stats`.
_OWN: dict[str, Callable[..., Value]] = {
    "norm": lambda normal: normal,
    "lognorm": lambda normal, s: np.exp(s * normal),
    "bernoulli": lambda normal, p: np.where(_below(-normal) < p, 1, 0),
    "randint": _integer,
}


def from_normals(name: str) -> Callable[..., Value] | None:
    """The map for one of SciPy's families, before `loc` and `scale`, if it has a closed form."""
    if name in _OWN:
        return _OWN[name]
    from buffon.library.stats.entries import FAMILIES  # it needs scipy.stats, which the user has by now

    formula = FAMILIES[name].quantile if name in FAMILIES else None
    return formula and (lambda normal, *shapes: formula(_below(normal), _below(-normal), *shapes))


def by_scipy(frozen: Any, dtype: np.dtype[Any], normals: Array) -> Array:
    """The map for a batch, through the distribution's own `ppf` and `isf`."""
    from scipy.special import ndtr

    tails = np.maximum(ndtr(-np.abs(normals)), 1e-300)
    lower, upper = (np.where(side, tails, 0.5) for side in (normals < 0, normals >= 0))
    highs = frozen.isf(upper)
    if not np.isfinite(highs).all():  # many families work `isf` out from 1 - tail
        highs = np.where(np.isfinite(highs), highs, frozen.isf(np.maximum(upper, 2.0**-52)))
    return np.asarray(np.where(normals < 0, frozen.ppf(lower), highs), dtype)
