"""Simulation-based calibration of `buffon.sample` with its defaults (Talts et al., arXiv:1804.06788).

    python benchmarks/calibration.py --repeats 200

Each repeat draws parameters from the prior and data from them. If the sampler is right, the rank of each
true value among the posterior draws is uniform. So is that of its log density, which also shows draws that
ignore the data (Modrák et al., arXiv:2211.02383). The control must fail: its density miscounts a term.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from harness import add_choices, print_machine, print_table
from scipy import stats

import buffon

LEVEL = 1e-3  # for each model, shared among its quantities
TIMES = np.linspace(-1, 1, 12)


class Model(NamedTuple):
    simulate: Callable  # gives parameters and data
    logp: Callable
    options: dict


def simulate_groups(rng):
    p = {"mu": rng.normal(), "tau": abs(rng.normal())}
    p["theta"] = rng.normal(p["mu"], p["tau"], 4)
    return p, rng.normal(p["theta"], 0.7)


def log_groups(p, y, terms=4):
    """Centred, so that it has a funnel."""
    groups = -np.sum((p["theta"] - p["mu"]) ** 2) / (2 * p["tau"] ** 2) - terms * np.log(p["tau"])
    return groups - (p["mu"] ** 2 + p["tau"] ** 2) / 2 - np.sum((y - p["theta"]) ** 2) / 0.98


def simulate_change(rng):
    p = {"k": rng.integers(1, 12), "rates": rng.gamma(2, 2, 2)}
    return p, rng.poisson(np.where(np.arange(12) < p["k"], *p["rates"]))


def log_change(p, y):
    rates = np.where(np.arange(12) < p["k"], p["rates"][0], p["rates"][1])
    return np.sum(np.log(p["rates"]) - p["rates"] / 2) + np.sum(y * np.log(rates) - rates)


def simulate_line(rng):
    p = {"slope": rng.uniform(-2, 2), "noise": rng.uniform(0.2, 2)}
    return p, p["slope"] * TIMES + p["noise"] * rng.standard_t(3, 12)


def log_line(p, y):
    if not (-2 < p["slope"] < 2 and 0.2 < p["noise"] < 2):
        return -np.inf
    return -2 * np.log1p(((y - p["slope"] * TIMES) / p["noise"]) ** 2 / 3).sum() - 12 * np.log(p["noise"])


GROUPS = {"init": {"mu": 0, "tau": 1, "theta": np.zeros(4)}, "bounds": {"tau": (0, None)}}
CHANGE = {"init": {"k": 6, "rates": np.ones(2)}, "bounds": {"k": range(1, 12), "rates": (0, None)}}
MODELS = {
    "groups": Model(simulate_groups, log_groups, GROUPS),
    "change_point": Model(simulate_change, log_change, CHANGE),
    "line_in_python": Model(simulate_line, log_line, {"init": {"slope": 0, "noise": 1}, "compile": False}),
    "control": Model(simulate_groups, lambda p, y: log_groups(p, y, terms=2), GROUPS),
}


def ranks(model, rng, ess):
    """Each quantity's rank from 0 to 1, with ties broken at random, and whether the run warned."""
    truth, data = model.simulate(rng)
    fit = buffon.sample(model.logp, args=(data,), ess=ess, rng=rng, **model.options)
    pairs = [(fit.draws[name], value) for name, value in truth.items()]
    pairs.append((fit.stats["lp"], model.logp(truth, data)))
    below, up_to = (
        np.hstack([test(x, value).mean(axis=(0, 1)) for x, value in pairs]) for test in (np.less, np.less_equal)
    )
    return rng.uniform(below, up_to), bool(fit.warnings)


def row(name, repeats, ess):
    found, warned = zip(*(ranks(MODELS[name], rng, ess) for rng in np.random.default_rng(0).spawn(repeats)))
    found = np.array(found)
    # Folding at the middle shows a posterior that is too wide or too narrow.
    tests = [stats.kstest(column, "uniform").pvalue for column in (*found.T, *np.abs(2 * found.T - 1))]
    chance = min(len(tests) * min(tests), 1)
    covered = np.mean(np.abs(found - 0.5) < 0.45)
    return [name, str(repeats), str(sum(warned)), f"{covered:.1%}", f"{chance:.2g}", "yes" if chance > LEVEL else "no"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_choices(parser, "--models", MODELS, "models")
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--ess", type=int, help="of each run; by default, sample's own")
    options = parser.parse_args()
    warnings.simplefilter("ignore", buffon.ReliabilityWarning)  # they are counted
    print_machine()
    print_table(
        ["model", "runs", "that warned", "in the 90% interval", "p of uniform ranks (Bonferroni)", "uniform"],
        (row(name, options.repeats, options.ess) for name in options.models),
    )


if __name__ == "__main__":
    main()
