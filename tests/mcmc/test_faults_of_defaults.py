"""The densities, starts and targets of test_faults.py, with no method given and with NUTS."""

import math
import traceback

import numpy as np
import pytest
from checks import assert_estimates

import buffon
from buffon import NUTS, ReliabilityWarning

routes = pytest.mark.parametrize("compile", [True, False])


@routes
def test_nan_is_rejected_counted_and_reported(compile):
    with pytest.warns(ReliabilityWarning, match=r"NaN at [\d,]+ proposed points"):
        fit = buffon.sample(lambda x: np.log(x) - x, 1, compile=compile, rng=1)
    assert_estimates(fit.expect(lambda x: np.array([x, (x - 2) ** 2])), [2, 2], max_stderr=0.1)


@routes
def test_infinite_density_shows_the_point(compile):
    with pytest.raises(ValueError, match=r"logp is \+inf at [2-9]\."):
        buffon.sample(lambda x: np.where(x > 2, np.inf, -x * x / 2), 0, compile=compile, rng=1)


@routes
def test_start_outside_the_support_is_refused(compile):
    with pytest.raises(ValueError, match=r"-inf at the start -50.*give an init"):
        buffon.sample(lambda x: np.where(x > 0, -x, -np.inf), -50, compile=compile)


@routes
def test_density_may_overwrite_its_argument_and_the_start_may_be_an_integer(compile):
    def logp(x):
        x -= 3
        return -0.5 * (x @ x)

    init = np.zeros(2)
    fit, from_integers = (buffon.sample(logp, x, compile=compile, ess=1000, rng=1) for x in (init, [0, 0]))
    assert_estimates(fit.expect(), 3, max_stderr=0.05)
    np.testing.assert_array_equal(from_integers.draws, fit.draws)
    assert not init.any()


@pytest.mark.parametrize("compile", ["auto", False])
@pytest.mark.parametrize(
    ("logp", "message"),
    [(lambda x: -x * x, "one number"), (lambda x: None, "returned None"), (lambda x: 1j * x[0], "complex")],
)
def test_bad_result_names_the_cause(logp, message, compile):
    with pytest.raises((TypeError, ValueError), match=message):
        buffon.sample(logp, [1, 2], compile=compile)


@routes
def test_math_log_raises_once_a_chain_leaves_its_domain(compile):
    def fragile(x):
        return math.log(x) - x

    with pytest.raises(ValueError, match=r"math domain error|expected a positive input") as caught:
        buffon.sample(fragile, 5, compile=compile, rng=1)
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"
    assert "logp at -" in caught.value.__notes__[0]


def with_cholesky(x):
    """The factorisation fails 30 standard deviations out."""
    factor = np.linalg.cholesky(np.array([[1, x[0]], [x[0], 1]]))
    return -450 * factor[1, 0] ** 2 - x[1] ** 2 / 2


@routes
@pytest.mark.parametrize(
    ("logp", "init", "unit"),
    [
        (with_cholesky, [0.9, 1e3], lambda x: 900 * x[0] ** 2),
        (lambda x: 500 * x - math.exp(x), -3000, lambda x: np.exp(x) / 500),
    ],
    ids=["Cholesky", "overflow"],
)
def test_wild_steps_in_warm_up_do_not_end_the_run(logp, init, unit, compile):
    assert_estimates(buffon.sample(logp, init, compile=compile, rng=1).expect(unit), 1, max_stderr=0.04)


@pytest.mark.parametrize(
    ("logp", "options"),
    [
        (lambda x: np.minimum(x, 0), {}),
        (lambda x: np.minimum(x, 0), {"compile": False, "max_evals": 10**5}),
        (lambda x: np.exp(-x * x / 2), {"max_evals": 10**6}),
    ],
    ids=["flat", "flat in Python", "not a log"],
)
def test_improper_target_ends_and_says_so_first(logp, options):
    with pytest.warns(ReliabilityWarning):
        fit = buffon.sample(logp, 0, rng=1, **options)
    assert "looks improper" in fit.warnings[0] and "in place of its log" in fit.warnings[0]


@routes
def test_scales_far_apart(compile):
    sd = np.array([1e-12, 1e12])
    fit = buffon.sample(lambda x: -np.sum((x / sd) ** 2) / 2, [1, 1], compile=compile, rng=1)
    assert_estimates(fit.expect(lambda x: (x / sd) ** 2), 1, max_stderr=0.04)


@pytest.mark.parametrize(
    ("method", "thin"), [("auto", 2), (buffon.DifferentialEvolution(), 2)], ids=["auto", "evolution"]
)
def test_strong_correlation_leaves_no_bias_of_four_in_a_thousand(method, thin):
    def logp(x):
        return -(x[0] ** 2 - 1.98 * x[0] * x[1] + x[1] ** 2) / (2 * (1 - 0.99**2))

    fit = buffon.sample(logp, [0, 0], method=method, draws=300_000, thin=thin, rng=1)
    assert_estimates(fit.expect(lambda x: x * x), 1, max_stderr=0.004 / 4.5)


def test_nuts_sees_turns_across_the_joins_of_subtrees():
    fit = buffon.sample(lambda x: -x @ x / 2, np.zeros(200), method=NUTS(0.1, "unit"), draws=200, rng=1)
    assert fit.stats["n_steps"].max() <= 64
    assert_estimates(fit.expect(lambda x: np.mean(x * x)), 1, max_stderr=0.005)


def test_nuts_renews_its_density_after_another_block_moves():
    fit = buffon.gibbs(
        {"x": lambda s, rng: rng.normal(0.9 * s["y"], 0.19**0.5), "y": NUTS()},
        {"x": 0, "y": 0},
        logp=lambda s: -(s["x"] ** 2 - 1.8 * s["x"] * s["y"] + s["y"] ** 2) / 0.38,
        draws=20_000,
        rng=1,
    )
    assert_estimates(fit.expect(lambda s: s["y"] * np.array([s["x"], s["y"]])), [0.9, 1], max_stderr=0.01)


@pytest.mark.parametrize(("rows", "noise"), [(46, 270.0), (1000, 19_000.0)])
def test_regression_started_with_a_noise_scale_that_is_far_too_small(rows, noise):
    """One leap down the steep side of the scale would carry it past 1e100, and the coefficients with it."""
    generator = np.random.default_rng(0)
    design = np.column_stack([np.ones(rows), generator.normal(67, 4, rows)])
    y = design @ [-3 * noise, noise / 15] + generator.normal(0, noise, rows)

    def logp(p):
        residuals = (y - design @ p["b"]) / p["sigma"]
        return -rows * np.log(p["sigma"]) - residuals @ residuals / 2

    best, (squares,) = np.linalg.lstsq(design, y, rcond=None)[:2]
    sds = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * squares / (rows - 5))
    for rng in range(4):
        fit = buffon.sample(logp, {"b": [0, 0], "sigma": 1}, bounds={"sigma": (0, None)}, rng=rng)
        assert_estimates(fit.expect(lambda p: ((p["b"] - best) / sds) ** 2), [1, 1], max_stderr=0.1)
