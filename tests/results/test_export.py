"""ArviZ itself reads what `to_arviz` gives, here from examples/loo.py."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

az = pytest.importorskip("arviz", minversion="1.0", reason="ArviZ 1.x is absent; it needs Python 3.12")


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "examples")
        schools, loo = map(importlib.import_module, ("eight_schools", "loo"))
    fit = schools.run_chains()
    return schools, fit, loo.as_tree(fit)


def test_sample_stats_have_the_names_that_arviz_reads(example):
    _, fit, tree = example
    names = {"lp", "acceptance_rate", "diverging", "energy", "n_steps", "step_size", "tree_depth"}
    assert set(tree.sample_stats.data_vars) == names and tree.sample_stats["diverging"].dtype == bool
    energy = fit.stats["energy"]
    (bfmi,) = az.bfmi(tree).data_vars.values()
    np.testing.assert_allclose(bfmi, np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1), rtol=0.01)


def test_summary_agrees_with_ours(example):
    _, fit, tree = example
    ours, theirs = fit.summary(exact=True).to_pandas(), az.summary(tree, round_to="none")
    assert list(theirs.index) == ["mu", "tau", *(f"theta[{school}]" for school in "ABCDEFGH")]
    for column in ("mean", "sd", "ess_bulk", "rhat"):
        np.testing.assert_allclose(ours[column], theirs.rename(columns={"r_hat": "rhat"})[column], rtol=0.01)


def test_loo_agrees_with_leaving_each_school_out(example):
    schools, _, tree = example

    def log_evidence(kept):
        taus, y, variances = np.arange(0.05, 100, 0.1), schools.EFFECTS[kept], schools.ERRORS[kept] ** 2
        likelihoods = [stats.multivariate_normal.pdf(y, cov=np.diag(variances + tau**2) + 25) for tau in taus]
        return np.log(likelihoods @ stats.cauchy.pdf(taus, 0, 5))

    exact = log_evidence(slice(None)) - np.array([log_evidence(np.arange(8) != k) for k in range(8)])
    np.testing.assert_allclose(az.loo(tree, pointwise=True).elpd_i, exact, atol=0.03)


def test_predictive_draws_add_each_school_s_error(example):
    schools, _, tree = example
    noise = ((tree.posterior_predictive["effect"] - tree.posterior["theta"]) / schools.ERRORS).values
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-4
