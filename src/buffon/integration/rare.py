"""How `probability` chooses a method and runs it.

1. Plain draws. They finish the job if the event is common. 2. Searches (`splitting.py`) find hits. Their own
estimates are biased and have no sound error, so they only guide. 3. If a proposal fitted to the earlier
searches (`covering.py`) covers the hits of a new one, there is probably no region left to find, and
importance sampling gives the estimate. If not, replays of a search give it.

Each way, the estimate is a mean of independent terms, drawn after everything was chosen.
"""

import functools
import math

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Value
from buffon.diagnostics.sums import SumCheck, check_sums
from buffon.integration.coordinates import Normal, Standardised, fills_its_space, flattened
from buffon.integration.covering import covering
from buffon.integration.event import Event
from buffon.integration.rare_state import (
    IMPORTANCE,
    MOST_ARRIVALS,
    PLAIN,
    REPLAY,
    SEARCH,
    Slots,
    State,
    next_scale,
    rough_guess,
)
from buffon.integration.splitting import LENGTH, Search, Splitter
from buffon.integration.tolerance import Goal
from buffon.random import mixture
from buffon.random.bits import numpy_generator, seed
from buffon.random.stream import Stream
from buffon.results.estimate import Estimate
from buffon.runtime.function import route_of
from buffon.runtime.lanes import Lanes
from buffon.runtime.points import take_points
from buffon.runtime.run import Progress, run
from buffon.runtime.settings import Settings

_SLOTS = 512
_LARGEST_FIT = 300  # coordinates
_WORST_VARIANCE = 300.0  # relative, of one term of importance sampling
_NEGLIGIBLE = -60.0  # a log weight, relative to the chance


def chance_of(event: Event, goal: Goal, key: Array, settings: Settings) -> Estimate:
    job = _Job(event, goal, key, settings)
    state, cut_by = run(job, State(job.empty_slots(0), min(job.size, job.limit)), settings)
    return job.result(state, cut_by)


class _Job:
    def __init__(self, event: Event, goal: Goal, key: Array, settings: Settings) -> None:
        self.event, self.goal, self.key, self.settings = event, goal, key, settings
        self.limit = goal.limit(route_of(event.functions) is None)
        if goal.rtol and not (goal.n or goal.max_evals):  # a run that needs more is not converging
            self.limit = min(self.limit, int(max(3e7, 1e4 / max(goal.rtol, 1e-9) ** 2)))
        # A region that holds less than `rtol` of the chance may be missed, so stages grow as that falls.
        wanted = 20_000 if goal.n else max(150 / (goal.rtol or 0.05), 2500)
        self.size = int(np.clip(min(wanted, self.limit / 36), 500, 20_000))
        self.draws = Lanes(lambda words, *_: event.distribution.draw(Stream(words)))
        self.adders = {
            method: Lanes(functools.partial(self._add, term), threads=settings.threads)
            for method, term in ((PLAIN, self._plain_term), (IMPORTANCE, self._weighted_term))
        }
        points = self.draws(seed(key, 1, np.arange(8)))
        event.distribution.check(points)
        event.function.check(points)

    @functools.cached_property
    def splitter(self) -> Splitter | None:
        """None for a distribution in which chains cannot move."""
        distribution, threads = self.event.distribution, self.settings.threads
        if normal_map := distribution.normal_map():
            return Splitter(self.event, Normal(normal_map), threads)
        vectors = flattened(self.draws(seed(self.key, 1, np.arange(2000))), (2000,))
        if distribution.discrete or not fills_its_space(vectors):
            return None
        return Splitter(self.event, Standardised(distribution, vectors), threads)

    def empty_slots(self, number: int) -> Slots:
        return Slots(seed(self.key, 2 + number, np.arange(_SLOTS)), *np.zeros((4, _SLOTS)))

    def _plain_term(self, rng: Stream, guide: Tree) -> tuple[Value, Value]:
        return self.event.score(self.event.distribution.draw(rng)), 1.0

    def _weighted_term(self, rng: Stream, guide: Tree) -> tuple[Value, Value]:
        assert self.splitter
        (proposal, log_unit, hit), coordinates = guide, self.splitter.coordinates
        vector = mixture.draw(proposal, rng)
        log_weight = coordinates.log_density(vector) - mixture.log_density(proposal, vector) - log_unit
        counts = log_weight > _NEGLIGIBLE  # which spares `g` the far tails of the proposal
        score = self.event.score(coordinates.point(np.where(counts, vector, hit)))
        return score, np.where(counts, np.exp(log_weight), 0.0)

    @traceable
    def _add(self, term: Tree, slot: Slots, shared: Tree, rows: Rows) -> Slots:
        (steps, guide), (words, counts, sums, squares, nans) = shared, slot
        rng = Stream(words)
        for _ in range(steps):
            score, weight = term(rng, guide)
            value = np.where(score > self.event.threshold, weight, 0.0)
            sums, squares = sums + value, squares + value * value
            nans = nans + np.where(np.isnan(score), weight, 0.0)
        return Slots(np.stack(rng.words), counts + steps, sums, squares, nans)

    def progress(self, state: State) -> Progress:
        return Progress(state.calls, self.goal.n or max(state.aim, state.calls), "calls", not state.aim)

    def steps_left(self, state: State) -> int:
        return max((state.aim - state.calls) // _SLOTS, 1) if state.method in self.adders else 1

    def advance(self, state: State, steps: int) -> State:
        generator = numpy_generator(seed(self.key, 0, state.calls))
        if state.method == SEARCH:
            return self._search(state, generator)
        state = self._replay(state, generator) if state.method == REPLAY else self._draw(state, steps)
        if state.calls < state.aim:
            return state
        return self._review(state, numpy_generator(seed(self.key, 0, state.calls)))

    def _draw(self, state: State, steps: int) -> State:
        lanes = min(_SLOTS, state.aim - state.calls)
        guide = state.proposal and (state.proposal, state.log_unit, state.best.population.vectors[0])
        after = self.adders[state.method](take_points(state.slots, slice(lanes)), (steps, guide))
        slots = map_leaves(lambda new, old: np.concatenate([new, old[lanes:]]), after, state.slots)
        return state._replace(slots=slots, calls=state.calls + steps * lanes)

    def _replay(self, state: State, generator: np.random.Generator) -> State:
        assert self.splitter
        slots, search = state.slots, state.best
        count = min(self.size, int(self.size * (self.limit - state.calls) / search.population.calls))
        if count < self.size // 10:
            return state._replace(aim=state.calls)
        hits = self.splitter.replay(search, count, generator)
        terms = np.bincount(hits.roots, minlength=count) * count * np.exp(hits.log_mass - state.log_unit)
        places = (int(slots.counts.sum()) + np.arange(count)) % _SLOTS
        totals = (old + np.bincount(places, terms**power, _SLOTS) for power, old in enumerate(slots[1:4]))
        return state._replace(
            slots=Slots._make((slots.words, *totals, slots.nans)),
            calls=state.calls + hits.calls,
            nans=state.nans + hits.nans,
        )

    def _summary(self, state: State) -> tuple[float, float, SumCheck]:
        check = check_sums(state.slots.counts.astype(int), state.slots.sums, state.slots.squares, np.array(False))
        unit = math.exp(state.log_unit)
        return float(check.mean) * unit, float(check.stderr) * unit, check

    def _shortfall(self, value: float, stderr: float) -> float:
        """How many times too large the error is."""
        return stderr / max(self.goal.atol, self.goal.rtol * value) if value else math.inf

    def _review(self, state: State, generator: np.random.Generator) -> State:
        """Note the estimate, and decide how to go on."""
        if state.slots.counts.sum() < 2:
            return state._replace(aim=0)
        value, stderr, check = self._summary(state)
        is_first = state.method == PLAIN and not state.history
        state = state._replace(history=(*state.history, (state.calls, value, stderr)))
        if is_first and self._is_rare(value) and state.calls + 3 * self.size <= self.limit and self.splitter:
            return self._begin_search(state, 1.0, generator)
        if state.method == IMPORTANCE and self._proposal_fails(state, value + 2 * stderr, check):
            return self._begin(state, REPLAY)
        if self.goal.n:
            aim = min(2 * state.calls, self.limit)
        else:
            shortfall = self._shortfall(value, stderr)
            is_certain = state.method == PLAIN and value == 1 and 3 / state.calls < self.goal.rtol
            if (shortfall <= 1 and not check.warnings) or is_certain:
                return state._replace(aim=0)
            growth = 0.5 if check.warnings else float(np.clip(1.05 * shortfall**2 - 1, 0.2, 3))
            aim = min(state.calls + math.ceil(growth * self._final_calls(state)), self.limit)
        is_spent = aim <= state.calls or (state.method == REPLAY and self._is_spent(state))
        return state._replace(aim=0 if is_spent else aim)

    def _proposal_fails(self, state: State, most: float, check: SumCheck) -> bool:
        """Whether it misses most of what the searches saw, or a few terms go on carrying the sum."""
        least = min(search.population.log_chance for search in state.arrivals)
        is_erratic = bool(check.warnings) and 500 * _WORST_VARIANCE < state.calls / 2 < self.limit / 4
        return most < 0.3 * math.exp(least) or is_erratic

    def _final_calls(self, state: State) -> int:
        searching = sum(search.population.calls for search in state.searches)
        return state.calls - (searching + self.size if searching else 0)

    def _is_spent(self, state: State) -> bool:
        return self.limit - state.calls < state.best.population.calls / 9

    def _is_rare(self, share: float) -> bool:
        """Whether searches and importance sampling would cost less than plain draws."""
        if share * self.size < 10:
            return True
        rtol = max(self.goal.rtol, self.goal.atol / share)
        plain = self.goal.n or (1 - share) / (share * rtol**2)
        return share < 0.1 and plain > 20 * self.size

    def _begin_search(self, state: State, scale: float, generator: np.random.Generator) -> State:
        assert self.splitter
        search = Search(self.splitter.start(self.size, scale, generator), scale)
        calls, searches = state.calls + self.size, (*state.searches, search)
        return state._replace(method=SEARCH, calls=calls, aim=calls, searches=searches)

    def _search(self, state: State, generator: np.random.Generator) -> State:
        assert self.splitter
        *others, before = state.searches
        # A search that would leave nothing for the estimate itself is given up.
        if state.calls + (2 + 2 * bool(state.arrivals)) * self.size > self.limit:
            return self._conclude(state)
        search = self.splitter.deepen(before, self.size // LENGTH, generator)
        calls = state.calls + search.population.calls - before.population.calls
        state = state._replace(searches=(*others, search), calls=calls)
        if search.outcome == "going":
            return state
        self.splitter.check(search.population.vectors)
        if search.outcome == "arrived" and len(state.arrivals) > 1:
            earlier = self._covering(state.arrivals[:-1], generator)
            worst = _WORST_VARIANCE if len(state.arrivals) == MOST_ARRIVALS else _WORST_VARIANCE / 3
            if earlier and self._variance(earlier, search, state) < worst:
                return self._begin(state, IMPORTANCE, self._covering(state.arrivals, generator))
        scale = next_scale(state)
        if scale is None or state.calls + 5 * self.size > self.limit:
            return self._conclude(state)
        return self._begin_search(state, scale, generator)

    def _covering(self, searches: list[Search], generator: np.random.Generator) -> mixture.Mixture | None:
        hits = np.vstack([search.population.vectors for search in searches])
        return covering(hits, len(hits) / LENGTH, generator) if hits.shape[1] <= _LARGEST_FIT else None

    def _variance(self, proposal: mixture.Mixture, search: Search, state: State) -> float:
        """The relative variance of a term, as predicted by hits that the proposal has not seen."""
        assert self.splitter
        hits = search.population.vectors
        log_weights = self.splitter.log_densities(hits) - mixture.log_density(proposal, hits)
        return float(np.mean(np.exp(np.minimum(log_weights - state.best.population.log_chance, 100))))

    def _conclude(self, state: State) -> State:
        """The searches have ended without a proposal that is known to be good."""
        return self._begin(state, REPLAY) if state.arrivals else state._replace(aim=0)

    def _begin(self, state: State, method: str, proposal: mixture.Mixture | None = None) -> State:
        first = 2 * self.size if method == IMPORTANCE else 3 * state.best.population.calls
        return state._replace(
            slots=self.empty_slots(1),
            aim=min(state.calls + first, self.limit),
            method=method,
            proposal=proposal,
            log_unit=state.best.population.log_chance,
            history=(),
        )

    def _few_hits(self, state: State) -> str:
        remedy = (
            "Allow at least 10,000 calls, so that there is room to search for it."
            if self.splitter
            else "Rarer events need SciPy's univariate families, or continuous coordinates that vary freely."
        )
        return f"Only {state.slots.sums.sum():.0f} of {state.calls:,} plain draws hit the event. {remedy}"

    def _density_warnings(self, state: State) -> list[str]:
        """Weights rest on the density's constant, which a user's own density may lack."""
        splitter = self.splitter if state.method == IMPORTANCE else None
        if not splitter or not isinstance(splitter.coordinates, Standardised):
            return []
        vectors = flattened(self.draws(seed(self.key, 1, np.arange(8192))), (8192,))
        generator = numpy_generator(seed(self.key, 0, state.calls))
        return splitter.coordinates.normalisation_warnings(vectors, splitter.log_densities, generator)

    def result(self, state: State, cut_by: str | None) -> Estimate:
        if state.method == SEARCH or state.slots.counts.sum() < 2:
            value, doubt = rough_guess(state, self.event) if state.searches else (0.0, "Too few calls were made.")
            stderr, doubts = value, [doubt]
            short = state.calls + 5 * self.size > self.limit
        else:
            value, stderr, check = self._summary(state)
            doubts, short = list(check.warnings), not self.goal.n and self._shortfall(value, stderr) > 1
            if doubts and state.method == PLAIN and value < 0.5:
                doubts = [self._few_hits(state)]
        doubts += self._density_warnings(state)
        if cut_by:
            doubts.append(f"{cut_by} ended the run after {state.calls:,} calls.")
        elif short:
            name = "n" if self.goal.n else "max_evals"
            doubts.append(f"{name}={self.limit:,} ended the run short of its goal. Raise it.")
        nan_share = state.slots.nans.sum() * math.exp(state.log_unit) / max(state.slots.counts.sum(), 1)
        if state.nans or nan_share > 0.1 * stderr or any(s.population.nans for s in state.searches):
            doubts.append(
                "g was NaN at some points, which were counted as outside the event. If they belong to it, "
                "the value is too small. Return a number there."
            )
        counts, values, errors = np.reshape(state.history, (-1, 3)).T
        return Estimate(
            value,
            stderr,
            n_evals=state.calls,
            reason=route_of(self.event.functions),
            warnings=doubts,
            method=state.method,
            running=(counts, values, errors) if state.history else None,
        )
