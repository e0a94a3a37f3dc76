"""Gradients against differences of SciPy's values, above all where a formula has a special case."""

import numpy as np
import pytest
from scipy import stats

import buffon

data = np.array([0.15, 0.5, 0.8])
counts = np.array([0, 1, 4])
SHAPES = {
    "norm": [], "t": [4], "cauchy": [], "laplace": [], "logistic": [], "gumbel_r": [], "gumbel_l": [],
    "skewnorm": [0], "exponnorm": [1], "vonmises": [2], "expon": [], "halfnorm": [], "halfcauchy": [],
    "lognorm": [1], "gamma": [1], "chi2": [2], "chi": [1], "maxwell": [], "invgamma": [1], "f": [2, 3],
    "weibull_min": [1], "rayleigh": [], "invgauss": [1], "lomax": [1], "uniform": [], "beta": [1, 1],
    "powerlaw": [1], "triang": [0.3], "loguniform": [0.1, 2], "truncnorm": [-1, 2], "truncexpon": [2],
    "genextreme": [0], "genpareto": [0],
}  # fmt: skip


def assert_gradient(function, point):
    point, step = np.array(point, float), 1e-5
    steps = step * np.eye(len(point))
    expected = [(function(point + h) - function(point - h)) / (2 * step) for h in steps]
    gradient = buffon.compile(function, point, compile=True).gradient(point[None])[0]
    np.testing.assert_allclose(gradient, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("name", SHAPES)
def test_a_density_by_its_shapes_location_and_scale(name):
    assert_gradient(lambda p: getattr(stats, name).logpdf(data, *p).sum(), [*SHAPES[name], -0.1, 1.1])


def test_counts():
    def function(p):
        return np.sum(
            stats.poisson.logpmf(counts, p[0])
            + stats.binom.logpmf(counts, 4, p[1])
            + stats.bernoulli.logpmf(counts > 0, p[2])
            + stats.nbinom.logpmf(counts, p[3], p[4])
            + stats.geom.logpmf(counts + 1, p[5])
            + stats.betabinom.logpmf(counts, 4, p[6], p[7])
        )

    assert_gradient(function, [2, 0.3, 0.4, 1, 0.5, 0.6, 1, 2])


def test_infinite_ends_many_degrees_of_freedom_and_censoring():
    def function(p):
        mu, sd, df = p
        return np.sum(
            stats.truncnorm.logpdf(data, (0 - mu) / sd, (np.inf - mu) / sd, mu, sd)
            + stats.t.logpdf(data, 100 * df, mu, sd)
            + stats.norm.logsf(50 * data, mu, sd)
            + stats.weibull_min.logcdf(data, df, scale=sd)
        )

    assert_gradient(function, [0.5, 1.5, 1])


def test_vectors():
    def function(p):
        matrix = np.eye(3) + np.outer(p, p)
        return (
            stats.multivariate_normal.logpdf(data, p, matrix)
            + stats.multivariate_t.logpdf(data, p, p, df=p[0])
            + stats.dirichlet.logpdf(data / data.sum(), p)
            + stats.multinomial.logpmf(counts, 5, p / p.sum())
        )

    assert_gradient(function, [1, 2, 0.5])
