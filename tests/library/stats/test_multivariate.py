"""Distributions of vectors against SciPy: values, shapes and errors."""

import numpy as np
import pytest
from checks import assert_compiles
from scipy import stats
from scipy.stats import dirichlet, multinomial, multivariate_normal, multivariate_t

import buffon

rng = np.random.default_rng(1)
POINTS = rng.normal(size=(5, 3))
data = rng.normal(size=(4, 3))
cov = np.array([[2.0, 0.5, 0.1], [0.5, 1.0, -0.3], [0.1, -0.3, 0.7]])
shares = rng.dirichlet([2, 3, 4], size=4).T
tallies = np.array([[1, 2, 3], [0, 0, 6], [2, 2, 1], [-1, 4, 3], [0.5, 2.5, 3]])
frozen = {
    "normal": multivariate_normal([1, 2, 3], cov),
    "diagonal": multivariate_normal([1, 2, 3], [3, 1, 2]),
    "precision": multivariate_normal(cov=stats.Covariance.from_precision(cov)),
    "t": multivariate_t([1, 2, 3], cov, df=3),
}


def test_a_frozen_method_compiles_by_itself():
    assert_compiles(frozen["normal"].logpdf, POINTS)


def test_normal_and_t_with_known_parameters():
    def function(x):
        return {name: d.logpdf(x) for name, d in frozen.items()} | {
            "batch": frozen["t"].pdf(x + data),
            "standard": multivariate_normal.logpdf(x, np.zeros(3)),
            "no mean": multivariate_normal.pdf(x, cov=cov),
            "one dimension": multivariate_normal.logpdf(x, 1, 2),
            "number": multivariate_normal.logpdf(x[0]),
            "broadcast": multivariate_normal.logpdf(x[0], cov=cov),
            "squeezed": multivariate_normal.logpdf((x + data)[None, :, None], cov=cov),
            "infinite df": multivariate_t.logpdf(x + data, shape=cov, df=np.inf),
        }

    assert_compiles(function, POINTS)


def test_normal_and_t_with_traced_parameters():
    def function(x):
        matrix, df = cov + np.outer(x, x), np.exp(3 * x[0])
        return {
            "mean": multivariate_normal.logpdf(data, x, cov),
            "matrix": multivariate_normal(mean=x, cov=matrix).logpdf(data.reshape(2, 2, 3)),
            "lower triangle": multivariate_normal.logpdf(data[0], cov=matrix * np.tri(3)),
            "lists": multivariate_normal.logpdf([1, 2], [x[0], 0], [[1 + df, 0.5], [0.5, 1]]),
            "number": multivariate_normal.logpdf(data, x, df),
            "vector": multivariate_normal.pdf(data, x, np.exp(x)),
            "one by one": multivariate_normal.logpdf(data[0], x[:1], matrix[:1, :1]),
            "t1": multivariate_t.logpdf(data[0], x[0], 2, df),
            "t2": multivariate_t(x[:2], matrix[:2, :2], df=df).logpdf(data[:, :2]),
            "t3": multivariate_t.logpdf(data, loc=x, shape=matrix, df=df),
            "t4": multivariate_t.logpdf(data[:, 0], np.zeros(4), df=df),
        }

    assert_compiles(function, POINTS)


def test_dirichlet():
    known = dirichlet([1, 2, 3.5])

    def function(x):
        return {
            "frozen": known.logpdf(x),
            "short": known.pdf(x[:2]),
            "batch": dirichlet.logpdf(shares, 0.1 + x),
            "short batch": dirichlet(alpha=0.1 + x).logpdf(shares[:2]),
            "batch of one": dirichlet.logpdf(x[:, None], 1 + x),
        }

    assert_compiles(function, [[0.25, 0.25, 0.5], [0, 0.5, 0.5], [0.5, 0, 0.5], [0.125, 0.75, 0.125]])


def test_multinomial():
    known = multinomial(6, [0.25, 0.25, 0.5])

    def function(p):
        return {
            "data": multinomial.logpmf(tallies, 6, p),
            "totals": multinomial(n=[6, 6, 5, -1, 6], p=p).pmf(tallies),
            "chances": multinomial.logpmf([1, 2, 3], 6, [p, p[::-1]]),
            "impossible": multinomial.logpmf(tallies[2:], 6, p),
            "counts": known.logpmf(6 * p),
        }

    assert_compiles(function, [[0.25, 0.25, 0.5], [0, 0.5, 0.5], [0, 0, 1], [-0.5, 1, 0.5]])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda s: multivariate_normal.logpdf([0, 0], cov=[[s, 0.5], [0.5, 1]]), "positive semidefinite"),
        (lambda s: multivariate_normal.logpdf([0, 0], cov=np.eye(2) * [1, s + 1e-12]), "positive definite"),
        (lambda s: multivariate_normal([0, 0], [1, s]).logpdf([0, 0]), "positive definite"),
        (lambda s: multivariate_t.logpdf([0, 0], [0, 0], df=s), "greater than zero"),
        (lambda s: dirichlet.logpdf([0.5, 0.5], [1, s]), "greater than 0"),
        (lambda s: dirichlet.logpdf([0.5, s / 2], [1, 2]), "simplex"),
        (lambda s: dirichlet.logpdf([s / 2], [0.5, 2]), "greater than zero if"),
    ],
)
def test_scipys_errors_are_raised(function, message):
    compiled = buffon.compile(function, 1.0, compile=True)
    with pytest.raises((ValueError, np.linalg.LinAlgError), match=message):
        compiled(np.array([1.0] * 20 + [0.0]))


def test_a_singular_covariance_goes_to_python():
    compiled = buffon.compile(multivariate_normal(cov=np.ones((2, 2)), allow_singular=True).logpdf, np.ones(2))
    assert "singular covariance" in compiled.reason
