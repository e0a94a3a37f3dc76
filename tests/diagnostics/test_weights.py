import numpy as np
import pytest
from exact_draws import normal_by_importance

from buffon.diagnostics import pareto_k
from buffon.diagnostics.weights import check_weights


@pytest.mark.parametrize("shape", [0.3, 0.6, 1.0])
def test_pareto_k_recovers_the_shape(shape):
    found = pareto_k(shape * np.random.default_rng(0).exponential(size=(2, 50_000, 10)))
    assert found.shape == (10,)
    assert found.mean() == pytest.approx(shape, abs=4.5 * (1 + shape) / np.sqrt(10 * 3 * 1e5**0.5))


def test_ess_in_log_space():
    check = check_weights(np.array([-1000.0, -1001, -1002]))
    assert (check.ess, check.warnings) == (pytest.approx(1.958699), [])


def test_equal_weights():
    check = check_weights(np.full(200, -3.0))
    assert (check.ess, check.pareto_k, check.warnings) == (200, -np.inf, [])


HEALTHY = {
    "bounded": lambda u, seed: np.log(u),
    "two-valued": lambda u, seed: np.where(u < 0.02, 1.0, 0),
    "rounding": lambda u, seed: (1 / u + 0.1) - 1 / u,
    "mostly zero": lambda u, seed: np.where(u < 0.02, 0, -np.inf),
    "narrow target": lambda u, seed: normal_by_importance(len(u), 80, rng=seed)[1],
    "wide proposal": lambda u, seed: normal_by_importance(len(u) // 50, 1.5, rng=seed)[1],
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_no_false_alarm(kind):
    for seed in range(50):
        assert check_weights(HEALTHY[kind](np.random.default_rng(seed).random(10_000), seed)).warnings == []


def test_one_huge_weight():
    for rest in (np.zeros(199), np.random.default_rng(0).normal(size=199)):
        assert "few points" in check_weights(np.append(rest, 30)).warnings[0]
    assert pareto_k(np.append(np.zeros(199), 30)) > 0.7


def test_one_point_is_too_few():
    assert check_weights(np.zeros(1)).warnings


def test_heavy_tails():
    for seed in range(20):
        assert check_weights(0.95 * np.random.default_rng(seed).exponential(size=100_000)).warnings


@pytest.mark.parametrize(
    ("log_weights", "message"),
    [
        ([-np.inf] * 3, "every weight is 0"),
        ([0, np.nan], "entry 1 is nan"),
        ([np.inf, 0], "entry 0 is inf"),
        ([], "shape"),
    ],
)
def test_bad_weights(log_weights, message):
    with pytest.raises(ValueError, match=message):
        pareto_k(log_weights)
