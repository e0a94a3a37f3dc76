"""Lowers a graph to LLVM IR in which each vector lane runs its own copy of the graph.

Lanes run in groups of one vector. A group that is not full repeats its last lane, so the outermost code needs
no mask. `cond` and `loop` narrow the mask, and are skipped when it is empty. A write into an array that other
lanes may still need is masked, which is what makes updates in place safe inside both.

The entry point is `run(table, frames, frame_step, next_group, lanes)`. Threads call it together and take
groups from the counter. `table` holds an address and a step between lanes for each array; see `ports.py`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from buffon.compiler.backend.assembler import Code, Module
from buffon.compiler.backend.placing import Offer
from buffon.compiler.backend.ports import WAITING, Ports
from buffon.compiler.backend.rows import Rows, members
from buffon.compiler.backend.schedule import Schedule
from buffon.compiler.backend.storage import Frame, Storage, Target
from buffon.compiler.graph import Node, Region

_SHARES = 512  # threads take groups in about this many lots, or cheap groups would queue at the counter
_RUN = """
define i64 @run(ptr %table, ptr %frames, i64 %step, ptr %next, i64 %lanes) nounwind {{
  %share = udiv i64 %lanes, {width_of_shares}
  %several = add i64 %share, 1
  br label %take
take:
  %start = atomicrmw add ptr %next, i64 %several monotonic
  %stop = add i64 %start, %several
  br label %each
each:
  %group = phi i64 [%start, %take], [%following, %step_on]
  %first = mul i64 %group, {width}
  %more = icmp slt i64 %first, %lanes
  br i1 %more, label %work, label %done
work:
  %offset = mul i64 %group, %step
  %frame = getelementptr i8, ptr %frames, i64 %offset
  %halted = call i1 @group(ptr %table, ptr %frame, i64 %first, i64 %lanes)
  br i1 %halted, label %halt, label %step_on
step_on:
  %following = add i64 %group, 1
  %is_mine = icmp slt i64 %following, %stop
  br i1 %is_mine, label %each, label %take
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
    return module.text() + _RUN.format(width=width, width_of_shares=width * _SHARES), frame.bytes


def _of_arrays(values: list[Node], targets: list[Target]) -> dict[Node, Target]:
    return {value: target for value, target in zip(values, targets) if value.shape}


class _Lowering(Ports):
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
            code.dispatch = f"switch i64 {code.do('load i64, ptr %frame', at_entry=True)}, label %finished [{cases}]"

    def region(self, region: Region, borrowed: set[Node], targets: dict[Node, Target]) -> set[Node]:
        """Lower the nodes. `borrowed` values may be overwritten in active lanes, but their memory stays."""
        steps, dying = self.schedule.steps[region], self.schedule.dying
        read = {*region.results, *(value for step in steps for node in members(step) for value in dying[node])}
        owned, borrowed = set[Node](), borrowed & read
        lent = {*(self.stored.get(value) for value in borrowed), *(t.buffer for t in targets.values())}
        for step in steps:
            places: dict[Node, Target] = {}
            dead: list[Storage] = []
            unsafe = self._read_out_of_turn(step) if isinstance(step, Rows) else set()
            for node in members(step):
                made = node.outputs or (node,)
                spare = {value for value in dying[node] if value.shape and (value in owned or value in borrowed)}
                borrowed -= spare
                ready = {value: targets[value] for value in made if value in targets}
                busy = {self.stored.get(value) for value in borrowed} if ready else ()
                offer = Offer(spare, spare & owned, {v: t for v, t in ready.items() if t.buffer not in busy})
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

    def _number(self, node: Node, offer: Offer) -> None:
        self.stored[node] = self.frame.hold(self.compute(node, (), {}))

    def _put(self, node: Node, offer: Offer) -> None:
        target = self._base(node, offer.spare, offer)
        self.put(node, target)
        self.stored[node] = target.buffer

    @contextmanager
    def _under(self, flags: Storage, wide: bool) -> Iterator[None]:
        outer = self.active
        self.active = flags if wide else outer
        yield
        self.active = outer

    def _cond(self, node: Node, offer: Offer) -> None:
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

    def _loop(self, node: Node, offer: Offer) -> None:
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
