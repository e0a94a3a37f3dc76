"""Lowers a graph to LLVM IR in which each vector lane runs its own copy of the graph.

Lanes run in groups of one vector. A group that is not full repeats its last lane, so the outermost code needs
no mask. `cond` and `loop` narrow the mask, and are skipped when it is empty. A write into an array that other
lanes may still need is masked, which is what makes updates in place safe inside both.

The entry point is `run(table, frames, frame_step, next_group, lanes)`. Threads call it together and take groups
from the counter. `table` holds an address and a step between lanes for each array; see `POOL` and `WAITING`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from buffon.compiler.backend.assembler import Code, Module, Vec, call
from buffon.compiler.backend.rows import Rows, extent, members, row_axis
from buffon.compiler.backend.schedule import Schedule
from buffon.compiler.backend.storage import Buffer, Frame, Storage, Target
from buffon.compiler.backend.sweeps import Sweeps
from buffon.compiler.graph import Node, Port, Region

POOL = 0  # the table's row for scalar constants: thing `k` of the listing is word `k`
WAITING = 1  # its row for the number of the site at which each lane stopped
FIRST_ARRAY = 2  # thing `k` of the listing has row `FIRST_ARRAY + k`

_RUN = """
define i64 @run(ptr %table, ptr %frames, i64 %step, ptr %next, i64 %lanes) nounwind {{
  br label %take
take:
  %group = atomicrmw add ptr %next, i64 1 monotonic
  %first = mul i64 %group, {width}
  %more = icmp slt i64 %first, %lanes
  br i1 %more, label %work, label %done
work:
  %offset = mul i64 %group, %step
  %frame = getelementptr i8, ptr %frames, i64 %offset
  %halted = call i1 @group(ptr %table, ptr %frame, i64 %first, i64 %lanes)
  br i1 %halted, label %halt, label %take
halt:
  ret i64 1
done:
  ret i64 0
}}
"""


def lower(graph: Region, outside: list[Any], width: int, registers: int) -> tuple[str, int]:
    """The IR, and the bytes of frame that a group needs. `outside` comes from `graph.listing`."""
    module = Module(width, registers)
    code = Code(module, "group", "internal i1 @group(ptr %table, ptr noalias %frame, i64 %first, i64 %lanes)")
    schedule = Schedule(graph)
    frame = Frame(code, schedule.small, suspends=any(node.op == "suspend" for node in graph.walk()))
    _Lowering(code, schedule, frame, outside).function(graph)
    return module.text() + _RUN.format(width=width), frame.bytes


@dataclass(frozen=True)
class _Offer:
    """The memory that a node may use for its values."""

    spare: set[Node]  # arrays that nothing reads after the node
    owned: set[Node]  # those that no other lane needs either
    targets: dict[
        Node, Target
    ]  # for values that are results of the region, where nothing else is still needed


def _writes(node: Node, value: Node) -> bool:
    return node.op == "put" and node.args[0] is value


def _of_arrays(values: list[Node], targets: list[Target]) -> dict[Node, Target]:
    return {value: target for value, target in zip(values, targets) if value.shape}


class _Lowering(Sweeps):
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

    def function(self, graph: Region) -> None:
        code = self.code
        code.resumable = self.frame.suspends
        self.region(graph, set(), {})
        code.lines += ["store i64 -1, ptr %frame", "br label %finished", "finished:", "ret i1 false", "halt:"]
        code.forget()
        self.active = None
        self._transfer(self.halted, WAITING, outward=True)
        code.lines.append("ret i1 true")
        if self.frame.suspends:
            cases = " ".join(f"i64 {k}, label %{label}" for k, label in enumerate(["start", *self.resumes]))
            code.dispatch = (
                f"switch i64 {code.do('load i64, ptr %frame', at_entry=True)}, label %finished [{cases}]"
            )

    def region(self, region: Region, borrowed: set[Node], targets: dict[Node, Target]) -> set[Node]:
        """Lower the nodes. `borrowed` values may be overwritten in active lanes, but their memory stays."""
        steps, dying = self.schedule.steps[region], self.schedule.dying
        read = {
            *region.results,
            *(value for step in steps for node in members(step) for value in dying[node]),
        }
        owned, borrowed = set[Node](), borrowed & read
        lent = {*(self.stored.get(value) for value in borrowed), *(t.buffer for t in targets.values())}
        for step in steps:
            places: dict[Node, Target] = {}
            dead: list[Storage] = []
            unsafe = self._read_out_of_turn(step) if isinstance(step, Rows) else set()
            for node in members(step):
                made = node.outputs or (node,)
                spare = {
                    value for value in dying[node] if value.shape and (value in owned or value in borrowed)
                }
                borrowed -= spare
                ready = {value: targets[value] for value in made if value in targets}
                busy = {self.stored.get(value) for value in borrowed} if ready else ()
                offer = _Offer(spare, spare & owned, {v: t for v, t in ready.items() if t.buffer not in busy})
                if not isinstance(step, Rows):
                    getattr(self, "_" + node.op, self._number)(node, offer)
                elif node in step.kept:
                    places[node] = self._place(node, offer, unsafe)
                    self.stored[node] = places[node].buffer
                heirs = {self.stored[value]: value for value in made if value in self.stored}
                dead += [self.stored[v] for v in dying[node] if v in owned and self.stored[v] not in heirs]
                for storage, heir in heirs.items():
                    (borrowed if storage in lent else owned).add(heir)
            if isinstance(step, Rows):
                self.sweep(step, places)
            for storage in dead:
                self.frame.release(storage)
        return owned

    def _number(self, node: Node, offer: _Offer) -> None:
        self.stored[node] = self.frame.hold(self.compute(node, (), {}))

    def _read_out_of_turn(self, rows: Rows) -> set[Storage | None]:
        """The memory of which a member reads other elements than the one that it is working on."""
        unsafe: set[Node] = set()
        for node in rows.members:
            inner = node.args[node.op == "put" :]
            unsafe |= self.schedule.gathered(node)
            for value in set().union(*map(self.schedule.leaves, inner)):
                if (
                    value.shape != extent(node)
                    or row_axis(node)
                    or any(_writes(m, value) for m in rows.members)
                ):
                    unsafe.add(value)
        return {self.stored.get(value) for value in unsafe}

    def _place(self, node: Node, offer: _Offer, unsafe: set[Storage | None]) -> Target:
        """An array goes straight to its target, or over an operand, unless that is still being read."""
        if node.op == "put":
            return self._base(
                node, offer.spare if self.stored.get(node.args[0]) not in unsafe else set(), offer
            )
        if node.op == "reduce":
            return Target(self.buffer_for(node), False)
        dying = (self._reusable(value, node, offer.owned) for value in self.schedule.dying[node])
        choices = [*offer.targets.values(), *(Target(buffer, False) for buffer in dying if buffer)]
        usable = (
            choice for choice in choices if self._fits(choice.buffer, node) and choice.buffer not in unsafe
        )
        return next(usable, None) or Target(self.buffer_for(node), False)

    def _base(self, node: Node, spare: set[Node], offer: _Offer) -> Target:
        base = node.args[0]
        reused = self._reusable(base, node, spare)
        if reused is None:
            return Target(self.copy(base, self.buffer_for(node)), False)
        return Target(reused, base not in offer.owned)

    def _fits(self, buffer: Buffer, value: Node) -> bool:
        form = value.size, value.dtype.kind, value in self.schedule.varying
        return (buffer.size, buffer.kind, buffer.wide) == form and not buffer.fixed

    def _reusable(self, value: Node, heir: Node, spare: set[Node]) -> Buffer | None:
        """The buffer of `value`, if `heir` can take it over."""
        storage = self.stored.get(value)
        return (
            storage if value in spare and isinstance(storage, Buffer) and self._fits(storage, heir) else None
        )

    def _put(self, node: Node, offer: _Offer) -> None:
        target = self._base(node, offer.spare, offer)
        self.put(node, target)
        self.stored[node] = target.buffer

    def _narrowed(self, flags: Vec) -> Vec:
        mask = self.mask if flags.wide else None
        return flags if mask is None else mask & flags

    @contextmanager
    def _under(self, flags: Storage, wide: bool) -> Iterator[None]:
        outer = self.active
        self.active = flags if wide else outer
        yield
        self.active = outer

    def _cond(self, node: Node, offer: _Offer) -> None:
        test, varying = node.args[0], self.schedule.varying
        diverges = test in varying
        spare = {value for value in offer.spare if value in varying or not diverges}
        inherited = self._inherited(node, spare, offer)
        buffers = [inherited.get(output) or self.buffer_for(output) for output in node.outputs]
        for second_arm, arm in enumerate(node.regions):
            if not arm.nodes and all(self.stored.get(r) is b for r, b in zip(arm.results, buffers)):
                continue
            shared = (output in inherited or bool(diverges and second_arm) for output in node.outputs)
            flags = self.frame.hold(self._narrowed(~self.element(test) if second_arm else self.element(test)))
            with self.code.when(flags.get()), self._under(flags, diverges):
                targets = list(map(Target, buffers, shared))
                self._assign(arm.results, targets, self.region(arm, spare, _of_arrays(arm.results, targets)))
        self.stored.update(zip(node.outputs, buffers))

    def _inherited(self, node: Node, spare: set[Node], offer: _Offer) -> dict[Node, Buffer]:
        """An array that an arm hands back, changed in place or not, stays where it is."""
        inherited: dict[Node, Buffer] = {}
        for k, output in enumerate(node.outputs):
            origins = [self._origin(arm, arm.results[k], spare) for arm in node.regions]
            choices = [self._reusable(origin, output, spare) for origin in origins]
            if output in offer.targets:
                target = offer.targets[output].buffer
                free = all(self.stored[value] is not target for value in offer.spare - spare)
                choices.insert(
                    0 if target in choices else 2, target if free and self._fits(target, output) else None
                )
            kept = next((buffer for buffer in choices if buffer and buffer not in inherited.values()), None)
            if kept:
                inherited[output] = kept
        return inherited

    def _origin(self, region: Region, value: Node, spare: set[Node]) -> Node:
        """The outer array that `value` is an updated copy of, or else `value`."""
        makers = {output: (node, k) for node in region.nodes for k, output in enumerate(node.outputs)}
        local = set(region.nodes)
        while value.shape and value not in spare:
            if value.op == "put" and value in local:
                value = value.args[0]
            elif value in makers and makers[value][0].op == "loop":
                value = makers[value][0].args[makers[value][1] + 1]
            elif value in makers:
                node, k = makers[value]
                origins = [self._origin(arm, arm.results[k], spare) for arm in node.regions]
                return origins[origins[0] not in spare]
            else:
                break
        return value

    def _assign(self, values: list[Node], targets: list[Target], owned: set[Node]) -> None:
        """Copy a region's results to their places, all at once, and free what the region still holds."""
        earlier, buffers = {}, {target.buffer for target in targets}
        for value, target in zip(values, targets):
            storage = self.stored.get(value)
            if value.shape and storage is not target.buffer and storage in buffers:
                earlier[value] = self.stored[value]
                self.stored[value] = self.copy(value, self.buffer_for(value))
        for value, target in zip(values, targets):
            self.copy(value, target.buffer, self.mask if target.shared else None)
        for value in {*earlier, *(owned & set(values))}:
            self.frame.release(self.stored[value])
        self.stored.update(earlier)

    def _loop(self, node: Node, offer: _Offer) -> None:
        body, diverges = node.regions[0], node in self.schedule.varying
        captured = {arg for inner in body.walk() for arg in inner.args}
        captured.update(r for inner in body.walk() for region in inner.regions for r in region.results)
        spare = offer.spare - captured - set(body.results)
        targets: list[Target] = []
        for param, output, start in zip(body.params, node.outputs, node.args[1:]):
            reused = self._reusable(start, param, spare) if start.size > self.schedule.small else None
            reused = None if any(target.buffer is reused for target in targets) else reused
            shared = reused is not None or (diverges and output in self.schedule.read)
            targets.append(Target(reused or self.copy(start, self.buffer_for(param)), shared))
        going = self.frame.allocate(1, "b", diverges)
        again = self._narrowed(self.element(node.args[0]).widened(diverges))
        going.set(None, again)
        self.loops += 1
        with self.code.repeat(again, lambda: again), self._under(going, diverges):
            for param, target in zip(body.params, targets):
                self.stored[param] = target.buffer if param.shape else self.frame.hold(target.buffer.get())
            owned = self.region(body, set(body.params), _of_arrays(body.results[1:], targets))
            again = self._narrowed(self.element(body.results[0]).widened(diverges))
            self._assign(body.results[1:], targets, owned)
            going.set(None, again)
        self.loops -= 1
        self.stored.update(zip(node.outputs, (target.buffer for target in targets)))

    def _table(self, row: int, column: int = 0) -> str:
        entry = self.code.do(f"getelementptr i64, ptr %table, i64 {2 * row + column}", at_entry=True)
        return self.code.do(
            f"load {'i64' if column else 'ptr'}, ptr {entry}, !invariant.load !0", at_entry=True
        )

    def _load(self, node: Node, offer: _Offer) -> None:
        port: Port = node.attr
        row = FIRST_ARRAY + self.numbers[port]
        if port.shared:
            self.stored[node] = Buffer(
                self.code, self._table(row), node.size, node.dtype.kind, False, fixed=True
            )
        else:
            self.stored[node] = target = self.buffer_for(node, addressable=True)
            self._transfer(target, row, outward=False)

    def _store(self, node: Node, offer: _Offer) -> None:
        record, value = node.args
        staged = self.copy(value, self.buffer_for(value, addressable=True))
        self._transfer(
            staged, FIRST_ARRAY + self.numbers[node.attr], outward=True, record=self.element(record)
        )
        self.frame.release(staged)

    def _locate_lanes(self, row: int) -> None:
        """On entry, work out where each lane's part of one of the caller's arrays starts."""
        code = self.code
        starts = self.frame.allocate(1, "i", True, addressable=True)
        with code.on_entry():
            lanes = call(
                "smin",
                Vec(code, "%first", "i", False) + code.lane_numbers(),
                Vec(code, "%lanes", "i", False) - 1,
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

    def _halt(self, node: Node, offer: _Offer) -> None:
        test = self.element(node.args[0])
        with self.code.when(self._narrowed(test), rare=True):
            self.halted.set(None, self._narrowed(test.widened()).view("i") & self._site(node))
            self.code.lines += ["br label %halt", f"{self.code.label()}:"]

    def _suspend(self, node: Node, offer: _Offer) -> None:
        code = self.code
        self.halted.set(None, self._site(node))
        self._transfer(self.halted, WAITING, outward=True)
        self.resumes.append(code.label())
        code.lines += [f"store i64 {len(self.resumes)}, ptr %frame", "ret i1 false", f"{self.resumes[-1]}:"]
        code.forget()
