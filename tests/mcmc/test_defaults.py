"""`sample` with nothing but a density, a start and bounds, on targets with exact answers."""

import math
from pathlib import Path

import numpy as np
import pytest
from checks import assert_estimates
from scipy import special, stats

import buffon
from buffon.mcmc.job import Job

COAL = Path(__file__).resolve().parents[3] / "shared" / "data" / "series" / "coal.csv"


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_steps_that_blow_up_in_a_neck_are_halved_and_not_taken_for_a_wall():
    def neck(x):
        tau = np.exp(x[0])  # overflows where an unstable path ends
        return -np.sum((x[1:] / tau) ** 2) / 2 - 9 * np.log(tau) - x[0] ** 2 / 18

    starts = np.column_stack([np.full(8, -5.0), np.exp(-5.0) * np.random.default_rng(1).normal(size=(8, 9))])
    kernel = buffon.NUTS(step_size=0.5, metric="unit")
    fit = buffon.sample(neck, np.zeros(10), starts=starts, method=kernel, warmup=0, draws=40, rng=1)
    assert np.all(np.mean(np.diff(fit.draws[..., 0]) != 0, axis=1) > 0.2)


def test_funnel_is_explored_to_its_neck():
    def funnel(x):
        return -(x[0] ** 2) / 18 - 4.5 * x[0] - x[1:] @ x[1:] * np.exp(-x[0]) / 2

    fit = buffon.sample(funnel, np.zeros(10), ess=1000, rng=1)
    moments = fit.expect(lambda x: np.array([x[0] / 3, x[0] ** 2 / 9, x[0] < -6]))
    assert_estimates(moments, [0, 1, stats.norm.cdf(-2)], max_stderr=[0.04, 0.06, 0.006])


def test_centred_eight_schools():
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12.0]), np.array([15, 10, 16, 11, 9, 11, 10, 18.0])

    def logp(p):
        groups = -np.sum(((p["theta"] - p["mu"]) / p["tau"]) ** 2) / 2 - 8 * np.log(p["tau"])
        return groups - np.sum(((y - p["theta"]) / sd) ** 2) / 2 - p["mu"] ** 2 / 50 - np.log1p(p["tau"] ** 2 / 25)

    taus = np.arange(0.025, 100, 0.05)
    weights = [stats.multivariate_normal.pdf(y, cov=np.diag(sd**2 + t**2) + 25) / (25 + t**2) for t in taus]
    exact = np.average([taus, taus < 0.25], weights=weights, axis=1)
    init = {"mu": 0, "tau": 1, "theta": np.zeros(8)}
    fit = buffon.sample(logp, init, bounds={"tau": (0, None)}, rng=1)
    assert_estimates(fit.expect(lambda p: np.array([p["tau"], p["tau"] < 0.25])), exact, max_stderr=[0.06, 0.006])


@pytest.mark.skipif(not COAL.exists(), reason=f"no data at {COAL}")
@pytest.mark.parametrize("compile", [True, False])
def test_coal(compile):
    before = np.cumsum([0, *np.loadtxt(COAL, delimiter=",", skiprows=1)[:, 1]])

    def logp(x):
        k = int(x[0])
        return before[k] * np.log(x[1]) - (k + 1) * x[1] + (191 - before[k]) * np.log(x[2]) - (113 - k) * x[2]

    bounds = [range(1, 112), (0, None), (0, None)]
    fit = buffon.sample(logp, [50, 1, 1], bounds=bounds, ess=4000 if compile else 500, compile=compile, rng=1)
    assert "enumeration" in fit.method and ("NUTS" in fit.method) == compile
    assert_estimates(fit.expect(), [40.07101, 3.064235, 0.922368], max_stderr=[0.15, 0.02, 0.008])


def test_many_binary_indicators():
    y = np.linspace(-2, 5, 40)

    def logp(p):
        return -np.sum((y - p["on"] * p["mu"]) ** 2) / 2 - (p["mu"] - 3) ** 2 / 2

    mus = np.linspace(0, 7, 701)[:, None]
    off, on = -(y**2) / 2, -((y - mus) ** 2) / 2
    weights = special.softmax(np.logaddexp(off, on).sum(axis=1) - (mus[:, 0] - 3) ** 2 / 2)
    fit = buffon.sample(logp, {"on": np.zeros(40), "mu": 3}, bounds={"on": range(2)}, rng=1)
    assert fit.draws["on"].dtype.kind == "i"
    means = fit.expect(lambda p: np.array([p["mu"], p["on"].sum(), p["on"][20]]))
    chances = weights @ special.expit(on - off)
    assert_estimates(means, [weights @ mus[:, 0], chances.sum(), chances[20]], max_stderr=[0.01, 0.05, 0.01])


ALPHA = np.array([0.2, 1.0, 30.0])
BOUNDED = {  # log density, start, bounds, and a function whose mean is 1
    "simplex": (lambda x: (ALPHA - 1) @ np.log(x), np.ones(3) / 3, buffon.simplex, lambda x: x * 31.2 / ALPHA),
    "ordered": (lambda x: -x @ x / 2, [5, 6, 7], buffon.ordered, lambda x: x[2] * math.sqrt(math.pi) / 1.5),
    "very wide": (
        lambda x: -x @ x / 2,
        np.ones(5),
        [(-1e20, 1e20), (-1e20, None), (-1e300, 1e300), (0, 1e100), (-1e8, 1e8)],
        lambda x: x * x,
    ),
    "very wide and filled": (lambda x: 0.0 * x, 1, (0, 1e20), lambda x: x / 5e19),
    "very narrow": (lambda x: 0.0 * x, 1 + 5e-11, (1, 1 + 1e-10), lambda x: (x - 1) * 2e10),
    "piled on an end": (
        lambda x: 1e6 * x[0] - 0.8 * np.log(x[1]),
        [0.5, 0.5],
        (0, 1),
        lambda x: np.array([(1 - x[0]) * 1e6, 6 * x[1]]),
    ),
}


@pytest.mark.parametrize("name", BOUNDED)
def test_bounds(name):
    logp, init, bounds, unit = BOUNDED[name]
    assert_estimates(buffon.sample(logp, init, bounds=bounds, rng=1).expect(unit), 1, max_stderr=0.05)


@pytest.mark.parametrize("height", [0.1, 6.0])
def test_density_that_jumps(height):
    fit = buffon.sample(lambda x: -x @ x / 2 + height * (x[0] > 2), np.zeros(3), rng=1)
    assert ("the density jumps" in " ".join(fit.notes)) == (height > 1)
    raised = stats.norm.sf(2) * np.exp(height)
    assert_estimates(fit.expect(lambda x: x[0] > 2), raised / (raised + stats.norm.cdf(2)), max_stderr=0.008)


@pytest.mark.parametrize("plan", [{"chains": 1, "draws": 3000}, {"chains": 300, "warmup": 50, "draws": 200}])
@pytest.mark.parametrize("compile", [True, False])
def test_plan_is_followed_and_the_choice_is_reported(plan, compile):
    fit = buffon.sample(lambda x: -x * x / 2, 3, compile=compile, rng=1, **plan)
    assert fit.draws.shape == (plan["chains"], plan["draws"])
    assert ("NUTS with a diagonal metric" if compile else "differential evolution") in repr(fit)
    assert f"{plan.get('warmup', '')} steps of warm-up" in repr(fit)
    assert_estimates(fit.expect(lambda x: x * x), 1, max_stderr=0.07)


def leaning(x):
    return -np.sum((x[1:] - 0.9 * x[:-1]) ** 2) - np.sum(x**4) / 50


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": buffon.DifferentialEvolution()},
        {"method": buffon.Tempering()},
        {"bounds": [range(-5, 6), None, None]},
    ],
    ids=["NUTS", "evolution", "tempering", "integers"],
)
@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_same_bits_for_any_threads_and_however_the_run_is_cut(options, monkeypatch):
    def run(**more):
        return buffon.sample(leaning, np.zeros(3), chains=37, warmup=60, rng=1, **options, **more)

    whole, steps_left = run(draws=50, threads=1), Job.steps_left
    monkeypatch.setattr(Job, "steps_left", lambda *arguments: min(steps_left(*arguments), 3))
    pieces = run(draws=20, threads=3).extend(30)
    np.testing.assert_array_equal(pieces.draws, whole.draws)
    np.testing.assert_equal(pieces.stats, whole.stats)
