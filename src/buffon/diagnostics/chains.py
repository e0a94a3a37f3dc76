"""The check that follows every run of Markov chains: what is wrong, where, and what to do."""

import math
from dataclasses import dataclass

import numpy as np

from buffon.compiler.graph import Array
from buffon.diagnostics.columns import Columns, Draws
from buffon.diagnostics.exact import FEWEST_DRAWS, copies_warning
from buffon.diagnostics.means import chain_mean
from buffon.diagnostics.mixing import count_moves, rescaled
from buffon.diagnostics.survey import survey

_BUDGET, _BUDGET_WITH_MANY, _MANY = 2**12, 2**11, 256  # draws looked at for each parameter; parameters
_SECOND_LOOK = 2**19  # numbers, shared by the parameters on which a decision turns
_MOST_SECOND_LOOKS = 16
_SCANNED = 2**22  # numbers; a longer run is searched for NaN at evenly spaced draws, which include the last
_LEAST_ESS = {"ess_bulk": 100, "ess_tail": 50}
_CLEARLY_ENOUGH = 250  # ESS from correlations about each chain's own mean, which flatters short chains
_FEWEST_MOVES = 20
_FAR_APART = 1.1  # R-hat
_LONGEST_PERIOD, _PERIOD_WINDOW = 16, 128

_IMPROPER = (
    "The target looks improper (it has no finite integral). Usually a density was passed in place of its "
    "log, a sign is flipped, or a parameter has no prior or bound."
)


@dataclass(frozen=True)
class ChainCheck:
    """The worst figures over the parameters that vary. The ESS are estimates for the whole run."""

    ess_bulk: float
    ess_tail: float
    rhat: float
    converged: bool  # nothing is wrong, unless it is too few effective draws
    warnings: list[str]


def check_chains(draws: Draws, *, ess_goal: float | None = None) -> ChainCheck:
    """Judge draws shaped (chain, draw, ...), or a dict of those, at a cost that is bounded in their length.

    With `ess_goal`, it also warns unless the bulk ESS reaches that and the tail ESS a quarter of it, and it
    measures more closely when that is a near thing.
    """
    columns = Columns(draws)
    if fault := _too_short(columns) or _not_finite(columns) or _periodic(columns):
        return ChainCheck(0.0, 0.0, math.nan, False, [fault])
    with np.errstate(over="ignore", invalid="ignore"):
        found = survey(columns, np.arange(columns.count), _BUDGET if columns.count < _MANY else _BUDGET_WITH_MANY)
        if not found["judged"].any():
            return _check_nearly_constant(columns)
        goals = {"ess_bulk": ess_goal or 0, "ess_tail": (ess_goal or 0) / 4}
        _look_again(columns, found, {kind: max(goals[kind], least) for kind, least in _LEAST_ESS.items()})
        faults = _faults(columns, found)
    judged = found[found["judged"]]
    return ChainCheck(
        float(judged["ess_bulk"].min()),
        float(judged["ess_tail"].min()),
        float(judged["rhat"].max()),
        not faults,
        faults or _shortfall(columns, found, goals),
    )


def _too_short(columns: Columns) -> str | None:
    if columns.draws < FEWEST_DRAWS:
        return f"{columns.draws} draws a chain are too few to check. Ask for more draws."
    return None


def _not_finite(columns: Columns) -> str | None:
    is_long = columns.chains * columns.draws * columns.count > _SCANNED
    scanned = columns.thinned(64) if is_long else slice(None)
    if all(block.dtype.kind != "f" or np.isfinite(block[:, scanned]).all() for block in columns.blocks):
        return None
    broken = np.concatenate([~np.isfinite(block[:, scanned]).all(axis=(0, 1)) for block in columns.blocks])
    return not_finite_warning(columns.listed(np.flatnonzero(broken)))


def not_finite_warning(names: str) -> str:
    return (
        f"Some draws of {names} are NaN or infinite. Check that every update returns finite numbers; "
        "chains also overflow when the target is improper."
    )


def _check_nearly_constant(columns: Columns) -> ChainCheck:
    """When no parameter varies enough in a subset, every draw has to be read."""
    moves = sum(int(count_moves(np.moveaxis(block, 1, 2)).sum()) for block in columns.blocks)
    if moves < _FEWEST_MOVES:
        how_often = f"moved only {moves} times" if moves else "never moved"
        warning = (
            f"The chains are stuck: they {how_often}. Use smaller steps or leave the scale to be tuned, "
            "and check that the density is finite around the start."
        )
        return ChainCheck(0.0, 0.0, math.nan, False, [warning])
    sizes = np.concatenate([block.var(axis=(0, 1)) / chain_mean(block).stderr ** 2 for block in columns.blocks])
    size = float(np.nanmin(sizes))
    return ChainCheck(size, size, math.sqrt(1 + 2 * columns.chains / size), True, [])


def _look_again(columns: Columns, found: Array, goals: dict[str, float]) -> None:
    """Measure the slowest parameters from more draws, if noise could put them on the wrong side of a goal."""
    progress = np.where(found["judged"], np.minimum(*(found[kind] / goals[kind] for kind in goals)), np.inf)
    slowest = np.argsort(progress)[:_MOST_SECOND_LOOKS]
    close = np.sort(slowest[progress[slowest] < 1.5])
    if len(close) and progress.min() > 0.5 and columns.chains * columns.draws > _BUDGET_WITH_MANY:
        again = survey(columns, close, min(_SECOND_LOOK // len(close), 2**16))
        for kind in goals:
            found[kind][close] = again[kind]


def _faults(columns: Columns, found: Array) -> list[str]:
    def worst_first(mask: Array) -> Array:
        indices = np.flatnonzero(mask)
        return indices[np.argsort(-found["rhat"][indices], kind="stable")]

    faults = []
    if found["copied"].any():
        faults.append(copies_warning(columns.listed(np.flatnonzero(found["copied"]))))
    if found["stuck"].any():
        faults.append(
            f"Some chains are stuck: they never move in {columns.listed(worst_first(found['stuck']))}. "
            "Use smaller steps or leave the scale to be tuned, and check where those chains start."
        )
    if len(unsettled := worst_first((found["disagrees"] | found["drifts"]) & ~found["stuck"])):
        faults.append(_unsettled_warning(columns, found, unsettled))
    return faults


def _unsettled_warning(columns: Columns, found: Array, indices: Array) -> str:
    names, worst = columns.listed(indices), found[indices[0]]
    if worst["rhat"] > _FAR_APART and _wanders(columns, indices[0]):
        return (
            f"The chains wander off without settling in {names} (R-hat {worst['rhat']:.2f}). {_IMPROPER} "
            "If it is proper, the steps are far too small or the start far out: use more warmup and draws."
        )
    if worst["drifts"]:
        return (
            f"The chains have not converged: they still drift in {names} (R-hat {worst['rhat']:.3f}). "
            "Use more warmup, or start nearer the bulk of the target."
        )
    return (
        f"The chains have not converged: they disagree about {names} (R-hat {worst['rhat']:.3f}). "
        "Use more warmup and draws. If that does not help, look at .plot('trace'): "
        "the target may have several modes."
    )


def _wanders(columns: Columns, index: int) -> bool:
    """Free diffusion goes four times as far, squared, in four times as long. A settled chain does not."""
    x = rescaled(columns.take(np.array([index]), columns.thinned(256)))[0][0]
    lag = max(x.shape[1] // 32, 1)
    near, far = (((x[:, k:] - x[:, :-k]) ** 2).sum(axis=1) / max(x.shape[1] - k, 1) for k in (lag, 4 * lag))
    return bool((far > 2.5 * near).mean() >= 0.5)


def _periodic(columns: Columns) -> str | None:
    """Looks for parameters that go round a short cycle in every chain. Thinning would hide that."""
    if columns.draws < _PERIOD_WINDOW:
        return None
    window = slice(-_PERIOD_WINDOW, None)

    def cycles(x: Array) -> Array:
        repeats = [(x[..., k:] == x[..., :-k]).all(axis=(1, 2)) for k in range(2, _LONGEST_PERIOD + 1)]
        cyclic: Array = np.any(repeats, axis=0) & count_moves(x).all(axis=1)
        return cyclic

    suspects = np.flatnonzero(cycles(columns.take(np.arange(columns.count), window, slice(1))))
    if not len(suspects) or not len(periodic := suspects[cycles(columns.take(suspects, window))]):
        return None
    return (
        f"The chains are periodic: they repeat a fixed cycle in {columns.listed(periodic)}. "
        "Make the update random, for instance by sometimes proposing to stay."
    )


def _shortfall(columns: Columns, found: Array, goals: dict[str, float]) -> list[str]:
    """For chains that agree. A chance gap between them can still cut one ESS of many tenfold."""
    small = found["ess_within"] < _CLEARLY_ENOUGH
    trust = "that error bars need to be trusted"
    rules = [
        ("ess_bulk", _LEAST_ESS["ess_bulk"], small, trust),
        ("ess_tail", _LEAST_ESS["ess_tail"], True, trust),
        *((kind, goal, True, "asked for") for kind, goal in goals.items()),
    ]
    for kind, need, applies, why in rules:
        if len(short := np.flatnonzero(found["judged"] & applies & (found[kind] < need))):
            short = short[np.argsort(found[kind][short])]
            size = found[kind][short[0]]
            return [
                f"Too few effective draws of {columns.listed(short)}: the {kind.removeprefix('ess_')} ESS is "
                f"{size:,.0f}, under the {need:,.0f} {why}. "
                f"Run at least {math.ceil(need / size)} times as long."
            ]
    return []
