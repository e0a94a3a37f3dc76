"""Where values live: registers, small stack arrays that LLVM turns into registers, or the group's frame."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from buffon.compiler.backend.assembler import Code, Vec, where

FRAME_HEADER = 64  # bytes; the first word says where a suspended group resumes


@dataclass(eq=False)
class Register:
    value: Vec

    def get(self, index: Vec | None = None) -> Vec:
        return self.value


@dataclass(eq=False)
class Buffer:
    """`size` elements in a row, each a vector of lanes if `wide`."""

    code: Code
    pointer: str
    size: int
    kind: str
    wide: bool
    fixed: bool = False  # the caller's data, which is never written

    def address(self, index: Vec | None) -> str:
        if index is None or index.known == 0:
            return self.pointer
        return self.code.offset(self.pointer, index * self.code.width if self.wide else index)

    def _lane_addresses(self, index: Vec) -> tuple[str, str]:
        code = self.code
        if self.wide:
            index = index * code.width + code.lane_numbers()
        return f"<{code.width} x ptr>", code.offset(self.pointer, index)

    def _intrinsic(self, action: str) -> str:
        width = self.code.width
        return f"llvm.masked.{action}.v{width}{'f' if self.kind == 'f' else 'i'}64.v{width}p0"

    def get(self, index: Vec | None = None) -> Vec:
        """An index that differs between lanes must be in range in all of them."""
        code = self.code
        if index is None or not index.wide:
            return code.load(self.address(index), self.kind, self.wide, fixed=self.fixed)
        if self.size <= 4:
            value = self.get().widened()
            for k in range(1, self.size):
                value = where(index.equals(k), self.get(code.constant(k, "i")), value)
            return value
        vector, everywhere = code.type(self.kind, True), (code.flags(True), "splat (i1 true)")
        args = self._lane_addresses(index), everywhere, (vector, "poison")
        return Vec(code, code.do(code.intrinsic(self._intrinsic("gather"), vector, *args)), self.kind, True)

    def set(self, index: Vec | None, value: Vec, mask: Vec | None = None) -> None:
        """Write the lanes in `mask`, or all of them."""
        code = self.code
        if mask is not None and self.wide:
            # `freeze` keeps LLVM from making this a masked store, which takes AMD's processors six cycles.
            old = self.get(index)
            value = where(mask, value, old.like(f"freeze {old.typed}"))
        value = value.widened(self.wide)
        if index is None or not index.wide:
            code.store(self.address(index), value)
        else:
            everywhere = code.flags(True), "splat (i1 true)"
            args = (value.type, value.ref), self._lane_addresses(index), everywhere
            code.lines.append(code.intrinsic(self._intrinsic("scatter"), "void", *args))

    def lane(self, index: Vec, lane: Vec) -> str:
        """The address of one lane's element."""
        return self.code.offset(self.pointer, index * self.code.width + lane if self.wide else index)


Storage = Register | Buffer


@dataclass(frozen=True)
class Target:
    """Where a value belongs. If it is `shared`, lanes that are not running still need what it holds."""

    buffer: Buffer
    shared: bool


class Frame:
    """Hands out buffers. A group that can be suspended keeps everything in its frame, to find it again."""

    def __init__(self, code: Code, small: int, *, suspends: bool) -> None:
        self.code, self.small, self.suspends = code, small, suspends
        self.bytes = FRAME_HEADER
        self._free: dict[int, list[str]] = defaultdict(list)
        self._sizes: dict[str, int] = {}

    def allocate(self, size: int, kind: str, wide: bool, *, addressable: bool = False) -> Buffer:
        code = self.code
        if size <= self.small and not (self.suspends or addressable):
            pointer = code.do(f"alloca [{max(size, 1)} x {code.type(kind, wide)}], align 8", at_entry=True)
            return Buffer(code, pointer, size, kind, wide)
        need = -(-max(size, 1) * (code.width if wide else 1) // 8) * 64
        if self._free[need]:
            pointer = self._free[need].pop()
        else:
            pointer = code.do(f"getelementptr i8, ptr %frame, i64 {self.bytes}", at_entry=True)
            self.bytes += need
        self._sizes[pointer] = need
        return Buffer(code, pointer, size, kind, wide)

    def release(self, storage: Storage) -> None:
        if isinstance(storage, Buffer) and storage.pointer in self._sizes:
            self._free[self._sizes.pop(storage.pointer)].append(storage.pointer)

    def hold(self, value: Vec) -> Storage:
        if not self.suspends:
            return Register(value)
        cell = self.allocate(1, value.kind, value.wide)
        cell.set(None, value)
        return cell
