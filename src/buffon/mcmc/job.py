"""Runs chains: warm-up, then draws until there are enough.

Chains meet only at the ends of warm-up's rounds, to be tuned, and at the ends of stretches, to be checked.
"""

from __future__ import annotations

import contextlib

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array, Region
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.compiler.values import Value
from buffon.diagnostics.chains import ChainCheck, check_chains
from buffon.mcmc.mixing import has_escaped
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.state import Plan, State
from buffon.mcmc.strategy import Strategy
from buffon.mcmc.target import Tally
from buffon.mcmc.warmup import Warmup
from buffon.random.bits import numpy_generator, seed
from buffon.random.stream import Stream
from buffon.runtime.lanes import empty_rows, from_rows
from buffon.runtime.memory import require_memory
from buffon.runtime.points import Point, take_points
from buffon.runtime.run import Progress
from buffon.runtime.settings import Settings

DEFAULT_ESS = 4000
_CHAINS, _STARTS = range(2)  # purposes of streams
_KEPT_NUMBERS = 2**25  # beyond this, a run to an ESS thins what it keeps


def evaluation_limit(sampler: Sampler, plan: Plan) -> int:
    """By default, about a minute of counted work if the functions compile, and 5 million calls if they do not."""
    if plan.max_evals or plan.draws:
        return plan.max_evals or 2**62
    graphs = [getattr(function, "graph", None) for function in sampler.functions]
    work = sum(100 + _work(graph) if graph else np.inf for graph in graphs)
    return int(np.clip(3e10 / work, 5e6, 2e8) * max(plan.ess / DEFAULT_ESS, 1))


def _work(region: Region) -> int:
    """Roughly the operations in one run of a graph."""
    inner = ((node.attr or 10 if node.op == "loop" else 1) * _work(r) for node in region.nodes for r in node.regions)
    return sum(node.args[1].size if node.op == "put" else node.size for node in region.nodes) + sum(inner)


class Job:
    def __init__(self, sampler: Sampler, plan: Plan, settings: Settings, strategy: Strategy) -> None:
        self.sampler, self.plan, self.strategy = sampler, plan, strategy
        self.max_evals = evaluation_limit(sampler, plan)
        self.warmup = Warmup(sampler, plan, self.max_evals, strategy.review_window)
        self.lanes = sampler.lanes(self._steps, settings.threads)
        self._example: Tree = None
        self._checked: tuple[int, ChainCheck] | None = None

    def _steps(self, state: Tree, shared: Tree, rows: Rows) -> Tree:
        (chain, words), (tuning, clock), (lessons, draws) = state, shared, map(Rows, rows.ports)
        rng, tally = Stream(words), Tally(self.sampler.zero_counts)
        chain = self._loop(chain, tuning, clock, lessons, draws, rng, tally)
        return chain, np.stack(rng.words), list(tally.totals().values())

    @traceable
    def _loop(
        self, chain: Tree, tuning: Tree, clock: Value, lessons: Rows, draws: Rows, rng: Stream, tally: Tally
    ) -> Tree:
        """One chain's steps. It records a step when `wait` runs out, in one of the two kinds of rows."""
        sampler = self.sampler
        steps, row, wait, stride, warming = clock
        walk = sampler.begin(chain)
        while steps > 0:
            walk, done = sampler.tick(walk, tuning, rng, tally)
            if done:
                steps, wait = steps - 1, wait - 1
                if wait == 0:
                    if warming:
                        lessons.write(row, sampler.chain(walk))
                    else:
                        draws.write(row, (sampler.point(sampler.chain(walk)), sampler.stats(walk)))
                    row, wait = row + 1, stride
                walk = sampler.again(walk, tally)
        return sampler.chain(walk)

    def start(self, points: Point, key: Array, *, scatter: bool) -> State:
        plan, sampler = self.plan, self.sampler
        self._require_memory(plan.draws or 1)
        chains, tuning = sampler.start(points, plan.chains, numpy_generator(seed(key, _STARTS, 0)), scatter=scatter)
        state = State(chains, seed(key, _CHAINS, np.arange(plan.chains)), tuning, sampler.zero_counts)
        return self._begin_draws(state) if plan.warmup == 0 else self.warmup.begin(state)

    def _bytes(self, draws: int) -> int:
        return 8 * self.plan.chains * draws * sum(leaf.size for leaf in leaves(self.sampler.example))

    def _require_memory(self, draws: int) -> None:
        require_memory(self._bytes(draws), "the draws", "Keep fewer with a smaller `draws` and a larger `thin`.")

    def _kept(self, chains: Tree) -> Tree:
        """An example of what is recorded for each chain."""
        if self._example is None:
            with np.errstate(all="ignore"):
                one = self.sampler.example, self.sampler.stats(self.sampler.begin(take_points(chains, 0)))
            self._example = map_leaves(lambda x: np.broadcast_to(x, (self.plan.chains, *np.shape(x))), one)
        return self._example

    def progress(self, state: State) -> Progress:
        plan, done, total = self.plan, state.warmed + state.step, state.warmed + state.length
        if state.warming:
            total = max(total, plan.warmup or 0) + (plan.draws or 0) * (plan.thin or 1)
        return Progress(done * plan.chains, total * plan.chains, "steps", state.step == state.length)

    def steps_left(self, state: State) -> int:
        return min((self.warmup.round_end(state) if state.warming else state.length) - state.step, 2**20)

    def advance(self, state: State, steps: int) -> State:
        if not state.warming:
            state = self._stepped(state, steps)
            return self._review(state) if state.step == state.length else state
        end = self.warmup.round_end(state)
        again, target = self.warmup.retry(state), self.sampler.target
        try:
            with target.function.tentatively() if again and target else contextlib.nullcontext():
                state = self._stepped(state, steps)
        except (ValueError, ArithmeticError):
            if again is None:
                raise
            return again
        state = self.warmup.end_round(state) if state.step == end else state
        if state.warming:
            return state
        self.sampler.check(self.sampler.point(state.chains))
        return self._begin_draws(state)

    def _stepped(self, state: State, steps: int) -> State:
        row, waited = divmod(state.step, state.stride)
        clock = np.array([steps, row, state.stride - waited, state.stride, state.warming])
        unused = empty_rows(self._kept(state.chains) if state.warming else state.chains, 0)
        rows = (state.records, unused) if state.warming else (unused, state.records)
        chains, words, totals = self.lanes((state.chains, state.words), (state.tuning, clock), rows)
        counts = dict(zip(self.sampler.zero_counts, totals))
        return state._replace(
            chains=chains,
            words=words,
            step=state.step + steps,
            tally={name: total + counts[name].sum(axis=0) for name, total in state.tally.items()},
            evaluations=state.evaluations + int(counts["evaluations"].sum()),
        )

    def _begin_draws(self, state: State) -> State:
        plan, sampler = self.plan, self.sampler
        state = state._replace(
            warming=False, step=0, stride=plan.thin or 1, records=empty_rows(self._kept(state.chains), 0)
        )
        state = state._replace(tuning=sampler.frozen(state.tuning), tally=sampler.zero_counts, round_start=None)
        return self.lengthened(
            state, self._affordable(state, plan.draws or max(100, 0.6 * plan.ess / plan.chains)) or 1
        )

    def lengthened(self, state: State, draws: int) -> State:
        """`state` with room for `draws` in all, and the aim of making them."""
        self._require_memory(draws)
        records, kept = empty_rows(self._kept(state.chains), draws), state.step // state.stride
        map_leaves(lambda new, old: np.copyto(new[:, :kept], old[:, :kept]), records, state.records)
        return state._replace(records=records, length=draws * state.stride)

    def _affordable(self, state: State, draws: float) -> int:
        """As many of `draws` in all as `max_evals` allows."""
        steps = state.warmed + state.step
        # A step out of bounds evaluates nothing. It counts as one evaluation, or a stuck run would never end.
        spent = max(state.evaluations, steps * self.plan.chains)
        each = max(spent / max(steps, 1), self.plan.chains) * state.stride
        return int(min(draws, state.step // state.stride + max(self.max_evals - spent, 0) / each))

    def _review(self, state: State) -> State:
        """Go on if the run is to reach an ESS and has not."""
        plan, kept = self.plan, state.step // state.stride
        if plan.draws is not None:
            return state
        check = self.check(state)
        reached = min(check.ess_bulk, 4 * check.ess_tail) / plan.ess
        if reached >= 1 and check.converged:
            return state
        if not check.converged:
            if has_escaped(self.sampler.point(state.chains)):
                return state
            self.strategy.review_draws(self.sampler, self.draws(state)[0], state)
        # A small ESS is estimated roughly, so the whole way is not gone at once from there.
        is_firm = reached > 0.6 or (check.converged and reached * plan.ess > 1000)
        growth = np.clip((1.08 if is_firm else 0.8) / reached, 1.15, 16 if is_firm else 4) if 0 < reached < 1 else 2
        wanted = self._affordable(state, kept * growth)
        if wanted < 1.05 * kept:
            return state
        while plan.thin is None and self._bytes(wanted) > 8 * _KEPT_NUMBERS and wanted * plan.chains > 8 * plan.ess:
            records = map_leaves(lambda rows: rows[:, 1::2], state.records)
            state, wanted = state._replace(records=records, stride=2 * state.stride), -(-wanted // 2)
        return self.lengthened(state, wanted)

    def check(self, state: State) -> ChainCheck:
        if self._checked is None or self._checked[0] != state.step:
            goal = None if self.plan.draws else self.plan.ess
            self._checked = state.step, check_chains(self.draws(state)[0], ess_goal=goal)
        return self._checked[1]

    def draws(self, state: State) -> Tree:
        """The points and the stats that have been kept."""
        made = take_points(state.records, np.s_[:, : state.step // state.stride])
        return from_rows(made, self._kept(state.chains))
