"""NumPy on threads: its fastest bit generator, and buffers that stay in the cache and are used in place."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from classic_sides.problems import darts_answer
from harness import CORES, best_time

CHUNK = 2**15


def count_hits(seed, points):
    rng, buffer, hits = np.random.Generator(np.random.SFC64(seed)), np.empty(2 * CHUNK), 0
    for done in range(0, points, CHUNK):
        both = buffer[: 2 * min(CHUNK, points - done)]
        np.square(rng.random(out=both), out=both)
        x, y = both.reshape(2, -1)
        hits += int(np.count_nonzero(np.add(x, y, out=x) < 1))
    return hits


def darts(points):
    each = points // CORES
    with ThreadPoolExecutor(CORES) as pool:
        seconds, hits = best_time(lambda: sum(pool.map(count_hits, range(CORES), [each] * CORES)))
    return {"seconds": seconds, "answer": darts_answer(hits, each * CORES)}
