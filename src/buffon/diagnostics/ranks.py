"""Ranks, and the normal scores that make diagnostics work for any distribution."""

import functools

import numpy as np

from buffon.compiler.graph import Array

# -z / t as a polynomial in (log t - 1.25) / 1.1, where t² = -2 log p; highest power first.
# Fitted on [-1, 1] with mpmath.chebyfit.
_QUANTILE = (
    1.673569411228254e-12, -3.264505897994151e-11, -1.5253952834587623e-11, 3.6064944322269223e-10,
    6.040247466773217e-11, -2.305218713076895e-09, -7.73068368921075e-12, 1.2192813816865432e-08,
    -2.163824772216917e-09, -6.193647934739654e-08, 2.5512824256095205e-08, 3.2132152639283773e-07,
    -2.4260439809234267e-07, -1.606423704761489e-06, 7.616255032146884e-07, 1.996381565051049e-05,
    -9.131898185429143e-05, 0.0004371035705501062, -0.002762249880005726, 0.014514786584515204,
    -0.05517593808597797, 0.1495741001381065, -0.28027741512077253, 0.33037712998899776,
    0.8133940714730229,
)  # fmt: skip


def normal_quantile(p: Array | float) -> Array:
    """Standard normal quantiles to 1e-13, for p at least 1e-23 from 0 and 1. SciPy is slow to import."""
    t = np.sqrt(-2 * np.log(np.minimum(p, 1 - p)))
    z: Array = np.copysign(t * np.polyval(_QUANTILE, (np.log(t) - 1.25) / 1.1), p - 0.5)
    return z


def doubled_ranks(x: Array) -> Array:
    """Twice the rank, from 0, of each value among those of its `x[i]`. Ties get their average."""
    rows = x.reshape(len(x), -1)
    size = rows.shape[1]
    order = (np.argsort(rows, axis=1) + size * np.arange(len(rows))[:, None]).ravel()
    ordered = rows.ravel()[order]
    begins = np.ones(x.size + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=begins[1:-1])
    begins[::size] = True
    ranks = np.empty(x.size, np.intp)
    if begins.all():
        ranks[order] = np.tile(np.arange(0, 2 * size, 2), len(rows))
    else:
        edges = np.flatnonzero(begins)
        lengths = np.diff(edges)
        ranks[order] = np.repeat(2 * (edges[:-1] % size) + lengths - 1, lengths)
    return ranks.reshape(x.shape)


def score_table(size: int) -> Array:
    """The normal score for each doubled rank among `size` values."""
    return _kept_table(size) if size <= 2**16 else _table(size)


def _table(size: int) -> Array:
    lower = normal_quantile((np.arange(size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    return np.concatenate([lower, [0.0], -lower[::-1]])


_kept_table = functools.lru_cache(8)(_table)


def normal_scores(x: Array) -> Array:
    scores: Array = score_table(x[0].size)[doubled_ranks(x)]
    return scores
