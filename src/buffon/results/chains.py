"""The result of Markov chain Monte Carlo."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.diagnostics.chains import ChainCheck, check_chains
from buffon.diagnostics.columns import Columns
from buffon.diagnostics.means import chain_mean
from buffon.random.bits import Seed
from buffon.results import plots
from buffon.results.averages import running_chain_mean
from buffon.results.export import data_tree
from buffon.results.sampled import Average, LogDensity, Sampled
from buffon.results.summary import Summary
from buffon.results.tables import chain_summary
from buffon.runtime.settings import Compile, one_of, whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Stats = dict[str, Array]


class Chains(Sampled):
    """`.draws`, shaped (chain, draw, ...) or a dict of those, with `.stats` and `.acceptance_rate`.

    `.check` holds the figures behind the verdict: the smallest bulk and tail ESS, and the largest R-hat.
    """

    def __init__(
        self,
        draws: Tree,
        *,
        stats: Stats | Callable[[], Stats],
        acceptance_rate: float | dict[Any, float],
        n_evals: int = 0,
        reason: str | None = None,
        warnings: Sequence[str] = (),
        method: str = "",
        notes: Sequence[str] = (),
        check: ChainCheck | None = None,
        log_density: LogDensity | None = None,
        extend: Callable[[int], Chains] | None = None,
        threads: int = 1,
        staircase: bool = False,
    ) -> None:
        self.draws, self.acceptance_rate, self.check = draws, acceptance_rate, check or check_chains(draws)
        self._stats, self._log_density, self._extend = stats, log_density, extend
        self._threads, self._staircase = threads, staircase
        super().__init__(n_evals, reason, [*warnings, *self.check.warnings], method, notes)

    @property
    def stats(self) -> Stats:
        """What the sampler recorded, as arrays shaped (chain, draw) or (chain,)."""
        if callable(self._stats):
            self._stats = self._stats()
        return self._stats

    @property
    def _shape(self) -> tuple[int, ...]:
        return tuple(next(leaves(self.draws)).shape[:2])

    def _columns(self) -> Columns:
        return Columns(self.draws)

    def _held(self) -> Tree:
        return self.draws

    def _points(self) -> Tree:
        return map_leaves(lambda x: x.reshape(len(x) * x.shape[1], *x.shape[2:]), self.draws)

    def _average(self, values: Array) -> Average:
        x = values.reshape(*self._shape, values.shape[1])
        mean = chain_mean(x)
        return Average(mean, running_chain_mean(x, mean), {})

    def map(
        self,
        h: Callable[..., Any],
        *,
        rng: Seed = None,
        compile: Compile = "auto",
        vectorized: bool = False,
        executor: Executor | None = None,
    ) -> Chains:
        """Chains that hold `h(x)` for each draw, or `h(x, rng)` if `rng` is given."""
        values, reason = self._evaluate(h, rng, compile, vectorized, executor, allow_infinite=True)
        mapped = self._copy_for_map(reason)
        mapped.draws = map_leaves(lambda x: x.reshape(*self._shape, *x.shape[1:]), values)
        mapped._staircase = False
        if extend := self._extend:
            mapped._extend = lambda draws: extend(draws).map(
                h, rng=rng, compile=compile, vectorized=vectorized, executor=executor
            )
        return mapped

    def extend(self, draws: int) -> Chains:
        """The same run with `draws` more in each chain. This result is left as it is."""
        draws = whole_number("draws", draws)
        if self._extend is None:
            raise ValueError(
                "These chains cannot be extended: pickling or copying drops the sampler. "
                "Start a new run from their last draws."
            )
        return self._extend(draws)

    def summary(self, *, exact: bool | None = None) -> Summary:
        """Each parameter's mean and its error, sd, quantiles, bulk and tail ESS, and R-hat.

        Past four million numbers, quantiles, ESS and R-hat come from a subset of the draws unless
        `exact=True`.
        """
        one_of("exact", exact, (None, True, False))
        return chain_summary(columns := self._columns(), np.arange(columns.count), exact, 2**22)

    def _summary(self, indices: Array) -> Summary:
        return chain_summary(self._columns(), indices, None, 2**20)

    def plot(self, kind: str | None = None, *, ax: Axes | None = None, names: str | list[str] | None = None) -> Any:
        """Draw the `"density"` (the default), `"trace"`, `"running"` mean, `"pairs"` or one chain's `"path"`.

        `names` chooses parameters. Returns Matplotlib axes: an array of them if there are several panels.
        """
        one_of("kind", kind, (None, "density", "trace", "running", "pairs", "path"))
        cloud = plots.Cloud.of(self._columns(), names, kind)
        if kind == "trace":
            return plots.trace(cloud, ax)
        if kind == "running":
            curves = {name: self._average(x.reshape(-1, 1)).running for name, x in cloud.values.items()}
            return plots.running(curves, cloud.available, "draws, over all chains", ax, "mean of ")
        if kind == "path":
            return plots.path(cloud, ax, staircase=self._staircase)
        return plots.pairs(cloud, ax) if kind == "pairs" else plots.density(cloud, self._curve(), ax)

    def to_arviz(
        self,
        *,
        log_likelihood: Any = None,
        posterior_predictive: Any = None,
        coords: Mapping[str, Any] | None = None,
        dims: Mapping[str, Sequence[str]] | None = None,
    ) -> Any:
        """An xarray `DataTree`, as ArviZ takes it.

        `log_likelihood` and `posterior_predictive` are results of `.map`, arrays shaped (chain, draw, ...),
        or dicts of either. `dims` names each variable's own axes, and `coords` labels them.
        """
        stats = {name: np.broadcast_to(x[:, None], self._shape) if x.ndim == 1 else x for name, x in self.stats.items()}
        groups = {
            "posterior": self.draws,
            "sample_stats": stats or None,
            "log_likelihood": log_likelihood,
            "posterior_predictive": posterior_predictive,
        }
        return data_tree(groups, np.asarray, coords, dims)

    def _title(self) -> str:
        chains, draws = self._shape
        return f"{chains:,} chain{'s' * (chains != 1)} of {draws:,} draws"

    def _remarks(self) -> list[str]:
        rates = self.acceptance_rate
        if not isinstance(rates, dict):
            return [f"Acceptance rate: {rates:.2f}."]
        listed = ", ".join(f"{name} {rate:.2f}" for name, rate in rates.items())
        return [f"Acceptance rates: {listed}."] if rates else []

    def _all_clear(self) -> str:
        return "No problems found: the chains agree, and there are enough effective draws."

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_stats": self.stats, "_extend": None}
