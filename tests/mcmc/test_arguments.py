"""Bad input gets an error that names the argument, the value and the remedy."""

import numpy as np
import pytest
from scipy import stats

import buffon
from buffon import Independence, Metropolis, RandomWalk, Slice

ERRORS = TypeError, ValueError, MemoryError, TimeoutError


def step(x, rng):
    return x + rng.normal()


def normal(state, rng):
    return rng.normal()


SAMPLE = [
    ({"logp": stats.norm()}, "logp must be a function; got <scipy"),
    ({"logp": lambda a, b: -a * b}, r"logp must take \(point\).*through args="),
    ({"init": None}, "init is missing. Give one point"),
    ({"init": "0"}, "init must be a real number.*got '0'"),
    ({"init": []}, r"init must hold finite numbers.*got \[\]"),
    ({"init": np.nan}, "init must hold finite numbers.*got nan"),
    ({"init": [[1], [1, 2]]}, "init must be .* rectangular"),
    ({"init": {}}, "init is an empty dict"),
    ({"init": {"a": {"b": 0}}}, r"init\['a'\] must be a real number"),
    ({"starts": [0, 1, 2], "chains": 4}, r"starts .* each of the 4 chains.*\(3,\)"),
    ({"starts": [[0, 1]]}, r"starts must have the shape of init, \(\); got \(2,\)"),
    ({"init": None, "starts": [{"a": 0, "b": 0}, {"a": 0}]}, "starts must hold one point for each"),
    ({"method": "slice"}, r"method must be .*got 'slice'.*buffon.Slice\(\)"),
    ({"method": Slice}, "method is the class Slice; call it"),
    ({"method": step}, r"method .*buffon.Metropolis\(propose\)"),
    ({"method": RandomWalk([1, 1])}, r"scale must be one number.*got shape \(2,\)"),
    ({"method": RandomWalk({"a": 1})}, r"scale has the names \['a'\]. Give"),
    ({"method": RandomWalk(1), "init": [0.5, 0.5], "bounds": buffon.simplex}, "simplex. Leave scale out"),
    ({"method": Independence(3)}, "proposal must be a distribution; got 3. Give"),
    ({"method": Independence(stats.norm()), "init": [0, 0]}, r"shape \(\), but init has shape \(2,\)"),
    ({"method": Independence(stats.poisson(3))}, "draws integers, but init is 0.5. Start"),
    ({"method": Independence(stats.uniform(2, 1))}, "proposal has density 0 at 0.5.*covers"),
    ({"method": Metropolis(3)}, "propose must be a function; got 3"),
    ({"method": Metropolis(lambda x: x)}, r"propose must take \(point, rng\)"),
    ({"method": Metropolis(lambda x, rng: rng.normal(size=2))}, r"propose must return .* shape \(\)"),
    ({"method": Metropolis(step, lambda to, given: np.log(to - given))}, "log_q.* is -inf or NaN. They must"),
    ({"bounds": (1, 0)}, r"bounds needs low < high; got \(1, 0\)"),
    ({"bounds": (0, np.nan)}, r"bounds needs low < high; got \(0, nan\)"),
    ({"bounds": (-1e308, 1e308)}, "bounds is .* overflows. Use None"),
    ({"bounds": "positive"}, r"bounds must be \(low, high\).*got 'positive'"),
    ({"bounds": (1, 2)}, "start 0.5 does not satisfy bounds. Give an init"),
    ({"bounds": (0.5, 2)}, "start 0.5 .* not on their edge"),
    ({"bounds": range(3)}, "start 0.5 .* member of a range"),
    ({"bounds": range(0)}, r"bounds is range\(0, 0\), which is empty"),
    ({"bounds": buffon.simplex}, "bounds is buffon.simplex, which needs at least 2"),
    ({"bounds": buffon.simplex, "init": [0.5, 0.6]}, r"start \[0.5, 0.6\] .* summing to 1"),
    ({"bounds": buffon.ordered, "init": [0, 0]}, r"start \[0, 0\] .* increasing"),
    ({"bounds": ([0, 0], [1, 1]), "init": [0.5, 0.5]}, r"SciPy's.*bounds=\[\(0.0, 1.0\), \(0.0, 1.0\)\]"),
    ({"bounds": [(0, 1)] * 3, "init": [0.5, 0.5]}, "bounds .* each of the 2 coordinates"),
    ({"bounds": {"a": (0, 1)}}, "bounds is a dict, but init is not"),
    ({"bounds": {"b": (0, 1)}, "init": {"a": 0}}, r"bounds has the name 'b'.*\['a'\]"),
    ({"draws": 0}, "draws must be a whole number of at least 1; got 0"),
    ({"draws": 10, "ess": 10}, "give draws or ess, not both"),
    ({"draws": 10**11}, "draws would take 12,800.0 GB.*larger `thin`"),
    ({"warmup": -1}, "warmup must be .* at least 0; got -1"),
    ({"chains": 2.5}, "chains must be a whole number.*got 2.5"),
    ({"thin": True}, "thin must be a whole number.*got True"),
    ({"ess": np.nan}, "ess must be a positive.*got nan"),
    ({"max_seconds": 1e-9}, "max_seconds=1e-09 passed .* Allow more"),
]

GIBBS = [
    ({"updates": {"a": normal}}, "updates has nothing for 'b'. Add"),
    ({"updates": dict.fromkeys("abc", normal)}, "updates has the name 'c', which init lacks"),
    ({"updates": normal}, "updates must be a dict by name"),
    ({"updates": [normal, normal], "init": [0, 0]}, r"one function \(x, i, rng\) for an array"),
    ({"updates": normal, "init": [0, 0]}, r"updates must take \(point, index, rng\)"),
    ({"b": 3}, r"updates\['b'\] must be a function; got 3"),
    ({"b": Slice()}, r"updates\['b'\] is a kernel.*Pass logp="),
    ({"b": Slice}, r"updates\['b'\] is the class Slice; call it"),
    ({"b": lambda s, rng: None}, r"updates\['b'\] .* None. Is a `return` missing"),
    ({"b": lambda s, rng: rng.normal(size=2)}, r"updates\['b'\] must return .* returned shape \(2,\)"),
    ({"b": lambda s, rng: np.log(s["a"])}, r"updates\['b'\] returned NaN .* given \{'a': -"),
    ({"updates": {("a", "b"): lambda s, rng: (1, 2, 3)}}, "must return 2 values; it returned 3"),
    ({"bounds": {"a": (2, None)}}, "start .* does not satisfy bounds"),
    ({"bounds": {"a": (0, None)}}, r"updates drew \{'a': -.* does not satisfy bounds.*buffon.Slice"),
    ({"scan": "shuffled"}, "scan must be one of 'systematic', 'random'; got 'shuffled'"),
]


@pytest.mark.parametrize(("given", "message"), SAMPLE)
def test_sample_refuses(given, message):
    valid = {"logp": lambda x: -np.sum(x * x), "init": 0.5, "method": RandomWalk(), "rng": 1}
    with pytest.raises(ERRORS, match=f"(?s){message}"):
        buffon.sample(**valid | given)


@pytest.mark.parametrize(("given", "message"), GIBBS)
def test_gibbs_refuses(given, message):
    given = dict(given)
    valid = {"updates": {"a": normal, "b": given.pop("b", normal)}, "init": {"a": 1, "b": 1}, "rng": 1}
    with pytest.raises(ERRORS, match=f"(?s){message}"):
        buffon.gibbs(**valid | given)


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, np.eye(2)])
def test_bad_scale(scale):
    with pytest.raises(ValueError, match=r"(?s)scale must be positive and finite; got .* Leave it out"):
        RandomWalk(scale)


@pytest.mark.parametrize("method", ["auto", buffon.RandomWalk()])
def test_extending_after_the_data_changed_is_refused(method):
    centre = np.zeros(1)
    fit = buffon.sample(lambda x: -((x - centre[0]) ** 2), 0.0, method=method, draws=1000, rng=1)
    centre += 10
    for _ in range(2):
        with pytest.raises(ValueError, match="data has changed"):
            fit.extend(100)
