import numpy as np
import pytest
from checks import assert_estimates
from error_bars import assert_calibrated
from routes import opaque
from scipy import stats

import buffon
from buffon import ReliabilityWarning


def adapted(logp, proposal, **keywords):
    return buffon.importance(logp, proposal, adapt=True, rng=1, **keywords)


def test_a_narrow_target_far_from_the_start_with_any_threads():
    one, three = (
        adapted(lambda x: -(x - 30) @ (x - 30) / 2e-4, stats.norm(np.zeros(3)), n=100_001, threads=threads)
        for threads in (1, 3)
    )
    assert one.n_evals == 100_001 and 50_000 <= len(one.weights) < 100_000
    np.testing.assert_array_equal(one.log_weights, three.log_weights)
    assert_estimates(one.log_evidence, 1.5 * np.log(2e-4 * np.pi), max_stderr=0.004)


def test_far_modes_keep_their_shares_and_error_bars_hold():
    def logp(x):
        return np.logaddexp(np.log(0.3) - (x + 10) ** 2 / 2, np.log(0.7) - (x - 10) ** 2 / 2)

    draws = adapted(logp, stats.norm(0, 8), n=650_000)
    assert draws.ess > 0.7 * 650_000
    assert_estimates(draws.expect(lambda x: x > 0), 0.7, max_stderr=0.001)
    pieces = (array[:600_000].reshape(600, -1) for array in (draws.samples, draws.log_weights))
    assert_calibrated([buffon.Weighted(*piece).evidence for piece in zip(*pieces)], np.sqrt(2 * np.pi))


def test_dict_points_in_any_units():
    def logp(p):
        return stats.norm.logpdf(p["a"], 3e-12, 1e-13) + stats.norm.logpdf(p["b"], 2e12, 1e11).sum()

    draws = adapted(logp, {"a": stats.norm(0, 1e-12), "b": stats.norm(np.zeros((2, 2)), 1e12)}, compile=True)
    assert draws.samples["b"].shape[1:] == (2, 2) and draws.ess >= 4000
    assert_estimates(draws.log_evidence, 0, max_stderr=0.015)


def test_the_proposal_bounds_the_support_and_logp_is_not_called_outside():
    def logp(x):
        assert 0 <= x <= 1
        return 20 * x

    draws = adapted(opaque(logp), stats.uniform(), n=20_000)
    assert not draws.compiled
    assert_estimates(draws.evidence, np.expm1(20) / 20, max_stderr=0.01 * np.exp(20) / 20)


def test_a_support_that_few_first_draws_reach():
    draws = adapted(lambda x: np.where(x > 3, -x, -np.inf), stats.norm(), n=100_000)
    assert_estimates(draws.log_evidence, -3, max_stderr=0.01)


def test_a_density_that_ignores_its_support_is_noticed():
    with pytest.warns(ReliabilityWarning, match="must be normalised"):
        adapted(lambda x: -((x - 2) ** 2), (lambda rng: rng.uniform(0, 1), lambda x: 0.0), n=50_000)


def test_running_out_of_time_or_calls_while_adapting_still_gives_draws():
    with pytest.warns(ReliabilityWarning, match="max_seconds"):
        assert len(adapted(lambda x: -x * x, stats.norm(), max_seconds=1e-9).weights)
    assert adapted(lambda x: -x * x / 2, stats.norm(), n=30).n_evals == 30


@pytest.mark.parametrize(
    ("proposal", "message"),
    [([stats.poisson(3), stats.norm()], "whole numbers"), (stats.dirichlet([1, 1, 1]), "simplex")],
)
def test_proposals_that_cannot_adapt(proposal, message):
    with pytest.raises(ValueError, match=message):
        adapted(lambda x: -x @ x, proposal)
