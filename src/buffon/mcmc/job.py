"""Runs chains: warm-up in growing windows, then draws, until there are enough.

A run is a series of *stretches*. In each, all chains take the same number of steps and record every so many. Chains
meet only at the ends of warm-up's rounds, to be tuned, and at the ends of stretches, to be checked.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Value
from buffon.diagnostics.chains import check_chains
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.target import Tally
from buffon.mcmc.warmup import ROUNDS, has_settled, window_shape
from buffon.random.bits import numpy_generator, seed
from buffon.random.stream import Stream
from buffon.runtime.lanes import Lanes, empty_rows, from_rows
from buffon.runtime.memory import require_memory
from buffon.runtime.points import Point, take_points
from buffon.runtime.run import Progress
from buffon.runtime.settings import Settings

_CHAINS, _STARTS = range(2)  # purposes of streams
_KEPT_NUMBERS = 2**25  # beyond this, a run to an ESS thins what it keeps


@dataclass(frozen=True)
class Plan:
    """What the user asked for. Whatever is None is decided as the run goes."""

    chains: int
    warmup: int | None
    draws: int | None
    thin: int | None
    ess: float
    max_evals: int


class State(NamedTuple):
    chains: Tree
    words: Array
    tuning: Tree
    tally: dict[Any, float]  # over all chains, since the round or the draws began
    records: Tree = (
        None  # of this stretch, shaped (chain, row, ...): whole chains in warm-up, then (points, stats)
    )
    windows: int = 0  # of warm-up, finished
    warmed: int = 0  # steps in those
    warming: bool = True
    step: int = 0  # within the stretch
    length: int = 0
    stride: int = 1
    evaluations: int = 0


class Job:
    def __init__(self, sampler: Sampler, plan: Plan, settings: Settings) -> None:
        self.sampler, self.plan = sampler, plan
        self.counts = {"evaluations": 0, "nans": 0}
        self.counts |= {(kind, block.names): 0 for block in sampler.blocks for kind in ("accepted", "trials")}
        self.lanes = Lanes(self._steps, threads=settings.threads, registers=4)
        self.first_window = max((block.mover.window for block in sampler.blocks), default=40)

    def _steps(self, state: Tree, shared: Tree, rows: Rows) -> Tree:
        """One chain's steps. It records a step when `wait` runs out, in one of the two kinds of rows."""
        chain, words = state
        rng, tally = Stream(words), Tally(self.counts)
        chain = self._loop(chain, *shared, *map(Rows, rows.ports), rng, tally)
        return chain, np.stack(rng.words), tally.totals()

    @traceable
    def _loop(
        self, chain: Tree, tuning: Tree, clock: Value, lessons: Rows, draws: Rows, rng: Stream, tally: Tally
    ) -> Tree:
        sampler = self.sampler
        steps, row, wait, stride, warming = clock
        walk = sampler.begin(chain)
        while steps > 0:
            walk, done = sampler.tick(walk, tuning, rng, tally)
            if done:
                chain = sampler.chain(walk)
                sampler.count(walk, tally)
                steps, wait = steps - 1, wait - 1
                if wait == 0:
                    if warming:
                        lessons.write(row, chain)
                    else:
                        draws.write(row, (sampler.point(chain), sampler.stats(chain)))
                    row, wait = row + 1, stride
                walk = sampler.begin(chain)
        return sampler.chain(walk)

    def start(self, points: Point, key: Array, *, scatter: bool) -> State:
        plan = self.plan
        require_memory(
            self._bytes(plan.draws or 1),
            "the draws",
            "Keep fewer with a smaller `draws` and a larger `thin`.",
        )
        generator = numpy_generator(seed(key, _STARTS, 0))
        chains, tuning = self.sampler.start(points, plan.chains, generator, scatter=scatter)
        state = State(chains, seed(key, _CHAINS, np.arange(plan.chains)), tuning, self.counts)
        return self._begin_draws(state) if plan.warmup == 0 else self._begin_window(state)

    def _bytes(self, draws: int) -> int:
        return 8 * self.plan.chains * draws * sum(leaf.size for leaf in leaves(self.sampler.example))

    def _kept(self, chains: Tree) -> Tree:
        return self.sampler.point(chains), self.sampler.stats(chains)

    def progress(self, state: State) -> Progress:
        plan, done = self.plan, state.warmed + state.step
        to_come = (plan.warmup or 0) - state.warmed - state.length if state.warming else 0
        total = (
            state.warmed
            + state.length
            + max(to_come, 0)
            + state.warming * (plan.draws or 0) * (plan.thin or 1)
        )
        return Progress(done * plan.chains, total * plan.chains, "steps", state.step == state.length)

    def steps_left(self, state: State) -> int:
        ends = (
            [-(-state.length * k // ROUNDS) for k in range(1, ROUNDS + 1)]
            if state.warming
            else [state.length]
        )
        return min(min(end for end in ends if end > state.step) - state.step, 2**20)

    def advance(self, state: State, steps: int) -> State:
        row, waited = divmod(state.step, state.stride)
        clock = np.array([steps, row, state.stride - waited, state.stride, state.warming])
        unused = empty_rows(self._kept(state.chains) if state.warming else state.chains, 0)
        rows = (state.records, unused) if state.warming else (unused, state.records)
        chains, words, counts = self.lanes((state.chains, state.words), (state.tuning, clock), rows)
        round_ends = steps == self.steps_left(state)
        state = state._replace(
            chains=chains,
            words=words,
            step=state.step + steps,
            tally={name: total + counts[name].sum().item() for name, total in state.tally.items()},
            evaluations=state.evaluations + int(counts["evaluations"].sum()),
        )
        if state.warming and round_ends:
            state = self._end_round(state)
        if state.step < state.length:
            return state
        return self._end_window(state) if state.warming else self._review(state)

    def _begin_window(self, state: State) -> State:
        left = None if self.plan.warmup is None else self.plan.warmup - state.warmed
        length, stride = window_shape(
            self.first_window, state.windows, left, self._bytes(1) // 8, self.plan.chains
        )
        return state._replace(
            step=0, length=length, stride=stride, records=empty_rows(state.chains, length // stride)
        )

    def _end_round(self, state: State) -> State:
        tuning = []
        for block, old in zip(self.sampler.blocks, state.tuning):
            accepted, trials = state.tally["accepted", block.names], int(state.tally["trials", block.names])
            tuning.append(block.mover.after_round(old, accepted / trials, trials) if trials else old)
        return state._replace(tuning=tuning, tally=self.counts)

    def _end_window(self, state: State) -> State:
        sampler, plan, lessons = self.sampler, self.plan, from_rows(state.records, state.chains)
        with np.errstate(all="ignore"):
            tuning = [
                block.mover.after_window(old, sampler.places(block, lessons), state.length)
                for block, old in zip(sampler.blocks, state.tuning)
            ]
        state = state._replace(tuning=tuning, windows=state.windows + 1, warmed=state.warmed + state.length)
        if plan.warmup is None:
            longest = 2000 + 40 * self.first_window + (plan.draws or np.inf) * (plan.thin or 1)
            spent = state.warmed >= longest or 3 * state.evaluations >= plan.max_evals
            over = spent or (state.windows >= 3 and has_settled(lessons))
        else:
            over = state.warmed >= plan.warmup
        if over:
            sampler.check(sampler.point(state.chains))
        return self._begin_draws(state) if over else self._begin_window(state)

    def _begin_draws(self, state: State) -> State:
        plan = self.plan
        state = state._replace(
            warming=False, step=0, stride=plan.thin or 1, records=empty_rows(self._kept(state.chains), 0)
        )
        return self.lengthened(
            state, plan.draws or self._affordable(state, max(100, plan.ess / plan.chains)) or 1
        )

    def lengthened(self, state: State, draws: int) -> State:
        """`state` with room for `draws` in all, and the aim of making them."""
        require_memory(
            self._bytes(draws), "the draws", "Keep fewer with a smaller `draws` and a larger `thin`."
        )
        records, kept = empty_rows(self._kept(state.chains), draws), state.step // state.stride
        map_leaves(lambda new, old: np.copyto(new[:, :kept], old[:, :kept]), records, state.records)
        return state._replace(records=records, length=draws * state.stride)

    def _affordable(self, state: State, draws: float) -> int:
        """As many of `draws` in all as `max_evals` allows."""
        steps = state.warmed + state.step
        # A step out of bounds evaluates nothing. It counts as one evaluation, or a stuck run would never end.
        spent = max(state.evaluations, steps * self.plan.chains)
        each = max(spent / max(steps, 1), self.plan.chains) * state.stride
        return int(min(draws, state.step // state.stride + max(self.plan.max_evals - spent, 0) / each))

    def _review(self, state: State) -> State:
        """Go on if the run is to reach an ESS and has not."""
        plan, kept = self.plan, state.step // state.stride
        if plan.draws is not None:
            return state
        check = check_chains(self.draws(state)[0], ess_goal=plan.ess)
        reached = min(check.ess_bulk, 4 * check.ess_tail) / plan.ess
        if reached >= 1 and check.converged:
            return state
        wanted = self._affordable(state, kept * (np.clip(1.15 / reached, 1.25, 4) if 0 < reached < 1 else 2))
        if wanted < 1.05 * kept:
            return state
        while (
            plan.thin is None
            and self._bytes(wanted) > 8 * _KEPT_NUMBERS
            and wanted * plan.chains > 8 * plan.ess
        ):
            records = map_leaves(lambda rows: rows[:, 1::2], state.records)
            state, wanted = state._replace(records=records, stride=2 * state.stride), -(-wanted // 2)
        return self.lengthened(state, wanted)

    def draws(self, state: State) -> Tree:
        """The points and the stats that have been kept."""
        made = take_points(state.records, np.s_[:, : state.step // state.stride])
        return from_rows(made, self._kept(state.chains))
