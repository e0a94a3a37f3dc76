"""Differences, integrals, polynomials and interpolation, against NumPy and SciPy."""

import numpy as np
import pytest
from cases_table import assert_table_compiles, normal_points
from numpy import polynomial
from scipy import integrate, interpolate

import buffon

grid = np.cumsum(np.random.default_rng(2).uniform(0.1, 0.4, 12)) - 1.5
heights = np.sin(3 * grid)
rows = np.stack([heights, grid**2])
# Random places, inside the grid and beyond it, and then the knots themselves.
PLACES = np.vstack([normal_points(6), grid.reshape(2, 6)])


def test_differences_and_integrals():
    table = [
        lambda a: np.diff(a, 2),
        lambda a: np.diff(a, axis=0, prepend=0, append=a[:1]),
        lambda a: np.diff(a > 0),
        lambda a: np.gradient(a, 0.5),
        lambda a: np.gradient(a, grid[:6], axis=1, edge_order=2),
        lambda a: np.trapezoid(a, grid[:6]) + np.trapezoid(a.T, dx=a[0, 0], axis=0),
        lambda a: integrate.trapezoid(heights[:6], a[0]),
        lambda a: [integrate.simpson(a[:, :n], x=grid[:n]) for n in (2, 3, 4, 5, 6)],
        lambda a: integrate.simpson(a, dx=0.1, axis=0),
        lambda a: integrate.cumulative_trapezoid(a, grid[:6], initial=0),
        lambda a: np.concatenate([np.convolve(a[0], grid[:n], m) for n in (3, 4, 8) for m in ("full", "same")]),
        lambda a: np.concatenate([np.correlate(a[0], grid[:n], m) for n in (4, 9) for m in ("valid", "same")]),
    ]
    assert_table_compiles(table, normal_points(3, 6))


def test_polynomials():
    fitted = polynomial.Chebyshev.fit(grid, heights, 4)
    table = [
        lambda x: np.polyval(x[:3], grid),
        lambda x: np.poly1d([1, 2, 3])(x) + np.poly1d(x[:2])(0.5),
        lambda x: polynomial.polynomial.polyval(x, rows.T[:3]),
        lambda x: polynomial.legendre.legval(grid, x) + polynomial.chebyshev.chebval(grid, x),
        lambda x: polynomial.hermite.hermval(x, grid[:4]) + polynomial.hermite_e.hermeval(x, grid[:4]),
        lambda x: fitted(x) + polynomial.Laguerre(x)(x) + polynomial.Polynomial(x, domain=[0, 2])(0.3),
    ]
    assert_table_compiles(table, normal_points(6), rtol=1e-11)


def test_interp():
    walls = np.where(abs(grid) > 0.8, -np.inf, heights)
    table = [
        lambda x: np.interp(x, grid, heights),
        lambda x: np.interp(np.log(x), grid, heights, left=-np.inf, right=x[0]),
        lambda x: np.interp(x, grid, walls),
        lambda x: np.interp(grid, grid[::2], x),
        lambda x: np.interp(0.1, np.sort(x), heights[:6]),
        lambda x: np.interp(x, [0.0], [2.0], left=1),
        lambda x: np.interp(np.rint(x), [-1, 0, 0, 1, 1], [0, 1, 2, 3, 4]),
    ]
    assert_table_compiles(table, PLACES)


def test_splines():
    splines = [
        interpolate.CubicSpline(grid, heights),
        interpolate.CubicSpline(grid, rows, axis=1, extrapolate=False),
        interpolate.CubicSpline(grid, np.r_[heights[:-1], heights[0]], bc_type="periodic"),
        interpolate.PchipInterpolator(grid, heights).antiderivative(),
        interpolate.Akima1DInterpolator(grid, heights),
        interpolate.make_interp_spline(grid, rows, k=5, axis=1),
        interpolate.UnivariateSpline(grid, heights, s=0.1, ext="zeros"),
        interpolate.InterpolatedUnivariateSpline(grid, heights, ext=3),
    ]
    knots = interpolate.splrep(grid, heights)
    table = [lambda x, spline=spline, nu=nu: spline(x, nu) for spline in splines for nu in (0, 1)]
    table += [
        lambda x: interpolate.splev(x[0], knots),
        lambda x: interpolate.CubicSpline(grid[::2], x, bc_type="natural")(grid),
    ]
    assert_table_compiles(table, PLACES, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("options", [{"fill_value": "extrapolate"}, {"bounds_error": False, "fill_value": (1, 2)}])
def test_interp1d(options):
    kinds = ["linear", "nearest", "previous", "next", "zero", "cubic"]
    functions = [interpolate.interp1d(grid, heights, kind, **options) for kind in kinds]
    table = [lambda x, f=f: f(x) for f in (*functions, interpolate.interp1d(grid, rows, **options))]
    table += [
        lambda x, kind=kind: interpolate.interp1d(grid[::-2], x, kind, **options)(grid) for kind in ("linear", "cubic")
    ]
    table += [lambda x: interpolate.interp1d(x, heights[:6], **options)(grid)]
    assert_table_compiles(table, PLACES, rtol=1e-10, atol=1e-12)


def test_regular_grids():
    values = np.outer(heights, grid[:5] ** 2)
    filled, extended = (
        interpolate.RegularGridInterpolator((grid, grid[:5]), values, bounds_error=False, fill_value=fill)
        for fill in (7.0, None)
    )
    table = [lambda x: filled(x.reshape(3, 2)), lambda x: extended((x, x[0])), lambda x: extended([x[0], -1])]
    assert_table_compiles(table, PLACES)


def test_leaving_the_grid_raises_as_in_scipy():
    f = interpolate.interp1d(grid, heights)
    compiled = buffon.compile(lambda x: f(x), 0.0, compile=True)
    with pytest.raises(ValueError, match="above the interpolation range"):
        compiled(np.array([0.0, 9.0]))
