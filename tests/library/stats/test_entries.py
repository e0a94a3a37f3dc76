"""The ways of reaching a distribution, and what is left to Python."""

import numpy as np
import pandas as pd
import pytest
from checks import assert_compiles
from scipy import stats
from scipy.stats import norm

import buffon

y = np.array([0.3, 1.2, 2.5, 0.7])
counts = np.array([0, 3, 1, 7])
column = pd.Series(y)
prior = stats.norm(0, 2)
POINTS = [[0.5, 1.5], [-1.0, 0.2], [2.0, -1.0], [np.nan, 1.0], [np.inf, 1.0], [0.1, np.inf]]


@pytest.mark.parametrize(
    "method",
    [prior.logpdf, norm.pdf, stats.poisson(2).logpmf, stats.expon(scale=2).ppf, stats.Uniform(a=0, b=2).logpdf],
)
def test_a_bound_method_compiles_by_itself(method):
    assert_compiles(method, [0.5, 1.0, 3.0, -1.0])


def test_every_spelling_compiles():
    def function(p):
        mu, sd = p
        return {
            "global": prior.logpdf(mu),
            "imported": norm.logpdf(y, mu, sd),
            "keywords": stats.t.logpdf(scale=sd, x=y, loc=mu, df=4),
            "count keyword": stats.binom.logpmf(k=counts, p=mu, n=7),
            "frozen, known": stats.gamma(a=2, scale=3).logpdf(sd),
            "frozen, traced": stats.norm(mu, sd).logpdf(x=y),
            "freeze": stats.poisson.freeze(sd).logpmf(counts),
            "lists": stats.norm.logpdf([1, 2], [mu, 0], (1, sd)),
            "series": stats.norm.logpdf(column, mu, sd),
            "broadcast": stats.laplace.logpdf(y[:, None], p, [[[1.0]], [[2.0]]]),
            "constant": stats.uniform.logpdf(y, 0, 3 + np.abs(sd)),
            "all outside": stats.expon.logpdf(-y, scale=sd),
            "all invalid": stats.norm.logpdf(p, 0, -1),
            "integer point": stats.poisson.logpmf(np.argmax(p), 2),
            "Python floats": stats.norm.logpdf(float(mu), 0, float(sd) * 0),
        }

    assert_compiles(function, POINTS)


def test_the_newer_objects_compile():
    known = {"standard": stats.Normal(), "normal": stats.Normal(mu=1, sigma=[2, 3]), "flat": stats.Uniform(a=0, b=2)}
    methods = ["pdf", "logpdf", "cdf", "logcdf", "ccdf", "logccdf", "icdf", "iccdf"]

    def function(p):
        traced = {"Normal": stats.Normal(mu=p[0], sigma=p[1]), "Uniform": stats.Uniform(a=p[0], b=p[1])}
        values = {f"{name}.{m}": getattr(d, m)(p[0]) for name, d in known.items() for m in methods}
        return values | {f"{name}.{m}": getattr(d, m)(y) for name, d in traced.items() for m in methods}

    assert_compiles(function, POINTS)


def test_writing_into_a_result_leaves_the_point_alone():
    def function(p):
        lp = stats.expon.logpdf(p)
        lp[0] = 5
        return lp + p

    assert_compiles(function, POINTS[:3])


class norm_gen(type(stats.norm)):  # SciPy's own name for the class
    def _logpdf(self, x):
        return -np.abs(x)


class Tilted(stats.Normal):
    def _logpdf_formula(self, x, **parameters):
        return -np.abs(x)


impostor, tilted = norm_gen(name="norm"), Tilted(mu=1, sigma=2)
clipped = type(stats.norm)(a=0, name="norm")


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (impostor.logpdf, "the distribution norm_gen is not compiled"),
        (impostor(1, 2).logpdf, "the distribution norm_gen is not compiled"),
        (clipped.logpdf, "the distribution norm_gen is not compiled"),
        (tilted.logpdf, "the distribution Tilted is not compiled"),
        (stats.rv_discrete(values=([0, 1], [0.5, 0.5])).pmf, "rv_sample is not compiled"),
        (lambda x: stats.moyal.logpdf(x), "scipy.stats.moyal is not compiled"),
        (lambda x: stats.vonmises.cdf(x, 2), "distribution function of scipy.stats.vonmises"),
        (lambda x: stats.binom.ppf(0.3, 5, x / 2), "quantiles of scipy.stats.binom"),
        (lambda x: stats.norm(x, 1).mean(), ".mean of scipy.stats.norm is not compiled"),
        (lambda x: stats.norm(x, 1).rvs(random_state=1), ".rvs of scipy.stats.norm is not compiled"),
    ],
)
def test_the_rest_goes_to_python_with_a_reason(function, reason):
    compiled = buffon.compile(function, 1.0)
    assert reason in compiled.reason
    assert compiled(np.array([1.0])) == function(1.0)


def test_a_wrong_argument_raises_scipys_own_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'sigma'"):
        buffon.compile(lambda x: stats.norm.logpdf(x, sigma=2), 1.0)
