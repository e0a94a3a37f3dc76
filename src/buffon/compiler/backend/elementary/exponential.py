"""Exponentials and logarithms."""

import math

from buffon.compiler.backend.arithmetic import ROUNDER
from buffon.compiler.backend.assembler import Vec, rarely, where
from buffon.compiler.backend.elementary.polynomials import fma, polynomial

# log 2 in two parts; the first has 32 significant bits, so its multiples are exact.
LOG2_HIGH, LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10

# Chebyshev fit of (exp(r) - 1 - r) / r² for |r| <= log(2) / 2.
_EXP = (
    0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062,
    0.0013888888917213717, 0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06,
    2.7620088445409746e-07, 2.510038549551032e-08,
)  # fmt: skip
# Chebyshev fit of (2 atanh(s) / s - 2) / s² in s², for |s| <= (√2 - 1) / (√2 + 1).
_LOG = (
    0.666666666666667, 0.39999999999899444, 0.2857142862600327, 0.22222211130259878,
    0.18182889455674947, 0.15331710618210773, 0.14616585424888623,
)  # fmt: skip
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


def exp(x: Vec) -> Vec:
    """`2**k * exp(r)` for a small `r`. Two factors make up `2**k`, so overflow and subnormals need no branch."""
    x = where(x < -746.0, -746.0, x)
    x = where(x > 710.0, 710.0, x)
    shifted = fma(x, 1 / math.log(2), ROUNDER + 2046)
    k = shifted - (ROUNDER + 2046)
    r = fma(k, -LOG2_LOW, fma(k, -LOG2_HIGH, x))
    both = shifted.view("u")  # the low bits hold the sum of the two factors' biased exponents
    first = both >> 1
    return polynomial(r, (1.0, 1.0, *_EXP)) * (first << 52).view("f") * ((both - first) << 52).view("f")


def log(x: Vec) -> Vec:
    def unusual() -> Vec:
        value = where(x.equals(0.0), -math.inf, _log_of_normal(x * 2.0**54, -54))
        return where(x >= 0.0, where(x.equals(math.inf), x, value), math.nan)

    return rarely(~((x >= 2.0**-1022) & (x < math.inf)), unusual, _log_of_normal(x, 0))


def _log_of_normal(x: Vec, extra: int) -> Vec:
    """`log(x * 2**extra)` as `k log 2 + log(1 + f)`, with `1 + f` between √½ and √2."""
    moved = x.view("u") + ((1023 << 52) - _SQRT_HALF_BITS)
    k = ((moved >> 52) | 0x433 << 52).view("f") - (2.0**52 + 1023 - extra)
    f = ((moved & (1 << 52) - 1) + _SQRT_HALF_BITS).view("f") - 1.0
    s = f / (f + 2.0)
    z = s * s
    # log(1 + f) = 2s + s z P(z), and 2s = f - s f: the large term, f, is exact.
    return fma(k, LOG2_HIGH, fma(s, fma(z, polynomial(z, _LOG), -f), fma(k, LOG2_LOW, f)))
