"""Where compiled code meets its caller: data, loads and stores, halts and suspensions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from buffon.compiler.backend.assembler import Code, Vec, call
from buffon.compiler.backend.placing import Offer, Placing
from buffon.compiler.backend.schedule import Schedule
from buffon.compiler.backend.storage import Buffer, Frame
from buffon.compiler.graph import Node, Port

POOL = 0  # the table's row for scalar constants: thing `k` of the listing is word `k`
WAITING = 1  # its row for the number of the site at which each lane stopped
FIRST_ARRAY = 2  # thing `k` of the listing has row `FIRST_ARRAY + k`


class Ports(Placing):
    def __init__(self, code: Code, schedule: Schedule, frame: Frame, outside: list[Any]) -> None:
        super().__init__(code, schedule, frame)
        self.numbers = {thing: number for number, thing in enumerate(outside)}
        self.resumes: list[str] = []
        self.loops = 0
        self.halted = frame.allocate(1, "i", True, addressable=True)
        self.starts: dict[int, tuple[str, Buffer]] = {}
        self._locate_lanes(WAITING)
        pool = self._table(POOL)
        for thing, number in self.numbers.items():
            if isinstance(thing, Port) and not thing.shared:
                self._locate_lanes(FIRST_ARRAY + number)
            elif isinstance(thing, Node):
                scalar = f"getelementptr i64, ptr {pool}, i64 {number}"
                pointer = self._table(FIRST_ARRAY + number) if thing.shape else code.do(scalar, at_entry=True)
                self.stored[thing] = Buffer(code, pointer, thing.size, thing.dtype.kind, False, fixed=True)

    def _narrowed(self, flags: Vec) -> Vec:
        mask = self.mask if flags.wide else None
        return flags if mask is None else mask & flags

    def _table(self, row: int, column: int = 0) -> str:
        entry = self.code.do(f"getelementptr i64, ptr %table, i64 {2 * row + column}", at_entry=True)
        return self.code.do(f"load {'i64' if column else 'ptr'}, ptr {entry}, !invariant.load !0", at_entry=True)

    def _load(self, node: Node, offer: Offer) -> None:
        port: Port = node.attr
        row = FIRST_ARRAY + self.numbers[port]
        if port.shared:
            self.stored[node] = Buffer(self.code, self._table(row), node.size, node.dtype.kind, False, fixed=True)
        else:
            self.stored[node] = target = self.buffer_for(node, addressable=True)
            self._transfer(target, row, outward=False)

    def _store(self, node: Node, offer: Offer) -> None:
        record, value = node.args
        staged = self.copy(value, self.buffer_for(value, addressable=True))
        self._transfer(staged, FIRST_ARRAY + self.numbers[node.attr], outward=True, record=self.element(record))
        self.frame.release(staged)

    def _locate_lanes(self, row: int) -> None:
        """On entry, work out where each lane's part of one of the caller's arrays starts."""
        code = self.code
        starts = self.frame.allocate(1, "i", True, addressable=True)
        with code.on_entry():
            lanes = call(
                "smin", Vec(code, "%first", "i", False) + code.lane_numbers(), Vec(code, "%lanes", "i", False) - 1
            )
            starts.set(None, lanes * Vec(code, self._table(row, 1), "i", False))
        self.starts[row] = self._table(row), starts

    def _transfer(self, buffer: Buffer, row: int, *, outward: bool, record: Vec | None = None) -> None:
        """Move each active lane's elements between a buffer and that lane's rows of the caller's array."""
        code, zero = self.code, self.code.constant(0, "i")
        (base, starts), shift = self.starts[row], (record or zero) * buffer.size
        masks, shifted = (self.frame.allocate(1, "i", True, addressable=True) for _ in range(2))
        if self.mask:
            masks.set(None, self.mask)
        if shift.wide:
            shifted.set(None, starts.get() + shift)
        base, starts = (base, shifted) if shift.wide else (code.offset(base, shift), starts)
        hot = self.loops > 0 and not self.frame.suspends
        for lane in code.count(code.width, unroll=hot and self.active is None and buffer.size == 1):
            start = code.offset(base, code.load(starts.lane(zero, lane), "i", False))
            with self._if_active(masks, lane):
                for k in code.count(buffer.size, unroll=hot and buffer.size <= self.schedule.small):
                    ends = buffer.lane(k, lane), code.offset(start, k)
                    code.store(ends[outward], code.load(ends[not outward], buffer.kind, False))
        self.frame.release(masks)
        self.frame.release(shifted)

    @contextmanager
    def _if_active(self, masks: Buffer, lane: Vec) -> Iterator[None]:
        if self.active is None:
            yield
        else:
            with self.code.when(self.code.load(masks.lane(self.code.constant(0, "i"), lane), "b", False)):
                yield

    def _site(self, node: Node) -> Vec:
        return self.code.constant(self.numbers[node.attr] + 1, "i")

    def _halt(self, node: Node, offer: Offer) -> None:
        test = self.element(node.args[0])
        with self.code.when(self._narrowed(test), rare=True):
            self.halted.set(None, self._narrowed(test.widened()).view("i") & self._site(node))
            self.code.lines += ["br label %halt", f"{self.code.label()}:"]

    def _suspend(self, node: Node, offer: Offer) -> None:
        code = self.code
        self.halted.set(None, self._site(node))
        self._transfer(self.halted, WAITING, outward=True)
        self.resumes.append(code.label())
        code.lines += [f"store i64 {len(self.resumes)}, ptr %frame", "ret i1 false", f"{self.resumes[-1]}:"]
        code.forget()
