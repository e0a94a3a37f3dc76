import math

import numpy as np
import pytest
from checks import assert_estimates

import buffon

HALF, WHOLE = (0, np.inf), (-np.inf, np.inf)


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    ("f", "bounds", "truth"),
    [
        (lambda x: x**3 / (np.exp(x) - 1), HALF, np.pi**4 / 15),
        (lambda x: x / (np.exp(x) - 1), HALF, np.pi**2 / 6),
        (lambda x: x**30 * np.exp(-x), HALF, math.factorial(30)),
        (lambda x: np.exp(-x) / (1 + np.exp(-x)) ** 2, WHOLE, 1),
        (lambda x: np.prod(np.exp(x) / (1 + np.exp(x)) ** 2), [WHOLE] * 2, 1),
    ],
)
def test_formulas_that_fail_where_they_no_longer_matter(f, bounds, truth, compile):
    assert_estimates(buffon.integrate(f, bounds, compile=compile, rng=1), truth, max_stderr=1.1e-3 * truth)


@pytest.mark.parametrize(
    ("f", "bounds"),
    [
        (lambda x: np.exp(x) / np.exp(x) / (1 + x * x), HALF),
        (lambda x: np.sqrt(1 - x * x), (0, 2)),
        (lambda x: np.exp(-x * x) * np.sqrt(x + 1), WHOLE),
    ],
)
def test_nan_where_there_is_still_mass_is_an_error(f, bounds):
    with pytest.raises(ValueError, match="the mean is undefined"):
        buffon.integrate(f, bounds, rng=1)
