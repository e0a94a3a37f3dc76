"""`reduce`, `accumulate`, `outer` and `at`."""

import numpy as np
from checks import assert_compiles

import buffon

POINTS = np.random.default_rng(4).normal(size=(9, 2, 6))
GROUPS = np.array([0, 2, 2, 1, 0, 2])


def test_reduce_accumulate_and_outer():
    def results(x):
        return {
            "add": np.add.reduce(x),
            "all axes": np.multiply.reduce(x, axis=None),
            "logaddexp": np.logaddexp.reduce(x, axis=1, keepdims=True),
            "list": np.logaddexp.reduce([x[0], x[1]]),
            "in order": np.subtract.reduce(x, axis=1),
            "truth": np.logical_or.reduce(x > 1, axis=1),
            "running": np.maximum.accumulate(x, axis=1),
            "counts": np.add.accumulate(x[0] > 0),
            "outer": np.subtract.outer(x, GROUPS),
            "known": np.subtract.outer(GROUPS, GROUPS) * x[0],
        }

    assert_compiles(results, POINTS)


def test_at_counts_repeated_indices():
    def results(x):
        sums, counts, highest, bins = np.zeros(3), np.zeros(3), np.full(3, -np.inf), np.zeros((2, 2))
        np.add.at(sums, GROUPS, x[0])
        np.subtract.at(counts, GROUPS, 1)
        np.maximum.at(highest, GROUPS, x[1])
        np.add.at(bins, ((x[0] > 0).astype(int), GROUPS % 2), x[1])
        return np.concatenate([sums, counts, highest, bins.ravel()])

    assert_compiles(results, POINTS)


def test_at_on_an_outside_array_is_hidden_state():
    calls = np.zeros(1)

    def counting(x):
        np.add.at(calls, [0], 1)
        return x + calls[0]

    assert not buffon.compile(counting, 1.0).compiled
