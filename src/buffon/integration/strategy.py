"""The methods `"qmc"`, `"vegas"` and `"auto"`: which replicates to run next, and when to stop.

A method that adapts runs *surveys*, each under the map that the one before it taught, for as long as that
pays. The best of them, mapped or not, then doubles until the goal is met; no other enters the result, so
adaptation cannot bias it. A run that turns out long or doubtful is challenged again, by larger surveys. Every
choice compares counted calls.
"""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.integration import summits, surveys
from buffon.integration.adaptive_map import BINS, FINE_BINS, Map, even_edges
from buffon.integration.designs import LONGEST_PASS, Net, Strata
from buffon.integration.integrand import Integrand, OverBox
from buffon.integration.outcome import Outcome
from buffon.integration.replicates import Adder, Replicates, units
from buffon.integration.tolerance import Goal
from buffon.random.sobol import INDEX_BITS, directions
from buffon.runtime.function import CHECKED_POINTS
from buffon.runtime.run import Progress, run
from buffon.runtime.settings import Settings

REPLICATES = 16
_RECORDED_NUMBERS = 2**21  # in one survey
_ADAPTING_SHARE = 0.3  # of the budget, at most
_MOST_SURVEYS = 12  # in a row
_GROWTH = 8  # of surveys, from one challenge to the next
_HANDICAP = 1.5  # on the error of a mapped survey: its points cost more, and it gains less from doubling
_PROGRESS = 0.8  # a survey whose error is not below this share of the earlier ones' is stale

_OVERLOOKED = (
    "An earlier survey found a part of the integral in a place that the final points did not reach, so the "
    "value may be too small. The usual cause is several narrow peaks: integrate around each on its own."
)
_UNRESOLVED = (
    "Part of the integral lies where floats cannot tell a point from its bound, beside a singularity or "
    "far out in a tail. Move the singularity to a lower bound of 0, or change variables."
)
_INNER_SINGULARITY = (
    "The integrand seems to have a singularity between its bounds, so the value may be too small by more "
    "than its error. Split the range there, and move the singularity to a lower bound of 0."
)


class Costs(NamedTuple):
    first_points: int  # of the first survey, in few dimensions
    payback: int  # a survey is worth its cost if the run would otherwise take this many times its points
    patience: int  # the points after which a doubt no longer keeps a run going
    stages: int  # that a mapped run must have: its survey was chosen for a small error, and a map can hide things


# Compiled calls are cheap beside what NumPy spends on learning from them.
_COSTS = {True: Costs(2**13, 12, 2**23, 3), False: Costs(2**9, 6, 2**16, 2)}


class State(NamedTuple):
    run: Replicates  # the one that is growing, or the result
    survey_size: int  # points in each replicate
    spent: int = 0  # in finished stages
    best: Replicates | None = None  # the best earlier one, while surveys go on
    latest: Replicates | None = None  # the last survey
    witnesses: surveys.Witnesses | None = None
    streak: int = 0  # surveys in a row so far
    stale: int = 0
    record: float = np.inf  # the least error of this streak's mapped surveys
    last_size: int = 0  # the size at which `run` ends, when `n` was given
    challenged: int = 0  # the count at which the last streak of surveys ended
    first: Replicates | None = None  # the first survey whose values varied
    has_climbed: bool = False


def by_replicates(
    method: str, integrand: Integrand, goal: Goal, budget: int, key: Array, settings: Settings
) -> Outcome:
    job = _Job(method, integrand, goal, budget, Adder(integrand, key, settings, stops=goal.n is None))
    state, cut_by = run(job, job.start(), settings, first_steps=job.adder.brief_steps)
    while not state.spent:  # there is no estimate before the first stage ends
        state = job.advance(state, job.steps_left(state))
    return job.outcome(state, cut_by)


def _power_of_two_below(count: float) -> int:
    return 1 << max(int(count), 1).bit_length() - 1


class _Job:
    def __init__(self, method: str, integrand: Integrand, goal: Goal, budget: int, adder: Adder) -> None:
        self.method, self.integrand, self.goal, self.budget, self.adder = (method, integrand, goal, budget, adder)
        self.costs = _COSTS[integrand.compiled]
        self.rate = 0.5 if method == "vegas" else 0.75  # errors are expected to fall like points ** -rate
        numbers = _RECORDED_NUMBERS / (integrand.dimension + integrand.example.size) / REPLICATES
        self.largest_survey = min(_power_of_two_below(max(numbers, 4)), LONGEST_PASS)

    def _map(self, edges: Array | None = None) -> Map:
        edges = even_edges(self.integrand.dimension) if edges is None else edges
        return Map.through(edges, *self.integrand.margins())

    def start(self) -> State:
        dimension = self.integrand.dimension
        edges = None if self.method == "qmc" else self.integrand.search_edges(BINS)
        points = min(self.costs.first_points, max(2**15 // dimension, 2**11)) * (1 if edges is None else 2)
        affordable = max(self.budget / 32, min(self.budget, 256))
        size = min(_power_of_two_below(min(points, affordable) / REPLICATES), self.largest_survey)
        design = Strata.even(dimension, size) if self.method == "vegas" else Net(directions(dimension))
        first = Replicates(design, None if edges is None else self._map(edges), 2, min(REPLICATES, self.budget))
        state = State(first, size)
        if self.goal.n and not self._can_survey(state, 3):
            return self._final(state, first)
        return state._replace(run=self.adder.doubled(first, size))

    def progress(self, state: State) -> Progress:
        stage = state.run.stage
        done, total = (len(stage.firsts) * x for x in (stage.done, stage.length)) if stage else (0, 0)
        return Progress(state.spent + done, self.budget if self.goal.n else state.spent + total, "points", not stage)

    def steps_left(self, state: State) -> int:
        assert state.run.stage
        return state.run.stage.length - state.run.stage.done

    def advance(self, state: State, steps: int) -> State:
        grown = self.adder.advance(state.run, steps)
        state = state._replace(run=grown, spent=state.spent + grown.points - state.run.points)
        if grown.stage:
            return state
        if state.spent == grown.points and len(grown.checks) == 1:
            self._check(grown)
        if state.last_size:
            return state._replace(run=self.adder.doubled(grown)) if grown.size < state.last_size else state
        return self._after_survey(state) if len(grown.checks) == 1 else self._after_doubling(state)

    def _check(self, run: Replicates) -> None:
        assert run.records
        cubes, values, _ = run.records
        chosen = slice(None, None, max(len(cubes) // CHECKED_POINTS, 1) | 1)
        self.integrand.check_at(units(run, cubes[chosen]), values[chosen])

    def _shortfall(self, run: Replicates) -> float:
        check, factor = run.checks[-1], abs(self.integrand.factor)
        return self.goal.shortfall(check.mean * factor, check.stderr * factor, check.spread * factor)

    def _doubts(self, state: State, run: Replicates) -> list[str]:
        overlooks = state.witnesses and surveys.overlooks(run, state.witnesses)
        return run.checks[-1].warnings + [_OVERLOOKED] * bool(overlooks)

    def _is_troubled(self, state: State, run: Replicates) -> bool:
        """Whether it has doubts that a better map might remove."""
        return len(self._doubts(state, run)) > run.checks[-1].is_flat

    def _points_needed(self, state: State, run: Replicates) -> float:
        rate = 0.5 if run.checks[-1].is_skewed else self.rate
        wanted = run.points * min(self._shortfall(run), 1e30) ** (1 / rate)
        return min(np.inf if self.goal.n else wanted, self.budget - state.spent)

    def _can_survey(self, state: State, count: int = 1) -> bool:
        cost = count * REPLICATES * state.survey_size
        return self.method != "qmc" and state.spent + cost <= _ADAPTING_SHARE * self.budget

    def _error(self, run: Replicates, points: int) -> float:
        """The relative error that `run` had, or would have, with this many points."""
        check = min(run.checks, key=lambda check: abs(np.log(check.points / points)))
        relative = np.max(check.stderr / np.maximum(run.magnitude, 1e-300), initial=0)
        handicap = 1.0 if run.map is None or self.method == "vegas" else _HANDICAP
        return float(relative * handicap * (check.points / points) ** self.rate)

    def _after_survey(self, state: State) -> State:
        survey, best = state.run, state.best
        if self.method == "qmc":
            return self._after_doubling(state)
        if self._is_done(state):
            return state
        state = state._replace(latest=survey, witnesses=surveys.with_witnesses(state.witnesses, survey))
        if not survey.checks[-1].spread.any() and (best is None or not best.checks[-1].spread.any()):
            return self._search(state._replace(best=survey))
        state = state._replace(first=state.first or survey)
        error, troubled = self._error(survey, survey.points), self._is_troubled(state, survey)
        rival = np.inf if best is None else self._error(best, survey.points)
        if best is not None and (troubled or error >= rival) and self._is_troubled(state, best):
            rival = np.inf
        is_finer = self.method == "vegas" and best is not None and survey.size > best.size
        best = survey if best is None or rival == np.inf or (not troubled and (error < rival or is_finer)) else best
        is_better = error < min(_PROGRESS * state.record, rival)
        stale = 0 if troubled or is_better else state.stale + 1
        if best.map is None and error > 2 * rival and not troubled:
            stale = 2  # even points are far ahead
        if stale and survey.bins == FINE_BINS:
            stale = 2  # such surveys are dear
        record = state.record if troubled or survey.map is None else min(state.record, error)
        state = state._replace(best=best, streak=state.streak + 1, stale=stale, record=record)
        return self._next(state, best, must_adapt=troubled and rival == np.inf)

    def _search(self, state: State) -> State:
        """No value has differed from another yet, so there is nothing to learn from. Look harder."""
        state = state._replace(survey_size=min(2 * state.survey_size, self.largest_survey))
        if self._can_survey(state) and state.spent < self.costs.patience:
            return self._surveying(state)
        return self._final(state, state.run) if self.goal.n else self._after_doubling(state._replace(best=None))

    def _next(self, state: State, best: Replicates, *, must_adapt: bool) -> State:
        """Another survey, or else the best so far."""
        surveys_needed = self._points_needed(state, best) / (REPLICATES * state.survey_size)
        if self.goal.n and best.map and state.stale >= 2:
            # Larger surveys give a better map, and finer strata, which gain far more.
            affordable = state.survey_size * surveys_needed / (10 if self.method == "vegas" else 256)
            larger = min(_power_of_two_below(affordable), self.largest_survey)
            state = state._replace(survey_size=larger, stale=1) if larger >= 4 * state.survey_size else state
        pays = state.stale < 2 and surveys_needed > self.costs.payback
        polishes = bool(self.goal.n) and state.run.bins != FINE_BINS and surveys.teaches_fine_map(state.run)
        goes_on = (pays or must_adapt or polishes) and state.streak < _MOST_SURVEYS + polishes
        if goes_on and self._can_survey(state):
            return self._surveying(state)
        state, wider = self._climbing(state, best)
        if wider and self._can_survey(state):
            return self._surveying(state._replace(streak=0, stale=0, record=np.inf), wider)
        if self.goal.n:
            return self._final(state, best)
        return self._doubling(state._replace(run=best, best=None, challenged=state.spent))

    def _climbing(self, state: State, best: Replicates) -> tuple[State, Map | None]:
        """Look once for peaks that `best` has left out. If there are any, also a map that takes them in."""
        integrand = self.integrand
        if state.has_climbed or not (best.map and isinstance(integrand, OverBox)):
            return state, None
        if not summits.may_hide_peaks(integrand, best.map):
            return state, None
        assert state.first and state.witnesses
        climber = summits.Climber(integrand, self.adder, best, (self.budget - state.spent) // 8)
        found = climber.summits(state.first)
        lost = [summit for summit in found if surveys.overlooks(best, summit.witnesses)]
        witnesses = surveys.joined(state.witnesses, *(summit.witnesses for summit in found))
        state = state._replace(spent=state.spent + climber.calls, witnesses=witnesses, has_climbed=True)
        return state, summits.widened(best.map, lost) if lost else None

    def _surveying(self, state: State, given: Map | None = None) -> State:
        assert state.latest and state.witnesses
        latest, size = state.latest, state.survey_size
        varies = latest.checks[0].spread.any() or (state.best and state.best.checks[-1].spread.any())
        new_map = given or (
            surveys.refined_map(latest, latest.map or self._map(), state.witnesses) if varies else latest.map
        )
        survey = Replicates(surveys.refined_design(latest, size), new_map, latest.purpose + 1, REPLICATES)
        return state._replace(run=self.adder.doubled(survey, size))

    def _final(self, state: State, chosen: Replicates) -> State:
        """Fresh replicates like `chosen`, as many and as large as fill the budget."""
        left = self.budget - state.spent
        size = _power_of_two_below(left / REPLICATES)
        first = chosen.design.length if isinstance(chosen.design, Strata) else min(chosen.size or size, 512)
        design = surveys.refined_design(chosen, first) if chosen.size else chosen.design
        final = Replicates(design, chosen.map, 1, left // size)
        first = min(first, size, self.largest_survey)
        return state._replace(run=self.adder.doubled(final, first), best=chosen, last_size=size)

    def _is_done(self, state: State) -> bool:
        is_young = state.run.map is not None and len(state.run.checks) < self.costs.stages
        if self.goal.n or is_young or self._shortfall(state.run) > 1:
            return False
        return state.spent >= self.costs.patience or not self._doubts(state, state.run)

    def _after_doubling(self, state: State) -> State:
        if self._is_done(state):
            return state
        size = min(_GROWTH * state.survey_size, self.largest_survey)
        challenge = state._replace(best=state.run, survey_size=size, streak=0, stale=1, record=np.inf)
        if state.latest and state.spent >= 4 * state.challenged and self._can_survey(challenge, 2):
            payback = 2 * self.costs.payback * REPLICATES * size
            is_long = self._points_needed(state, state.run) > max(payback, 4 * state.run.points)
            is_ready = state.run.size >= size > state.survey_size
            if (is_long and is_ready) or self._is_troubled(state, state.run):
                return self._surveying(challenge)
        return self._doubling(state)

    def _doubling(self, state: State) -> State:
        fits = state.spent + state.run.points <= self.budget and state.run.size < 2**INDEX_BITS
        return state._replace(run=self.adder.doubled(state.run)) if fits else state

    def outcome(self, state: State, cut_by: str | None) -> Outcome:
        run = state.run if state.run.size or not state.best else state.best
        assert run.sums
        if run.map is not None and state.spent > run.checks[0].points:
            self._check(run)
        factor, doubts = self.integrand.factor, self._doubts(state, run)
        doubts += [_UNRESOLVED] * surveys.is_unresolved(run)
        doubts += [_INNER_SINGULARITY] * surveys.has_inner_singularity(run)
        before = state.spent - run.points
        return Outcome(
            [(before + c.points, c.mean * factor, c.stderr * abs(factor)) for c in run.checks],
            run.sums.totals,
            self.progress(state).done,
            run.number - 1,
            self._shortfall(run),
            cut_by,
            self._name(run),
            doubts,
            [self._account(state, run, before)],
            run.level,
        )

    def _name(self, run: Replicates) -> str:
        return "vegas+" if self.method == "vegas" else "Sobol points" + " under a vegas map" * (run.map is not None)

    def _account(self, state: State, run: Replicates, before: int) -> str:
        text = f"{run.number} replicates of {run.size:,} points"
        if before:
            rejected = ", in which no map did better" if run.map is None and self.method == "auto" else ""
            text += f", after {before:,} points in surveys{rejected}"
        searched = state.spent if run.map is None else before or run.points
        return f"{text}. A feature in under {3 / searched:.1g} of the space searched could pass unseen."
