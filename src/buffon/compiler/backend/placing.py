"""Chooses the memory for each array, so that as few as possible are copied."""

from __future__ import annotations

from dataclasses import dataclass

from buffon.compiler.backend.rows import Rows, extent, row_axis
from buffon.compiler.backend.storage import Buffer, Storage, Target
from buffon.compiler.backend.sweeps import Sweeps
from buffon.compiler.graph import Node, Region


@dataclass(frozen=True)
class Offer:
    """The memory that a node may use for its values."""

    spare: set[Node]  # arrays that nothing reads after the node
    owned: set[Node]  # those that no other lane needs either
    targets: dict[Node, Target]  # for values that are results of the region, where nothing else is still needed


def _writes(node: Node, value: Node) -> bool:
    return node.op == "put" and node.args[0] is value


class Placing(Sweeps):
    def _read_out_of_turn(self, rows: Rows) -> set[Storage | None]:
        """The memory of which a member reads other elements than the one that it is working on."""
        unsafe: set[Node] = set()
        for node in rows.members:
            inner = node.args[node.op == "put" :]
            unsafe |= self.schedule.gathered(node)
            for value in set().union(*map(self.schedule.leaves, inner)):
                if value.shape != extent(node) or row_axis(node) or any(_writes(m, value) for m in rows.members):
                    unsafe.add(value)
        return {self.stored.get(value) for value in unsafe}

    def _place(self, node: Node, offer: Offer, unsafe: set[Storage | None]) -> Target:
        """An array goes straight to its target, or over an operand, unless that is still being read."""
        if node.op == "put":
            return self._base(node, offer.spare if self.stored.get(node.args[0]) not in unsafe else set(), offer)
        if node.op == "reduce":
            return Target(self.buffer_for(node), False)
        dying = (self._reusable(value, node, offer.owned) for value in self.schedule.dying[node])
        choices = [*offer.targets.values(), *(Target(buffer, False) for buffer in dying if buffer)]
        usable = (choice for choice in choices if self._fits(choice.buffer, node) and choice.buffer not in unsafe)
        return next(usable, None) or Target(self.buffer_for(node), False)

    def _base(self, node: Node, spare: set[Node], offer: Offer) -> Target:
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
        return storage if value in spare and isinstance(storage, Buffer) and self._fits(storage, heir) else None

    def _inherited(self, node: Node, spare: set[Node], offer: Offer) -> dict[Node, Buffer]:
        """An array that an arm hands back, changed in place or not, stays where it is."""
        inherited: dict[Node, Buffer] = {}
        for k, output in enumerate(node.outputs):
            origins = [self._origin(arm, arm.results[k], spare) for arm in node.regions]
            choices = [self._reusable(origin, output, spare) for origin in origins]
            if output in offer.targets:
                target = offer.targets[output].buffer
                free = all(self.stored[value] is not target for value in offer.spare - spare)
                choices.insert(0 if target in choices else 2, target if free and self._fits(target, output) else None)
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
