"""The data, the exact answers, and how every side's draws are turned into an answer."""

import math

WALK_START, WALK_SD, HUMPS_MEAN = 5.0, 10.0, 6.9271551

# Gaver and O'Muircheartaigh (1987), Technometrics 29, 1-15, Table 3; see examples/pumps.py for the model.
FAILURES = [5, 1, 5, 14, 3, 19, 1, 1, 4, 22]
TIMES = [94.32, 15.72, 62.88, 125.76, 5.24, 31.44, 1.048, 1.048, 2.096, 10.48]
PUMPS_MEANS = {"alpha": 0.69687, "beta": 0.92546}
PUMPS_WARMUP = 1000


def darts_answer(hits, points):
    share = hits / points
    return [4 * share, 4 * math.sqrt(share * (1 - share) / points)]


def walk_answer(draws):
    """The mean of (chain, draw) values, with a standard error from the spread of the chains' means."""
    means = draws.mean(axis=1)
    return [float(means.mean()), float(means.std(ddof=1)) / math.sqrt(len(means))]


def pumps_answer(draws):
    from buffon.diagnostics import ess, mcse

    means = {name: [float(draws[name].mean()), float(mcse(draws[name]))] for name in PUMPS_MEANS}
    return means | {"ess": min(float(ess(values.reshape(*values.shape[:2], -1)).min()) for values in draws.values())}
