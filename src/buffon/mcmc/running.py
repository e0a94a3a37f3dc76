"""What `sample` and `gibbs` share: from arguments to a run, and from its state to `Chains`."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.mcmc.block import part_of
from buffon.mcmc.job import DEFAULT_ESS, Job
from buffon.mcmc.metropolis import lockstep_warnings
from buffon.mcmc.mixing import has_escaped
from buffon.mcmc.sampler import Sampler
from buffon.mcmc.state import Plan, State
from buffon.mcmc.strategy import Reconsidered, Strategy
from buffon.mcmc.target import nan_warnings
from buffon.random.bits import Seed, root_key
from buffon.results.chains import Chains
from buffon.runtime.function import CHECKED_POINTS, restarting, route_of
from buffon.runtime.points import Point, take_points
from buffon.runtime.run import CTRL_C, run
from buffon.runtime.settings import Settings, positive_number, whole_number


def checked_plan(chains: int, warmup: Any, draws: Any, thin: Any, ess: Any, max_evals: Any) -> Plan:
    if draws is not None and ess is not None:
        raise ValueError(f"give draws or ess, not both; got draws={draws!r} and ess={ess!r}.")
    return Plan(
        chains,
        None if warmup is None else whole_number("warmup", warmup, least=0),
        None if draws is None else whole_number("draws", draws),
        None if thin is None else whole_number("thin", thin),
        DEFAULT_ESS if ess is None else positive_number("ess", ess),
        None if max_evals is None else whole_number("max_evals", max_evals),
    )


def run_chains(
    strategy: Strategy, points: Point, plan: Plan, settings: Settings, rng: Seed, *, scatter: bool
) -> Chains:
    key, spent, began = root_key(rng), 0, time.perf_counter()
    example = map_leaves(np.asarray, take_points(points, 0))
    sampler = strategy.build(example)

    def attempt() -> Chains:
        nonlocal example, sampler
        # A function that was traced for integers would round the floats that the chain goes on to hold.
        while _types(typed := sampler.typed(sampler.example)) != _types(example):
            example, sampler = typed, strategy.build(typed)
        sampler = strategy.renewed(sampler)
        job = Job(sampler, plan, settings, strategy)
        state = job.start(points, key, scatter=scatter and plan.warmup != 0)
        return _finish(job, state._replace(evaluations=spent), settings, time.perf_counter() - began)

    while True:
        try:
            return restarting(attempt)
        except Reconsidered as change:
            sampler, points, spent = change.sampler, change.points, change.evaluations
            scatter, key = False, key + 1


def _types(point: Point) -> list[Any]:
    return [array.dtype for array in leaves(point)]


def _finish(job: Job, state: State, settings: Settings, elapsed: float = 0) -> Chains:
    state, cut_by = run(job, state, settings, elapsed)
    sampler, plan = job.sampler, job.plan
    if state.warming or state.step < state.stride:
        if cut_by == CTRL_C:
            raise KeyboardInterrupt
        raise TimeoutError(f"{cut_by} passed before the first draw was kept. Allow more.")
    draws, stats = job.draws(state)
    kept = state.step // state.stride
    sampler.check(
        take_points(draws, tuple(np.linspace(0, n - 1, CHECKED_POINTS).astype(int) for n in (plan.chains, kept)))
    )
    check, tally = job.check(state), sampler.cold_counts(state.tally)
    doubts = nan_warnings(int(tally["nans"])) + check.warnings + _divergences(sampler, tally)
    doubts += [text for block in sampler.blocks for text in lockstep_warnings(part_of(draws, block.names))]
    doubts += [text for block in sampler.blocks for text in block.mover.warnings(part_of(draws, block.names))]
    if cut_by:
        doubts.append(f"{cut_by} ended the run after {kept:,} draws a chain.")
    elif plan.draws and kept < plan.draws:
        doubts.append(f"max_evals={job.max_evals:,} allowed only {kept:,} draws a chain.")
    elif (
        not plan.draws
        and not has_escaped(sampler.point(state.chains))
        and not (check.converged and min(check.ess_bulk, 4 * check.ess_tail) >= plan.ess)
    ):
        doubts.append(
            f"max_evals={job.max_evals:,} ended the run before it had converged with an ESS of "
            f"{plan.ess:,.0f}. Raise it, or call .extend(draws)."
        )

    reason = route_of(sampler.functions)

    def extend(more: int) -> Chains:
        total = kept + whole_number("draws", more)

        def attempt() -> Chains:
            if (now := route_of(sampler.functions)) != reason:
                raise ValueError(
                    "These chains cannot be extended: their compiled code no longer matches Python, usually "
                    f"because the function's data has changed. Start a new run. {now}"
                )
            longer = Job(sampler, replace(plan, draws=total), settings, job.strategy)
            return _finish(longer, longer.lengthened(state, total), settings)

        return restarting(attempt)

    target = sampler.target
    return Chains(
        draws,
        stats=stats if "lp" in stats or target is None else lambda: stats | {"lp": _by_draw(target.on_draws, draws)},
        acceptance_rate=_acceptance(sampler, tally),
        n_evals=state.evaluations + (target.evaluations if target else 0),
        reason=reason,
        warnings=doubts,
        notes=[*job.strategy.notes, _account(state)],
        method=sampler.describe(state.tuning),
        check=check,
        log_density=target.on_draws if target else None,
        extend=extend,
        threads=settings.threads,
        staircase=sampler.staircase and state.stride == 1,
    )


def _by_draw(function: Callable[[Point], Any], draws: Tree) -> Any:
    shape = next(leaves(draws)).shape[:2]
    return function(map_leaves(lambda array: array.reshape(-1, *array.shape[2:]), draws)).reshape(shape)


def _acceptance(sampler: Sampler, tally: dict[Any, Any]) -> Any:
    """A share for `sample`; for `gibbs`, one for each block that a kernel moves, or 1 if there is none."""
    rates = {b.names: float(tally["accepted", b] / max(tally["trials", b], 1)) for b in sampler.blocks}
    return rates.get(None, rates or 1.0)


def _divergences(sampler: Sampler, tally: dict[Any, Any]) -> list[str]:
    """A path diverges only once halving its steps has failed, so a rare one marks a region of very little mass."""
    shares = [tally.get(("divergences", b), 0) / max(tally["trials", b], 1) for b in sampler.blocks]
    message = (
        f"{max(shares, default=0):.1%} of NUTS's paths diverged even with steps a thousand times shorter, so part "
        "of the target may have been missed. Look for a jump, a NaN gradient, or a scale that can go to zero."
    )
    return [message] if max(shares, default=0) > 0.002 else []


def _account(state: State) -> str:
    parts = {
        f"{state.warmed:,} steps of warm-up": True,
        f"{state.rescued} of the starts led nowhere, and were moved": state.rescued,
        f"1 step in {state.stride:,} kept": state.stride > 1,
    }
    return "; ".join(part for part, applies in parts.items() if applies)
