"""Sobol points, vegas+ and the choice between them."""

import math

import numpy as np
import pytest
from checks import assert_estimates
from scipy import stats

import buffon
from buffon.compiler.program import Program
from buffon.integration import replicates
from buffon.runtime.python_route import PythonRoute

LINE, UNIT = (-np.inf, np.inf), (0, 1)
METHODS = ["auto", "qmc", "vegas"]


def bell(x, centre, width):
    return np.exp(-0.5 * np.sum(((x - centre) / width) ** 2)) / (width * math.sqrt(2 * math.pi)) ** np.size(x)


def in_cube(centre, width, **options):
    return buffon.integrate(bell, [UNIT] * 4, args=(centre, width), **{"rng": 1} | options)


def power(x, exponent):
    return x**exponent


def flagged(message):
    return pytest.warns(buffon.ReliabilityWarning, match=message)


@pytest.mark.parametrize("method", METHODS)
def test_meets_a_tolerance_with_the_same_bits_on_any_threads(method, monkeypatch):
    monkeypatch.setattr(replicates, "_WORTH_A_THREAD", 0)
    first, second = (in_cube(0.5, 0.08, method=method, threads=k, compile=True) for k in (1, 3))
    assert_estimates(first, 1, max_stderr=1.01e-3)
    assert (first.value, first.stderr, first.n_evals) == (second.value, second.stderr, second.n_evals)


@pytest.mark.parametrize("method", METHODS)
def test_how_a_run_is_cut_into_calls_changes_nothing(method, monkeypatch):
    whole = in_cube(0.5, 0.1, method=method, n=10**5)
    monkeypatch.setattr("buffon.runtime.run._CALL_SECONDS", 0)
    monkeypatch.setattr(replicates, "_BRIEF_CALL", 0)
    assert in_cube(0.5, 0.1, method=method, n=10**5).value == whole.value


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [2, 17, 100, 1000, 5000, 30_001])
def test_makes_at_most_and_about_n_calls_in_large_batches(method, n):
    batches = []

    def f(x):
        batches.append(len(x))
        return np.exp(-30 * np.sum((x - 0.5) ** 2, axis=1))

    estimate = buffon.integrate(f, [UNIT] * 2, n=n, method=method, rng=1, compile=False, vectorized=True)
    assert 0.94 * n <= estimate.n_evals == sum(batches[1:]) <= n  # the first call finds the shape of a value
    assert np.mean(batches[1:]) >= min(n / 8, 500)
    assert abs(estimate.value - 0.104697) < stats.t.isf(1e-5, estimate.dof) * estimate.stderr + 1e-6


def test_auto_maps_a_peak_and_leaves_a_smooth_function_alone():
    peak = in_cube(0.5, 0.01)
    smooth = buffon.integrate(lambda x: np.cos(2 * x.sum()), [UNIT] * 4, rtol=1e-6, rng=1)
    assert_estimates(peak, 1, max_stderr=1.01e-3)
    assert "map" in peak.method and peak.n_evals < 10**6
    assert_estimates(smooth, math.cos(4) * math.sin(1) ** 4, max_stderr=3.3e-7)
    assert smooth.method == "Sobol points" and "no map did better" in smooth.notes[0]


def test_stratification_gains_on_a_diagonal_ridge_where_a_map_cannot():
    def ridge(x):
        return np.exp(-(((x[0] - x[1]) / 0.02) ** 2))

    vegas, plain = (buffon.integrate(ridge, [UNIT] * 2, n=10**6, method=m, rng=1) for m in ("vegas", "mc"))
    assert_estimates(vegas, 0.02 * math.sqrt(math.pi) - 0.02**2, max_stderr=plain.stderr / 5)


def test_a_large_run_of_vegas_wastes_little_on_the_tails_of_a_peak():
    # With 128 bins, the two at the ends of each axis would leave an error of 1.4e-4.
    assert_estimates(in_cube(0.5, 0.05, method="vegas", n=3 * 10**6), 1, max_stderr=9e-5)


def test_a_thousand_dimensions():
    estimate = buffon.integrate(lambda x: np.sum(x * x), [UNIT] * 1200, n=2**14, method="qmc", rng=1, compile=True)
    assert_estimates(estimate, 400, max_stderr=0.002)  # plain sampling has 0.08


@pytest.mark.parametrize(
    ("centre", "width", "bounds"),
    [(1e4, 1.0, LINE), (0.0, 1e-7, LINE), (3.0, 1e8, LINE), (1e5, 10.0, (5, np.inf)), (-50.0, 0.1, (-np.inf, 2))],
)
def test_finds_peaks_of_any_place_and_width(centre, width, bounds):
    assert_estimates(buffon.integrate(bell, bounds, args=(centre, width), rng=1), 1, max_stderr=1.01e-3)


def test_two_humps_over_the_whole_line():
    def p(x):
        return 0.3 * np.exp(-((x - 3) ** 2) / 10) + 0.7 * np.exp(-((x - 10) ** 2) / 3)

    estimate = buffon.integrate(p, LINE, rtol=1e-5, rng=1)
    assert_estimates(estimate, 3.8304835, max_stderr=3.9e-5)
    assert estimate.n_evals < 10**6


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
@pytest.mark.parametrize("exponent", [-0.3, -0.5, -0.7, -0.9])
def test_a_singularity_is_right_or_flagged(exponent):
    estimate = buffon.integrate(power, UNIT, args=(exponent,), rng=1, max_evals=10**7)
    if exponent > -0.9 or not estimate.warnings:
        assert not estimate.warnings
        assert_estimates(estimate, 1 / (1 + exponent), max_stderr=1.01e-3 / (1 + exponent))


@pytest.mark.parametrize("method", ["auto", "qmc"])
@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_a_divergent_integral_is_flagged(method):
    assert buffon.integrate(power, UNIT, args=(-1.0,), method=method, rng=1, max_evals=10**6).warnings


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_a_singularity_that_floats_cannot_reach_is_flagged():
    estimate = buffon.integrate(lambda x: (1 - x) ** -0.9, UNIT, rng=1, max_evals=10**6)
    assert any("floats cannot tell" in warning for warning in estimate.warnings)


@pytest.mark.parametrize("exponent", [-0.5, -0.7])
def test_a_singularity_between_the_bounds_is_flagged(exponent):
    with pytest.warns(buffon.ReliabilityWarning) as caught:
        buffon.integrate(lambda x: abs(x - 0.3) ** exponent, UNIT, n=10**5, rng=1)
    assert any("between its bounds" in str(warning.message) for warning in caught)


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_a_missed_peak_no_hits_and_a_spent_budget_are_flagged():
    assert "few points" in in_cube(0.5, 0.01, method="qmc", n=10**4).warnings[0]
    assert "were equal" in in_cube(5.0, 0.01, max_evals=10**5).warnings[0]
    spent = in_cube(0.5, 0.1, rtol=1e-12, max_evals=10**5)
    assert "max_evals=100,000" in spent.warnings[0] and spent.n_evals <= 10**5
    assert "max_seconds" in in_cube(0.5, 0.1, rtol=1e-12, max_seconds=1e-6).warnings[-1]


@pytest.mark.parametrize("method", METHODS)
def test_a_value_that_is_not_finite_is_shown_with_its_point(method):
    with pytest.raises(ValueError, match=r"f gave nan at -0\.\d"):
        buffon.integrate(power, (-1, 1), args=(0.5,), method=method)


def test_offsets_scales_and_bins():
    entries = buffon.integrate(lambda x: np.array([x, 1e40 * x, 0, 1]), UNIT, rng=1)
    assert_estimates(entries, [0.5, 5e39, 0, 1], max_stderr=np.array([1e-4, 1e36, 1e-300, 1e-300]))
    bins = buffon.integrate(lambda x: np.floor(200 * x) == np.arange(200), UNIT, rng=1)
    assert_estimates(bins, 0.005, max_stderr=5.1e-6)
    plain, offset = (buffon.integrate(lambda x, c: c + x * x, UNIT, args=(c,), rng=1) for c in (0.0, 1e9))
    assert offset.stderr == pytest.approx(plain.stderr, rel=0.1)


def test_bounds_reversed_equal_and_beyond_the_sequence():
    assert_estimates(buffon.integrate(power, (2, 0), args=(2.0,), rng=1), -8 / 3, max_stderr=3e-3)
    assert buffon.integrate(power, (1, 1), args=(2.0,)).value == 0
    with pytest.raises(ValueError, match="up to 68,719,476,736 points"):
        buffon.integrate(power, UNIT, args=(2.0,), method="qmc", n=10**11)


def test_an_integral_of_zero_ends_at_once():
    estimate = buffon.integrate(power, (-1, 1), args=(3.0,), rng=1)
    assert_estimates(estimate, 0, max_stderr=1e-3)
    assert estimate.n_evals < 10**5


def test_new_args_and_bounds_are_used_without_tracing_the_algorithm_again(monkeypatch):
    def integral(data, end):
        return buffon.integrate(lambda x, data: np.sum(data * x), (0, end), args=(data,), rng=1, compile=True)

    integral(np.array([1.0, 2.0]), 2.0)
    monkeypatch.setattr("buffon.compiler.backend.machine.lower", None)
    traced, trace = [], Program.__init__
    monkeypatch.setattr(Program, "__init__", lambda self, f, *rest: traced.append(f) or trace(self, f, *rest))
    assert_estimates(integral(np.array([5.0, 3.0]), 3.0), 36, max_stderr=0.01)
    assert not traced


@pytest.mark.parametrize("bounds", [UNIT, (0, np.inf)])
def test_values_that_python_does_not_give_are_noticed(bounds, monkeypatch):
    replay = PythonRoute.replay
    monkeypatch.setattr(PythonRoute, "replay", lambda *args: [1.001 * value for value in replay(*args)])
    with pytest.raises(ValueError, match="Python gave"):
        buffon.integrate(lambda x: np.exp(-x), bounds, rng=1, compile=True)


def test_a_reused_program_calls_todays_python_function():
    for scale in (1.0, 3.0):
        estimate = buffon.integrate(lambda x, scale=scale: scale * x, UNIT, rng=1, compile=False)
        assert_estimates(estimate, scale / 2, max_stderr=2e-3)


def test_a_reused_program_gives_todays_constant():
    assert [buffon.integrate(lambda x, c: c, (0, 2), args=(c,)).value for c in (1.5, 4.0)] == [3, 8]


def assert_covers(estimates, truths):
    """At 95%, 240 intervals cover under 90% about once in 1,000 times."""
    covered = [np.less_equal(*np.abs([e.value - t, e.interval()[1] - e.value])) for e, t in zip(estimates, truths)]
    assert np.mean(covered) > 0.9


def singular_and_stepped_runs():
    rng, runs = np.random.default_rng(1), []
    for step, exponent in zip(rng.uniform(0.2, 1, 240), np.tile([-0.4, 0, 1], 80)):
        estimate = buffon.integrate(
            lambda x, step, exponent: (x < step) * x**exponent, UNIT, args=(step, exponent), rng=rng, threads=1
        )
        runs.append((estimate, step ** (1 + exponent) / (1 + exponent)))
    return zip(*runs)


def test_default_intervals_cover():
    assert_covers(*singular_and_stepped_runs())


def test_the_coverage_check_notices_errors_that_are_too_small(monkeypatch):
    def halved(*args, check=replicates.check_replicates):
        found = check(*args)
        return found._replace(stderr=found.stderr / 2)

    monkeypatch.setattr(replicates, "check_replicates", halved)
    with pytest.raises(AssertionError):
        assert_covers(*singular_and_stepped_runs())
