"""`buffon.sample`."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, Literal

from buffon.mcmc.automatic import Automatic
from buffon.mcmc.block import Block
from buffon.mcmc.bounds import domains
from buffon.mcmc.kernel import Kernel
from buffon.mcmc.nuts import NUTS
from buffon.mcmc.running import checked_plan, run_chains
from buffon.mcmc.sampler import Sampler, Single
from buffon.mcmc.starts import starting_points
from buffon.mcmc.strategy import Strategy
from buffon.mcmc.target import Target
from buffon.mcmc.tempering import Ladder, Tempering
from buffon.random.bits import Seed
from buffon.results.chains import Chains
from buffon.runtime.points import Point, brief, take_points
from buffon.runtime.settings import Compile, Settings


def sample(
    logp: Callable[..., Any],
    init: Any = None,
    *,
    method: Kernel | Literal["auto"] = "auto",
    bounds: Any = None,
    draws: int | None = None,
    warmup: int | None = None,
    chains: int | None = None,
    thin: int | None = None,
    ess: float | None = None,
    starts: Any = None,
    gradient: Callable[..., Any] | None = None,
    max_evals: int | None = None,
    max_seconds: float | None = None,
    args: tuple[Any, ...] = (),
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    compile: Compile = "auto",
    vectorized: bool = False,
) -> Chains:
    """Draw from the distribution whose log density, up to a constant, is `logp(x)`, by Markov chains.

    By default it chooses the method: NUTS if `logp` compiles or `gradient(x)` is given, a kernel that needs no gradient
    otherwise, and tempering if chains settle in different modes.

    `init` is a point where `logp` is finite: a number, an array or a dict of those. `starts` may hold one for each
    chain instead. `bounds` is `(low, high)`, a `range`, `buffon.simplex` or `buffon.ordered`, or a list or dict of
    those. With `draws`, each of the `chains` (16) keeps that many, one step in `thin`; otherwise the run goes on until
    the smallest bulk ESS reaches `ess` (4,000). `warmup` steps come first, by default until the chains have settled.

    >>> import buffon
    >>> fit = buffon.sample(lambda x: -x, 1.0, bounds=(0, None), rng=1)
    >>> mean = fit.expect()
    >>> abs(mean.value - 1) < 4 * mean.stderr < 0.1
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    kernel = None if isinstance(method, str) and method == "auto" else checked_kernel(method, "method")
    points, count = starting_points(init, starts, chains)
    plan = checked_plan(count, warmup, draws, thin, ess, max_evals)
    regions = domains(bounds, take_points(points, 0))

    def target(example: Point) -> Target:
        return Target(logp, example, settings, gradient)

    def build(example: Point) -> Sampler:
        assert kernel is not None
        mover = (kernel.kernel if isinstance(kernel, Tempering) else kernel).bind(regions, example, settings)
        example = mover.typed(example)
        if isinstance(kernel, Tempering):
            return Ladder(mover, target(example), example)
        return Single(Block(mover, target(example)), example)

    strategy = Automatic(target, regions, points, kernel) if isinstance(kernel, NUTS | None) else Strategy(build)
    return run_chains(strategy, points, plan, settings, rng, scatter=starts is None)


def checked_kernel(kernel: Any, name: str) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        raise TypeError(f"{name} is the class {kernel.__name__}; call it, as in buffon.{kernel.__name__}(...).")
    raise TypeError(
        f"{name} must be 'auto' or a kernel; got {brief(kernel)}. Use buffon.RandomWalk() or buffon.Slice(), "
        "or wrap a function in buffon.Metropolis(propose), or a distribution in "
        "buffon.Independence(proposal)."
    )
