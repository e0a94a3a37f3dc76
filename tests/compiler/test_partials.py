"""The derivative rules in the table of primitives."""

import numpy as np
import pytest
from checks import assert_compiles

from buffon.compiler.primitives import ELEMENTWISE

RULES = [
    pytest.param(row, k, id=f"{name}-{k}")
    for name, row in ELEMENTWISE.items()
    for k, partial in enumerate(row.partials or ())
    if partial
]
POSITIVE_ONLY = ("sqrt", "log", "log1p", "pow")


def slope(name, k, *operands):
    row, operands = ELEMENTWISE[name], [np.float64(operand) for operand in operands]
    with np.errstate(all="ignore"):
        return row.partials[k](row.numpy(*operands), *operands)


@pytest.mark.parametrize(("row", "k"), RULES)
def test_rule_equals_a_finite_difference_and_compiles(row, k):
    low = 0.1 if row.name in POSITIVE_ONLY else -3
    points = np.random.default_rng(6).uniform(low, 3, (20, len(row.partials)))
    step = 1e-7 * np.eye(len(row.partials))[k]
    difference = (row.numpy(*(points + step).T) - row.numpy(*(points - step).T)) / 2e-7
    compiled = assert_compiles(lambda x: row.partials[k](x[-1], *x[:-1]), with_results(row, points))
    np.testing.assert_allclose(compiled(with_results(row, points)), difference, rtol=1e-6, atol=1e-7)


def with_results(row, points):
    return np.column_stack([points, row.numpy(*points.T)])


def test_kinks_and_edges():
    assert slope("absolute", 0, 0) == 0
    assert [slope(name, k, 2, 2) for name in ("maximum", "minimum") for k in (0, 1)] == [0.5] * 4
    assert [slope("pow", 0, 0, exponent) for exponent in (0, 0.5, 1, 2)] == [0, 1e165, 1, 0]
    assert slope("pow", 1, 0, 2) == 0
    assert slope("pow", 0, -2, 3) == 12


def test_tails_keep_their_relative_accuracy():
    np.testing.assert_allclose(slope("tanh", 0, 30), np.cosh(30) ** -2, rtol=1e-14)
    np.testing.assert_allclose(slope("erfcx", 0, 1e8), -1e-16 / np.sqrt(np.pi), rtol=1e-14)
