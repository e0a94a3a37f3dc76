"""Writes LLVM IR as text, through values that behave like numbers.

A `Vec` is wide (one entry a lane) or uniform (one entry for all lanes). Its kind is NumPy's: "f", "i", "u" or
"b". Truth values are 64-bit masks of all ones or all zeros, which is what vector compares give on machines
with no mask registers. No instruction here makes poison or traps, whatever an inactive lane holds.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Module:
    """The functions of one program."""

    def __init__(self, width: int, registers: int = 1) -> None:
        self.width, self.registers = width, registers  # how many of those one wide value takes
        self.declarations: dict[str, str] = {}
        self.functions: dict[str, Code] = {}
        self.inlined = 0  # how many mathematical functions have been written out in place

    def text(self) -> str:
        parts = [code.text() for code in self.functions.values()]
        return "\n".join([*parts, *self.declarations.values(), "!0 = !{}"])


class Code:
    """The body of one function."""

    def __init__(self, module: Module, name: str, header: str) -> None:
        self.module, self.width, self.header = module, module.width, header
        self.entry: list[str] = []
        self.lines: list[str] = ["start:"]
        self.dispatch = "br label %start"
        self.resumable = False  # whether `dispatch` may jump into the middle
        self._count = 0
        self._known: dict[str, str] = {}
        module.functions[name] = self

    def text(self) -> str:
        return "\n".join([f"define {self.header} nounwind {{", *self.entry, self.dispatch, *self.lines, "}"])

    def type(self, kind: str, wide: bool) -> str:
        scalar = "double" if kind == "f" else "i64"
        return f"<{self.width} x {scalar}>" if wide else scalar

    def flags(self, wide: bool) -> str:
        return f"<{self.width} x i1>" if wide else "i1"

    def label(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def do(self, instruction: str, *, at_entry: bool = False) -> str:
        name = "%" + self.label()
        (self.entry if at_entry else self.lines).append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """An instruction whose result depends on its operands alone, so that an earlier copy will do."""
        if instruction not in self._known:
            self._known[instruction] = self.do(instruction)
        return self._known[instruction]

    def forget(self) -> None:
        """Earlier values are out of reach from here on."""
        self._known.clear()

    def constant(self, value: float, kind: str, wide: bool = False) -> Vec:
        if kind == "f":
            text = "0x" + struct.pack(">d", value).hex()
        else:
            text = str(-bool(value) if kind == "b" else (int(value) + 2**63) % 2**64 - 2**63)
        return Vec(self, f"splat ({self.type(kind, False)} {text})" if wide else text, kind, wide, value)

    def intrinsic(self, name: str, returns: str, *args: tuple[str, str]) -> str:
        """The text of a call; `args` are (type, value) pairs."""
        self.module.declarations[name] = f"declare {returns} @{name}({', '.join(t for t, _ in args)})"
        return f"call {returns} @{name}({', '.join(f'{t} {v}' for t, v in args)})"

    def offset(self, pointer: str, index: Vec, element: str = "i64") -> str:
        return self.pure(f"getelementptr {element}, ptr {pointer}, {index.typed}")

    def load(self, pointer: str, kind: str, wide: bool, *, fixed: bool = False) -> Vec:
        note = ", !invariant.load !0" if fixed else ""
        return Vec(self, self.do(f"load {self.type(kind, wide)}, ptr {pointer}, align 8{note}"), kind, wide)

    def store(self, pointer: str, value: Vec) -> None:
        self.lines.append(f"store {value.typed}, ptr {pointer}, align 8")

    def lane_numbers(self) -> Vec:
        return Vec(self, f"<{', '.join(f'i64 {k}' for k in range(self.width))}>", "i", True)

    @contextmanager
    def on_entry(self) -> Iterator[None]:
        """Straight-line code that runs on every entry to the function. It must come before all other code."""
        body, self.lines = self.lines, self.entry
        yield
        self.lines = body

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Code that later code cannot count on having run."""
        outer, self._known = self._known, {}
        yield
        self._known = {} if self.resumable else outer

    @contextmanager
    def when(self, mask: Vec, *, rare: bool = False) -> Iterator[None]:
        """Run the body if the mask is set in any lane."""
        body, after = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rare else ""
        self.lines += [f"br i1 {mask.any()}, label %{body}, label %{after}{weights}", f"{body}:"]
        with self.scope():
            yield
        self.lines += [f"br label %{after}", f"{after}:"]

    @contextmanager
    def repeat(self, first: Vec, again: Callable[[], Vec]) -> Iterator[None]:
        """Run the body if `first` is set in any lane, and again for as long as `again()` is."""
        body, after = self.label(), self.label()
        start = f"i1 {first.any()}, label %{body}, label %{after}" if not first.known else f"label %{body}"
        self.lines += [f"br {start}", f"{body}:"]
        with self.scope():
            yield
            self.lines += [f"br i1 {again().any()}, label %{body}, label %{after}", f"{after}:"]

    def count(self, stop: int, *, start: int = 0, step: int = 1, unroll: bool = False) -> Iterator[Vec]:
        """Write the caller's loop body once for a counted loop, or once for each count."""
        counts = range(start, stop, step)
        if unroll or len(counts) <= 1:
            yield from (self.constant(index, "i") for index in counts)
            return
        yield from self.between(self.constant(start, "i"), self.constant(stop, "i"), step)

    def between(self, start: Vec, stop: Vec, step: int) -> Iterator[Vec]:
        """Likewise for ends that may be known only when the code runs."""
        counter = Variable(start)
        first = start < stop if stop.known is None else self.constant(True, "b")
        with self.repeat(first, lambda: counter.get() < stop):
            index = counter.get()
            yield index
            counter.set(index + step)


class Variable:
    """A value that changes, which LLVM keeps in a register."""

    def __init__(self, value: Vec) -> None:
        self.code, self.kind, self.wide = value.code, value.kind, value.wide
        self.pointer = self.code.do(f"alloca {value.type}, align 8", at_entry=True)
        self.set(value)

    def get(self) -> Vec:
        return self.code.load(self.pointer, self.kind, self.wide)

    def set(self, value: Vec) -> None:
        self.code.store(self.pointer, value.widened(self.wide))


def _arithmetic(real: str, whole: str, *, swap: bool = False) -> Callable[[Vec, Vec | float], Vec]:
    def method(self: Vec, other: Vec | float) -> Vec:
        a, b = align(other, self) if swap else align(self, other)
        return a.binary(real if a.kind == "f" else whole, b)

    return method


def _comparison(real: str, whole: str) -> Callable[[Vec, Vec | float], Vec]:
    def method(self: Vec, other: Vec | float) -> Vec:
        a, b = align(self, other)
        sign = "" if whole in ("eq", "ne") else "s" if a.kind == "i" else "u"
        test = f"fcmp {real}" if a.kind == "f" else f"icmp {sign}{whole}"
        flag = a.code.pure(f"{test} {a.typed}, {b.ref}")
        mask = a.like(f"sext {a.code.flags(a.wide)} {flag} to {a.code.type('b', a.wide)}", "b")
        mask.flag = None if a.wide else flag
        return mask

    return method


class Vec:
    __slots__ = ("code", "flag", "kind", "known", "ref", "wide")

    def __init__(self, code: Code, ref: str, kind: str, wide: bool, known: float | None = None) -> None:
        self.code, self.ref, self.kind, self.wide, self.known = code, ref, kind, wide, known
        self.flag: str | None = None  # a uniform mask as an `i1`, so that a branch can use its comparison directly

    @property
    def type(self) -> str:
        return self.code.type(self.kind, self.wide)

    @property
    def typed(self) -> str:
        return f"{self.type} {self.ref}"

    def like(self, instruction: str, kind: str | None = None) -> Vec:
        return Vec(self.code, self.code.pure(instruction), kind or self.kind, self.wide)

    def widened(self, wide: bool = True) -> Vec:
        if self.wide or not wide:
            return self
        code = self.code
        if self.known is not None:
            return code.constant(self.known, self.kind, True)
        vector = code.type(self.kind, True)
        one = code.pure(f"insertelement {vector} poison, {self.typed}, i32 0")
        spread = f"shufflevector {vector} {one}, {vector} poison, <{code.width} x i32> zeroinitializer"
        return Vec(code, code.pure(spread), self.kind, True)

    def view(self, kind: str) -> Vec:
        """The same bits as another kind."""
        if (kind == "f") == (self.kind == "f"):
            return Vec(self.code, self.ref, kind, self.wide)
        return self.like(f"bitcast {self.typed} to {self.code.type(kind, self.wide)}", kind)

    def binary(self, op: str, other: Vec) -> Vec:
        if self.kind == "i" and op in ("add", "mul"):  # constant indices let small arrays live in registers
            for a, b in ((self.known, other), (other.known, self)):
                if a is not None and b.known is not None:
                    value = int(a + b.known if op == "add" else a * b.known)
                    return self.code.constant((value + 2**63) % 2**64 - 2**63, "i", self.wide)
                if a == (op == "mul"):
                    return b
        return self.like(f"{op} {self.typed}, {other.ref}")

    def flags(self) -> str:
        return self.flag or self.code.pure(f"icmp slt {self.typed}, zeroinitializer")

    def any(self) -> str:
        """An `i1`: whether the mask is set in any lane."""
        if not self.wide:
            return self.flags()
        width = self.code.width
        packed = self.code.pure(f"bitcast <{width} x i1> {self.flags()} to i{width}")
        return self.code.pure(f"icmp ne i{width} {packed}, 0")

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", swap=True)
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lt__, __le__ = _comparison("olt", "lt"), _comparison("ole", "le")
    __gt__, __ge__ = _comparison("ogt", "gt"), _comparison("oge", "ge")
    equals, differs = _comparison("oeq", "eq"), _comparison("une", "ne")

    def __lshift__(self, count: Vec | int) -> Vec:
        return self._shift("shl", count)

    def __rshift__(self, count: Vec | int) -> Vec:
        return self._shift("ashr" if self.kind == "i" else "lshr", count)

    def _shift(self, op: str, count: Vec | int) -> Vec:
        a, b = align(self, count)
        if b.known is not None and 0 <= b.known < 64:
            return a.binary(op, b)
        beyond = a >> 63 if op == "ashr" else 0
        return where(b.view("u") < 64, a.binary(op, b & 63), beyond)

    def __neg__(self) -> Vec:
        return self.like(f"fneg {self.typed}") if self.kind == "f" else 0 - self

    def __invert__(self) -> Vec:
        return self ^ -1

    def __abs__(self) -> Vec:
        return call("fabs", self) if self.kind == "f" else where(self < 0, -self, self)


def align(*operands: Vec | float) -> list[Vec]:
    """Operands at one width, with Python numbers taking the kind of the rest."""
    vecs = [operand for operand in operands if isinstance(operand, Vec)]
    first, wide = vecs[0], any(vec.wide for vec in vecs)
    return [x.widened(wide) if isinstance(x, Vec) else first.code.constant(x, first.kind, wide) for x in operands]


def where(mask: Vec, yes: Vec | float, no: Vec | float) -> Vec:
    if not isinstance(yes, Vec) and not isinstance(no, Vec):
        yes = mask.code.constant(yes, "f" if isinstance(yes, float) else "i")
    a, b = (value.widened(mask.wide) for value in align(yes, no))
    return a.like(f"select {a.code.flags(mask.wide)} {mask.flags()}, {a.typed}, {b.typed}")


def call(name: str, *operands: Vec | float) -> Vec:
    """An LLVM intrinsic whose operands and result have one type, such as `sqrt`, `fma` or `smax`."""
    args = align(*operands)
    first = args[0]
    suffix = (f"v{first.code.width}" if first.wide else "") + ("f64" if first.kind == "f" else "i64")
    return first.like(first.code.intrinsic(f"llvm.{name}.{suffix}", first.type, *((a.type, a.ref) for a in args)))


def rarely(mask: Vec, slow: Callable[[], Vec], usual: Vec) -> Vec:
    """`where(mask, slow(), usual)`, where `slow` runs only if some lane needs it."""
    result = Variable(usual.widened(mask.wide))
    with mask.code.when(mask, rare=True):
        result.set(where(mask, slow(), usual))
    return result.get()


def subroutine(function: Callable[..., Vec], *, inline_up_to: int = 0) -> Callable[..., Vec]:
    """Write `function` once and call it, after a module's first `inline_up_to` uses: code stays small."""

    def lower(*operands: Vec) -> Vec:
        args = align(*operands)
        code, wide = args[0].code, args[0].wide
        if wide and code.module.inlined < inline_up_to:
            code.module.inlined += 1
            return function(*args)
        name = f"{function.__name__}.{'wide' if wide else 'uniform'}"
        if name not in code.module.functions:
            params = ", ".join(f"{arg.type} %p{k}" for k, arg in enumerate(args))
            body = Code(code.module, name, f"internal fastcc {args[0].type} @{name}({params})")
            result = function(*(Vec(body, f"%p{k}", arg.kind, wide) for k, arg in enumerate(args)))
            body.lines.append(f"ret {result.typed}")
        return args[0].like(f"call fastcc {args[0].type} @{name}({', '.join(arg.typed for arg in args)})")

    return lower
