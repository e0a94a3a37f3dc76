import numpy as np
import pytest

import buffon

# From `arviz.psislw` in ArviZ 0.22.0: the normalised log weights of the 1st, 906th, 981st, 999th and 1000th.
ARVIZ = {
    0.3: [-7.270729812475045, -6.555169267557653, -6.104746072749529, -5.182019103203348, -4.825569137181968],
    0.9: [-8.679831810148363, -6.533023996113911, -5.1979196792267235, -2.831811316341474, -1.8025989307485037],
}


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
@pytest.mark.parametrize("shape", ARVIZ)
def test_smoothed_weights_are_those_of_arviz(shape):
    log_weights = shape * np.random.default_rng(0).exponential(size=1000)
    raw = buffon.Weighted(log_weights, log_weights + 700)
    before, evidence = raw.weights.copy(), raw.log_evidence.value
    smoothed = raw.smoothed()
    places = np.argsort(log_weights)[[0, -95, -20, -2, -1]]
    np.testing.assert_allclose(np.log(smoothed.weights[places]), ARVIZ[shape], rtol=1e-9)
    np.testing.assert_array_equal(raw.weights, before)
    assert (smoothed.pareto_k, smoothed.warnings) == (raw.pareto_k, raw.warnings)
    assert smoothed.ess != raw.ess and 0 < abs(smoothed.log_evidence.value - evidence) < 0.5


def test_weights_with_no_tail_stay_as_they_are():
    log_weights = np.array([0.0] * 50 + [-np.inf] * 50)
    np.testing.assert_array_equal(buffon.Weighted(np.arange(100), log_weights).smoothed().log_weights, log_weights)
