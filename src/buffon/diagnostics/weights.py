"""Whether importance weights can be trusted.

Vehtari, Simpson, Gelman, Yao and Gabry (2024), Pareto smoothed importance sampling, JMLR 25(72). Its
diagnostic is always used; its smoothing, which trades a little bias for less variance, only on request.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from buffon.compiler.graph import Array
from buffon.diagnostics.exact import real_array

_SHORTEST_TAIL = 5
_LEAST_ESS = 50
# Under a tail of shape 0.7 the largest term nearly always holds more than this share of the sum of squares.
# Bounded terms can fit a large shape too, when few are near their bound, but no one of them stands out.
_DOMINANT = 0.03
_REMEDY = "Use a proposal that is closer to the target and has heavier tails, such as a Student t, or a larger n."


@dataclass(frozen=True)
class WeightCheck:
    ess: float
    pareto_k: float
    warnings: list[str]


def check_weights(log_weights: Array) -> WeightCheck:
    """Judge a vector of log weights, in linear time."""
    weights = relative_weights(log_weights)
    squares = float(weights @ weights)
    size, shape = float(weights.sum()) ** 2 / squares, tail_shape(weights)
    warnings = []
    if size < min(_LEAST_ESS, max(len(weights) / 4, 1.5)):
        warnings.append(
            f"A few points carry nearly all the weight: the ESS is {size:.1f} of {len(weights):,}, "
            f"so estimates and their error bars cannot be trusted. {_REMEDY}"
        )
    elif 1 / squares > _DOMINANT and shape > shape_limit(len(weights)):
        warnings.append(
            f"The weights are heavy-tailed (Pareto k {shape:.2f}, above {shape_limit(len(weights)):.2f}), so "
            f"estimates may be biased and their error bars too small. {_REMEDY}"
        )
    return WeightCheck(size, shape, warnings)


def is_heavy_tailed(terms: Array) -> bool:
    """Whether the mean of these terms has an error that their variance does not describe."""
    sizes = np.abs(terms)
    if not (largest := sizes.max()) > 0:
        return False
    sizes /= largest
    return bool(1 / (sizes @ sizes) > _DOMINANT) and tail_shape(sizes) > shape_limit(len(sizes))


def shape_limit(count: int) -> float:
    """The largest Pareto k at which `count` draws are enough. Fits to under 100 are mostly noise."""
    return min(1 - 1 / math.log10(max(count, 100)), 0.7)


def relative_weights(log_weights: Array) -> Array:
    """Weights whose largest is 1."""
    largest = log_weights.max(initial=-np.inf)
    if largest == -np.inf:
        raise ValueError(
            "log_weights has no entry above -inf, so every weight is 0. The proposal must reach the target's support."
        )
    if not largest < np.inf:
        index = int(np.argmin(log_weights < np.inf))
        raise ValueError(f"log_weights must be finite or -inf; entry {index} is {log_weights[index]}.")
    weights: Array = np.subtract(log_weights, largest, dtype=float)
    return np.exp(weights, out=weights)


def _tail_length(count: int) -> int:
    return math.ceil(min(count / 5, 3 * math.sqrt(count)))


def _tail(weights: Array) -> tuple[float, Array]:
    """Where the tail starts, and by how much its weights exceed that, in ascending order."""
    tail = _largest(weights, _tail_length(len(weights)) + 1)
    cutoff = tail[0] or tail[tail > 0][0]  # a weight of 0 is no part of the tail
    return cutoff, tail[tail > cutoff + 1e-12 * cutoff] - cutoff  # nor is rounding error


def tail_shape(weights: Array) -> float:
    """Pareto k of weights whose largest is 1."""
    if len(excess := _tail(weights)[1]) < _SHORTEST_TAIL:
        return math.inf if _tail_length(len(weights)) >= _SHORTEST_TAIL and weights.sum() < 2 else -math.inf
    return _fit_pareto(excess)[0]


def pareto_smoothed(log_weights: Array) -> Array:
    """With the tail replaced by quantiles of its Pareto fit, up to the largest weight."""
    weights, smoothed = relative_weights(log_weights), log_weights.copy()
    cutoff, excess = _tail(weights)
    if (count := len(excess)) >= _SHORTEST_TAIL:
        shape, scale = _fit_pareto(excess)
        hazards = -np.log1p(-(np.arange(count) + 0.5) / count)
        quantiles = cutoff + scale * np.expm1(shape * hazards) / shape
        tail = np.argpartition(weights, -count)[-count:]
        smoothed[tail[np.argsort(weights[tail])]] = np.log(np.minimum(quantiles, 1)) + log_weights.max()
    return smoothed


def _largest(values: Array, count: int) -> Array:
    """The `count` largest, in ascending order."""
    if len(values) > 2**16:  # those above the count-th largest of a subset include all that beat it
        floor = _largest(values[::16], count)[0]
        values = np.concatenate([np.full(count, floor), values[values > floor]])
    return np.sort(values)[-count:]


def _fit_pareto(excess: Array) -> tuple[float, float]:
    """Zhang and Stephens' (2009) shape and scale. As in PSIS, the shape is drawn weakly towards 0.5."""
    count, points = len(excess), 30 + math.isqrt(len(excess))
    quartile = max(excess[int(count / 4 + 0.5) - 1], 1e-300)
    rates = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    rates = rates[rates != 0]
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    profile = count * (np.log(-rates / shapes) - shapes - 1)
    rate = np.average(rates, weights=np.exp(profile - profile.max()))
    shape = float(np.log1p(-rate * excess).mean())
    return (count * shape + 5) / (count + 10), float(-shape / rate)


def pareto_k(log_weights: ArrayLike) -> Any:
    """The shape of the weights' upper tail: their variance is finite below 0.5, and above 0.7 estimates fail.

    `log_weights` is a vector, or is shaped (chain, draw, ...). With no tail to fit, as for equal weights, the
    result is `-inf`, or `inf` if one weight is more than all the others together.

    >>> pareto_k(np.zeros(100))
    -inf
    """
    array = real_array(log_weights, "log_weights")
    if not array.ndim or not array.size:
        raise ValueError(f"log_weights must be a vector or be shaped (chain, draw, ...); got shape {array.shape}.")
    columns = array.reshape(math.prod(array.shape[:2]), -1).T
    shapes = [tail_shape(relative_weights(column.astype(float))) for column in columns]
    return np.reshape(shapes, array.shape[2:]) if array.ndim > 2 else shapes[0]
