import subprocess
import sys

import numpy as np
import pytest
from draws import assert_follows, compiled_draws
from scipy import stats

from buffon.compiler.trees import map_leaves
from buffon.random.families import UNIVARIATE
from buffon.runtime.distributions import as_distribution
from buffon.runtime.function import Restart, route_of
from buffon.runtime.lanes import Lanes
from buffon.runtime.settings import Settings

N = 100_000
SHAPES = {
    **dict.fromkeys(["chi", "chi2", "gamma", "invgamma", "invgauss", "lognorm", "lomax", "pareto"], (1.7,)),
    **dict.fromkeys(["powerlaw", "skewnorm", "truncexpon", "weibull_max", "weibull_min", "poisson"], (2.5,)),
    **dict.fromkeys(["beta", "betaprime", "f", "loguniform", "reciprocal", "ncx2", "truncnorm"], (0.8, 3)),
    **dict.fromkeys(["bernoulli", "geom", "triang"], (0.3,)),
    **{"betabinom": (40, 2, 3), "binom": (12, 0.7), "nbinom": (2.5, 0.3), "randint": (-2, 9)},
    **{"erlang": (3,), "t": (3,)},
}


def made(spec, **settings):
    return as_distribution(spec, "q", Settings(**settings))


def log_densities(distribution, points):
    return Lanes(lambda x, *_: distribution.log_density(x))(points)


def assert_draws_and_density(spec, exact, count=2000, **settings):
    """The draws have the form of `.example`, and `exact` gives their log densities."""
    distribution = made(spec, **settings)
    points = compiled_draws(distribution.draw, count)
    forms = map_leaves(lambda x: (x.shape[1:], x.dtype), points)
    assert forms == map_leaves(lambda x: (x.shape, x.dtype), distribution.example)
    np.testing.assert_allclose(log_densities(distribution, points), exact(points), rtol=1e-9, atol=1e-12)
    distribution.check(points)
    return distribution, points


@pytest.mark.parametrize("names", np.array_split(list(UNIVARIATE), 6), ids=" ".join)
def test_families_follow_scipy(names):
    spec = {}
    for name in names:
        family = getattr(stats, name)
        spec[name] = family(*SHAPES.get(name, ()), loc=2, **({"scale": 3} if hasattr(family, "pdf") else {}))
    distribution = made(spec, compile=True)
    for name, draws in compiled_draws(distribution.draw, N).items():
        assert draws.dtype == distribution.example[name].dtype == spec[name].rvs(2, random_state=0).dtype
        assert_follows(draws, spec[name], name)
    assert distribution.functions == []


def test_truncated_normals_near_and_far():
    ends = [(-np.inf, np.inf), (-0.51, 0.52), (-0.5, np.inf), (-np.inf, -30), (8, 8.01), (-1e-3, 1e-3), (-3, 0.2)]
    draws = compiled_draws(made([stats.truncnorm(*pair) for pair in ends]).draw, N)
    for column, pair in zip(draws.T, ends):
        assert_follows(column, stats.truncnorm(*pair), pair)


def test_array_parameters():
    spec = stats.gamma([[1], [5]], scale=[1, 2, 3])
    distribution, draws = assert_draws_and_density(spec, lambda x: spec.logpdf(x).sum((1, 2)), N, compile=True)
    assert_follows(spec.cdf(draws), stats.uniform())
    assert not distribution.discrete


def test_a_list_keeps_its_order_and_joins_each_family():
    spec = [stats.norm(0, 1), stats.expon(scale=2), stats.norm(scale=3, loc=9), stats.Uniform(a=1.0, b=4.0)]
    exact = [*spec[:3], stats.uniform(1, 3)]
    distribution, draws = assert_draws_and_density(
        spec, lambda x: sum(q.logpdf(column) for q, column in zip(exact, x.T)), N, compile=True
    )
    for column, q in zip(draws.T, exact):
        assert_follows(column, q)
    assert len(distribution.functions) == 3


def test_a_dict_of_every_kind():
    normal = stats.multivariate_normal([1, 2], [[2, 1], [1, 1]])
    spec = {"k": stats.poisson(3), "x": normal, "y": [stats.Normal(mu=1.0, sigma=2.0)], "z": stats.norm}

    def exact(p):
        return (
            spec["k"].logpmf(p["k"])
            + normal.logpdf(p["x"])
            + stats.norm.logpdf([p["y"][:, 0], p["z"]], [[1], [0]], [[2], [1]]).sum(0)
        )

    distribution, draws = assert_draws_and_density(spec, exact, N, compile=True)
    assert distribution.discrete
    assert_follows(draws["x"] @ [1, -2], stats.norm(-3, 2**0.5))


def test_a_count_in_a_list_of_reals_has_no_mass_between_integers():
    distribution = made([stats.poisson(3), stats.uniform()])
    assert distribution.discrete
    np.testing.assert_allclose(log_densities(distribution, np.array([[0, 0.5], [0.5, 0.5]])), [-3, -np.inf])


def test_multivariate_families():
    t = stats.multivariate_t([1, 2], [[2, 1], [1, 1]], df=3)
    assert_follows(assert_draws_and_density(t, t.logpdf, N)[1] @ [1, -2], stats.t(3, -3, 2**0.5))
    counts = stats.multinomial(9, [0.2, 0.5, 0.3])
    assert_follows(assert_draws_and_density(counts, counts.logpmf, N)[1][:, 1], stats.binom(9, 0.5))
    number = stats.multivariate_normal(1, 4)
    assert assert_draws_and_density(number, number.logpdf)[0].example.shape == ()


def test_dirichlet_is_minus_infinity_off_the_simplex():
    spec = stats.dirichlet([1, 2, 3.5])
    distribution, draws = assert_draws_and_density(spec, lambda x: spec.logpdf(x.T), N, compile=True)
    assert_follows(draws[:, 1], stats.beta(2, 4.5))
    edges = np.array([[0.5, 0.6, -0.1], [0.2, 0.2, 0.2], [0, 0.5, 0.5]])
    np.testing.assert_allclose(log_densities(distribution, edges), [-np.inf, -np.inf, spec.logpdf(edges[2])])


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize(
    ("spec", "exact"),
    [
        (stats.vonmises([1, 2]), lambda q, x: q.logpdf(x).sum(1)),
        (stats.zipf(3), lambda q, x: q.logpmf(x)),
        (stats.poisson_binom([0.2, 0.7]), lambda q, x: q.logpmf(x)),
        (stats.rv_discrete(values=([0.5, 2], [0.3, 0.7])), lambda q, x: q.logpmf(x)),
        (stats.wishart(4, np.eye(2)), lambda q, x: [q.logpdf(matrix) for matrix in x]),
        (stats.exp(stats.Normal()), lambda q, x: q.logpdf(x)),
        (stats.Mixture([stats.Normal(), stats.Normal(mu=3.0, sigma=1.0)]), lambda q, x: q.logpdf(x)),
    ],
)
def test_the_rest_of_scipy_draws_in_python(spec, exact, count):
    distribution, _ = assert_draws_and_density(spec, lambda x: exact(spec, x), count)
    assert "own method, in Python" in route_of(distribution.functions)
    with pytest.raises(ValueError, match="compile=True"):
        made(spec, compile=True)


class Plane:
    def __init__(self):
        self.sizes = []

    def rvs(self, size, random_state):
        self.sizes.append(size)
        return random_state.normal(size=(size, 2))

    def logpdf(self, x):
        return -0.5 * np.sum(x * x, axis=1)


@pytest.mark.parametrize("compile", ["auto", False])
def test_an_object_is_called_for_whole_batches(compile):
    spec = Plane()
    distribution, draws = assert_draws_and_density(spec, spec.logpdf, 20_000, compile=compile, args=(1,))
    assert_follows(draws, stats.norm())
    assert spec.sizes == [3, 20_000]
    assert [function.compiled for function in distribution.functions] == [False, bool(compile)]


@pytest.mark.parametrize("compile", [True, False])
def test_a_pair_of_functions_gets_args(compile):
    spec = (lambda rng, scale: {"x": rng.exponential(scale)}, lambda p, scale: -p["x"] / scale)
    distribution, draws = assert_draws_and_density(
        spec, lambda p: -p["x"] / 2, 10_000, args=(2,), compile=compile, vectorized=True
    )
    assert_follows(draws["x"], stats.expon(0, 2))
    assert [function.compiled for function in distribution.functions] == [compile] * 2


def test_a_pair_whose_draws_turn_out_to_be_floats():
    distribution = made((lambda rng: 0.5 if rng.random() < 0.01 else 0, lambda x: x), compile=False)
    log_densities(distribution, np.zeros(2, int))
    with pytest.raises(Restart):
        compiled_draws(distribution.draw, 2000)
    assert distribution.example.dtype == float
    assert log_densities(distribution, np.array([0.5])) == 0.5


def test_the_log_density_is_left_alone_until_it_is_needed():
    distribution = made((lambda rng: rng.normal(), lambda x: 1 / 0), compile=True)
    distribution.check(compiled_draws(distribution.draw, 10))
    assert route_of(distribution.functions) is None


def test_compile_false_concerns_only_the_users_functions():
    distribution, _ = assert_draws_and_density(stats.norm(), stats.norm.logpdf, compile=False)
    assert route_of(distribution.functions) is None


def test_a_subclass_is_not_taken_for_the_family_that_it_is_named_after():
    class Shifted(type(stats.norm)):
        def _rvs(self, size, random_state):
            return random_state.normal(100, size=size)

    assert made(Shifted(name="norm")()).example > 90


@pytest.mark.parametrize(
    ("spec", "error", "message"),
    [
        (stats.gamma, TypeError, r"without its parameters.*stats.gamma\(a\)"),
        ([stats.gamma, stats.gamma], TypeError, r"q\[0\] is a family without"),
        (stats.multivariate_normal, TypeError, r"stats.multivariate_normal\(...\)"),
        (stats.Normal, TypeError, "must be a distribution"),
        (np.exp, TypeError, "must be a distribution"),
        ((0, 1), TypeError, r"q\[0\] must be a distribution; got 0"),
        ({"s": stats.norm(0, -1)}, ValueError, r"q\['s'\] has invalid parameters: norm\(loc=0, scale=-1\)"),
        (stats.Normal(mu=0.0, sigma=-1.0), ValueError, "invalid parameters"),
        (stats.norm(np.inf), ValueError, "invalid parameters"),
        (stats.binom([3, 2.5], 0.5), ValueError, "invalid parameters"),
        (stats.poisson(1, loc=0.5), ValueError, "invalid parameters"),
        ([], ValueError, "empty"),
        ([stats.norm(), stats.norm([0, 1])], ValueError, "one shape"),
        ({"a": {"b": stats.norm()}}, TypeError, "flat dict"),
    ],
)
def test_what_is_not_a_distribution(spec, error, message):
    with pytest.raises(error, match=message):
        made(spec)


def test_scipy_is_not_imported():
    script = (
        "import sys; from buffon.runtime.distributions import as_distribution, Settings;"
        "as_distribution((lambda rng: rng.gamma(2), abs), 'q', Settings()); assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
