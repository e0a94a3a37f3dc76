"""Which of the functions that users call treat each element on its own."""

from typing import Any

import numpy as np

from buffon.compiler import table

OPERATORS = "operator:add sub mul truediv pow neg pos abs invert and_ or_ xor lt le gt ge eq ne"
_OTHERS = (
    "operator:floordiv mod lshift rshift",
    "builtins:abs pow",
    "numpy:clip ndarray.clip sinc nan_to_num round ndarray.round",
)
_UNIVARIATE = ("scipy.stats._distn_infrastructure", "buffon.library.stats.univariate")
_DISTRIBUTION_METHODS = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "logcdf", "sf", "logsf", "ppf", "isf")


def is_ufunc(function: Any) -> bool:
    return isinstance(function, np.ufunc) and function.signature is None and function.nout == 1


def is_elementwise(function: Any) -> bool:
    univariate = getattr(function, "__module__", None) in _UNIVARIATE
    return (
        is_ufunc(function)
        or any(table.is_one_of(function, names) for names in (OPERATORS, *_OTHERS))
        or (univariate and function.__name__ in _DISTRIBUTION_METHODS)
    )
