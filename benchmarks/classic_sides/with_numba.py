"""Hand-written Numba, parallel and with fast maths.

Each thread has its own `Generator` on SFC64, which is faster in Numba than the `np.random` functions.
"""

import numba
import numpy as np
from classic_sides.problems import WALK_SD, WALK_START, darts_answer, walk_answer
from harness import CORES, best_time


def generators(count):
    """One in four of those made, so that no two states share a cache line."""
    return numba.typed.List([np.random.Generator(np.random.SFC64(seed)) for seed in range(4 * count)][::4])


@numba.njit(parallel=True, fastmath=True)
def count_hits(rngs, each):
    hits = 0
    for k in numba.prange(len(rngs)):
        rng = rngs[np.int64(k)]
        for _ in range(each):
            hits += rng.random() ** 2 + rng.random() ** 2 < 1
    return hits


@numba.njit(fastmath=True)
def two_humps(x):
    return np.log(0.3 * np.exp(-((x - 3) ** 2) / 10) + 0.7 * np.exp(-((x - 10) ** 2) / 3))


@numba.njit(parallel=True, fastmath=True)
def fill_chains(rngs, kept):
    for chain in numba.prange(len(rngs)):
        rng = rngs[np.int64(chain)]
        x, logp = WALK_START, two_humps(WALK_START)
        for draw in range(kept.shape[1]):
            proposal = x + WALK_SD * rng.standard_normal()
            proposed = two_humps(proposal)
            if proposed > logp - rng.standard_exponential():
                x, logp = proposal, proposed
            kept[chain, draw] = x
    return kept


def darts(points):
    rngs, each = generators(CORES), points // CORES
    count_hits(rngs, 1)
    seconds, hits = best_time(lambda: count_hits(rngs, each))
    return {"seconds": seconds, "answer": darts_answer(hits, each * CORES)}


def walk(chains, draws):
    rngs = generators(chains)
    fill_chains(rngs, np.empty((chains, 1)))
    seconds, kept = best_time(lambda: fill_chains(rngs, np.empty((chains, draws))))
    return {"seconds": seconds, "answer": walk_answer(kept)}
