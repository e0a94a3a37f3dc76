"""Where chains start, and the target's rough scales there."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import leaves, map_leaves
from buffon.mcmc.block import Block, part_of, with_part
from buffon.mcmc.space import Vectors
from buffon.mcmc.target import Target
from buffon.runtime.points import Point, as_point, brief, take_points, widened
from buffon.runtime.settings import whole_number

DEFAULT_CHAINS = 16
_PROBES_AT_ONCE = 256
_JITTER_TRIES, _FAR_TRIES = 12, 10


def starting_points(init: Any, starts: Any, chains: int | None) -> tuple[Point, int]:
    """The user's starts along axis 0, which is of length 1 for `init`, and the number of chains."""
    count = None if chains is None else whole_number("chains", chains, most=2**24)
    if starts is None:
        if init is None:
            raise TypeError("init is missing. Give one point in the support, or `starts` with one for each chain.")
        points, name = map_leaves(lambda array: array[None], as_point(init, "init")), "init"
    else:
        points, name = as_point(_by_name(starts), "starts"), "starts"
        lengths = {len(array) if array.ndim else 0 for array in leaves(points)}
        if len(lengths) > 1 or 0 in lengths or (count and lengths != {count}):
            raise ValueError(
                f"starts must hold one point for each of the {count or ''} chains along axis 0; ".replace("  ", " ")
                + f"got shape {map_leaves(np.shape, points)}."
            )
        count = lengths.pop()
        points = points if init is None else _like(as_point(init, "init"), points)
    if not all(array.size and np.isfinite(array).all() for array in leaves(points)):
        raise ValueError(
            f"{name} must hold finite numbers, at least one; got {brief(init if starts is None else starts)}."
        )
    return points, count or DEFAULT_CHAINS


def _by_name(starts: Any) -> Any:
    """A list of dicts, one for each chain, as a dict of lists."""
    if not (isinstance(starts, list | tuple) and starts and all(isinstance(x, Mapping) for x in starts)):
        return starts
    return {name: [start[name] for start in starts if name in start] for start in starts for name in start}


def _like(init: Point, starts: Point) -> Point:
    wanted, given = map_leaves(np.shape, init), map_leaves(lambda array: array.shape[1:], starts)
    if wanted != given:
        raise ValueError(f"each point of starts must have the shape of init, {wanted}; got {given}.")
    return widened(map_leaves(lambda _, array: array, init, starts), init)


def require_within(space: Any, points: Point) -> None:
    inside = np.broadcast_to(space.contains(points), len(next(leaves(points))))
    if not inside.all():
        edges = ", not on their edge" if space.strict else ""
        raise ValueError(
            f"the start {brief(take_points(points, inside.argmin()))} does not satisfy bounds. Give an init "
            f"(or starts) inside them{edges}: a member of a range, summing to 1 on a simplex, increasing if "
            "ordered."
        )


def require_density(target: Target, points: Point) -> None:
    values = target.at(points)
    target.function.check(points)
    if not np.isfinite(values).all():
        bad = np.isfinite(values).argmin()
        raise ValueError(
            f"logp is {values[bad]} at the start {brief(take_points(points, bad))}; give an init where it is "
            "finite. If it is the log of a density that underflows there, compute the log directly."
        )


def rough_scales(block: Block, point: Point) -> Array:
    """For each coordinate, the step at which the target starts to bend.

    That is the conditional standard deviation near a mode, and about the distance to the mode far from one.
    """
    space = block.space
    assert isinstance(space, Vectors)
    centre = space.position(part_of(point, block.names))

    def along(axes: Array, steps: Array) -> Array:
        positions = np.tile(centre, (len(axes), 1))
        positions[np.arange(len(axes)), axes] += steps
        return block.log_densities(positions, take_points(map_leaves(lambda x: x[None], point), axes * 0))

    middle = along(np.zeros(1, int), np.zeros(1))[0]
    steps = np.where(space.is_integer, 1.0, np.maximum(0.1, 1e-6 * np.abs(centre)))
    for first in range(0, space.size, _PROBES_AT_ONCE):
        axes = np.arange(first, min(first + _PROBES_AT_ONCE, space.size))
        was_large = None
        for _ in range(60):
            large = _bends(along(axes, steps[axes]) - middle, along(axes, -steps[axes]) - middle)
            going = np.ones(len(axes), bool) if was_large is None else large == was_large
            steps[axes] *= np.where(going, np.where(large, 1 / 3, 3), np.where(large, 0.6, 1.7))
            axes, was_large = axes[going], large[going]
            if not len(axes):
                break
    return np.where(space.is_integer, np.maximum(steps, 0.5), steps)


def _bends(ahead: Array, behind: Array) -> Array:
    """Whether a step is too large, from the changes of the log density on either side."""
    with np.errstate(invalid="ignore"):
        curved = np.abs(ahead + behind) > np.maximum(1, np.abs(ahead - behind) / 4)
    walled = np.minimum(ahead, behind) == -np.inf
    return np.where(walled, np.abs(np.maximum(ahead, behind)) > 1, curved)


def scattered(block: Block, points: Point, spread: Array, generator: np.random.Generator, *, far: bool) -> Point:
    """`points` with the block's part moved at random, so that R-hat can tell whether chains forget their starts.

    A move is tried again, shorter, if it leaves the support or lands far lower than a normal target would have it.
    With `far`, the first tries are very long, in case there are other modes, and half the chains start anywhere in
    the box, if there is one.
    """
    space = block.space
    assert isinstance(space, Vectors)
    positions = np.array(space.position(part_of(points, block.names)))
    lowest = block.log_densities(positions[:1], take_points(points, slice(1)))[0] - 10 * (len(spread) + 2)
    pending = np.arange(len(positions))
    for attempt in range(-_FAR_TRIES * far, _JITTER_TRIES):
        reach = 2.0 ** (1 - attempt * (0.5 if attempt < 0 else 1))
        boxed = (pending % 2 == 1) & space.is_boxed.any() & (attempt < 0)
        noise = generator.normal(size=(len(pending), len(spread)))
        moved = positions[pending] + np.where(boxed, 1, reach)[:, None] * spread * noise
        moved = np.where(boxed[:, None] & space.is_boxed, generator.logistic(size=moved.shape), moved)
        good = block.log_densities(moved, take_points(points, pending)) > np.where(boxed, -np.inf, lowest)
        positions[pending[good]], pending = moved[good], pending[~good]
        if not len(pending):
            break
    return with_part(points, block.names, space.point(positions)[0])
