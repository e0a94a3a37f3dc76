"""Independent candidates from a mixture that is fitted to the chains in warm-up."""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.values import Value
from buffon.mcmc.kernel import Place
from buffon.mcmc.mixing import has_settled
from buffon.random import mixture
from buffon.random.stream import Stream

_MOST_COORDINATES = 64  # beyond which no fit is good enough to be accepted


class Jumps(NamedTuple):
    fit: mixture.Mixture
    is_fitted: bool = False

    def propose(self, position: Value, rng: Stream) -> tuple[Value, Value]:
        """A candidate, and the log of its Hastings correction."""
        candidate = mixture.draw(self.fit, rng)
        return candidate, mixture.log_density(self.fit, position) - mixture.log_density(self.fit, candidate)

    def refitted(self, places: Place, effective: float) -> "Jumps":
        points = places.position.reshape(-1, places.position.shape[-1])
        if not np.all((np.ptp(points, axis=0) > 0) & (np.abs(points).max(axis=0) < 1e150)):
            return self
        return Jumps(mixture.fit(points, effective=effective, generator=np.random.default_rng(0)), True)

    def would_herd(self, positions: Array) -> bool:
        """Whether no chain links some components to the rest, and the chains there have yet to cover them.

        Such a fit is too tight, so jumps would empty a mode, and the next fit would forget it.
        """
        used = int(self.fit.used)
        if used == 1:
            return False
        pairs = zip(self.fit.means[:used], self.fit.inverse_roots)
        owners = np.argmin([np.sum(((positions - mean) @ root.T) ** 2, axis=-1) for mean, root in pairs], 0)
        visits = (owners[..., None] == np.arange(used)).any(axis=1)
        modes = np.linalg.matrix_power(visits.T @ visits, used)[owners[:, 0]].argmax(axis=1)
        return len(set(modes)) > 1 and not all(has_settled(positions[modes == k]) for k in set(modes))


def no_jumps_yet(size: int) -> Jumps | None:
    return Jumps(mixture.standard(size)) if size <= _MOST_COORDINATES else None
