"""NumPy, `math`, SciPy and Python's builtins as traceable code over the primitives.

Each function here is registered in `compiler/table.py`, and is called only when an argument is traced, unless it is
marked `always`. An option that a function here does not take is a `TypeError`, which sends the run to Python.
"""

from buffon.compiler.table import defer
from buffon.library import builtin, creation, linalg, operators, products, reductions, shapes, ufuncs

__all__ = ["builtin", "creation", "linalg", "operators", "products", "reductions", "shapes", "ufuncs"]

defer("scipy.special", "buffon.library.special")
defer("scipy.stats", "buffon.library.stats")
defer("scipy.linalg", "buffon.library.scipy_linalg")
