"""An integer `init` must not truncate what an update writes into it."""

import numpy as np
import pytest

import buffon


def nudge(x, rng):
    x[rng.integers(2)] += rng.normal()
    return x


def flip(x, rng):
    x[rng.integers(2)] *= -1
    return x


def metropolis(propose, init, **options):
    method = buffon.Metropolis(propose)
    return buffon.sample(lambda x: -x @ x / 2, init, method=method, draws=1000, rng=1, **options).draws


@pytest.mark.parametrize("compile", [True, False])
def test_a_proposal_that_writes_in_place(compile):
    np.testing.assert_equal(*(metropolis(nudge, [zero, zero], compile=compile) for zero in (0, 0.0)))


def test_a_conditional_that_writes_in_place():
    def draw(state, rng):
        state["z"][:] = rng.normal(5, size=2)
        return state["z"], rng.poisson(2)

    whole, real = (buffon.gibbs({("z", "k"): draw}, {"z": [zero, zero], "k": 0}, draws=300, rng=1) for zero in (0, 0.0))
    np.testing.assert_equal(whole.draws, real.draws)
    assert whole.draws["k"].dtype == np.int64


def test_integers_stay_integers():
    assert metropolis(flip, [1, 1]).dtype == np.int64
    assert metropolis(nudge, [0, 0], bounds=range(-2, 3)).dtype == np.int64
