"""Eight schools, written the natural way. That makes a funnel, in whose neck NUTS halves its steps.

effect ~ Normal(θ, error), θ ~ Normal(μ, τ), μ ~ Normal(0, 5), τ ~ half-Cauchy(0, 5)
"""

import numpy as np
from report import Row, main
from scipy import stats

import buffon

# The effect of coaching in each school, and its error: Rubin (1981), Journal of Educational Statistics 6.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def loglike(p):
    """One term for each school."""
    return stats.norm.logpdf(EFFECTS, p["theta"], ERRORS)


def logp(p):
    hyperprior = stats.norm.logpdf(p["mu"], 0, 5) + stats.cauchy.logpdf(p["tau"], 0, 5)
    return hyperprior + stats.norm.logpdf(p["theta"], p["mu"], p["tau"]).sum() + loglike(p).sum()


def run_chains():
    return buffon.sample(logp, {"mu": 0.0, "tau": 1.0, "theta": np.zeros(8)}, bounds={"tau": (0, None)}, rng=1)


def exact_mean(h):
    """Of a function of τ, on a grid: μ and θ integrate out."""
    taus = np.arange(0.025, 100, 0.05)
    likelihoods = [stats.multivariate_normal.pdf(EFFECTS, cov=np.diag(ERRORS**2 + tau**2) + 25) for tau in taus]
    return np.average(h(taus), weights=likelihoods * stats.cauchy.pdf(taus, 0, 5))


def solve():
    fit = run_chains()
    rows = [
        Row("τ", "NUTS", fit.expect(lambda p: p["tau"]), exact_mean(lambda tau: tau)),
        Row("P(τ < 0.5)", "NUTS", fit.expect(lambda p: p["tau"] < 0.5), exact_mean(lambda tau: tau < 0.5)),
    ]
    logs = fit.map(lambda p: {"log τ": np.log(p["tau"]), "θ₁ − μ": p["theta"][0] - p["mu"]})
    return rows, {"eight_schools_funnel": lambda: logs.plot("pairs")}


if __name__ == "__main__":
    main(solve, __doc__)
