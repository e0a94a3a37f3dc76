import numpy as np
import pytest
from error_bars import assert_calibrated, assert_covers

import buffon

pytestmark = pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")  # the runs are short on purpose


def means_of_groups(fit, size):
    """Chains with fixed settings are independent, so groups of them are repeats of a smaller run."""
    groups = fit.draws.reshape(-1, size, fit.draws.shape[1]).transpose(1, 2, 0)
    return buffon.Chains(groups, stats={}, acceptance_rate=1.0).expect()


@pytest.fixture(scope="module")
def walks():
    walk = buffon.RandomWalk(1.5)
    return buffon.sample(lambda x: -x, 1.0, bounds=(0, None), method=walk, chains=2000, warmup=300, draws=2000, rng=1)


@pytest.mark.parametrize("chains", [1, 4])
def test_after_sample(walks, chains):
    assert_calibrated([means_of_groups(walks, chains)], 1.0)


def test_check_notices_errors_that_ignore_autocorrelation(walks):
    naive = buffon.Estimate(walks.draws.mean(axis=1), walks.draws.std(axis=1) / np.sqrt(2000))
    with pytest.raises(AssertionError, match="cover the truth"):
        assert_covers([naive], 1.0)


@pytest.mark.parametrize("rho", [0.0, 0.9])
def test_after_gibbs(rho):
    """600 independent bivariate normals in one state."""
    sd = np.sqrt(1 - rho**2)
    updates = {"x": lambda s, rng: rng.normal(rho * s["y"], sd), "y": lambda s, rng: rng.normal(rho * s["x"], sd)}
    init = {"x": np.zeros(600), "y": np.zeros(600)}
    fit = buffon.gibbs(updates, init, chains=4, warmup=100, draws=1000, rng=1)
    assert_calibrated([fit.expect(lambda s: s["x"] * s["y"])], rho)


def test_after_a_tuned_run_that_decides_when_to_stop():
    kernel = buffon.RandomWalk()
    fits = [buffon.sample(lambda x: x - np.exp(x), 3.0, method=kernel, ess=500, rng=k) for k in range(60)]
    assert not any(fit.warnings for fit in fits)
    assert_calibrated([fit.expect() for fit in fits], -np.euler_gamma, notices=3)
