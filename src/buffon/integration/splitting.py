"""Reaching a rare event through stages, each of which keeps about a tenth of the points and moves them.

A *search* chooses its stages as it goes. That is subset simulation (Au and Beck 2001), with the adaptive
moves of Papaioannou et al. (2015). We add one thing: a search may start from a distribution that is wider by
a `scale`, and narrow it by reweighting once it has hits. That finds regions to which `g` gives no lead.

A *replay* runs a search's stages again, now fixed. Each first point and its descendants are then independent
of the others, so the estimate is unbiased and its error is that of a plain mean (Botev and Kroese 2012).
"""

import math
from typing import NamedTuple

import numpy as np

from buffon.compiler.frontend import traceable
from buffon.compiler.graph import Array
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree
from buffon.compiler.values import Value
from buffon.integration.coordinates import Coordinates
from buffon.integration.event import Event
from buffon.random.bits import seed
from buffon.random.stream import Stream
from buffon.runtime.lanes import Lanes
from buffon.runtime.points import take_points

LENGTH = 10  # points that each chain adds to a stage
_KEPT = 0.15  # the share of a stage that leads to the next
_ACCEPTANCE = 0.44
_RENEWED = 0.3  # the share of coordinates that a renewal draws afresh
_FEWEST_SEEDS = 5
_MOST_TRIALS = 4
_LEAST_LOG_CHANCE = math.log(1e-300)


class Population(NamedTuple):
    """Points from the distribution widened by `scale`, given that their score passes some level."""

    vectors: Array
    scores: Array
    roots: Array  # the first point that each descends from
    scale: float
    log_mass: float  # what each counts for
    calls: int  # made so far, and how many of those at scale 1 gave NaN
    nans: int

    @property
    def log_chance(self) -> float:
        return self.log_mass + math.log(len(self.scores))


class Stage(NamedTuple):
    level: float
    scale: float
    log_copies: float  # a point starts this many chains on average, times its weight
    steps: Array  # for points whose roots are even, and odd
    mirrors: Array  # likewise; steps are taken between two reflections in one, which may be 0
    renewals: float  # the share of moves that are renewals


class Search(NamedTuple):
    population: Population
    first_scale: float
    stages: tuple[Stage, ...] = ()
    boldness: float = 0.6  # steps, over the spread of the seeds
    renewals: float = 0.1
    outcome: str = "going"  # then "arrived" or "stalled"


class Splitter:
    def __init__(self, event: Event, coordinates: Coordinates, threads: int) -> None:
        self.event, self.coordinates = event, coordinates
        self._starts, self._chains = (Lanes(f, threads=threads) for f in (self._start, self._chain))
        self._densities = Lanes(lambda vector, *_: coordinates.log_density(vector), threads=threads)
        self._points = Lanes(lambda vector, *_: coordinates.point(vector))

    def _score(self, vector: Value) -> Value:
        return self.event.score(self.coordinates.point(vector))

    def _start(self, words: Array, scale: Value, rows: Rows) -> Tree:
        drawn = self.coordinates.draw(Stream(words))
        inside = self.coordinates.log_density(scale * drawn) > -np.inf
        return scale * drawn, np.where(inside, self._score(np.where(inside, scale, 1.0) * drawn), -np.inf)

    @traceable
    def _chain(self, state: Tree, shared: Tree, rows: Rows) -> Tree:
        (words, vector, score, steps, mirror), (level, scale, renewals, length) = state, shared
        rng, tries, successes, nans = Stream(words), np.zeros(2), np.zeros(2), 0
        for k in range(length):
            # Where only a few coordinates matter, small steps would leave all the others as they were.
            renews = rng.random() < renewals
            sizes = np.where(renews, rng.random(len(steps)) < _RENEWED, steps)
            new, allowed = self.coordinates.propose(vector / scale, sizes, np.where(renews, 0.0, mirror), rng)
            new = scale * new
            allowed = allowed & (self.coordinates.log_density(new) > -np.inf)
            new_score = self._score(np.where(allowed, new, vector))  # `g` never sees an impossible point
            moves = allowed & (new_score > level)
            vector, score = np.where(moves, new, vector), np.where(moves, new_score, score)
            kind = np.where(renews, np.array([0.0, 1.0]) * np.any(sizes > 0), np.array([1.0, 0.0]))
            tries, successes, nans = tries + kind, successes + kind * moves, nans + np.isnan(new_score)
            rows.write(k, (vector, score))
        return tries, successes, nans

    def log_densities(self, vectors: Array) -> Array:
        values: Array = self._densities(vectors)
        return values

    def check(self, vectors: Array) -> None:
        """Compare compiled code with Python at a few of these."""
        points = self._points(vectors[:: max(len(vectors) // 16, 1)])
        self.event.distribution.check(points)
        self.event.function.check(points)

    def start(self, count: int, scale: float, generator: np.random.Generator) -> Population:
        vectors, scores = self._starts(_words(count, generator), scale)
        nans = int(np.isnan(scores).sum()) * (scale == 1)
        scores = np.where(np.isnan(scores), -np.inf, scores)
        return Population(vectors, scores, np.arange(count), scale, -math.log(count), count, nans)

    def _moved(
        self, seeds: Population, stage: Stage, length: int, generator: np.random.Generator
    ) -> tuple[Population, Array]:
        """All the points of a chain from each seed, and the acceptance rates of steps and of renewals."""
        count, side = len(seeds.scores), seeds.roots % 2
        vectors, scores = np.empty((count, length, self.coordinates.size)), np.empty((count, length))
        tries, successes, nans = self._chains(
            (_words(count, generator), seeds.vectors, seeds.scores, stage.steps[side], stage.mirrors[side]),
            (stage.level, stage.scale, stage.renewals, length),
            (vectors, scores),
        )
        moved = Population(
            vectors.reshape(count * length, -1),
            scores.ravel(),
            seeds.roots.repeat(length),
            stage.scale,
            seeds.log_mass - math.log(length),
            seeds.calls + count * length,
            seeds.nans + int(nans.sum()) * (stage.scale == 1),
        )
        return moved, successes.sum(axis=0) / np.maximum(tries.sum(axis=0), 1)

    def _log_weights(self, population: Population, level: float, scale: float) -> Array:
        """What turns this population into one for that level and scale."""
        log_weights = np.where(population.scores > level, 0.0, -np.inf)
        if scale == population.scale:
            return log_weights
        new, old = (self.log_densities(population.vectors / s) for s in (scale, population.scale))
        stretch = self.coordinates.size * math.log(population.scale / scale)
        return np.where(new > -np.inf, log_weights + new - old + stretch, -np.inf)

    def _next_level(self, scores: Array) -> float | None:
        """None on a plateau that too few points have left."""
        ordered = np.sort(scores)
        level = min(ordered[int((1 - _KEPT) * len(scores))], self.event.threshold)
        if ordered[-_FEWEST_SEEDS] > level:
            return float(level)
        lower = ordered[ordered < ordered[-_FEWEST_SEEDS]]
        return float(lower[-1]) if len(lower) else None

    def _next_scale(self, population: Population) -> float:
        """As near 1 as leaves an ESS of the usual share."""

        def suffices(scale: float) -> bool:
            log_weights = self._log_weights(population, self.event.threshold, scale)
            weights = np.exp(log_weights - max(log_weights.max(), -1e300))
            return bool(weights.sum() ** 2 > _KEPT * len(weights) * (weights @ weights))

        low, high = 1.0, population.scale
        if suffices(low):
            return low
        for _ in range(8):
            middle = math.sqrt(low * high)
            low, high = (low, middle) if suffices(middle) else (middle, high)
        return high

    def deepen(self, search: Search, chains: int, generator: np.random.Generator) -> Search:
        """Add a stage of about `chains` chains."""
        population, level = search.population, self._next_level(search.population.scores)
        if level is None or population.log_chance < _LEAST_LOG_CHANCE:
            return search._replace(outcome="stalled")
        narrows = level == self.event.threshold and population.scale > 1
        scale = self._next_scale(population) if narrows else population.scale
        log_weights = self._log_weights(population, level, scale)
        log_copies = math.log(chains) - float(np.logaddexp.reduce(log_weights))
        seeds = _seeds(population, log_weights, log_copies, generator.random() + np.zeros(1))
        (spread, mirrors), boldness = _shapes(seeds.vectors / scale, seeds.roots % 2), search.boldness
        for _ in range(_MOST_TRIALS):
            stage = Stage(level, scale, log_copies, boldness * spread, mirrors, search.renewals)
            seeds, (acceptance, _) = self._moved(seeds, stage, 1, generator)
            boldness = _retuned(boldness, acceptance)
            if acceptance > _ACCEPTANCE / 3:
                break
        stage = stage._replace(steps=boldness * spread)
        population, (acceptance, renewed) = self._moved(seeds, stage, LENGTH, generator)
        outcome = "arrived" if level == self.event.threshold and scale == 1 else "going"
        tuning = _retuned(boldness, acceptance), 0.5 if renewed > 0.25 else 0.1
        return Search(population, search.first_scale, (*search.stages, stage), *tuning, outcome)

    def replay(self, search: Search, count: int, generator: np.random.Generator) -> Population:
        """The hits that descend from `count` new points."""
        population = self.start(count, search.first_scale, generator)
        for stage in search.stages:
            log_weights = self._log_weights(population, stage.level, stage.scale)
            # Stages that let far too many through would otherwise fill the memory.
            log_copies = min(stage.log_copies, math.log(5 * count) - float(np.logaddexp.reduce(log_weights)))
            population = _seeds(population, log_weights, log_copies, generator.random(len(log_weights)))
            if stage is search.stages[-1] or not len(population.scores):
                break
            population = self._moved(population, stage, LENGTH, generator)[0]
        return population


def _words(count: int, generator: np.random.Generator) -> Array:
    words: Array = seed(generator.integers(2**64, size=3, dtype=np.uint64), 0, np.arange(count))
    return words


def _seeds(population: Population, log_weights: Array, log_copies: float, uniforms: Array) -> Population:
    """Copies of each point, rounded at random: apart with a uniform for each, or systematically with one."""
    copies = np.exp(log_weights + log_copies)
    if len(uniforms) == len(copies):
        counts = np.floor(copies + uniforms)
    else:
        counts = np.diff(np.floor(np.cumsum(copies) + uniforms), prepend=0.0)
    chosen = np.repeat(np.arange(len(counts)), counts.astype(int))
    vectors, scores, roots = take_points(population[:3], chosen)
    log_mass = population.log_mass - log_copies
    return population._replace(vectors=vectors, scores=scores, roots=roots, log_mass=log_mass)


def _shapes(vectors: Array, sides: Array) -> tuple[Array, Array]:
    """For each of two sides, spreads for its steps, and the mirror in which they hold.

    Points beyond a flat boundary vary little towards their mean and freely across it, so the mirror makes
    that direction a coordinate, unless some coordinate already stands out. Each side takes the direction from
    the other: its own would hold its noise in place, and bias the search by a factor of 25 in 250 dimensions.
    """
    spread = _spread(vectors)
    spreads, mirrors = np.array([spread, spread]), np.zeros((2, len(spread)))
    for side in (0, 1) if not np.ptp(spread) and np.ptp(sides) else ():
        mean = vectors[sides != side].mean(axis=0)
        axis = mean / np.linalg.norm(mean)
        spreads[side, 0] = np.clip((vectors[sides == side] @ axis).std(), 0.01 * spread[0], spread[0])
        axis[0] += math.copysign(1, axis[0])
        mirrors[side] = axis / np.linalg.norm(axis)
    return spreads, mirrors


def _spread(vectors: Array) -> Array:
    """Spreads that differ from the typical one by no more than their noise are taken to equal it.

    Steps in proportion to a noisy spread would be smallest where the seeds most need to move.
    """
    spreads = np.maximum(vectors.std(axis=0), 1e-15 * np.abs(vectors[0]))
    typical = np.median(spreads)
    spreads[(spreads > typical / 3) & (spreads < 3 * typical)] = typical
    return np.asarray(spreads)


def _retuned(boldness: float, acceptance: float) -> float:
    """A random walk on a normal has a step in inverse proportion to tan(π acceptance / 2)."""
    ratio = math.tan(math.pi / 2 * min(max(acceptance, 0.03), 0.7)) / math.tan(math.pi / 2 * _ACCEPTANCE)
    return min(boldness * ratio**0.7, 3.0)
