"""Whether error bars cover the truth as often as they claim."""

import numpy as np
import pytest
from scipy import stats

import buffon


def assert_covers(estimates, truth):
    """Every entry of every estimate must be an independent repeat."""
    for level in (0.68, 0.95):
        low, high = map(np.hstack, zip(*(estimate.interval(level) for estimate in estimates)))
        hits = int(np.sum((low <= truth) & (truth <= high)))
        chance = stats.binomtest(hits, len(low), level).pvalue
        assert chance > 1e-4, f"{hits} of {len(low)} intervals at level {level} cover the truth"


def assert_calibrated(estimates, truth, *, notices=1.3):
    """The error bars cover, and would not if they were `notices` times wider or narrower."""
    assert_covers(estimates, truth)
    for factor in (notices, 1 / notices):
        with pytest.raises(AssertionError, match="cover the truth"):
            assert_covers([buffon.Estimate(e.value, factor * e.stderr, dof=e.dof) for e in estimates], truth)
