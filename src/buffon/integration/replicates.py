"""Independent replicates of one design under one fixed map, which grow by doubling.

The points that a *stage* adds are cut into segments, one to a lane, whose number depends on the stage alone.
So the result depends neither on threads nor on how the stage is cut into calls. The first stage is also
recorded, to learn from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.graph import Array
from buffon.compiler.program import Rows
from buffon.compiler.tracing import Cell
from buffon.compiler.trees import Tree, map_leaves
from buffon.compiler.values import Value
from buffon.diagnostics.replicates import PEAKS, ReplicateCheck, check_replicates, largest_jump
from buffon.integration.adaptive_map import Map
from buffon.integration.designs import Design
from buffon.integration.integrand import Integrand, exponential
from buffon.random.looping import range_loop
from buffon.runtime.settings import Settings
from buffon.runtime.stencil import Stencil, StencilLanes

# Stopping favours an error that is small by chance, so one doubling is not believed to cut it below this
# share. By whether there is no map: errors fall more slowly under one.
_FALL = {True: 0.45, False: 0.6}
# In counted operations, which take about a nanosecond each.
_WORTH_A_THREAD = 2**20
_BRIEF_CALL = 2**24


class Sums(NamedTuple):
    """Of the deviations from a typical value, so that an offset costs no accuracy."""

    totals: Value
    sizes: Value  # the sum of their absolute values
    peaks: Value  # the largest of those


class Records(NamedTuple):
    cubes: Array  # points before the map
    values: Array  # the integrand's, which may be logs
    weights: Value


class Stage(NamedTuple):
    """The points that are being added. Arrays have lanes along axis 0."""

    words: Array
    firsts: Array
    sums: Sums
    length: int  # of a segment
    done: int = 0


class Replicates(NamedTuple):
    design: Design
    map: Map | None
    purpose: int  # which selects their streams
    number: int
    size: int = 0  # finished points in each
    stage: Stage | None = None
    words: Array | None = None  # of the last stage's lanes
    records: Records | None = None
    shift: Value = 0.0
    level: Value = None  # for an integrand that gives logs: what is taken from those
    sums: Sums | None = None  # `totals` by replicate, `sizes` over all, and the largest `peaks` of any lanes
    magnitude: Value = 0.0  # about the integral of the absolute value, which no map changes
    jump: Value = 0.0
    ends: Sequence[tuple[Array, float]] = ()  # from `Map.singular_ends`
    checks: tuple[ReplicateCheck, ...] = ()  # after each stage

    @property
    def points(self) -> int:
        return self.number * self.size

    @property
    def bins(self) -> int:
        return 0 if self.map is None else self.map.bins


class _Shared(NamedTuple):
    design: Design
    map: Map | None
    shift: Value
    level: Value
    start: int
    stop: int
    bits: int
    recording: bool


def _add(integrand: Stencil, lane: Tree, shared: _Shared, rows: Rows) -> Tree:
    words, first, sums = lane[0], lane[1], Cell(lane[2])
    walk, words_after = shared.design.walk(words, first, shared.start, shared.bits)

    def add_point(made: Value) -> None:
        cube, weight = walk(made)
        unit = cube
        if shared.map is not None:
            unit, slopes = shared.map.apply(cube)
            weight = np.prod(slopes) * (1.0 if weight is None else weight)
        value = integrand(unit)
        record = Records(cube, value, 1.0 if weight is None else weight)
        branch(shared.recording, lambda: rows.write(made, record), lambda: None)
        value = value if shared.level is None else exponential(value, shared.level)
        deviation = (value if weight is None else value * weight) - shared.shift
        size, (totals, sizes, peaks) = np.abs(deviation), sums.value
        sums.set(Sums(totals + deviation, sizes + size, np.where(size > peaks, size, peaks)))

    range_loop(shared.start, shared.stop, add_point)
    return words_after(), sums.value


class Adder:
    """Adds points to replicates."""

    def __init__(self, integrand: Integrand, key: Array, settings: Settings, *, stops: bool) -> None:
        """`stops` says whether the errors will decide when to stop."""
        self.stops = stops
        self.integrand, self.key, self.threads = integrand, key, settings.threads
        self.stencil = Stencil(integrand.at, np.zeros(integrand.dimension))
        self._lanes: dict[int, StencilLanes] = {}  # by the bins of the map
        # Lanes are the batch of a function that runs in Python, and each then keeps its scramble in memory.
        batch = int(np.clip(2**16 // integrand.dimension, 128, 4096 if settings.vectorized else 1024))
        lanes = 256 if integrand.compiled else batch
        self._most_lanes = max(min(lanes, 2**22 // max(integrand.example.size, 1)), 64)

    @property
    def _work(self) -> float:
        """For one point."""
        return self.stencil.work + 4 * (self.integrand.dimension + self.integrand.example.size)

    @property
    def brief_steps(self) -> int:
        """How many steps all lanes can surely take in a moment."""
        return max(int(_BRIEF_CALL / (self._work * self._most_lanes)), 1)

    def doubled(self, run: Replicates, first_size: int = 0) -> Replicates:
        """`run` with a stage that doubles it, or that gives each of its replicates `first_size` points."""
        added, example = run.size or first_size, self.integrand.example
        segments = min(added, 1 << (self._most_lanes // run.number).bit_length() - 1)
        lanes, length = run.number * segments, added // segments
        zeros = np.zeros((lanes, *example.shape))
        words = run.design.words(self.key, run.purpose, run.number, segments, run.size, run.words)
        stage = Stage(words, run.size + np.arange(lanes) % segments * length, Sums(zeros, zeros, zeros), length)
        if run.size:
            return run._replace(stage=stage)
        level = example if self.integrand.log else None
        return run._replace(stage=stage, records=self._blank(lanes, length), shift=example, level=level)

    def _blank(self, *shape: int) -> Records:
        entries = self.integrand.example.shape
        return Records(np.empty((*shape, self.integrand.dimension)), np.empty(shape + entries), np.empty(shape))

    def advance(self, run: Replicates, steps: int) -> Replicates:
        assert run.stage
        stage, recording = run.stage, not run.size
        words, sums = self._call(run, stage, steps, run.records if recording else None)
        if not np.isfinite(sums.totals).all():
            self._refuse(run, stage, steps, sums)
        stage = Stage(words, stage.firsts, sums, stage.length, stage.done + steps)
        if stage.done < stage.length:
            return run._replace(stage=stage)
        return self._finished(*(self._centred(run, stage) if recording else (run, stage)))

    def _call(self, run: Replicates, stage: Stage, steps: int, records: Records | None) -> Tree:
        bins = run.bins
        if bins not in self._lanes:
            self._lanes[bins] = StencilLanes(_add, self.stencil, threads=self.threads, registers=2)
        self._lanes[bins].is_brief = self._work * steps * len(stage.firsts) < _WORTH_A_THREAD
        bits = (int(stage.firsts.max()) + stage.length - 1).bit_length()
        clock = stage.done, stage.done + steps, bits, records is not None
        shared = _Shared(run.design, run.map, run.shift, run.level, *clock)
        return self._lanes[bins](stage[:3], shared, records or self._blank(len(stage.firsts), 1))

    def _refuse(self, run: Replicates, stage: Stage, steps: int, sums: Sums) -> None:
        """Finding out where a value was not finite is left until now, to keep the loop short."""
        lane = int(np.argmin(np.isfinite(sums.totals).reshape(len(sums.totals), -1).all(axis=1)))
        alone = Stage._make([*map_leaves(lambda array: array[lane : lane + 1], stage[:3]), *stage[3:]])
        records = self._blank(1, stage.done + steps)
        self._call(run, alone, steps, records)
        values = records.values[0, stage.done :].reshape(steps, -1)
        sizes = np.nan_to_num(values if self.integrand.log else np.abs(values), nan=np.inf, posinf=np.inf)
        row = stage.done + int(sizes.max(axis=1).argmax())
        self.integrand.refuse(records.values[0, row], self.integrand.point(units(run, records.cubes[0, row])))

    def _centred(self, run: Replicates, stage: Stage) -> tuple[Replicates, Stage]:
        """Choose the level and the shift from the first stage's records, and work out its sums again."""
        records = map_leaves(lambda array: array.reshape(-1, *array.shape[2:]), run.records)
        run = run._replace(records=records, level=self.integrand.level_for(records.values))
        values = weighted_values(run)
        typical = values[:: max(len(values) // 64, 1) | 1]
        shift = np.sort(typical, axis=0)[len(typical) // 2]
        deviations = (values - shift).reshape(len(stage.firsts), -1, *shift.shape)
        sizes = np.abs(deviations)
        sums = Sums(deviations.sum(axis=1), sizes.sum(axis=1), sizes.max(axis=1))
        jump = largest_jump(records.cubes[:, 0], values) if self.integrand.dimension == 1 else 0.0
        ends = run.map.singular_ends(records.cubes, values) if run.map else ()
        run = run._replace(shift=shift, magnitude=np.abs(values).mean(axis=0), jump=jump, ends=ends)
        return run, stage._replace(sums=sums)

    def _finished(self, run: Replicates, stage: Stage) -> Replicates:
        totals, sizes, peaks = stage.sums
        totals, sizes = totals.reshape(run.number, -1, *totals.shape[1:]).sum(axis=1), sizes.sum(axis=0)
        if run.sums:
            totals, sizes = totals + run.sums.totals, sizes + run.sums.sizes
            peaks = np.concatenate([peaks, run.sums.peaks])
        sums = Sums(totals, sizes, np.sort(peaks, axis=0)[-PEAKS:])
        size = run.size + len(stage.firsts) // run.number * stage.length
        constant = self.integrand.constant & (run.map is None)
        # What lies nearer to a singular end than the nearest point is mostly missed.
        missed = sum(mass * (run.bins / (run.number * size)) ** (1 - power) for mass, power in run.ends)
        earlier = run.checks[-1].scatter * _FALL[run.map is None] if run.checks and self.stops else 0.0
        check = check_replicates(size, run.shift, *sums, run.jump, np.maximum(2 * missed, earlier), constant)
        return run._replace(size=size, stage=None, words=stage.words, sums=sums, checks=(*run.checks, check))


def units(run: Replicates, cubes: Array) -> Array:
    return cubes if run.map is None else np.asarray(run.map.apply(cubes)[0])


def weighted_values(run: Replicates) -> Array:
    """The recorded terms of the mean, along axis 0."""
    assert run.records
    values = run.records.values if run.level is None else exponential(run.records.values, run.level)
    return np.asarray((values.T * run.records.weights).T)
