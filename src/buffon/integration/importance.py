"""Importance sampling: draws from a proposal, weighted by the ratio of the target's density to the
proposal's.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple, NoReturn

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.program import Rows, halt_if
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Value
from buffon.diagnostics.weights import check_weights
from buffon.integration.adaptation import Adaptation, Adaptive, Guide, normalisation_warnings
from buffon.mcmc.job import DEFAULT_ESS
from buffon.mcmc.target import Tally, Target, nan_warnings
from buffon.random.bits import Seed, numpy_generator, root_key, seed
from buffon.random.stream import Stream
from buffon.results.weighted import Weighted
from buffon.runtime.distributions import as_distribution
from buffon.runtime.function import restarting, route_of
from buffon.runtime.lanes import Lanes, from_rows, stored_dtype
from buffon.runtime.memory import require_memory
from buffon.runtime.points import Point, brief, take_points
from buffon.runtime.run import Progress, run
from buffon.runtime.settings import Compile, Settings, one_of, positive_number, whole_number

_SLOTS = 256
_KEPT_NUMBERS = 2**25  # the default for `max_evals` is this over the size of a point


def importance(
    logp: Callable[..., Any],
    proposal: Any,
    *,
    n: int | None = None,
    ess: float | None = None,
    adapt: bool = False,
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

    `proposal` is a distribution, as for `expect`. It must be normalised, cover the target's support, and
    should have tails at least as heavy. With `n`, that many draws are made; otherwise enough for an ESS of
    `ess` (4,000).

    With `adapt=True`, `proposal` is only the start: a mixture of Student t's is fitted to the target in
    rounds, and then held fixed for the draws that are kept. The rounds count towards `n`, and use at most
    half of it.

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
    one_of("adapt", adapt, (False, True))
    distribution = as_distribution(proposal, "proposal", settings.pointwise)
    target, key = Target(logp, distribution.example, settings), root_key(rng)
    return restarting(lambda: _Job(target, distribution, adapt, goal, limit, key, settings).result())


class State(NamedTuple):
    words: Array
    records: Tree  # (points, log weights), along axis 0
    first: int  # where the stretch that is being filled starts
    filled: int
    nans: int = 0
    adaptation: Adaptation | None = None
    spent: int = 0  # draws in finished rounds of adaptation, which are not kept
    ratios: float = 0.0  # see `normalisation_warnings`

    @property
    def is_adapting(self) -> bool:
        return self.adaptation is not None and not self.adaptation.done


class _Job:
    """Each slot fills its own run of a stretch of the records, which is how threads keep out of each other's
    way.
    """

    def __init__(
        self,
        target: Target,
        proposal: Any,
        adapt: bool,
        ess: float | None,
        limit: int | None,
        key: Array,
        settings: Settings,
    ) -> None:
        self.target, self.proposal, self.ess, self.settings = target, proposal, ess, settings
        self.adaptive, self.key = Adaptive(proposal) if adapt else None, key
        self.size = 1 + sum(leaf.size for leaf in leaves(proposal.example))
        self.limit = limit or max(_KEPT_NUMBERS // self.size, int(10 * (ess or 0)))
        self.lanes = Lanes(self._fill, threads=settings.threads, registers=2)

    def _draw(self, guide: Guide, rng: Stream) -> tuple[Point, Value, Value]:
        if self.adaptive:
            return self.adaptive.draw(guide, rng)
        point = self.proposal.draw(rng)
        return point, self.proposal.log_density(point), 1.0

    @traceable
    def _fill(self, words: Array, shared: Tree, rows: Rows) -> Tree:
        (clock, guide), ratios = shared, 0.0
        rng, tally = Stream(words), Tally({"evaluations": 0, "nans": 0})
        for row in range(*clock):
            point, log_q, ratio = self._draw(guide, rng)
            log_p, ratios = self.target(point, tally), ratios + ratio
            halt_if((log_p > -np.inf) & ~(log_q > -np.inf), _impossible, point)
            rows.write(row, (point, np.where(log_p > -np.inf, log_p - log_q, -np.inf)))
        return np.stack(rng.words), tally.totals()["nans"], ratios

    def _grown(self, state: State, count: int) -> State:
        require_memory(8 * self.size * count, "the draws", "Use a smaller n, or `expect`, which keeps no draws.")
        example = self.proposal.example, np.zeros(())
        records = map_leaves(lambda leaf: np.empty((count, *leaf.shape), stored_dtype(leaf.dtype)), example)
        if state.filled:
            map_leaves(lambda new, old: np.copyto(new[: state.filled], old), records, state.records)
        return state._replace(records=records, first=state.filled)

    def progress(self, state: State) -> Progress:
        done, total = state.spent + state.filled, state.spent + len(state.records[1])
        return Progress(done, total, "draws", done == total)

    def steps_left(self, state: State) -> int:
        return max((len(state.records[1]) - state.filled) // _SLOTS, 1)

    def _stretch(self, state: State) -> Tree:
        """The records from `first` on, as rows for each slot; then the few that are left over, one a slot."""
        left = len(state.records[1]) - state.first
        slots, rows = min(left, _SLOTS), max(left // _SLOTS, 1)
        piece = take_points(state.records, slice(state.first, state.first + slots * rows))
        return map_leaves(lambda array: array.reshape(slots, rows, *array.shape[1:]), piece)

    def advance(self, state: State, steps: int) -> State:
        rows = self._stretch(state)
        slots, length = rows[1].shape
        row = (state.filled - state.first) // slots
        guide = state.adaptation and state.adaptation.guide
        words, nans, ratios = self.lanes(state.words[:slots], ((row, row + steps), guide), rows)
        count = state.filled + slots * steps
        first = count if row + steps == length else state.first
        state = state._replace(words=np.concatenate([words, state.words[slots:]]), first=first, filled=count)
        state = state._replace(nans=state.nans + nans.sum(), ratios=state.ratios + ratios.sum())
        return self._review(state) if count == len(state.records[1]) else state

    def _ess(self, log_weights: Array) -> tuple[float, bool]:
        """The ESS, and whether the weights can be trusted."""
        check = check_weights(log_weights) if (log_weights > -np.inf).any() else None
        return (check.ess, not check.warnings) if check else (0.0, False)

    def _opened(self, state: State) -> State:
        """With empty records: for another round of adaptation, or for the draws that are kept."""
        state, left = state._replace(filled=0, ratios=0.0), self.limit - state.spent
        if self.adaptive and state.adaptation and state.is_adapting:
            size = self.adaptive.round_size(self.limit)
            if 2 * self.size <= size <= left - self.limit // 2:
                return self._grown(state, size)
            state = state._replace(adaptation=state.adaptation._replace(done=True))
        return self._grown(state, left if self.ess is None else min(max(int(2 * self.ess), 1024), left))

    def _review(self, state: State) -> State:
        if self.adaptive and state.adaptation and state.is_adapting:
            generator = numpy_generator(seed(self.key, 1, state.spent))
            points, log_weights = state.records
            adaptation = self.adaptive.refit(state.adaptation, points, log_weights, generator)
            return self._opened(state._replace(adaptation=adaptation, spent=state.spent + state.filled))
        left = self.limit - state.spent
        if self.ess is None or state.filled >= left:
            return state
        ess, sound = self._ess(state.records[1])
        if ess >= self.ess and sound:
            return state
        return self._grown(state, min(int(state.filled * np.clip(1.1 * self.ess / max(ess, 1), 1.5, 8)), left))

    def result(self) -> Weighted:
        adaptation = self.adaptive.start() if self.adaptive else None
        state = self._opened(State(seed(self.key, 0, np.arange(_SLOTS)), None, 0, 0, adaptation=adaptation))
        state, cut_by = run(self, state, self.settings)
        while not state.filled:  # time ran out as a round ended, and there must be draws to give
            state = self.advance(state, 1)
        records, made = state.records, state.spent + state.filled
        doubts = nan_warnings(int(state.nans)) + normalisation_warnings(state.ratios, state.filled)
        if cut_by:
            rows = take_points(self._stretch(state), np.s_[:, : (state.filled - state.first) // _SLOTS])
            records = map_leaves(lambda whole, part: np.concatenate([whole[: state.first], *part]), records, rows)
            doubts.append(f"{cut_by} ended the run after {made:,} draws.")
        points, log_weights = from_rows(records[0], self.proposal.example), records[1]
        self.proposal.check(points)
        self.target.function.check(points)
        if not (log_weights > -np.inf).any():
            raise ValueError(
                f"logp was -inf or NaN at all {made:,} draws, such as {brief(take_points(points, 0))}. "
                "Use a proposal that covers the target's support."
            )
        if not cut_by and self.ess is not None and self._ess(log_weights)[0] < self.ess:
            doubts.append(
                f"max_evals={self.limit:,} ended the run short of an ESS of {self.ess:,.0f}. "
                "Raise it, or improve the proposal."
            )
        return Weighted(
            points,
            log_weights,
            n_evals=made,
            reason=route_of([self.target.function, *self.proposal.functions]),
            warnings=doubts,
            method="adaptive importance sampling" if self.adaptive else "importance sampling",
            log_density=self.target.on_draws,
            threads=self.settings.threads,
        )


def _impossible(points: Point) -> NoReturn:
    raise ValueError(
        f"the proposal drew {brief(take_points(points, 0))}, where its own log density is -inf or NaN. "
        "Its draws and its density must describe the same distribution."
    )
