import re

import numpy as np
import pytest
from exact_draws import ar1, ar1_ess

from buffon.diagnostics import ess
from buffon.diagnostics.chains import check_chains


def noise(*shape):
    return np.random.default_rng(1).standard_normal(shape)


def changed(x, index, value):
    x[index] = value
    return x


def cycle(period, chains, draws):
    return (np.arange(chains)[:, None] + np.arange(draws)) % period


FAULTS = {
    "constant": (lambda: np.full((4, 1000), 0.1), "never moved"),
    "one move": (lambda: changed(np.zeros((4, 1000)), np.s_[0, 995:], 0.3), "moved only"),
    "stuck apart": (lambda: noise(4, 1) + np.zeros(1000), "stuck"),
    "stuck apart, short": (lambda: noise(4, 1) + np.zeros(10), "stuck"),
    "one stuck of many": (lambda: changed(ar1(0.5, 32, 2000), 5, 0.67), "stuck"),
    "one NaN": (lambda: changed(ar1(0, 4, 50_000), (2, 777), np.nan), "NaN"),
    "overflow": (lambda: changed(ar1(0, 4, 500), np.s_[0, 400:], np.inf), "infinite"),
    "duplicates": (lambda: np.tile(ar1(0.5, 1, 1000), (4, 1)), "copies"),
    "one duplicate": (lambda: ar1(0.5, 15, 5000)[[*range(15), 3]], "copies"),
    "alternating": (lambda: cycle(2, 4, 10_000), "periodic"),
    "cycle": (lambda: cycle(5, 1, 1000), "periodic"),
    "cycle that thinning freezes": (lambda: cycle(3, 1, 12_000), "periodic"),
    "two modes": (lambda: ar1(0.5, 8, 5000) + 6 * (np.arange(8)[:, None] % 2), "disagree"),
    "slight offsets": (lambda: ar1(0.5, 32, 20_000) + 0.3 * noise(32, 1), "disagree"),
    "unequal spreads": (lambda: ar1(0, 4, 1000) * [[1], [1], [1], [2]], "disagree"),
    "drift, one chain": (lambda: ar1(0.5, 1, 4000) + np.linspace(0, 1.5, 4000), "drift"),
    "faint shared drift": (lambda: ar1(0, 32, 5000) + np.linspace(0, 0.5, 5000), "drift"),
    "diffusion": (lambda: noise(16, 3000).cumsum(axis=1), "improper.*in place of its log"),
    "diffusion, huge": (lambda: 1e200 * noise(4, 3000).cumsum(axis=1), "improper"),
    "escape": (lambda: np.abs(noise(4, 1000)).cumsum(axis=1), "improper"),
    "too short": (lambda: noise(4, 3), "too few"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_caught_and_named(fault):
    make, message = FAULTS[fault]
    check = check_chains(make())
    assert not check.converged
    assert re.search(message, " ".join(check.warnings))


def test_a_fault_is_found_among_many_parameters():
    draws = {"a": ar1(0.5, 8, 500), "theta": ar1(0.5, 8, 500, 20, 20, rng=1)}
    draws["theta"][0, :, 3, 7] += 2
    (warning,) = check_chains(draws).warnings
    assert "about theta[3, 7] (" in warning


def test_a_warning_names_only_a_few():
    (warning,) = check_chains(ar1(0, 4, 200, 50) + 5 * noise(4, 1, 50).argsort(axis=0)).warnings
    assert "and 47 more" in warning


def test_too_few_effective_draws():
    check = check_chains(ar1(0, 2, 20))
    assert check.converged
    assert "Too few effective draws" in check.warnings[0]
    assert all(check_chains(ar1(0.995, 4, 2000, rng=seed)).warnings for seed in range(20))


def test_a_goal_is_judged_closely():
    for seed in range(10):
        x = ar1(0.8, 32, 1200, rng=seed)
        size = ess(x)
        assert not check_chains(x, ess_goal=0.97 * size).warnings
        assert "asked for" in check_chains(x, ess_goal=1.03 * size).warnings[0]


@pytest.mark.parametrize(
    ("phi", "chains", "draws"), [(0, 1, 1000), (0.9, 1, 10_000), (0.9, 4, 2000), (-0.9, 16, 1000), (0.9, 64, 500)]
)
def test_no_false_alarm_on_one_parameter(phi, chains, draws):
    assert [check_chains(ar1(phi, chains, draws, rng=seed)).warnings for seed in range(40)] == [[]] * 40


@pytest.mark.parametrize(("phi", "chains", "draws"), [(0.5, 1, 1500), (0.7, 4, 1000), (0.3, 64, 60)])
def test_no_false_alarm_on_a_thousand(phi, chains, draws):
    assert check_chains(ar1(phi, chains, draws, 1000)).warnings == []


@pytest.mark.parametrize(("chains", "draws"), [(1, 4000), (4, 1000), (64, 300)])
def test_no_false_alarm_on_constant_or_rare_values(chains, draws):
    thresholds = np.linspace(1, 4, 200)
    point = {
        "x": ar1(0.5, chains, draws),
        "label": np.full((chains, draws), 3),
        "rare": ar1(0.3, chains, draws, 200, rng=1) > thresholds,
        "counts": np.random.default_rng(2).poisson(np.geomspace(1e-4, 1, 100), (chains, draws, 100)),
    }
    assert check_chains(point).warnings == []


def test_a_lone_rare_value_is_not_a_stuck_chain():
    check = check_chains(np.random.default_rng(0).random((8, 100_000)) < 1e-3)
    assert check.warnings == []
    assert check.ess_bulk == pytest.approx(800_000, rel=0.2)


@pytest.mark.parametrize("phi", [0, 0.8, 0.98, 0.998])
def test_ess_is_that_of_the_whole_run(phi):
    sizes = [check_chains(ar1(phi, 16, 60_000, rng=seed)[:, :50_000]).ess_bulk for seed in range(5)]
    assert np.mean(sizes) == pytest.approx(ar1_ess(phi, 16, 50_000), rel=0.25)


def test_a_faint_slow_component_lowers_the_ess():
    x = ar1(0, 16, 100_000) + 0.4 * ar1(0.999, 16, 100_000, rng=1)
    assert 0.5 < check_chains(x).ess_bulk / ess(x, "mean") < 2


def test_antithetic_chains_have_an_ess_above_their_length():
    assert check_chains(ar1(-0.9, 16, 1000)).ess_bulk > 16_000


def test_scale_changes_nothing():
    x = ar1(0.5, 4, 3000)
    assert check_chains(x * 1e-20) == check_chains(x)
