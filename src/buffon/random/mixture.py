"""Mixtures of multivariate Student t's over flat vectors, as proposals that are fitted to weighted points.

The fit is EM (Peel and McLachlan 2000), grown from one component by splitting. `cuts.py` says where to split.
Nothing depends on the units of a coordinate.
"""

import math
from typing import NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.tracing import is_tracing
from buffon.compiler.values import Value
from buffon.random.blas import one_blas_thread
from buffon.random.continuous import gamma, normal, uniform
from buffon.random.cuts import best_cut
from buffon.random.stream import Stream

CAPACITY = 8
_LEAST_GAIN = 0.03  # in mean log density; below it a component is not worth its cost in every later draw
_FEWEST_POINTS = 3  # that a component may rest on, lest it collapse
_MOST_STEPS = 12  # of EM after each split


class Mixture(NamedTuple):
    """The first `used` components count. Shapes never change, so a refit needs no new machine code."""

    used: Array
    dof: Array
    weights: Array
    means: Array  # (capacity, size)
    roots: Array  # (capacity, size, size); a draw is mean + root @ (a standard t)
    inverse_roots: Array
    log_peaks: Array  # of weight times density, at the mean


@traceable
def draw(mixture: Mixture, rng: Stream) -> Value:
    half = 0.5 * mixture.dof
    standard = normal(rng, mixture.means.shape[1:]) * np.sqrt(half / gamma(rng, (), half))
    left, x = uniform(rng, ()), standard
    for k in range(mixture.used):  # lanes that share `k` share their loads
        if left >= 0.0 and (left < mixture.weights[k] or k == mixture.used - 1):
            x = mixture.means[k] + mixture.roots[k] @ standard
        left = left - mixture.weights[k]
    return x


def log_density(mixture: Mixture, x: Value) -> Value:
    """At one traced point, or at known points along any leading axes."""
    if is_tracing():
        return _traced_log_density(mixture, x)
    x, used = np.asarray(x, float), _used(mixture)
    distances = _distances(used, np.ascontiguousarray(x.reshape(-1, x.shape[-1]).T))
    return _shares(used, distances)[1].reshape(x.shape[:-1])[()]


@traceable
def _traced_log_density(mixture: Mixture, x: Value) -> Value:
    total = -np.inf
    for k in range(mixture.used):
        standard = mixture.inverse_roots[k] @ (x - mixture.means[k])
        term = mixture.log_peaks[k] - _fall(mixture, np.sum(standard * standard))
        total = np.logaddexp(total, term) if k > 0 else term
    return total


def _fall(mixture: Mixture, distances: Value) -> Value:
    return 0.5 * (mixture.dof + mixture.means.shape[1]) * np.log(1.0 + distances / mixture.dof)


def _used(mixture: Mixture) -> Mixture:
    return Mixture(mixture.used, mixture.dof, *(array[: mixture.used] for array in mixture[2:]))


def _padded(mixture: Mixture, capacity: int) -> Mixture:
    def pad(array: Array) -> Array:
        return np.concatenate([array, np.zeros((capacity - len(array), *array.shape[1:]))])

    return Mixture(mixture.used, mixture.dof, *map(pad, mixture[2:]))


def of(weights: Array, means: Array, roots: Array, dof: float, capacity: int = CAPACITY) -> Mixture:
    """The mixture with these components."""
    units = np.abs(roots).max(axis=2, keepdims=True)
    log_volumes = np.linalg.slogdet(roots / units)[1] + np.log(units).sum(axis=(1, 2))
    inverses = np.linalg.inv(roots / units) / units.transpose(0, 2, 1)
    peaks = np.log(weights) + _log_peak(dof, means.shape[1]) - log_volumes
    parts = np.array(len(weights)), np.array(dof), weights, means, roots, inverses, peaks
    return _padded(Mixture(*parts), capacity)


def standard(size: int, capacity: int = CAPACITY) -> Mixture:
    """One unit component, to stand in until there is a fit."""
    return of(np.ones(1), np.zeros((1, size)), np.eye(size)[None], default_dof(size), capacity)


def default_dof(size: int) -> float:
    """A t's radius varies more than a normal's by a factor of `1 + size / dof`, which this keeps under 2."""
    return 3.0 + size


def _log_peak(dof: float, size: int) -> float:
    return math.lgamma((dof + size) / 2) - math.lgamma(dof / 2) - size / 2 * math.log(math.pi * dof)


def _distances(mixture: Mixture, columns: Array) -> Array:
    """Squared, shaped (component, point). Points are columns throughout, which makes NumPy's loops long."""
    standard = mixture.inverse_roots @ (columns - mixture.means[:, :, None])
    distances: Array = np.einsum("kin,kin->kn", standard, standard)
    return distances


def _shares(mixture: Mixture, distances: Array) -> tuple[Array, Array]:
    """Each component's share of each point, and the points' log densities."""
    terms = mixture.log_peaks[:, None] - _fall(mixture, distances)
    top = np.maximum(terms.max(axis=0), -1e300)
    shares = np.exp(terms - top)
    total = shares.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return shares / total, top + np.log(total)


class _Cloud(NamedTuple):
    columns: Array  # distinct points
    weights: Array  # which sum to 1
    effective: float
    dof: float


class _Fit(NamedTuple):
    mixture: Mixture
    shares: Array
    distances: Array
    score: float  # the mean log density


@one_blas_thread()
def fit(
    points: Array,
    log_weights: Array | None = None,
    *,
    effective: float | None = None,
    generator: np.random.Generator,
    dof: float | None = None,
    capacity: int = CAPACITY,
) -> Mixture:
    """The mixture for finite `points`, shaped (point, size).

    `effective` is how many independent points they are worth, if that is fewer than their weights suggest.
    Unless `dof` is given it is `default_dof(size)`, or less if the points have heavier tails than that.
    """
    points, size = np.asarray(points, float), np.shape(points)[1]
    weights = np.ones(len(points)) if log_weights is None else np.exp(log_weights - np.max(log_weights))
    points, weights = _distinct(points, weights / weights.sum(), generator)
    # A power of two rescales exactly, and keeps squares from overflowing.
    units = np.ldexp(1.0, np.frexp(np.abs(points).max(axis=0))[1] - 1)
    worth = max(min(1 / float(weights @ weights), effective or math.inf), 1.0)
    cloud = _Cloud(np.ascontiguousarray((points / units).T), weights, worth, dof or default_dof(size))
    best = _improved(cloud, np.ones((1, len(points))))
    while best.mixture.used < capacity and (larger := _split(cloud, best, generator)):
        best = larger
    found = best.mixture if dof else _heavier(cloud, best)
    rescaled = found._replace(
        means=found.means * units,
        roots=found.roots * units[:, None],
        inverse_roots=found.inverse_roots / units,
        log_peaks=found.log_peaks - np.log(units).sum(),
    )
    return _padded(rescaled, capacity)


def _distinct(points: Array, weights: Array, generator: np.random.Generator) -> tuple[Array, Array]:
    """Repeats become weight. Far more points than a fit needs are thinned, by systematic resampling."""
    most = max(4000, 20 * points.shape[1] ** 2)
    if len(points) > most:
        weights = np.diff(np.floor(np.cumsum(weights) * most + generator.random()), prepend=0.0)
    kept = weights > 1e-12 * weights.max()
    points, weights = points[kept], weights[kept]
    # Equal points have equal hashes of their bits, which sort much faster than rows do.
    hashes = points.view(np.uint64) @ (generator.integers(2**64, size=points.shape[1], dtype=np.uint64) | 1)
    _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
    return points[first], np.bincount(group, weights) / weights.sum()


def _improved(cloud: _Cloud, shares: Array) -> _Fit:
    """EM from these shares, until it gains little."""
    pulls, score = shares * cloud.weights, -math.inf
    for _ in range(_MOST_STEPS):
        mixture = _maximised(cloud, shares * cloud.weights, pulls)
        distances = _distances(mixture, cloud.columns)
        shares, log_densities = _shares(mixture, distances)
        score, before = float(cloud.weights @ log_densities), score
        if not score > before + _LEAST_GAIN / 6 or _support(shares * cloud.weights).min() < _FEWEST_POINTS:
            break
        pulls = shares * cloud.weights / (cloud.dof + distances)
    return _Fit(mixture, shares, distances, score)


def _support(masses: Array) -> Array:
    """The number of points that each component rests on."""
    counts: Array = masses.sum(axis=1) ** 2 / np.maximum(np.einsum("kn,kn->k", masses, masses), 1e-300)
    return counts


def _maximised(cloud: _Cloud, masses: Array, pulls: Array) -> Mixture:
    """Dividing scatter by the sum of the pulls reaches EM's fixed point sooner (Kent et al. 1994)."""
    size, weights = len(cloud.columns), masses.sum(axis=1)
    pulls = pulls / pulls.sum(axis=1, keepdims=True)
    means = pulls @ cloud.columns.T
    offsets = cloud.columns - means[:, :, None]
    scatter = (offsets * pulls[:, None]) @ offsets.transpose(0, 2, 1)
    counts = np.maximum(np.minimum(weights * cloud.effective, _support(masses)), 1.0)
    spreads = np.maximum(np.sqrt(np.einsum("kii->ki", scatter)), 1e-15 * np.maximum(np.abs(means), 1e-100))
    variances, axes = np.linalg.eigh(scatter / spreads[:, :, None] / spreads[:, None])
    lengths = np.sqrt(_shrunk(variances, counts[:, None]))
    roots = spreads[:, :, None] * axes * lengths[:, None]
    inverses = (axes / lengths[:, None] / spreads[:, :, None]).transpose(0, 2, 1)
    peaks = np.log(weights) + _log_peak(cloud.dof, size) - np.log(spreads * lengths).sum(axis=1)
    return Mixture(np.array(len(weights)), np.array(cloud.dof), weights, means, roots, inverses, peaks)


def _shrunk(variances: Array, counts: Array) -> Array:
    """The eigenvalues of correlation matrices, less their noise.

    Noise alone spreads their logs by `2 √(size / count)` (Marchenko and Pastur). Those that are so near the
    middle move to it, and the others hardly move, so a narrow ridge stays narrow. Too few points show no
    ridges.
    """
    ratio = (variances.shape[1] - 1) / counts
    logs = np.log(np.maximum(variances, np.clip(1 - 0.5 / np.maximum(ratio, 0.5), 1e-7, 1) ** 2))
    middle = logs[:, logs.shape[1] // 2, None]
    kept = np.maximum(1 - 4 * ratio / np.maximum((logs - middle) ** 2, 1e-300), 0)
    bulk = kept == 0  # which holds the middle, unless there is one coordinate
    level = np.sum(np.exp(logs) * bulk, axis=1, keepdims=True) / np.maximum(bulk.sum(axis=1, keepdims=True), 1)
    shrunk: Array = np.where(bulk, level, np.exp(middle + kept * (logs - middle))) * (1 + 2 / counts)
    return shrunk


def _split(cloud: _Cloud, current: _Fit, generator: np.random.Generator) -> _Fit | None:
    """The fit with one more component, if there is a gap or it gains more than its parameters cost."""
    size, mixture, owners = len(cloud.columns), current.mixture, current.shares.argmax(axis=0)
    cuts = []
    for k in range(mixture.used):
        if len(own := np.flatnonzero(owners == k)) >= 2 * _FEWEST_POINTS:
            offsets = cloud.columns[:, own] - mixture.means[k, :, None]
            masses = cloud.weights[own] * cloud.effective
            cuts.append((best_cut(offsets, masses, mixture.inverse_roots[k], generator), k, own))
    cost = max(_LEAST_GAIN, 0.75 * (size + 1) * (size + 2) / cloud.effective)
    for cut, k, own in sorted(cuts, key=lambda entry: entry[0][:2], reverse=True)[:2]:
        shares = np.vstack([current.shares, np.zeros(len(owners))])
        moved = own[cut.side]
        shares[-1, moved], shares[k, moved] = shares[k, moved], 0.0
        if _support(shares * cloud.weights).min() < _FEWEST_POINTS:
            continue
        larger = _improved(cloud, shares)
        sound = _support(larger.shares * cloud.weights).min() >= _FEWEST_POINTS
        stayed = (larger.mixture.weights > 0.5 * (shares @ cloud.weights)).all()
        if sound and ((cut.is_gap and stayed) or larger.score > current.score + cost):
            return larger
    return None


def _heavier(cloud: _Cloud, best: _Fit) -> Mixture:
    """Halve the degrees of freedom while the points are likelier for it."""
    mixture, score, size = best.mixture, best.score, len(cloud.columns)
    while (dof := float(mixture.dof) / 2) >= 1:
        peaks = mixture.log_peaks + _log_peak(dof, size) - _log_peak(2 * dof, size)
        candidate = mixture._replace(dof=np.array(dof), log_peaks=peaks)
        if not (new := float(cloud.weights @ _shares(candidate, best.distances)[1])) > score:
            break
        mixture, score = candidate, new
    return mixture
