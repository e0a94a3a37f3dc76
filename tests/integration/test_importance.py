import numpy as np
import pytest
from checks import assert_estimates
from error_bars import assert_calibrated, assert_covers
from routes import ROUTES
from scipy import stats

import buffon
from buffon import ReliabilityWarning

LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


def normal(x):
    return -x * x / 2


@pytest.fixture(scope="module")
def repeats():
    """Draws are independent, so pieces of a long run are repeats of a short one."""
    draws = buffon.importance(lambda x: normal(x - 1), stats.t(4, scale=2), n=600 * 1000, rng=1)
    return list(map(buffon.Weighted, draws.samples.reshape(600, -1), draws.log_weights.reshape(600, -1)))


def test_error_bars_of_means_cover(repeats):
    assert_calibrated([draws.expect() for draws in repeats], 1)


def test_error_bars_of_the_evidence_cover(repeats):
    assert_calibrated([draws.log_evidence for draws in repeats], LOG_ROOT_TWO_PI)
    assert_calibrated([draws.evidence for draws in repeats], np.sqrt(2 * np.pi))


def test_check_notices_errors_that_ignore_the_weights(repeats):
    with pytest.raises(AssertionError, match="cover the truth"):
        assert_covers([buffon.Estimate(d.expect().value, stats.sem(d.samples)) for d in repeats], 1)


@pytest.mark.parametrize("route", ROUTES)
def test_each_route(route):
    wrap, options, compiled = ROUTES[route]
    logp = wrap(lambda x, centre: normal(x - centre))
    draws = buffon.importance(logp, stats.t(4, loc=1), n=5001, args=(2,), rng=1, **options)
    assert (draws.compiled, draws.n_evals, draws.samples.shape) == (compiled, 5001, (5001,))
    assert len(np.unique(draws.samples)) == 5001
    expected = normal(draws.samples - 2) - stats.t(4, loc=1).logpdf(draws.samples)
    np.testing.assert_allclose(draws.log_weights, expected, atol=1e-12)
    assert_estimates(draws.expect(), 2, max_stderr=0.04)


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    ("logp", "proposal", "size"),
    [
        (lambda x: normal(x).sum(), [stats.t(4), stats.laplace()], 2),
        (lambda x: normal(x).sum(), stats.multivariate_t(np.zeros(2), df=4), 2),
        (lambda x: normal(x).sum(), stats.norm(np.zeros((2, 2)), 1.3), 4),
        (lambda s: normal(s["a"]) + normal(s["b"]).sum(), {"a": stats.t(4), "b": [stats.t(4)] * 2}, 3),
        (normal, (lambda rng: rng.laplace(), lambda x: -abs(x) - np.log(2)), 1),
    ],
)
def test_each_form_of_point(logp, proposal, size, compile):
    draws = buffon.importance(logp, proposal, n=3000, compile=compile, rng=1)
    assert_estimates(draws.log_evidence, size * LOG_ROOT_TWO_PI, max_stderr=0.02)


def test_discrete_proposal():
    weights = np.array([4.3, 2, 8.4, 8.7, 1.8])
    draws = buffon.importance(lambda k: np.log(weights[k]), stats.binom(4, 0.5), n=10**5, rng=1)
    assert_estimates(draws.evidence, 25.2, max_stderr=0.1)


def test_cauchy_prior():
    def logp(x):
        return -np.log(np.pi * (1 + x * x)) + normal(3 - x) - LOG_ROOT_TWO_PI

    draws = buffon.importance(logp, stats.cauchy(), n=10**6, rng=1)
    assert_estimates(draws.log_evidence, -3.137623, max_stderr=0.003)
    assert_estimates(draws.expect(), 2.285139, max_stderr=0.003)


def test_likelihood_of_zero_or_one():
    draws = buffon.importance(lambda x: normal(x) - LOG_ROOT_TWO_PI + np.log(x > 1), stats.norm(), n=10**6, rng=1)
    assert_estimates(draws.log_evidence, -1.841022, max_stderr=0.003)
    assert_estimates(draws.expect(), 1.525135, max_stderr=0.002)


def test_constant_in_the_density_moves_only_the_evidence():
    near, far = (buffon.importance(lambda x, c: normal(x) + c, stats.t(4), args=(c,), rng=1) for c in (0, -1e4))
    np.testing.assert_allclose(far.weights, near.weights, atol=1e-13)
    assert far.log_evidence.value - near.log_evidence.value == pytest.approx(-1e4, abs=1e-8)


def test_nan_has_no_weight_and_is_reported():
    with pytest.warns(ReliabilityWarning, match="NaN at") as caught:
        draws = buffon.importance(lambda x: np.log(x) - x, stats.t(3, 2, 2), n=10**4, rng=1)
    assert f"{np.sum(draws.samples < 0):,} proposed" in str(caught[0].message)
    assert_estimates(draws.expect(), 2, max_stderr=0.03)


def test_narrow_proposal_is_flagged():
    with pytest.warns(ReliabilityWarning, match="Pareto k"):
        buffon.importance(normal, stats.norm(0, 0.1), n=10**4, rng=1)


def test_run_to_an_ess():
    draws = buffon.importance(normal, stats.norm(0, 30), ess=2000, rng=1)
    assert 2000 <= draws.ess < 4000
    assert len(np.unique(draws.samples)) == draws.n_evals
    assert_estimates(draws.log_evidence, LOG_ROOT_TWO_PI, max_stderr=0.03)


@pytest.mark.parametrize(
    ("limit", "message"),
    [({"max_evals": 1000}, "max_evals=1,000 ended"), ({"n": 10**6, "max_seconds": 1e-9}, "max_seconds=1e-09 ended")],
)
def test_limit_keeps_what_was_drawn(limit, message):
    with pytest.warns(ReliabilityWarning, match=message):
        draws = buffon.importance(normal, stats.t(4), rng=1, **limit)
    assert len(draws.samples) == draws.n_evals <= 1000
    np.testing.assert_allclose(draws.log_weights, normal(draws.samples) - stats.t(4).logpdf(draws.samples), atol=1e-12)
