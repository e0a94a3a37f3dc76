import pickle
import subprocess
import sys

import numpy as np
import pytest
from checks import assert_estimates
from exact_draws import ar1, ar1_ess, assert_covers

from buffon import diagnostics
from buffon.diagnostics.verdict import ReliabilityWarning
from buffon.results.chains import Chains


def chains(draws, **options):
    return Chains(draws, **{"stats": {}, "acceptance_rate": 0.5} | options)


@pytest.fixture(scope="module")
def fit():
    draws = {"<mu>": ar1(0.5, 4, 1000), "theta": ar1(0.5, 4, 1000, 3, rng=1), "label": np.full((4, 1000), 0.1)}
    return chains(draws, stats=lambda: {"lp": np.ones((4, 1000)), "step": np.arange(4)}, log_density=lambda x: 0)


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
@pytest.mark.parametrize(("phi", "count", "draws"), [(0.8, 4, 1000), (0.99, 8, 600), (0.98, 1, 2500), (-0.5, 2, 500)])
def test_expect_covers_where_the_naive_error_does_not(phi, count, draws):
    x = ar1(phi, count, draws, 600)
    estimate = chains(x).expect()
    assert_covers(estimate.interval(), 0)
    with pytest.raises(AssertionError):
        assert_covers(estimate.value + np.array([[-1.96], [1.96]]) / np.sqrt(count * draws), 0)


@pytest.mark.parametrize("phi", [0, 0.99])
def test_error_of_long_batched_chains(phi):
    x = ar1(phi, 8, 100_003)
    estimate = chains(1e9 + x).expect()
    assert estimate.value - 1e9 == pytest.approx(x.mean(), abs=1e-5)
    assert estimate.stderr == pytest.approx(ar1_ess(phi, 8, 100_003) ** -0.5, rel=0.12)


def test_expect_by_each_route(fit):
    compiled = fit.expect(lambda p: p["theta"] ** 2, compile=True)
    assert_estimates(compiled, 1, max_stderr=0.04)
    python = fit.expect(lambda p: p["theta"] ** 2, compile=False, vectorized=True)
    assert (compiled.compiled, python.compiled) == (True, False)
    np.testing.assert_allclose(python.value, compiled.value)
    assert fit.expect()["theta"].value == pytest.approx(fit.draws["theta"].mean(axis=(0, 1)))


def test_an_unseen_event_is_flagged(fit):
    for h in (lambda p: p["<mu>"] > 9, lambda p: np.where(p["<mu>"] > 9, 1.0, 0.0)):
        with pytest.warns(ReliabilityWarning, match="error of 0 means nothing"):
            assert fit.expect(h).warnings


def test_nan_from_h_shows_the_point():
    x = np.abs(ar1(0, 2, 500))
    x[1, 7] = -2.5
    with pytest.raises(ValueError, match=r"h returned nan at -2\.5"):
        chains(x).expect(lambda x: np.sqrt(x))


def test_warnings_are_inherited_but_issued_once():
    with pytest.warns(ReliabilityWarning, match="disagree") as caught:
        bad = chains(ar1(0, 2, 500) + np.array([[0], [9]]))
    assert [warning.filename for warning in caught] == [__file__]
    assert bad.expect().warnings == bad.map(lambda x: -x).warnings == bad.warnings
    assert bad.expect().stderr > 1
    assert repr(bad).endswith(bad.warnings[0])


def test_map_then_extend():
    x = ar1(0, 2, 900)
    short = chains(x[:, :500], extend=lambda draws: chains(x[:, : 500 + draws]))
    mapped = short.map(lambda x: {"pair": np.array([x, 2 * x])})
    np.testing.assert_array_equal(mapped.extend(400).draws["pair"][..., 1], 2 * x)
    assert mapped.draws["pair"].shape == (2, 500, 2)
    with pytest.raises(ValueError, match="draws must be a whole number"):
        short.extend(0)


def test_map_draws_afresh_for_each_point(fit):
    noisy, again = (fit.map(lambda p, rng: p["<mu>"] + rng.normal(), rng=1, compile=True) for _ in range(2))
    np.testing.assert_array_equal(noisy.draws, again.draws)
    assert_estimates(noisy.expect(lambda y: y * y), 2, max_stderr=0.1)


def test_summary(fit):
    summary, theta = fit.summary(), fit.draws["theta"]
    assert summary.exact
    assert summary.names == ["<mu>", "theta[0]", "theta[1]", "theta[2]", "label"]
    np.testing.assert_allclose(summary["ess_bulk"][1:4], diagnostics.ess(theta))
    assert summary["theta[2]"]["mcse"] == pytest.approx(diagnostics.mcse(theta[..., 2]))
    assert summary["theta[1]", "q95"] == summary.to_pandas().loc["theta[1]", "q95"] == np.quantile(theta[..., 1], 0.95)
    assert repr(summary).split()[-3:] == ["label", "0.1", "constant"]
    assert "&lt;mu&gt;" in fit._repr_html_()
    with pytest.raises(KeyError, match="not a column"):
        summary["sigma"]


def test_a_summary_from_a_subset_says_so_and_is_close():
    run = chains({"x": ar1(0.9, 8, 50_000), "k": ar1(0.5, 8, 50_000) > 1, "c": np.full((8, 50_000), 0.1)})
    quick, exact = run.summary(exact=False), run.summary(exact=True)
    assert (quick.exact, exact.exact) == (False, True)
    assert "subset" in repr(quick)
    for column, tolerance in {"mean": 1e-9, "sd": 1e-9, "mcse": 0.1, "q95": 0.01, "ess_bulk": 0.15}.items():
        np.testing.assert_allclose(quick[column], exact[column], tolerance, err_msg=column)


def test_a_nan_that_the_quick_check_skips_shows_once_all_draws_are_read():
    x = np.random.default_rng(0).random((8, 600_000))
    x[3, 12_345] = np.nan
    run = chains(x)
    assert "NaN" in repr(run).splitlines()[-1]
    with pytest.warns(ReliabilityWarning, match="NaN"):
        run.expect()


def test_pickling_drops_only_the_callables(fit):
    copy = pickle.loads(pickle.dumps(fit))
    assert repr(copy) == repr(fit)
    assert list(copy.stats) == ["lp", "step"]
    with pytest.raises(ValueError, match="cannot be extended"):
        copy.extend(10)


def test_to_arviz(fit):
    tree = fit.to_arviz(
        log_likelihood=fit.map(lambda p: -(p["theta"] ** 2)),
        posterior_predictive={"new": np.zeros((4, 1000))},
        coords={"school": ["a", "b", "c"]},
        dims={"theta": ["school"]},
    )
    assert set(tree.children) == {"posterior", "sample_stats", "log_likelihood", "posterior_predictive"}
    np.testing.assert_array_equal(tree.posterior["theta"].sel(school="b"), fit.draws["theta"][..., 1])
    assert tree.log_likelihood["y"].dims == ("chain", "draw", "y_dim_0")
    assert tree.sample_stats["step"].shape == (4, 1000)
    with pytest.raises(ValueError, match=r"log_likelihood must be shaped.*\(1000, 4\)"):
        fit.to_arviz(log_likelihood=np.zeros((1000, 4)))


def test_a_missing_extra_is_named(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ModuleNotFoundError, match=r"buffon\[arviz\]"):
        fit.to_arviz()


def test_checking_and_printing_import_nothing_slow():
    script = """
import sys, numpy as np
from buffon.results.chains import Chains
from buffon.results.weighted import Weighted
x = np.random.default_rng(0).normal(size=(4, 5000))
for result in Chains(x, stats={}, acceptance_rate=1), Weighted(x[0], x[1] / 9):
    repr(result), repr(result.expect())
assert not {"scipy", "pandas", "matplotlib", "xarray"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
