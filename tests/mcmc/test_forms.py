"""Every kernel on every route, with `args`, and with each form of point."""

import numpy as np
import pandas as pd
import pytest
from checks import assert_estimates
from routes import ROUTES, opaque
from scipy import stats

import buffon
from buffon import Independence, Metropolis, RandomWalk, Slice

ALIKE = ("compiled", "vectorized")  # kernels cannot tell these apart, and other tests run each compiled
KERNELS = {
    "fixed walk": RandomWalk(2.0),
    "tuned walk": RandomWalk(),
    "slice": Slice(),
    "independence": Independence(stats.t(3, loc=2)),
    "symmetric": Metropolis(lambda x, rng, centre: x + rng.normal(0, centre)),
    "asymmetric": Metropolis(
        lambda x, rng, centre: rng.normal(x / 2, centre),
        lambda to, given, centre: -(((to - given / 2) / centre) ** 2) / 2,
    ),
}


@pytest.mark.parametrize(
    ("name", "route"), [(name, route) for name in KERNELS for route in ROUTES if name == "slice" or route not in ALIKE]
)
def test_sample_on_each_route(name, route):
    wrap, options, compiled = ROUTES[route]
    logp = wrap(lambda x, centre: -((x - centre) ** 2) / 2)
    fit = buffon.sample(logp, 0, method=KERNELS[name], args=(2,), ess=600, rng=1, **options)
    assert fit.compiled == compiled and (fit.reason is None) == compiled
    assert_estimates(fit.expect(), 2, max_stderr=0.06)
    np.testing.assert_allclose(fit.stats["lp"], -((fit.draws - 2) ** 2) / 2, atol=1e-12)


@pytest.mark.parametrize("route", ROUTES)
def test_gibbs_on_each_route_from_integers(route):
    wrap, options, compiled = ROUTES[route]
    fit = buffon.gibbs(
        {"x": wrap(lambda s, rng, centre: rng.normal(centre + np.log(s["y"]))), "y": Slice()},
        {"x": 0, "y": 1},
        logp=wrap(lambda s, centre: -((s["x"] - centre - np.log(s["y"])) ** 2) / 2 + 4 * np.log(s["y"]) - s["y"]),
        bounds={"y": (0, None)},
        args=(2,),
        ess=600,
        rng=1,
        **options,
    )
    assert fit.compiled == compiled
    assert_estimates(fit.expect()["x"], 2 + 1.5061177, max_stderr=0.06)  # digamma(5)
    assert_estimates(fit.expect()["y"], 5, max_stderr=0.12)


@pytest.mark.parametrize("scan", ["systematic", "random"])
@pytest.mark.parametrize("route", ["compiled", "compile=False", "untraceable"])
def test_gibbs_by_coordinate_of_an_integer_matrix(route, scan):
    wrap, options, compiled = ROUTES[route]
    draw = wrap(lambda x, i, rng, step: rng.normal(step * i))
    fit = buffon.gibbs(draw, [[0, 0], [0, 0]], args=(0.5,), scan=scan, ess=600, rng=1, **options)
    assert fit.compiled == compiled
    assert_estimates(fit.expect(), [[0, 0.5], [1, 1.5]], max_stderr=0.06)


@pytest.mark.parametrize("compile", ["auto", False])
def test_conditional_that_only_later_returns_floats(compile):
    def spike_and_slab(state, rng):
        return 0 if rng.random() < 0.9 else rng.uniform(0, 1)

    updates = {"x": spike_and_slab, "copy": lambda state, rng: state["x"], "n": lambda _, rng: rng.poisson(3)}
    fit = buffon.gibbs(updates, {"x": 0, "copy": 0, "n": 0}, compile=compile, draws=500, rng=1)
    assert fit.draws["n"].dtype == np.int64
    np.testing.assert_array_equal(fit.draws["copy"], fit.draws["x"])
    assert_estimates(fit.expect()["x"], 0.05, max_stderr=0.003)


def test_python_proposal_with_a_compiled_target():
    kernel = Metropolis(opaque(lambda x, rng: x + rng.normal()))
    fit = buffon.sample(lambda x: -x * x / 2, 0, method=kernel, ess=600, rng=1)
    assert fit.reason.startswith("propose")
    assert_estimates(fit.expect(lambda x: x * x), 1, max_stderr=0.08)


def test_independence_from_a_family_that_does_not_compile():
    kernel = Independence(stats.genhyperbolic(0.5, 1, 0))
    fit = buffon.sample(lambda x: -x * x / 2, 0, method=kernel, chains=64, warmup=20, draws=50, rng=1)
    assert_estimates(fit.expect(lambda x: x * x), 1, max_stderr=0.06)


def total(x):
    return sum(map(total, x.values())) if isinstance(x, dict) else np.sum((x - 1) ** 2)


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    ("init", "kernel"),
    [(np.zeros((2, 1)), Slice()), ({"a": 0, "b": [[0], [0]]}, RandomWalk({"b": [[1], [2]], "a": 1}))],
)
def test_draws_have_the_form_of_init(init, kernel, compile):
    fit = buffon.sample(lambda x: -total(x) / 2, init, method=kernel, chains=4, ess=400, compile=compile, rng=1)
    draws, mean = (fit.draws["b"], fit.expect()["b"]) if isinstance(init, dict) else (fit.draws, fit.expect())
    assert len(draws) == 4 and draws.shape[2:] == (2, 1)
    assert_estimates(mean, 1, max_stderr=0.08)


def test_any_spelling_of_an_array_gives_the_same_draws():
    def draws(init):
        return buffon.sample(lambda x: -x @ x / 2, init, method=RandomWalk(), ess=400, rng=1).draws

    expected = draws(np.array([1.0, 0.0]))
    for init in ([1, 0], (1.0, 0), [True, False], np.float32([1, 0]), np.array([1, 0], ">i2"), pd.Series([1, 0])):
        np.testing.assert_array_equal(draws(init), expected)


def test_starts_by_name_or_by_chain():
    def draws(starts):
        return buffon.sample(lambda s: -total(s), starts=starts, method=Slice(), ess=400, rng=1).draws["b"]

    by_chain = [{"a": 0, "b": [0, 1]}, {"b": [2, 3], "a": 1}]
    np.testing.assert_array_equal(draws(by_chain), draws({"a": [0, 1], "b": [[0, 1], [2, 3]]}))


def test_evaluations_are_counted():
    calls = []

    def logp(x):
        calls.append(x)
        return -x * x / 2

    fit = buffon.sample(logp, 0.0, method=Slice(), compile=False, ess=400, rng=1)
    assert 0 <= len(calls) - fit.n_evals <= 1  # one call learns the form of the result


@pytest.mark.parametrize("compile", [True, False])
def test_integer_start_of_a_continuous_proposal_gives_the_draws_of_a_float(compile):
    kernel = Metropolis(lambda x, rng: rng.normal(x / 2), lambda to, given: -((to - given / 2) ** 2) / 2)
    options = {"draws": 200, "compile": compile, "rng": 1}

    def draws(start):
        alone = buffon.sample(lambda x: -x * x / 2, start, method=kernel, **options)
        block = buffon.gibbs({"x": kernel}, {"x": start}, logp=lambda s: -(s["x"] ** 2) / 2, **options)
        return alone.draws, block.draws

    np.testing.assert_equal(draws(0), draws(0.0))


def test_conditional_may_give_the_members_of_a_range_as_floats():
    updates = {"k": lambda state, rng: np.floor(rng.uniform(0, 5))}
    fit = buffon.gibbs(updates, {"k": 0}, bounds={"k": range(5)}, rng=1)
    assert_estimates(fit.expect()["k"], 2, max_stderr=0.03)
