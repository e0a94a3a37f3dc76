import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats

from buffon.random.bits import root_key, seed
from buffon.random.quantiles import normal_quantile
from buffon.random.sobol import Sobol, directions
from buffon.runtime.lanes import Lanes

WORDS = seed(root_key(1), 0, np.arange(4000))


def points(dimension, count, first=0):
    sequence = Sobol(directions(dimension), WORDS[0], first, (first + count - 1).bit_length())
    return np.array([sequence.next(first + k + 1) for k in range(count)])


def compiled_points(dimension, words, indices, bits):
    def point(lane, shared, rows):
        return Sobol(shared[0], lane[0], lane[1], shared[1]).next(lane[1] + 1)

    return Lanes(point)((words, indices), (directions(dimension), bits))


def test_direction_numbers_are_those_of_scipy():
    theirs = stats.qmc.Sobol(1200, scramble=False, bits=32)._sv
    np.testing.assert_array_equal(directions(1200).T >> 20, theirs)


@pytest.mark.parametrize("first", [0, 2**32 - 256])
def test_an_aligned_run_is_a_net(first):
    x = points(1100, 256, first)
    assert ((x > 0) & (x < 1)).all()
    assert (np.sort((x * 256).astype(int), axis=0) == np.arange(256)[:, None]).all()
    for k in range(9):
        cells = (x[:, 0] * 2**k).astype(int) * 256 + (x[:, 1] * 2 ** (8 - k)).astype(int)
        assert len(set(cells)) == 256


def test_compiled_code_jumps_to_the_points_that_python_walks_to():
    jumped = compiled_points(5, np.tile(WORDS[0], (64, 1)), np.arange(64), 20)
    np.testing.assert_array_equal(jumped, points(5, 64))


def test_each_point_is_uniform_and_the_scramble_is_more_than_a_shift():
    first, second = (compiled_points(5, WORDS, np.full(len(WORDS), k), 3) for k in (0, 1))
    assert stats.kstest(second.ravel(), "uniform").pvalue > 1e-4
    assert stats.kstest((first - second).ravel() * 2 % 1, "uniform").pvalue > 1e-4


def test_normal_quantiles_are_accurate_and_finite_to_the_ends():
    tail = np.geomspace(2.0**-53, 0.5, 3000)
    units = np.concatenate([[1e-300], tail, 1 - tail])
    got = Lanes(lambda unit, shared, rows: normal_quantile(unit))(units)
    np.testing.assert_allclose(got, special.ndtri(units), rtol=3e-14)


def test_integrating_does_not_import_scipy():
    code = (
        "import buffon, sys; buffon.integrate(lambda x: x[0] * x[1], [(0, 1)] * 2);"
        "assert not {'scipy.stats', 'scipy.special'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
