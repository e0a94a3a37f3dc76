"""buffon, through its public calls. A warning from the self-check is an error."""

import math
import warnings

import numpy as np
from classic_sides import problems
from harness import best_time

import buffon

warnings.simplefilter("error", buffon.ReliabilityWarning)

FAILURES, TIMES = np.array(problems.FAILURES), np.array(problems.TIMES)


def score(x):
    return 4 * (x[0] ** 2 + x[1] ** 2 < 1)


def two_humps(x):
    return np.log(0.3 * np.exp(-((x - 3) ** 2) / 10) + 0.7 * np.exp(-((x - 10) ** 2) / 3))


def pumps_logp(state):
    alpha, beta, theta = state["alpha"], state["beta"], state["theta"]
    hyperprior = -alpha - 0.9 * np.log(beta) - beta
    prior = alpha * np.log(beta) - math.lgamma(alpha) + (alpha - 1) * np.log(theta) - beta * theta
    return hyperprior + np.sum(prior + FAILURES * np.log(theta) - theta * TIMES)


def draw_theta(state, rng):
    return rng.gamma(state["alpha"] + FAILURES, 1 / (state["beta"] + TIMES))


def draw_beta(state, rng):
    return rng.gamma(0.1 + len(TIMES) * state["alpha"], 1 / (1 + state["theta"].sum()))


def once_compiled(call):
    call()
    return best_time(call)


def darts(points):
    seconds, pi = once_compiled(
        lambda: buffon.integrate(score, [(0, 1), (0, 1)], method="mc", n=points, rng=1, compile=True)
    )
    return {"seconds": seconds, "answer": [float(pi.value), float(pi.stderr)]}


def walk_draws(chains, draws):
    method = buffon.RandomWalk(problems.WALK_SD)
    return buffon.sample(
        two_humps, problems.WALK_START, method=method, chains=chains, draws=draws, rng=1, compile=True
    ).draws


def walk(chains, draws):
    seconds, kept = once_compiled(lambda: walk_draws(chains, draws))
    return {"seconds": seconds, "answer": problems.walk_answer(kept)}


def first_walk(chains, draws):
    return problems.walk_answer(walk_draws(chains, draws))


def pumps(chains, draws):
    seconds, fit = once_compiled(
        lambda: buffon.gibbs(
            {"theta": draw_theta, "beta": draw_beta, "alpha": buffon.RandomWalk()},
            {"alpha": 1.0, "beta": 1.0, "theta": np.ones(10)},
            logp=pumps_logp,
            bounds={"alpha": (0, None)},
            chains=chains,
            warmup=problems.PUMPS_WARMUP,
            draws=draws,
            rng=1,
            compile=True,
        )
    )
    return {"seconds": seconds, **problems.pumps_answer(fit.draws)}
