"""Densities, starts and targets on which samplers are known to go wrong."""

import math
import time
import traceback

import numpy as np
import pytest
from checks import assert_estimates
from scipy import stats

import buffon
from buffon import RandomWalk, ReliabilityWarning, Slice

kernels = pytest.mark.parametrize("kernel", [RandomWalk(), Slice()], ids=repr)
routes = pytest.mark.parametrize("compile", [True, False])


@kernels
@routes
def test_nan_is_rejected_counted_and_reported(kernel, compile):
    with pytest.warns(ReliabilityWarning, match=r"NaN at [\d,]+ proposed points"):
        fit = buffon.sample(lambda x: np.log(x) - x, 1, method=kernel, compile=compile, rng=1)
    assert fit.draws.min() > 0
    assert_estimates(fit.expect(lambda x: np.array([x, (x - 2) ** 2])), [2, 2], max_stderr=0.1)


@routes
@pytest.mark.parametrize("kernel", [RandomWalk(), RandomWalk(0.2), Slice()], ids=repr)
def test_infinite_density_shows_the_point(kernel, compile):
    with pytest.raises(ValueError, match=r"logp is \+inf at [2-9]\."):
        buffon.sample(lambda x: np.where(x > 2, np.inf, -x * x / 2), 0, method=kernel, compile=compile, rng=1)


@routes
def test_start_outside_the_support_is_refused(compile):
    with pytest.raises(ValueError, match=r"-inf at the start -50.*give an init"):
        buffon.sample(lambda x: np.where(x > 0, -x, -np.inf), -50, method=RandomWalk(), compile=compile)


@kernels
def test_jitter_keeps_to_the_support(kernel):
    fit = buffon.sample(lambda x: np.where(x > 0, -x, -np.inf), 1e-300, method=kernel, rng=1)
    assert_estimates(fit.expect(), 1, max_stderr=0.03)


@kernels
def test_jitter_gives_up_when_only_the_start_is_valid(kernel):
    with pytest.warns(ReliabilityWarning, match="stuck"):
        fit = buffon.sample(lambda x: np.where(x == 1, 0, -np.inf), 1.0, method=kernel, draws=100, rng=1)
    assert np.all(fit.draws == 1)


@kernels
def test_integer_start_gives_the_draws_of_a_float(kernel):
    def run(init):
        return buffon.sample(lambda x: -50 * (x[0] - 0.5) ** 2, init, method=kernel, rng=1)

    fit = run(np.array([0]))
    np.testing.assert_array_equal(fit.draws, run([0.0]).draws)
    assert_estimates(fit.expect(), 0.5, max_stderr=0.003)


@routes
def test_density_may_overwrite_its_argument(compile):
    def logp(x):
        x -= 3
        return -0.5 * (x @ x)

    init = np.zeros(2)
    fit = buffon.sample(logp, init, method=RandomWalk(), compile=compile, ess=1000, rng=1)
    assert_estimates(fit.expect(), 3, max_stderr=0.05)
    assert not init.any()


@pytest.mark.parametrize("compile", ["auto", False])
@pytest.mark.parametrize(
    ("logp", "message"),
    [
        (lambda x: -x * x, r"logp must return one number.*shape \(2,\). Sum"),
        (lambda x: None, "logp .* returned None. Is a `return` missing"),
        (lambda x: 1j * x[0], "logp must return real numbers.*complex"),
    ],
)
def test_bad_result_names_the_cause(logp, message, compile):
    with pytest.raises((TypeError, ValueError), match=message):
        buffon.sample(logp, [1, 2], method=RandomWalk(), compile=compile)


@pytest.mark.parametrize("compile", ["auto", False])
def test_own_exception_keeps_its_traceback_and_gains_the_point(compile):
    def fragile(x):
        if x > 3:
            raise KeyError("too far")
        return -x * x / 2

    with pytest.raises(KeyError, match="too far") as caught:
        buffon.sample(fragile, 0, method=RandomWalk(0.2), compile=compile, rng=1)
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"
    assert "logp at 3." in caught.value.__notes__[0]


def test_math_log_raises_once_a_chain_leaves_its_domain():
    with pytest.raises(ValueError, match=r"math domain error|expected a positive input"):
        buffon.sample(lambda x: math.log(x) - x, 5, method=RandomWalk(0.2), rng=1)


def test_accidental_outer_product_is_named_quickly():
    y = np.zeros((10**5, 1))

    def logp(mu):
        return -((y - mu) ** 2).sum()

    line, start = logp.__code__.co_firstlineno + 1, time.process_time()
    with pytest.raises(ValueError, match=rf"line {line}: .*\(100000, 100000\).*ravel"):
        buffon.sample(logp, np.zeros(10**5), method=RandomWalk())
    assert time.process_time() - start < 2


@kernels
@pytest.mark.parametrize("logp", [lambda x: np.minimum(x, 0), lambda x: np.exp(-x * x / 2)])
def test_improper_target_ends_and_says_so_first(logp, kernel):
    with pytest.warns(ReliabilityWarning):
        fit = buffon.sample(logp, 0, method=kernel, max_evals=10**6, rng=1)
    assert "looks improper" in fit.warnings[0] and "in place of its log" in fit.warnings[0]


def test_run_ends_when_every_step_is_out_of_bounds():
    with pytest.warns(ReliabilityWarning):
        fit = buffon.sample(
            lambda x: -x, 0.5, bounds=(0, 1), method=RandomWalk(1e15), max_evals=10**5, max_seconds=5, rng=1
        )
    assert "stuck" in fit.warnings[0] and "max_evals=100,000" in fit.warnings[1]


@kernels
def test_scales_far_apart(kernel):
    sd = np.array([1e-12, 1e12])
    fit = buffon.sample(lambda x: -np.sum((x / sd) ** 2) / 2, [0, 0], method=kernel, rng=1)
    assert_estimates(fit.expect(lambda x: (x / sd) ** 2), 1, max_stderr=0.03)


@pytest.mark.parametrize(("kernel", "thin"), [(RandomWalk(), 8), (Slice(), 2)], ids=["walk", "slice"])
def test_strong_correlation_leaves_no_bias_of_four_in_a_thousand(kernel, thin):
    def logp(x):
        return -(x[0] ** 2 - 1.98 * x[0] * x[1] + x[1] ** 2) / (2 * (1 - 0.99**2))

    fit = buffon.sample(logp, [0, 0], method=kernel, draws=350_000, thin=thin, rng=1)
    assert_estimates(fit.expect(lambda x: x * x), 1, max_stderr=0.004 / 4.5)


@kernels
def test_density_is_renewed_after_another_block_moves(kernel):
    fit = buffon.gibbs(
        {"x": lambda s, rng: rng.normal(0.9 * s["y"], 0.19**0.5), "y": kernel},
        {"x": 0, "y": 0},
        logp=lambda s: -(s["x"] ** 2 - 1.8 * s["x"] * s["y"] + s["y"] ** 2) / 0.38,
        draws=50_000,
        rng=1,
    )
    assert_estimates(fit.expect(lambda s: s["y"] * np.array([s["x"], s["y"]])), [0.9, 1], max_stderr=0.01)


@pytest.mark.parametrize(("kernel", "low", "high"), [(RandomWalk(), 0.2, 0.35), (RandomWalk(0.01), 0.95, 1)])
@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_scale_is_tuned_only_if_left_out(kernel, low, high):
    fit = buffon.sample(lambda x: -x @ x / 2, np.zeros(5), method=kernel, draws=2000, rng=1)
    assert low < fit.acceptance_rate < high
    assert fit.acceptance_rate == pytest.approx(np.mean(np.diff(fit.draws[..., 0]) != 0), abs=0.002)


def test_one_step_shared_by_all_coordinates_is_flagged():
    kernel = buffon.Metropolis(lambda x, rng: x + rng.normal())
    with pytest.warns(ReliabilityWarning, match=r"same amount.*size=x.shape"):
        buffon.sample(lambda x: -x @ x / 2, [0, 1], method=kernel, rng=1)


def test_an_independence_proposal_with_light_tails_is_flagged():
    def run(proposal):
        return buffon.sample(lambda x: -x * x / 2, 0.0, method=buffon.Independence(proposal), draws=5000, rng=1)

    assert not run(stats.t(3)).warnings
    with pytest.warns(buffon.ReliabilityWarning, match="tails at least as heavy"):
        run(stats.norm(0, 0.5))  # its variance comes out near 0.8, with an error of 0.03
