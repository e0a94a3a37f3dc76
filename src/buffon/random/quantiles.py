"""Distributions as maps from the unit cube, which is what quasi-random points and adaptive maps need."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from buffon.compiler.graph import FLOAT, INT, Array, Region, Shape
from buffon.compiler.passes import inline, pruned
from buffon.compiler.tracing import new_trace
from buffon.compiler.values import Traced, Value, cast, node_of, wrap
from buffon.library.formulas import polynomial, rarely

# The normal quantile of p, over p - ½, in Giles's (2012) variable w = -log(4p(1 - p)) from 0 to 10. The
# rational function interpolates mpmath's values at Chebyshev points in log(3 + w).
_ABOVE = (
    2.5066282746310007, 0.8927035709586394, 0.23093688002199453, 0.04270838291788054, 0.005876716493815213,
    0.0006177344814046728, 4.826050932498578e-05, 2.586132464064718e-06, 7.834544365581313e-08,
    5.149301432906764e-10,
)  # fmt: skip
_BELOW = (
    1.0, 0.09433781052160153, 0.05440086755404771, 0.004201532066815077, 0.0009286082334929239,
    5.295127087181247e-05, 4.978265465994935e-06, 1.5847187609304783e-07, 3.4521240577516343e-09,
)  # fmt: skip


class QuantileMap(NamedTuple):
    """`point(unit)` is a draw, if `unit` is a vector of `dimension` uniforms strictly between 0 and 1."""

    dimension: int
    point: Callable[[Value], Any]


def normal_quantile(unit: Value) -> Value:
    """To 2e-14, in half the work of `ndtri`, whose two ranges are both worked out in every lane."""
    if not isinstance(unit, Traced):
        return _normal_quantile(unit)
    return wrap(inline(_normal_graph(unit.shape), [node_of(unit, FLOAT)])[0])


@functools.lru_cache(maxsize=16)
def _normal_graph(shape: Shape) -> Region:
    """Copying a graph takes a third of the time that tracing it does."""
    with new_trace() as graph:
        graph.results = [node_of(_normal_quantile(Traced(graph.param(shape, FLOAT))))]
    return pruned(graph)


def _normal_quantile(unit: Value) -> Value:
    from buffon.library.special.normal import ndtri

    w = -np.log(4 * unit * (1 - unit))
    usual = (unit - 0.5) * polynomial(w, _ABOVE) / polynomial(w, _BELOW)
    return rarely(w > 10, lambda: ndtri(unit), usual)


# By the name in scipy.stats: `(unit, *shape parameters) -> draws`. These add to those of `library/stats`.
_OWN: dict[str, Callable[..., Value]] = {
    "norm": normal_quantile,
    "uniform": lambda unit: unit,
    "lognorm": lambda unit, s: np.exp(s * normal_quantile(unit)),
    "bernoulli": lambda unit, p: np.where(unit > 1 - p, 1, 0),
    "randint": lambda unit, low, high: cast(np.minimum(low + np.floor(unit * (high - low)), high - 1), INT),
}


def standard_quantile(name: str) -> Callable[..., Value] | None:
    """The quantile function of one of SciPy's families, before `loc` and `scale`, if it has a closed form."""
    if name in _OWN:
        return _OWN[name]
    from buffon.library.stats.entries import FAMILIES  # it needs scipy.stats, which the user has by now

    formula = FAMILIES[name].quantile if name in FAMILIES else None
    return formula and (lambda unit, *shapes: formula(unit, 1 - unit, *shapes))


def multivariate_normal_map(
    mean: Array, cov: Array, to_normal: Callable[[Value], Value] = normal_quantile
) -> QuantileMap:
    """By principal components, largest first, since the first Sobol coordinates are the most even."""

    @functools.cache
    def root() -> Array:
        spread = np.sqrt(np.diag(cov))
        if np.count_nonzero(cov) == np.count_nonzero(spread):
            return np.asarray(spread)
        # Decomposing the correlations keeps small variances accurate beside large ones.
        divisor = np.where(spread > 0, spread, 1.0)
        variances, axes = np.linalg.eigh(cov / divisor / divisor[:, None])
        return np.asarray((spread[:, None] * axes * np.sqrt(np.maximum(variances, 0)))[:, ::-1])

    def point(unit: Value) -> Value:
        normal = to_normal(unit)
        vector = mean + (root() @ normal if root().ndim == 2 else root() * normal)
        return vector[0] if len(mean) == 1 else vector

    return QuantileMap(len(mean), point)
