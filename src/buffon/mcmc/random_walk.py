"""Random-walk Metropolis. Tuning follows Haario et al. (2001) and Roberts and Rosenthal (2001), in warm-up only."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves
from buffon.compiler.values import Value
from buffon.mcmc.constraints import Integers, Simplex
from buffon.mcmc.covariance import first_factor, refitted, stretched
from buffon.mcmc.kernel import Kernel, Mover, Place
from buffon.mcmc.metropolis import Hastings
from buffon.mcmc.space import Vectors
from buffon.random.stream import Stream
from buffon.runtime.points import Point, as_point, brief
from buffon.runtime.settings import Settings


@dataclass(frozen=True)
class RandomWalk(Kernel):
    """Symmetric normal steps.

    `scale` is their standard deviation in your coordinates: one number, or one for each coordinate in the form of
    `init`. Leave it out, and their size and covariance are tuned in warm-up.
    """

    scale: Any = None

    def __post_init__(self) -> None:
        scales = [] if self.scale is None else leaves(as_point(self.scale, "scale"))
        if not all(np.all((scale > 0) & (scale < np.inf)) for scale in scales):
            raise ValueError(
                f"scale must be positive and finite; got {brief(self.scale)}. It is a standard deviation, "
                "not a covariance. Leave it out to tune both in warm-up."
            )

    def bind(self, domains: Tree, example: Point, settings: Settings) -> Mover:
        return (
            TunedWalk(Vectors(domains)) if self.scale is None else _Fixed(Vectors(domains, stretch=False), self.scale)
        )


class _Walk(Hastings):
    space: Vectors

    def candidate(self, position: Value, tuning: Value, rng: Stream) -> Value:
        return position + stretched(tuning, rng.standard_normal(self.space.size))


class _Fixed(_Walk):
    def __init__(self, space: Vectors, scale: Any) -> None:
        self.space, self.name = space, f"random walk with scale {brief(scale)}"
        scale, domains = as_point(scale, "scale"), space.domains
        by_name = domains if isinstance(domains, dict) else {"": domains}
        if isinstance(scale, dict) and set(scale) != set(by_name):
            raise ValueError(f"scale has the names {list(scale)}. Give one number, or the form of init.")
        pieces = []
        for name, domain in by_name.items():
            given = scale[name] if isinstance(scale, dict) else scale
            if given.shape not in ((), domain.shape):
                raise ValueError(f"scale must be one number or have the shape {domain.shape}; got shape {given.shape}.")
            for part in domain.parts:
                if isinstance(part.constraint, Simplex):
                    raise ValueError("a walk with a fixed scale cannot stay on a simplex. Leave scale out.")
                unit = abs(part.constraint.step) if isinstance(part.constraint, Integers) else 1.0
                pieces.append(np.broadcast_to(given, domain.shape).ravel()[part.positions.ravel()] / unit)
        self.scales = np.concatenate(pieces)

    def tuning(self, scales: Array | None) -> Array:
        return self.scales

    def spread(self, scales: Array | None) -> Array:
        return self.scales


class TunedWalk(_Walk):
    name = "tuned random walk"
    wants_scales = keeps_learning = True

    def __init__(self, space: Vectors) -> None:
        self.space = space
        self.window = 40 + min(space.size**2 // 2, 50 * space.size)
        self.best_acceptance = 0.234 + 0.206 / space.size  # 0.44 in one dimension

    def tuning(self, scales: Array | None) -> Array:
        assert scales is not None
        return first_factor(scales * 2.38 / np.sqrt(self.space.size))

    def after_round(self, tuning: Array, means: dict[str, Any], trials: int) -> Array:
        change = step_change(means["accepted"] * trials, trials, self.best_acceptance)
        return tuning * change if np.abs(tuning).max() * change < 1e100 else tuning

    def after_window(self, tuning: Array, places: Place, steps: int) -> Array:
        chains = len(places.position)
        return self.reshaped(tuning, places.position, chains * (1 + 0.3 * steps / self.space.size))

    def reshaped(self, tuning: Array, positions: Array, effective: float) -> Array:
        factor, variances = refitted(tuning, positions, effective)
        return factor * float(np.sqrt(np.mean(1 / variances)))  # the size that keeps the acceptance rate

    def after_failure(self, tuning: Array) -> Array:
        return tuning / 3


def step_change(accepted: float, trials: float, best: float) -> float:
    """A factor for the steps. On a normal target, steps of size `s` are accepted at about the rate `2 Φ(-c s)`."""
    if accepted < 0.5 or accepted > trials - 0.5:
        return float((0.1 if accepted < 0.5 else 10.0) ** min(trials / 16, 1))
    quantile = NormalDist().inv_cdf
    return float(min(quantile(best / 2) / quantile(accepted / trials / 2), 10) ** (trials / (trials + 30)))
