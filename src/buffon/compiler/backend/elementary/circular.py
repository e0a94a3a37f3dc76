"""The sine, cosine and arctangent."""

import math

from buffon.compiler.backend.arithmetic import ROUNDER
from buffon.compiler.backend.assembler import Vec, call, rarely, where
from buffon.compiler.backend.elementary.polynomials import fma, polynomial

_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)  # their sum

# Chebyshev fits in r² of (sin(r) / r - 1) / r² and (cos(r) - 1 + r² / 2) / r⁴, for |r| <= π / 4.
_SIN = (
    -0.16666666666666666, 0.008333333333330925, -0.00019841269836722437, 2.755731608382574e-06,
    -2.505112794596564e-08, 1.591784866512194e-10,
)  # fmt: skip
_COS = (
    0.041666666666666664, -0.0013888888888887382, 2.480158729874308e-05, -2.755731726001471e-07,
    2.0876143829213935e-09, -1.1382456865840483e-11,
)  # fmt: skip
# Chebyshev fit in t² of (arctan(t) / t - 1) / t², for |t| <= √2 - 1.
_ARCTAN = (
    -0.3333333333333333, 0.1999999999999552, -0.14285714284666542, 0.11111111015256361,
    -0.09090904578123903, 0.07692183190826087, -0.06664511447381948, 0.0585814891280221,
    -0.0508544973794026, 0.03923165829558719, -0.01917688711906226,
)  # fmt: skip


def sin(x: Vec) -> Vec:
    return rarely(abs(x) > 2.0**40, lambda: call("sin", x), where(x.equals(0.0), x, _turned_sine(x, 0)))


def cos(x: Vec) -> Vec:
    return rarely(abs(x) > 2.0**40, lambda: call("cos", x), _turned_sine(x, 1))


def _turned_sine(x: Vec, quarters: int) -> Vec:
    """`sin(x + quarters * π / 2)`, from `x = k π / 2 + r`."""
    shifted = fma(x, 2 / math.pi, ROUNDER + quarters)
    k, quadrant, r = shifted - (ROUNDER + quarters), shifted.view("i"), x
    for part in _HALF_PI:
        r = call("fma", k, -part, r)
    z = r * r
    odd = (quadrant << 63).view("b")  # `where` reads only the top bit
    value = where(odd, polynomial(z, (1.0, -0.5, *_COS)), fma(r * z, polynomial(z, _SIN), r))
    return (value.view("i") ^ ((quadrant & 2) << 62)).view("f")


def arctan(x: Vec) -> Vec:
    """Measured from the nearest of 0, π/4 and π/2."""
    size = abs(x)
    low, high = size < math.sqrt(2) - 1, size > math.sqrt(2) + 1
    t = where(low, size, where(high, -1.0, size - 1.0)) / where(low, 1.0, where(high, size, size + 1.0))
    quarters, z = where(low, 0.0, where(high, 1.0, 0.5)), t * t
    rest = fma(t * z, polynomial(z, _ARCTAN), quarters * _HALF_PI[1]) + t
    return call("copysign", fma(quarters, _HALF_PI[0], rest), x)
