"""NumPy, `math`, SciPy and Python's builtins as traceable code over the primitives.

Each function here is registered in `compiler/table.py`, and is called only when an argument is traced, unless it is
marked `always`. An option that a function here does not take is a `TypeError`, which sends the run to Python.
"""

from buffon.compiler.table import defer
from buffon.library import (
    builtin,
    calculus,
    callbacks,
    contractions,
    creation,
    linalg,
    math,
    matrices,
    operators,
    polynomials,
    products,
    reductions,
    shapes,
    sorting,
    statistics,
    subscripts,
    transcendental,
    ufunc_methods,
    ufuncs,
)

__all__ = [
    "builtin",
    "calculus",
    "callbacks",
    "contractions",
    "creation",
    "linalg",
    "math",
    "matrices",
    "operators",
    "polynomials",
    "products",
    "reductions",
    "shapes",
    "sorting",
    "statistics",
    "subscripts",
    "transcendental",
    "ufunc_methods",
    "ufuncs",
]

defer("scipy.special", "buffon.library.special")
defer("scipy.stats", "buffon.library.stats")
defer("scipy.linalg", "buffon.library.scipy_linalg")
defer("pandas", "buffon.library.labelled")
defer("scipy.integrate", "buffon.library.scipy_integrate")
defer("scipy.interpolate", "buffon.library.scipy_interpolate")
defer("scipy.spatial.distance", "buffon.library.scipy_distance")
