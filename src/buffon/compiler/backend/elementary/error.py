"""The error function and its complements."""

import math

from buffon.compiler.backend.assembler import Vec, call, rarely, where
from buffon.compiler.backend.elementary.exponential import exp_of_sum
from buffon.compiler.backend.elementary.polynomials import exact_product, fma, polynomial

# Chebyshev fit in x² of erf(x) / x - 1, for |x| <= 1.
_ERF = (
    0.12837916709551256, -0.37612638903183543, 0.11283791670945006, -0.02686617064323777,
    0.0052239776071164225, -0.0008548325975389692, 0.00012055294904839707, -1.492473690741966e-05,
    1.6447424703317362e-06, -1.6208483801871705e-07, 1.3720064546777686e-08, -7.795898827002142e-10,
)  # fmt: skip
# A rational function that interpolates erfcx(x) at the Chebyshev points of x / (x + 3), for x >= 0.
_ERFCX_ABOVE = (
    1.0, 2.447622455793278, 2.9575413412296268, 2.2878173377910858, 1.2449265471579918, 0.496202912000531,
    0.14665359700904296, 0.031809451210944015, 0.004871520608500611, 0.0004801270931912068,
    2.3519482132518513e-05,
)  # fmt: skip
_ERFCX_BELOW = (
    1.0, 3.5760016228887945, 5.992627073996886, 6.226024039440529, 4.467672448239768, 2.33227805290475,
    0.9072616528654476, 0.2642331618992664, 0.056806285851670135, 0.00865538906064094,
    0.0008510031152508264, 4.1687196677085916e-05,
)  # fmt: skip
_FAR = 2.0**30  # beyond it, erfcx is proportional to 1 / x


def erf(x: Vec) -> Vec:
    far = call("copysign", 1.0 - _upper_tail(abs(x), 6.0), x)
    return where(abs(x) < 1.0, fma(x, polynomial(x * x, _ERF), x), far)


def erfc(x: Vec) -> Vec:
    tail = _upper_tail(abs(x), 28.0)
    return where(x < 0.0, 2.0 - tail, tail)


def erfcx(x: Vec) -> Vec:
    """`exp(x²) erfc(x)`."""
    size = abs(x)
    value = rarely(size > _FAR, lambda: 1 / math.sqrt(math.pi) / size, _scaled_tail(size))
    return rarely(x < 0.0, lambda: 2.0 * _exp_of_square(where(size > 28.0, 28.0, size), 1.0) - value, value)


def _upper_tail(x: Vec, negligible: float) -> Vec:
    x = where(x > negligible, negligible, x)
    return _exp_of_square(x, -1.0) * _scaled_tail(x)


def _scaled_tail(x: Vec) -> Vec:
    return polynomial(x, _ERFCX_ABOVE) / polynomial(x, _ERFCX_BELOW)


def _exp_of_square(x: Vec, sign: float) -> Vec:
    return exp_of_sum(*exact_product(sign * x, x))
