import importlib
import warnings

import numpy as np
import pytest
from scipy import optimize

import buffon
from buffon.random.bits import numpy_generator, seed
from buffon.runtime import advice
from buffon.runtime.generators import generators


def in_python(function, example=0.0, **options):
    return buffon.compile(function, example, compile=False, **options)


def root(x):
    return optimize.brentq(lambda t: t - x, -100, 100)


def test_each_call_gets_numpys_stream_for_its_words():
    words = seed(np.arange(3, dtype=np.uint64), 0, np.arange(4))

    def draws(rng):  # an odd number of half words, so that a spare one would carry over
        return rng.random(3, np.float32).tolist()

    assert [draws(rng) for rng in generators(words)] == [draws(numpy_generator(row)) for row in words]


def test_spawned_generators_differ_from_call_to_call():
    words = seed(np.arange(3, dtype=np.uint64), 0, np.arange(4))
    first, again = ([rng.spawn(1)[0].random() for rng in generators(words)] for _ in range(2))
    assert first == again
    assert len(set(first)) == 4


def test_a_function_that_draws_may_start_another_run():
    def outer(rng, inner):
        if inner:
            buffon.simulate(lambda rng: rng.random(), n=100, rng=2, compile=False)
        return rng.random()

    with warnings.catch_warnings(action="ignore"):
        a, b = (buffon.simulate(outer, n=4, args=(x,), rng=1, compile=False).value for x in (True, False))
    assert a == b


def test_a_reused_buffer_is_copied():
    buffer = np.zeros(2)

    def fill(x):
        buffer[:] = x
        return {"y": buffer, "z": [x, 1]}

    values = in_python(fill)([1.0, 2.0])
    assert values["y"].tolist() == [[1, 1], [2, 2]]
    assert values["z"].tolist() == [[1, 1], [2, 1]]


@pytest.mark.parametrize("vectorized", [False, True])
def test_masked_results_are_nan(vectorized):
    np.testing.assert_array_equal(in_python(np.ma.log, 1.0, vectorized=vectorized)([1.0, -1.0]), [0, np.nan])


def test_an_error_shows_the_point_as_it_was_given():
    def shift(p):
        p["v"] -= 3
        return 1 / int(p["v"][0])

    with pytest.raises(ZeroDivisionError) as caught:
        in_python(shift, {"v": [0.0], "w": 0.0})({"v": [[1.0], [3.0]], "w": [5.0, 6.0]})
    assert caught.value.__notes__ == ["buffon was calling f at {'v': [3.], 'w': 6.}"]


def test_numpy_stays_quiet_unless_the_user_wants_errors():
    with warnings.catch_warnings(action="error"):
        assert np.isnan(in_python(np.log)([-1.0])).all()
        buffon.integrate(lambda x: np.where(x > 0, np.sqrt(x), 0), (-1, 1), n=2048, rng=1, compile=False)
    with np.errstate(invalid="raise"), pytest.raises(FloatingPointError):
        buffon.integrate(np.sqrt, (-1, 3), n=2048, rng=1, compile=False)


def test_a_reason_names_the_call_quotes_the_line_and_gives_remedies():
    reason = buffon.compile(root, 0.0).reason
    assert f"{__file__}, line {root.__code__.co_firstlineno + 1}: " in reason
    assert "optimize.brentq" in reason.partition("`")[0]
    assert "`return optimize.brentq(lambda t: t - x, -100, 100)`" in reason
    assert "vectorized=True" in reason
    assert "executor=" in reason


def test_a_function_that_draws_is_not_told_to_take_a_batch():
    reason = buffon.simulate(lambda rng: root(rng.random()), n=1024, rng=1).reason
    assert "executor=" in reason
    assert "vectorized" not in reason


def test_a_reason_stops_at_the_call_into_an_installed_package(tmp_path, monkeypatch):
    (packages := tmp_path / "site-packages").mkdir()
    (packages / "some_solver.py").write_text("def solve(x):\n    return float(repr(float(x)))\n")
    monkeypatch.syspath_prepend(packages)
    solver = importlib.import_module("some_solver")
    reason = buffon.compile(lambda x: 2 * solver.solve(x), 0.0).reason
    assert reason.startswith(__file__)
    assert "the call of solver.solve cannot be followed" in reason


def test_a_slow_run_is_told_once(monkeypatch):
    def run(**options):
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert not buffon.integrate(root, (0, 1), n=2048, rng=1, **options).warnings
        return caught

    monkeypatch.setattr(advice, "_told", set())
    assert not run()
    monkeypatch.setattr(advice, "SLOW_SECONDS", 0)
    assert not run(compile=False)
    (warning,) = run()
    assert (warning.category, warning.filename) == (buffon.PerformanceWarning, __file__)
    assert "brentq" in str(warning.message)
    assert not run()
