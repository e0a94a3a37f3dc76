import numpy as np
import pytest
from scipy import linalg, special

import buffon
from buffon.compiler import pullbacks
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.values import elementwise
from buffon.runtime import gradients


def gradient_at(function, *points):
    points = np.array(points, float)
    return buffon.compile(function, points[0], compile=True).gradient(points)


def assert_gradient(function, points):
    """Against central differences of the plain Python function, in every coordinate."""
    steps = 1e-6 * np.eye(len(points[0]))
    expected = [[(function(x + step) - function(x - step)) / 2e-6 for step in steps] for x in points]
    np.testing.assert_allclose(gradient_at(function, *points), expected, rtol=2e-6, atol=1e-7)


def test_the_checker_notices_a_wrong_rule(monkeypatch):
    def function(x):
        return np.sum(np.where(x > 0, x**2, np.sin(x)))

    assert_gradient(function, [[1.0, -1.0]])
    monkeypatch.setitem(pullbacks._RULES, "where", lambda *_: None)
    with pytest.raises(AssertionError):
        assert_gradient(function, [[1.0, -1.0]])


def test_every_primitive_passes_its_slopes_back():
    rows = [row for row in ELEMENTWISE.values() if row.partials]
    places = np.cumsum([0, *(len(row.partials) for row in rows)]).tolist()
    parts = [(row.name, slice(start, stop)) for row, start, stop in zip(rows, places, places[1:])]

    def total(x):
        return sum(elementwise(name, *x[part]) for name, part in parts)

    assert_gradient(total, np.random.default_rng(1).uniform(0.3, 2, (3, places[-1])))


@pytest.mark.parametrize(
    ("function", "points", "expected"),
    [
        (lambda x: np.where(x > 0, np.sqrt(x), 0.0), [-1, 4], [0, 0.25]),
        (lambda x: np.sum(np.where(x > 0, np.sqrt(x) * np.log(x), 0.0)), [[-1, 1]], [[0, 1]]),
        (lambda x: np.where(x[0] > 0, np.sum(np.log(x)), 0.0), [[-1, 0], [1, 2]], [[0, 0], [1, 0.5]]),
        (lambda x: np.sum(np.where(x > 1, x / (x[0] + 1), 0.0)), [[-1, 0]], [[0, 0]]),
        (lambda x: np.linalg.norm(x) ** 2, [[0, 0], [3, 4]], [[0, 0], [6, 8]]),
        (lambda x: np.sqrt(x @ x) ** 2, [[0, 0]], [[0, 0]]),
        (lambda a: (a[[0, 0, 1]] ** 2).sum(), [[1, 2]], [[4, 4]]),
        (lambda a: 3 * a[[0, 0, 1, 0, 0, 0]].sum(), [[1, 2]], [[15, 3]]),
        (lambda x: np.maximum(x[0], x[1]), [[1, 1], [2, 1]], [[0.5, 0.5], [1, 0]]),
        (lambda x: x.min(), [[1, 1, 1, 1], [0, 2, 0, 3]], [[0.25] * 4, [0.5, 0, 0.5, 0]]),
        (lambda x: x.prod(), [[2, 3, 4], [0, 3, 4], [0, 0, 4]], [[12, 8, 6], [12, 0, 0], [0, 0, 0]]),
        (lambda x: np.logaddexp(x[0], x[1]), [[1, 1], [-np.inf, 0], [800, 0]], [[0.5, 0.5], [0, 1], [1, 0]]),
        (lambda x: np.sum(x[0] + np.zeros((3, 0))) + np.sum(x + np.zeros((3, 1))), [[1, 2]], [[3, 3]]),
    ],
)
def test_edges_ties_and_repeats(function, points, expected):
    np.testing.assert_allclose(gradient_at(function, *points), expected, rtol=1e-15)


def test_only_the_last_write_to_a_place_counts():
    def function(x):
        written = np.zeros(2)
        written[[0, 0, 1]] = x
        return written @ [2.0, 3.0]

    np.testing.assert_equal(gradient_at(function, [1, 1, 1]), [[0, 2, 3]])


def test_an_index_out_of_range_raises():
    with pytest.raises(IndexError):
        gradient_at(lambda a: a[[1, 2]].sum(), [1, 2])
    with pytest.raises(IndexError):
        gradient_at(lambda a: a[int(a[0])], [1, 2], [7, 2])


def grows_until_large(x):
    size = 1.0
    while size < 2:
        size *= x[0]
    return size


def test_a_while_that_outruns_its_tape_gets_a_longer_one():
    rates = np.array([1.5, 1.01, 1.001, 1.0002])
    trips = np.ceil(np.log(2) / np.log(rates))
    assert trips.max() > 16 * gradients._FIRST_TAPE
    slopes = gradient_at(grows_until_large, *rates[:, None])[:, 0]
    np.testing.assert_allclose(slopes, trips * rates ** (trips - 1), rtol=1e-11)


def test_a_while_too_long_for_any_tape_is_an_error():
    with pytest.raises(ValueError, match="too many to differentiate"):
        gradient_at(grows_until_large, [1 + 1e-6])


def writes_in_nested_branches(x):
    table = np.outer(x, x)
    for i in range(18):
        for j in range(i):
            if table[i, j] < 1:
                table[i, j] = -2 * table[j, i] * x[0]
            elif table[i, j] > 1.5:
                return table[i].prod()
    return np.mean(table @ table)


def skips_and_recurs(x):
    path = np.zeros(40)
    for k in range(1, 40):
        if x[1] > k / 30:
            continue
        path[k] = np.sin(path[k - 1]) * np.exp(-x[0]) + (np.sqrt(x[2]) if x[2] > 1 else x[k % 18])
    return np.sum(path**2)


@pytest.mark.parametrize("function", [writes_in_nested_branches, skips_and_recurs])
def test_branches_and_writes_in_loops(function):
    assert_gradient(function, np.random.default_rng(2).normal(1, 0.12, (5, 18)))


@pytest.mark.parametrize("size", [2, 11])
def test_factorisations(size):
    rng = np.random.default_rng(size)
    directions, sides = rng.normal(size=(3, size, size)) / 3, rng.normal(size=(size, 2))

    def function(x):
        general = np.tensordot(x, directions, 1) + np.eye(size)[::-1] * 3
        low = np.linalg.cholesky(general[::-1] + size * np.eye(size))  # not symmetric: only one triangle counts
        solved = np.linalg.solve(general, sides * x[0]) + linalg.solve_triangular(low, sides + x[1], lower=True)
        return np.sum(solved**2) + np.linalg.slogdet(general)[1] + np.sum(low * directions[0])

    assert_gradient(function, rng.normal(size=(3, 3)) / 2)


def test_broadcasting_and_transposing():
    weights = np.random.default_rng(3).normal(size=(4, 3, 2))

    def function(x):
        block = x.reshape(2, 3, 4)
        turned = block.transpose(2, 1, 0) / x[0] + block[:, :1, :].T * block.sum(axis=(0, 2))[:, None]
        return np.sum(turned * weights) + special.logsumexp(block.max(axis=1) * x[1]) + block.T.sum(axis=1).var()

    assert_gradient(function, np.random.default_rng(4).normal(2, 0.5, (2, 24)))


@pytest.mark.parametrize("root", [np.sqrt, lambda square: square**0.5, lambda square: square**0.75])
def test_distances_that_are_always_zero_add_nothing(root):
    sites = np.array([0.0, 0.5, 2.0])

    def kernel_total(log_length):
        return np.exp(-root(((sites[:, None] - sites) / np.exp(log_length)) ** 2)).sum()

    slope = buffon.compile(kernel_total, 0.3, compile=True).gradient([0.3])[0]
    assert slope == pytest.approx((kernel_total(0.3 + 1e-6) - kernel_total(0.3 - 1e-6)) / 2e-6, rel=1e-6)
