"""Quantile maps, and what a function may return: complex numbers, logs, controls and antithetic pairs."""

import cmath
import math

import numpy as np
import pytest
from checks import assert_estimates
from scipy import stats

import buffon

COV = np.array([[2.0, 0.6], [0.6, 1.0]])


def test_quantile_maps_of_lists_dicts_and_multivariate_normals():
    listed = [stats.norm(1, 2), stats.expon(scale=3), stats.norm(-1), stats.weibull_min(2), stats.randint(1, 7)]
    dist = {"listed": listed, "pair": stats.multivariate_normal([1, 2], COV), "coin": stats.bernoulli(0.3)}

    def h(x):
        return np.concatenate([x["listed"], np.array([x["pair"][0] * x["pair"][1], x["coin"]])])

    estimate = buffon.expect(h, dist, n=2**16, method="qmc", rng=1, compile=True)
    assert_estimates(estimate, [*(part.mean() for part in listed), 2.6, 0.3], max_stderr=2e-3)


def test_a_distribution_without_quantiles_is_sampled_plainly_or_refused():
    estimate = buffon.expect(lambda x: x, stats.gamma(3), n=10**4, rng=1)
    assert estimate.method == "plain Monte Carlo"
    for options in ({"method": "qmc"}, {"method": "vegas"}, {"antithetic": True}):
        with pytest.raises(ValueError, match="needs the quantiles of dist"):
            buffon.expect(lambda x: x, stats.gamma(3), **options)


@pytest.mark.parametrize("method", ["auto", "mc"])
def test_complex_values_even_if_the_first_is_real(method):
    estimate = buffon.integrate(lambda x: cmath.exp(1j * x) if x < 0.5 else 0, (0, 1), n=4096, method=method, rng=1)
    truth = (cmath.exp(0.5j) - 1) / 1j
    assert_estimates(estimate, truth, max_stderr=0.01)
    low, high = estimate.interval(0.9999)
    assert low.imag < truth.imag < high.imag and "j) ±" in repr(estimate)


def test_complex_arrays_meet_the_tolerance_in_modulus():
    estimate = buffon.integrate(lambda x: np.exp(1j * x * np.array([1, 3])), (0, np.pi), rng=1)
    assert_estimates(estimate, [2j, 2j / 3], max_stderr=1.01e-3 * np.array([2, 2 / 3]))


@pytest.mark.parametrize(("method", "sharpness"), [("auto", 1e6), ("vegas", 1e4), ("qmc", 100.0), ("mc", 100.0)])
def test_logs_of_integrands_that_underflow(method, sharpness):
    def log_f(x, sharpness):
        return -1e4 - sharpness * np.sum((x - 1) ** 2)

    estimate = buffon.integrate(log_f, [(0, 3)] * 2, args=(sharpness,), log=True, method=method, rtol=0.01, rng=1)
    assert_estimates(estimate, -1e4 + math.log(math.pi / sharpness), max_stderr=0.0101)


@pytest.mark.parametrize(("method", "rtol"), [("mc", 0.2), ("qmc", 0.05)])
def test_covariance_between_entries(method, rtol):
    def h(x):
        return np.array([x[0], x[1], 2 * x[0]])

    dist = stats.multivariate_normal([1, 1], COV)
    estimate = buffon.expect(h, dist, n=2**14, method=method, covariance=True, rng=1)
    np.testing.assert_allclose(np.diag(estimate.covariance), estimate.stderr**2)
    assert estimate.covariance[0, 2] == pytest.approx(2 * estimate.covariance[0, 0], rel=rtol)
    if method == "mc":
        np.testing.assert_allclose(estimate.covariance[:2, :2] * 2**14, COV, rtol=rtol)


@pytest.mark.parametrize("compile", [True, False])
def test_antithetic_experiments(compile):
    def f(rng):
        return rng.random() + rng.integers(3, 9) + rng.normal(1, 2) + 0.1 * rng.exponential(2) + 0.01 * rng.poisson(3)

    estimate = buffon.simulate(f, n=4000, antithetic=True, rng=1, compile=compile)
    assert_estimates(estimate, 7.23, max_stderr=0.003)  # single experiments have 0.04
    assert estimate.n_evals == 4000


@pytest.mark.parametrize("method", ["mc", "qmc"])
def test_antithetic_draws_and_controls(method):
    options = {"n": 2**15, "rng": 1, "method": method}
    pairs = buffon.expect(lambda x: np.exp(x), stats.uniform(), antithetic=True, **options)
    assert_estimates(pairs, math.e - 1, max_stderr=6e-4)  # plain sampling has 2.7e-3
    controlled = buffon.expect(
        lambda x: (np.exp(x), x, x * x), stats.uniform(), control_means=[1 / 2, 1 / 3], **options
    )
    assert_estimates(controlled, math.e - 1, max_stderr=4e-5)
    assert pairs.n_evals == 2**15 >= controlled.n_evals


def test_a_wrong_control_mean_is_flagged():
    def controlled(mean):
        return buffon.expect(lambda x: (np.exp(x), x), stats.uniform(), control_means=[mean], rng=1)

    assert not controlled(0.5).warnings
    with pytest.warns(buffon.ReliabilityWarning, match=r"control_means\[0\] is 0.6"):
        controlled(0.6)


def test_controls_in_a_simulation():
    def f(rng):
        x = rng.gamma(3.0)
        return x + 0.01 * rng.normal(), x

    assert_estimates(buffon.simulate(f, control_means=3, n=10**4, rng=1), 3, max_stderr=1.2e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"control_means": [0, 1]}, "must return 3 numbers"),
        ({"control_means": np.nan}, "control_means must be a finite number"),
        ({"control_means": 0, "log": True}, "not both"),
        ({"antithetic": "yes"}, "antithetic must be one of"),
        ({"antithetic": True, "n": 3}, "at least 4 calls"),
    ],
)
def test_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        buffon.expect(lambda x: (x, x), stats.norm(), **options)
