"""`buffon.probability`. Read `splitting.py`, then `covering.py`, then `rare.py`, which chooses among the
methods.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

from buffon.integration.event import Event
from buffon.integration.rare import chance_of
from buffon.integration.tolerance import Goal
from buffon.random.bits import Seed, root_key
from buffon.results.estimate import Estimate
from buffon.runtime.function import restarting
from buffon.runtime.settings import Compile, Settings

DEFAULT_RTOL = 0.05


def probability(
    g: Callable[..., Any],
    dist: Any,
    *,
    above: float | None = None,
    below: float | None = None,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_evals: int | None = None,
    max_seconds: float | None = None,
    args: tuple[Any, ...] = (),
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    compile: Compile = "auto",
    vectorized: bool = False,
) -> Estimate:
    """The chance that `g(x) > above`, or that `g(x) < below`, for `x` from `dist`, however small it is.

    `dist` is as for `expect`. The run makes `n` calls, or goes on until `stderr <= max(atol, rtol * value)`;
    by default `rtol` is 0.05. A `g` that says how near a point is to the event does better than one that says
    only yes or no. It is called far out in the tails, and should be defined there.

    >>> import buffon
    >>> from scipy import stats
    >>> tail = buffon.probability(lambda z: z.sum(), [stats.norm()] * 10, above=6 * 10**0.5, rng=1)
    >>> abs(tail.value - 9.866e-10) < 4 * tail.stderr < 2e-10
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    is_default = n is None and rtol is None and atol is None
    goal = Goal.checked(n, DEFAULT_RTOL if is_default else rtol, atol, max_evals)
    event, key = Event(g, dist, above, below, settings), root_key(rng)
    return restarting(lambda: chance_of(event, goal, key, settings))
