"""Whether a kernel keeps its target: start from exact draws, step, and compare (Gandy and Scott)."""

import itertools
import warnings

import numpy as np
from scipy import stats

import buffon
from buffon.compiler.trees import leaves, map_leaves

LEVEL = 1e-5  # for each assertion, shared among its comparisons


def assert_leaves_invariant(run, draw, *, chains=20_000, steps=8, warmup=0, compiled=True):
    """`run(**keywords)` is `sample` or `gibbs` with its target and kernel filled in.

    `draw(generator, count)` gives exact draws along axis 0. The chains' last points should be exact too.
    They are compared with fresh draws in each coordinate, and in each sum and difference of two.
    """
    generator = np.random.default_rng(0)
    starts = draw(generator, chains)
    with warnings.catch_warnings(action="ignore", category=buffon.ReliabilityWarning):  # of a single draw
        fit = run(starts=starts, warmup=warmup, draws=1, thin=steps, rng=1)
    assert fit.compiled == compiled, fit.reason
    assert not any("NaN" in warning for warning in fit.warnings), fit.warnings
    ends = map_leaves(lambda _, x: x[:, 0], starts, fit.draws)
    starts, ends, exact = map(_columns, (starts, ends, draw(generator, 2 * chains)))
    moved = np.mean(np.abs(ends - starts) > 0.01 * exact.std(axis=0), axis=0)
    assert moved.min() > 0.25, f"too few chains moved: {moved}"
    pairs = list(zip(_projections(ends, exact.std(axis=0)), _projections(exact, exact.std(axis=0))))
    least = min(stats.ks_2samp(ours, theirs, method="asymp").pvalue for ours, theirs in pairs)
    assert least > LEVEL / len(pairs), f"the distribution changed: p = {least:.2g}"


def _columns(points):
    return np.hstack([np.reshape(x, (len(x), -1)) for x in leaves(points)], dtype=float)


def _projections(points, units):
    columns = list((points / units).T)
    return columns + [a + sign * b for a, b in itertools.combinations(columns, 2) for sign in (1, -1)]
