"""Every family and method against SciPy: inside the support, on its edges, far out, and for bad input."""

import itertools
import warnings

import mpmath
import numpy as np
import pytest
from checks import assert_compiles
from scipy import stats

import buffon
from buffon.library.stats.entries import FAMILIES

inf, nan = np.inf, np.nan

# Valid shapes, among them those at which a formula has a special case. Invalid ones are made from the first.
SHAPES = {
    "t": [4, 0.5, 59, 61, 1e12, inf],
    "skewnorm": [3, 0, -20],
    "exponnorm": [1.5, 0.2],
    "vonmises": [2, 0, 900],
    "lognorm": [0.7, 5],
    "gamma": [2.5, 1, 0.3, 200],
    "chi2": [3, 2, 1],
    "chi": [3, 1, 0.5],
    "invgamma": [2.5, 0.1],
    "f": [(5, 7), (2, 3), (1, 40)],
    "weibull_min": [1.7, 1, 0.5],
    "invgauss": [0.8, 0.05],
    "lomax": [2.5, 0.3],
    "pareto": [2.5, 0.3, 200],
    "beta": [(2, 3.5), (1, 1), (0.5, 0.2), (1, 60)],
    "powerlaw": [2.5, 1, 0.4],
    "triang": [0.3, 0, 1],
    "loguniform": [(0.5, 3), (1e-8, 1e8)],
    "reciprocal": [(0.5, 3)],
    "truncnorm": [(-1, 2), (0, inf), (-inf, -3), (-inf, inf), (45, 50), (-50, -45)],
    "truncexpon": [3, 0.01, 100],
    "genextreme": [0.25, 0, -0.5, 1, 2, 1e-7],
    "genpareto": [0.25, 0, -0.5, -1, -2, 1e-7],
    "bernoulli": [0.3, 0, 1],
    "binom": [(7, 0.3), (7, 0), (7, 1), (0, 0.5), (300, 0.9)],
    "poisson": [2.5, 0, 250],
    "nbinom": [(2.5, 0.3), (4, 1), (50, 0.1)],
    "geom": [0.3, 1, 1e-9],
    "betabinom": [(7, 2, 0.5), (0, 1, 1)],
    "randint": [(-2, 7), (3, 4)],
    "hypergeom": [(20, 7, 12), (10, 8, 7)],
}
SIZES = [0, 1e-30, 1e-7, 0.1, 0.3, 0.5, 0.9, 1 - 2**-30, 1, 2, 3, 4.5, 7, 20, 46, 250, 2000, 1e9, inf]
POINTS = np.array([*SIZES, *(-size for size in SIZES[1:]), nan])
CHANCES = np.array([0, 1e-100, 1e-9, 0.01, 0.3, 0.5, 0.8, 1 - 1e-6, 1, -0.1, 1.1, nan])
QUANTILES = ["ppf", "isf"]
TAILS = ["cdf", "logcdf", "sf", "logsf"]


def is_discrete(name):
    return isinstance(getattr(stats, name), stats.rv_discrete)


def methods(name):
    family = FAMILIES[name]
    densities = ["logpmf", "pmf"] if is_discrete(name) else ["logpdf", "pdf"]
    tails = TAILS if any(getattr(family, tail) for tail in TAILS) else []
    return densities + tails + (QUANTILES if family.quantile else [])


def parameter_rows(name):
    """Rows of shapes, location and scale: valid ones first, then the first with each entry spoilt."""
    shapes = [np.ravel(row).tolist() for row in SHAPES.get(name, [()])]
    placings = [[0], [2]] if is_discrete(name) else [[0, 1], [0.5, 2]]
    rows = [[*row, *placing] for placing in placings for row in shapes]
    spoilt = itertools.product(range(len(rows[0])), [-1.5, 0, 1.5, nan])
    return np.array(rows + [[*rows[0][:k], bad, *rows[0][k + 1 :]] for k, bad in spoilt], float)


METHODS = {name: methods(name) for name in FAMILIES}


def results(name, x, q, parameters):
    distribution = getattr(stats, name)
    return {m: getattr(distribution, m)(q if m in QUANTILES else x, *parameters) for m in METHODS[name]}


def references(name, x, q, parameters):
    """SciPy's values, taken by another route where its own formula loses digits or slips."""
    theirs, distribution = results(name, x, q, parameters), getattr(stats, name)
    density = "pmf" if is_discrete(name) else "pdf"
    # Some densities overflow into NaN where their logs do not, and geom's rounds 1 - p.
    slips = np.isnan(theirs[density]) | (name == "geom")
    theirs[density] = np.where(slips, np.exp(theirs[f"log{density}"]), theirs[density])
    if "logcdf" in theirs:  # for counts it is 0 above the support even if the shapes are invalid
        theirs["logcdf"] = np.where(np.isnan(theirs["cdf"]), nan, theirs["logcdf"])
    if name == "truncnorm":  # its isf rounds 1 - q
        a, b, loc, scale = parameters
        theirs["isf"] = -distribution.ppf(q, -b, -a, -loc, scale)
    return theirs


def is_noise(name, method, got, x, parameters):
    """Where SciPy's value is mostly rounding error, so there is nothing to compare with."""
    if name == "truncnorm" and method in TAILS:  # a difference of two nearly equal normal tails
        a, b, loc, scale = parameters
        gap = np.minimum(np.abs((x - loc) / scale - a), np.abs((x - loc) / scale - b))
        return (gap > 0) & (gap < 1e-6)
    if name == "invgauss" and method in ("sf", "logsf"):  # likewise; mpmath checks this below
        return (x == 1e9) & ~np.isnan(got)
    return (method in ("logcdf", "logsf")) & (got > -746) & (got < -700)  # near underflow


def assert_equals_scipy(name, ours, x, q, parameters):
    with warnings.catch_warnings(action="ignore"):
        for method, expected in references(name, x, q, parameters).items():
            got = ours[method]
            # Logs and quantiles pass through zero, so only chances can be held to a relative error alone.
            atol = 1e-300 if method in ("pdf", "pmf", "cdf", "sf") else 1e-14
            wrong = ~np.isclose(got, expected, rtol=1e-10, atol=atol, equal_nan=True)
            wrong &= ~is_noise(name, method, got, x, parameters)
            table = np.stack(np.broadcast_arrays(got, expected, x, q, *parameters), -1)
            assert got.shape == expected.shape
            assert not wrong.any(), f"{name}.{method}: ours, SciPy's, x, q, parameters\n{table[wrong]}"


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_equals_scipy(name):
    """Everything traced; known data with traced parameters; and known parameters with a traced point."""
    rows, chances = parameter_rows(name), np.resize(CHANCES, len(POINTS))
    table = np.array([[x, q, *row] for row in rows for x, q in zip(POINTS, chances)])
    log_density = getattr(getattr(stats, name), METHODS[name][0])
    known_rows = rows[: len(SHAPES.get(name, [()]))]

    def function(p):
        return results(name, p[0], p[1], p[2:]) | {
            "data": log_density(POINTS, *p[2:]),
            "known rows": log_density(p[0], *rows.T),
            "known": np.array([log_density(p[0], *row) for row in known_rows]),
        }

    ours = buffon.compile(function, table[4], compile=True)(table)
    assert_equals_scipy(name, ours, table[:, 0], table[:, 1], table.T[2:])
    with warnings.catch_warnings(action="ignore"):
        expected = log_density(POINTS, *rows.T[..., None])
    size = len(POINTS)
    for got in ours["data"][::size], ours["known rows"][:size].T, ours["known"][:size].T:
        np.testing.assert_allclose(got, expected[: len(got)], rtol=1e-10, atol=1e-14)


def test_the_comparison_notices_a_wrong_edge():
    chances = np.resize(CHANCES, len(POINTS))
    ours = results("uniform", POINTS, chances, [0, 1])
    ours["logpdf"][POINTS == 1] = -inf
    with pytest.raises(AssertionError, match=r"uniform\.logpdf"):
        assert_equals_scipy("uniform", ours, POINTS, chances, [0, 1])


def test_the_inverse_gaussians_far_tail_is_accurate():
    def exact(x):
        near, far = ((x / mpmath.mpf(0.8) + shift) / mpmath.sqrt(x) for shift in (-1, 1))
        return float(mpmath.log(mpmath.ncdf(-near) - mpmath.exp(2 / mpmath.mpf(0.8)) * mpmath.ncdf(-far)))

    points = np.array([10, 1e3, 6e5, 7e5, 1e9])
    with mpmath.workdps(50):
        expected = [exact(x) for x in points]
    ours = FAMILIES["invgauss"].logsf(points, 0.8)
    np.testing.assert_allclose(ours, expected, rtol=1e-10)


def test_tails_with_no_formula_are_summed_over_a_known_support():
    def function(p):
        families = {"betabinom": stats.betabinom([7, 3], p[1], 0.5, 1), "hypergeom": stats.hypergeom(20, 7, 15)}
        return {f"{name}.{m}": getattr(family, m)(p[0]) for name, family in families.items() for m in TAILS}

    assert_compiles(function, [[k, 2.0] for k in (3, -1, 0, 1, 2, 6, 7, 8, inf, -inf, nan)], rtol=1e-11)


def test_an_end_of_the_support_is_inside_it_whatever_the_scale():
    def function(scale):
        ends = np.array([0.0, 1.0]) * scale
        return {"uniform": stats.uniform.logpdf(ends, 0, scale), "pareto": stats.pareto.logpdf(ends, 2, 0, scale)}

    assert_compiles(function, np.arange(1.0, 200))
