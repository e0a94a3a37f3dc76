"""The error function, the normal distribution function, and their inverses."""

import functools
import math

import numpy as np

from buffon.compiler.values import Value, elementwise
from buffon.library.formulas import negate_if, polynomial, rarely, real_function

special = functools.partial(real_function, "scipy.special")

# Normal quantiles, in the ranges and variables of Wichura (1988), with one tail range for his two. Each
# rational function interpolates mpmath's values at Chebyshev points in the logarithm of a shifted variable.
# The quantile of ½ + q, over q, in 0.425² - q²:
_CENTRE_ABOVE = (
    3.387132872796367, 153.84253433511407, 2741.5817119039707, 24378.749092357564, 113961.20973075506,
    271267.8063410263, 293329.73443985434, 110461.16305383443, 6414.314084533724,
)  # fmt: skip
_CENTRE_BELOW = (
    1.0, 48.42494994440923, 932.8821782955358, 9141.146015854873, 48415.37747718732, 136300.69169603375,
    187559.87863922998, 104508.5056801061, 14813.003164173802,
)  # fmt: skip
# The quantile of 1 - exp(-s²), in s - 1.6, for s up to 27.3:
_TAIL_ABOVE = (
    1.4234371107496837, 4.909036935051264, 6.717678433363107, 4.912169803101343, 2.149032588768522,
    0.5893673979044196, 0.10185904477061121, 0.010759681817740006, 0.0006510819186410924,
    2.0365286722648173e-05, 2.7850760147419467e-07, 1.165843096628248e-09,
)  # fmt: skip
_TAIL_BELOW = (
    1.0, 2.248984673474893, 2.10760577289539, 1.0775611005067804, 0.329675200798526, 0.06182644541098128,
    0.006941822869689516, 0.0004384268340420338, 1.4090573921420473e-05, 1.9561655625352639e-07,
    8.243746819219264e-10,
)  # fmt: skip
_ROOT_HALF = math.sqrt(0.5)

erf, erfc, erfcx = (special(name)(functools.partial(elementwise, name)) for name in ("erf", "erfc", "erfcx"))
special("ndtr")(lambda x: 0.5 * erfc(x * -_ROOT_HALF))


@special("log_ndtr")
def log_ndtr(x: Value) -> Value:
    scaled, exponent = 0.5 * erfcx(negate_if(x < 0, x) * _ROOT_HALF), -0.5 * x * x
    return np.where(x < 0, np.log(scaled) + exponent, np.log1p(-scaled * np.exp(exponent)))


def _quantile(q: Value, log_tail: Value) -> Value:
    """The quantile of `½ + q`, given also the logarithm of the smaller tail."""
    r, s = 0.180625 - q * q, np.sqrt(-log_tail) - 1.6
    above = np.where(r >= 0, q * polynomial(r, _CENTRE_ABOVE), negate_if(q < 0, polynomial(s, _TAIL_ABOVE)))
    below = np.where(r >= 0, polynomial(r, _CENTRE_BELOW), polynomial(s, _TAIL_BELOW))
    return np.where(s == np.inf, q * np.inf, above / below)


@special("ndtri")
def ndtri(p: Value) -> Value:
    return _quantile(p - 0.5, np.log(np.minimum(p, 1 - p)))


special("erfinv")(lambda y: _ROOT_HALF * _quantile(y / 2, np.log((1 - np.abs(y)) / 2)))
special("erfcinv")(lambda y: _ROOT_HALF * _quantile((1 - y) / 2, np.log(np.minimum(y, 2 - y)) - math.log(2)))


@special("ndtri_exp")
def ndtri_exp(y: Value) -> Value:
    def beyond_the_fit() -> Value:
        t = np.sqrt(-y)
        for _ in range(5):  # each step gains three digits
            t = np.sqrt(np.log(erfcx(t) / 2) - y)
        return t / -_ROOT_HALF

    usual = _quantile(np.expm1(y + math.log(2)) / 2, np.where(y < -1, y, np.log(-np.expm1(y))))
    return rarely((y < -745) & (y > -np.inf), beyond_the_fit, usual)
