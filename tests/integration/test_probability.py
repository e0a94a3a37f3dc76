import numpy as np
import pytest
from checks import assert_estimates
from error_bars import assert_covers
from routes import ROUTES
from scipy import stats

import buffon
from buffon import ReliabilityWarning
from buffon.integration.coordinates import Normal
from buffon.integration.event import Event
from buffon.integration.splitting import Search, Splitter
from buffon.runtime.settings import Settings

tail = stats.norm.sf


def normals(size):
    return stats.norm(np.zeros(size))


def total(x):
    return x.sum(axis=-1)


def assert_finds(truth, g, dist, **keywords):
    estimate = buffon.probability(g, dist, **{"rtol": 0.1, "rng": 1} | keywords)
    assert_estimates(estimate, truth, max_stderr=0.13 * truth)
    return estimate


@pytest.mark.parametrize(
    ("truth", "g", "size", "above"),
    [
        (9.865876e-10, total, 10, 6 * 10**0.5),
        (4.661032e-10, lambda z: z @ z, 8, 60),
        (2 * tail(6), lambda z: abs(z[0]), 1, 6),
        (tail(6) + tail(5), lambda z: max(z[0], 3 * z[1] - 9), 2, 6),
        (tail(6), lambda z: np.floor(z.sum() / 2), 4, 5.5),
        (tail(6), lambda z: z.sum() > 12, 4, 0.5),
        (2e-9 * stats.norm.pdf(1), lambda z: -abs(z[0] - 1), 3, -1e-9),
    ],
    ids=["tail", "shell", "two sides", "false lead", "steps", "yes or no", "thin"],
)
def test_one_in_a_billion_is_cheap(truth, g, size, above):
    assert assert_finds(truth, g, normals(size), above=above, compile=True).n_evals <= 10**5


def test_a_hundred_coordinates():
    assert_finds(tail(6), total, normals(100), above=60, rtol=None, n=10**5)


def test_far_beyond_what_a_uniform_can_resolve():
    assert_finds(np.exp(-100), lambda x: x, stats.expon(), above=100)


def test_more_regions_than_a_mixture_can_hold():
    estimate = assert_finds(30 * tail(4.5), np.max, normals(30), above=4.5)
    assert estimate.method.startswith("splitting")


EXPONENTIALS = lambda rng: rng.exponential(size=2), lambda x: -x.sum() if x.min() > 0 else -np.inf
FORMS = {
    "dict": (
        tail(6),
        lambda p: np.log(p["a"]) + p["b"].sum(),
        {"a": stats.lognorm(1), "b": stats.norm(np.zeros((3, 1)))},
        12,
    ),
    "correlated": (tail(6), total, stats.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]]), 6 * 3**0.5),
    "quantiles from SciPy": (stats.gamma.sf(35, 5), total, [stats.gamma(2), stats.gamma(3)], 35),
    "counts": (stats.poisson.sf(20, 4), total, [stats.poisson(2)] * 2, 20),
    "coins": (0.05**5, total, [stats.bernoulli(0.05)] * 5, 4),
    "pair": (stats.gamma.sf(24, 2), lambda x: np.sqrt(x) @ np.sqrt(x), EXPONENTIALS, 24),
    "multivariate t": (stats.t.sf(30, 8), lambda x: x[0], stats.multivariate_t([0, 0], df=8), 30),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_distribution(form):
    truth, g, dist, above = FORMS[form]
    assert_finds(truth, g, dist, above=above)


@pytest.mark.parametrize("route", ["untraceable", "vectorized in Python"])
def test_python_routes_with_args_count_their_calls(route):
    wrap, keywords, _ = ROUTES[route]
    seen = []

    def g(x, shift):
        seen.append(np.size(x))
        return x + shift

    estimate = assert_finds(tail(5), wrap(g), stats.norm(), below=-4, args=(1,), **keywords)
    assert not estimate.compiled and 0 <= sum(seen) - estimate.n_evals < 20


def test_n_is_the_number_of_calls_and_threads_change_no_bit():
    one, three = (
        buffon.probability(total, normals(4), above=12, n=50_001, rng=2, threads=threads) for threads in (1, 3)
    )
    assert (one.value, one.stderr, one.n_evals) == (three.value, three.stderr, 50_001)
    assert_estimates(one, tail(6), max_stderr=0.05 * tail(6))


def test_a_common_event_costs_what_plain_sampling_does_and_its_intervals_cover():
    estimates = [buffon.probability(lambda z: z, stats.norm(), below=-1, rtol=0.02, rng=k) for k in range(40)]
    assert_covers(estimates, tail(1))
    assert max(e.n_evals for e in estimates) < 1.4 * (1 - tail(1)) / tail(1) / 0.02**2


def test_intervals_cover_for_two_regions_of_unequal_size():
    def g(z):
        return max(z[0], z[1] - 0.3)

    estimates = [buffon.probability(g, normals(2), above=4, n=20_000, rng=k, threads=1) for k in range(15)]
    assert_covers(estimates, tail(4) + tail(4.3))


@pytest.mark.parametrize("scale", [1.0, 2.0])
def test_replays_are_unbiased(scale):
    event, generator = Event(total, normals(4), 8, None, Settings()), np.random.default_rng(0)
    splitter = Splitter(event, Normal(event.distribution.normal_map()), 1)
    search = Search(splitter.start(1000, scale, generator), scale)
    while search.outcome == "going":
        search = splitter.deepen(search, 100, generator)
    chances = np.exp([splitter.replay(search, 5000, generator).log_chance for _ in range(60)])
    assert_estimates(buffon.Estimate(chances.mean(), stats.sem(chances)), tail(4), max_stderr=0.025 * tail(4))


@pytest.mark.parametrize(
    ("g", "dist", "keywords", "message"),
    [
        (lambda x: x, stats.uniform(), {}, "No point hit"),
        (lambda z: 0 * z, stats.norm(), {}, "No point hit"),
        (lambda z: z / 5, stats.norm(), {"max_evals": 10_000}, "before it had reached"),
        (lambda z: z / 3, stats.norm(), {"n": 300}, "Only 0 of 300"),
        (lambda z: z / 3, stats.norm(), {"max_seconds": 1e-9}, "max_seconds"),
        (lambda z: z / 2, stats.norm(), {"rtol": 1e-3, "max_evals": 10**5}, "short of its goal"),
        (lambda z: np.sqrt(z), stats.norm(), {}, "NaN"),
        (lambda x: 2.0001 * x[0], stats.dirichlet([1, 1, 1]), {"max_evals": 10**5}, "vary freely"),
    ],
)
def test_trouble_is_flagged(g, dist, keywords, message):
    with pytest.warns(ReliabilityWarning):
        estimate = buffon.probability(g, dist, above=2, rng=3, **keywords)
    assert message in " ".join(estimate.warnings)


@pytest.mark.parametrize(
    ("g", "keywords", "message"),
    [
        (total, {}, "one of above and below"),
        (total, {"above": 1, "below": 2}, "one of above and below"),
        (total, {"above": np.nan}, "above must be one number"),
        (total, {"below": [1, 2]}, "below must be one number"),
        (total, {"above": 1, "n": 100, "rtol": 0.1}, "not both"),
        (lambda z: z, {"above": 1}, "must return one number"),
    ],
)
def test_bad_arguments(g, keywords, message):
    with pytest.raises(ValueError, match=message):
        buffon.probability(g, normals(2), **keywords)


@pytest.mark.parametrize(("constant", "side"), [(0.0, "more"), (-2.0, "less")])
def test_density_that_lacks_its_constant_is_flagged(constant, side):
    pair = (lambda rng: rng.normal(), lambda x: constant - x * x / 2)
    with pytest.warns(ReliabilityWarning, match=f"integrates to {side} than 1"):
        buffon.probability(lambda x: x, pair, above=5, rng=1)
