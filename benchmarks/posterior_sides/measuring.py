"""One ESS function for every side, and how a peer is run to a given ESS."""

import math

import numpy as np
from harness import timed


def columns(draws):
    """Draws as one (chain, draw, quantity) array, with a dict's entries in the order of their names."""
    parts = [draws[name] for name in sorted(draws)] if isinstance(draws, dict) else [draws]
    return np.concatenate([np.asarray(part).reshape(*part.shape[:2], -1) for part in parts], axis=-1)


def survey(draws):
    from buffon.diagnostics import ess  # here, so that a peer's start-up time does not include ours

    values = columns(draws)
    sizes = np.maximum(np.nan_to_num(ess(values)), 1)
    errors = values.std(axis=(0, 1)) / np.sqrt(sizes)
    return {"ess": float(sizes.min()), "mean": values.mean(axis=(0, 1)).tolist(), "stderr": errors.tolist()}


def rated(found, target, warmup_cost, drawing_cost):
    """Add the rate of a run that stops at exactly the target: one warm-up, and drawing in proportion."""
    return found | {"rate": target / (warmup_cost + drawing_cost * target / found["ess"])}


def draw_until(target, cap, more_draws):
    """Call `more_draws()` until the ESS is about `target`, or for `cap` seconds. Checking is not timed."""
    batches, seconds, wanted = [], 0.0, 2
    while True:
        while len(batches) < wanted and seconds < cap:
            spent, batch = timed(more_draws)
            batches.append(columns(batch))
            seconds += spent
        draws = np.concatenate(batches, axis=1)
        shortfall = target / survey(draws)["ess"]
        if shortfall < 1.1 or seconds >= cap:
            return draws, seconds
        wanted = math.ceil(len(batches) * min(shortfall, 8))
