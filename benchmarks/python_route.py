"""What the Python route adds to each call of a function, and what two worker processes gain.

Run `python benchmarks/python_route.py [overhead] [workers]`. Overhead is the time that a longer run takes
beyond a shorter one, for each extra call, less the function's own time in a bare loop. So it includes the
algorithm's work.
"""

import sys
import time
import timeit
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import stats

import buffon

CALLS = 64_000
PYTHON = {"compile": False, "rng": 1, "progress": False}
RNG, ONE, VECTOR = np.random.default_rng(1), np.float64(0.5), np.full(5, 0.5)
NAMED = {"a": ONE, "b": ONE, "c": VECTOR}


def chains(call, function, init, **options):
    return lambda n: call(function, init, draws=n // 16, warmup=200, **options, **PYTHON)


def overhead_cases():
    """For each case: a run of about `n` calls, and one call as a bare loop would make it."""

    def number(x):
        return -x * x

    def vector(x):
        return -(x @ x)

    def named(p):
        return -p["a"] * p["a"] - p["b"] * p["b"] - p["c"] @ p["c"]

    def conditional(p, rng):
        return rng.normal(0.25 * p["a"] + 0.25 * p["b"])

    def coordinate(x, i, rng):
        return rng.normal(0.5 * x[i - 1])

    def experiment(rng):
        return rng.random()

    pair, walk, batch = {"a": ONE, "b": ONE}, buffon.RandomWalk(), np.zeros(16)
    return {
        "sample, number": (chains(buffon.sample, number, ONE), lambda: number(ONE)),
        "sample, array": (chains(buffon.sample, vector, VECTOR), lambda: vector(VECTOR)),
        "sample, dict": (chains(buffon.sample, named, NAMED), lambda: named(NAMED)),
        "sample, vectorized (a batch of 16)": (
            chains(buffon.sample, number, ONE, vectorized=True),
            lambda: number(batch),
        ),
        "gibbs, kernels": (chains(buffon.gibbs, dict.fromkeys(NAMED, walk), NAMED, logp=named), lambda: named(NAMED)),
        "gibbs, conditionals": (
            chains(buffon.gibbs, dict.fromkeys(pair, conditional), pair),
            lambda: conditional(pair, RNG),
        ),
        "gibbs, coordinates": (chains(buffon.gibbs, coordinate, VECTOR[:2]), lambda: coordinate(VECTOR, 0, RNG)),
        "integrate": (lambda n: buffon.integrate(vector, [(0, 1)] * 5, n=n, **PYTHON), lambda: vector(VECTOR)),
        "importance": (lambda n: buffon.importance(number, stats.norm(), n=n, **PYTHON), lambda: number(ONE)),
        "simulate": (lambda n: buffon.simulate(experiment, n=n, **PYTHON), lambda: experiment(RNG)),
    }


def best_of(repeats, run):
    """The least time of a run, and its number of calls."""
    calls = run().n_evals
    return min(timeit.repeat(run, number=1, repeat=repeats)), calls


def overhead():
    for name, (run, bare) in overhead_cases().items():
        (short, few), (long, many) = (best_of(3, lambda n=n, run=run: run(n)) for n in (CALLS // 8, CALLS))
        own, empty = (min(timeit.repeat(f, number=2000, repeat=9)) / 2000 for f in (bare, lambda: None))
        each = (long - short) / (many - few) * (16 if "vectorized" in name else 1)
        print(f"{name:36} {(each - own + empty) * 1e6:5.2f} µs beyond the function's {(own - empty) * 1e6:.2f}")


def busy(x):
    """Uses 10 ms of a processor."""
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        pass
    return -x * x


def workers():
    runs = {
        "sample": lambda **pool: buffon.sample(busy, 0.0, draws=15, warmup=0, **PYTHON, **pool),
        "integrate": lambda **pool: buffon.integrate(busy, (0, 1), n=256, method="mc", **PYTHON, **pool),
    }
    with ProcessPoolExecutor(2) as pool:
        for name, run in runs.items():
            shared, _ = best_of(1, lambda run=run: run(executor=pool))
            alone = timeit.timeit(run, number=1)
            print(f"{name:36} {alone:.2f} s alone, {shared:.2f} s on two workers: {alone / shared:.2f}×")


if __name__ == "__main__":
    warnings.simplefilter("ignore", buffon.ReliabilityWarning)  # these runs are too short to be trusted
    for part in (overhead, workers):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
