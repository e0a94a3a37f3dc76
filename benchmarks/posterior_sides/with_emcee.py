"""emcee, started in a small ball as its manual advises, and given the best of several burn-ins in hindsight.

Its snooker move is left out: in 3.1.6 it is not a safe reference.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import emcee
import numpy as np
from harness import CORES
from posterior_sides.black_boxes import TARGETS
from posterior_sides.measuring import draw_until, rated, survey

BURN_INS = (0.02, 0.06, 0.2, 0.5)  # shares of the run
BATCH = 10  # kept steps
LEAST_ESS = 10  # a walker: the estimate is about 1 even for walkers that have not moved


def ensemble(name, move, seed, *, ess, cap, per_call):
    logp, init = TARGETS[name]()
    walkers, thin = max(32, 4 * init.size), max(1, init.size // 3)  # far below any move's correlation time
    sampler = emcee.EnsembleSampler(
        walkers, init.size, logp, moves=getattr(emcee.moves, move)(), vectorize=name != "guarded_line"
    )
    ball = init + 0.01 * np.random.default_rng(seed).normal(size=(walkers, init.size))
    start = emcee.State(ball, random_state=np.random.RandomState(seed).get_state())
    steps = sampler.sample(start, iterations=None, thin_by=thin, store=False)
    draws, seconds = draw_until(
        max(ess, 3 * LEAST_ESS * walkers),
        cap,
        lambda: np.stack([next(steps).coords.copy() for _ in range(BATCH)], 1),
    )
    cost = walkers * thin * draws.shape[1] if per_call else seconds
    choices = [
        rated(survey(draws[:, round(share * draws.shape[1]) :]), ess, share * cost, (1 - share) * cost)
        for share in BURN_INS
    ]
    mixed = [choice for choice in choices if choice["ess"] >= LEAST_ESS * walkers]
    return max(mixed, key=lambda choice: choice["rate"], default=None)


def line_rate(ess, cap):
    """One ensemble on each core, since a pool inside emcee slows a function as cheap as this one."""
    one = partial(ensemble, "guarded_line", "StretchMove", ess=ess / CORES, cap=cap, per_call=False)
    with ProcessPoolExecutor(CORES) as pool:
        results = list(pool.map(one, range(CORES)))
    if None in results:
        return None
    return results[0] | {total: sum(result[total] for result in results) for total in ("ess", "rate")}


def efficiencies(name, moves, ess, cap):
    with ProcessPoolExecutor(CORES) as pool:
        return list(pool.map(partial(ensemble, name, seed=1, ess=ess, cap=cap, per_call=True), moves))
