import inspect
import itertools
import math

import numpy as np
import pytest
from draws import assert_follows, assert_frequencies, compiled_draws, streams
from scipy import special, stats

from buffon.random.stream import Stream
from buffon.runtime.function import Restart, UserFunction
from buffon.runtime.lanes import Lanes
from buffon.runtime.outputs import Output
from buffon.runtime.settings import Settings

N = 100_000

# method: (SciPy's distribution for NumPy's parameters, rows of those)
SAMPLERS = {
    "random": (stats.uniform, [()]),
    "uniform": (lambda a, b: stats.uniform(a, b - a), [(-2, 3), (1e9, 1e9 + 1)]),
    "standard_normal": (stats.norm, [()]),
    "normal": (stats.norm, [(1, 2), (0, 1e-200), (-5, 1e200)]),
    "lognormal": (lambda m, s: stats.lognorm(s, scale=np.exp(m)), [(1, 0.5), (0, 20)]),
    "standard_exponential": (stats.expon, [()]),
    "exponential": (lambda s: stats.expon(0, s), [(3,), (1e-9,)]),
    "standard_gamma": (stats.gamma, [(0.03,), (0.999,), (1,), (1.2,), (4,), (1e9,)]),
    "gamma": (lambda a, s: stats.gamma(a, 0, s), [(2.5, 3), (0.5, 1e-3)]),
    "beta": (stats.beta, [(2, 3), (0.5, 0.5), (0.05, 4), (1e9, 1e9), (1, 1)]),
    "chisquare": (stats.chi2, [(1,), (7,)]),
    "noncentral_chisquare": (stats.ncx2, [(3, 2), (0.5, 60)]),
    "f": (stats.f, [(1, 5), (8, 0.5)]),
    "standard_t": (stats.t, [(0.3,), (4,), (1e9,)]),
    "standard_cauchy": (stats.cauchy, [()]),
    "laplace": (stats.laplace, [(1, 2)]),
    "logistic": (stats.logistic, [(1, 2)]),
    "gumbel": (stats.gumbel_r, [(1, 2)]),
    "weibull": (stats.weibull_min, [(0.3,), (5,)]),
    "pareto": (stats.lomax, [(0.5,), (1e9,)]),
    "power": (stats.powerlaw, [(0.1,), (4,)]),
    "rayleigh": (lambda s: stats.rayleigh(0, s), [(2,)]),
    "triangular": (lambda a, m, b: stats.triang((m - a) / (b - a), a, b - a), [(1, 2, 5), (0, 0, 1), (0, 1, 1)]),
    "wald": (lambda m, s: stats.invgauss(m / s, 0, s), [(2, 3), (1e4, 1e-3), (1, 100)]),
    "poisson": (stats.poisson, [(0.01,), (3,), (9.99,), (10,), (14,), (250,), (1e9,)]),
    "binomial": (stats.binom, [(1, 0.3), (19, 0.5), (20, 0.5), (60, 0.8), (30, 0.9), (10**9, 0.4), (10**9, 3e-9)]),
    "negative_binomial": (stats.nbinom, [(3, 0.4), (0.2, 0.01)]),
    "geometric": (stats.geom, [(0.3,), (1e-9,)]),
    "integers": (stats.randint, [(0, 2), (-3, 4), (0, 10**12), (0, 3 * 2**61)]),
}


def run(function, x, words, replays=24):
    """Compiled draws of a user's `function(x, rng)`. Eager ones must match, and leave the same state."""

    def followed(x, rng):
        return {"draws": function(x, rng), "next": rng.random()}

    user = UserFunction(followed, "f", (x[0],), Output(), Settings(compile=True), draws=True)
    compiled = user.evaluate(x, words=words)
    for k, eager in enumerate(user.python.replay((x[:replays],), words[:replays])):
        assert eager["next"] == compiled["next"][k]
        assert eager["draws"].dtype == compiled["draws"].dtype
        np.testing.assert_allclose(eager["draws"], compiled["draws"][k], rtol=1e-9, atol=1e-12)
    return compiled["draws"]


def draws_of(function, count=N, at=0.0):
    return run(function, np.broadcast_to(at, (count, *np.shape(at))), streams(count))


@pytest.mark.parametrize("name", SAMPLERS)
def test_sampler_follows_its_distribution(name):
    """As one draw whose parameters differ between lanes, and as an array with parameters by element."""
    exact, rows = SAMPLERS[name]
    table = np.array(rows, np.int64 if name == "integers" else float)
    convert = (lambda n, p: (n.astype(int), p)) if name == "binomial" else lambda *x: x

    def draw(k, rng):
        method = getattr(rng, name)
        array = method(*convert(*[column + 0 * k for column in table.T]), size=(2, len(rows)))
        return np.append(array, method(*convert(*table[k])))

    which = np.arange(N * len(rows)) % len(rows)
    draws = run(draw, which, streams(len(which)))
    for k, row in enumerate(rows):
        assert_follows(draws[which == k, -1], exact(*row), f"one of {row}")
        assert_follows(draws[:N, [k, k + len(rows)]], exact(*row), f"array of {row}")
    assert abs(stats.spearmanr(draws[:N, 0], draws[:N, len(rows)]).statistic) < 4.5 / N**0.5


def test_the_tests_notice_slightly_wrong_distributions():
    with pytest.raises(AssertionError):
        assert_follows(compiled_draws(lambda rng: rng.gamma(4.06), N), stats.gamma(4))
    with pytest.raises(AssertionError):
        assert_follows(compiled_draws(lambda rng: rng.poisson(10.1), N), stats.poisson(10))
    with pytest.raises(AssertionError):
        assert_frequencies(np.arange(N) % 51 % 2, {(0,): 0.5, (1,): 0.5})


@pytest.mark.parametrize("size", [None, 2])
def test_normal_moments_and_tails(size):
    def totals(rng):
        z = np.stack([rng.standard_normal(size) for _ in range(5)])
        powers = [z, z * z - 1, z**3, z**4 - 3, z[0] * z[1], np.prod(z, axis=-1)]
        return np.stack([np.sum(x) for x in (*powers, z > 3, z < -3, z > 4, z < -4, np.abs(z) > 4.5)])

    lanes = 2_000_000 // (size or 1)
    sums, count = compiled_draws(totals, lanes), 10**7
    tails = count * stats.norm.sf([3, 3, 4, 4, 4.5]) * [1, 1, 1, 1, 2]
    assert np.all(np.abs(sums[:, :6].mean(0)) < 4.5 * sums[:, :6].std(0) / lanes**0.5)
    assert np.all(np.abs(sums[:, 6:].sum(0) - tails) < 4.5 * tails**0.5)


def test_a_normal_pair_lies_on_its_circle_to_rounding():
    radius = np.sqrt(-2 * np.log(compiled_draws(lambda rng: rng.random(), N)))
    pairs = compiled_draws(lambda rng: rng.standard_normal(2), N)
    np.testing.assert_allclose(np.hypot(*pairs.T), radius, rtol=2e-15)
    assert_follows(np.arctan2(*pairs.T), stats.uniform(-np.pi, 2 * np.pi))


def test_tiny_shapes():
    def draw(a, rng):
        return [rng.gamma(a), rng.beta(a, a), rng.beta(a, 3 * a), *rng.dirichlet([a, a, 2 * a])]

    gamma, even, uneven, *simplex = draws_of(draw, at=1e-3).T
    np.testing.assert_allclose(sum(simplex), 1, rtol=1e-14)
    for edge in 1e-300, 1e-100, 1e-10, 0.5:
        chances = [special.gammainc(1e-3, edge), *special.betainc(1e-3, [1e-3, 3e-3, 3e-3], edge)]
        for x, chance in zip([gamma, even, uneven, simplex[0]], chances):
            assert_frequencies(x <= edge, {(True,): chance, (False,): 1 - chance})


def test_draws_inside_loops_and_branches():
    def walk(x, rng):
        order, total = np.arange(3), 0.0
        for _ in range(200):
            rng.shuffle(order)
            if order[0] == rng.choice(1, p=[x]):
                total += rng.gamma(x, size=2)[1]
        return total

    totals = run(walk, np.ones(2000), streams(2000), replays=3)
    assert abs(totals.mean() - 200 / 3) < 4.5 * math.sqrt(200 * (2 / 3 - 1 / 9) / 2000)


def test_degenerate_parameters():
    def draw(zero, rng):
        one, n = zero + 1, int(zero)
        return [
            *(rng.poisson(zero), rng.binomial(n, 0.5), rng.binomial(10**9, zero), rng.binomial(7, one) - 7),
            *(rng.gamma(zero), rng.weibull(zero), rng.geometric(one) - 1, rng.negative_binomial(2, one)),
            *(rng.normal(0, zero), rng.dirichlet([zero, 1])[0], *rng.dirichlet([zero, zero]), rng.integers(n + 1)),
            *(rng.geometric(1e-300 + zero) - (2**63 - 1), *rng.permutation(0), *rng.integers(3, 3, 0)),
        ]

    assert not draws_of(draw, 1000).any()


def test_nan_parameters_give_nan():
    def draw(nan, rng):
        return [
            *(rng.gamma(nan), rng.beta(nan, 1), rng.chisquare(nan), rng.standard_t(nan), rng.wald(nan, 1)),
            *(rng.normal(0, nan), rng.noncentral_chisquare(1, nan), *rng.dirichlet([nan, 1]), rng.f(1, nan)),
        ]

    assert np.isnan(draws_of(draw, 100, np.nan)).all()


def test_integers_with_an_endpoint_and_over_all_of_int64():
    draws = draws_of(lambda _, rng: [rng.integers(1, 6, endpoint=True), rng.integers(-(2**63), 2**63)])
    assert_follows(draws[:, 0], stats.randint(1, 7))
    assert_follows(draws[:, 1], stats.uniform(-(2.0**63), 2.0**64))


def test_integers_reject_what_would_be_biased():
    """Without rejection, a count of 3 * 2**61 gives the remainders modulo 3 chances of 3/8, 3/8 and 2/8."""
    draws = draws_of(lambda _, rng: rng.integers(3 * 2**61, size=3) % 3)
    assert_frequencies(draws.ravel(), {(k,): 1 / 3 for k in range(3)})


@pytest.mark.parametrize("count", [4, 70])
def test_weighted_choice(count):
    p = np.arange(count) % 3 / np.sum(np.arange(count) % 3)
    draws = draws_of(lambda p, rng: [rng.choice(count, p=p), *rng.choice(np.arange(count), 2, p=p)], at=p)
    for column in draws.T:
        assert_frequencies(column, {(k,): p[k] for k in np.flatnonzero(p)})


def test_choice_without_replacement():
    p = np.array([0.5, 0.3, 0, 0.2])

    def draw(p, rng):
        return [rng.choice(5, 2, replace=False), rng.choice(3, 2, replace=False), rng.choice(4, 2, False, p)]

    draws = draws_of(draw, at=p)
    assert_frequencies(draws[:, 0], dict.fromkeys(itertools.permutations(range(5), 2), 1 / 20))
    assert_frequencies(draws[:, 1], dict.fromkeys(itertools.permutations(range(3), 2), 1 / 6))
    pairs = itertools.permutations([0, 1, 3], 2)
    assert_frequencies(draws[:, 2], {(i, j): p[i] * p[j] / (1 - p[i]) for i, j in pairs})


def test_permutations_and_shuffles():
    def draw(x, rng):
        known, traced, items, rows = np.arange(4), x.copy(), [0, 1, 2, 3], np.arange(8).reshape(4, 2)
        for thing in known, traced, items, rows:
            rng.shuffle(thing)
        chosen = rng.choice(rows, 4, replace=False)
        return [rng.permutation(4), rng.permutation(x), known, traced, items, rows[:, 1] // 2, chosen[:, 0] // 2]

    for orders in draws_of(draw, 20_000, np.arange(4)).swapaxes(0, 1):
        assert_frequencies(orders, dict.fromkeys(itertools.permutations(range(4)), 1 / 24))


def test_dirichlet_and_multinomial():
    p = np.array([0.2, 0, 0.5, 0.3])
    simplex = draws_of(lambda alpha, rng: rng.dirichlet(alpha, 2), at=np.array([0.4, 2, 5]))
    assert_follows(simplex[..., 0], stats.beta(0.4, 7))
    assert_follows(simplex[..., 1] / (1 - simplex[..., 0]), stats.beta(2, 5))
    counts = draws_of(lambda p, rng: [rng.multinomial(3, p), *rng.multinomial([3, 500], p)], at=p)
    outcomes = [(a, 0, b, 3 - a - b) for a in range(4) for b in range(4 - a)]
    for k in range(2):
        assert_frequencies(counts[:, k], {x: stats.multinomial.pmf(x, 3, p) for x in outcomes})
    assert_follows(counts[:, 2, 3], stats.binom(500, 0.3))


@pytest.mark.parametrize(
    "root", [[[2, 0, 0], [1, 1, 0], [-1, 3, 0.5]], [[1e-12, 0, 0], [1e12, 1e12, 0], [0, 1, 1]], [[0.3], [0], [-0.7]]]
)
def test_multivariate_normal(root):
    cov = np.array(root) @ np.array(root).T
    mean = spread = np.sqrt(np.diag(cov))

    def draw(x, rng):
        return [rng.multivariate_normal(x[0], x[1:]), *rng.multivariate_normal(mean, cov, 2)]

    for draws in draws_of(draw, at=np.vstack([mean, cov])).swapaxes(0, 1):
        errors = (draws - mean).T @ (draws - mean) / N - cov
        assert np.all(np.abs(errors) <= 4.5 * math.sqrt(2 / N) * np.outer(spread, spread))
        assert_follows(draws[:, 0] + draws[:, 2], stats.norm(mean[::2].sum(), cov[::2, ::2].sum() ** 0.5))


def test_a_known_covariance_may_be_singular_to_rounding():
    t = np.linspace(0, 1, 40)
    cov = np.exp(-8 * (t - t[:, None]) ** 2)
    draws = draws_of(lambda _, rng: rng.multivariate_normal(0 * t, cov), 20_000)
    assert np.abs(np.cov(draws.T) - cov).max() < 4.5 * math.sqrt(2 / 20_000)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: rng.normal(0, [1, x]),
        lambda x, rng: rng.exponential(0 * x),
        lambda x, rng: rng.uniform(0, x),
        lambda x, rng: rng.gamma(x),
        lambda x, rng: rng.beta(1, x + 1),
        lambda x, rng: rng.poisson(np.sqrt(x)),
        lambda x, rng: rng.binomial(5, -2 * x),
        lambda x, rng: rng.binomial(int(x), 0.5),
        lambda x, rng: rng.negative_binomial(2, x + 1),
        lambda x, rng: rng.geometric(x),
        lambda x, rng: rng.triangular(0, x, 1),
        lambda x, rng: rng.integers(int(x) + 1),
        lambda x, rng: rng.choice(2, p=[0.5, -0.6 * x]),
        lambda x, rng: rng.choice(2, 2, False, [-x, 1 + x]),
        lambda x, rng: rng.dirichlet([x, 1]),
        lambda x, rng: rng.multinomial(3, [0.7, -0.7 * x, 0]),
        lambda x, rng: rng.multivariate_normal([0, 0], [[1, 2 * x], [2 * x, 1]], check_valid="raise"),
        lambda x, rng: rng.normal(x, -1),
    ],
)
def test_invalid_parameters_raise_what_numpy_raises(draw):
    with pytest.raises(ValueError) as expected, np.errstate(invalid="ignore"):
        draw(np.float64(-1), np.random.default_rng(0))
    user = UserFunction(draw, "f", (np.array(-1.0),), Output(), Settings(compile=True), draws=True)
    with pytest.raises(ValueError) as raised:
        user.evaluate(np.full(3, -1.0), words=streams(3))
    assert str(raised.value) == str(expected.value)


def test_an_indefinite_covariance_goes_to_numpy_for_its_warning():
    def draw(x, rng):
        return rng.multivariate_normal([0, 0], [[1, x], [x, 1]])

    user = UserFunction(draw, "f", (np.array(0.0),), Output(), Settings(), draws=True)
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"), pytest.raises(Restart):
        user.evaluate(np.array([0.0, 2.0]), words=streams(2))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.vonmises(0, 1),
        lambda rng: rng.random(2, np.float32),
        lambda rng: rng.integers(5, dtype=np.uint8),
        lambda rng: len(rng.choice(["a", "bb"])),
        lambda rng: rng.spawn(1)[0].random(),
    ],
)
def test_what_a_stream_lacks_runs_on_a_real_generator(draw):
    user = UserFunction(draw, "f", (), Output(), Settings(), draws=True)
    assert not user.compiled
    assert len(np.unique(user.evaluate(words=streams(50)))) > 1


def test_signatures_are_numpys():
    def described(method):
        return [(p.name, p.default, p.kind) for p in inspect.signature(method).parameters.values()]

    ours, theirs = Stream(streams(1)[0]), np.random.default_rng(0)
    shared = {name for name in dir(theirs) if name[0] != "_" and hasattr(ours, name)} - {"spawn"}
    assert shared > set(SAMPLERS)
    for name in shared:
        assert described(getattr(ours, name)) == described(getattr(theirs, name)), name


def test_result_types_and_shapes_are_numpys():
    def results(rng):
        for name, (_, rows) in SAMPLERS.items():
            method = getattr(rng, name)
            yield from (method(*rows[0]), method(*rows[0], size=(2, 1)), method(*rows[0], size=0))
            yield method(*([[value]] for value in rows[0]))
        yield from (rng.choice(3), rng.choice([1.0, 2.0]), rng.choice(np.eye(2), (3, 1)), rng.choice(2, p=[0, 1]))
        yield from (rng.dirichlet([1, 2], 3), rng.multinomial([3, 4], [0.5, 0.5], (3, 2)), rng.permutation(np.eye(2)))
        yield from (rng.normal([[1], [2]], [1, 2, 3]), rng.multivariate_normal([0], [[1]], (2, 3)))

    def described(x):
        return type(x), np.shape(x), np.asarray(x).dtype

    expected = list(map(described, results(np.random.default_rng(0))))
    assert list(map(described, results(Stream(streams(1)[0])))) == expected

    def trace(words, *_):
        rng = Stream(words)
        assert [x.plain for x in (rng.normal(), rng.poisson(), rng.choice(3), rng.integers(3))] == [1, 1, 1, 0]

    Lanes(trace)(streams(1))
