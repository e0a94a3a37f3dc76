import numpy as np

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
