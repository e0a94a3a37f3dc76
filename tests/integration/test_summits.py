"""Peaks that the first survey touched only on their tails."""

import numpy as np
import pytest
from checks import assert_estimates

import buffon

LINE = (-np.inf, np.inf)


def two_bells(x, first, second, width):
    bells = (np.exp(-0.5 * np.sum(((x - centre) / width) ** 2)) for centre in (first, second))
    return sum(bells) / (width * np.sqrt(2 * np.pi)) ** np.size(x)


@pytest.mark.parametrize("rng", range(3))
@pytest.mark.parametrize(
    ("bounds", "args", "rtol"), [([LINE] * 3, (0.0, 15.0, 1.0), 1e-3), ([(0, 1)] * 6, (0.3, 0.7, 0.03), 1e-2)]
)
def test_both_of_two_distant_peaks_are_counted(bounds, args, rtol, rng):
    estimate = buffon.integrate(two_bells, bounds, args=args, rtol=rtol, rng=rng, compile=True)
    assert_estimates(estimate, 2, max_stderr=2.1 * rtol)


def test_climbing_counts_towards_n():
    batches = []

    def f(x):
        batches.append(len(x))
        return (np.exp(-0.5 * x**2) + np.exp(-0.5 * (x - 300) ** 2)) / np.sqrt(2 * np.pi)

    estimate = buffon.integrate(f, LINE, n=2**16, rng=1, compile=False, vectorized=True)
    assert_estimates(estimate, 2, max_stderr=0.01)
    assert estimate.n_evals == sum(batches[1:]) <= 2**16  # the first call finds the shape of a value
