"""How the time and memory of `buffon.sample` grow with the rows of data and with the number of parameters.

    python benchmarks/scaling.py

Each size runs in a process of its own. Time is that of the whole call, once compiled, over its gradients.
"""

import warnings

import numpy as np
from harness import in_new_process, print_machine, print_table, timed

import buffon


def logistic(rows):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 5))
    y = rng.random(rows) < 1 / (1 + np.exp(-x.sum(axis=1)))

    def logp(beta):
        eta = x @ beta
        return np.sum(y * eta - np.logaddexp(0, eta)) - beta @ beta / 50

    return logp, np.ones(5)


def normal(parameters):
    scales = np.geomspace(0.3, 3, parameters)
    return lambda x: -np.sum((x / scales) ** 2) / 2, np.zeros(parameters)


MODELS = {"rows": (logistic, [10**4, 10**5, 10**6]), "parameters": (normal, [100, 1000, 10_000])}


def seconds_a_gradient(kind, size):
    warnings.simplefilter("ignore", buffon.ReliabilityWarning)  # these runs are too short to be trusted
    model = MODELS[kind][0](size)
    buffon.sample(*model, chains=8, warmup=0, draws=1, rng=1, compile=True)
    seconds, fit = timed(lambda: buffon.sample(*model, chains=8, warmup=40, draws=30, rng=1, compile=True))
    return seconds / fit.n_evals


def row(kind, size):
    finished = in_new_process("scaling", "seconds_a_gradient", kind, size)
    return [f"{size:,} {kind}", f"{finished.result * 1e6:,.0f} µs", f"{finished.megabytes:.0f} MB"]


if __name__ == "__main__":
    print_machine()
    rows = (row(kind, size) for kind, (_, sizes) in MODELS.items() for size in sizes)
    print_table(["size", "time a gradient", "peak memory"], rows)
