"""The scripts in examples/ give the exact answers, and the mistakes of textbook listings would show."""

import functools
import importlib
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from checks import assert_estimates
from scipy import stats

import buffon

matplotlib.use("agg")

LARGEST_ERRORS = {  # relative to the exact answer
    "darts": 1e-4,
    "small_humps": 0.005,
    "two_humps": 0.002,
    "five_weights": 0.006,
    "bivariate_normal": 0.004,
    "pumps": 0.004,
    "ising": 0.002,
    "eight_schools": 0.07,
    "coal": 0.003,
    "rare_event": 0.06,
}


@pytest.fixture(scope="module")
def example():
    """Imports a script, and lets it solve its problem only once."""

    @functools.cache
    def load(name):
        module = importlib.import_module(name)
        module.solve = functools.cache(module.solve)
        return module

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[1] / "examples")
        yield load


@pytest.mark.parametrize("name", LARGEST_ERRORS)
def test_example_is_compiled_and_right(example, name):
    rows, _ = example(name).solve()
    assert rows
    for row in rows:
        assert row.estimate.compiled, row.estimate.reason
        assert_estimates(row.estimate, row.exact, max_stderr=LARGEST_ERRORS[name] * abs(row.exact))


def test_tour_prints_one_table_and_saves_every_figure(example, tmp_path, capsys, monkeypatch):
    solved = [example(name).solve() for name in LARGEST_ERRORS]
    tour = example("tour")
    monkeypatch.setattr(sys, "argv", ["tour.py", "--plot", str(tmp_path / "figures")])
    tour.main(tour.solve, "A tour")
    lines = [line for line in capsys.readouterr().out.splitlines() if "±" in line]
    assert len(lines) == 2 + sum(len(rows) for rows, _ in solved)
    assert all(abs(float(line.split()[-1])) < 4.5 for line in lines)
    saved = {path.stem: plt.imread(path).std() for path in tmp_path.glob("figures/*.png")}
    assert set(saved) == {name for _, figures in solved for name in figures} and min(saved.values()) > 0.03


def test_five_weights_chain_has_the_printed_transition_matrix(example, capsys):
    script = example("five_weights")
    exact, draws = script.exact_transitions(), script.run_chain().draws
    np.testing.assert_allclose(script.TARGET @ exact, script.TARGET, rtol=1e-14)
    counts = script.transition_counts(draws)
    visits = counts.sum(axis=1, keepdims=True)
    assert np.all(np.abs(counts / visits - exact) < 4.5 * np.sqrt(exact * (1 - exact) / visits))
    script.print_transitions(draws)
    assert "[0.2000 0.2200 0.2000 0.2000 0.1800]" in capsys.readouterr().out


def assert_caught(estimate, *, truth, mistaken, max_stderr):
    assert_estimates(estimate, mistaken, max_stderr=max_stderr)
    with pytest.raises(AssertionError):
        assert_estimates(estimate, truth, max_stderr=max_stderr)


def test_hastings_ratio_without_its_half_would_show(example):
    script = example("two_humps")
    kernel = buffon.Independence((lambda rng: rng.normal(5, 10), lambda x: -((x - 5) ** 2) / 100))
    fit = buffon.sample(lambda x: np.log(script.p(x)), 5.0, method=kernel, draws=100_000, rng=1)
    assert_caught(fit.expect(), truth=script.MEAN, mistaken=7.078, max_stderr=0.01)


def test_uniform_density_upside_down_would_show_in_the_integral_only(example):
    script = example("small_humps")
    draws = buffon.importance(script.logp, (lambda rng: rng.uniform(0, 4), lambda x: np.log(4)), n=10**5, rng=1)
    assert_estimates(draws.expect(), script.MEAN, max_stderr=0.004)
    assert_caught(draws.evidence, truth=script.INTEGRAL, mistaken=script.INTEGRAL / 16, max_stderr=0.001)


def test_sweep_that_conditions_on_the_previous_one_would_show(example):
    draw_x, draw_y = example("bivariate_normal").UPDATES.values()
    stale = {("x", "y"): lambda state, rng: (draw_x(state, rng), draw_y(state, rng))}
    fit = buffon.gibbs(stale, {"x": 0.0, "y": 0.0}, draws=20_000, rng=1)
    assert_caught(fit.expect(lambda s: s["x"] * s["y"]), truth=0.9, mistaken=0, max_stderr=0.01)


def test_histogram_that_ignores_the_weights_would_show(example):
    script = example("small_humps")

    def distance_from_target(draws):
        bars = draws.plot().patches
        plt.close()
        centres, heights, widths = np.transpose([(b.get_center()[0], b.get_height(), b.get_width()) for b in bars])
        return np.abs(heights - np.exp(script.logp(centres)) / script.INTEGRAL) @ widths

    draws = buffon.importance(script.logp, stats.uniform(0, 4), n=10**5, rng=1)
    noise = np.sqrt(100 / draws.ess)  # bounds the mean distance, for up to 100 bins
    assert distance_from_target(draws) < 1.5 * noise
    assert distance_from_target(buffon.Weighted(draws.samples, np.zeros(10**5))) > 10 * noise
