"""How a run gets its sampler, and may change its mind."""

from collections.abc import Callable

from buffon.compiler.trees import Tree
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.state import State
from buffon.runtime.points import Point


class Reconsidered(Exception):
    """The run starts again with another sampler, from where its chains are."""

    def __init__(self, sampler: Sampler, points: Point, evaluations: int) -> None:
        self.sampler, self.points, self.evaluations = sampler, points, evaluations


class Strategy:
    """The user's own choice, which stands. `build` makes a sampler for points with the types of an example."""

    def __init__(self, build: Callable[[Point], Sampler]) -> None:
        self.build = build
        self.notes: list[str] = []

    def renewed(self, sampler: Sampler) -> Sampler:
        """The sampler to use after a function has changed its route."""
        return sampler

    def review_window(self, sampler: Sampler, window: Tree, state: State) -> None:
        """Sees the chains of each window of warm-up, shaped (chain, draw, ...)."""

    def review_draws(self, sampler: Sampler, draws: Point, state: State) -> None:
        """Sees draws that have not converged."""
