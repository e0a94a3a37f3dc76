import numpy as np
import pandas as pd
import pytest
from cases_table import assert_table_compiles, normal_points
from scipy import stats

import buffon

frame = pd.DataFrame(normal_points(2, count=6), columns=["a", "b"], index=list("uvwxyz"))
frame["group"] = [0, 1, 1, 0, 1, 0]
frame["gaps"] = [1.0, np.nan, 2.0, 4.0, np.nan, 3.0]


def in_place(x):
    residual = alias = frame.a - x[0]
    residual -= x[1] * frame.b
    total = np.zeros(6)
    total[:] = frame.b
    total += alias.abs()
    return total


def test_columns():
    table = [
        lambda x: ((frame["a"] - x[0] - x[1] * frame.b) ** 2).sum(),
        lambda x: np.exp(frame.a * x[0]).to_numpy(),
        lambda x: (frame.a - frame[["a", "b"]] @ x).values,
        lambda x: frame[["a", "b"]].dot(x).values + np.dot(frame[["a", "b"]], x),
        lambda x: x[frame["group"]],
        lambda x: frame.a @ (frame.b * x[0]),
        lambda x: stats.norm.logpdf(frame.a, x[0] * frame.b),
        lambda x: stats.norm(x[0], 2).logpdf(frame.a),
        lambda x: np.where(frame.a > x[0], frame.b, 0),
        lambda x: [len(frame.a * x[0]), sum(frame.a * x[0])],
        in_place,
    ]
    assert_table_compiles(table, normal_points(2))


def test_reductions_skip_nan_and_take_a_sample_variance():
    def reduced(x):
        column = frame.gaps * x[0]
        methods = [column.sum(), column.mean(), column.var(), column.std(), column.max(), column.prod()]
        return [*methods, np.sum(column), np.var(column), np.min(column), sum(column)]

    assert_table_compiles([reduced], normal_points(2))


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda x: (frame.a * x - frame.b[::-1]).sum(), "indexes differ"),
        (lambda x: (frame.a * x).cumsum().sum(), "to_numpy"),
        (lambda x: (frame * x).sum().sum(), "whole DataFrame"),
        (lambda x: (frame.gaps.astype("Float64") * x).sum(), "plain numeric"),
        (lambda x: (np.ma.masked_invalid(frame.gaps.values) * x).sum(), ""),
    ],
)
def test_the_rest_goes_to_python(function, why):
    compiled = buffon.compile(function, 1.0)
    assert not compiled.compiled and why in compiled.reason
    assert compiled(np.array([2.0])) == function(2.0)
