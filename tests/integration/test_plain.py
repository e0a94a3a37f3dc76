import numpy as np
import pandas as pd
import pytest
from checks import assert_estimates
from error_bars import assert_calibrated
from routes import ROUTES
from scipy import stats

import buffon
from buffon import ReliabilityWarning


def integrate(f, bounds, rng=1, **options):
    return buffon.integrate(f, bounds, method="mc", rng=rng, **options)


def expect(h, dist, **options):
    return buffon.expect(h, dist, method="mc", rng=1, **options)


REPEATS = 1000  # independent entries of one array-valued function


@pytest.mark.parametrize("goal", [{"n": 3000}, {"atol": 0.03}], ids=str)
def test_error_bars_cover(goal):
    bounds = [(0, 2), (0, 0.5)] * (REPEATS // 2)
    widths = np.array(bounds)[:, 1]
    assert_calibrated([integrate(lambda x: 9 * (x / widths) ** 2, bounds, **goal)], 3)
    assert_calibrated([expect(np.sqrt, stats.gamma(np.ones(REPEATS)), **goal)], np.sqrt(np.pi) / 2)
    assert_calibrated([buffon.simulate(lambda rng: rng.random(REPEATS) < 0.2, rng=1, **goal)], 0.2)


def test_stopping_at_a_tolerance_does_not_spoil_coverage():
    """With one entry, so that its own error decides when the run ends."""
    estimates = [buffon.simulate(lambda rng: rng.exponential(), rtol=0.005, rng=seed) for seed in range(120)]
    assert all(e.stderr <= 0.005 * e.value and e.n_evals < 1.5 / 0.005**2 for e in estimates)
    assert_calibrated(estimates, 1, notices=2.5)


@pytest.mark.parametrize("route", ROUTES)
def test_each_route(route):
    wrap, options, compiled = ROUTES[route]
    options = {"n": 5001, "args": (3,), **options}
    power = wrap(lambda x, k: x**k)
    estimates = [integrate(power, (0, 2), **options), expect(power, stats.uniform(0, 16 ** (1 / 3)), **options)]
    if "vectorized" not in options:
        estimates.append(buffon.simulate(wrap(lambda rng, k: 1 + rng.poisson(k)), rng=1, **options))
    for estimate in estimates:
        assert (estimate.compiled, estimate.n_evals) == (compiled, 5001)
        assert_estimates(estimate, 4, max_stderr=0.08)


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    ("h", "dist", "truth"),
    [
        (lambda x: x, [stats.norm(1), stats.poisson(2)], [1, 2]),
        (lambda x: x, stats.norm([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        (lambda x: np.outer(x, x), stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]), [[1, 0.5], [0.5, 1]]),
        (lambda s: s["a"] * s["b"], {"a": stats.expon(), "b": [stats.norm(1), stats.norm(2)]}, [1, 2]),
        (lambda x: [x, x > 1], (lambda rng: rng.normal(1), lambda x: -((x - 1) ** 2) / 2), [1, 0.5]),
    ],
)
def test_each_form_of_point(h, dist, truth, compile):
    estimate = expect(h, dist, n=4000, compile=compile)
    assert estimate.value.shape == np.shape(truth)
    assert_estimates(estimate, truth, max_stderr=0.05)


def test_any_spelling_of_bounds_gives_the_same_bits():
    pairs = [(0, 1), (2, 4)]
    spellings = pairs, tuple(pairs), np.float32(pairs), np.array(pairs), pd.DataFrame(pairs)
    (value,) = {integrate(lambda x: x[0] * x[1], bounds, n=10**4).value for bounds in spellings}
    assert value == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize(
    ("bounds", "truth"),
    [
        ((1, 0), -0.3413447461),
        ((-np.inf, np.inf), 1),
        ((1, np.inf), 0.1586552539),
        ((-np.inf, 1), 0.8413447461),
        ((np.inf, 0), -0.5),
        ([(0, 1), (-np.inf, np.inf), (0, -np.inf)], -0.3413447461 / 2),
    ],
)
def test_reversed_and_infinite_bounds(bounds, truth):
    estimate = integrate(lambda x: np.prod(np.exp(-x * x / 2) / np.sqrt(2 * np.pi)), bounds)
    assert_estimates(estimate, truth, max_stderr=1.0001e-3 * abs(estimate.value))


@pytest.mark.parametrize("bounds", [(2, 2), (np.inf, np.inf), [(0, np.inf), (1, 1)]])
def test_equal_bounds(bounds):
    estimate = integrate(np.sum, bounds)
    assert (estimate.value, estimate.stderr, estimate.warnings) == (0, 0, [])


@pytest.mark.parametrize("seed", range(3))
def test_narrow_peak_is_flagged(seed):
    def peak(x):
        return np.prod(np.exp(-(((x - 0.5) / 0.01) ** 2) / 2) / (0.01 * np.sqrt(2 * np.pi)))

    with pytest.warns(ReliabilityWarning, match="A few points .* carry the sum"):
        integrate(peak, [(0, 1)] * 4, n=10**4, rng=seed)


@pytest.mark.parametrize("goal", [{"n": 10**4}, {"n": 10**6}, {"rtol": 0.2, "max_evals": 10**6}], ids=str)
def test_infinite_variance_is_flagged(goal):
    with pytest.warns(ReliabilityWarning, match="infinite variance"):
        integrate(lambda x: x**-0.9, (0, 1), **goal)


@pytest.mark.parametrize("goal", [{"n": 10**4}, {"atol": 0.1, "max_evals": 10**5}], ids=str)
def test_no_hit_is_flagged(goal):
    with pytest.warns(ReliabilityWarning, match="values were equal"):
        assert expect(lambda x: x > 7, stats.norm(), **goal).value == 0


def test_entries_of_any_size():
    estimate = integrate(lambda x: (x, 1e40 * x, 1e-200 * x, 1e200 * x, 0, 1), (0, 1))
    assert estimate.value[4:].tolist() == [0, 1] and not estimate.stderr[4:].any()
    units = np.array([1, 1e40, 1e-200, 1e200])
    assert_estimates(buffon.Estimate(estimate.value[:4] / units, estimate.stderr[:4] / units), 0.5, max_stderr=6e-4)
    np.testing.assert_allclose(estimate.stderr[:4] / units, (12 * estimate.n_evals) ** -0.5, rtol=0.01)


def test_many_indicators():
    estimate = integrate(lambda x: np.floor(200 * x) == np.arange(200), (0, 1), n=10**5)
    assert_estimates(estimate, 0.005, max_stderr=3e-4)


def test_offset_costs_no_accuracy():
    plain, offset = (integrate(lambda x, c: c + x, (0, 1), n=10**6, args=(c,)) for c in (0.0, 1e9))
    assert offset.stderr == pytest.approx(plain.stderr, rel=1e-6)
    assert offset.value - 1e9 == pytest.approx(plain.value, abs=2e-7)


@pytest.mark.parametrize("n", [100, 1024, 1025, 5000])
def test_value_and_error_are_those_of_the_values(n):
    seen = []

    def experiment(rng):
        seen.append(rng.normal(5))
        return seen[-1]

    estimate = buffon.simulate(experiment, n=n, compile=False, rng=1)
    assert estimate.value == pytest.approx(np.mean(seen[-n:]), rel=1e-13)
    assert estimate.stderr == pytest.approx(stats.sem(seen[-n:]), rel=1e-12)


def test_mean_of_zero_ends_by_default():
    assert_estimates(integrate(lambda x: x, (-1, 1)), 0, max_stderr=0.002)


def test_max_evals_ends_the_run_and_says_so():
    with pytest.warns(ReliabilityWarning, match="max_evals=10,000 ended the run"):
        assert integrate(np.sin, (0, 1), rtol=1e-9, max_evals=10**4).n_evals == 10**4


def test_max_seconds_keeps_what_was_done():
    with pytest.warns(ReliabilityWarning, match="max_seconds=0.2 ended the run"):
        estimate = integrate(lambda x: x, (0, 1), n=10**15, max_seconds=0.2)
    assert estimate.stderr == pytest.approx((12 * estimate.n_evals) ** -0.5, rel=0.1)


@pytest.mark.parametrize("compile", [True, False])
def test_nan_shows_the_point(compile):
    with pytest.raises(ValueError, match=r"f gave nan at -0\.\d+.*Return 0 outside"):
        integrate(np.log, (-1, 1), compile=compile)
