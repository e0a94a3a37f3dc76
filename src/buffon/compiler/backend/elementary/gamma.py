"""The logarithm of the gamma function, and its derivative.

Both step up by one below 1, use a rational function from 1 to 8 and Stirling's series beyond, and reflect
negative arguments. The three ranges share one logarithm.
"""

import math

from buffon.compiler.backend.assembler import Vec, call, rarely, subroutine, where
from buffon.compiler.backend.elementary import circular, exponential
from buffon.compiler.backend.elementary.polynomials import fma, polynomial

# Rational functions of t that interpolate at the Chebyshev points of log(1 + t), for 0 <= t <= 7.
# The first is lgamma(1 + t) / (t (t - 1)), and the second digamma(1 + t) / (1 + t - root).
_LGAMMA_ABOVE = (
    0.5772156649015329, 1.7880326294350601, 2.181823936254949, 1.3401363865224298, 0.4407550219858492,
    0.07673129987440297, 0.00659876627417328, 0.00024135628018942984, 2.6705170004649376e-06,
    1.7220294843490225e-09,
)  # fmt: skip
_LGAMMA_BELOW = (
    1.0, 3.5225724483837304, 5.00732318928034, 3.7001894807958498, 1.5302685560120772, 0.35666227616952323,
    0.045104686565977416, 0.002835634558788555, 7.461619229458866e-05, 5.51236911917317e-07,
)  # fmt: skip
_DIGAMMA_ABOVE = (
    1.2503801375034054, 2.163484973513964, 1.4201345962328134, 0.4572380037070231, 0.07734932402715641,
    0.006796196400434534, 0.0002857393519110348, 4.74025681039381e-06, 1.89601503460343e-08,
)  # fmt: skip
_DIGAMMA_BELOW = (
    1.0, 2.4138086039514772, 2.1839218567212018, 0.9773410500841452, 0.23652433913726492,
    0.031431400723323455, 0.002207967690616137, 7.405894620829253e-05, 9.529410162003497e-07,
    2.6709700743358285e-09,
)  # fmt: skip
_ROOT_HIGH, _ROOT_LOW = 1.4616321449683622, 9.549995429965697e-17
# Chebyshev fits in 1 / x², for x >= 8, of x (lgamma(x) - (x - ½) log x + x - ½ log 2π)
# and x² (log x - 1 / 2x - digamma(x)).
_STIRLING = (
    0.08333333333333025, -0.002777777767912452, 0.000793645716111539, -0.0005943175908563629,
    0.0007726514467211638,
)  # fmt: skip
_DIGAMMA_TAIL = (
    0.08333333333333287, -0.008333333331168558, 0.003968252342841619, -0.004166217650696842,
    0.007519088230747095, -0.017711160415846534,
)  # fmt: skip

_log, _sin, _cos = map(subroutine, (exponential.log, circular.sin, circular.cos))


def lgamma(x: Vec) -> Vec:
    size = abs(x)
    value = _lgamma_of_positive(size)

    def reflected() -> Vec:
        angle = math.pi * abs(x - call("rint", x))
        sine = _sin(angle) / math.pi
        result = where(size < 2.0**-60, value, -_log(size * sine) - value)
        return where(x.equals(-math.inf), x, where(angle.equals(0.0), math.inf, result))  # as in SciPy

    return rarely(x < 0.0, reflected, value)


def _lgamma_of_positive(x: Vec) -> Vec:
    small, large, log = x < 1.0, x >= 8.0, exponential.log(x)
    t = where(small, x, x - 1.0)
    above = where(large, 1.0, polynomial(t, _LGAMMA_ABOVE))
    ratio = above / where(large, x, polynomial(t, _LGAMMA_BELOW))
    tail = fma(ratio, polynomial(ratio * ratio, _STIRLING), (math.log(2 * math.pi) - 1) / 2)
    return where(large, fma(x - 0.5, log - 1.0, tail), fma(t * (t - 1.0), ratio, where(small, -log, 0.0)))


def digamma(x: Vec) -> Vec:
    value = _digamma_of_positive(where(x < 0.0, 1.0 - x, x))

    def reflected() -> Vec:
        angle = math.pi * (x - call("rint", x))
        return where(angle.equals(0.0), math.nan, value - math.pi * _cos(angle) / _sin(angle))

    return rarely(x < 0.0, reflected, value)


def _digamma_of_positive(x: Vec) -> Vec:
    small, inverse = x < 1.0, 1.0 / x
    t, z = where(small, x, x - 1.0), inverse * inverse
    ratio = polynomial(t, _DIGAMMA_ABOVE) / polynomial(t, _DIGAMMA_BELOW)
    near = fma((t - (_ROOT_HIGH - 1)) - _ROOT_LOW, ratio, where(small, -inverse, 0.0))
    return where(x < 8.0, near, exponential.log(x) - fma(z, polynomial(z, _DIGAMMA_TAIL), 0.5 * inverse))
