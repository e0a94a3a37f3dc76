"""Importance sampling: draws from a proposal, weighted by the ratio of the target's density to the proposal's."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple, NoReturn

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.program import Rows, halt_if
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.diagnostics.weights import check_weights
from buffon.mcmc.running import DEFAULT_ESS
from buffon.mcmc.target import Tally, Target, nan_warnings
from buffon.random.bits import Seed, root_key, seed
from buffon.random.stream import Stream
from buffon.results.weighted import Weighted
from buffon.runtime.distributions import as_distribution
from buffon.runtime.function import restarting, route_of
from buffon.runtime.lanes import Lanes, from_rows, stored_dtype
from buffon.runtime.memory import require_memory
from buffon.runtime.points import Point, brief, take_points
from buffon.runtime.run import Progress, run
from buffon.runtime.settings import Compile, Settings, positive_number, whole_number

_SLOTS = 256
_KEPT_NUMBERS = 2**25  # the default for `max_evals` is this over the size of a point


def importance(
    logp: Callable[..., Any],
    proposal: Any,
    *,
    n: int | None = None,
    ess: float | None = None,
    max_evals: int | None = None,
    max_seconds: float | None = None,
    args: tuple[Any, ...] = (),
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    compile: Compile = "auto",
    vectorized: bool = False,
) -> Weighted:
    """Weighted draws for the distribution whose log density, up to a constant, is `logp(x)`.

    `proposal` is a distribution, as for `expect`. It must be normalised, cover the target's support, and should have
    tails at least as heavy. With `n`, that many draws are made; otherwise enough for an ESS of `ess` (4,000).

    >>> import buffon
    >>> from scipy import stats
    >>> draws = buffon.importance(lambda x: -x * x / 2, stats.t(5), n=10**5, rng=1)
    >>> constant = draws.log_evidence
    >>> abs(constant.value - 0.918939) < 4 * constant.stderr < 0.01
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    if n is not None and ess is not None:
        raise ValueError(f"give n or ess, not both; got n={n!r} and ess={ess!r}.")
    goal = None if n is not None else DEFAULT_ESS if ess is None else positive_number("ess", ess)
    limit = None if max_evals is None else whole_number("max_evals", max_evals, least=2)
    limit = limit if n is None else whole_number("n", n, least=2)
    distribution = as_distribution(proposal, "proposal", settings.pointwise)
    target, key = Target(logp, distribution.example, settings), root_key(rng)
    return restarting(lambda: _Job(target, distribution, goal, limit, settings).result(key))


class State(NamedTuple):
    words: Array
    records: Tree  # (points, log weights), along axis 0
    first: int  # where the stretch that is being filled starts
    count: int
    nans: int = 0


class _Job:
    """Each slot fills its own run of a stretch of the records, which is how threads keep out of each other's way."""

    def __init__(
        self, target: Target, proposal: Any, ess: float | None, limit: int | None, settings: Settings
    ) -> None:
        self.target, self.proposal, self.ess, self.settings = target, proposal, ess, settings
        self.size = 1 + sum(leaf.size for leaf in leaves(proposal.example))
        self.limit = limit or max(_KEPT_NUMBERS // self.size, int(10 * (ess or 0)))
        self.lanes = Lanes(self._fill, threads=settings.threads, registers=2)

    @traceable
    def _fill(self, words: Array, clock: Tree, rows: Rows) -> Tree:
        rng, tally = Stream(words), Tally({"evaluations": 0, "nans": 0})
        for row in range(*clock):
            point = self.proposal.draw(rng)
            log_p, log_q = self.target(point, tally), self.proposal.log_density(point)
            halt_if((log_p > -np.inf) & ~(log_q > -np.inf), _impossible, point)
            rows.write(row, (point, np.where(log_p > -np.inf, log_p - log_q, -np.inf)))
        return np.stack(rng.words), tally.totals()["nans"]

    def _grown(self, state: State, count: int) -> State:
        require_memory(
            8 * self.size * count, "the draws", "Use a smaller n, or `expect`, which keeps no draws."
        )
        example = self.proposal.example, np.zeros(())
        records = map_leaves(lambda leaf: np.empty((count, *leaf.shape), stored_dtype(leaf.dtype)), example)
        if state.count:
            map_leaves(lambda new, old: np.copyto(new[: state.count], old), records, state.records)
        return state._replace(records=records, first=state.count)

    def progress(self, state: State) -> Progress:
        return Progress(state.count, len(state.records[1]), "draws", state.count == len(state.records[1]))

    def steps_left(self, state: State) -> int:
        return max((len(state.records[1]) - state.count) // _SLOTS, 1)

    def _stretch(self, state: State) -> Tree:
        """The records from `first` on, as rows for each slot; then the few that are left over, one a slot."""
        left = len(state.records[1]) - state.first
        slots, rows = min(left, _SLOTS), max(left // _SLOTS, 1)
        piece = take_points(state.records, slice(state.first, state.first + slots * rows))
        return map_leaves(lambda array: array.reshape(slots, rows, *array.shape[1:]), piece)

    def advance(self, state: State, steps: int) -> State:
        rows = self._stretch(state)
        slots, length = rows[1].shape
        row = (state.count - state.first) // slots
        words, nans = self.lanes(state.words[:slots], (row, row + steps), rows)
        count = state.count + slots * steps
        first = count if row + steps == length else state.first
        state = State(
            np.concatenate([words, state.words[slots:]]), state.records, first, count, state.nans + nans.sum()
        )
        return self._review(state) if count == len(state.records[1]) else state

    def _ess(self, log_weights: Array) -> tuple[float, bool]:
        """The ESS, and whether the weights can be trusted."""
        check = check_weights(log_weights) if (log_weights > -np.inf).any() else None
        return (check.ess, not check.warnings) if check else (0.0, False)

    def _review(self, state: State) -> State:
        if self.ess is None or state.count >= self.limit:
            return state
        ess, sound = self._ess(state.records[1])
        if ess >= self.ess and sound:
            return state
        return self._grown(
            state, min(int(state.count * np.clip(1.1 * self.ess / max(ess, 1), 1.5, 8)), self.limit)
        )

    def result(self, key: Array) -> Weighted:
        first = self.limit if self.ess is None else min(max(int(2 * self.ess), 1024), self.limit)
        state = self._grown(State(seed(key, 0, np.arange(_SLOTS)), None, 0, 0), first)
        state, finished = run(self, state, self.settings)
        records, doubts = state.records, nan_warnings(int(state.nans))
        if not finished:
            rows = take_points(self._stretch(state), np.s_[:, : (state.count - state.first) // _SLOTS])
            records = map_leaves(
                lambda whole, part: np.concatenate([whole[: state.first], *part]), records, rows
            )
            doubts.append(
                f"max_seconds={self.settings.max_seconds:g} ended the run after {state.count:,} draws."
            )
        points, log_weights = from_rows(records[0], self.proposal.example), records[1]
        self.proposal.check(points)
        self.target.function.check(points)
        if not (log_weights > -np.inf).any():
            raise ValueError(
                f"logp was -inf or NaN at all {state.count:,} draws, such as {brief(take_points(points, 0))}. "
                "Use a proposal that covers the target's support."
            )
        if finished and self.ess is not None and self._ess(log_weights)[0] < self.ess:
            doubts.append(
                f"max_evals={self.limit:,} ended the run short of an ESS of {self.ess:,.0f}. Raise it, or improve the proposal."
            )
        return Weighted(
            points,
            log_weights,
            n_evals=state.count,
            reason=route_of([self.target.function, *self.proposal.functions]),
            warnings=doubts,
            method="importance sampling",
            log_density=self.target.on_draws,
            threads=self.settings.threads,
        )


def _impossible(points: Point) -> NoReturn:
    raise ValueError(
        f"the proposal drew {brief(take_points(points, 0))}, where its own log density is -inf or NaN. "
        "Its draws and its density must describe the same distribution."
    )
