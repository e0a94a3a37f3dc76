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


def shallow_polynomial(x: Vec, coefficients: Sequence[float]) -> Vec:
    """The same value sooner: past the two terms that set the rounding, even and odd powers go side by side."""
    square = x * x
    rest = fma(polynomial(square, coefficients[3::2]), x, polynomial(square, coefficients[2::2]))
    return fma(fma(rest, x, coefficients[1]), x, coefficients[0])


def exact_product(a: Vec, b: Vec) -> tuple[Vec, Vec]:
    """`a * b` and its rounding error."""
    product = a * b
    return product, call("fma", a, b, -product)


def exact_sum(large: Vec, small: Vec) -> tuple[Vec, Vec]:
    """`large + small` and its rounding error. `large` is zero, or the greater in size."""
    total = large + small
    return total, (large - total) + small
