"""Gradients of the composed functions, above all at the points where their formulas change."""

import math

import numpy as np
import pytest
from scipy import special

import buffon

LINE = [-25, -2.3, -1, -0.4, 0, 0.25, 0.5, 1, 2, 21]
POSITIVE = [0.075, 0.25, 0.5, 1, 1.5, 2, 3, 8, 10, 45]
UNIT = [0.01, 0.075, 0.25, 0.5, 0.9]
PAIRS = [(1, 1), (2, 2), (2, 5), (3, 0.5), (0.4, 2), (7.5, 3)]
BETAS = [(1, 1, 0.5), (2, 3, 0.1), (2, 3, 0.9), (0.5, 4.2, 0.3), (40, 30, 0.55)]


def each(module, names, points):
    return [pytest.param(getattr(module, name), points, id=name) for name in names.split()]


@pytest.mark.parametrize(
    ("function", "points"),
    [
        *each(np, "tan sinh cosh arcsinh sinc exp2", LINE),
        *each(np, "arcsin arccos arctanh", [-0.5, 0, *UNIT]),
        *each(np, "log2 log10 cbrt", POSITIVE),
        *each(np, "arctan2 hypot logaddexp", [*PAIRS, (0, 1), (1, 0), (-1, -1)]),
        *each(math, "log pow", [(2, 3), (0.5, 2)]),
        *each(special, "expit log_expit ndtr log_ndtr erfcx exprel i0e i1e j0 j1", LINE),
        *each(special, "gamma digamma k0 k1 exp1 expi", POSITIVE),
        *each(special, "logit ndtri erfinv erfcinv", UNIT),
        *each(special, "betaln gammainc gammaincc", PAIRS),
        *each(special, "poch", [*PAIRS, (600, 3)]),
        *each(special, "binom", [(5, 2), (4, 2), (7.5, 3)]),
        *each(special, "xlogy", [(0, 2), (2, 3)]),
        *each(special, "boxcox", [(2, 0), (3, 0.5)]),
        *each(special, "stdtr", [(3, 0), (4, -2), (2.5, 0.3), (30, 5)]),
        *each(special, "betainc", BETAS),
    ],
)
def test_gradient_equals_a_finite_difference(function, points):
    points = np.array(points, float).reshape(len(points), -1)
    got = buffon.compile(lambda x: function(*x), points[0], compile=True).gradient(points)
    steps = 1e-6 * np.eye(points.shape[1])
    expected = [[(function(*(x + step)) - function(*(x - step))) / 2e-6 for step in steps] for x in points]
    np.testing.assert_allclose(got, expected, rtol=2e-6, atol=1e-8)


def test_slopes_far_in_the_tails():
    def logs(x):
        return np.log(special.expit(x[0])) + special.log_ndtr(x[1]) + special.logsumexp(x[2:])

    point = np.array([[-500, -1e6, -1000, -1000, -np.inf]])
    got = buffon.compile(logs, np.zeros(5), compile=True).gradient(point)
    np.testing.assert_allclose(got, [[1, 1e6 + 1e-6, 0.5, 0.5, 0]], rtol=1e-14)


def test_slope_of_log_beta_where_differences_are_too_noisy():
    got = buffon.compile(lambda x: special.betaln(x, 3), 1.0, compile=True).gradient(np.array([600.0]))
    np.testing.assert_allclose(got, -(1 / 600 + 1 / 601 + 1 / 602), rtol=1e-11)
