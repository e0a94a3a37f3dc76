"""Warm-up: windows that grow by half, each of a few rounds, until the chains have settled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.mcmc.mixing import autocorrelation_time, has_escaped, has_settled, strays
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.state import Plan, State
from buffon.runtime.lanes import empty_rows, from_rows

_ROUNDS = 4  # in a window
_GROWTH = 1.5
_RECORDED_NUMBERS = 2**22  # in a window, over all chains
_MOST_FAILURES = 25

Review = Callable[[Sampler, Tree, State], None]  # sees each window's chains, and may raise to change the sampler


class Warmup:
    def __init__(self, sampler: Sampler, plan: Plan, max_evals: int, review: Review) -> None:
        self.sampler, self.plan, self.max_evals, self.review = sampler, plan, max_evals, review
        movers = [block.mover for block in sampler.blocks]
        self.first = max((mover.window for mover in movers), default=40)
        self.closing = max((mover.closing for mover in movers), default=0)
        self.closing = self.closing if plan.warmup is None else min(self.closing, plan.warmup // 4)
        self.keeps_learning = any(mover.keeps_learning for mover in movers)

    def begin(self, state: State) -> State:
        """The next window."""
        length = int(self.first * _GROWTH**state.growths)
        if state.closing:
            length = self.closing
        elif self.plan.warmup is not None:
            left = self.plan.warmup - self.closing - state.warmed
            length = length if state.windows else min(length, max(left // 4, 8))
            length = left if left < length * (1 + _GROWTH) else length  # the rest would be too short for another
        chains, numbers = self.plan.chains, sum(leaf.size for leaf in leaves(state.chains))
        records = max(16, min(max(128, 64 * numbers // chains**2), _RECORDED_NUMBERS // numbers))
        stride = -(-length // records)
        state = state._replace(step=0, length=length, stride=stride, records=empty_rows(state.chains, length // stride))
        return self._begin_round(state)

    def _begin_round(self, state: State) -> State:
        return state._replace(tally=self.sampler.zero_counts, round_start=(state.chains, state.words, state.step))

    def round_end(self, state: State) -> int:
        ends = (-(-state.length * k // _ROUNDS) for k in range(1, _ROUNDS + 1))
        return min(end for end in ends if end > state.step)

    def retry(self, state: State) -> State | None:
        """The round from its start with more caution, for when `logp` raises; None if that is no use."""
        tuning = self.sampler.after_failure(state.tuning)
        if tuning is None or state.failures >= _MOST_FAILURES:
            return None
        chains, words, step = state.round_start
        state = state._replace(chains=chains, words=words, step=step, tuning=tuning, failures=state.failures + 1)
        return self._begin_round(state)

    def end_round(self, state: State) -> State:
        """The next round or window, or a state that is no longer `warming`."""
        with np.errstate(all="ignore"):
            state = state._replace(tuning=self.sampler.after_round(state.tuning, state.tally))
            if state.step < state.length:
                return self._begin_round(state)
            state = state._replace(windows=state.windows + 1, warmed=state.warmed + state.length)
            if state.closing:
                return state._replace(warming=False)
            state, over = self._learn(state, from_rows(state.records, state.chains))
        if not over:
            return self.begin(state)
        state = state._replace(tuning=self.sampler.frozen(state.tuning), closing=True)
        return self.begin(state) if self.closing else state._replace(warming=False)

    def _learn(self, state: State, window: Tree) -> tuple[State, bool]:
        """Tune from a window, and say whether it was the last."""
        sampler, was_ready, rescued = self.sampler, self.sampler.is_ready(state.tuning), state.rescued
        if state.length > 3:
            tuning = sampler.after_window(state.tuning, window, state.length)
            if sampler.explores and state.windows > 1:
                # Once most chains have ended their descent, the settings no longer suit those that have not.
                patient = was_ready or not sampler.is_ready(tuning)
                lost = strays(sampler.places(sampler.blocks[-1], window), patient=patient)
                state, window = _rescued(state, window, lost)
            if state.rescued > rescued:
                tuning = sampler.after_window(state.tuning, window, state.length)
            self.review(sampler, window, state)
            state = state._replace(tuning=tuning)
        # A descent gains more from frequent tuning than from long windows.
        grows = sampler.is_ready(state.tuning) or state.windows % 8 == 1
        state = state._replace(growths=state.growths + grows)
        if self.plan.warmup is not None:
            return state, state.warmed + self.closing >= self.plan.warmup
        may_end = state.windows >= 3 and was_ready and state.rescued == rescued
        return state, self._is_spent(state) or (may_end and self._is_enough(state, sampler.watched(window)))

    def _is_spent(self, state: State) -> bool:
        plan = self.plan
        longest = 500 + 80 * self.first + (plan.draws or np.inf) * (plan.thin or 1)
        if has_escaped(self.sampler.point(state.chains)):
            return True
        return state.warmed >= longest or 3 * max(state.evaluations, state.warmed * plan.chains) >= self.max_evals

    def _is_enough(self, state: State, watched: Any) -> bool:
        if not has_settled(watched):
            return False
        plan = self.plan
        to_come = plan.ess / plan.chains * autocorrelation_time(watched, state.length)
        return not self.keeps_learning or 4 * state.warmed > ((plan.draws or 0) * (plan.thin or 1) or to_come)


def _rescued(state: State, window: Tree, lost: Array) -> tuple[State, Tree]:
    """Strays go on from where the other chains were, and their part of the window is forgotten."""
    if not lost.any():
        return state, window
    donors = np.arange(len(lost))
    donors[lost] = np.resize(np.flatnonzero(~lost), lost.sum())
    chains, window = map_leaves(lambda array: array[donors], (state.chains, window))
    return state._replace(chains=chains, rescued=state.rescued + int(lost.sum())), window
