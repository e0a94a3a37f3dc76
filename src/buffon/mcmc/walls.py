"""Finds the box that a compiled `logp` implies with `if ...: return -np.inf`, so that it can be treated as bounds.

A wall counts only if interval arithmetic proves that the density is zero everywhere beyond it.
"""

from typing import Any

import numpy as np

from buffon.compiler.graph import Array, Region
from buffon.compiler.intervals import HUGE, constants, mentions_infinity, upper_bound
from buffon.compiler.trees import Tree, fill, leaves, map_leaves
from buffon.mcmc.bounds import Domain, domains
from buffon.runtime.points import Point

_MOST_COORDINATES = 512
_BOXES_AT_ONCE = 1024
_FARTHEST = 1e8  # times the start: stretching a box any wider would cost the start its precision


def with_walls(given: Tree, graph: Region, starts: Point) -> Tree:
    """`given` domains, with the walls of each array that has no bounds. `starts` lie along axis 0."""
    flat = np.concatenate([array.reshape(len(array), -1) for array in leaves(starts)], axis=1, dtype=float)
    if flat.shape[1] > _MOST_COORDINATES or not mentions_infinity(graph):
        return given
    open_ = np.concatenate([np.full(int(np.prod(d.shape)), d.is_unbounded) for d in leaves(given)])
    axes = np.flatnonzero(open_)
    signs, inside = (
        np.repeat([1.0, -1.0], len(axes)),
        np.concatenate([flat.min(axis=0)[axes], -flat.max(axis=0)[axes]]),
    )
    walls = signs * _walls(graph, np.tile(axes, 2), signs, inside)
    box = np.tile([-np.inf, np.inf], (flat.shape[1], 1))
    box[axes] = walls.reshape(2, -1).T
    ends = np.cumsum([int(np.prod(domain.shape)) for domain in leaves(given)])

    def walled(domain: Domain, pairs: Any) -> Any:
        return (
            domains(pairs.tolist()[0] if len(pairs) == 1 else pairs.tolist(), np.zeros(domain.shape))
            if np.isfinite(pairs).any()
            else domain
        )

    return map_leaves(walled, given, fill(given, np.split(box, ends[:-1])))


def _walls(graph: Region, axes: Array, signs: Array, inside: Array) -> Array:
    """For each side, the largest `t` such that `sign * x[axis] <= t` is proved impossible; else -inf."""
    outside = -_FARTHEST * np.maximum(np.abs(inside), 1)
    found = _impossible(graph, axes, signs, outside[:, None])[:, 0] if len(axes) else np.zeros(0, bool)
    axes, signs, low, high = axes[found], signs[found], _rank(outside[found]), _rank(inside[found])
    cuts = np.arange(1, max(_BOXES_AT_ONCE // max(len(axes), 1), 4))
    # A wall is usually at a number in the source, or one float short of it. Otherwise the floats are searched.
    written = _rank(constants(graph)[: len(cuts) // 3])
    tries = np.sort(np.hstack([signs[:, None].astype(int) * written - short for short in (-1, 0, 1)]))
    while (high > low + 1).any():
        ranks = np.column_stack([low, np.clip(tries, low[:, None], high[:, None]), high])
        proved = _impossible(graph, axes, signs, _unrank(ranks[:, 1:-1])) & (ranks[:, 1:-1] < high[:, None])
        low, high = (ranks[np.arange(len(axes)), proved.sum(axis=1) + side] for side in (0, 1))
        step = np.maximum(high // (len(cuts) + 1) - low // (len(cuts) + 1) - 1, 1)
        tries = low[:, None] + step[:, None] * cuts
    walls = np.full(len(found), -np.inf)
    walls[found] = _unrank(low)
    return walls


def _rank(x: Array) -> Array:
    """Floats as integers in the same order, with neighbours 1 apart."""
    return np.where(x < 0, -1, 1) * np.abs(x).view(np.int64)


def _unrank(rank: Array) -> Array:
    return np.asarray(np.copysign(np.abs(rank).view(float), rank))


def _impossible(graph: Region, axes: Array, signs: Array, limits: Array) -> Array:
    """`limits` has a row of values of `t` for each side."""
    sizes, count = [param.size for param in graph.params], limits.size
    ends = np.full((2, sum(sizes), count), np.finfo(float).max) * np.array([-1, 1])[:, None, None]
    sides, rows = np.repeat(signs, limits.shape[1]), np.repeat(axes, limits.shape[1])
    ends[(sides > 0).astype(int), rows, np.arange(count)] = sides * limits.ravel()
    pieces = zip(graph.params, np.split(ends, np.cumsum(sizes)[:-1], axis=1))
    boxes = [(piece[0].reshape(*p.shape, count), piece[1].reshape(*p.shape, count)) for p, piece in pieces]
    return np.broadcast_to(upper_bound(graph, boxes) <= -HUGE, count).reshape(limits.shape)
