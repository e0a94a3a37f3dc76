"""Conversions and the arithmetic whose edge cases NumPy defines, as vector instructions."""

from buffon.compiler.backend.assembler import Vec, align, call, rarely, where

ROUNDER = 1.5 * 2.0**52  # adding it rounds a small number to a whole one, held in the low bits
_ROUNDER_BITS = 0x4338 << 48


def cast(x: Vec, kind: str) -> Vec:
    if kind == "b":
        return x.differs(0)
    if x.kind == "b":
        return where(x, x.code.constant(1, kind), 0)
    if kind == "f":
        return _to_float(x)
    return _to_integer(x).view(kind) if x.kind == "f" else x.view(kind)


def _to_float(x: Vec) -> Vec:
    """Convert the two halves through the mantissa: few machines convert 64-bit integers in vectors."""
    if not x.wide:
        return x.like(f"{'sitofp' if x.kind == 'i' else 'uitofp'} {x.typed} to double", "f")
    word, bias = x.view("u"), 2**63 if x.kind == "i" else 0
    low = ((word & 0xFFFFFFFF) | 0x433 << 52).view("f")
    high = (((word ^ bias) >> 32) | 0x453 << 52).view("f")
    return (high - float(2**84 + 2**52 + bias)) + low


def _to_integer(x: Vec) -> Vec:
    def saturating() -> Vec:
        suffix = f"v{x.code.width}i64.v{x.code.width}f64" if x.wide else "i64.f64"
        returns = x.code.type("i", x.wide)
        return x.like(x.code.intrinsic(f"llvm.fptosi.sat.{suffix}", returns, (x.type, x.ref)), "i")

    return rarely(abs(x) >= 2.0**51, saturating, (call("trunc", x) + ROUNDER).view("i") - _ROUNDER_BITS)


def maximum(a: Vec, b: Vec) -> Vec:
    larger = where(a > b, a, b)
    return where(a.differs(a), a, larger) if a.kind == "f" else larger


def minimum(a: Vec, b: Vec) -> Vec:
    smaller = where(a < b, a, b)
    return where(a.differs(a), a, smaller) if a.kind == "f" else smaller


def fmod(a: Vec, b: Vec) -> Vec:
    """The remainder with the sign of `a`. It is exact; for integers a zero divisor gives zero."""
    a, b = align(a, b)
    if a.kind != "f":
        return where(b.equals(0), 0, a - truncated_quotient(a, b) * b)
    size, step = abs(a), abs(b)
    quotient = call("trunc", size / step)
    rest = call("fma", -quotient, step, size)
    rest = where(rest < 0, call("fma", 1 - quotient, step, size), rest)  # the quotient was rounded up
    ordinary = (quotient < 2.0**52) & (step < float("inf"))
    return rarely(~ordinary, lambda: a.binary("frem", b), call("copysign", rest, a))


def truncated_quotient(a: Vec, b: Vec) -> Vec:
    """Integer division towards zero; zero for a zero divisor."""
    a, b = align(a, b)
    if a.kind == "u":
        return where(b.equals(0), 0, a.binary("udiv", where(b.equals(0), 1, b)))
    if b.known not in (None, 0, -1):
        return a.binary("sdiv", b)
    special = b.equals(0) | b.equals(-1)  # the divisions that would trap
    return where(special, a * b, a.binary("sdiv", where(special, 1, b)))
