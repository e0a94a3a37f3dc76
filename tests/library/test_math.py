"""`math` on traced values: Python's results, and a halt exactly where Python raises."""

import itertools
import math

import numpy as np
import pytest
from checks import assert_compiles

import buffon

EDGES = [0.0, -0.0, 1e-300, 0.3, -0.3, 1.0, -1.0, 2.0, 2.5, -2.5, 7.0, 800.0, -800.0, math.inf, -math.inf, math.nan]
ONE = """exp exp2 expm1 log log1p log2 log10 sqrt cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh
atanh erf erfc gamma lgamma fabs degrees radians isnan isinf isfinite floor ceil trunc"""
TWO = "pow log fmod remainder atan2 hypot copysign isclose"


def raises(function, point):
    try:
        function(point)
    except (ValueError, OverflowError, ZeroDivisionError):
        return True
    return False


def assert_follows_python(function, points):
    bad = [point for point in points if raises(function, point)]
    good = [point for point in points if not raises(function, point)]
    compiled = assert_compiles(function, good, rtol=1e-14, atol=1e-300)
    for point in bad:
        with pytest.raises((ValueError, OverflowError, ZeroDivisionError), match=r"math|convert|division|negative"):
            compiled(np.array([*good * 20, point, *good * 20]))


@pytest.mark.parametrize("name", ONE.split())
def test_functions_of_one_number(name):
    function = getattr(math, name)
    assert_follows_python(lambda x: function(x), EDGES)


@pytest.mark.parametrize("name", TWO.split())
def test_functions_of_two_numbers(name):
    function = getattr(math, name)
    assert_follows_python(lambda x: function(x[0], x[1]), list(itertools.product(EDGES, EDGES)))


def test_counting():
    def counts(x):
        n, k = int(x[0]), int(x[1])
        return np.array([math.factorial(k), math.comb(n, k), math.perm(n, k), math.gcd(n, -k)])

    assert_follows_python(counts, list(itertools.product([0.0, 1.0, 12.0, 50.0, -1.0], [0.0, 1.0, 8.0, -1.0])))


def test_functions_of_sequences():
    def results(x):
        cancelling = math.fsum([x[0], 1e30, -1e30])
        sums = [math.fsum(x), math.fsum(v * v for v in x), cancelling, math.prod(x), math.prod([x[0], 2], start=3)]
        return np.array([*sums, math.hypot(*x), math.dist(x[:2], (1, 2)), *math.modf(x[0])])

    assert_compiles(results, np.random.default_rng(5).normal(size=(9, 5)), rtol=1e-15, atol=0)


def test_results_are_plain_numbers():
    compiled = buffon.compile(lambda x: 1 / math.sin(x), 1.0, compile=True)
    with pytest.raises(ZeroDivisionError):
        compiled(np.array([1.0, 0.0]))
