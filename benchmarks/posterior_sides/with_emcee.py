"""emcee, started in a small ball as its manual advises, and given the best of several burn-ins in hindsight.

Each ensemble runs for a set time, and its rate is scaled to the ESS asked for. The snooker move is left out:
in 3.1.6 it is not a safe reference.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import emcee
import numpy as np
from harness import CORES
from posterior_sides.black_boxes import TARGETS
from posterior_sides.measuring import rated, survey

from buffon.diagnostics import rhat

BURN_INS = (0.03, 0.1, 0.3)  # shares of the run
# So that a busy machine cannot cut short the two moves that matter most. The others are slow at each step.
LEAST_STEPS = {"StretchMove": 4000, "DEMove": 2000}


def ensemble(name, move, seed, *, ess, cap, per_call):
    logp, init = TARGETS[name]()
    walkers, thin = max(32, 4 * init.size), max(1, init.size // 3)  # far below any move's correlation time
    sampler = emcee.EnsembleSampler(
        walkers, init.size, logp, moves=getattr(emcee.moves, move)(), vectorize=name != "guarded_line"
    )
    ball = init + 0.01 * np.random.default_rng(seed).normal(size=(walkers, init.size))
    start = emcee.State(ball, random_state=np.random.RandomState(seed).get_state())
    steps = sampler.sample(start, iterations=None, thin_by=thin, store=False)
    kept, end = [], time.perf_counter() + cap
    while thin * len(kept) < LEAST_STEPS.get(move, 100) or time.perf_counter() < end:
        kept.append(next(steps).coords.copy())
    draws = np.stack(kept, axis=1)
    cost = walkers * thin * len(kept) if per_call else cap + time.perf_counter() - end
    after = {share: draws[:, round(share * len(kept)) :] for share in BURN_INS}
    choices = [
        rated(survey(rest), ess, share * cost, (1 - share) * cost) for share, rest in after.items() if has_mixed(rest)
    ]
    return max(choices, key=lambda choice: choice["rate"], default=None)


def has_mixed(draws):
    """Bulk ESS alone is fooled by walkers that are stuck, or that are still spreading out from the ball."""
    return np.all(rhat(draws) < 1.1)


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
