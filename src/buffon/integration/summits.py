"""A search for peaks that a map has left out, from the tails of them that the first survey touched.

A map follows the largest values, so it closes in on whichever peak had the luckiest point. The tail of
another shows as a point that is higher than all others about as far from the known peaks. If a valley lies
between, we climb from there and weigh the summit. Nothing found here enters the result: it only guides the
next map, and bears witness against a run that stays away.
"""

from typing import NamedTuple

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.program import Rows
from buffon.compiler.trees import Tree
from buffon.integration import surveys
from buffon.integration.adaptive_map import BINS, Map
from buffon.integration.integrand import OverBox
from buffon.integration.replicates import Adder, Replicates, units
from buffon.integration.surveys import Witnesses
from buffon.random.bits import seed
from buffon.runtime.stencil import Stencil, StencilLanes

_CONCENTRATED = 0.02  # the share of a finite region that a map must close in on, to be searched behind
_MOST_CLIMBS = 4
_MOST_CALLS = 2**13
_TYPICAL = 64  # points of a run, the highest of which marks the peak that it covers
_STARTS = 6  # that are tested for a valley before each climb
_GAP = 1.15  # a start is this many times as far out as the next higher point that stands out
_PATH = np.linspace(0, 1, 10)[:, None, None]  # from a start to a known summit
_STEPS = 12  # of a climb, at most
_STRIDES = 2.0 ** np.arange(-4, 2)[:, None]  # multiples of Newton's step
_DRAWS = 64  # that weigh a summit
_PURPOSE = 2**32 + 1


class Summit(NamedTuple):
    centre: Array  # in the unit cube
    widths: Array
    witnesses: Witnesses


def _value_at(integrand: Stencil, unit: Tree, shared: Tree, rows: Rows) -> Tree:
    return integrand(unit)


def _edges(current: Map) -> Array:
    return np.hstack([current.cubics[:, :, 0], np.ones((len(current.cubics), 1))])


def _narrowest_quarters(edges: Array) -> Array:
    """For each axis, the shortest stretch that holds a quarter of the points."""
    quarter = edges.shape[1] // 4
    return np.asarray(np.maximum((edges[:, quarter:] - edges[:, :-quarter]).min(axis=1), 1e-300))


def may_hide_peaks(integrand: OverBox, current: Map) -> bool:
    return not integrand.box.is_finite or np.prod(4 * _narrowest_quarters(_edges(current))) < _CONCENTRATED


def widened(current: Map, summits: list[Summit]) -> Map:
    """A map that shares its points equally between `current` and each summit."""
    levels, offsets, axes = np.linspace(0, 1, BINS + 1), np.linspace(-6, 6, 49), []
    shares = 1 / (1 + np.exp(-1.5 * offsets))
    for axis, edges in enumerate(_edges(current)):
        around = [summit.centre[axis] + summit.widths[axis] * offsets for summit in summits]
        knots = np.unique(np.clip(np.concatenate([edges, *around]), 0, 1))
        below = np.interp(knots, edges, np.linspace(0, 1, len(edges)))
        below += sum(np.interp(knots, places, shares) for places in around)
        axes.append(np.interp(levels, (below - below[0]) / (below[-1] - below[0]), knots))
    return Map.through(np.array(axes), current.low, current.high)


class Climber:
    """*Heights* are logs of the integrand's size, with each entry measured against its largest known."""

    def __init__(self, integrand: OverBox, adder: Adder, run: Replicates, allowance: int) -> None:
        assert run.records and run.map
        self.integrand, self.key, self.calls = integrand, adder.key, 0
        self._allowance, self._margins = min(allowance, _MOST_CALLS), integrand.margins()
        self._lanes = StencilLanes(_value_at, adder.stencil, threads=adder.threads, registers=1)
        # The highest of all its points may be a stray on the slope of a peak that it does not cover.
        typical = slice(None, None, len(run.records.cubes) // _TYPICAL | 1)
        logs = surveys.log_values(run, typical)
        self._tops = np.nan_to_num(logs.max(axis=0), neginf=0.0)
        self._known = [units(run, run.records.cubes[typical][self._heights(logs).argmax()])]
        self._scales = _narrowest_quarters(self._points(_edges(run.map)[:, 1:-1].T).T)

    def summits(self, first: Replicates) -> list[Summit]:
        """Those beside the one that the run covers, from the records of the `first` survey."""
        assert first.records
        heights = self._heights(surveys.log_values(first))
        places, heights = units(first, first.records.cubes[heights > -np.inf]), heights[heights > -np.inf]
        points, scales = self._points(places), self._scales
        cost = _STARTS * len(_PATH) + _STEPS * (2 * len(scales) + len(_STRIDES)) + 1 + _DRAWS
        found: list[Summit] = []
        with np.errstate(all="ignore"):
            while len(found) < _MOST_CLIMBS and self.calls + cost <= self._allowance:
                known = self._points(np.array(self._known))
                squares = np.array([np.square((points - point) / scales).sum(axis=1) for point in known])
                starts = _outstanding(np.sqrt(squares.min(axis=0)), heights)
                ends = np.array(self._known)[squares[:, starts].argmin(axis=0)]
                starts = starts[self._have_valleys(places[starts], ends)] if len(starts) else starts
                if not len(starts):
                    break
                centre, widths = self._climbed(places[starts[heights[starts].argmax()]])
                if (np.abs(self._known - centre) < 2 * widths).all(axis=1).any():
                    break
                self._known.append(centre)
                found.append(Summit(centre, widths, self._witnesses(centre, widths)))
        return found

    def _points(self, places: Array) -> Array:
        return np.asarray(self.integrand.box.point(places)[0])

    def _heights(self, logs: Array) -> Array:
        return np.asarray((logs - self._tops).max(axis=1))

    def _logs(self, places: Array) -> Array:
        """Shaped (point, entry). A value that is not finite counts as 0: runs refuse those that matter."""
        self.calls += len(places)
        values = np.reshape(self._lanes(np.clip(places, *self._margins)), (len(places), -1))
        logs = values if self.integrand.log else np.log(np.abs(values))
        return np.where(logs < np.inf, logs, -np.inf)

    def _heights_at(self, places: Array) -> Array:
        return self._heights(self._logs(places.reshape(-1, places.shape[-1]))).reshape(places.shape[:-1])

    def _have_valleys(self, starts: Array, ends: Array) -> Array:
        # Steps are shortest near the start, where an infinite axis is squeezed the most.
        path = self._heights_at(starts + _PATH**3 * (ends - starts))
        rims = np.minimum(np.maximum.accumulate(path), np.maximum.accumulate(path[::-1])[::-1])
        return np.asarray((path < rims - 1).any(axis=0))

    def _climbed(self, place: Array) -> tuple[Array, Array]:
        """A summit and its widths, by Newton's method along each axis, with a line search."""
        height, widths = self._heights_at(place[None])[0], np.minimum(place, 1 - place) / 64
        for _ in range(_STEPS):
            steps = np.minimum(widths, np.minimum(place, 1 - place) / 2)
            up, down = self._heights_at(place + np.array([np.diag(steps), -np.diag(steps)]))
            slopes, bends = (up - down) / 2, 2 * height - up - down
            is_cap = (bends > 1e-9) & (bends < np.inf)
            widths = np.minimum(np.where(is_cap, steps / np.sqrt(bends), widths), 0.25)
            newton = steps * np.where(is_cap, slopes / bends, 16 * np.sign(np.nan_to_num(slopes)))
            trials = np.clip(place + _STRIDES * newton, place / 4, 1 - (1 - place) / 4)
            heights = self._heights_at(trials)
            gain = heights.max() - height
            if gain > 0:
                place, height = trials[heights.argmax()], heights.max()
            if not gain > 0.05:
                break
        return place, widths

    def _witnesses(self, centre: Array, widths: Array) -> Witnesses:
        """Normal draws around a summit, weighted to estimate its mass."""
        generator = np.random.default_rng(seed(self.key, _PURPOSE, np.arange(len(self._known)))[-1].view("u8"))
        normals = generator.standard_normal((_DRAWS, len(centre)))
        places = centre + widths * normals
        weights = (0.5 * (normals**2 + np.log(2 * np.pi)) + np.log(widths)).sum(axis=1) - np.log(_DRAWS)
        inside = np.clip(places, *self._margins)
        # Draws beyond a bound weigh nothing, and the function is not called against it on their account.
        is_inside = (inside == places).all(axis=1, keepdims=True)
        places = np.where(is_inside, places, centre)
        logs = np.where(is_inside, self._logs(places), -np.inf)
        return Witnesses(places, logs, weights, np.full(_DRAWS, _PURPOSE))


def _outstanding(distances: Array, heights: Array) -> Array:
    """Points higher than all farther ones, and than those nearer by the widest margins."""
    order = np.argsort(-distances)
    ranks = np.flatnonzero(heights[order] >= np.maximum.accumulate(heights[order]))
    reaches = np.maximum(np.append(distances[order[ranks]], 0), 4)  # nearer lies the known peak itself
    gaps = reaches[:-1] / reaches[1:]
    widest = np.argsort(-gaps)
    return np.asarray(order[ranks[widest[gaps[widest] > _GAP][:_STARTS]]])
