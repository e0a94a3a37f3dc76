"""Functions in users' styles compile, with Python's values and right gradients."""

import numpy as np
import pytest
from case_functions import COMPILED, PYTHON
from checks import assert_compiles
from user_styles import STYLES

import buffon
from buffon.compiler.trees import leaves, map_leaves
from buffon.runtime.points import unbatch


def name_of(function):
    return getattr(function, "__name__", type(function).__name__)


def around(example, spread, count=9):
    """Integers count up from the example's."""
    rng = np.random.default_rng(0)

    def moved(leaf):
        steps = np.arange(count) if isinstance(leaf, int) else spread * rng.normal(size=(count, *np.shape(leaf)))
        return leaf + steps

    return map_leaves(moved, example)


def assert_values_and_gradients(function, points):
    compiled, rng = assert_compiles(function, points, rtol=1e-10), np.random.default_rng(1)
    steps = map_leaves(lambda a: 1e-6 * rng.normal(size=a.shape) if a.dtype.kind == "f" else 0 * a, points)
    finite = np.isfinite(compiled(points))
    above, below = (compiled(map_leaves(move, points, steps))[finite] for move in (np.add, np.subtract))
    terms = leaves(map_leaves(np.multiply, compiled.gradient(points), steps))
    change = sum(term.reshape(len(finite), -1).sum(axis=1) for term in terms)
    assert finite.any()
    np.testing.assert_allclose(change[finite], (above - below) / 2, rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("function", COMPILED, ids=name_of)
def test_compiled_cases(function):
    assert_values_and_gradients(function, around(COMPILED[function], 0.1))


@pytest.mark.parametrize("function", PYTHON, ids=name_of)
def test_cases_for_any_route(function):
    points = around(PYTHON[function], 0.05, count=3)
    values = buffon.compile(function, PYTHON[function])(points)
    np.testing.assert_allclose(values, [function(point) for point in unbatch(points)], rtol=1e-7)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", STYLES)
def test_styles(name):
    assert_values_and_gradients(STYLES[name], around(np.full(3, 0.2), 0.7))


def test_numba_functions_are_entered():
    numba = pytest.importorskip("numba", reason="needs numba")

    @numba.njit
    def total(x):
        result = 0.0
        for k in numba.prange(50):
            result += np.sin(k * x)
        return result

    assert_compiles(lambda x: total(x), [0.3, 0.7])
