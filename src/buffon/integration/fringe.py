"""The fringe of a region: far along an infinite axis, or a hair from a bound.

Textbook formulas overflow or cancel there, as `x**3 / (exp(x) - 1)` does at both ends, long after they have
stopped adding to the integral. Values that are not finite count as 0 in a fringe that has been seen to be so.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.values import Value
from buffon.integration.region import Box

_NEGLIGIBLE = 1e-12  # of the integral along the way there
_HAIR = 1e-9  # of a finite side, or of 1
_FRACTIONS = np.geomspace(1e-20, 0.5, 400)[:, None]


class Fringe(NamedTuple):
    far: float = np.inf
    near: float = 0.0

    def holds(self, box: Box, point: Value) -> Value:
        outward, inward = box.distances(point)
        return np.any((outward > self.far) | (inward < self.near))

    def reaching(self, box: Box, log_sizes: Callable[[Array], Array], usual: Array, bad: Array) -> "Fringe | None":
        """A fringe that holds `bad` too, if the integrand fades away on the line from a `usual` point to there."""
        step = np.ravel(bad - usual)
        line = np.concatenate([np.ravel(usual) + _FRACTIONS * step, np.ravel(bad) - _FRACTIONS[::-1] * step])
        line = line[np.append(True, np.diff(line, axis=0).any(axis=1))]
        logs = log_sizes(line.reshape(-1, *box.shape))
        sound = int(np.argmin(np.append(logs < np.inf, False)))
        if sound < 8:
            return None
        masses = logs[1:sound] + np.log(np.abs(np.diff(line[:sound], axis=0)).max(axis=1))
        outward, inward = box.distances(line[sound - 1].reshape(box.shape))
        if not masses[-3:].max() <= masses.max() + np.log(_NEGLIGIBLE):
            return None
        if inward.min() < _HAIR:
            wider = self._replace(near=max(self.near, float(inward.min())))
        else:
            wider = self._replace(far=min(self.far, float(outward.max()) or np.inf))
        return wider if wider != self and wider.holds(box, bad) else None
