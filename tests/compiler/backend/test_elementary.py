"""The vector maths library, against mpmath in its usual ranges and against NumPy and SciPy at the edges."""

import functools
import itertools

import mpmath
import numpy as np
import pytest
from scipy import special

import buffon

rng = np.random.default_rng(1)
N = 300


def between(low, high):
    return rng.uniform(low, high, N)


def sizes(low, high):
    return 10.0 ** between(low, high)


def signed(low, high):
    return sizes(low, high) * rng.choice([-1, 1], N)


def scaled_erfc(x):
    return mpmath.erfc(x) * mpmath.exp(x * x)


ANGLES = [between(-7, 7), signed(-10, 13), signed(12, 300), np.rint(sizes(0, 11)) * (np.pi / 2)]
POSITIVE = [between(0, 3), between(3, 12), sizes(-300, 300), 1 + signed(-15, -1), 2 + signed(-15, -1)]
# The function, its exact version, the bound in ulp that `elementary/__init__.py` states, and arguments.
CASES = {
    "exp": (np.exp, mpmath.exp, 1, [between(-1, 1), between(-745, 709.7)]),
    "expm1": (np.expm1, mpmath.expm1, 2, [between(-2, 2), between(-50, 709.7), signed(-320, 0)]),
    "log": (np.log, mpmath.log, 2, [between(0, 3), sizes(-323, 308), 1 + signed(-16, -1)]),
    "log1p": (np.log1p, mpmath.log1p, 2, [between(-1, 3), sizes(-320, 308), sizes(-15, 0) - 1]),
    "tanh": (np.tanh, mpmath.tanh, 3, [between(-1, 1), between(-25, 25), signed(-320, 0)]),
    "sin": (np.sin, mpmath.sin, 2, ANGLES),
    "cos": (np.cos, mpmath.cos, 2, ANGLES),
    "arctan": (np.arctan, mpmath.atan, 2, [between(-4, 4), signed(-20, 20)]),
    "lgamma": (special.gammaln, mpmath.loggamma, 8, POSITIVE),
    "digamma": (special.digamma, mpmath.digamma, 8, [*POSITIVE, 1.4616321449683622 + signed(-15, -1)]),
    "erf": (special.erf, mpmath.erf, 2, [between(-2, 2), between(-7, 7), signed(-320, 0)]),
    "erfc": (special.erfc, mpmath.erfc, 8, [between(-2, 2), between(-7, 27.5)]),
    "erfcx": (special.erfcx, scaled_erfc, 8, [between(-2, 2), between(-26, 30), sizes(0, 12)]),
}
EDGES = np.array([0, 5e-324, 1e-310, 2.3e-308, 1e-20, 0.5, 1, 2, 3, 2.5, 709.78, 745, 1e22, 1.7e308, np.inf])
EDGES = np.concatenate([EDGES, -EDGES, [np.nan]])
PAIRS = np.array(list(itertools.product(EDGES, EDGES)))


def edges_of(name):
    """SciPy's `gammaln` overflows at subnormals, where ours does not."""
    return np.where(abs(EDGES) < 1e-308, 0.0, EDGES) if name == "lgamma" else EDGES


@functools.cache
def compiled(name):
    return buffon.compile(lambda x: CASES[name][0](x), 1.0, compile=True)


def worst_ulp(got, exact, *arguments):
    with mpmath.workdps(40):
        truths = [exact(*map(mpmath.mpf, point)) for point in zip(*arguments)]
        return np.max([float(abs(a - b) / np.spacing(abs(float(b)))) for a, b in zip(got.tolist(), truths)])


def assert_same(got, expected, rtol):
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=1e-323)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("name", CASES)
def test_error_is_within_the_stated_ulp(name):
    _, exact, bound, ranges = CASES[name]
    x = np.concatenate(ranges)
    assert worst_ulp(compiled(name)(x), exact, x) <= bound


@pytest.mark.parametrize("name", CASES)
def test_edges_agree_with_numpy_and_scipy(name):
    x = edges_of(name)
    with np.errstate(all="ignore"):
        assert_same(compiled(name)(x), CASES[name][0](x), 1e-13 if name == "digamma" else 2e-15)


@pytest.mark.parametrize("name", CASES)
def test_bits_do_not_depend_on_the_lane_or_its_neighbours(name):
    edges = edges_of(name)
    alone = np.array([compiled(name)(np.full(16, x))[0] for x in edges])
    for shift in range(16):
        np.testing.assert_array_equal(compiled(name)(np.roll(edges, shift)), np.roll(alone, shift))


def test_arrays_of_every_short_length():
    def sums(x):
        return np.array([np.sum(np.log1p(np.sin(x[:length]))) for length in range(18)])

    points = rng.uniform(size=(3, 17))
    got = buffon.compile(sums, points[0], compile=True)(points)
    np.testing.assert_allclose(got, [sums(point) for point in points], rtol=1e-14)


def test_sine_of_a_huge_angle():
    assert compiled("sin")(np.array([1e22]))[0] == -0.8522008497671888


def test_gamma_functions_of_negative_numbers():
    x = np.concatenate([between(-5, 0), -sizes(-30, 6)])
    np.testing.assert_allclose(compiled("lgamma")(x), special.gammaln(x), rtol=1e-14, atol=1e-14)
    exact = [float(mpmath.digamma(value)) for value in x]
    np.testing.assert_allclose(compiled("digamma")(x), exact, rtol=1e-14, atol=1e-14)


def test_power():
    power = buffon.compile(lambda x: x[0] ** x[1], np.ones(2), compile=True)
    base = np.concatenate([between(0.5, 2), between(1.35, 1.45), sizes(-320, 300), 1 + signed(-15, -1)])
    exponent = rng.uniform(-740, 709, base.size) / np.log(base)
    assert worst_ulp(power(np.column_stack([base, exponent])), mpmath.power, base, exponent) <= 2
    with np.errstate(all="ignore"):
        assert_same(power(PAIRS), np.power(*PAIRS.T.copy()), 5e-16)


@pytest.mark.parametrize("ufunc", [np.fmod, np.remainder, np.floor_divide, np.maximum, np.minimum])
def test_division_and_extremes_of_floats(ufunc):
    pairs = np.concatenate([PAIRS, np.column_stack([signed(-3, 14), signed(-1, 2)]), [[1, 0.1], [-6, 0.3]]])
    got = buffon.compile(lambda x: ufunc(x[0], x[1]), np.ones(2), compile=True)(pairs)
    with np.errstate(all="ignore"):
        expected = ufunc(*pairs.T)
    np.testing.assert_array_equal(got, expected)
    if ufunc not in (np.maximum, np.minimum):  # which zero wins a tie differs between NumPy's own loops
        assert_same(got, expected, 0)


def test_division_of_integers_and_casts():
    def results(x):
        a, b = x.astype(int)
        return np.array([a // b, a % b, np.fmod(a, b), a // 7, a % -7, a % 8, a, a ** np.minimum(b % 5, 3)])

    numbers = [0.0, 1.0, 2.7, 7.0, 2.0**51 + 0.5, 2.0**53 + 2, 2.0**62]
    pairs = np.array(list(itertools.product([*numbers, *np.negative(numbers), 1024 - 2.0**63], repeat=2)))
    got = buffon.compile(results, np.ones(2), compile=True)(pairs)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got, np.array([results(pair) for pair in pairs], float))
