"""Compares the user's `gradient` with finite differences. A wrong one would make NUTS very slow."""

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import leaves
from buffon.mcmc.block import Block
from buffon.runtime.points import Point, brief, take_points

_POINTS, _DIRECTIONS = 3, 8
_STEPS = 0.1 * 5.0 ** -np.arange(20)


def require_gradient(block: Block, points: Point, spread: Array) -> None:
    """A direction moves every eighth coordinate. It must fail at most points, since one may be a kink."""
    if (gradient := block.target.gradient) is None or not block.mover.uses_gradient:
        return
    points = take_points(points, slice(_POINTS))
    positions, gradients = block.space.position(points), _flat(gradient.evaluate(points))
    groups = np.arange(len(spread)) % _DIRECTIONS == np.arange(min(len(spread), _DIRECTIONS))[:, None]
    directions = groups * spread * np.cos(np.arange(len(spread)))  # uneven, so that errors do not cancel
    for direction in directions[directions.any(axis=1)]:
        ratios = [_mismatch(block, position, direction, slopes) for position, slopes in zip(positions, gradients)]
        wrong = [k for k, ratio in enumerate(ratios) if ratio is not None]
        if 2 * len(wrong) > len(ratios):
            raise ValueError(
                f"gradient does not match logp: at {brief(take_points(points, wrong[0]))} it gives "
                f"{ratios[wrong[0]]:.3g} times the slope that finite differences do, along coordinates "
                f"{brief(np.flatnonzero(direction))}. It must be the gradient of logp itself, not of its "
                "negative, and without the Jacobians of bounds."
            )


def _mismatch(block: Block, position: Array, direction: Array, slopes: Array) -> float | None:
    """The claimed slope over the true one; None if some step bears the claim out, or if no three steps agree.

    So noise, as from float32, can hide a mistake but cannot pass for one.
    """
    measured, found = [], None
    for step in _STEPS:
        ends = position + step * np.array([direction, -direction])
        with np.errstate(all="ignore"):
            pair, log_jacobians = block.space.point(ends)
            ahead, behind = block.log_densities(ends, None) - log_jacobians
            ratio = float(slopes @ np.subtract(*_flat(pair)) / (ahead - behind))
            if abs(ahead - behind) <= 1e-11 * abs(ahead) < np.inf:
                break
            measured.append((ahead - behind) / step)
            if abs(ratio - 1) < 0.05:
                return None
            if len(measured) > 2 and np.ptp(measured[-3:]) < 0.01 * abs(measured[-1]) < np.inf:
                found = ratio
    return found


def _flat(points: Point) -> Array:
    return np.concatenate([np.reshape(array, (len(array), -1)) for array in leaves(points)], axis=1)
