import itertools

import numpy as np
import pytest
from draws import assert_follows, assert_frequencies
from scipy import stats

from buffon.random.resampling import SCHEMES, normalised, resample

every_method = pytest.mark.parametrize("method", SCHEMES)


def test_very_negative_log_weights():
    weights = normalised([-1000, -1001, -1002])
    np.testing.assert_allclose(weights, [0.665241, 0.244728, 0.090031], atol=5e-7)
    assert 1 / np.sum(weights**2) == pytest.approx(1.958699, abs=5e-7)
    assert normalised([1e308, -1e308, -np.inf]).tolist() == [1, 0, 0]


@every_method
def test_mean_counts_and_random_order(method):
    weights, rng = np.array([0.5, 0.3, 0.15, 0.05]), np.random.default_rng(1)
    draws = np.array([resample(weights, method=method, rng=rng) for _ in range(6000)])
    counts = np.sum(draws[..., None] == np.arange(4), axis=1)
    assert np.all(np.abs(counts.mean(0) - [2, 1.2, 0.6, 0.2]) <= 4.5 * counts.std(0) / 6000**0.5)
    for position in draws.T:
        assert_frequencies(position, {(k,): weight for k, weight in enumerate(weights)})


def test_multinomial_draws_are_independent():
    p, rng = [0.5, 0.3, 0.2], np.random.default_rng(2)
    chances = {(i, j): p[i] * p[j] for i, j in itertools.product(range(3), repeat=2)}
    assert_frequencies([resample(p, 2, method="multinomial", rng=rng) for _ in range(4000)], chances)
    with pytest.raises(AssertionError):
        assert_frequencies([resample(p, 2, method="systematic", rng=rng) for _ in range(1000)], chances)
    exact = stats.binom(2000, 0.4)
    assert_follows(resample(exact.logpmf(np.arange(2001)), 10**5, log=True, method="multinomial", rng=rng), exact)


@pytest.mark.parametrize(("method", "low", "high"), [("systematic", 1, 1), ("stratified", 2, 2), ("residual", 1, 99)])
def test_counts_stay_near_their_shares(method, low, high):
    rng = np.random.default_rng(3)
    for count, n in itertools.product([1, 7, 1000], [1, 10, 5000]):
        weights = rng.exponential(size=count) ** 3
        excess = (
            np.bincount(resample(weights, n, method=method, rng=rng), minlength=count) - n * weights / weights.sum()
        )
        assert -low < excess.min() <= excess.max() < high
    assert sorted(resample([0.1] * 49, method=method, rng=rng)) == list(range(49))


class Extreme:
    """A generator whose uniforms are all `offset`, and whose sorted points crowd the same end."""

    def __init__(self, offset):
        self.offset = offset

    def random(self, size=()):
        return np.full(size, self.offset)

    def standard_exponential(self, size):
        return np.eye(size)[0 if self.offset else -1]


@every_method
@pytest.mark.parametrize("offset", [0.0, 1 - 2.0**-53])
def test_no_index_has_weight_zero_at_extreme_offsets(method, offset):
    for weights, n in itertools.product([[0.1] * 10, [0.1] * 10 + [0] * 3, [0, 0, 0.3, 0, 0.7, 0]], [1, 7, 10, 999]):
        indices = SCHEMES[method](np.array(weights), n, Extreme(offset))
        assert len(indices) == n
        assert np.all(np.array(weights)[indices] > 0)


@every_method
def test_every_form_of_weights_gives_the_same_indices_and_is_left_alone(method):
    pandas = pytest.importorskip("pandas")
    base = np.array([1.0, 0, 4, 2])
    expected = resample(base, 50, method=method, rng=4)
    forms = [base, [1, 0, 4, 2], base.astype(np.float32), base.astype(">f8"), np.repeat(base, 2)[::2]]
    for weights in *forms, base * 2.0**1021 * 1.75, base * 5e-324, pandas.Series(base, index=[9, 8, 7, 6]):
        before = np.array(weights)
        np.testing.assert_array_equal(resample(weights, 5e1, method=method, rng=4), expected)
        np.testing.assert_array_equal(weights, before)
    assert expected.dtype == resample(base, 0, method=method).dtype == np.int64


@pytest.mark.parametrize(
    ("weights", "options", "error", "message"),
    [
        ([-np.inf] * 2, {"log": True}, ValueError, "all -inf"),
        ([0, np.nan], {"log": True}, ValueError, "nan at index 1"),
        ([np.inf, 0], {"log": True}, ValueError, "inf at index 0"),
        ([1, -1], {}, ValueError, "-1.0 at index 1. For log weights"),
        ([1, np.nan], {}, ValueError, "nan at index 1"),
        ([0, 0], {}, ValueError, "all 0"),
        ([], {}, ValueError, "at least one"),
        ([[1, 2]], {}, ValueError, r"shape \(1, 2\)"),
        ([1j], {}, TypeError, "real numbers"),
        ([1], {"n": 2.5}, ValueError, "n must be"),
        ([1], {"n": -1}, ValueError, "n must be"),
        ([1], {"n": "2"}, TypeError, "n must be"),
        ([1], {"method": "best"}, ValueError, "method must be one of"),
        ([1], {"rng": "a"}, TypeError, "rng must be"),
    ],
)
def test_bad_arguments(weights, options, error, message):
    with pytest.raises(error, match=message):
        resample(weights, **options)
