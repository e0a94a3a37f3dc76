"""What a run of chains is asked for, and where it stands."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree


@dataclass(frozen=True)
class Plan:
    """Whatever is None is decided as the run goes."""

    chains: int
    warmup: int | None
    draws: int | None
    thin: int | None
    ess: float
    max_evals: int | None


class State(NamedTuple):
    """A run is a series of *stretches*, in each of which all chains take `length` steps and record one in `stride`.

    Warm-up's stretches are its windows, and record whole chains. The last records (points, stats).
    """

    chains: Tree
    words: Array
    tuning: Tree
    tally: dict[Any, Any]  # over all chains, since the round or the draws began
    records: Tree = None  # shaped (chain, row, ...)
    step: int = 0
    length: int = 0
    stride: int = 1
    evaluations: int = 0
    warming: bool = True
    closing: bool = False  # the stretch that ends warm-up
    windows: int = 0  # finished
    growths: int = 0  # of their length
    warmed: int = 0  # steps in those
    rescued: int = 0  # chains moved out of regions of negligible mass
    failures: int = 0  # rounds of warm-up that were done again
    round_start: Tree = None  # (chains, words, step)
