"""Errors and verdicts, from arrays of draws or weights of any origin.

Reading order: `mixing` has the formulas and `exact` the public functions; `survey` applies the formulas to
bounded subsets, and `chains` turns its findings into a verdict; `means` gives error bars; `weights` stands
alone.
"""

from buffon.diagnostics.exact import ess, mcse, rhat
from buffon.diagnostics.weights import pareto_k

__all__ = ["ess", "mcse", "pareto_k", "rhat"]
