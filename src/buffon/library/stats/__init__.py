"""Densities, tails and quantiles from `scipy.stats`.

`family.py` says what a family is. `real_line.py`, `half_line.py`, `bounded.py` and `counts.py` are the tables
of families, and `univariate.py` derives SciPy's methods from a row. `multivariate.py` has the distributions
of vectors, and `entries.py` ties all of them to SciPy's objects.
"""

from buffon.library.stats import entries

__all__ = ["entries"]
