import numpy as np
import pytest
from cases_table import assert_table_compiles, normal_points
from scipy import linalg

import buffon


def positive(a):
    return a @ np.swapaxes(a, -1, -2) + np.eye(a.shape[-1])


@pytest.mark.parametrize("n", [1, 2, 4, 5, 17])
def test_factorisations(n):
    table = [
        lambda a: np.linalg.cholesky(np.tril(np.ones((n, n))) * positive(a)),
        lambda a: np.linalg.solve(a, a[0] + 1),
        lambda a: np.linalg.inv(a),
        lambda a: np.linalg.slogdet(a),
    ]
    assert_table_compiles(table, normal_points(n, n), rtol=1e-9, atol=1e-11)


def test_stacks_and_products():
    table = [
        lambda a: np.linalg.cholesky(positive(a), upper=True),
        lambda a: np.linalg.det(a),
        lambda a: np.linalg.slogdet(a).logabsdet,
        lambda a: np.linalg.solve(a, a[0, 0]),
        lambda a: np.linalg.solve(a[0], a),
        lambda a: [np.linalg.matrix_power(a[0], n) for n in (-2, 0, 1, 5)],
        lambda a: np.linalg.multi_dot([a[0], a[1], a[2, 0]]),
        lambda a: np.linalg.multi_dot([a[0, 0], a[1], a[2]]),
        lambda a: np.linalg.det(a[0] * [1, 0]),
    ]
    assert_table_compiles(table, normal_points(6, 2, 2), rtol=1e-9)


@pytest.mark.parametrize("n", [1, 2, 7])
def test_spectra(n):
    table = [
        lambda a: np.linalg.eigvalsh(a),
        lambda a: linalg.eigvalsh(np.ones((n, n)) * a[0, 0]),
        lambda a: linalg.expm(a / 20),
        lambda a: linalg.expm(30 * (a - a.T)),
    ]
    assert_table_compiles(table, normal_points(n, n), rtol=1e-10, atol=1e-12)


def test_norms():
    table = [
        lambda a: [np.linalg.norm(a[0], order) for order in (None, 0, 1, 2, 4, np.inf, -np.inf)],
        lambda a: [np.linalg.norm(a, order) for order in (None, "fro", 1, -1, np.inf, -np.inf)],
        lambda a: np.linalg.norm(a, axis=-1, keepdims=True),
        lambda a: np.linalg.norm(0 * a),
        lambda a: linalg.norm(a, 1, axis=0),
    ]
    assert_table_compiles(table, normal_points(3, 4))


@pytest.mark.parametrize("lower", [False, True])
def test_scipy(lower):
    known = positive(normal_points(3, 3)[0])
    table = [
        lambda a: linalg.cholesky(positive(a), lower=lower),
        lambda a: linalg.cho_solve(linalg.cho_factor(positive(a), lower), a[0]),
        lambda a: linalg.cho_solve(linalg.cho_factor(known, lower), a),
        lambda a: linalg.solve_triangular(a, a[1], lower=lower),
        lambda a: linalg.solve_triangular(a, known, "T", lower, unit_diagonal=True),
        lambda a: linalg.solve(positive(a), a, lower, assume_a="pos"),
        lambda a: linalg.solve(a, known[0], lower, assume_a="sym"),
        lambda a: linalg.solve(known, a[0]),
        lambda a: linalg.inv(a) * linalg.det(a),
        lambda a: linalg.block_diag(a[:2], 3, a[0]),
        lambda a: linalg.toeplitz(a[0], a.ravel()[:5]) + linalg.toeplitz(a[1])[:, :1],
    ]
    assert_table_compiles(table, normal_points(3, 3), rtol=1e-9, atol=1e-11)


def test_an_ill_conditioned_known_matrix_is_solved_with_a_small_residual():
    hilbert = linalg.hilbert(10)[::-1]
    residual = buffon.compile(
        lambda x: hilbert @ (np.linalg.solve(hilbert, hilbert @ x) - x), np.ones(10), compile=True
    )
    assert np.abs(residual(normal_points(10))).max() < 1e-14


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: np.linalg.cholesky(x * np.eye(6))[0, 0], np.linalg.LinAlgError),
        (lambda x: np.linalg.inv(x * np.eye(2))[0, 0], np.linalg.LinAlgError),
        (lambda x: linalg.det(np.eye(2) / x), ValueError),
    ],
)
def test_failures_are_pythons(function, error):
    compiled = buffon.compile(function, 1.0, compile=True)
    with pytest.raises(error), np.errstate(all="ignore"):
        compiled(np.array([1.0, 0.0]))
