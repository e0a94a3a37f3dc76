import numpy as np
import pytest
from cases_table import assert_table_compiles, normal_points
from checks import assert_compiles
from scipy import special, stats

import buffon

y = np.random.default_rng(1).normal(size=9)
counts = np.arange(9) % 4
design = normal_points(3, count=9)
ENDS = np.arange(-11, 12)


def reason(function, example):
    compiled = buffon.compile(function, example)
    assert not compiled.compiled
    return compiled.reason


def test_slices():
    table = [
        lambda k: counts[:k].sum(),
        lambda k: np.sum((y[k:] - 0.5) ** 2),
        lambda k: len(y[:k]) + y[2:k].size + design[k:-1].shape[0],
        lambda k: y[:k] @ counts[:k],
        lambda k: y[k : 2 * k].prod(),
        lambda k: (design[k:] @ y[:3]).sum(),
        lambda k: design[:k].sum(axis=0),
        lambda k: design.T[..., k:].sum(axis=0).sum(),
        lambda k: design[:k, 1].sum() + design[k:][:, 2].sum(),
        lambda k: stats.poisson.logpmf(counts[:k], 2.0).sum() + stats.norm(1, 2).logpdf(y[k:]).sum(),
        lambda k: stats.norm(k, 2).logpdf(y[k:]).sum(),
        lambda k: float(sum(special.gammaln(counts[k:] + 1.0))),
        lambda k: np.all(y[:k] > 0) | (y[k:] > 1).any(),
    ]
    assert_table_compiles(table, ENDS)


def test_masks():
    table = [
        lambda x: x[x > 0].sum(),
        lambda x: np.log(x[x > 0]).sum(),
        lambda x: np.sum(y[x > 0] * x[x > 0] ** 2),
        lambda x: [np.mean(x[x > 0]), x[x > 0].var(), np.std(y[x > 0], ddof=1)],
        lambda x: [x[x < 0].max(), np.min(x[x > 0]), np.linalg.norm(x[x > 0])],
        lambda x: np.sum(2 ** (counts - 9 * (x < 0))[x >= 0]),
        lambda x: y[np.where(x > 0)].sum() + design[np.where(x > 0)[0], 1].sum(),
        lambda x: [np.where(x > 0)[0][0], np.flatnonzero(x > 0)[-1], len(np.nonzero(x > 0)[0])],
        lambda x: design[design * x[0] > 0].sum() + design[np.where(design > x[1])].sum(),
        lambda x: np.where(y[x > 0] > 0, x[x > 0], -1).sum(),
        lambda x: design[x > 0].mean(axis=0),
        lambda x: y[(x * 1e3 * (x < 0)).astype(int)[x > 0]].sum(),
    ]
    assert_table_compiles(table, normal_points(9))


def test_assignment():
    def by_mask(x):
        out, mask = np.zeros(9), x > 0
        out[mask] = np.sqrt(x[mask])
        out[~mask] += y[~mask]
        out[out > 1] *= 2
        return out

    def by_indices(x):
        out, index = np.ones((9, 3)), np.where(x > 0)[0]
        out[index] = design[index] * x[index][:, None]
        out[np.where(design > x[0])] -= 1
        out.T[x[1] > design.T] = 7
        return out

    def into_integers(x):
        out = np.arange(9)
        out[x > 0] = np.log(x[x > 0]) * 3
        return out

    def through_a_view(x):
        out, k = np.zeros(9), np.argmax(x)
        head = out[:k]
        out[k:] = x[0]
        out += y
        head += 1
        return np.append(out, head.sum())

    def not_through_a_copy(x):
        part = x[x > 0]
        x[:] = 1
        part *= 2
        return np.append(x, part.sum())

    table = [by_mask, by_indices, into_integers, through_a_view, not_through_a_copy]
    assert_table_compiles(table, normal_points(9))


def test_windows_of_fixed_size():
    def written(k):
        out = np.zeros(9)
        out[k : k + 3] = y[:3]
        return out

    table = [lambda k: y[k : k + 3], lambda k: design[3 * k : 3 * (k + 1), 1:], written]
    assert_table_compiles(table, np.arange(3))


def test_slices_in_long_loops():
    def moving(x):
        total = 0.0
        for i in range(len(x)):
            total += np.sin(x[i : i + 3].sum()) * np.exp(-(x[:i] ** 2)).sum() + x[i - 2 : i].sum()
        return total

    assert_compiles(moving, normal_points(40))


def test_the_largest_of_nothing_is_pythons_error():
    compiled = buffon.compile(lambda x: x[x > 0].max(), np.ones(2), compile=True)
    with pytest.raises(ValueError, match="zero-size"):
        compiled(-np.ones((1, 2)))


def test_refusals_say_why():
    assert "different masks" in reason(lambda x: (x[x > 0] + x[x > -1]).sum(), np.ones(3))
    assert "fixed size" in reason(lambda x: (x[x > 0] + y[:3]).sum(), np.ones(3))
    assert "given to cumsum" in reason(lambda x: np.cumsum(x[x > 0]).sum(), np.ones(3))
    assert "given to isinstance" in reason(lambda x: isinstance(x[x > 0], np.ndarray) * 1.0, np.ones(3))
