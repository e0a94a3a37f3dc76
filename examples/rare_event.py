"""Rare events: chances of one in a billion, from under a hundred thousand calls each."""

import numpy as np
from report import Row, main
from scipy import stats

import buffon

BEAM = {"strength": stats.lognorm(0.08, scale=400), "load": stats.lognorm(0.15, scale=140)}


def margin(beam):
    return beam["strength"] - beam["load"]


def solve():
    tail = buffon.probability(lambda z: z.sum(), [stats.norm()] * 10, above=6 * np.sqrt(10), rng=1)
    shell = buffon.probability(lambda z: z @ z, [stats.norm()] * 8, above=60, rng=2)
    failure = buffon.probability(margin, BEAM, below=0, rng=3)
    safety = np.log(400 / 140) / np.hypot(0.08, 0.15)  # log(strength / load) is normal
    rows = [
        Row("sum of 10 normals > 6√10", "probability", tail, stats.norm.sf(6)),
        Row("|z|² > 60 for 8 normals", "probability", shell, stats.chi2.sf(60, 8)),
        Row("load > strength", "probability", failure, stats.norm.sf(safety)),
    ]
    return rows, {}


if __name__ == "__main__":
    main(solve, __doc__)
