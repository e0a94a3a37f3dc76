"""R-hat, effective sample size and Monte Carlo standard error, from every draw.

They follow Vehtari et al. (2021), and equal the R package posterior. Each is NaN for a quantity that is
constant or not finite, or whose chains are copies of one another.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from buffon.compiler.graph import Array
from buffon.diagnostics.columns import Columns, groups
from buffon.diagnostics.mixing import Mixing, count_moves, has_copies, rescaled, split
from buffon.diagnostics.ranks import normal_scores
from buffon.diagnostics.verdict import issue
from buffon.runtime.points import brief
from buffon.runtime.settings import one_of

FEWEST_DRAWS = 4
TAILS = (0.05, 0.95)

_POOLED = (1, 2)
_ONE_SIGMA = (0.1586553, 0.8413447)

Statistic = Callable[..., Array]  # from floats shaped (quantity, chain, draw) to a value for each quantity


def _rank_rhat(x: Array) -> Array:
    folded = np.abs(x - np.median(x, axis=_POOLED, keepdims=True))
    bulk, tail = (Mixing(normal_scores(split(y))).rhat() for y in (x, folded))
    larger: Array = np.fmax(bulk, tail)
    return larger


def _mean_ess(x: Array) -> Array:
    return Mixing(split(x)).ess()


def _quantile_ess(x: Array, prob: float) -> Array:
    return _mean_ess((x <= np.quantile(x, prob, axis=_POOLED, keepdims=True)).astype(float))


def _tail_ess(x: Array) -> Array:
    """A discrete quantity may have nothing above a quantile. With no tail, its top value stands in."""
    smaller: Array = np.fmin(*(_quantile_ess(x, prob) for prob in TAILS))
    if (missing := np.isnan(smaller)).any():
        smaller[missing] = _mean_ess((x == x.max(axis=_POOLED, keepdims=True))[missing].astype(float))
    return smaller


def _squares(x: Array) -> Array:
    squares: Array = (x - x.mean(axis=_POOLED, keepdims=True)) ** 2
    return squares


def _sd_mcse(x: Array) -> Array:
    squares = _squares(x)
    error: Array = np.sqrt(squares.var(axis=_POOLED) / (4 * squares.mean(axis=_POOLED) * _mean_ess(squares)))
    return error


def _quantile_mcse(x: Array, prob: float) -> Array:
    from scipy.special import betaincinv

    ordered, size = np.sort(x.reshape(len(x), -1)), _quantile_ess(x, prob)
    low, high = (
        np.nan_to_num(betaincinv(size * prob + 1, size * (1 - prob) + 1, level)) * x[0].size for level in _ONE_SIGMA
    )
    ends = np.stack([np.floor(low), np.ceil(high)], axis=1).clip(1, x[0].size).astype(int) - 1
    return np.where(np.isnan(size), np.nan, np.diff(np.take_along_axis(ordered, ends, axis=1))[:, 0] / 2)


RHAT: dict[str, Statistic] = {
    "rank": _rank_rhat,
    "split": lambda x: Mixing(split(x)).rhat(),
    "raw": lambda x: Mixing(x).rhat(),
}
ESS: dict[str, Statistic] = {
    "bulk": lambda x: Mixing(normal_scores(split(x))).ess(),
    "tail": _tail_ess,
    "mean": _mean_ess,
    "sd": lambda x: _mean_ess(_squares(x)),
    "median": lambda x: _quantile_ess(x, 0.5),
    "quantile": _quantile_ess,
    "raw": lambda x: Mixing(x).ess(),
}
MCSE: dict[str, Statistic] = {
    "mean": lambda x: x.std(axis=_POOLED, ddof=1) / np.sqrt(_mean_ess(x)),
    "sd": _sd_mcse,
    "median": lambda x: _quantile_mcse(x, 0.5),
    "quantile": _quantile_mcse,
}


def evaluate(statistic: Statistic, x: Array, *, has_units: bool = False) -> Array:
    """`statistic` for the quantities of `x` that vary and are finite, and NaN for the others."""
    values = np.full(len(x), np.nan)
    valid = np.isfinite(x).all(axis=_POOLED) & (x != x[:, :1, :1]).any(axis=_POOLED)
    if valid.any() and x.shape[2] >= FEWEST_DRAWS:
        scaled, units = rescaled(x[valid])
        values[valid] = statistic(scaled) * (units if has_units else 1)
    return values


def real_array(x: ArrayLike, name: str) -> Array:
    try:
        array = np.asarray(x)
    except ValueError:
        array = np.array(None)
    if array.dtype.kind not in "biuf" or np.ma.is_masked(x):
        raise TypeError(f"{name} must be a rectangular array of real numbers; got {brief(x)}.")
    return array


def _chosen(table: dict[str, Statistic], kind: str, prob: float | None) -> Statistic:
    one_of("kind", kind, tuple(table))
    if kind != "quantile":
        if prob is not None:
            raise ValueError(f"prob={prob!r} goes with kind='quantile'; got kind={kind!r}.")
        return table[kind]
    if not isinstance(prob, float | np.floating) or not 0 < prob < 1:
        raise ValueError(f"kind='quantile' needs prob, a number between 0 and 1; got {prob!r}.")
    return functools.partial(table[kind], prob=prob)


def _diagnose(table: dict[str, Statistic], x: ArrayLike, kind: str, prob: float | None = None) -> Any:
    statistic, array = _chosen(table, kind, prob), real_array(x, "x")
    array = array[None] if array.ndim == 1 else array
    if array.ndim < 2 or not len(array) or array.shape[1] < FEWEST_DRAWS:
        raise ValueError(
            f"x must be shaped (chain, draw, ...) with at least {FEWEST_DRAWS} draws; "
            f"got shape {array.shape}. If draws come first, swap the axes; for one chain, pass x[None]."
        )
    if statistic is RHAT["raw"] and len(array) < 2:
        raise ValueError("kind='raw' compares chains, and x has one. Use kind='split'.")
    columns = Columns(array)
    values, copied = np.empty(columns.count), np.zeros(columns.count, bool)
    for group in groups(np.arange(columns.count), columns.chains * columns.draws):
        part = columns.take(group)
        values[group] = evaluate(statistic, part, has_units=table is MCSE)
        copied[group] = evaluate(lambda y: has_copies(y, count_moves(y)), part) == 1
    if copied.any():
        issue([copies_warning(columns.listed(np.flatnonzero(copied)))])
    values[copied] = np.nan
    return values.reshape(array.shape[2:]) if array.ndim > 2 else float(values[0])


def copies_warning(names: str) -> str:
    return (
        f"Some chains are exact copies of one another in {names}, so their agreement shows nothing. "
        "Give each chain its own random numbers: draw them from the rng passed in, not from a fixed seed."
    )


def rhat(x: ArrayLike, kind: str = "rank") -> Any:
    """How far chains disagree; near 1 once they have mixed. `x` is shaped (chain, draw, ...).

    `"rank"` is the rank-normalised, folded, split R-hat; `"split"` uses the values themselves; `"raw"` also
    leaves the chains whole.

    >>> x = np.random.default_rng(1).normal(size=(4, 1000))
    >>> rhat(x) < 1.01, rhat(x + [[0], [0], [0], [1]]) < 1.01
    (True, False)
    """
    return _diagnose(RHAT, x, kind)


def ess(x: ArrayLike, kind: str = "bulk", *, prob: float | None = None) -> Any:
    """The number of independent draws that `x`, shaped (chain, draw, ...), is worth.

    `kind` says for what: `"bulk"`, `"tail"`, `"mean"`, `"sd"`, `"median"`, `"quantile"` (at `prob`), or
    `"raw"` (the mean, with chains left whole).
    """
    return _diagnose(ESS, x, kind, prob)


def mcse(x: ArrayLike, kind: str = "mean", *, prob: float | None = None) -> Any:
    """The standard error of the `"mean"`, `"sd"`, `"median"` or `"quantile"` (at `prob`) of `x`."""
    return _diagnose(MCSE, x, kind, prob)
