"""`buffon.gibbs`."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Any, Literal

from buffon.compiler.trees import Tree, leaves
from buffon.mcmc.block import Block, part_of, with_part
from buffon.mcmc.bounds import domains
from buffon.mcmc.kernel import Kernel
from buffon.mcmc.running import checked_plan, run_chains
from buffon.mcmc.sample import checked_kernel
from buffon.mcmc.space import Space
from buffon.mcmc.starts import require_within, starting_points
from buffon.mcmc.strategy import Strategy
from buffon.mcmc.sweep import Conditional, Coordinates, Sweep, Update
from buffon.mcmc.target import Target
from buffon.random.bits import Seed
from buffon.results.chains import Chains
from buffon.runtime.points import Point, brief, take_points
from buffon.runtime.settings import Compile, Settings, one_of


def gibbs(
    updates: Mapping[Any, Any] | Callable[..., Any],
    init: Any = None,
    *,
    logp: Callable[..., Any] | None = None,
    bounds: Any = None,
    scan: Literal["systematic", "random"] = "systematic",
    draws: int | None = None,
    warmup: int | None = None,
    chains: int | None = None,
    thin: int | None = None,
    ess: float | None = None,
    starts: Any = None,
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
    """Draw from a distribution by updating one block of its parameters at a time, given all the others.

    For a dict `init`, `updates` maps each name, or tuple of names, to a function `(state, rng)` that draws from its
    conditional, or to a kernel, which then needs the joint `logp(state)`. For an array `init`, it is one function
    `(x, i, rng)` that draws `x.flat[i]`. A step is one sweep: each update in turn, or with `scan="random"` as many
    picked at random. The other arguments are those of `sample`.

    >>> import buffon
    >>> fit = buffon.gibbs(lambda x, i, rng: rng.normal(0.9 * x[1 - i], 0.19**0.5), [0.0, 0.0], rng=1)
    >>> correlation = fit.expect(lambda x: x[0] * x[1])
    >>> abs(correlation.value - 0.9) < 4 * correlation.stderr < 0.1
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    one_of("scan", scan, ("systematic", "random"))
    points, count = starting_points(init, starts, chains)
    plan = checked_plan(count, warmup, draws, thin, ess, max_evals)
    _check_updates(updates, points, logp)
    regions = domains(bounds, take_points(points, 0))
    require_within(Space(regions), points)

    def build(example: Point) -> Sweep:
        if isinstance(updates, Mapping):
            return _by_name(updates, example, regions, logp, scan, settings)
        target = None if logp is None else Target(logp, example, settings)
        return Sweep([Coordinates(updates, example, scan, settings.pointwise)], example, Space(regions), target, scan)

    return run_chains(Strategy(build), Space(regions).typed(points), plan, settings, rng, scatter=starts is None)


def _by_name(
    updates: Mapping[Any, Any], example: Point, regions: Tree, logp: Any, scan: str, settings: Settings
) -> Sweep:
    movers = {}
    for names, update in updates.items():
        if isinstance(update, Kernel):
            movers[names] = update.bind(part_of(regions, names), part_of(example, names), settings)
            if movers[names].uses_gradient and any(d.has_integers for d in leaves(part_of(regions, names))):
                raise ValueError(
                    f"NUTS cannot move the integers in {names!r}. Give them a block with buffon.Enumerate()."
                )
            example = with_part(example, names, movers[names].typed(part_of(example, names)))
    target = None if logp is None else Target(logp, example, settings)
    steps: list[Update] = [
        Block(movers[names], target, names)
        if target and names in movers
        else Conditional(update, names, example, settings.pointwise)
        for names, update in updates.items()
    ]
    return Sweep(steps, example, Space(regions), target, scan)


def _check_updates(updates: Any, point: Point, logp: Any) -> None:
    if not (isinstance(updates, Mapping) if isinstance(point, dict) else callable(updates)):
        raise TypeError(
            "updates must be a dict by name for a dict init, and one function (x, i, rng) for an array init; "
            f"got {brief(updates)}."
        )
    if not isinstance(updates, Mapping):
        return
    covered = [name for names in updates for name in (names if isinstance(names, tuple) else (names,))]
    for name in covered:
        if name not in point:
            raise ValueError(f"updates has the name {name!r}, which init lacks. Its names are {list(point)}.")
    for name in point:
        if name not in covered:
            raise ValueError(f"updates has nothing for {name!r}. Add an update, or pass a fixed value through args.")
    for names, update in updates.items():
        if isinstance(update, Kernel | type) and checked_kernel(update, f"updates[{names!r}]") and logp is None:
            raise ValueError(f"updates[{names!r}] is a kernel, which needs the joint log density. Pass logp=.")
