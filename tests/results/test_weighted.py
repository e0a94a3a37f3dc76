import math
import pickle

import numpy as np
import pytest
from checks import assert_estimates
from exact_draws import assert_covers, normal_by_importance
from scipy import stats

from buffon.diagnostics.verdict import ReliabilityWarning
from buffon.results.weighted import Weighted


@pytest.fixture(scope="module")
def result():
    return Weighted(*normal_by_importance(20_000, shift=1), log_density=lambda x: -x * x / 2)


def test_error_bars_cover_where_unweighted_ones_do_not():
    runs = [Weighted(*normal_by_importance(2000, 6, 2, rng=seed)) for seed in range(400)]
    assert_covers(np.transpose([run.expect().interval() for run in runs]), 0)
    assert_covers(np.transpose([run.evidence.interval() for run in runs]), math.sqrt(2 * math.pi))
    assert_covers(np.transpose([run.log_evidence.interval() for run in runs]), math.log(2 * math.pi) / 2)
    with pytest.raises(AssertionError):
        assert_covers([run.expect().value for run in runs] + np.array([[-1.96], [1.96]]) / 2000**0.5, 0)


def test_weights_in_log_space():
    result = Weighted(np.arange(3), [-1000, -1001, -1002])
    assert result.weights == pytest.approx([0.665241, 0.244728, 0.090031], abs=1e-6)
    assert result.log_evidence.value == pytest.approx(-1000 - math.log(3 * 0.665241))


def test_expect_and_map(result):
    assert_estimates(result.expect(lambda x: [x, x * x], compile=True), [0, 1], max_stderr=0.015)
    assert result.map(lambda x: x * x).expect().value == result.expect(lambda x: x * x).value
    assert f"{result.expect(lambda x: 0.1)}" == "0.1 ± 0"


def test_points_of_zero_weight_never_reach_h():
    x = np.random.default_rng(0).normal(size=10_000)
    result = Weighted(np.where(x < -2, np.nan, x), np.where(x > 1, 0, -np.inf))
    assert_estimates(result.expect(), 1.525135, max_stderr=0.02)
    assert_estimates(result.log_evidence, -1.841022, max_stderr=0.03)
    for compile in (True, False):
        assert result.expect(lambda x: math.log(x - 1), compile=compile).value < 0
    assert np.isfinite(result.map(lambda x: math.log(x - 1)).samples).all()
    assert "nan" not in repr(result)


def test_a_heavy_tailed_product_is_flagged():
    result = Weighted(np.random.default_rng(0).standard_cauchy(10_000), np.zeros(10_000))
    with pytest.warns(ReliabilityWarning, match="heavy-tailed"):
        result.expect()


def test_bad_weights_warn_once_and_are_inherited():
    with pytest.warns(ReliabilityWarning, match="few points"):
        result = Weighted(np.arange(200.0), np.append(np.zeros(199), 30))
    assert result.expect().warnings == result.log_evidence.warnings == result.warnings


def test_resample_follows_the_target(result):
    assert stats.kstest(result.resample(1000, rng=0), "norm").pvalue > 1e-3
    assert stats.kstest(result.samples[:1000], "norm").pvalue < 1e-3


def test_summary_is_weighted(result):
    large = Weighted(*normal_by_importance(200_000, shift=1))
    for summary in (result.summary(), large.summary(exact=False)):
        row = summary["x"]
        assert [row[key] for key in ("mean", "sd", "q5", "q95")] == pytest.approx([0, 1, -1.645, 1.645], abs=0.06)
    assert "subset" in repr(large.summary(exact=False))
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_to_arviz_resamples_every_group_alike(result):
    tree = result.to_arviz(log_likelihood=result.map(lambda x: -x))
    assert tree.posterior["x"].shape == (1, round(result.ess))
    assert abs(tree.posterior["x"].mean()) < 0.05
    np.testing.assert_array_equal(tree.log_likelihood["y"], -tree.posterior["x"])
