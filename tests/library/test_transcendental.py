"""NumPy's real functions that are built from the primitives, against NumPy's own."""

import itertools

import numpy as np
import pytest
from checks import assert_compiles

import buffon

rng = np.random.default_rng(3)
EDGES = np.array([0, 5e-324, 1e-200, 0.5, 1, 1.5, 2, 8, 709.78, 710.4, 745, 1e22, 1e200, 1.7e308, np.inf])
EDGES = np.concatenate([EDGES, -EDGES, [np.nan]])
LINE = np.concatenate([EDGES, rng.uniform(-1, 1, 200), rng.uniform(-30, 30, 200), 1 + rng.normal(size=20) / 1e9])
PAIRS = np.concatenate([list(itertools.product(EDGES, EDGES)), rng.normal(size=(300, 2))])

ONE = """tan arcsin arccos sinh cosh arcsinh arccosh arctanh log2 log10 exp2 cbrt sign signbit reciprocal
deg2rad rad2deg round fix nan_to_num real imag modf"""
TWO = "arctan2 hypot float_power heaviside divmod isclose"


def assert_agrees(function, points):
    got = buffon.compile(function, np.ones_like(points[0]), compile=True)(points)
    with np.errstate(all="ignore"):
        expected = np.array([function(point) for point in points], float)
    np.testing.assert_allclose(got, expected, rtol=4 * 2.0**-52, atol=1e-323)
    np.testing.assert_array_equal(np.signbit(got[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("name", ONE.split())
def test_functions_of_one_number(name):
    assert_agrees(lambda x: np.array(getattr(np, name)(x)), LINE)


@pytest.mark.parametrize("name", TWO.split())
def test_functions_of_two_numbers(name):
    assert_agrees(lambda x: np.array(getattr(np, name)(x[0], x[1])), PAIRS)


@pytest.mark.parametrize("ufunc", [np.logaddexp, np.logaddexp2, np.fmax, np.fmin])
def test_soft_and_hard_extremes(ufunc):
    assert_compiles(lambda x: ufunc(x[0], x[1]), PAIRS, rtol=1e-15, atol=1e-15)


def test_known_exponents():
    exponents = [-4, -3, -2, -1, 0, 0.5, 1.5, 2, 3, 9]
    assert_compiles(lambda x: np.array([x**k for k in exponents]), LINE[-np.inf != LINE], rtol=1e-15, atol=1e-320)


def test_options():
    def results(x):
        return np.array([np.round(x, 2), x.round(-1), np.round(int(x), -1), np.sinc(x), np.allclose(x, 3, atol=9)])

    assert_compiles(results, np.append(rng.uniform(-40, 40, 50), [0, 1e-7]), rtol=1e-14, atol=1e-16)


def test_exact_powers_and_roots():
    k = np.arange(-15.0, 16)
    logs = buffon.compile(lambda x: np.array([np.log10(x[0]), np.log2(x[1]), np.cbrt(x[2])]), np.ones(3), compile=True)
    np.testing.assert_array_equal(logs(np.column_stack([10.0**k, 2.0**k, k**3])), np.column_stack([k, k, k]))
    pairs = list(itertools.product(range(-12, 13), range(14)))
    powers = buffon.compile(lambda x: x[0] ** x[1], np.ones(2), compile=True)(np.array(pairs, float))
    assert powers.tolist() == [base**exponent for base, exponent in pairs]
