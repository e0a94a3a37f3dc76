"""Derivatives through the loops and masks of the array library, against central differences."""

import numpy as np
import pytest
from cases_table import normal_points
from scipy import interpolate, linalg

import buffon

grid = np.linspace(-3, 3, 9)
spline = interpolate.CubicSpline(grid, np.sin(grid))


def kernel(x):
    return np.exp(-np.abs(np.subtract.outer(grid, grid)) * np.exp(x[0])) + np.diag(x**2)


FUNCTIONS = {
    "cholesky": lambda x: x @ linalg.cho_solve(linalg.cho_factor(kernel(x)), grid),
    "lu": lambda x: np.linalg.solve(kernel(x)[::-1], x)[0] + np.linalg.slogdet(kernel(x))[1],
    "small": lambda x: np.linalg.inv(x[:4].reshape(2, 2))[0, 1] + np.linalg.det(x.reshape(3, 3)),
    "spectra": lambda x: np.linalg.eigvalsh(x.reshape(3, 3))[0] + linalg.expm(x.reshape(3, 3))[0, 1],
    "sorting": lambda x: np.sort(x) @ grid + np.percentile(x, 30),
    "curves": lambda x: np.sum(spline(x) + np.interp(x + 0.1, grid, x**2)),
    "masks": lambda x: np.sqrt(x[x > 0]).sum() + np.log(-x[x < 0]).mean(),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_gradients(function):
    points = normal_points(9, count=3)
    differences = [[(function(x + h) - function(x - h)) / 2e-6 for h in 1e-6 * np.eye(9)] for x in points]
    gradients = buffon.compile(function, points[0], compile=True).gradient(points)
    np.testing.assert_allclose(gradients, differences, rtol=1e-5, atol=1e-6)


def test_a_squared_norm_is_flat_at_zero():
    compiled = buffon.compile(lambda x: np.linalg.norm(x) ** 2, np.ones(3), compile=True)
    assert not compiled.gradient(np.zeros((1, 3))).any()
