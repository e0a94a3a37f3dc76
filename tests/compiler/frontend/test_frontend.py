"""Long loops stay small in the graph, tracing does bounded work, and errors stay Python's."""

import math

import numpy as np
import pytest
from checks import assert_compiles

import buffon
from buffon.compiler.frontend.expressions import Expressions

Y = np.random.default_rng(0).normal(size=20_000)
ROWS, VECTORS = list(zip(Y.tolist(), Y[::-1].tolist())), list(Y.reshape(-1, 2))
POINTS = np.array([[0.1, 0.3], [-0.4, 0.6]])


def garch_in_an_array(x):
    var = np.ones(len(Y))
    for i in range(1, len(Y)):
        var[i] = np.exp(x[0]) + 0.1 * Y[i - 1] ** 2 + x[1] * var[i - 1]
    return -np.sum(Y**2 / var + np.log(var))


def garch_in_scalars(x):
    var, total = 1.0, 0
    for y in Y:
        total -= y**2 / var + np.log(var)
        var = np.exp(x[0]) + 0.1 * y**2 + x[1] * var
    return total


def garch_in_a_list(x):
    var = [1.0]
    for y in Y[:-1]:
        var.append(np.exp(x[0]) + 0.1 * y**2 + x[1] * var[-1])
    return -np.sum(Y**2 / np.array(var) + np.log(var))


def four_deep(x):
    total = 0
    for i in range(12):
        for j in range(12):
            for k in range(12):
                for m in range(12):
                    if x[0] * i > j + 0.05:
                        continue
                    total += np.sin(x[1] * k + m)
    return total


LONG = {
    **{f.__name__: f for f in (garch_in_an_array, garch_in_scalars, garch_in_a_list, four_deep)},
    "tuples": lambda x: sum(np.cos(a * x[0] + b * x[1]) for a, b in ROWS),
    "arrays": lambda x: sum(np.cos(vector @ x) for vector in VECTORS),
    "comprehension": lambda x: np.array([math.cos(a * x[0]) * x[1] for a in Y]).sum(),
    "matrix": lambda x: np.sum([[np.cos(a * x[0] + b * x[1]) for a in Y[:99]] for b in Y[:99]]),
}


@pytest.fixture
def steps(monkeypatch):
    """The nodes of syntax that have been interpreted."""
    visited, visit = [], Expressions.visit
    monkeypatch.setattr(Expressions, "visit", lambda *args: visited.append(None) or visit(*args))
    return visited


@pytest.mark.parametrize("name", LONG)
def test_long_loops_are_loops_in_the_graph(name, steps):
    function, step = LONG[name], np.array([1e-6, -2e-6])
    compiled = assert_compiles(function, POINTS, rtol=1e-10)
    assert len(steps) < 5000
    assert len(list(compiled._function.graph.walk())) < 150
    change = (compiled(POINTS + step) - compiled(POINTS - step)) / 2
    np.testing.assert_allclose(compiled.gradient(POINTS) @ step, change, rtol=1e-5)


def test_loops_on_known_values_stay_in_python():
    def f(x):
        sizes, table = [], np.zeros(500)
        for k in range(500):
            sizes.append(k % 3 + 1)
            table[k] = table[k - 1] + k
        return x[0] * np.ones(sizes[-1]).sum() * table[-1]

    assert not any(node.regions for node in assert_compiles(f, POINTS)._function.graph.walk())


def test_a_traced_range_has_the_bound_of_its_counter():
    def f(x):
        return sum(np.sin(x[0] * j) * np.cos(x[1] * i) for i in range(300) for j in range(i))

    graph = assert_compiles(f, POINTS, rtol=1e-10)._function.graph
    assert {node.attr for node in graph.walk() if node.op == "loop"} >= {298, 299}


def test_past_the_limits_python_takes_over():
    def unrolls(x):
        return len({k: np.sin(x[0] * k) for k in range(20_000)})

    assert "30,000 operations" in buffon.compile(unrolls, POINTS[0]).reason


def wrong_handler(x):
    try:
        return math.log(x)
    except ZeroDivisionError:
        return 0.0


def raises_again(x):
    try:
        return math.sqrt(x)
    except ValueError:
        raise KeyError("outside") from None


@pytest.mark.parametrize(
    ("function", "error"), [(lambda x: math.log(x), ValueError), (wrong_handler, ValueError), (raises_again, KeyError)]
)
def test_what_no_handler_takes_is_raised(function, error):
    compiled = buffon.compile(function, 1.0, compile=True)
    with pytest.raises(error):
        compiled(np.r_[np.ones(50), -1.0, np.ones(50)])


def test_a_failed_factorisation_tries_again_with_jitter():
    def f(x):
        k = np.array([[1.0, x[0]], [x[0], 1.0]])
        try:
            low = np.linalg.cholesky(k)
        except np.linalg.LinAlgError:
            low = np.linalg.cholesky(k + 9 * np.eye(2))
        return low.sum() * x[1]

    points, step = np.array([[0.5, 1.0], [2.0, 3.0]]), np.array([1e-6, 1e-6])
    compiled = assert_compiles(f, points)
    change = (compiled(points + step) - compiled(points - step)) / 2
    np.testing.assert_allclose(compiled.gradient(points) @ step, change, rtol=1e-6)


def test_a_handler_that_cannot_compile_waits_until_it_is_needed(capsys):
    def f(x):
        try:
            return math.log(x)
        except ValueError as error:
            print(error)
            return -1.0

    compiled = buffon.compile(f, 1.0)
    assert compiled([1.0]) == 0 and compiled.compiled
    assert compiled([-1.0]) == -1 and "domain" in capsys.readouterr().out
