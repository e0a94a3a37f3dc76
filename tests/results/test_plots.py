import matplotlib
import numpy as np
import pytest
from exact_draws import ar1, normal_by_importance
from matplotlib import pyplot
from scipy import stats

from buffon.results.chains import Chains
from buffon.results.estimate import Estimate
from buffon.results.weighted import Weighted

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def chains(draws, **options):
    return Chains(draws, stats={}, acceptance_rate=1.0, **options)


def bars(ax):
    return np.transpose([(bar.get_center()[0], bar.get_height()) for bar in ax.patches])


def assert_shows_standard_normal(ax):
    centres, heights = bars(ax)
    assert np.abs(heights - stats.norm.pdf(centres)).max() < 0.03


def test_histogram_uses_the_weights_and_the_curve_is_normalised():
    x, log_weights = normal_by_importance(100_000, shift=1)
    ax = Weighted(x, log_weights, log_density=lambda x: 700 - x * x / 2).plot()
    assert_shows_standard_normal(ax)
    grid, curve = ax.lines[0].get_data()
    np.testing.assert_allclose(curve, stats.norm.pdf(grid), rtol=1e-3)
    with pytest.raises(AssertionError):
        assert_shows_standard_normal(Weighted(x, np.zeros_like(x)).plot())


def test_integers_get_a_bar_each():
    weights = np.array([4.3, 2, 8.4, 8.7, 1.8])
    x = np.random.default_rng(0).choice(5, (4, 5000), p=weights / 25.2)
    ax = chains({"k": x}, log_density=lambda point: np.log(weights[point["k"]])).plot()
    np.testing.assert_allclose(bars(ax), [np.arange(5), np.bincount(x.ravel()) / x.size], atol=1e-12)
    np.testing.assert_allclose(ax.lines[0].get_ydata(), weights / 25.2)


def test_running_ends_at_the_estimate():
    for result in (chains(ar1(0.5, 4, 1000)), Weighted(*normal_by_importance(4000))):
        for ax in (result.plot("running"), result.expect().plot()):
            counts, values = ax.lines[0].get_data()
            assert (ax.get_xscale(), counts[-1]) == ("log", 4000)
            assert values[-1] == pytest.approx(result.expect().value)


def test_running_weighted_estimate_is_that_of_the_first_points():
    x, log_weights = normal_by_importance(4000)
    counts, values, errors = Weighted(x, log_weights).expect()._running
    early = Weighted(x[: counts[100]], log_weights[: counts[100]]).expect()
    assert (values[100], errors[100]) == pytest.approx((early.value, early.stderr))


def test_gibbs_path_is_a_staircase():
    x = ar1(0.5, 2, 1000, 2)
    corners = chains(x, staircase=True).plot("path").lines[0].get_xydata()
    np.testing.assert_array_equal(corners[:3], [x[0, 0], [x[0, 1, 0], x[0, 0, 1]], x[0, 1]])
    np.testing.assert_array_equal(chains(x).plot("path").lines[0].get_xydata()[:3], x[0, :3])


def test_panels_names_and_given_axes():
    fit = chains({r"$\bad{$": ar1(0, 6, 200), "theta": ar1(0, 6, 200, 30, rng=1)})
    assert fit.plot("trace").shape == (8,)
    grid = fit.plot("pairs", names=[r"$\bad{$", "theta[4]"])
    grid[0, 0].figure.canvas.draw()  # would raise if the name were read as mathtext
    assert grid[1, 0].get_ylabel() == "theta[4]"
    ax = pyplot.subplots()[1]
    assert fit.plot(ax=ax, names="theta[7]") is ax
    for options, message in (
        ({"ax": ax}, "12 panels"),
        ({"kind": "hist"}, "kind must be"),
        ({"names": "sigma"}, "names must be among"),
        ({"kind": "path", "names": "theta"}, "two parameters"),
    ):
        with pytest.raises(ValueError, match=message):
            fit.plot(**options)


def test_an_estimate_without_history_says_so():
    with pytest.raises(ValueError, match="no history"):
        Estimate(1, 1).plot()


def test_a_short_running_plot_labels_only_powers_of_ten():
    draws = np.random.default_rng(1).normal(size=(16, 300))
    ax = Chains(draws, stats={}, acceptance_rate=1.0).plot("running")
    ax.figure.canvas.draw()
    assert not any(label.get_text() for label in ax.get_xticklabels(minor=True))
