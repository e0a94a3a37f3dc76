"""`scipy.special` on traced values, against SciPy's own."""

import itertools

import mpmath
import numpy as np
import pytest
from checks import assert_compiles
from scipy import special

import buffon
from buffon.library import special as ours

rng = np.random.default_rng(2)
SIZES = np.concatenate([[0, 1e-200, 1e-9, 0.5, 1, 2, 3, 20, 170, 600], rng.uniform(0, 1, 40), rng.uniform(0, 50, 60)])
LINE = np.concatenate([SIZES, -SIZES, [np.nan]])
WHOLE_LINE = np.concatenate([LINE, [np.inf, -np.inf, 1e5, -1e5, 1 - 1e-12]])
FEW = [-2.5, -0.3, 0, 1e-5, 0.4, 1, 2, 7.3, 40, np.nan]
SHAPES = [0.01, 0.5, 1, 2, 3.7, 30, 2000]


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float)


def each(names, points, rtol=1e-13, atol=1e-300):
    return [pytest.param(name, points, rtol, atol, id=name) for name in names.split()]


CASES = [
    *each("expit logit log_expit softplus entr exprel exp10 ndtri erfinv erfcinv", grid(WHOLE_LINE)),
    *each("ndtri_exp", grid([*LINE, np.inf, -np.inf])),
    *each("loggamma", grid(WHOLE_LINE), atol=1e-15),  # near 1, SciPy's has only this absolute accuracy
    *each("ndtr log_ndtr", grid(WHOLE_LINE), 1e-12),
    *each("gammasgn gamma factorial", grid(WHOLE_LINE), 1e-12),
    *each("rgamma i0 i1 i0e i1e k0 k1 k0e k1e exp1 expi", grid(LINE), 1e-12),
    *each("j0 j1 cosm1", grid(LINE), atol=3e-15),
    *each("xlogy xlog1py rel_entr kl_div huber pseudo_huber", grid(FEW, FEW)),
    *each("boxcox boxcox1p inv_boxcox inv_boxcox1p", grid(FEW, FEW[:-1])),
    *each("beta betaln", grid([-2.4, *SHAPES], [-0.3, *SHAPES]), 1e-11, 1e-15),
    *each("binom comb perm poch", grid([-2.4, 0, 1, 3.7, 5, 40, 2000], [-1, 0, 1, 1.5, 3, 7]), 1e-11),
    *each("gammainc gammaincc", grid([-1, 0, *SHAPES, 1e5], [*FEW, 1990, 2100, 1e5, np.inf]), 1e-9),
    *each("chdtr chdtrc pdtr pdtrc", grid(SHAPES, FEW[2:]), 1e-11),
    *each("betainc betaincc", grid(SHAPES, SHAPES, [-1, 0, 1e-9, 0.1, 0.5, 0.51, 0.999, 1, 2]), 1e-10),
    *each("stdtr", grid([-1, *SHAPES, 1e9, np.inf], [*FEW, -30, 1e-12, np.inf, -np.inf]), 1e-11),
]


@pytest.mark.parametrize(("name", "points", "rtol", "atol"), CASES)
def test_agrees_with_scipy(name, points, rtol, atol):
    function = getattr(special, name)
    assert_compiles(lambda x: function(*x), points, rtol=rtol, atol=atol)


def test_whole_results_are_exact():
    def counts(x):
        return np.array([special.gamma(x), special.factorial(x), special.comb(x, 4), special.perm(x, 3)])

    assert_compiles(counts, np.arange(1.0, 20), rtol=0, atol=0)


def test_log_beta_of_one_huge_argument_does_not_cancel():
    got = buffon.compile(lambda x: special.betaln(x, 2), 1.0, compile=True)(np.array([1e3, 1e8, 1e15]))
    np.testing.assert_allclose(got, [-np.log(x) - np.log(x + 1) for x in (1e3, 1e8, 1e15)], rtol=1e-15)


def test_quantiles_of_tiny_log_probabilities():
    """SciPy's lose three digits at -1e5, so these are checked against mpmath."""
    logs = np.array([-700, -746, -1e3, -1e5, -1e12])
    quantiles = buffon.compile(lambda y: special.ndtri_exp(y), -1.0, compile=True)(logs)
    np.testing.assert_allclose([float(mpmath.log(mpmath.ncdf(x))) for x in quantiles], logs, rtol=2e-15)


def test_arrays_broadcast_through_the_iterated_functions():
    def tails(x):
        return special.gammainc(x[:, None], [0.5, 9]) + special.betainc(2, x[:, None], [0.2, 0.9]) + special.j0(x[:2])

    assert_compiles(tails, rng.uniform(0.1, 30, (20, 3)))


def test_functions_with_known_orders():
    def values(x):
        names = ["legendre", "chebyt", "chebyu", "hermite", "hermitenorm", "laguerre"]
        results = [getattr(special, f"eval_{name}")(np.arange(6), x) for name in names]
        others = [special.polygamma(0, x), special.polygamma(1, x), special.multigammaln(x + 5, 3)]
        return np.concatenate([*results, others])

    assert_compiles(values, rng.uniform(-3, 3, 30), rtol=1e-11)


def test_sums_of_exponentials():
    def sums(x):
        return {
            "all": special.logsumexp(x),
            "list": special.logsumexp([x[0, 0], x[1, 1]]),
            "axis": special.logsumexp(x, axis=1, keepdims=True),
            "weights": special.logsumexp(x, axis=1, b=[1, 0, 2.5]),
            "sign": np.array(special.logsumexp(x[0], b=[1, -2, 1], return_sign=True)),
            "softmax": special.softmax(x, axis=0),
            "log_softmax": special.log_softmax(x, axis=1),
        }

    points = rng.normal(size=(6, 2, 3))
    points[1] -= 1000
    points[2, 1] = -np.inf
    points[3, 1, 0] = np.inf
    assert_compiles(sums, points)


def test_ours_work_on_concrete_values():
    x = rng.uniform(0.1, 5, 7)
    np.testing.assert_allclose(ours.logsumexp(x), special.logsumexp(x), rtol=1e-14)
    np.testing.assert_allclose(ours.gamma.gamma(x), special.gamma(x), rtol=1e-14)
    np.testing.assert_allclose(ours.incomplete.gammainc(2.5, x), special.gammainc(2.5, x), rtol=1e-13)
    assert ours.gamma.gammaln([0, -1, 1]).tolist() == [np.inf, np.inf, 0]
