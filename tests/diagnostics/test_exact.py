import csv
from pathlib import Path

import numpy as np
import pytest
from exact_draws import ar1, ar1_ess, assert_covers
from scipy import special, stats

from buffon.diagnostics import ess, mcse, rhat
from buffon.diagnostics.ranks import doubled_ranks, normal_quantile
from buffon.diagnostics.verdict import ReliabilityWarning

DATA = Path(__file__).parents[3] / "shared" / "data" / "diagnostics"
COLUMNS = {
    **{f"rhat_{kind}": (rhat, kind, {}) for kind in ("rank", "raw")},
    **{f"ess_{kind}": (ess, kind, {}) for kind in ("bulk", "tail", "mean", "sd", "median", "raw")},
    **{f"mcse_{kind}": (mcse, kind, {}) for kind in ("mean", "sd", "median")},
    **{
        f"{function.__name__}_quantile{percent:02}": (function, "quantile", {"prob": percent / 100})
        for function in (ess, mcse)
        for percent in (1, 10, 30)
    },
}


def read(name):
    lines = [line for line in (DATA / name).read_text().splitlines() if line.strip() and line[0] != "#"]
    return list(csv.DictReader(lines))


@pytest.mark.skipif(not DATA.exists(), reason="the reference values of R's posterior package are not here")
def test_equals_the_r_package_posterior():
    reference = read("reference_posterior.csv")
    names = [row[""] for row in reference]
    x = np.array([[[float(row[name]) for name in names] for row in read(f"blocker.{k}.csv")] for k in (1, 2)])
    assert set(reference[0]) == {"", *COLUMNS}
    for column, (function, kind, options) in COLUMNS.items():
        expected = [float(row[column]) for row in reference]
        np.testing.assert_allclose(function(x, kind, **options), expected, 0, 1e-8, err_msg=column)


def test_normal_quantile_equals_scipy():
    p = np.concatenate([np.geomspace(1e-20, 0.5, 2000), np.linspace(0.001, 0.999, 2000)])
    np.testing.assert_allclose(normal_quantile(p), special.ndtri(p), 0, 1e-13)


def test_ties_get_average_ranks():
    x = np.random.default_rng(0).integers(5, size=(3, 2, 20))
    expected = stats.rankdata(x.reshape(3, -1), axis=1).reshape(x.shape)
    np.testing.assert_array_equal(doubled_ranks(x) / 2 + 1, expected)


def test_raw_rhat_by_hand():
    assert rhat([[1, 2, 3, 4], [3, 4, 5, 6]], "raw") == pytest.approx(np.sqrt((5 / 4 + 2) / (5 / 3)))


@pytest.mark.parametrize("phi", [-0.5, 0, 0.9])
def test_ess_of_ar1(phi):
    x = ar1(phi, 4, 2501, 40)
    for kind in ("bulk", "mean", "raw"):
        assert ess(x, kind).mean() == pytest.approx(ar1_ess(phi, 4, 2501), rel=0.07)
    assert ess(x, "sd").mean() == pytest.approx(ar1_ess(phi**2, 4, 2501), rel=0.07)


def test_mcse_covers_where_the_naive_error_does_not():
    x = ar1(0.8, 4, 500, 500)
    pooled = x.reshape(-1, 500)
    for kind, value, truth in (
        ("mean", pooled.mean(0), 0),
        ("sd", pooled.std(0), 1),
        ("median", np.median(pooled, 0), 0),
    ):
        reach = 1.96 * mcse(x, kind)
        assert_covers((value - reach, value + reach), truth)
    with pytest.raises(AssertionError):
        assert_covers(pooled.mean(0) + np.array([[-1.96], [1.96]]) / np.sqrt(2000), 0)


def test_trailing_axes_are_separate_quantities():
    x = ar1(0.5, 2, 101, 2, 3)
    for function in (rhat, ess, mcse):
        assert function(x).shape == (2, 3)
        assert function(x)[1, 2] == pytest.approx(function(x[:, :, 1, 2]), rel=1e-12)


def test_constant_stuck_and_nan_chains_never_pass():
    spoiled = ar1(0, 4, 200)
    spoiled[2, 77] = np.nan
    for x in (np.full((4, 200), 0.1), np.arange(4)[:, None] / 7 + np.zeros(200), spoiled):
        assert not rhat(x) < 1.01
        assert not ess(x) > 100


def test_duplicate_chains_never_pass():
    with pytest.warns(ReliabilityWarning, match="copies"):
        assert np.isnan(rhat(np.tile(ar1(0, 1, 500), (4, 1))))


@pytest.mark.parametrize("scale", [1e-20, 1e-200, 1e200])
def test_scale_changes_nothing(scale):
    x = ar1(0.5, 4, 300)
    assert rhat(x * scale) == pytest.approx(rhat(x), rel=1e-4)  # rounding may break the tie at the median
    assert ess(x * scale, "sd") == pytest.approx(ess(x, "sd"))
    assert mcse(x * scale) / scale == pytest.approx(mcse(x))


def test_antithetic_chains_are_worth_more_than_their_length():
    assert ess(ar1(-0.9, 4, 1000)) > 4000


def test_bernoulli_draws():
    x = np.random.default_rng(0).random((4, 1000)) < 0.1
    assert rhat(x) == pytest.approx(1, abs=0.005)
    assert ess(x, "tail") == pytest.approx(4000, rel=0.2)


def test_folding_sees_unequal_spreads():
    x = ar1(0, 4, 1000) * [[1], [1], [1], [3]]
    assert rhat(x, "split") < 1.01 < 1.1 < rhat(x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rhat(np.zeros((1000, 2))), r"\(chain, draw, ...\).*\(1000, 2\)"),
        (lambda: rhat([["a"] * 5]), "real numbers"),
        (lambda: rhat(np.zeros((1, 9)), "raw"), "has one"),
        (lambda: ess(np.zeros((2, 9)), "bluk"), "'bulk'.*'bluk'"),
        (lambda: ess(np.zeros((2, 9)), "quantile"), "needs prob"),
        (lambda: mcse(np.zeros((2, 9)), prob=0.1), "goes with"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
