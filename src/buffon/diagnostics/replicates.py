"""The mean of a few independent replicates of evenly spread points, and how far its error can be trusted.

The spread of 16 replicates misses whatever happens in fewer than one of 16. Under evenly spread points such
events can be most of the error, so the error is never taken to be less than what the integrand's tail and its
jumps imply.
"""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.diagnostics.sums import all_equal, entries, few_carry

PEAKS = 49  # how many of the largest values are kept, to fit a tail to
_FEWEST_CARRYING = 30  # points
_HEAVIEST_TAIL = 0.55  # Pareto k; the variance is infinite from 0.5


class ReplicateCheck(NamedTuple):
    points: int
    mean: Array
    stderr: Array
    scatter: Array  # the standard error from the replicates alone
    spread: Array  # the mean absolute deviation of single values
    warnings: list[str]
    is_flat: bool  # whether all that is wrong is that some entry never varied
    is_skewed: bool  # whether the error is that of a tail


def check_replicates(
    size: int,
    shift: Array,
    totals: Array,
    sizes: Array,
    peaks: Array,
    jump: Array,
    least: Array | float,
    constant: Array,
) -> ReplicateCheck:
    """Each replicate, along axis 0 of `totals`, has summed `size` deviations from `shift`.

    `sizes` is the sum of all their absolute values, and `peaks` holds the largest of those in ascending
    order. `jump` is the largest known step in the values, and `least` a floor for the error.
    """
    count, largest = len(totals), peaks[-1]
    n, unit = count * size, np.where(largest > 0, largest, 1.0)
    scaled = np.sort(totals / unit, axis=0)  # so that squares neither overflow nor vanish
    seen = np.sqrt(count * scaled.var(axis=0, ddof=1)) * unit
    shape, of_tail = _tail(peaks, count)
    # Replicates that tie count whole points on one side of a step, and the next may fall on the other.
    of_step = 1.5 * np.maximum(jump, largest * (np.diff(scaled, axis=0) < 1e-9).any(axis=0) * (shape < 1e-9))
    mean = shift + totals.sum(axis=0) / n
    rounding = 2.0**-53 * np.abs(mean) * (largest > 0)
    stderr = np.maximum(np.maximum(np.maximum(seen, of_tail), of_step) / n, np.maximum(rounding, least))

    flat, carrying = (largest == 0) & ~constant, np.where(largest > 0, sizes / unit, np.inf)
    few = carrying < min(_FEWEST_CARRYING, n / 8)
    dominant = of_tail > seen / 2
    heavy = (shape > _HEAVIEST_TAIL) & dominant & ~few
    warnings = [all_equal(n, flat)] if flat.any() else []
    if few.any():
        warnings.append(few_carry(np.min(carrying[few]), n, few))
    if heavy.any():
        warnings.append(
            f"The values are heavy-tailed{entries(heavy)} (Pareto k {np.max(shape[heavy]):.2f}), so their "
            "variance may be infinite and the error too small. The usual causes are a singularity, a "
            "slowly falling tail or a narrow peak. Split the region there, or change variables."
        )
    is_flat = bool(flat.any()) and len(warnings) == 1
    return ReplicateCheck(
        n, mean, stderr, seen / n, sizes / n, warnings, is_flat, bool((dominant & (shape > 0.25)).any())
    )


def _tail(peaks: Array, count: int) -> tuple[Array, Array]:
    """Hill's estimate of the tail's shape, and the standard deviation that such a tail gives the sum.

    Each replicate has one point in the last stratum of the tail, and that point decides most of its error.
    """
    if len(peaks) < PEAKS:
        return np.zeros(peaks.shape[1:]), np.zeros(peaks.shape[1:])
    with np.errstate(divide="ignore", invalid="ignore"):
        shape = np.where(peaks[0] > 0, np.log(peaks[1:]).mean(axis=0) - np.log(peaks[0]), 0.0)
    k = np.minimum(shape, 0.6)
    return shape, np.sqrt(count) * peaks[-count] * k / (1 - k) / np.sqrt(np.maximum(1 - 2 * k, 0.2))


def largest_jump(positions: Array, values: Array) -> Array:
    """In one dimension, the largest step between neighbours that the slope on neither side explains."""
    order = np.argsort(positions)
    gaps, rises = np.maximum(np.diff(positions[order]), 1e-18), np.diff(values[order].T)
    before, after = (rises[..., side] * (gaps[1:-1] / gaps[side]) for side in (slice(-2), slice(2, None)))
    steps = np.minimum(np.abs(rises[..., 1:-1] - before), np.abs(rises[..., 1:-1] - after))
    return np.asarray(steps.max(axis=-1, initial=0).T)
