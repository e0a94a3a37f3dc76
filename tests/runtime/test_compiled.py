import numpy as np
from scipy import stats

import buffon
from buffon.runtime.function import UserFunction


def test_later_calls_are_checked_at_one_point_each(monkeypatch):
    points, checked = np.arange(100.0), []
    monkeypatch.setattr(UserFunction, "check", lambda _, batch: checked.append(batch.tolist()))
    compiled = buffon.compile(lambda x: x * x, 1.0, compile=True)
    checked.clear()
    for _ in range(4):
        np.testing.assert_equal(compiled(points), points**2)
    assert list(map(len, checked)) == [100, 1, 1, 1]
    assert len({batch[0] for batch in checked[1:]}) == 3


def test_data_that_changes_between_calls_is_noticed():
    weights, points = np.ones(3), np.ones((20, 3))
    compiled = buffon.compile(lambda x: x @ weights, points[0])
    for _ in range(3):
        np.testing.assert_equal(compiled(points), 3.0)
    weights[0] = 5
    np.testing.assert_equal(compiled(points), 7.0)


def test_a_gradient_at_whole_numbers_is_not_zero():
    np.testing.assert_equal(buffon.compile(lambda x: x @ x, [1, 2]).gradient([[1, 2]]), [[2.0, 4.0]])


def test_a_generator_expression_compiles_without_source():
    compiled = buffon.compile(eval("lambda x: sum(v * v for v in x)"), np.ones(2), compile=True)
    np.testing.assert_equal(compiled([[1, 2], [3, 4]]), [5, 25])


def test_the_remedy_for_rvs_is_a_method_of_the_generator():
    chance = buffon.simulate(lambda rng: stats.uniform.rvs(random_state=rng), n=200, rng=1)
    assert "in place of rvs" in chance.reason


def test_a_print_in_a_guard_compiles_until_a_point_reaches_it(capsys):
    def root(x):
        if x < 0:
            print("negative")
            return 0.0
        return np.sqrt(x)

    compiled = buffon.compile(root, 1.0)
    assert compiled([4.0]) == [2.0] and compiled.compiled
    assert compiled([-1.0]) == [0.0] and not compiled.compiled
    assert "negative" in capsys.readouterr().out
