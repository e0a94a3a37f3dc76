"""What `sample` and `gibbs` share: from arguments to a run, and from its state to `Chains`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.diagnostics.chains import check_chains
from buffon.mcmc.block import part_of
from buffon.mcmc.job import Job, Plan, State
from buffon.mcmc.metropolis import lockstep_warnings
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.target import nan_warnings
from buffon.random.bits import Seed, root_key
from buffon.results.chains import Chains
from buffon.runtime.function import CHECKED_POINTS, restarting, route_of
from buffon.runtime.points import Point, take_points
from buffon.runtime.run import run
from buffon.runtime.settings import Settings, positive_number, whole_number

DEFAULT_ESS = 4000


def checked_plan(chains: int, warmup: Any, draws: Any, thin: Any, ess: Any, max_evals: Any) -> Plan:
    if draws is not None and ess is not None:
        raise ValueError(f"give draws or ess, not both; got draws={draws!r} and ess={ess!r}.")
    goal = DEFAULT_ESS if ess is None else positive_number("ess", ess)
    limit = 2**62 if draws is not None else int(5000 * max(goal, DEFAULT_ESS))
    return Plan(
        chains,
        None if warmup is None else whole_number("warmup", warmup, least=0),
        None if draws is None else whole_number("draws", draws),
        None if thin is None else whole_number("thin", thin),
        goal,
        limit if max_evals is None else whole_number("max_evals", max_evals),
    )


def run_chains(
    build: Callable[[Point], Sampler],
    points: Point,
    plan: Plan,
    settings: Settings,
    rng: Seed,
    *,
    scatter: bool,
) -> Chains:
    """`build` makes a sampler for points with the types of an example, which the sampler may then widen."""
    key = root_key(rng)
    example = map_leaves(np.asarray, take_points(points, 0))
    sampler = build(example)

    def attempt() -> Chains:
        nonlocal example, sampler
        # A function that was traced for integers would round the floats that the chain goes on to hold.
        while _types(typed := sampler.typed(sampler.example)) != _types(example):
            example, sampler = typed, build(typed)
        job = Job(sampler, plan, settings)
        return _finish(job, job.start(points, key, scatter=scatter and plan.warmup != 0), settings)

    return restarting(attempt)


def _types(point: Point) -> list[Any]:
    return [array.dtype for array in leaves(point)]


def _finish(job: Job, state: State, settings: Settings) -> Chains:
    state, finished = run(job, state, settings)
    sampler, plan = job.sampler, job.plan
    if state.warming or state.step < state.stride:
        raise TimeoutError(
            f"max_seconds={settings.max_seconds:g} passed before the first draw was kept. Allow more."
        )
    draws, stats = job.draws(state)
    kept = state.step // state.stride
    sampler.check(
        take_points(
            draws, tuple(np.linspace(0, n - 1, CHECKED_POINTS).astype(int) for n in (plan.chains, kept))
        )
    )
    check = check_chains(draws, ess_goal=None if plan.draws else plan.ess)
    doubts = nan_warnings(int(state.tally["nans"])) + check.warnings  # causes, before what ended the run
    doubts += [text for block in sampler.blocks for text in lockstep_warnings(part_of(draws, block.names))]
    if not finished:
        doubts.append(f"max_seconds={settings.max_seconds:g} ended the run after {kept:,} draws a chain.")
    elif not plan.draws and not (check.converged and min(check.ess_bulk, 4 * check.ess_tail) >= plan.ess):
        doubts.append(
            f"max_evals={plan.max_evals:,} ended the run before it had converged with an ESS of "
            f"{plan.ess:,.0f}. Raise it, or call .extend(draws)."
        )

    def extend(more: int) -> Chains:
        total = kept + whole_number("draws", more)

        def attempt() -> Chains:
            longer = Job(sampler, replace(plan, draws=total), settings)
            return _finish(longer, longer.lengthened(state, total), settings)

        return restarting(attempt)

    target = sampler.target
    return Chains(
        draws,
        stats=stats
        if "lp" in stats or target is None
        else lambda: stats | {"lp": _by_draw(target.on_draws, draws)},
        acceptance_rate=_acceptance(sampler, state),
        n_evals=state.evaluations + (target.evaluations if target else 0),
        reason=route_of(sampler.functions),
        warnings=doubts,
        notes=[
            f"{state.warmed:,} steps of warm-up"
            + (f"; 1 step in {state.stride:,} kept" if state.stride > 1 else "")
        ],
        method=sampler.name,
        check=check,
        log_density=target.on_draws if target else None,
        extend=extend,
        threads=settings.threads,
        staircase=sampler.staircase and state.stride == 1,
    )


def _by_draw(function: Callable[[Point], Any], draws: Tree) -> Any:
    shape = next(leaves(draws)).shape[:2]
    return function(map_leaves(lambda array: array.reshape(-1, *array.shape[2:]), draws)).reshape(shape)


def _acceptance(sampler: Sampler, state: State) -> Any:
    """A share for `sample`; for `gibbs`, one for each block that a kernel moves, or 1 if there is none."""
    tally = state.tally
    rates = {b.names: tally["accepted", b.names] / max(tally["trials", b.names], 1) for b in sampler.blocks}
    return rates.get(None, rates or 1.0)
