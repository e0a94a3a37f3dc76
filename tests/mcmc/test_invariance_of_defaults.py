"""NUTS, differential evolution, enumeration and tempering keep their targets, with negative controls."""

from collections import OrderedDict
from functools import partial

import numpy as np
import pytest
from invariance import assert_leaves_invariant
from scipy import linalg

import buffon
from buffon import NUTS, DifferentialEvolution, Enumerate, Metropolis, RandomWalk, Slice, Tempering
from buffon.mcmc import enumeration, evolution, jumps, nuts, tempering
from buffon.runtime import stencil

ROOT = np.linalg.cholesky(linalg.block_diag([[1, 0.99], [0.99, 1]], np.eye(4))) * np.geomspace(0.1, 10, 6)[:, None]
WHITEN = np.linalg.inv(ROOT)
TABLE = np.array([[4.3, 2, 0.4, 8.7], [0.5, 6, 3, 0], [1, 0.2, 7, 2]])
BUMPY = (1.1 + np.sin(np.arange(1000) / 7)) * np.exp(-np.arange(1000) / 200) * (1 + np.arange(1000) % 2)
VALLEY = np.array([5, 1, 0.01, 0.001, 0.01, 2, 9])


def draw_index(weights, g, n):
    return g.choice(weights.size, n, p=weights.ravel() / weights.sum())


def draw_funnel(g, n):
    scale = 2 * g.normal(size=(n, 1))
    return np.hstack([scale, np.exp(scale / 2) * g.normal(size=(n, 2))])


def draw_half_disc(g, n):
    """Its density falls in a straight line to the rim."""
    radius, angle = g.beta(2, 2, n), g.uniform(-np.pi / 4, 3 * np.pi / 4, n)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])


def draw_banana(g, n):
    x = g.normal(size=n)
    return np.column_stack([x, x * x + 0.5 * g.normal(size=n)])


def draw_modes(g, n):
    return np.where(g.random(n) < 0.3, g.normal(-4, 1, n), g.normal(4, 0.5, n))


TARGETS = {  # log density, exact draws, bounds
    "ridge": (lambda x: -np.sum((WHITEN @ x) ** 2) / 2, lambda g, n: g.normal(size=(n, 6)) @ ROOT.T, None),
    "skewed": (lambda x: np.sum(2 * x - np.exp(x)), lambda g, n: np.log(g.gamma(2, size=(n, 2))), None),
    "funnel": (lambda x: -(x[0] ** 2) / 8 - x[0] - x[1:] @ x[1:] * np.exp(-x[0]) / 2, draw_funnel, None),
    "half disc": (
        lambda x: np.log(1 - np.sqrt(x @ x)) if x @ x < 1 and x[0] + x[1] > 0 else -np.inf,
        draw_half_disc,
        None,
    ),
    "banana": (lambda x: -(x[0] ** 2) / 2 - 2 * (x[1] - x[0] ** 2) ** 2, draw_banana, None),
    "table": (
        lambda k: np.log(TABLE[k[0], (k[1] - 10) // 5]),
        lambda g, n: np.column_stack(np.divmod(draw_index(TABLE, g, n), 4)) * [1, 5] + [0, 10],
        [range(3), range(10, 30, 5)],
    ),
    "long range": (lambda k: np.log(BUMPY[k]), partial(draw_index, BUMPY), range(1000)),
    "modes": (lambda x: np.logaddexp(np.log(0.3) - (x + 4) ** 2 / 2, np.log(1.4) - 2 * (x - 4) ** 2), draw_modes, None),
    "valley": (lambda k: np.log(VALLEY[k]), partial(draw_index, VALLEY), range(7)),
}


@pytest.fixture(autouse=True)
def _fresh_programs(monkeypatch):
    """A control must not get the program of the sound kernel, nor leave its own behind."""
    monkeypatch.setattr(stencil, "_programs", OrderedDict())


def check(target, kernel, **options):
    """Gives the run, so that a test can see that what it is about took place."""
    (logp, draw, bounds), fits = TARGETS[target], []

    def run(**keywords):
        fits.append(buffon.sample(logp, method=kernel, bounds=bounds, **keywords))
        return fits[0]

    assert_leaves_invariant(run, draw, **options)
    return fits[0]


def caught():
    return pytest.raises(AssertionError, match="distribution changed")


FIXED = partial(check, "skewed", NUTS(0.7, "unit"), steps=4)
HALVING = partial(check, "funnel", NUTS(2.0, "unit", max_depth=3), chains=15_000, steps=15)


def test_nuts_with_a_fixed_step():
    assert np.all(FIXED().stats["step_size"] == 0.7)


def test_nuts_that_ignored_the_weights_of_its_leaves_would_be_caught(monkeypatch):
    land = nuts._land

    def evenly(walk, there, rng):
        landed = land(walk._replace(probe=walk.probe._replace(energy=walk.growth.start_energy)), there, rng)
        return landed._replace(near=walk.probe)

    monkeypatch.setattr(nuts, "_land", evenly)
    with caught():
        check("skewed", NUTS(1.0, "unit"))


def test_nuts_while_it_halves_steps():
    stats = HALVING().stats
    assert np.mean(stats["n_steps"] > 2 ** (stats["tree_depth"] + 1)) > 0.25


def test_halving_without_the_backward_check_would_be_caught(monkeypatch):
    refine = nuts._refine

    def unchecked(*arguments):
        stride, lands = refine(*arguments)
        leaf = stride._replace(parts=1, parts_left=1, outcome=nuts.LEAF)
        return nuts.Stride(*(np.where(lands, new, old) for new, old in zip(leaf, stride))), lands

    monkeypatch.setattr(nuts, "_refine", unchecked)
    with caught():
        HALVING()


def test_nuts_between_walls_that_are_no_box():
    assert "bounds" not in " ".join(check("half disc", NUTS(0.25, "unit"), steps=20).notes)


def test_nuts_with_a_learned_metric():
    assert "low-rank" in check("ridge", NUTS(), chains=4000, warmup=60, steps=3).method


def test_differential_evolution_with_every_move(monkeypatch):
    shares = []
    monkeypatch.setattr(evolution.Evolver, "frozen", lambda _, tuning: shares.append(tuning.shares) or tuning)
    check("banana", DifferentialEvolution(), chains=5000, warmup=80, steps=30)
    assert shares[-1].min() > 0.04


def test_fitted_proposal_without_its_hastings_term_would_be_caught(monkeypatch):
    propose = jumps.Jumps.propose
    monkeypatch.setattr(jumps.Jumps, "propose", lambda *arguments: (propose(*arguments)[0], 0.0))
    with caught():
        check("banana", DifferentialEvolution(), chains=5000, warmup=80, steps=30)


@pytest.mark.parametrize("target", ["table", "long range"])
def test_enumeration(target):
    check(target, Enumerate(), steps=5)


def test_enumeration_that_forgot_its_own_weight_would_be_caught(monkeypatch):
    propose = enumeration.Enumerator.propose

    def forgetful(self, walk, tuning, rng):
        walk, position = propose(self, walk, tuning, rng)
        return walk._replace(log_total=np.where(walk.turn == 1, -np.inf, walk.log_total)), position

    monkeypatch.setattr(enumeration.Enumerator, "propose", forgetful)
    with caught():
        check("table", Enumerate(), steps=5)


# Hot rungs do not start from their own targets, so these need their warm-up.
@pytest.mark.parametrize("kernel", [RandomWalk(), NUTS(), Slice()], ids=lambda kernel: type(kernel).__name__)
def test_tempering(kernel):
    check("modes", Tempering(kernel), chains=1500, warmup=40, steps=10)


NEIGHBOURS = Tempering(Metropolis(lambda k, rng: k + 2 * rng.integers(2) - 1))


def test_tempering_around_a_discrete_proposal():
    check("valley", NEIGHBOURS, chains=4000, warmup=400, steps=10)


def test_swaps_at_the_wrong_temperatures_would_be_caught(monkeypatch):
    swap = tempering._swap
    monkeypatch.setattr(tempering, "_swap", lambda x, slopes, betas, *rest: swap(x, slopes, betas / 2, *rest))
    with caught():
        check("valley", NEIGHBOURS, chains=4000, warmup=400, steps=10)


def log_chain(s):
    """x given k is Gamma(k + 1), and y given x is Normal(x, 1)."""
    weight = np.log(np.array([4.0, 2.0, 3.0, 1.0]) / np.array([1, 1, 2, 6]))[s["k"]]
    return weight + s["k"] * np.log(s["x"]) - s["x"] - (s["y"] - s["x"]) ** 2 / 2


def draw_chain(g, n):
    k = g.choice(4, n, p=[0.4, 0.2, 0.3, 0.1])
    return {"k": k, "x": (x := g.gamma(k + 1)), "y": g.normal(x)}


CHAIN_BOUNDS = {"k": range(4), "x": (0, None)}
SWEEPS = {
    "NUTS": {"k": Enumerate(), "x": NUTS(), "y": lambda s, rng: rng.normal(s["x"])},
    "evolution": {"k": Enumerate(), ("x", "y"): DifferentialEvolution()},
}


@pytest.mark.parametrize(("name", "scan"), [("NUTS", "systematic"), ("evolution", "random")])
def test_gibbs_blocks(name, scan):
    run = partial(buffon.gibbs, SWEEPS[name], logp=log_chain, bounds=CHAIN_BOUNDS, scan=scan)
    assert_leaves_invariant(run, draw_chain, chains=4000, warmup=40)


def test_default_for_integers_and_reals_together():
    run = partial(buffon.sample, log_chain, bounds=CHAIN_BOUNDS)
    assert_leaves_invariant(run, draw_chain, chains=5000, warmup=20)


def test_tempering_refuses_to_be_a_gibbs_block():
    with pytest.raises(ValueError, match=r"cannot be a Gibbs block.*method of `sample`"):
        buffon.gibbs({"x": Tempering()}, {"x": 0.0}, logp=lambda s: -(s["x"] ** 2))
