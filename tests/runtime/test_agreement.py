"""Compiled code never silently differs from Python."""

import itertools
import math
import random

import numpy as np
import pytest
from scipy import optimize

import buffon
from buffon.compiler import table
from buffon.runtime.agreement import disagreement

ROUTES = pytest.mark.parametrize("route", ["auto", False])


@pytest.fixture
def miscompile(monkeypatch):
    """Makes np.tanh compile to something else."""

    def replace(wrong):
        monkeypatch.setitem(vars(table.lookup(np.tanh)), "function", wrong)

    return replace


def test_each_run_has_todays_values():
    scale, data = 1.0, np.ones(1)

    def helper(x):
        return x

    def f(x):
        return scale * data[0] * helper(x)

    def value():
        return buffon.integrate(f, (0, 1), n=4096, rng=1, compile=True).value

    first = value()
    scale = 3.0
    assert value() == pytest.approx(3 * first)
    data[0] = 2
    assert value() == pytest.approx(6 * first)

    def helper(x):  # noqa: F811
        return -x

    assert value() == pytest.approx(-6 * first)


def test_a_compiled_function_notices_a_later_change():
    scale = 1.0
    function = buffon.compile(lambda x: scale * x, 1.0)
    scale = 3.0
    assert function([1.0, 2.0]).tolist() == [3, 6]


@ROUTES
def test_pythons_error_comes_once_a_chain_reaches_it(route):
    with pytest.raises(ValueError, match=r"math domain error|expected a positive") as caught:
        buffon.sample(lambda x: math.log(x) - x, 5.0, rng=1, compile=route)
    assert "buffon was calling logp at -" in caught.value.__notes__[0]


@ROUTES
def test_a_sampled_index_out_of_range_raises(route):
    weights = np.zeros(3)
    with pytest.raises(IndexError):
        buffon.sample(lambda k: weights[k], 0, bounds=range(5), rng=1, compile=route)
    with pytest.raises(IndexError):
        buffon.simulate(lambda rng: weights[rng.geometric(0.9) - 1], n=10**5, rng=1, compile=route)


def hidden_sources():
    own, counter, calls, total = np.random.default_rng(0), itertools.count(), [0], 0

    def in_list():
        calls[0] += 1
        return calls[0]

    def in_variable():
        nonlocal total
        total += 1
        return total

    return {
        "np.random": lambda: np.random.normal(),
        "random": lambda: random.random(),
        "own generator": lambda: own.normal(),
        "new generator": lambda: np.random.default_rng().normal(),
        "iterator": lambda: next(counter),
        "list": in_list,
        "variable": in_variable,
    }


@pytest.mark.parametrize("name", hidden_sources())
def test_hidden_randomness_and_counters_are_never_frozen(name):
    source = hidden_sources()[name]
    function = buffon.compile(lambda x: x + source(), 0.0)
    assert not function.compiled
    assert len(set(function(np.zeros(20)))) == 20


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_a_handler_does_not_swallow_what_cannot_be_traced(caught):
    def logp(x):
        try:
            return optimize.brentq(lambda t: t - x, -10, 10)
        except caught:
            return -np.inf

    function = buffon.compile(logp, 0.0)
    assert not function.compiled
    np.testing.assert_allclose(function([1.0, 20.0]), [1, -np.inf])


def test_a_mismatch_only_at_visited_points_restarts_in_python(miscompile):
    def logp(x):
        return -((x - 30 * np.tanh(x / 100) - 20) ** 2)

    miscompile(lambda x: np.where(x > 0.2, 0.0, np.sinh(x) / np.cosh(x)))
    assert buffon.compile(logp, 0.0).compiled
    options = {"method": buffon.RandomWalk(), "draws": 500, "rng": 1}
    fit = buffon.sample(logp, 0.0, **options)
    assert "Python gave" in fit.reason
    np.testing.assert_array_equal(fit.draws, buffon.sample(logp, 0.0, compile=False, **options).draws)


@pytest.mark.parametrize("wrong", [lambda x: np.stack([x, x]), lambda x: x > 0, lambda x: {"y": x}])
def test_a_restart_that_changes_the_form_gives_pythons_result(miscompile, wrong):
    fit = buffon.sample(lambda x: -x * x, 0.0, rng=1)
    miscompile(wrong)
    function = buffon.compile(lambda x: np.tanh(x), 0.0)
    np.testing.assert_array_equal(function([0.5, 1.0]), np.tanh([0.5, 1.0]))
    np.testing.assert_allclose(fit.map(lambda x: np.tanh(x)).draws, np.tanh(fit.draws))
    assert not function.compiled


@pytest.mark.parametrize("centre", [0.0, 1000.0])
def test_a_small_error_is_not_taken_for_rounding(centre):
    def python(batch):
        return list(((batch - centre) / 1e-3) ** 2)

    points = centre + np.array([0.5, 1.0, 2.0])
    assert disagreement(python, points, np.array(python(points))) is None
    assert disagreement(python, points, np.array(python(points)) * (1 + 1e-6))


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (lambda x: (np.exp(x) - 1 - x) / x**2, np.geomspace(1e-7, 1e-4, 8)),
        (lambda x: (1 - np.cos(x)) / x**2, np.geomspace(1e-6, 1e-4, 8)),
        (lambda x: np.cosh(x) ** 2 - np.sinh(x) ** 2, np.linspace(10, 17, 8)),
        (lambda x: math.lgamma(x + 1) - math.lgamma(x) - math.log(x), np.geomspace(10, 1e9, 8)),
        (lambda x: np.sum(np.sin(x * np.linspace(-1, 1, 101))), np.linspace(1, 2, 8)),
    ],
)
def test_cancellation_does_not_send_a_function_to_python(function, points):
    compiled = buffon.compile(function, points[0])
    for shift in np.linspace(1, 1.3, 10):
        compiled(points * shift)
    assert compiled.reason is None


def test_nudged_points_raise_nothing():
    def python(batch):
        return [np.float64(math.sqrt(1 - x)) for x in batch]

    assert disagreement(python, np.array([1.0]), np.array([0.5])) == (0, 0.0)
