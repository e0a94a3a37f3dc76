"""The coordinates that a kernel moves in. Methods take one point, or known points along leading axes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from buffon.compiler.graph import INT, Array, Shape
from buffon.compiler.trees import Tree, fill, leaves, map_leaves
from buffon.compiler.values import Value, cast, shape_of
from buffon.mcmc.bounds import Domain, Part
from buffon.mcmc.constraints import Constraint, Integers
from buffon.runtime.points import Point


class Space:
    """Points themselves, in the user's form."""

    strict = False  # whether the edges of the bounds are left out

    def __init__(self, domains: Tree) -> None:
        self.domains = domains

    def typed(self, point: Point) -> Point:
        """`point` with the types that this space gives."""
        return map_leaves(lambda domain, x: x.astype(INT) if domain.is_integer else x, self.domains, point)

    def uniforms(self, rng: Any, batch: Shape = ()) -> Value:
        """What `position` needs so that exact draws of points give exact draws of positions."""
        return 0.5

    def position(self, point: Point, uniforms: Value = 0.5) -> Tree:
        return point

    def point(self, position: Tree) -> tuple[Point, Value]:
        """The point, and the log Jacobian that its density gains."""
        return position, 0.0

    def contains(self, point: Point) -> Value:
        inside = True
        for part, values, batch in self._parts(point):
            holds = part.constraint.contains(values, self.strict)
            inside = inside & _over_rows(np.all, holds, batch)
        return inside

    def _parts(self, point: Point) -> Iterator[tuple[Part, Value, Shape]]:
        for domain, array in zip(leaves(self.domains), leaves(map_leaves(lambda _, x: x, self.domains, point))):
            batch = shape_of(array)[: len(shape_of(array)) - len(domain.shape)]
            for part in domain.parts:
                whole = len(domain.parts) == 1
                values = np.reshape(array, (*batch, *(part.positions.shape if whole else (-1,))))
                yield part, values if whole else values[..., part.positions], batch


class Vectors(Space):
    """One vector of floats. With `stretch`, bounds are mapped out to infinity; otherwise they are walls."""

    def __init__(self, domains: Tree, *, stretch: bool = True) -> None:
        super().__init__(domains)
        self.strict = stretch
        parts = [part for domain in leaves(domains) for part in domain.parts]
        sizes = [math.prod(part.free_shape if stretch else part.positions.shape) for part in parts]
        self.size = sum(sizes)
        self.is_integer: Array = np.repeat([isinstance(part.constraint, Integers) for part in parts], sizes)
        self.is_boxed: Array = np.repeat([part.constraint.is_box and stretch for part in parts], sizes)
        self._slices = {
            part: slice(end - size, end) for part, size, end in zip(parts, sizes, np.cumsum(sizes).tolist())
        }

    def _map(self, part: Part) -> Constraint:
        return part.constraint if self.strict or isinstance(part.constraint, Integers) else Constraint()

    def typed(self, point: Point) -> Point:
        return super().typed(map_leaves(lambda x: x.astype(float), point))

    def uniforms(self, rng: Any, batch: Shape = ()) -> Value:
        return rng.random((*batch, self.size)) if self.is_integer.any() else 0.5

    def position(self, point: Point, uniforms: Value = 0.5) -> Value:
        """`uniforms` say where each integer lies in the stretch that it owns."""
        pieces = [self._map(part).free(values).reshape(*batch, -1) for part, values, batch in self._parts(point)]
        position = np.concatenate(pieces, axis=-1) if len(pieces) > 1 else pieces[0]
        return position + self.is_integer * uniforms if self.is_integer.any() else position

    def point(self, position: Value) -> tuple[Point, Value]:
        arrays, log_jacobians = zip(*(self._array(domain, position) for domain in leaves(self.domains)))
        return fill(self.domains, arrays), _total(log_jacobians)

    def _array(self, domain: Domain, position: Value) -> tuple[Value, Value]:
        batch, pieces, log_jacobians = position.shape[:-1], [], []
        for part in domain.parts:
            free = position[..., self._slices[part]].reshape(*batch, *part.positions.shape[:-1], -1)
            values, log_jacobian = self._map(part).constrain(free)
            pieces.append(values.reshape(*batch, -1))
            log_jacobians.append(_over_rows(np.sum, log_jacobian, batch))
        order = np.argsort(np.concatenate([part.positions.ravel() for part in domain.parts]))
        array = np.concatenate(pieces, axis=-1)[..., order] if len(pieces) > 1 else pieces[0]
        array = array.reshape((*batch, *domain.shape))
        return cast(np.clip(array, -(2.0**62), 2.0**62), INT) if domain.is_integer else array, _total(log_jacobians)


def _over_rows(reduction: Value, values: Value, batch: Shape) -> Value:
    extra = tuple(range(len(batch), len(shape_of(values))))
    return reduction(values, axis=extra) if extra else values


def _total(terms: Value) -> Value:
    """A sum that adds nothing to the graph for the terms that are plainly 0."""
    terms = [term for term in terms if type(term) is not float]
    return sum(terms[1:], terms[0]) if terms else 0.0
