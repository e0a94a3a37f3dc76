"""Pointwise likelihoods and predictive draws by `.map`, then leave-one-out cross-validation by ArviZ 1.x."""

import arviz as az
from eight_schools import ERRORS, loglike, run_chains

SCHOOLS = list("ABCDEFGH")


def as_tree(fit):
    return fit.to_arviz(
        log_likelihood={"effect": fit.map(loglike)},
        posterior_predictive={"effect": fit.map(lambda p, rng: rng.normal(p["theta"], ERRORS), rng=2)},
        coords={"school": SCHOOLS},
        dims={"theta": ["school"], "effect": ["school"]},
    )


if __name__ == "__main__":
    tree = as_tree(run_chains())
    print(az.summary(tree), az.summary(tree, group="posterior_predictive"), az.loo(tree), sep="\n\n")
