"""Pumps: a hierarchical model, by Gibbs with a random walk for the parameter that has no closed conditional.

failures ~ Poisson(θ × time), θ ~ Gamma(shape α, rate β), α ~ Exponential(1), β ~ Gamma(shape 0.1, rate 1)
"""

import numpy as np
from report import Row, entry, main
from scipy.special import gammaln

import buffon

# Failures of ten pump systems, and their operating times in thousands of hours:
# Gaver and O'Muircheartaigh (1987), Technometrics 29, 1-15, Table 3, as listed in the R package bang 1.0.4.
FAILURES = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])
TIMES = np.array([94.32, 15.72, 62.88, 125.76, 5.24, 31.44, 1.048, 1.048, 2.096, 10.48])


def logp(state):
    alpha, beta, theta = state["alpha"], state["beta"], state["theta"]
    hyperprior = -alpha - 0.9 * np.log(beta) - beta
    prior = alpha * np.log(beta) - gammaln(alpha) + (alpha - 1) * np.log(theta) - beta * theta
    return hyperprior + np.sum(prior + FAILURES * np.log(theta) - theta * TIMES)


def draw_theta(state, rng):
    return rng.gamma(state["alpha"] + FAILURES, 1 / (state["beta"] + TIMES))


def draw_beta(state, rng):
    return rng.gamma(0.1 + len(TIMES) * state["alpha"], 1 / (1 + state["theta"].sum()))


def solve():
    fit = buffon.gibbs(
        {"theta": draw_theta, "beta": draw_beta, "alpha": buffon.RandomWalk()},
        {"alpha": 1.0, "beta": 1.0, "theta": np.ones(10)},
        logp=logp,
        bounds={"alpha": (0, None)},
        draws=25_000,
        rng=1,
    )
    means, method = fit.expect(), "Metropolis within Gibbs"
    rows = [  # exact values: θ integrated out, then a grid over α and β
        Row("α", method, means["alpha"], 0.69687),
        Row("β", method, means["beta"], 0.92546),
        Row("θ₁", method, entry(means["theta"], 0), 0.05980),
        Row("θ₁₀", method, entry(means["theta"], 9), 1.99354),
    ]
    return rows, {
        "pumps_density": lambda: fit.plot(names=["alpha", "beta", "theta[0]", "theta[9]"]),
        "pumps_pairs": lambda: fit.plot("pairs", names=["alpha", "beta"]),
        "pumps_trace": lambda: fit.plot("trace", names=["alpha", "beta"]),
    }


if __name__ == "__main__":
    main(solve, __doc__)
