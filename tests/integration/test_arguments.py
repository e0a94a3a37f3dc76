"""Bad input gets an error that names the argument, the value and the remedy."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import buffon

CALLS = {
    "integrate": partial(buffon.integrate, f=np.sum, bounds=(0, 1), method="mc"),
    "expect": partial(buffon.expect, h=np.sum, dist=stats.norm(), method="mc"),
    "simulate": partial(buffon.simulate, f=lambda rng: rng.random()),
    "importance": partial(buffon.importance, logp=lambda x: -x * x, proposal=stats.norm()),
}

SHARED = [
    ({"n": 1}, "n must be a whole number of at least 2; got 1"),
    ({"n": 10.5}, "n must be a whole number.*got 10.5"),
    ({"n": "many"}, "n must be a whole number.*got 'many'"),
    ({"max_evals": 0}, "max_evals must be a whole number.*got 0"),
    ({"max_seconds": -1}, "max_seconds must be a positive.*got -1"),
    ({"args": np.ones(3)}, r"args must be a tuple; got ndarray.*args=\(value,\)"),
    ({"rng": -1}, "rng must be None, an integer.*got -1"),
    ({"rng": "seed"}, "rng must be None, an integer.*got 'seed'"),
    ({"threads": 0}, "threads must be a whole number.*got 0"),
    ({"compile": "yes"}, "compile must be one of 'auto', True, False; got 'yes'"),
    ({"progress": "bar"}, "progress must be one of .*got 'bar'"),
]

OWN = [
    ("integrate", {"f": 3}, "f must be a function; got 3"),
    ("integrate", {"f": lambda x, y: x, "bounds": [(0, 1)] * 2}, r"f must take \(point\).*one argument"),
    ("integrate", {"f": lambda x: None}, "f must return a number.*None"),
    ("importance", {"logp": lambda x: 1j * x}, "logp must return real numbers"),
    ("integrate", {"f": lambda x: np.ones(1 + (x > 0.5))}, "f must return a value of shape"),
    ("integrate", {"f": lambda x: float(repr(float(x))), "compile": True}, "compile=True, but f .*line.*'auto'"),
    ("integrate", {"f": lambda x: np.ones(3), "vectorized": True}, "vectorized=True, f must return .* each"),
    ("integrate", {"bounds": (0, np.nan)}, r"bounds must not hold NaN; got \(0, nan\). Use"),
    ("integrate", {"bounds": (0, None)}, r"bounds must be .*np.inf for no limit; got \(0, None\)"),
    ("integrate", {"bounds": (0, 1, 2)}, r"bounds must be \(low, high\).*got \(0, 1, 2\)"),
    ("integrate", {"bounds": []}, r"bounds must be \(low, high\).*got \[\]"),
    ("integrate", {"bounds": ([0, 0], [1, 2])}, r"SciPy's.*bounds=\[\(0.0, 1.0\), \(0.0, 2.0\)\]"),
    ("integrate", {"bounds": [(0, 10)] * 400}, "bounds=.* volume beyond the range of floats. Rescale"),
    ("integrate", {"bounds": [(0, 0.1)] * 400}, "bounds=.* volume beyond the range of floats. Rescale"),
    ("integrate", {"method": "simpson"}, "method must be one of .*'mc'.*got 'simpson'"),
    ("integrate", {"n": 100, "rtol": 0.1}, "give n or a tolerance, not both.*max_evals"),
    ("integrate", {"rtol": -1}, "rtol must be .*got -1"),
    ("integrate", {"atol": np.nan}, "atol must be .*got nan"),
    ("integrate", {"rtol": 0}, "rtol and atol are both 0.*positive"),
    ("expect", {"dist": [1, 2]}, r"dist\[0\] must be a distribution; got 1. Give"),
    ("expect", {"dist": stats.gamma}, r"dist is a family without its parameters.*stats.gamma\(a\)"),
    ("expect", {"dist": stats.norm(0, -1)}, "dist has invalid parameters.*scale=-1"),
    ("simulate", {"f": lambda: 1}, r"f must take \(rng\)"),
    ("importance", {"n": 100, "ess": 100}, "give n or ess, not both"),
    ("importance", {"n": 10**12}, "draws would take 16,000.0 GB.*smaller n"),
    ("importance", {"logp": lambda x: np.where(x > 2, np.inf, 0)}, r"logp is \+inf at [2-5]\."),
    ("importance", {"logp": lambda x: np.log(x - 50), "n": 100}, "-inf or NaN at all 100 draws.*covers"),
    ("importance", {"proposal": (lambda rng: rng.normal(), np.log)}, "proposal drew -.*same distribution"),
]


@pytest.mark.parametrize(("call", "given", "message"), [(c, *case) for c in CALLS for case in SHARED] + OWN)
def test_refuses(call, given, message):
    with pytest.raises((TypeError, ValueError, MemoryError), match=f"(?s){message}"):
        CALLS[call](**{"rng": 1} | given)
