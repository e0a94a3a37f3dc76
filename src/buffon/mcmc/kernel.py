"""What a kernel is.

A kernel is written for one chain, as a state machine that needs one value of the target for each tick: `propose`
names a position, and `update` takes its density and says whether the draw is done. So a lane never waits for its
neighbours to finish a longer draw, and a target that runs in Python gets all the chains' points at once.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value
from buffon.mcmc.space import Space
from buffon.random.stream import Stream
from buffon.runtime.points import Point
from buffon.runtime.settings import Settings

Walk = Any  # a draw in progress: a named tuple with at least `here: Place`


class Place(NamedTuple):
    """A position in a kernel's space, and the target's log density there, Jacobian included."""

    position: Tree
    log_density: Value
    gradient: Value = None  # for the kernels that use it


class Kernel(ABC):
    """What users give as `method`: settings, from which a `Mover` is made for a target."""

    @abstractmethod
    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover: ...


class Mover(ABC):
    """The methods down to `stats` are traced. The rest run in NumPy between rounds, pooled over chains."""

    space: Space
    name: str
    functions: Sequence[Any] = ()  # the user's, other than the target
    uses_gradient = False
    wants_scales = False  # whether `tuning` needs to be told the target's rough scales
    explores = False  # whether starts are spread far, and those that end up nowhere are brought back
    keeps_learning = False  # whether a longer warm-up goes on paying after the chains have mixed
    window = 40  # steps in the first window of warm-up
    closing = 0  # steps at the end of warm-up in which only `after_round` tunes
    registers = 4  # see `Lanes`

    @abstractmethod
    def begin(self, here: Place) -> Walk:
        """Start a draw. It takes no random numbers, so that a run can be cut between any two draws."""

    def again(self, walk: Walk) -> Walk:
        """Start the next draw."""
        return self.begin(walk.here)

    @abstractmethod
    def propose(self, walk: Walk, tuning: Tree, rng: Stream) -> tuple[Walk, Tree]: ...

    @abstractmethod
    def update(self, walk: Walk, there: Place, tuning: Tree, rng: Stream) -> tuple[Walk, Value]: ...

    def counts(self, walk: Walk) -> dict[str, Value]:
        """What is summed over finished draws. "accepted" is a share from 0 to 1."""
        return {"accepted": True}

    def stats(self, walk: Walk) -> dict[str, Value]:
        """What is kept with each draw, under ArviZ's names."""
        return {}

    def typed(self, point: Point) -> Point:
        """`point` with the types that the chain will hold."""
        return self.space.typed(point)

    def tuning(self, scales: Array | None) -> Tree:
        """The first settings, which all chains share."""
        return None

    def spread(self, scales: Array | None) -> Array | None:
        """How far to scatter the chains' starts, if that is possible."""
        return scales

    def after_round(self, tuning: Tree, means: dict[str, Any], trials: int) -> Tree:
        """`means` are those of `counts`, over `trials` draws."""
        return tuning

    def after_window(self, tuning: Tree, places: Place, steps: int) -> Tree:
        """`places` are evenly spaced over the window's `steps`, shaped (chain, draw, ...)."""
        return tuning

    def after_failure(self, tuning: Tree) -> Tree | None:
        """More cautious settings, for when an untuned step has reached a point at which `logp` raises."""
        return None

    def is_ready(self, tuning: Tree) -> bool:
        """Whether these settings leave the target invariant."""
        return True

    def frozen(self, tuning: Tree) -> Tree:
        """Settings that are ready."""
        return tuning

    def describe(self, tuning: Tree) -> str:
        return self.name

    def warnings(self, draws: Point) -> list[str]:
        """Faults of this kernel that the general check of chains cannot see."""
        return []

    def check(self, points: Point) -> None:
        """Compare `functions` with Python at a batch of points."""
        return
