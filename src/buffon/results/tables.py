"""Fills summaries, for chains and for weighted points."""

import numpy as np

from buffon.compiler.graph import Array
from buffon.diagnostics.columns import Columns, groups
from buffon.diagnostics.exact import ESS, MCSE, RHAT, evaluate
from buffon.diagnostics.means import chain_mean
from buffon.diagnostics.mixing import rescaled
from buffon.diagnostics.survey import survey
from buffon.results.averages import weighted_mean
from buffon.results.histograms import thin_weighted, weighted_quantiles
from buffon.results.summary import QUANTILES, Summary

_SUBSET = 2**20  # numbers, shared by the rows
_SUBSET_DRAWS = (2**12, 2**18)  # the least and most for a row
_RANK_COLUMNS = {"ess_bulk": ESS["bulk"], "ess_tail": ESS["tail"], "rhat": RHAT["rank"]}

Table = dict[str, Array]


def chain_summary(columns: Columns, indices: Array, exact: bool | None, most_exact: int) -> Summary:
    size, names = columns.chains * columns.draws, [columns.name(index) for index in indices]
    budget = int(np.clip(_SUBSET // len(indices), *_SUBSET_DRAWS))
    with np.errstate(invalid="ignore", over="ignore"):
        if exact or size <= budget or columns.draws < 64 or (exact is None and size * len(indices) <= most_exact):
            return Summary(names, _joined([_exact(columns.take(group)) for group in groups(indices, size)]))
        table = _joined([_moments(part) for part in columns.parts(indices)])
        subset = columns.thinned(max(budget // columns.chains, 1))
        table |= _joined([_quantiles(columns.take(group, subset)) for group in groups(indices, budget)])
        found = survey(columns, indices, budget // 4)
    table |= {key: np.where(np.isfinite(table["mean"]), found[key], np.nan) for key in _RANK_COLUMNS}
    remark = "Quantiles, ESS and R-hat are estimated from a subset of the draws; .summary(exact=True) uses all."
    return Summary(names, table, [remark])


def _joined(tables: list[Table]) -> Table:
    return {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}


def _quantiles(x: Array) -> Table:
    return dict(zip(QUANTILES, np.quantile(x, list(QUANTILES.values()), axis=(1, 2))))


def _exact(x: Array) -> Table:
    scaled, units = rescaled(x)
    constant = (x == x[:, :1, :1]).all(axis=(1, 2))
    return {
        "mean": np.where(constant, x[:, 0, 0], units * scaled.mean(axis=(1, 2))),
        "mcse": np.where(constant, 0, evaluate(MCSE["mean"], x, has_units=True)),
        "sd": np.where(constant, 0, units * scaled.std(axis=(1, 2), ddof=int(x[0].size > 1))),
        **_quantiles(x),
        **{key: evaluate(statistic, x) for key, statistic in _RANK_COLUMNS.items()},
    }


def _moments(x: Array) -> Table:
    """From every draw of `x`, shaped (chain, draw, quantity), a cache's worth at a time."""
    mean, first = chain_mean(x), x[0, 0]
    centre = np.where((mean.stderr == 0) & np.isclose(mean.value, first, 1e-9, 0), first, mean.value)
    squares, step = np.zeros(x.shape[2]), max(2**16 // x.shape[2], 1)
    for chain in x:
        for start in range(0, len(chain), step):
            deviations = chain[start : start + step] - centre
            squares += np.einsum("dq,dq->q", deviations, deviations)
    return {"mean": centre, "mcse": mean.stderr, "sd": np.sqrt(squares / (len(x) * x.shape[1] - 1))}


def weighted_summary(columns: Columns, indices: Array, weights: Array, exact: bool) -> Summary:
    """`columns` holds the points as one chain."""
    chosen, mass = (slice(None), weights) if exact else thin_weighted(weights, _SUBSET_DRAWS[1] // 2)
    rows = []
    for index in indices:
        x = columns.column(index)[0]
        with np.errstate(all="ignore"):
            mean, terms = weighted_mean(x, weights)
            variance = terms @ (x - mean.value)
            quantiles = weighted_quantiles(x[chosen], mass, list(QUANTILES.values()))
            rows.append([mean.value, mean.stderr, np.sqrt(variance), *quantiles, variance / mean.stderr**2])
    table = dict(zip(["mean", "mcse", "sd", *QUANTILES, "ess"], np.array(rows).T))
    remark = "Quantiles are estimated from a subset of the points; .summary(exact=True) uses all."
    return Summary([columns.name(index) for index in indices], table, [remark] * (len(mass) < len(weights)))
