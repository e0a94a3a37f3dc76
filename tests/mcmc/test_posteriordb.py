"""With defaults alone, posteriordb's models agree with its reference draws."""

import posteriors
import pytest
from references import errors_off

import buffon

pytestmark = pytest.mark.skipif(not posteriors.DATA.exists(), reason=f"no data in {posteriors.DATA}")


@pytest.mark.parametrize("name", posteriors.NAMES)
def test_means_and_sds_agree_with_the_reference(name):
    posterior = posteriors.load(name)
    if posterior.reference is None:
        pytest.skip("posteriordb has no reference draws for it")
    fit = buffon.sample(posterior.logp, posterior.init, bounds=posterior.bounds, compile=True, rng=1)
    assert not fit.warnings
    assert {key: off for key, off in errors_off(posterior, fit).items() if not abs(off) < 4.5} == {}
