from functools import partial

import numpy as np
import pytest
from invariance import assert_leaves_invariant
from scipy import stats

import buffon
from buffon import Independence, Metropolis, RandomWalk, Slice
from buffon.mcmc import constraints

WEIGHTS = np.array([4.3, 2, 8.4, 8.7, 1.8])
ALPHA = np.array([1.0, 2.0, 4.0])
COVARIANCE = np.array([[1, 0.8, 0.3], [0.8, 1, 0.5], [0.3, 0.5, 1]])
PRECISION = np.linalg.inv(COVARIANCE)


def draw_state(g, n):
    return g.choice(5, n, p=WEIGHTS / WEIGHTS.sum())


def log_mixed(x):
    return -(x[0] ** 2) / 2 + 2 * np.log(x[1]) - x[1] + np.log(x[2]) + np.log(WEIGHTS[int(x[3])]) + x[4]


def draw_mixed(g, n):
    columns = g.normal(size=n), g.gamma(3, size=n), g.beta(2, 1, n), draw_state(g, n), -g.exponential(size=n)
    return np.column_stack(columns)


TARGETS = {  # log density, exact draws, bounds
    "correlated": (
        lambda x: -x @ PRECISION @ x / 2,
        lambda g, n: g.multivariate_normal(np.zeros(3), COVARIANCE, n),
        None,
    ),
    "from below": (lambda x: 2 * np.log(x - 1) - x, lambda g, n: 1 + g.gamma(3, size=n), (1, None)),
    "from above": (lambda x: x, lambda g, n: 2 - g.exponential(size=n), (-np.inf, 2)),
    "two-sided": (lambda x: 2 * np.log(3 - x), lambda g, n: 4 * g.beta(1, 3, n) - 1, (-1, 3)),
    "mixed list": (log_mixed, draw_mixed, [None, (0, None), (0, 1), range(5), (None, 0)]),
    "range": (lambda k: np.log(WEIGHTS[k]), draw_state, range(5)),
    "stepped range": (lambda k: np.log(WEIGHTS[(9 - k) // 3]), lambda g, n: 9 - 3 * draw_state(g, n), range(9, -4, -3)),
    "simplex": (lambda x: (ALPHA - 1) @ np.log(x), lambda g, n: g.dirichlet(ALPHA, n), buffon.simplex),
    "ordered": (lambda x: -x @ x / 2, lambda g, n: np.sort(g.normal(size=(n, 3))), buffon.ordered),
    "by name": (
        lambda s: np.sum((ALPHA - 1) * np.log(s["rows"])) - s["rate"],
        lambda g, n: {"rows": g.dirichlet(ALPHA, (n, 2)), "rate": g.exponential(size=n)},
        {"rate": (0, None), "rows": buffon.simplex},
    ),
}


def check(target, kernel, compile="auto", **options):
    logp, draw, bounds = TARGETS[target]
    run = partial(buffon.sample, logp, method=kernel, bounds=bounds, compile=compile)
    assert_leaves_invariant(run, draw, compiled=bool(compile), **options)


@pytest.mark.parametrize("kernel", [RandomWalk(), Slice()], ids=repr)
@pytest.mark.parametrize("target", TARGETS)
def test_tuned_kernels(target, kernel):
    check(target, kernel, chains=10_000, steps=20 if isinstance(kernel, RandomWalk) else 3)


@pytest.mark.parametrize("kernel", [RandomWalk(), Slice()], ids=repr)
def test_tuned_kernels_after_warm_up(kernel):
    check("correlated", kernel, chains=10_000, warmup=60)


@pytest.mark.parametrize("target", [name for name in TARGETS if name not in ("simplex", "by name")])
def test_fixed_random_walk(target):
    check(target, RandomWalk(2.0 if "range" in target else 0.7), chains=10_000)


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_integers_are_stationary_from_the_start():
    """Starting at the middle of each integer's stretch would shift the shares for some steps."""
    logp, draw, bounds = TARGETS["range"]
    starts, walk = draw(np.random.default_rng(0), 10**6), RandomWalk(0.4)
    fit = buffon.sample(logp, starts=starts, method=walk, bounds=bounds, warmup=0, draws=1, thin=4, rng=1)
    assert stats.chisquare(np.bincount(fit.draws[:, 0]), 10**6 * WEIGHTS / WEIGHTS.sum()).pvalue > 1e-5


def scaled(x, rng):
    return 1 + (x - 1) * np.exp(rng.normal())


def log_scaled(to, given):
    return -np.log(to - 1) - np.log((to - 1) / (given - 1)) ** 2 / 2


def clockwise(k, rng):
    return (k + (1 if rng.random() < 0.8 else -1)) % 5


def log_clockwise(to, given):
    return np.log(0.8 if to == (given + 1) % 5 else 0.2)


PROPOSALS = {
    "symmetric": ("correlated", Metropolis(lambda x, rng: x + rng.uniform(-1, 1, 3))),
    "symmetric at a wall": ("two-sided", Metropolis(lambda x, rng: x + rng.normal())),
    "asymmetric": ("from below", Metropolis(scaled, log_scaled)),
    "symmetric discrete": ("range", Metropolis(lambda k, rng: k + rng.choice([-1, 1]))),
    "asymmetric discrete": ("range", Metropolis(clockwise, log_clockwise)),
    "independent": ("from below", Independence(stats.t(3, loc=2, scale=2))),
    "independent discrete": ("range", Independence(stats.poisson(1.5))),
    "independent vector": ("ordered", Independence([stats.t(4, loc=centre) for centre in (-1, 0, 1)])),
    "independent simplex": ("simplex", Independence(stats.dirichlet([1, 1, 2]))),
    "independent pair": ("from above", Independence((lambda rng: 2 - rng.exponential(2), lambda x: x / 2))),
}


@pytest.mark.parametrize("name", PROPOSALS)
def test_proposals(name):
    check(*PROPOSALS[name])


@pytest.mark.parametrize("kernel", [RandomWalk(), Slice(), PROPOSALS["asymmetric"][1], PROPOSALS["independent"][1]])
def test_kernels_in_python(kernel):
    check("from below", kernel, compile=False, chains=2000, steps=3)


@pytest.mark.parametrize(("target", "propose"), [("from below", scaled), ("range", clockwise)])
def test_check_notices_a_missing_hastings_term(target, propose):
    with pytest.raises(AssertionError, match="distribution changed"):
        check(target, Metropolis(propose))


@pytest.mark.parametrize(
    ("target", "kind"), [("two-sided", "Interval"), ("simplex", "Simplex"), ("ordered", "Ordered")]
)
def test_check_notices_a_missing_jacobian(target, kind, monkeypatch):
    constraint = getattr(constraints, kind)
    constrain = constraint.constrain
    monkeypatch.setattr(constraint, "constrain", lambda self, free: (constrain(self, free)[0], 0.0))
    with pytest.raises(AssertionError, match="distribution changed"):
        check(target, RandomWalk(), chains=10_000)


def test_check_notices_a_chain_that_stays_put():
    with pytest.raises(AssertionError, match="moved"):
        check("correlated", RandomWalk(1e-6))


def coordinate(x, i, rng):
    return rng.normal(x[i] - PRECISION[i] @ x / PRECISION[i, i], PRECISION[i, i] ** -0.5)


def vector(state):
    return np.array([state["a"], state["b"], state["c"]])


def draw_a_and_b(state, rng):
    slope = COVARIANCE[:2, 2]
    return rng.multivariate_normal(slope * state["c"], COVARIANCE[:2, :2] - np.outer(slope, slope))


def conditional(i):
    return lambda state, rng: coordinate(vector(state), i, rng)


def check_by_name(updates, scan="systematic"):
    logp, draw, _ = TARGETS["correlated"]
    run = partial(buffon.gibbs, updates, logp=lambda state: logp(vector(state)), scan=scan)
    assert_leaves_invariant(run, lambda g, n: dict(zip("abc", draw(g, n).T)), chains=10_000, steps=4)


SWEEPS = {
    "by name": {name: conditional(i) for i, name in enumerate("abc")},
    "block": {("a", "b"): draw_a_and_b, "c": conditional(2)},
    "walks": {"a": conditional(0), "b": RandomWalk(), "c": RandomWalk(1.0)},
    "slice block": {("c", "a"): Slice(), "b": conditional(1)},
    "proposals": {"a": Independence(stats.t(3)), "b": Metropolis(lambda b, rng: b + rng.normal()), "c": conditional(2)},
}


@pytest.mark.parametrize("scan", ["systematic", "random"])
@pytest.mark.parametrize("name", SWEEPS)
def test_gibbs_by_name(name, scan):
    check_by_name(SWEEPS[name], scan)


@pytest.mark.parametrize("scan", ["systematic", "random"])
def test_gibbs_by_coordinate(scan):
    assert_leaves_invariant(partial(buffon.gibbs, coordinate, scan=scan), TARGETS["correlated"][1], steps=2)


@pytest.mark.parametrize("kernel", [RandomWalk(), RandomWalk(1.0), Slice()], ids=repr)
def test_gibbs_with_bounded_kernel_blocks(kernel):
    """x given k is Gamma(k + 1)."""
    factorials = np.array([1, 1, 2, 6, 24])

    def logp(s):
        return np.log(WEIGHTS[s["k"]] / factorials[s["k"]]) + s["k"] * np.log(s["x"]) - s["x"]

    def draw(g, n):
        return {"k": (k := draw_state(g, n)), "x": g.gamma(k + 1)}

    bounds = {"k": range(5), "x": (0, None)}
    assert_leaves_invariant(partial(buffon.gibbs, dict.fromkeys("kx", kernel), logp=logp, bounds=bounds), draw)


def test_check_notices_a_sweep_that_conditions_on_old_values():
    """Each margin stays right, so only the joint distribution can show it."""

    def both(state, rng):
        return rng.normal(0.9 * state["y"], 0.19**0.5), rng.normal(0.9 * state["x"], 0.19**0.5)

    def draw(g, n):
        return dict(zip("xy", g.multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], n).T))

    with pytest.raises(AssertionError, match="distribution changed"):
        assert_leaves_invariant(partial(buffon.gibbs, {("x", "y"): both}), draw)
