"""`scipy.interpolate`. SciPy turns each kind of spline into polynomial pieces, which `_pieces` evaluates."""

import functools
import itertools
import math
from typing import Any

import numpy as np
from scipy import interpolate

from buffon.compiler.graph import FLOAT
from buffon.compiler.indexing import gather, getitem
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, fail, is_traced, operand
from buffon.library.calculus import interp, interval
from buffon.library.sorting import searchsorted

_implements = functools.partial(implements, "scipy.interpolate")
_MOST_TRACED_KNOTS = 500  # a spline through traced heights costs the square of this


def _rows(table: Value, index: Value) -> Value:
    """`table[index]`, for an index that is in range."""
    shape = table.shape[1:]
    return gather(table, _widened(index, shape) * math.prod(shape) + np.arange(math.prod(shape)).reshape(shape))


def _widened(x: Value, shape: tuple[int, ...]) -> Value:
    return np.reshape(x, np.shape(x) + (1,) * len(shape))


def _placed(result: Value, x: Value, axis: int) -> Value:
    """Move the leading axes, which are those of `x`, to where the data had its own."""
    return np.moveaxis(result, range(x.ndim), range(axis, axis + x.ndim))


def _pieces(breaks: Any, coefficients: Value, x: Value, nu: int = 0, extrapolate: Any = True) -> Value:
    """Derivative `nu` of polynomials in `x - breaks[i]` with `coefficients[:, i]`, highest power first."""
    x, shape = cast(x, FLOAT), coefficients.shape[2:]
    if extrapolate == "periodic":
        x = breaks[0] + (x - breaks[0]) % (breaks[-1] - breaks[0])
    piece = interval(breaks, x)
    offset = _widened(x - gather(breaks, piece), shape)
    result = np.zeros(x.shape + shape)
    for k, power in enumerate(range(len(coefficients) - 1, nu - 1, -1)):
        term = _rows(coefficients[k] * math.perm(power, nu), piece)
        result = result * offset + term if k else term
    defined = ~np.isnan(x) if extrapolate else (x >= breaks[0]) & (x <= breaks[-1])
    return np.where(_widened(defined, shape), result, np.nan)


@_implements("PPoly.__call__")
def _piecewise(spline: Any, x: Value, nu: int = 0, extrapolate: Any = None) -> Value:
    if isinstance(spline, interpolate.BPoly):
        spline = interpolate.PPoly.from_bernstein_basis(spline)
    extrapolate = spline.extrapolate if extrapolate is None else extrapolate
    return _placed(_pieces(spline.x, spline.c, x, nu, extrapolate), operand(x), spline.axis)


def _power_form(spline: Any) -> tuple[Any, Any]:
    """The breaks and coefficients of a B-spline, from its derivatives at the start of each piece."""
    breaks = np.unique(spline.t[spline.k : len(spline.t) - spline.k])
    along_rows = interpolate.BSpline(spline.t, spline.c, spline.k)
    return breaks, np.array([along_rows(breaks[:-1], m) / math.factorial(m) for m in range(spline.k, -1, -1)])


@_implements("BSpline.__call__")
def _basis_spline(spline: Any, x: Value, nu: int = 0, extrapolate: Any = None) -> Value:
    extrapolate = spline.extrapolate if extrapolate is None else extrapolate
    return _placed(_pieces(*_power_form(spline), x, nu, extrapolate), operand(x), spline.axis)


@_implements("splev")
def splev(x: Value, tck: Any, der: int = 0, ext: int = 0) -> Value:
    if is_traced(tck) or np.ndim(tck.c if isinstance(tck, interpolate.BSpline) else tck[1]) != 1:
        raise Untraceable("splev is compiled for one spline that does not depend on the point")
    spline = tck if isinstance(tck, interpolate.BSpline) else interpolate.BSpline(*tck)
    x, (breaks, coefficients) = cast(x, FLOAT), _power_form(spline)
    outside = (x < breaks[0]) | (x > breaks[-1])
    if ext == 2:
        fail(outside)
    if ext == 3 and not der:  # FITPACK's derivatives ignore this mode
        x = np.clip(x, breaks[0], breaks[-1])
    result = _pieces(breaks, coefficients, x, der)
    return np.where(outside, 0.0, result) if ext == 1 else result


@_implements("UnivariateSpline.__call__")
def _univariate(spline: Any, x: Value, nu: int = 0, ext: int | str | None = None) -> Value:
    mode = ("extrapolate", "zeros", "raise", "const").index(ext) if isinstance(ext, str) else ext
    return splev(x, spline._eval_args, nu, spline.ext if mode is None else mode)


@_implements("interp1d.__call__")
def _interp1d(f: Any, x: Value) -> Value:
    return _sampled(f, np.asarray(f.x, FLOAT), np.moveaxis(f.y, f.axis, 0), x)


def _sampled(f: Any, grid: Value, y: Value, x: Value) -> Value:
    """Interpolate the rows of `y` with the options of the interp1d `f`."""
    x = cast(x, FLOAT)
    result = _inside(f, grid, y, x)
    if not isinstance(f.fill_value, str):  # which would be "extrapolate"
        below, above = (_widened(beyond, y.shape[1:]) for beyond in (x < grid[0], x > grid[-1]))
        if f.bounds_error:
            fail(below | above)
        fills = f.fill_value if isinstance(f.fill_value, tuple) else (f.fill_value,) * 2
        result = np.where(below, fills[0], np.where(above, fills[1], result))
    return _placed(result, x, f.axis)


def _inside(f: Any, grid: Value, y: Value, x: Value) -> Value:
    if f._kind == "linear":
        if y.ndim == 1 and not isinstance(f.fill_value, str):
            return interp(x, grid, y)
        slopes = np.diff(y, axis=0) / _widened(np.diff(grid), y.shape[1:])
        return _pieces(grid, np.stack([slopes, y[:-1]]), x)
    if f._kind == "spline":
        build = functools.partial(interpolate.make_interp_spline, grid, k=f._spline.k)
        if f._spline.k == 0:
            return _rows(y, searchsorted(grid[1:], x, "right"))
        return _pieces(*_through(lambda heights: _power_form(build(heights)), y), x)
    if f._kind in ("nearest", "nearest-up"):
        middles = grid[1:] / 2 + grid[:-1] / 2
        return _rows(y, searchsorted(middles, x, "left" if f._kind == "nearest" else "right"))
    index = searchsorted(grid[1:], x, "right") if f._kind == "previous" else searchsorted(grid[:-1], x, "left")
    unreached = x < grid[0] if f._kind == "previous" else x > grid[-1]
    return np.where(_widened(unreached, y.shape[1:]), np.nan, _rows(y, index))


def _through(fit: Any, y: Value) -> tuple[Any, Value]:
    """The breaks and coefficients that `fit` gives, which is linear in the heights `y`."""
    if not isinstance(y, Traced):
        return fit(y)  # type: ignore[no-any-return]
    if y.ndim != 1 or len(y) > _MOST_TRACED_KNOTS:
        raise Untraceable(f"a spline through traced heights is compiled for one row of up to {_MOST_TRACED_KNOTS}")
    fail(~np.isfinite(y))
    breaks, basis = fit(np.eye(len(y)))
    return breaks, basis @ y


@_implements("interp1d")
def _make_interp1d(x: Value, y: Value, kind: Any = "linear", **options: Any) -> Any:
    """An interpolator that the function builds from the point."""
    x, y = operand(x), cast(y, FLOAT)
    if y.shape != x.shape or (isinstance(x, Traced) and kind != "linear") or is_traced(options):
        raise Untraceable("interp1d is built for one row of heights, and on a moving grid only if linear")
    order = np.arange(len(x)) if options.get("assume_sorted") else np.argsort(x, kind="stable")
    f = interpolate.interp1d(np.arange(len(x)), np.zeros(len(x)), kind, **options)
    return functools.partial(_sampled, f, _rows(cast(x, FLOAT), order), _rows(y, order))


@_implements("CubicSpline")
def _make_cubic_spline(x: Value, y: Value, *, bc_type: str = "not-a-knot", extrapolate: bool = True) -> Any:
    if is_traced(x) or bc_type not in ("not-a-knot", "natural", "clamped"):
        raise Untraceable("CubicSpline is compiled on a known grid, with a named condition that is not periodic")
    pieces = _through(lambda unit: (np.asarray(x, FLOAT), interpolate.CubicSpline(x, unit, 0, bc_type).c), operand(y))
    return functools.partial(_pieces, *pieces, extrapolate=extrapolate)


@_implements("RegularGridInterpolator.__call__")
def _on_grid(f: Any, xi: Value, method: str | None = None) -> Value:
    if (method or f.method) != "linear":
        raise Untraceable("RegularGridInterpolator is compiled only with method='linear'")
    if isinstance(xi, tuple) and len(xi) > 1:
        xi = np.stack(np.broadcast_arrays(*map(operand, xi)), axis=-1)
    else:
        xi = operand(xi[0] if isinstance(xi, tuple) else xi)
        xi = xi.reshape(-1, len(f.grid)) if xi.ndim < 2 else xi
    coordinates, shape = list(np.moveaxis(cast(xi, FLOAT), -1, 0)), f.values.shape[len(f.grid) :]
    ends, outside = [], False
    for grid, x in zip(f.grid, coordinates, strict=True):
        piece = interval(grid, x)
        part = (x - gather(grid, piece)) / gather(np.diff(grid), piece)
        ends.append([(piece, 1 - part), (piece + 1, part)])
        outside = outside | (x < grid[0]) | (x > grid[-1])
    result = 0.0
    for corner in itertools.product(*ends):
        indices, weights = zip(*corner)
        result = result + getitem(f.values, indices) * _widened(math.prod(weights), shape)
    if f.bounds_error:
        fail(outside | np.isnan(xi).any(-1))
    filled = _widened(outside & ~np.isnan(xi).any(-1), shape)
    return result if f.fill_value is None else np.where(filled, f.fill_value, result)
