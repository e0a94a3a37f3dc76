"""Plain Monte Carlo: the mean of independent values, in constant memory.

A fixed number of *slots* each have a stream and running sums, so the result does not depend on threads. Sums
are of values less a typical one, in units of a power of two, so that neither an offset nor a scale costs any
accuracy.
"""

import functools
from typing import NamedTuple, NoReturn

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.program import Rows, halt_if
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import elementwise
from buffon.diagnostics.sums import SumCheck, check_sums
from buffon.integration.integrand import Integrand, exponential
from buffon.integration.outcome import Outcome
from buffon.integration.tolerance import Goal
from buffon.random.bits import seed
from buffon.random.stream import Stream
from buffon.runtime.function import CHECKED_POINTS
from buffon.runtime.lanes import Lanes
from buffon.runtime.points import take_points
from buffon.runtime.run import Progress, run
from buffon.runtime.settings import Settings

_SLOTS = 1024
_FIRST_CHECK = 4096  # calls before a tolerance may end a run


class Slots(NamedTuple):
    words: Array
    sums: Array
    squares: Array


class State(NamedTuple):
    slots: Slots
    shift: Array
    scale: Array
    spent: int = 0
    aim: int = 0  # the count at which the estimate is next looked at
    history: tuple[tuple[int, Array, Array], ...] = ()


def plain_monte_carlo(
    integrand: Integrand, goal: Goal, budget: int, level: Array | None, key: Array, settings: Settings
) -> Outcome:
    """`level` is what to take from the integrand's values, if those are logs."""
    job = _Job(integrand, goal, budget, level, settings)
    state = job.start(key)
    integrand.check(state.slots.words[:CHECKED_POINTS])
    state, cut_by = run(job, state, settings)
    integrand.check(state.slots.words[-CHECKED_POINTS:])
    return job.outcome(state, cut_by)


class _Job:
    def __init__(self, integrand: Integrand, goal: Goal, limit: int, level: Array | None, settings: Settings) -> None:
        self.integrand, self.goal, self.limit, self.level, self.settings = (integrand, goal, limit, level, settings)
        self.slots = min(self.limit, int(np.clip(2**22 // max(integrand.example.size, 1), 64, _SLOTS)))
        self.lanes = Lanes(functools.partial(self._add, False), threads=settings.threads, registers=2)

    @traceable
    def _add(self, strict: bool, slot: Slots, shared: Tree, rows: Rows) -> Slots:
        (steps, offset, scale), (words, sums, squares) = shared, slot
        rng = Stream(words)
        for _ in range(steps):
            given, point = self.integrand.draw(rng)
            value = given if self.level is None else exponential(given, self.level)
            if strict:
                halt_if(~np.all(np.isfinite(value)), self._refuse, (given, point))
            deviation = elementwise("fma", value, scale, offset)
            sums, squares = sums + deviation, elementwise("fma", deviation, deviation, squares)
        return Slots(np.stack(rng.words), sums, squares)

    def _refuse(self, evidence: Tree) -> NoReturn:
        self.integrand.refuse(*take_points(evidence, 0))

    def start(self, key: Array) -> State:
        shape = self.integrand.example.shape
        zeros = np.zeros((self.slots, *shape))
        slots = Slots(seed(key, 0, np.arange(self.slots)), zeros, zeros)
        return State(slots, np.zeros(shape), np.ones(shape), aim=self.slots)

    def progress(self, state: State) -> Progress:
        return Progress(state.spent, self.goal.n or state.aim, "points", state.spent == state.aim)

    def steps_left(self, state: State) -> int:
        return max((state.aim - state.spent) // self.slots, 1)

    def advance(self, state: State, steps: int) -> State:
        lanes = min(self.slots, state.aim - state.spent)
        before = take_points(state.slots, slice(lanes))
        shared = steps, -state.shift * state.scale, state.scale
        after = self.lanes(before, shared)
        if not np.isfinite(after.sums).all():  # finding out where is left until now, to keep the loop short
            Lanes(functools.partial(self._add, True), threads=self.settings.threads)(before, shared)
        if state.spent and (factor := _rescaling(after.sums, state.scale)) is not None:
            slots = Slots(state.slots.words, state.slots.sums * factor, state.slots.squares * factor * factor)
            return self.advance(state._replace(slots=slots, scale=state.scale * factor), steps)
        slots = map_leaves(lambda new, old: np.concatenate([new, old[lanes:]]), after, state.slots)
        state = state._replace(slots=slots, spent=state.spent + steps * lanes)
        state = _centred(state) if state.spent == self.slots else state
        return self._review(state) if state.spent == state.aim else state

    def _counts(self, state: State) -> Array:
        return np.asarray(state.spent // self.slots + (np.arange(self.slots) < state.spent % self.slots))

    def _summary(self, state: State) -> tuple[Array, Array, SumCheck]:
        check = check_sums(self._counts(state), state.slots.sums, state.slots.squares, self.integrand.constant)
        factor = self.integrand.factor
        return ((state.shift + check.mean / state.scale) * factor, check.stderr / state.scale * abs(factor), check)

    def _shortfall(self, state: State, value: Array, stderr: Array) -> float:
        return self.goal.shortfall(value, stderr, stderr * np.sqrt(state.spent))

    def _review(self, state: State) -> State:
        """Note the estimate, and decide how far to go before the next look."""
        value, stderr, check = self._summary(state)
        growth = 1.5
        if self.goal.n is None and state.spent >= _FIRST_CHECK:
            shortfall = self._shortfall(state, value, stderr)
            done = shortfall <= 1 and not check.warnings
            growth = 1.0 if done else 1.5 if check.warnings else float(np.clip(1.05 * shortfall**2, 1.1, 1.5))
        aim = min(-(-int(state.spent * growth) // self.slots) * self.slots, self.limit)
        return state._replace(aim=aim, history=(*state.history, (state.spent, value, stderr)))

    def outcome(self, state: State, cut_by: str | None) -> Outcome:
        value, stderr, check = self._summary(state)
        return Outcome(
            [*(entry for entry in state.history if entry[0] < state.spent), (state.spent, value, stderr)],
            state.slots.sums - np.multiply.outer(self._counts(state), check.mean),
            state.spent,
            state.spent - 1,
            self._shortfall(state, value, stderr),
            cut_by,
            "plain Monte Carlo",
            check.warnings,
            level=self.level,
        )


def _power_of_two(size: Array) -> Array:
    """About `1 / size`, or 1 where that is 0."""
    result: Array = np.ldexp(1.0, np.clip(-np.frexp(size)[1], -1000, 1000))
    return result


def _centred(state: State) -> State:
    """After the first step the sums are single values, from which the shift and the scale are chosen."""
    values = state.slots.sums
    shift = np.sort(values, axis=0)[len(values) // 2]
    scale = _power_of_two(np.abs(values).max(axis=0))
    deviations = values * scale - shift * scale
    return state._replace(slots=Slots(state.slots.words, deviations, deviations**2), shift=shift, scale=scale)


def _rescaling(sums: Array, scale: Array) -> Array | None:
    """A factor for the scale, if values have turned up whose squares would overflow or vanish."""
    size = np.nan_to_num(np.abs(sums).max(axis=0), nan=1e300, posinf=1e300)
    wrong = (size > 1e120) | ((size > 0) & (size < 1e-120) & (scale < 1e200))
    return np.where(wrong, _power_of_two(np.clip(size, 1e-100, 1e100)), 1.0) if wrong.any() else None
