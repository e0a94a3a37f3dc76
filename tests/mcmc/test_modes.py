"""Targets with several modes: the weights come out right, or the run says that it cannot be trusted."""

import numpy as np
import pytest
from checks import assert_estimates

import buffon
from buffon.mcmc.target import Target


def far_modes(x):
    return np.logaddexp(np.log(0.3) - (x + 10) ** 2 / 2, np.log(0.7) - (x - 10) ** 2 / 2)


def assert_weights(fit, max_stderr=0.02):
    assert_estimates(fit.expect(lambda x: np.mean(x) > 0), 0.7, max_stderr=max_stderr)


@pytest.mark.parametrize(("init", "compile"), [(0, True), (10, True), (-10, True), (10, False)])
def test_far_modes(init, compile):
    fit = buffon.sample(far_modes, init, compile=compile, rng=1)
    assert_weights(fit, max_stderr=0.01)
    assert ("moved to tempering" in repr(fit) and "parallel tempering" in fit.method) or not compile


def test_narrow_modes_in_a_box():
    def logp(x):
        return np.logaddexp(np.log(0.3) - np.sum((x + 5) ** 2) / 2e-4, np.log(0.7) - np.sum((x - 5) ** 2) / 2e-4)

    assert_weights(buffon.sample(logp, [5, 5], bounds=(-10, 10), ess=1000, rng=1))


def unequal(sds, *, slanting=False):
    """A standard normal at -3 and a narrower one at 3, and starts in each."""
    generator, size = np.random.default_rng(0), len(sds)
    axes = np.linalg.qr(generator.normal(size=(size, size)))[0] if slanting else np.eye(size)

    def logp(x):
        narrow = -np.sum((((x - 3) @ axes if slanting else x - 3) / sds) ** 2) / 2 - np.log(sds).sum()
        return np.logaddexp(np.log(0.3) - np.sum((x + 3) ** 2) / 2, np.log(0.7) + narrow)

    return {"logp": logp, "starts": np.tile([[3.0], [-3.0]], (8, size))}


def test_modes_of_unequal_width():
    assert_weights(buffon.sample(**unequal(np.full(10, 0.03)), ess=1000, rng=1))


def test_slanting_mode_keeps_its_weight_without_gradients(monkeypatch):
    monkeypatch.setattr(Target, "has_gradient", False)  # what the Python route does, but sooner
    assert_weights(buffon.sample(**unequal(np.repeat([1, 0.1], [3, 7]), slanting=True), ess=1000, rng=1))


@pytest.mark.parametrize("method", [buffon.NUTS(), buffon.DifferentialEvolution()], ids=["NUTS", "evolution"])
def test_warm_up_does_not_herd_chains_into_one_mode(method):
    """There they would agree. The wide mode is 59 lower in log density, and no coordinate shows why."""
    target = unequal(np.repeat([1, 0.02], [5, 15]), slanting=True)
    with pytest.warns(buffon.ReliabilityWarning):
        fit = buffon.sample(**target, method=method, warmup=300, draws=50, rng=1)
    assert 0.1 < np.mean(fit.draws.mean(axis=-1) > 0) < 0.9


def test_modes_of_a_real_beside_an_integer():
    starts, bounds = [[-10, 0], [10, 0]] * 8, [None, range(3)]
    fit = buffon.sample(lambda x: far_modes(x[0]) - x[1], starts=starts, bounds=bounds, ess=1000, rng=1)
    assert "moved to tempering" in repr(fit)
    assert_weights(fit)


def test_nan_that_only_hot_replicas_reach_is_no_alarm():
    method = buffon.Tempering(buffon.RandomWalk())
    fit = buffon.sample(lambda x: np.where(abs(x) < 60, -x * x / 2, np.nan), 0, method=method, rng=1)
    assert not fit.warnings
    assert_estimates(fit.expect(lambda x: x * x), 1, max_stderr=0.05)


def test_nan_that_cold_replicas_reach_is_reported():
    with pytest.warns(buffon.ReliabilityWarning, match="NaN at"):
        buffon.sample(lambda x: np.log(x) - x, 1, method=buffon.Tempering(buffon.RandomWalk()), rng=1)
