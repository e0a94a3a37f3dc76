"""What a *survey*, the recorded first stage of replicates, teaches: a better map, and where the mass is."""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.integration.adaptive_map import Map, suits_fine_bins
from buffon.integration.designs import Design, Strata
from buffon.integration.replicates import Replicates, units, weighted_values

_WITNESSES = 16  # from each survey
_NEAR = 2.0**10  # steps from one float to the next
_RANKS = np.array([4, 16, 64])  # of the neighbours from which a singularity's power is read
_UNSEEN = 4.0  # a value this many times the largest that a run has met is one that it knows nothing of


class Witnesses(NamedTuple):
    """The points that weighed most in surveys. A later map must not lose them. Entries are flattened."""

    units: Array
    log_values: Array  # of the integrand's absolute value
    log_weights: Array  # each point's weight in its survey's mean
    sources: Array  # the purpose of that survey


def log_values(survey: Replicates, rows: Array | slice = slice(None)) -> Array:
    """Shaped (point, entry)."""
    assert survey.records
    values = survey.records.values.reshape(len(survey.records.values), -1)[rows]
    with np.errstate(divide="ignore"):
        return values if survey.level is not None else np.log(np.abs(values))


def _log_terms(survey: Replicates) -> Array:
    assert survey.records
    with np.errstate(divide="ignore"):
        return np.asarray(log_values(survey) + np.log(np.maximum(survey.records.weights, 0))[:, None])


def _log_sizes(logs: Array) -> Array:
    """One size for each point, to which all entries contribute alike whatever their units."""
    if logs.shape[1] == 1:
        return logs[:, 0]
    sizes = np.exp(logs - np.nan_to_num(logs.max(axis=0), neginf=0.0))
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.linalg.norm(sizes / np.maximum(sizes.sum(axis=0), 1), axis=1)))


def with_witnesses(known: Witnesses | None, survey: Replicates) -> Witnesses:
    assert survey.records
    sizes = _log_sizes(_log_terms(survey))
    top = np.argpartition(sizes, -min(_WITNESSES, len(sizes)))[-_WITNESSES:]
    with np.errstate(divide="ignore"):
        weights = np.log(np.maximum(survey.records.weights[top], 0) / len(sizes))
    places = units(survey, survey.records.cubes[top])
    new = Witnesses(places, log_values(survey, top), weights, np.full(len(top), survey.purpose))
    return new if known is None else joined(known, new)


def joined(*groups: Witnesses) -> Witnesses:
    return Witnesses(*map(np.concatenate, zip(*groups)))


def _unseen(run: Replicates, witnesses: Witnesses) -> tuple[Array, Array, Array]:
    """Where the witnesses lie before `run`'s map, their log terms under it, and which it never met."""
    cubes, log_slopes = (witnesses.units, np.zeros(1)) if run.map is None else run.map.inverse(witnesses.units)
    terms = witnesses.log_values + log_slopes[:, None]
    return cubes, terms, (terms > _largest_known(run)) & (witnesses.sources != run.purpose)[:, None]


def _has_met_all(run: Replicates, witnesses: Witnesses) -> bool:
    """A quick test that, where it holds, `_unseen` would find none."""
    others = witnesses.sources != run.purpose
    if not others.any():
        return True
    log_slopes = 0.0 if run.map is None else run.map.steepest(witnesses.units[others])[:, None]
    return bool((witnesses.log_values[others] + log_slopes < _largest_known(run) - 1e-6).all())


def _largest_known(run: Replicates) -> Array:
    assert run.sums
    lightest = np.min(run.design.shares(np.arange(run.checks[0].points // run.number)))
    with np.errstate(divide="ignore"):
        return np.ravel(np.log(_UNSEEN * (run.sums.peaks[-1] + np.abs(run.shift)) / lightest) + _level(run))


def _level(run: Replicates) -> Array:
    return np.asarray(0.0 if run.level is None else run.level)


def overlooks(run: Replicates, witnesses: Witnesses) -> bool:
    """Whether other surveys found more than twice `run`'s error in places that it has not reached."""
    if _has_met_all(run, witnesses):
        return False
    logs = witnesses.log_values + witnesses.log_weights[:, None] - np.ravel(_level(run))
    masses = np.where(_unseen(run, witnesses)[2], np.exp(np.minimum(logs, 700)), 0)
    return bool((masses.sum(axis=0) > 2 * np.ravel(run.checks[-1].stderr)).any())


def is_unresolved(run: Replicates) -> bool:
    """Whether more than the error lies in large values at points that floats can hardly tell from a bound."""
    assert run.records
    if run.map is None:
        return False
    near = np.stack([_NEAR * run.map.low, 1 - _NEAR * (1 - run.map.high)])
    if (run.map.cubics[:, 1, 0] > _NEAR * near[0]).all() and (
        1 - run.map.cubics[:, -1, 0] > _NEAR * (1 - near[1])
    ).all():
        return False
    places, slopes = run.map.apply(run.records.cubes)
    crowded = (((places < near[0]) | (places > near[1])) & (slopes < 1 / _NEAR)).any(axis=1)
    return bool((np.abs(weighted_values(run)[crowded]).sum(axis=0) / len(places) > run.checks[-1].stderr).any())


def has_inner_singularity(run: Replicates) -> bool:
    """In one dimension, whether values rise like a power of the distance from a place between the bounds.

    The power must be about the same at two scales, which it is not beside a smooth peak.
    """
    assert run.records
    if run.records.cubes.shape[1] > 1 or len(run.records.cubes) < 4 * _RANKS[-1]:
        return False
    logs = _log_sizes(log_values(run))
    if not logs.max() > np.partition(logs, -_RANKS[-1])[-_RANKS[-1]] + np.log(2):
        return False
    places = units(run, run.records.cubes)[:, 0]
    order, centre = places.argsort(), places[logs.argmax()]
    if not 1e-6 < centre < 1 - 1e-6:
        return False
    sides = places[order].searchsorted(centre) + np.array([-_RANKS, _RANKS])
    if sides[0, 0] < 0 or sides[1, 0] >= len(order):
        return False
    beside = order.take(sides, mode="clip")
    with np.errstate(divide="ignore", invalid="ignore"):
        powers = -np.diff(logs[beside]) / np.diff(np.log(np.abs(places[beside] - centre)))
    return bool(((powers > 0.4) & (powers < 1.2)).all(axis=1).any())


def refined_map(survey: Replicates, current: Map, witnesses: Witnesses) -> Map:
    """`current` is the survey's map, or the identity if it had none."""
    assert survey.records
    cubes, terms = survey.records.cubes, _log_terms(survey)
    shares = np.broadcast_to(survey.design.shares(np.arange(len(cubes))), len(cubes))
    terms = terms - np.log(shares)[:, None]
    if not _has_met_all(survey, witnesses):
        places, now, unseen = _unseen(survey, witnesses)
        then = witnesses.log_values + witnesses.log_weights[:, None] + np.log(len(cubes))
        lost = unseen.any(axis=1)
        # In both halves of the sample, so that they do not pass for noise.
        extras = places[lost], (now + then)[lost] / 2, np.ones(lost.sum())
        cubes, terms, shares = (np.concatenate([x, own, x]) for x, own in zip(extras, (cubes, terms, shares)))
    sizes = _log_sizes(terms)
    if not sizes.max() > -np.inf:
        return current
    is_fine = isinstance(survey.design, Strata) and suits_fine_bins(sizes)
    return (current.polished if is_fine else current.refined)(cubes, sizes, shares)


def teaches_fine_map(survey: Replicates) -> bool:
    if not isinstance(survey.design, Strata):
        return False
    shares = survey.design.shares(np.arange(survey.points))
    return suits_fine_bins(_log_sizes(_log_terms(survey) - np.log(shares)[:, None]))


def refined_design(survey: Replicates, size: int) -> Design:
    """The design for a next survey whose replicates have `size` points."""
    if not isinstance(survey.design, Strata):
        return survey.design
    values = weighted_values(survey)
    values = values.reshape(len(values), -1) / survey.design.shares(np.arange(len(values)))[:, None]
    return survey.design.refined(values / np.maximum(np.abs(values).max(axis=0), 1e-300), size)
