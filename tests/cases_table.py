"""Compares a table of expressions with NumPy in one compiled call."""

import numpy as np
from checks import assert_compiles


def assert_table_compiles(table, points, **tolerances):
    """Each function in `table` gives NumPy's values, shape and kind of number at each point."""
    with np.errstate(all="ignore"):
        kinds = [np.asarray(function(np.copy(points[0]))).dtype.kind for function in table]
    names = [f"case {k} on line {function.__code__.co_firstlineno}" for k, function in enumerate(table)]

    def together(x):
        results = {name: np.asarray(function(x.copy())) for name, function in zip(names, table)}
        same_kind = [results[name].dtype.kind == kind for name, kind in zip(names, kinds)]
        return {"kinds": np.array(same_kind), **results}

    return assert_compiles(together, points, **tolerances)


def normal_points(*shape, count=5):
    return np.random.default_rng(0).normal(size=(count, *shape))
