"""Polynomial evaluation."""

from collections.abc import Sequence

from buffon.compiler.backend.assembler import Vec, call


def fma(a: Vec | float, b: Vec | float, c: Vec | float) -> Vec:
    """`a * b + c`, with one rounding where the machine has the instruction."""
    return call("fmuladd", a, b, c)


def polynomial(x: Vec, coefficients: Sequence[float]) -> Vec:
    """Horner's rule, constant term first."""
    total = x.code.constant(coefficients[-1], "f")
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def exact_product(a: Vec, b: Vec) -> tuple[Vec, Vec]:
    """`a * b` and its rounding error."""
    product = a * b
    return product, call("fma", a, b, -product)


def exact_sum(large: Vec, small: Vec) -> tuple[Vec, Vec]:
    """`large + small` and its rounding error. `large` is zero, or the greater in size."""
    total = large + small
    return total, (large - total) + small
