"""Runs a program for many lanes at once, on threads, serving its calls into Python in batches."""

import ctypes
import functools
import itertools
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.backend.machine import register_width
from buffon.compiler.backend.ports import FIRST_ARRAY, POOL, WAITING
from buffon.compiler.graph import BOOL, INT, Array, Node, Port
from buffon.compiler.program import Program, Rows, Site, Variant
from buffon.compiler.trees import Tree, children, leaves, map_leaves, rebuild

_WAITING_WIDTH = 4  # of programs that call Python: it decides their batches, so it must not vary
_CACHE_BYTES = 2**17  # wider vectors hide latency, but only while their arrays stay in cache
_REMEMBERED_LANES = 2**14


def without_numpy_warnings() -> np.errstate:
    """For calls in Python: NaN and infinities are data to the algorithms, as they are in compiled code."""
    quiet: Any = {kind: "ignore" for kind, mode in np.geterr().items() if mode == "warn"}
    return np.errstate(**quiet)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Lanes:
    """`function(state, shared, rows)` for one lane, compiled for all; see `Program` for the arguments.

    It is traced at the first call, and later calls must keep the shapes of one lane. Results depend neither
    on `threads` nor on the vector width. `registers` is how many vector registers a value may span: more of
    them keep the processor busy through a chain of dependent steps, and take longer to compile.
    """

    def __init__(self, function: Callable[[Tree, Tree, Rows], Tree], *, threads: int = 1, registers: int = 1) -> None:
        self.function, self.threads, self.registers = function, threads, registers
        self.program: Program | None = None
        self.is_brief = False  # whether the next call is known to take less time than threads take to start
        self.swaps: dict[Any, Any] = {}  # data, ports and sites that stand in for the program's own

    def _traced(self, state: Tree, shared: Tree, rows: Tree) -> Program:
        return Program(self.function, state, shared, rows)

    def __call__(self, state: Tree, shared: Tree = None, rows: Tree = None) -> Tree:
        """The results, with lanes along axis 0. `state` is left as it was."""
        program = self.program = self.program or self._traced(state, shared, rows)
        count = len(next(leaves((state, rows))))
        variants: list[Callable[[], Variant]] = [lambda: program.fast, program.with_evidence]
        for variant in variants:
            launch = _Launch(variant(), count, self._width(program, count), program.suspends)
            launch.outside = list(map(self.swaps.get, launch.outside, launch.outside))
            _for_ports(launch.give, (program.state, program.shared), (state, shared))
            _for_ports(launch.bind, program.rows, rows)
            if launch.run(1 if self.is_brief else self.threads):
                return map_leaves(launch.collect, program.results)
            if program.suspends:
                break
        site, lanes = launch.stopped()[-1]
        site.handler(map_leaves(lambda port: launch.collect(port)[lanes[:1]], site.inputs))
        raise AssertionError("the handler of a halt must raise")

    def _width(self, program: Program, count: int) -> int:
        if program.suspends:
            return _WAITING_WIDTH
        width = min(register_width() * self.registers, 16)
        while width > register_width() and width * program.fast.largest * 8 > _CACHE_BYTES:
            width //= 2
        while width > (register_width() if self.threads == 1 else 2) and width * self.threads > count:
            width //= 2
        return width


def _for_ports(action: Callable[[Port, Any], None], ports: Tree, values: Tree) -> None:
    """`map_leaves` without a result, which would cost a small call more than its native code does."""
    if type(ports) is Port:
        action(ports, values)
    elif ports is not None:
        for key in ports if type(ports) is dict else range(len(ports)):
            _for_ports(action, ports[key], values[key])


def stored_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """In a program's memory, truth values are 64-bit masks."""
    return INT if dtype == BOOL else dtype


def empty_rows(example: Tree, count: int) -> Tree:
    """Arrays that a program can fill with `count` rows for each lane of `example`."""
    return map_leaves(lambda a: np.empty((len(a), count, *a.shape[1:]), stored_dtype(a.dtype)), example)


def from_rows(rows: Tree, example: Tree) -> Tree:
    return map_leaves(lambda filled, a: filled != 0 if a.dtype == BOOL else filled, rows, example)


def _encode(value: Any, dtype: np.dtype[Any]) -> Array:
    value = np.asarray(value, dtype, order="C")
    return np.asarray(-value.astype(INT) if dtype == BOOL else value)


def _address(array: Array) -> int:
    flags = array.flags
    if flags.writeable and flags.c_contiguous and array.size:  # several times quicker, where it is allowed
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data


class _Launch:
    """One call of a program: its arrays, and the table of their addresses."""

    def __init__(self, variant: Variant, count: int, width: int, suspends: bool) -> None:
        self.code, self.outside, self.count, self.suspends = (
            variant.machine_code(width),
            variant.outside,
            count,
            suspends,
        )
        self.arrays: dict[Any, Array] = {}
        self.pool, self.waiting = np.zeros(len(self.outside)), np.zeros(count, np.int64)

    def give(self, port: Port, value: Any) -> None:
        self.bind(port, _encode(value, port.dtype))

    def bind(self, port: Port, array: Array) -> None:
        fits = array.shape[array.ndim - len(port.shape) :] == port.shape and array.dtype == stored_dtype(port.dtype)
        if not fits or not (port.shared or (len(array) == self.count and array[:1].flags.c_contiguous)):
            raise AssertionError(f"an array of {array.dtype} {array.shape} does not fit {port}")
        self.arrays[port] = array

    def collect(self, port: Port) -> Array:
        array = self.arrays[port]
        return array != 0 if port.dtype == BOOL else array

    def _fill_table(self) -> None:
        rows = [(0, 0)] * (FIRST_ARRAY + len(self.outside))
        rows[POOL], rows[WAITING] = (_address(self.pool), 0), (_address(self.waiting), 1)
        for number, thing in enumerate(self.outside):
            if isinstance(thing, Node) and not thing.shape:
                self.pool[number] = thing.attr
            elif not isinstance(thing, Site):
                if isinstance(thing, Node):
                    self.arrays[thing] = _encode(thing.attr, thing.dtype)
                elif thing not in self.arrays:
                    self.arrays[thing] = np.zeros((self.count, *thing.shape), stored_dtype(thing.dtype))
                array = self.arrays[thing]
                rows[FIRST_ARRAY + number] = _address(array), array.strides[0] // 8 if array.ndim else 0
        self.table = np.fromiter(itertools.chain.from_iterable(rows), np.int64)

    def run(self, threads: int) -> bool:
        """Whether every lane reached its end."""
        self._fill_table()
        groups = -(-self.count // self.code.width)
        if not self.suspends:
            return self._run_on_threads(min(threads, groups))
        frames, counter = _frames(groups, self.code.frame_bytes), np.zeros(1, np.int64)
        args = self.table.ctypes.data, frames.ctypes.data, frames.strides[0], counter.ctypes.data, self.count
        server = functools.cache(self._server)

        # The loop turns once for as few as 16 calls, and with few lanes the same ones wait again and again.
        @functools.lru_cache(_REMEMBERED_LANES // max(self.count, 1))
        def duties(_: bytes) -> list[tuple[Callable[[Array], None], Array]]:
            return [(server(site), lanes) for site, lanes in self.stopped()]

        with without_numpy_warnings():
            while not self.code.run(*args):
                due = duties(self.waiting.tobytes())
                if not due:
                    return True
                for serve, lanes in due:
                    serve(lanes)
                self.waiting.fill(0)
                counter[0] = 0
        return False

    def _run_on_threads(self, threads: int) -> bool:
        frames, counter, halts = _frames(threads, self.code.frame_bytes), np.zeros(1, np.int64), []

        def work(frame: Array) -> None:
            halts.append(self.code.run(_address(self.table), _address(frame), 0, _address(counter), self.count))

        # Threads that live for one call survive a fork, and cost little beside calls of 0.1 s.
        helpers = [threading.Thread(target=work, args=(frame,)) for frame in frames[1:]]
        try:
            for helper in helpers:
                helper.start()
            work(frames[0])
        finally:
            for helper in filter(threading.Thread.is_alive, helpers):
                helper.join()
        return not any(halts)

    def stopped(self) -> list[tuple[Site, Array]]:
        """Each site where lanes have stopped, with those lanes. A halt comes last."""
        numbers = set(self.waiting.tolist()) - {0}
        found = [(self.outside[number - 1], (self.waiting == number).nonzero()[0]) for number in numbers]
        return sorted(found, key=lambda pair: (pair[0].outputs is None, -pair[1][0]))

    def _server(self, site: Site) -> Callable[[Array], None]:
        """What serves the lanes at a site, with its trees of ports walked beforehand."""
        gather, scatter, handler = self._gatherer(site.inputs), self._scatterer(site.outputs), site.handler
        return lambda lanes: scatter(lanes, handler(gather(lanes)))

    def _gatherer(self, ports: Tree) -> Callable[[Array], Tree]:
        if isinstance(ports, Port):
            take = self.arrays[ports].take
            return (lambda lanes: take(lanes, 0) != 0) if ports.dtype == BOOL else lambda lanes: take(lanes, 0)
        if ports is None:
            return lambda lanes: None
        parts = [self._gatherer(part) for part in children(ports) or ()]
        if isinstance(ports, dict):
            named = list(zip(ports, parts))
            return lambda lanes: {key: part(lanes) for key, part in named}
        if type(ports) is tuple and len(parts) == 1:
            return lambda lanes, part=parts[0]: (part(lanes),)  # type: ignore[misc]
        build = tuple if type(ports) is tuple else functools.partial(rebuild, ports)
        return lambda lanes: build([part(lanes) for part in parts])

    def _scatterer(self, ports: Tree) -> Callable[[Array, Tree], None]:
        if isinstance(ports, Port) and ports in self.arrays:
            put = self.arrays[ports].__setitem__
            return (lambda lanes, values: put(lanes, _encode(values, BOOL))) if ports.dtype == BOOL else put
        keys = ports if isinstance(ports, dict) else range(len(children(ports) or ()))
        parts = [(key, self._scatterer(ports[key])) for key in keys]

        def scatter(lanes: Array, values: Tree) -> None:
            for key, part in parts:
                part(lanes, values[key])

        return scatter


def _frames(count: int, size: int) -> Array:
    """Zeroed scratch memory, with each frame on cache lines of its own."""
    memory = np.zeros(count * (size + 64) + 64, np.uint8)
    start = -_address(memory) % 64
    return memory[start : start + count * (size + 64)].reshape(count, size + 64)
