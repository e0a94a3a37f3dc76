"""How a replicate spreads its points over the unit cube. A design is arrays that traced code reads."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import INT, Array
from buffon.compiler.indexing import gather
from buffon.compiler.values import Value
from buffon.random.bits import seed
from buffon.random.sobol import Sobol
from buffon.random.stream import Stream

LONGEST_PASS = 2**15
_POINTS_A_CUBE = 4  # on average, in a pass: one is guaranteed, and the rest follow the spread
_DAMPING = 0.75  # Lepage's β

# Given how many points a lane has made, a walk gives the next one and its weight; None if all weights are 1.
Walk = Callable[[Value], tuple[Value, Value]]


class Net(NamedTuple):
    """Scrambled Sobol points: each replicate has a scramble of its own."""

    directions: Array

    def words(self, key: Array, purpose: int, replicates: int, segments: int, start: int, last: Array | None) -> Array:
        """For each lane of a stage. `last` are those of the stage before, if any."""
        own = seed(key, purpose, np.arange(replicates)) if last is None else last[:: len(last) // replicates]
        return np.repeat(own, segments, axis=0)

    def walk(self, words: Value, first: Value, done: Value, bits: Value) -> tuple[Walk, Callable[[], Value]]:
        """The walk from point `first + done`, and a function that gives the words to go on from."""
        points = Sobol(self.directions, words, first + done, bits)
        return (lambda made: (points.next(made + 1), None)), lambda: words

    def shares(self, indices: Array) -> float:
        return 1.0


class Strata(NamedTuple):
    """The adaptive stratification of vegas+ (Lepage 2021, arXiv:2009.05112).

    The cube is cut into equal boxes. A *pass* visits each at least once, and more often where the integrand
    varies most.
    """

    length: int  # of a pass: a power of two
    cuts: Array  # the number of boxes along each axis
    boxes: Array  # the box of each point of a pass
    weights: Array

    @classmethod
    def even(cls, dimension: int, length: int) -> "Strata":
        most = max(length // _POINTS_A_CUBE, 1)
        cuts = np.full(dimension, max(np.floor(most ** (1 / dimension) - 1e-9), 1))
        for axis in range(min(dimension, 64)):
            cuts[axis] += cuts.prod() / cuts[axis] * (cuts[axis] + 1) <= most
        return cls._allocated(length, cuts, np.ones(int(cuts.prod())))

    @classmethod
    def _allocated(cls, length: int, cuts: Array, claims: Array) -> "Strata":
        totals = np.cumsum(claims)
        counts = 1 + np.diff(np.rint(totals / totals[-1] * (length - len(claims))), prepend=0).astype(INT)
        boxes, weights = np.zeros((2, LONGEST_PASS))  # of one size, so that all lengths share a program
        boxes[:length] = np.repeat(np.arange(len(counts)), counts)
        weights[:length] = np.repeat(length / len(counts) / counts, counts)
        return cls(length, cuts, boxes, weights)

    def words(self, key: Array, purpose: int, replicates: int, segments: int, start: int, last: Array | None) -> Array:
        return np.asarray(seed(key, purpose, (start << 16) + np.arange(replicates * segments)))

    def walk(self, words: Value, first: Value, done: Value, bits: Value) -> tuple[Walk, Callable[[], Value]]:
        rng, widths = Stream(words), 1 / self.cuts
        strides = np.cumprod(self.cuts)
        outer, inner = 1 / strides, self.cuts / strides

        def step(made: Value) -> tuple[Value, Value]:
            place = (first + made) & (self.length - 1)
            box = gather(self.boxes, place) + 0.5
            corner = np.floor(box * inner) - self.cuts * np.floor(box * outer)
            cube = (corner + rng.random(self.cuts.shape)) * widths
            return np.minimum(cube, 1 - 2.0**-53), gather(self.weights, place)

        return step, lambda: np.stack(rng.words)

    def shares(self, indices: Array) -> Array:
        return np.asarray(self.weights[indices % self.length])

    def refined(self, values: Array, length: int) -> "Strata":
        """Strata for passes of `length`, from unweighted values. Another length starts afresh."""
        if length != self.length:
            return self.even(len(self.cuts), length)
        boxes = self.boxes[np.arange(len(values)) % length].astype(INT)
        counts = np.bincount(boxes)
        deviations = values - np.stack([np.bincount(boxes, column) / counts for column in values.T], axis=1)[boxes]
        claims = (np.bincount(boxes, np.square(deviations).sum(axis=1)) / counts) ** (_DAMPING / 2)
        return self._allocated(length, self.cuts, claims) if claims.any() else self


Design = Net | Strata
