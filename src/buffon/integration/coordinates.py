"""A distribution's points as flat vectors of about unit size, for fitting proposals and moving chains."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import fill, leaves
from buffon.compiler.values import Value
from buffon.random.quantiles import QuantileMap
from buffon.random.stream import Stream
from buffon.runtime.distributions import Distribution
from buffon.runtime.points import Point


def flattened(point: Point, batch: tuple[int, ...] = ()) -> Value:
    parts = [np.reshape(leaf, (*batch, -1)) for leaf in leaves(point)]
    return np.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]


def unflattened(vector: Value, example: Point) -> Point:
    ends = np.cumsum([leaf.size for leaf in leaves(example)]).tolist()
    parts = [np.reshape(vector[end - x.size : end], x.shape) for x, end in zip(leaves(example), ends)]
    return fill(example, parts)


def fills_its_space(vectors: Array) -> bool:
    """Whether these draws are free of linear constraints, which those on a simplex are not."""
    sizes = np.abs(centred := vectors - np.median(vectors, axis=0)).max(axis=0)
    if not (np.isfinite(sizes).all() and sizes.all()):
        return False
    scaled = centred / sizes
    singular = np.linalg.svd(scaled - scaled.mean(axis=0), compute_uv=False)
    return bool(singular[: len(vectors) - 1].min() > 1e-11 * singular[0])


def _reflected(vector: Value, mirror: Value) -> Value:
    return vector - 2 * np.sum(vector * mirror) * mirror


class Coordinates(ABC):
    """Methods are traced, for one vector."""

    size: int

    @abstractmethod
    def point(self, vector: Value) -> Point: ...

    @abstractmethod
    def draw(self, rng: Stream) -> Value: ...

    @abstractmethod
    def log_density(self, vector: Value) -> Value:
        """Normalised."""

    @abstractmethod
    def propose(self, vector: Value, steps: Value, mirror: Value, rng: Stream) -> tuple[Value, Value]:
        """A move of about `steps` along the axes in `mirror`, and whether Metropolis allows it."""


class Normal(Coordinates):
    """Standard normals, with the preconditioned Crank-Nicolson move, which suits any dimension."""

    def __init__(self, normal_map: QuantileMap) -> None:
        self.size, self._point = normal_map.dimension, normal_map.point

    def point(self, vector: Value) -> Point:
        return self._point(vector)

    def draw(self, rng: Stream) -> Value:
        return rng.standard_normal(self.size)

    def log_density(self, vector: Value) -> Value:
        return -0.5 * (np.sum(vector * vector) + self.size * math.log(2 * math.pi))

    def propose(self, vector: Value, steps: Value, mirror: Value, rng: Stream) -> tuple[Value, Value]:
        steps = np.minimum(steps, 1.0)
        kept = np.sqrt(1 - steps * steps) * _reflected(vector, mirror)
        return _reflected(kept + steps * self.draw(rng), mirror), True


class Standardised(Coordinates):
    """The point itself, less its median and over its spread, with a random walk. It needs only a density."""

    def __init__(self, distribution: Distribution, vectors: Array) -> None:
        self.distribution, self.size = distribution, vectors.shape[1]
        low, self._centre, high = np.quantile(vectors, [0.16, 0.5, 0.84], axis=0)
        self._spread = (high - low) / 2

    def normalisation_warnings(
        self, vectors: Array, log_densities: Callable[[Array], Array], generator: np.random.Generator
    ) -> list[str]:
        """From draws, by bridge sampling to a standard normal. Each term lies between 0 and 1."""
        own, normal = (vectors - self._centre) / self._spread, generator.standard_normal(vectors.shape)
        both = np.vstack([own, normal])
        excess = log_densities(both) + 0.5 * (np.sum(both * both, axis=1) + self.size * math.log(2 * math.pi))
        shares = 0.5 + 0.5 * np.tanh(np.where(np.isnan(excess), -np.inf, excess) / 2)
        below, above = np.sum(1 - shares[: len(own)]), np.sum(shares[len(own) :])
        if abs(above - below) < 5 * math.sqrt(above + below) + 20:
            return []
        return [
            f"The density of dist integrates to {'more' if above > below else 'less'} than 1, so the value "
            "may be wrong. log_q must be normalised, and -inf wherever dist cannot draw."
        ]

    def point(self, vector: Value) -> Point:
        return unflattened(self._centre + self._spread * vector, self.distribution.example)

    def draw(self, rng: Stream) -> Value:
        return (flattened(self.distribution.draw(rng)) - self._centre) / self._spread

    def log_density(self, vector: Value) -> Value:
        return self.distribution.log_density(self.point(vector)) + np.log(self._spread).sum()

    def propose(self, vector: Value, steps: Value, mirror: Value, rng: Stream) -> tuple[Value, Value]:
        new = vector + _reflected(steps * rng.standard_normal(self.size), mirror)
        return new, self.log_density(new) > self.log_density(vector) - rng.standard_exponential()
