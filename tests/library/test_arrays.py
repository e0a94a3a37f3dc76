"""Creation, moving, products and reductions, against NumPy."""

import copy
import functools
import itertools
import operator

import numpy as np
import pytest
from cases_table import assert_table_compiles, normal_points
from scipy.spatial import distance

import buffon

known = np.arange(12.0).reshape(3, 4) - 5


def test_grids_and_triangles():
    table = [
        lambda a: np.linspace(a[0, 0], a[0, 1], 7),
        lambda a: np.linspace(0, a[0], 3, endpoint=False),
        lambda a: np.linspace(a[0, 0], 2, 4, retstep=True)[1],
        lambda a: np.logspace(a[0, 0], 1, 5),
        lambda a: np.geomspace(-1, -abs(a[0, 0]), 5),
        lambda a: np.meshgrid(a[0], [1, 2]),
        lambda a: np.meshgrid(a[0], a[:, 0], indexing="ij"),
        lambda a: np.broadcast_arrays(a[0], known),
        lambda a: np.diag(a[0], -1) + np.diagflat([a[1]], 1),
        lambda a: np.diag(a, 1) + np.trace(a),
        lambda a: np.tril(a, 1) + np.triu(a > 0),
        lambda a: np.vander(a[0], 3),
    ]
    assert_table_compiles(table, normal_points(3, 4))


def test_joining_and_splitting():
    table = [
        lambda a: np.column_stack([a[:, 0], known, [1, 2, 3]]),
        lambda a: np.dstack([a, known]),
        lambda a: np.block([[a, known], [np.ones((1, 7)), a[0, 0]]]),
        lambda a: np.split(a, 2, axis=1),
        lambda a: np.array_split(a[0], [1])[1],
        lambda a: np.insert(a, 1, 7, axis=0),
        lambda a: np.insert([1, 2], 0, a[0, 0] * 5),
        lambda a: np.pad(a, ((1, 0), (2, 1)), constant_values=(a[0, 0], 3)),
        lambda a: [np.pad(a[0], 2, mode) for mode in ("edge", "reflect", "wrap")],
        lambda a: np.r_[0, a[0], 1:3, a[1, 1]],
        lambda a: np.c_[a, np.ones(3)],
        lambda a: np.take_along_axis(a, np.argmax(a, 1, keepdims=True), 1),
        lambda a: a.tolist(),
        lambda a: a.flat[::5] + a.real.mT[0],
    ]
    assert_table_compiles(table, normal_points(3, 4))


def test_writes_reach_every_view():
    def written(a):
        out = np.zeros((3, 3))
        row, halves = out[1], np.split(a, 2, axis=1)
        out.fill(a[0, 0])
        np.fill_diagonal(out, a[1])
        out.flat[::4] += 1
        np.copyto(out[0], a[2, :3], where=a[0, :3] > 0)
        halves[1][:] = 2
        a[1].sort()
        copy.copy(a)[0] = 9
        copy.deepcopy({"a": a})["a"][0] = 9
        np.einsum("ii->i", a[:, :3])[:] += 1
        return np.concatenate([out, row, a], axis=None)

    assert_table_compiles([written], normal_points(3, 4))


def test_products():
    table = [
        lambda a: np.cross(a[:, 0], known.T),
        lambda a: np.kron(a, [1, 2]),
        lambda a: np.inner(a, known) + np.vdot(a, a),
        lambda a: np.tensordot(a, known, (0, 0)) + np.tensordot(a, known),
        lambda a: np.tensordot(a[0], a, 0),
        lambda a: np.vecdot(a, known),
        lambda a: np.einsum("ni,ij,nj->", known, a.T @ a, known),
        lambda a: np.einsum("ni, ij, nj -> n", a, known.T @ known, a),
        lambda a: np.einsum("kj,ij", a, known[:2]),
        lambda a: np.einsum("...i,...i->...", a[:, None], known[:2]),
        lambda a: np.einsum("ii", a[:, :3]) + np.einsum("ij,->j", a, 2),
        lambda a: np.einsum("i...j,jj", a[:, None], a.T @ known),
        lambda a: np.einsum("ij,ij->i", a > 0, known > 0),
        lambda a: [distance.cdist(a, known, metric) for metric in ("euclidean", "cityblock", "cosine")],
        lambda a: distance.squareform(distance.pdist(a, "sqeuclidean")),
    ]
    assert_table_compiles(table, normal_points(3, 4))


def test_statistics():
    table = [
        lambda a: np.average(known, 1, a[0] ** 2) + np.average(a, weights=known),
        lambda a: np.ptp(a, axis=0),
        lambda a: np.cov(a) + np.cov(a[0], bias=True),
        lambda a: np.corrcoef(a[:, :2], known[:, 0], rowvar=False),
        lambda a: [np.allclose(a, a + 1e-9), np.allclose(a, 1), np.array_equal(a, a), np.array_equal(a, a[0])],
        lambda a: np.sum(a, 0, where=a > 0, initial=2) + a.max(0, where=known > 0, initial=-1),
        lambda a: np.mean(a, 1, where=known != 0) + np.all(a > 0, where=known > 4),
        lambda a: np.cumsum(a > 0, dtype=float),
        lambda a: np.divide(a, known, out=np.zeros_like(a), where=known != 0),
        lambda a: np.sum(a, 0, out=a[1]) + a,
    ]
    assert_table_compiles(table, normal_points(3, 4))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_reductions_that_skip_nan():
    reductions = [np.nansum, np.nanprod, np.nanmean, np.nanmax, np.nanmin, np.nanstd, np.median]
    table = [
        lambda a: [reduction(np.log(a), axis=0) for reduction in reductions],
        lambda a: [np.nanargmax(np.log(a)), np.nanargmin(np.log(a))],
        lambda a: np.nancumsum(np.log(a)) + np.nanvar(np.log(a), ddof=1),
        lambda a: [max(np.log(a[0])), min(np.log(a[1]))],
    ]
    assert_table_compiles(table, normal_points(3, 4, count=12))


@pytest.mark.parametrize("n", [0, 1, 2, 3, 7, 16, 17])
def test_lengths(n):
    table = [
        lambda x: np.sort(np.log(x[:n])),
        lambda x: np.argsort(np.rint(x[:n]), stable=True),
        lambda x: [x[:n].sum(), x[:n].prod(), x[:n] @ x[:n], np.trapezoid(x[:n])],
        lambda x: np.concatenate([np.cumsum(x[:n]), np.diff(x[:n])]),
        lambda x: np.searchsorted(np.linspace(-1, 1, n), np.log(x + 1)),
    ]
    assert_table_compiles(table, normal_points(17))


def test_order_statistics_and_counting():
    edges = np.r_[-2, -1, -1, np.geomspace(0.001, 2, 12)]
    table = [
        lambda a: np.sort(a, axis=0) + np.median(a, axis=1, keepdims=True),
        lambda a: np.percentile(a, [0, 16, 84, 100]) + np.median(a),
        lambda a: np.quantile(a, [0.3, 0.9], axis=1),
        lambda a: np.quantile(known, 1 / (1 + a[0, 0] ** 2)),
        lambda a: [np.searchsorted(edges, np.rint(a * 2), side) for side in ("left", "right")],
        lambda a: np.sort(a[0]).searchsorted(0.1),
        lambda a: np.digitize(a, [1, 0, -1]) + np.digitize(a, edges, right=True),
        lambda a: np.bincount([0, 3, 3, 1], a[0]),
        lambda a: np.bincount(np.argmax(a, 0), minlength=3),
        lambda a: np.histogram(np.rint(a), 4, (-1, 1))[0],
        lambda a: np.histogram(known, edges, weights=a)[0],
    ]
    assert_table_compiles(table, normal_points(3, 4))


def huber(r, width=1.0):
    return r * r / 2 if abs(r) < width else width * (abs(r) - width / 2)


vectorized = np.vectorize(huber)


def test_callbacks_and_builtins():
    table = [
        lambda a: np.select([a < -1, a < 0], [known, a**2], 5),
        lambda a: np.choose(np.argmax(a, 0), [a[0], 1, known[0]]),
        lambda a: np.piecewise(a, [a < -1, a > 0], [3, np.sqrt, lambda v: v * v]),
        lambda a: np.apply_along_axis(lambda row, k: row[:2] * k, 0, a, 2),
        lambda a: vectorized(a, width=known + 6),
        lambda a: np.vectorize(lambda k: k * a[0, 0])(known),
        lambda a: np.vectorize(lambda v: v * 3, otypes=[int])(a),
        lambda a: functools.reduce(operator.mul, a[0]) + functools.reduce(lambda s, v: s * v + 1, a, 2),
        lambda a: sorted(a[0]) + sorted([a[1, 0], 0.5], key=abs, reverse=True),
        lambda a: [round(a[0, 0], 2), round(float(a[0, 1]), 1), max(a[0], key=abs)],
        lambda a: sum(a[k] for k in filter(lambda k: k != 1, range(3))) + next(row for row in a),
        lambda a: sum(u @ v for u, v in itertools.combinations(a, 2)) + max(itertools.accumulate(a[0])),
        lambda a: max({"u": a.item(1), "v": a[1, 1]}.values()) + np.isin(np.argmax(a, 0), [0, 2]),
        lambda a: a.clip(0, 1).dot(a[0]) + a.round(1)[:, 0],
    ]
    assert_table_compiles(table, normal_points(3, 4))


def test_vectorize_truncates_when_its_first_result_is_an_integer():
    ramp = np.vectorize(lambda v: v if v > 0 else 0)
    compiled = buffon.compile(lambda x: ramp(x).sum(), np.array([0.5, 1.5]), compile="auto")
    assert compiled(np.array([[0.5, 1.5], [-1.0, 1.5]])).tolist() == [2.0, 1.0]


DATA = {
    "list": known.tolist(),
    "int": known.astype(np.int32),
    "bool": known > 0,
    "float32": known.astype(np.float32),
    "fortran": np.asfortranarray(known),
    "strided": np.repeat(known, 2, axis=1)[::-1, ::2],
    "big-endian": known.astype(">f8"),
}


@pytest.mark.parametrize("data", DATA.values(), ids=DATA)
def test_kinds_of_data(data):
    table = [
        lambda a: a * data,
        lambda a: np.dot(data, a[0]),
        lambda a: np.concatenate([a, data]),
        lambda a: np.einsum("ij,ij,j->i", data, data, a[0]),
        lambda a: np.asarray(data)[np.argmax(a[:, 0])] * a[0],
        lambda a: np.asarray(data)[a > 0].sum() * a[0, 0],
        lambda a: np.interp(a, [0, 1, 2, 3], data[1]),
    ]
    assert_table_compiles(table, normal_points(3, 4))


cube = np.arange(60.0).reshape(3, 4, 5)
KEYS = [
    lambda i: i[0],
    lambda i: (slice(None), i),
    lambda i: (..., i[1]),
    lambda i: (i, slice(1, 3), i),
    lambda i: (i[0], slice(None), i),
    lambda i: (slice(None), i[:, None], [0, 2]),
    lambda i: (None, 1, i, None),
    lambda i: (np.array([True, False, True]), i),
    lambda i: (slice(None, None, -1), i[0], i[1]),
    lambda i: (slice(None), i, ..., i),
    lambda i: [i[0], 1],
]


def test_traced_indices_in_every_position():
    def read_and_write(key, i):
        out = cube.copy()
        out[key(i)] = -cube[key(i)]
        return np.append(out, cube[key(i)].shape), cube[key(i)]

    table = [lambda i, key=key, k=k: read_and_write(key, i)[k] for key in KEYS for k in (0, 1)]
    assert_table_compiles(table, np.array([[0, 1], [2, -2], [-3, 2]]))


@pytest.mark.parametrize("index", [4, -5])
def test_an_index_out_of_range_raises(index):
    compiled = buffon.compile(lambda i: cube[0, i].sum(), np.array([0, 1]), compile=True)
    with pytest.raises(IndexError):
        compiled(np.array([[0, index]]))
