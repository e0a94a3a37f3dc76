"""vegas, SciPy and QMCPy, with vectorised integrands, each run until its own error meets a tolerance."""

from typing import NamedTuple

import numpy as np
from scipy import integrate, stats

_BATCH = 2**14  # points: larger batches leave the cache


class Answer(NamedTuple):
    value: float
    stderr: float
    calls: int
    dof: float = np.inf
    flagged: bool = False


def _met(value, stderr, rtol):
    return 0 < stderr <= rtol * abs(value)


def vegas_integrator(problem, rng, **options):
    """The integrator, its integrand, and a list that collects the sizes of the batches."""
    import vegas

    sizes = []

    @vegas.lbatchintegrand
    def batch(points):
        sizes.append(len(points))
        return problem.on_cube(points)

    source = np.random.default_rng(rng).random
    return vegas.Integrator([[0, 1]] * problem.dimension, ran_array_generator=source, **options), batch, sizes


def by_vegas(problem, rtol, rng, most_calls):
    """As its tutorial advises: discard the first iterations, then raise `neval` as far as needed."""
    integrator, batch, sizes = vegas_integrator(problem, rng)
    neval = 1000
    integrator(batch, nitn=5, neval=neval)
    while True:
        result = integrator(batch, nitn=10, neval=neval, rtol=rtol)
        met = result.sdev <= rtol * abs(result.mean) and result.sdev > 0
        left = (most_calls - sum(sizes)) // 10
        if met or left < neval:
            return Answer(result.mean, result.sdev, sum(sizes), flagged=not met or result.Q < 0.05)
        shortfall = result.sdev / max(rtol * abs(result.mean), 1e-300)
        neval = int(min(neval * np.clip(1.1 * shortfall**2, 2, 16), left))


def by_qmc_quad(problem, rtol, rng, most_calls):
    """Sobol points in its default 8 replicates. It cannot extend a run, so each try starts afresh."""
    rng, points, calls = np.random.default_rng(rng), 256, 0
    while True:
        result = qmc_quad(problem, points, rng)
        calls += 8 * points
        met = _met(result.integral, result.standard_error, rtol)
        if met or calls + 16 * points > most_calls:
            return Answer(result.integral, result.standard_error, calls, 7, not met)
        shortfall = result.standard_error / max(rtol * abs(result.integral), 1e-300)
        points *= 2 ** int(np.clip(np.ceil(np.log2(shortfall + 1e-300)), 1, 4))
        while calls + 8 * points > most_calls:
            points //= 2


def qmc_quad(problem, points, rng, replicates=8):
    ends = np.zeros(problem.dimension), np.ones(problem.dimension)
    engine = stats.qmc.Sobol(problem.dimension, bits=32, rng=rng)
    # It tries the integrand at the corners, and 32-bit points can be 0.
    inside = (lambda x: np.clip(x, 2.0**-33, 1 - 2.0**-33)) if problem.is_normal else (lambda x: x)
    with np.errstate(divide="ignore"):
        return integrate.qmc_quad(
            lambda x: problem.on_cube(inside(x.T)), *ends, n_estimates=replicates, n_points=points, qrng=engine
        )


def _doubling(sums_between, replicates, rtol, most_calls, first):
    """Replicates that double, keeping their points. `sums_between(start, stop)` gives each one's sum."""
    totals, count, target = 0.0, 0, first
    while True:
        for start in range(count, target, max(_BATCH // replicates, first)):
            totals = totals + sums_between(start, min(start + max(_BATCH // replicates, first), target))
        count, target = target, 2 * target
        value, stderr = totals.mean() / count, totals.std(ddof=1) / count / replicates**0.5
        if _met(value, stderr, rtol) or replicates * target > most_calls:
            return Answer(value, stderr, replicates * count, replicates - 1, not _met(value, stderr, rtol))


def by_scipy_sobol(problem, rtol, rng, most_calls, replicates=8, first=64):
    """What an expert writes in place of `qmc_quad`, so as to waste no points."""
    seeds = np.random.default_rng(rng).spawn(replicates)
    engines = [stats.qmc.Sobol(problem.dimension, bits=32, rng=seed) for seed in seeds]

    def sums_between(start, stop):
        points = np.concatenate([engine.random(stop - start) for engine in engines]) + 2.0**-33
        return problem.on_cube(points).reshape(replicates, -1).sum(axis=1)

    return _doubling(sums_between, replicates, rtol, most_calls, first)


def by_qmcpy(problem, rtol, rng, most_calls, replicates=16, first=32):
    """Its replicated digital nets. Its own stopping rules aim at a bound, not at a standard error."""
    import qmcpy

    net = qmcpy.DigitalNetB2(problem.dimension, replications=replicates, seed=rng, order="GRAY")

    def sums_between(start, stop):
        return problem.on_cube(net.gen_samples(n_min=start, n_max=stop)).sum(axis=1)

    return _doubling(sums_between, replicates, rtol, most_calls, first)
