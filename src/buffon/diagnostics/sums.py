"""The mean of independent values from sums by slot, and whether its error bar can be trusted."""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array

_FEWEST_CARRYING = 20  # points: the estimate of the variance is then uncertain by about a quarter


class SumCheck(NamedTuple):
    mean: Array
    stderr: Array
    warnings: list[str]


def check_sums(counts: Array, sums: Array, squares: Array, constant: Array) -> SumCheck:
    """Slots lie along axis 0. `constant` marks the entries that are known never to vary.

    How evenly the slots share the squared deviations tells how many points carry the variance, as long as
    those are fewer than the slots. That is a handful for a missed peak, a rare event or an infinite variance.
    """
    n, counts = counts.sum(), counts.reshape(-1, *[1] * (sums.ndim - 1))
    mean = sums.sum(axis=0) / n
    shares = np.maximum(squares - mean * (2 * sums - counts * mean), 0)
    total = shares.sum(axis=0)
    with np.errstate(invalid="ignore"):
        carrying = 1 / ((shares / total) ** 2).sum(axis=0)
    warnings = []
    if (flat := (total == 0) & ~constant).any():
        warnings.append(all_equal(n, flat))
    if (few := carrying < _FEWEST_CARRYING).any():
        warnings.append(few_carry(np.min(carrying[few]), n, few))
    return SumCheck(mean, np.sqrt(total / n / (n - 1)), warnings)


def all_equal(n: int, marked: Array) -> str:
    return (
        f"All {n:,} values were equal{entries(marked)}, so the error shows as 0. Unless the function is "
        f"constant, it differs only where no point fell, with a chance of up to {3 / n:.1g}. Use more "
        "points, narrower bounds or importance sampling."
    )


def few_carry(count: float, n: int, marked: Array) -> str:
    return (
        f"A few points (about {count:.0f} of {n:,}) carry the sum{entries(marked)}, so neither the value "
        "nor its error can be trusted. The usual causes are a narrow peak, a rare event, or an infinite "
        "variance. Use more points, narrower bounds, a change of variables or importance sampling."
    )


def entries(marked: Array) -> str:
    places = [str(place) for place in np.argwhere(marked).tolist()]
    return f" in entry {', '.join(places[:4])}{' and others' * (len(places) > 4)}" if marked.ndim else ""
