"""Resampling: indices drawn in proportion to weights, in time linear in the number of both.

Every scheme places `n` sorted points along the cumulative weights (Douc, Cappé and Moulines 2005).
Counting the points below each cumulative weight takes the place of the usual search for each point.
"""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from buffon.compiler.graph import FLOAT, INT, Array
from buffon.random.bits import Seed, as_generator


def _boundaries(weights: Array, length: float) -> Array:
    """Where one index gives way to the next on `[0, length]`. They stop before the last positive weight."""
    sums = weights.cumsum(out=weights)
    inner: Array = sums[: sums.searchsorted(sums[-1])]
    inner *= length / sums[-1]
    return inner


def _indices(points_below: Array, n: int) -> Array:
    """The index of each point, from the number of points below each boundary."""
    steps = np.bincount(points_below, minlength=n)[:n]
    return steps.cumsum(out=steps)


def _systematic(weights: Array, n: int, rng: Generator) -> Array:
    boundaries = _boundaries(weights, n)
    boundaries += rng.random()
    return _indices(boundaries.astype(INT), n)


def _stratified(weights: Array, n: int, rng: Generator) -> Array:
    boundaries = _boundaries(weights, n)
    boundaries += rng.random(n).take(boundaries.astype(INT), mode="clip")
    return _indices(boundaries.astype(INT), n)


def _multinomial(weights: Array, n: int, rng: Generator) -> Array:
    """Sums of exponentials are sorted uniform points; a stable sort merges two sorted runs in linear time."""
    points = rng.standard_exponential(n + 1)
    points.cumsum(out=points)
    boundaries = _boundaries(weights, points[-1])
    # Floats that are not negative sort as their bits do. A new lowest bit tells points from boundaries.
    merged = np.concatenate([boundaries, points[:n]]).view(np.uint64)
    merged <<= 1
    merged[len(boundaries) :] |= 1
    merged.sort(kind="stable")
    merged &= 1
    indices: Array = merged.astype(bool).nonzero()[0]
    indices -= np.arange(n)
    return indices


def _residual(weights: Array, n: int, rng: Generator) -> Array:
    weights *= n / weights.sum()
    counts = (weights * (1 + 2.0**-48)).astype(INT)  # a whole share may have been rounded down
    rest = n - int(counts.sum())
    if rest:
        weights -= counts
        counts += np.bincount(_multinomial(np.maximum(weights, 0, out=weights), rest, rng), minlength=len(counts))
    return _indices(counts.cumsum(out=counts), n)


# Each takes weights that it may overwrite, and gives sorted indices.
SCHEMES: dict[str, Callable[[Array, int, Generator], Array]] = {
    "systematic": _systematic,
    "stratified": _stratified,
    "multinomial": _multinomial,
    "residual": _residual,
}


def _vector(weights: Any, name: str) -> Array:
    try:
        array = np.asarray(weights)
        if array.dtype.kind not in "biufO" or np.ma.is_masked(weights):
            raise TypeError
        array = array.astype(FLOAT, copy=False)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be an array of real numbers; got {weights!r:.200}.") from None
    if array.ndim != 1 or not array.size:
        raise ValueError(f"{name} must be a vector of at least one number; got shape {array.shape}.")
    return array


def _relative(weights: Any, log: bool) -> Array:
    """A new array of the weights over the largest, so that their sum can neither overflow nor vanish."""
    name, nothing = ("log weights", -np.inf) if log else ("weights", 0.0)
    array = _vector(weights, name)
    top = array.max()
    if not (top < np.inf and (log or array.min() >= 0)):
        where = int(np.argmin((array >= nothing) & (array < np.inf)))
        wanted = "finite or -inf" if log else "finite and at least 0"
        hint = " For log weights, pass log=True." if array[where] < 0 else ""
        raise ValueError(f"{name} must be {wanted}; got {array[where]} at index {where}.{hint}")
    if top == nothing:
        hint = "" if log else " If they have underflowed, pass their logs with log=True."
        raise ValueError(f"the {name} are all {nothing}, so there is nothing to draw.{hint}")
    with np.errstate(under="ignore", over="ignore"):
        relative: Array = array - top if log else array / top
        return np.exp(relative, out=relative) if log else relative


def normalised(log_weights: Any) -> Array:
    """Weights that sum to 1, from their logs up to a constant."""
    weights = _relative(log_weights, log=True)
    weights /= weights.sum()
    return weights


def sorted_indices(weights: Any, n: Any, *, log: bool, method: str, rng: Generator) -> Array:
    """`resample` without the shuffle, for callers to whom order means nothing."""
    if not isinstance(method, str) or method not in SCHEMES:
        raise ValueError(f"method must be one of {', '.join(map(repr, SCHEMES))}; got {method!r}.")
    relative = _relative(weights, log)
    n = len(relative) if n is None else n
    real = isinstance(n, numbers.Real) and not isinstance(n, bool)
    if not (real and 0 <= n < 2**47 and n == int(n)):
        raise (ValueError if real else TypeError)(f"n must be a whole number from 0 to 2**47; got {n!r}.")
    return SCHEMES[method](relative, int(n), rng) if n else np.zeros(0, INT)


def resample(
    weights: Any, n: int | None = None, *, log: bool = False, method: str = "systematic", rng: Seed = None
) -> Array:
    """`n` indices in random order, each appearing on average in proportion to its weight.

    `weights` are known up to a constant, and are logs if `log` is true. `n` defaults to their number.

    | `method` | an index whose share of the `n` is `s` appears |
    | --- | --- |
    | `"systematic"` | `floor(s)` or `ceil(s)` times |
    | `"stratified"` | within 2 of `s` times |
    | `"residual"` | at least `floor(s)` times |
    | `"multinomial"` | any number of times: the draws are independent |

    >>> import numpy as np
    >>> np.bincount(resample([2, 0, 6], 4, rng=1))
    array([1, 0, 3])
    """
    generator = as_generator(rng)
    indices = sorted_indices(weights, n, log=log, method=method, rng=generator)
    generator.shuffle(indices)
    return indices
