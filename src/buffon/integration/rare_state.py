"""Where a run of `probability` stands."""

import math
from typing import NamedTuple

from buffon.compiler.graph import Array
from buffon.integration.event import Event
from buffon.integration.splitting import Search
from buffon.random.mixture import Mixture

PLAIN, SEARCH, IMPORTANCE, REPLAY = (
    "plain Monte Carlo",
    "subset simulation",
    "importance sampling after subset simulation",
    "splitting after subset simulation",
)
_MOST_SEARCHES, MOST_ARRIVALS = 6, 3
_WIDEST = 16.0


class Slots(NamedTuple):
    words: Array
    counts: Array
    sums: Array  # of terms, in units of `exp(log_unit)`
    squares: Array
    nans: Array  # the sum that draws would add if NaN were a hit


class State(NamedTuple):
    slots: Slots
    aim: int  # the calls after which the estimate is next looked at; 0 once the run is over
    method: str = PLAIN
    calls: int = 0
    searches: tuple[Search, ...] = ()
    proposal: Mixture | None = None
    log_unit: float = 0.0
    nans: int = 0  # in searches and replays
    history: tuple[tuple[int, float, float], ...] = ()

    @property
    def arrivals(self) -> list[Search]:
        return [search for search in self.searches if search.outcome == "arrived"]

    @property
    def best(self) -> Search:
        """A search that misses a region comes out low. A wide one is noisier, so it must win clearly."""
        return max(self.arrivals, key=lambda s: s.population.log_chance - math.log(5) * (s.first_scale > 1))


def next_scale(state: State) -> float | None:
    """Where the next search starts, if there is to be one."""
    last, arrivals = state.searches[-1], state.arrivals
    if len(state.searches) == _MOST_SEARCHES or len(arrivals) == MOST_ARRIVALS:
        return None
    if not arrivals:
        return min(2.5 * last.first_scale, _WIDEST) if last.first_scale < _WIDEST else None
    if len(state.searches) > 1:
        return state.best.first_scale
    # A half-space with this chance is about this many standard deviations out, and two of the wider ones.
    return max(math.sqrt(-2 * last.population.log_chance) / 2.2, 1.0)


def rough_guess(state: State, event: Event) -> tuple[float, str]:
    """The best guess when only searches were run, and why it is no more than that."""
    if state.arrivals:
        guess = math.exp(state.best.population.log_chance)
        return guess, "The run ended after its searches, so the value is rough and its error unknown."
    best = max(float(search.population.scores.max()) for search in state.searches)
    if best > event.threshold or state.searches[-1].outcome == "going":
        return (0.0, f"The run ended before it had reached the event; g got to {event.describe(best)}.")
    return 0.0, (
        f"No point hit the event: g got no further than {event.describe(best)} in {len(state.searches)} "
        "searches. Either it is impossible, or g is flat on the way to it. Return a g that says how near "
        "a point is, such as a margin, and check the threshold."
    )
