"""What a univariate family is, and the pieces that several families' formulas share."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import special

from buffon.compiler.values import Value
from buffon.library.stats.known import both, select, times

Formula = Callable[..., Value]

SQRT_2 = math.sqrt(2)
LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)
LOG_SQRT_2PI = math.log(2 * math.pi) / 2
NEARLY_NORMAL = 1e100  # degrees of freedom that stand for infinity, so that it needs no formula of its own
_LOG_OF_UNDERFLOW = -1075 * LOG_2
_SERIES_BELOW = 1e-4  # four terms then leave a relative error under 1e-16


def positive(*shapes: Value) -> Value:
    return reduce(both, (shape > 0 for shape in shapes), np.True_)


@dataclass(frozen=True)
class Family:
    """A distribution with location 0 and scale 1. Formulas take the shapes last, in SciPy's order.

    The log density is `kernel(z) + constant()`. Formulas need only hold inside the support and for valid
    shapes, but a kernel must give NaN for NaN. One of the four tails gives the others; more are for accuracy.
    """

    kernel: Formula
    constant: Formula = lambda *shapes: 0.0
    support: Callable[..., tuple[Value, Value]] = lambda *shapes: (-np.inf, np.inf)
    valid: Formula = positive
    excludes_low: bool = False  # the density is zero at the lower end itself
    takes_log: bool = False  # the kernel's first arguments are z and log z, which is cheap for known data
    unit: float = 1.0  # the kernel takes z / unit, which costs nothing since it is folded into the scale
    cdf: Formula | None = None
    sf: Formula | None = None
    logcdf: Formula | None = None
    logsf: Formula | None = None
    quantile: Formula | None = None  # of `below` and `above`, which sum to 1; the smaller one is exact


def flat(z: Value) -> Value:
    """The kernel of a uniform density."""
    return select(np.isnan(z), np.nan, 0.0)


def underflowing(logarithm: Value) -> Value:
    """For the families where SciPy takes the log of the density, and so gives -inf once that underflows."""
    return select(logarithm < _LOG_OF_UNDERFLOW, -np.inf, logarithm)


def log_chance(chance: Value, complement: Value) -> Value:
    """The log of `chance`, from whichever of it and its complement is more accurate."""
    return np.where(chance < 0.5, np.log(chance), np.log1p(-complement))


def symmetric(lower_quantile: Formula) -> Formula:
    """A family's `quantile`, from that of its lower half."""

    def quantile(below: Value, above: Value) -> Value:
        is_low = below < above
        return np.where(is_low, 1.0, -1.0) * lower_quantile(np.where(is_low, below, above))

    return quantile


normal_quantile = symmetric(special.ndtri)


def log_gamma_excess(a: Value) -> Value:
    """`log(Γ(a + ½) / (Γ(a) √a))`. Its terms cancel for large `a`, where Stirling's series takes over."""
    r = 1 / a
    series = r * (-1 / 8 + r * r * (1 / 192 + r * r * (-1 / 640 + r * r * (17 / 14336))))
    return select(a > 30, series, special.gammaln(a + 0.5) - special.gammaln(a) - 0.5 * np.log(a))


def log1p_ratio(c: Value, z: Value) -> Value:
    """`log(1 + c z) / c`, with the right value and derivatives at `c = 0`."""
    u = times(c, z)
    return select(np.abs(u) < _SERIES_BELOW, z * (1 - u * (1 / 2 - u * (1 / 3 - u / 4))), np.log1p(u) / c)


def expm1_ratio(c: Value, y: Value) -> Value:
    """The inverse of `log1p_ratio`."""
    u = c * y
    return select(np.abs(u) < _SERIES_BELOW, y * (1 + u * (1 / 2 + u * (1 / 6 + u / 24))), np.expm1(u) / c)
