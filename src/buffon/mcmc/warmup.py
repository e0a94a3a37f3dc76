"""The schedule of warm-up: windows that grow by half, each of a few rounds, until the chains have settled."""

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves

ROUNDS = 4  # in a window
_GROWTH = 1.5
_RECORDED_NUMBERS = 2**22  # in a window, over all chains


def window_shape(first: int, finished: int, left: int | None, numbers: int, chains: int) -> tuple[int, int]:
    """The next window's length, and how often it records. A record has `numbers` values over all `chains`."""
    length = int(first * _GROWTH**finished)
    if left is not None:
        length = min(length, max(left // 4, 8)) if not finished else length
        length = (
            left if left < length * (1 + _GROWTH) else length
        )  # the last takes what is too short for another
    records = max(16, min(max(64, 64 * numbers // chains**2), _RECORDED_NUMBERS // numbers))
    return length, -(-length // records)


def has_settled(window: Tree) -> bool:
    """Whether each half of each chain has covered nearly the ground that all of them did, in every coordinate.

    A window for which that holds is several autocorrelation times long, and the earlier ones add twice as much.
    """
    # Sides of the median show a transient that dies away fast, which the values themselves pass off as variance.
    with np.errstate(all="ignore"):
        return all(_mixes(x) and _mixes(x > np.median(x + 0.0, axis=(0, 1))) for x in leaves(window))


def _mixes(values: Array) -> bool:
    half = values.shape[1] // 2
    halves = np.concatenate([values[:, :half], values[:, half : 2 * half]], dtype=float)
    within, between = halves.var(axis=1).mean(axis=0), halves.mean(axis=1).var(axis=0, ddof=1)
    return bool(np.all((between <= 0.3 * within) | (np.ptp(halves, axis=(0, 1)) == 0)))
