"""Points with weights: the result of importance sampling."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, map_leaves
from buffon.diagnostics.columns import Columns
from buffon.diagnostics.means import Mean
from buffon.diagnostics.weights import check_weights, is_heavy_tailed, pareto_smoothed
from buffon.random.bits import Seed
from buffon.random.resampling import normalised, resample
from buffon.results import plots
from buffon.results.averages import running_mean_weight, running_weighted_mean, weighted_mean
from buffon.results.estimate import Estimate, Running
from buffon.results.export import data_tree
from buffon.results.sampled import Average, LogDensity, Sampled
from buffon.results.summary import Summary
from buffon.results.tables import weighted_summary
from buffon.runtime.points import take_points
from buffon.runtime.settings import Compile, one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEAVY_TAILED = (
    "Weight times {} is heavy-tailed, so its estimate may be biased and its error bar too small. "
    "Use a proposal with more points where that product is large, and check that the mean exists."
)


class Weighted(Sampled):
    """`.samples` along axis 0, with their `.log_weights`, normalised `.weights`, `.ess` and `.pareto_k`."""

    def __init__(
        self,
        samples: Tree,
        log_weights: Array,
        *,
        n_evals: int = 0,
        reason: str | None = None,
        warnings: Sequence[str] = (),
        method: str = "",
        notes: Sequence[str] = (),
        log_density: LogDensity | None = None,
        threads: int = 1,
    ) -> None:
        self.samples, self.log_weights = samples, np.asarray(log_weights, float)
        check = check_weights(self.log_weights)
        self.ess, self.pareto_k = check.ess, check.pareto_k
        self._log_density, self._threads = log_density, threads
        super().__init__(n_evals, reason, [*warnings, *check.warnings], method, notes)

    @functools.cached_property
    def weights(self) -> Array:
        """The weights, scaled to sum to 1."""
        return normalised(self.log_weights)

    @functools.cached_property
    def _counted(self) -> Array | slice:
        """The points of positive weight. The others may lie where the user's functions are undefined."""
        return slice(None) if self.weights.all() else np.flatnonzero(self.weights)

    @functools.cached_property
    def _mean_weight(self) -> tuple[float, Running]:
        """Its log, and its history as a multiple of its final value."""
        top = np.argmax(self.log_weights)
        log_mean = self.log_weights[top] - np.log(self.weights[top] * len(self.weights))
        return float(log_mean), running_mean_weight(self.weights)

    @property
    def log_evidence(self) -> Estimate:
        """The log of the target's integral, which the mean weight estimates."""
        log_mean, (counts, ratios, errors) = self._mean_weight
        with np.errstate(all="ignore"):
            running = counts, log_mean + np.log(ratios), errors / ratios
        return self._derived(Estimate(log_mean, errors[-1], running=running), self.reason, [])

    @property
    def evidence(self) -> Estimate:
        """The target's integral. Use `.log_evidence` where that would overflow."""
        log_mean, (counts, ratios, errors) = self._mean_weight
        mean = np.exp(log_mean)
        estimate = Estimate(mean, mean * errors[-1], running=(counts, mean * ratios, mean * errors))
        return self._derived(estimate, self.reason, [])

    def _held(self) -> Tree:
        return self.samples

    def _points(self) -> Tree:
        return take_points(self.samples, self._counted)

    def _columns(self) -> Columns:
        return Columns(take_points(self._points(), None))

    def _average(self, values: Array) -> Average:
        weights, means, histories, heavy = self.weights[self._counted], [], [], []
        for column in values.T:
            mean, terms = weighted_mean(column, weights)
            counts, *history = running_weighted_mean(terms, weights, mean)
            means.append(mean)
            histories.append(history)
            heavy.append(not self.warnings and is_heavy_tailed(terms))
        if not isinstance(self._counted, slice):
            counts = self._counted[counts - 1] + 1
        estimates, errors = np.moveaxis(np.array(histories), 0, 2)
        return Average(Mean(*np.array(means).T), (counts, estimates, errors), {_HEAVY_TAILED: np.array(heavy)})

    def map(
        self,
        h: Callable[..., Any],
        *,
        rng: Seed = None,
        compile: Compile = "auto",
        vectorized: bool = False,
        executor: Executor | None = None,
    ) -> Weighted:
        """The same weights on `h(x)`, or `h(x, rng)` if `rng` is given. Points of weight 0 just get 0."""

        def spread(values: Array) -> Array:
            whole = np.zeros((len(self.weights), *values.shape[1:]), values.dtype)
            whole[self._counted] = values
            return whole

        values, reason = self._evaluate(h, rng, compile, vectorized, executor, allow_infinite=True)
        mapped = self._copy_for_map(reason)
        mapped.samples = map_leaves(spread, values)
        return mapped

    def smoothed(self) -> Weighted:
        """The same points with Pareto smoothed weights, which vary less but make the evidence slightly low.

        `.pareto_k` and `.warnings` stay those of the raw weights: smoothing does not rescue a poor proposal.
        """
        result = self._copy_for_map(self.reason)
        for cached in ("weights", "_counted", "_mean_weight"):
            vars(result).pop(cached, None)
        result.log_weights, result._log_density = pareto_smoothed(self.log_weights), self._log_density
        result.ess = 1 / float(result.weights @ result.weights)
        result.notes.append("The weights are Pareto smoothed.")
        return result

    def resample(self, n: int | None = None, *, method: str = "systematic", rng: Seed = None) -> Tree:
        """`n` equally weighted points in random order; by default as many as there are samples."""
        return take_points(self.samples, self._resampled(n, method, rng))

    def _resampled(self, n: int | None, method: Any, rng: Seed) -> Array:
        return resample(self.weights, len(self.weights) if n is None else n, method=method, rng=rng)

    def summary(self, *, exact: bool | None = None) -> Summary:
        """Each parameter's mean and its error, sd, quantiles, and the ESS for that mean.

        Past four million numbers, quantiles come from a subset of the points unless `exact=True`.
        """
        one_of("exact", exact, (None, True, False))
        columns = self._columns()
        exact = columns.count * columns.draws <= 2**22 if exact is None else exact
        return weighted_summary(columns, np.arange(columns.count), self.weights[self._counted], exact)

    def _summary(self, indices: Array) -> Summary:
        exact = len(indices) * len(self.weights) <= 2**20
        return weighted_summary(self._columns(), indices, self.weights[self._counted], exact)

    def plot(self, kind: str | None = None, *, ax: Axes | None = None, names: str | list[str] | None = None) -> Any:
        """Draw the weighted `"density"` (the default), the `"running"` mean, or `"pairs"`.

        `names` chooses parameters. Returns Matplotlib axes: an array of them if there are several panels.
        """
        one_of("kind", kind, (None, "density", "running", "pairs"))
        cloud = plots.Cloud.of(self._columns(), names, kind, self.weights[self._counted])
        if kind == "running":
            curves = {name: self._average(x.reshape(-1, 1)).running for name, x in cloud.values.items()}
            return plots.running(curves, cloud.available, "points", ax, "mean of ")
        return plots.pairs(cloud, ax) if kind == "pairs" else plots.density(cloud, self._curve(), ax)

    def to_arviz(
        self,
        *,
        log_likelihood: Any = None,
        posterior_predictive: Any = None,
        coords: Mapping[str, Any] | None = None,
        dims: Mapping[str, Sequence[str]] | None = None,
        n: int | None = None,
        rng: Seed = 0,
    ) -> Any:
        """An xarray `DataTree`, as ArviZ takes it, with one chain of `n` resampled points.

        `n` defaults to the ESS, since ArviZ will take the points to be independent. `log_likelihood` and
        `posterior_predictive` are results of `.map`, arrays with a row for each sample, or dicts of either.
        """
        chosen = self._resampled(round(self.ess) if n is None else n, "systematic", rng)

        def as_chain(value: Any) -> Any:
            if np.shape(value)[:1] != self.weights.shape:
                raise ValueError(
                    f"to_arviz needs a row for each of the {len(self.weights):,} samples; got shape "
                    f"{np.shape(value)}. Make the values with .map."
                )
            return np.asarray(value)[chosen][None]

        groups = {"posterior": self, "log_likelihood": log_likelihood, "posterior_predictive": posterior_predictive}
        return data_tree(groups, as_chain, coords, dims)

    def _title(self) -> str:
        return f"{len(self.log_weights):,} weighted points"

    def _remarks(self) -> list[str]:
        return [f"ESS {self.ess:,.0f}; Pareto k {self.pareto_k:.2f}; log evidence {self.log_evidence}."]

    def _all_clear(self) -> str:
        return "No problems found: no few points dominate the weights."
