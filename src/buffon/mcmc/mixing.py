"""What a window of warm-up, shaped (chain, draw, ...), says about how well the chains mix."""

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves
from buffon.mcmc.kernel import Place
from buffon.random.blas import one_blas_thread


def _halves(values: Array) -> tuple[Array, Array]:
    half = values.shape[1] // 2
    return values[:, :half] + 0.0, values[:, half : 2 * half] + 0.0


def _slowness(values: Array) -> Array:
    """For each coordinate, about the autocorrelation time over half the window's length."""
    halves = np.concatenate(_halves(values))
    with np.errstate(all="ignore"):
        ratio = halves.mean(axis=1).var(axis=0, ddof=1) / halves.var(axis=1, ddof=1).mean(axis=0)
    return np.where(np.ptp(halves, axis=(0, 1)) == 0, 0.0, np.nan_to_num(ratio, nan=np.inf))


def has_settled(window: Tree) -> bool:
    """Whether each half of each chain has covered nearly the ground that all of them did, in every coordinate.

    A window for which that holds is several autocorrelation times long, and the earlier ones add twice as much.
    Sides of the median show a transient that dies away fast, which the values themselves pass off as variance.
    """
    return all(
        np.all(_slowness(x) <= 0.35) and np.all(_slowness(x > np.median(x + 0.0, axis=(0, 1))) <= 0.35)
        for x in leaves(window)
    )


def has_escaped(points: Tree) -> bool:
    """Whether most chains have gone so far that only an improper target explains it."""
    return any(np.median(np.abs(leaf + 0.0), axis=0).max() > 1e90 for leaf in leaves(points))


def autocorrelation_time(window: Tree, steps: int) -> float:
    """A rough figure for a typical coordinate, in steps."""
    return float(np.mean(np.concatenate([_slowness(x).ravel() for x in leaves(window)]))) * steps / 2


@one_blas_thread()
def strays(places: Place, *, patient: bool) -> Array:
    """Which chains are where the mass is negligible beside the best chain's; if `patient`, and are staying there."""
    (early, late), positions = _halves(places.log_density), _halves(places.position)[1]
    level, best = late.mean(axis=1), np.argmax(late.mean(axis=1))
    with np.errstate(all="ignore"):
        # A wider region may make up in volume what it lacks in height.
        widths = np.log(positions.std(axis=1) / positions[best].std(axis=0))
        # Spreads miss how thin a slanting ridge is, and the width of what short steps have not crossed.
        steepness = _steepness(places, positions[best].std(axis=0))
        across = np.log(steepness[best] / steepness)
        deficit = level[best] - level - np.maximum(_log_volumes(widths), _log_volumes(across))
        is_stuck = level - early.mean(axis=1) < 0.1 * deficit
    stray: Array = (deficit > 20 + 5 * np.sqrt(positions.shape[-1])) & (is_stuck | (not patient))
    return stray


def _steepness(places: Place, units: Array) -> Array:
    """For each chain and coordinate. Without gradients, the slope along its steps stands for all."""
    if places.gradient is not None:
        return np.asarray(_halves(places.gradient)[1].std(axis=1))
    steps, rises = (np.diff(_halves(values)[1], axis=1) for values in places[:2])
    slopes = np.sqrt(np.sum(rises**2, axis=1) / np.sum((steps / units) ** 2, axis=(1, 2)))
    return np.asarray(slopes[:, None] / units)


def _log_volumes(log_widths: Array) -> Array:
    volumes: Array = np.maximum(np.nan_to_num(log_widths, posinf=0, neginf=0).sum(axis=1), 0)
    return volumes


def across_a_gap(positions: Array) -> tuple[int, int] | None:
    """Two chains that face each other across ground that no chain covers, along some coordinate, if there are such."""
    low, high = np.quantile(positions, [0.05, 0.95], axis=1)
    order = np.argsort(low, axis=0)
    low, high = (np.take_along_axis(ends, order, axis=0) for ends in (low, high))
    with np.errstate(all="ignore"):
        gaps = (low[1:] - np.maximum.accumulate(high)[:-1]) / np.minimum((high - low)[1:], (high - low)[:-1])
    gaps = np.nan_to_num(gaps, posinf=0, neginf=0)
    if not gaps.size or gaps.max() <= 0:
        return None
    place, axis = np.unravel_index(gaps.argmax(), gaps.shape)
    return int(order[place, axis]), int(order[place + 1, axis])
