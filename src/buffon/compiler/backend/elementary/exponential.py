"""Exponentials, logarithms and powers."""

import math

from buffon.compiler.backend.arithmetic import ROUNDER
from buffon.compiler.backend.assembler import Vec, call, rarely, subroutine, where
from buffon.compiler.backend.elementary.polynomials import exact_product, exact_sum, fma, polynomial, shallow_polynomial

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
# Chebyshev fit of (2 atanh(s) / s - 2 - 2 s² / 3) / s⁴, likewise.
_LOG_TAIL = (
    0.4, 0.28571428571429364, 0.22222222221656232, 0.18181818335314404, 0.15384594970895457,
    0.13334804238225345, 0.11706248540922386, 0.11723051028097753,
)  # fmt: skip
_TWO_THIRDS_LOW = 3.700743415417188e-17
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_SMALLEST_NORMAL = 2.0**-1022
SAFE_EXPONENT = 700.0  # up to this size, `exp` neither overflows nor loses digits


def exp(x: Vec) -> Vec:
    """`2**k * exp(r)` for a small `r`."""
    r, k, both = _reduce(x, -746.0, 2046)
    return _scaled(shallow_polynomial(fma(k, -LOG2_LOW, r), (1.0, 1.0, *_EXP)), both)


def exp_of_sum(high: Vec, low: Vec) -> Vec:
    """`exp(high + low)`, with little error but the last rounding, so that 10 to the power 2 is 100."""
    r, k, both = _reduce(high, -746.0, 2046)
    low = fma(k, -LOG2_LOW, low)
    leading, error = exact_sum(r.code.constant(1.0, "f"), r)
    r = r + low
    return _scaled(leading + fma(r * r, polynomial(r, _EXP), error + low), both)


def _scaled(x: Vec, both: Vec) -> Vec:
    """`x` times two factors whose biased exponents sum to `both`: overflow and subnormals need no branch."""
    first = both >> 1
    return x * (first << 52).view("f") * ((both - first) << 52).view("f")


def expm1(x: Vec) -> Vec:
    r, k, exponent = _reduce(x, -40.0, 1022)
    r = fma(k, -LOG2_LOW, r)
    half = (exponent << 52).view("f")  # 2**k itself may overflow where the result does not
    return where(abs(x) < 2.0**-54, x, 2.0 * fma(half, fma(r * r, polynomial(r, _EXP), r), half - 0.5))


def tanh(x: Vec) -> Vec:
    size = abs(x)
    grown = expm1(where(size > 20.0, 40.0, size + size))
    return call("copysign", grown / (grown + 2.0), x)


def _reduce(x: Vec, lowest: float, bias: int) -> tuple[Vec, Vec, Vec]:
    """For `x = k LOG2_HIGH + r`: `r`, which is exact; `k`; and a word whose low bits hold `k + bias`."""
    x = where(x < lowest, lowest, x)
    x = where(x > 710.0, 710.0, x)
    shifted = fma(x, 1 / math.log(2), ROUNDER + bias)
    k = shifted - (ROUNDER + bias)
    return fma(k, -LOG2_HIGH, x), k, shifted.view("u")


def log(x: Vec) -> Vec:
    def unusual() -> Vec:
        value = where(x.equals(0.0), -math.inf, _log_of_parts(*_split(x * 2.0**54, -54)))
        return where(x >= 0.0, where(x.equals(math.inf), x, value), math.nan)

    return rarely(~((x >= _SMALLEST_NORMAL) & (x < math.inf)), unusual, ordinary_log(x))


def ordinary_log(x: Vec) -> Vec:
    """For an `x` that is known to be positive, finite and not subnormal."""
    return _log_of_parts(*_split(x))


def log_of_exp(x: Vec, grown: Vec) -> Vec:
    return rarely(abs(x) > SAFE_EXPONENT, lambda: subroutine(log)(grown), x)


def log1p(x: Vec) -> Vec:
    """`f` is worked out from `x`, because `1 + x` has lost its low bits."""
    whole = x + 1.0
    k, _ = _split(whole)
    scale = ((2046 - (_moved(whole) >> 52)) << 52).view("f")
    usual = call("copysign", _log_of_parts(k, fma(x, scale, scale - 1.0)), x)
    return rarely(~((x > -1.0) & (x < 2.0**1000)), lambda: log(whole), usual)


def _moved(x: Vec) -> Vec:
    """The bits of `x`, offset so that the exponent steps up at √2 and not at 2."""
    return x.view("u") + ((1023 << 52) - _SQRT_HALF_BITS)


def _split(x: Vec, extra: int = 0) -> tuple[Vec, Vec]:
    """`k` and `f` with `x * 2**extra = 2**k (1 + f)` and `1 + f` between √½ and √2, for a normal `x`."""
    k = ((_moved(x) >> 52) | 0x433 << 52).view("f") - (2.0**52 + 1023 - extra)
    return k, ((_moved(x) & (1 << 52) - 1) + _SQRT_HALF_BITS).view("f") - 1.0


def _log_of_parts(k: Vec, f: Vec) -> Vec:
    s = f / (f + 2.0)
    z = s * s
    # log(1 + f) = 2s + s z P(z), and 2s = f - s f: the large term, f, is exact.
    return fma(k, LOG2_HIGH, fma(s, fma(z, shallow_polynomial(z, _LOG), -f), fma(k, LOG2_LOW, f)))


def _long_log(k: Vec, f: Vec) -> tuple[Vec, Vec]:
    """`k log 2 + log(1 + f)` to about 63 bits, as a sum: `2s + 2s³/3` is worked out in two parts."""
    inverse = 1.0 / (f + 2.0)
    s = f * inverse
    s_low = call("fma", -s, f, fma(s, -2.0, f)) * inverse
    z, z_low = exact_product(s, s)
    cube, cube_low = exact_product(z, s)
    term, term_low = exact_product(cube, f.code.constant(2 / 3, "f"))
    low = fma(fma(z_low, s, cube_low), 2 / 3, fma(cube, _TWO_THIRDS_LOW, term_low))
    low = fma(s_low + s_low, fma(z, z, z) + 1.0, fma(k, LOG2_LOW, low))  # 1 + z + z² is the slope of atanh
    high, first_error = exact_sum(k * LOG2_HIGH, s + s)
    high, second_error = exact_sum(high, term)
    return exact_sum(high, fma(cube * z, polynomial(z, _LOG_TAIL), low + (first_error + second_error)))


def _power_of_parts(k: Vec, f: Vec, exponent: Vec) -> Vec:
    high, low = _long_log(k, f)
    product, error = exact_product(high, exponent)
    return exp_of_sum(product, where(abs(product) < 1000.0, fma(low, exponent, error), 0.0))


def pow(base: Vec, exponent: Vec) -> Vec:
    def unusual() -> Vec:
        size = abs(base)
        k, f = _split(where(size < _SMALLEST_NORMAL, size * 2.0**54, size))
        value = _power_of_parts(where(size < _SMALLEST_NORMAL, k - 54.0, k), f, exponent)
        limit = where((size < 1.0) ^ (exponent < 0.0), 0.0, math.inf)
        value = where(size.equals(0.0) | size.equals(math.inf), limit, value)
        value = where(size.equals(1.0), 1.0, value)
        whole, half = call("trunc", exponent).equals(exponent), exponent * 0.5
        value = where(whole & call("trunc", half).differs(half), call("copysign", value, base), value)
        undefined = (base < 0.0) & (base > -math.inf) & ~whole
        value = where(undefined | base.differs(base) | exponent.differs(exponent), math.nan, value)
        return where(exponent.equals(0.0) | base.equals(1.0), 1.0, value)

    ordinary = (base >= _SMALLEST_NORMAL) & (base < math.inf) & (abs(exponent) < math.inf)
    return rarely(~ordinary, unusual, _power_of_parts(*_split(base), exponent))
