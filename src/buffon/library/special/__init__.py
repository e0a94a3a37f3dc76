"""`scipy.special`, for real arguments. Nothing here imports SciPy.

SciPy's ufuncs reach these versions when they are given a traced value. Its `logsumexp`, `softmax` and
`log_softmax` are not ufuncs, so our own code imports ours.
"""

from buffon.library.log_sums import log_softmax, logsumexp, softmax
from buffon.library.special import bessel, gamma, incomplete, logarithmic, normal, orthogonal

__all__ = [
    "bessel",
    "gamma",
    "incomplete",
    "log_softmax",
    "logarithmic",
    "logsumexp",
    "normal",
    "orthogonal",
    "softmax",
]
