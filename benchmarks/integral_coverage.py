"""How often default 95% intervals hold the truth, beside vegas and SciPy's `qmc_quad`.

python benchmarks/integral_coverage.py [--repeats 1000] [--peer-repeats 100] [--store FILE] [ROW ...]

With `--store`, finished repeats are kept in that file and not run again, so a run can be cut short with
`--seconds`.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
from harness import add_choices, figure, print_machine, print_table
from integral_peers import Answer, by_qmc_quad, by_vegas
from integrands import FIXED, GENZ, genz
from scipy import stats

import buffon

RTOL = 1e-3  # the default of `integrate` and `expect`
PEERS_MOST_CALLS = 2**21  # a peer's run that ends here counts as flagged
PEERS = {"vegas": by_vegas, "qmc_quad": by_qmc_quad}
EVENTS = {  # g of standard normals, their number, the threshold, the exact chance
    "normal tail": (lambda z: z.sum(), 10, 6 * 10**0.5, 9.865876e-10),
    "shell": (lambda z: z @ z, 8, 60, 4.661032e-10),
}
ROWS = [*GENZ, *FIXED, *EVENTS]


def problem_for(row, repeat):
    """Genz's families go through 2 to 20 dimensions, with new parameters at each repeat."""
    return FIXED[row] if row in FIXED else genz(row, 2 + repeat % 19, np.random.default_rng([1, repeat]))


def _answer(estimate):
    return Answer(estimate.value, estimate.stderr, estimate.n_evals, estimate.dof, bool(estimate.warnings))


def one_run(side, row, repeat):
    """The error in standard errors, the 97.5% point in those, the flag, and the calls."""
    if row in EVENTS:
        g, dimension, threshold, truth = EVENTS[row]
        normals = stats.norm(np.zeros(dimension))
        answer = _answer(buffon.probability(g, normals, above=threshold, rng=repeat, threads=1))
    else:
        problem = problem_for(row, repeat)
        truth = problem.truth
        if side == "buffon":
            answer = _answer(problem.by_buffon(rng=repeat, threads=1, compile=True))
        else:
            answer = PEERS[side](problem, RTOL, repeat, PEERS_MOST_CALLS)
    score = (answer.value - truth) / answer.stderr if answer.stderr else np.inf
    return [float(score), float(stats.t.ppf(0.975, answer.dof)), bool(answer.flagged), int(answer.calls)]


def cells(runs):
    if not runs:
        return ["", "", "", "", "", ""]
    scores, reaches, flags, calls = np.array(runs, float).T
    width = np.median(reaches) / np.quantile(np.abs(scores).clip(max=1e9), 0.95)
    covered, silent = np.abs(scores) <= reaches, (np.abs(scores) > 4) & (flags == 0)
    shares = [f"{part.mean():.1%}" for part in (covered, silent, flags)]
    return [f"{len(runs):,}", *shares, f"{width:.2f}", figure(np.median(calls))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_choices(parser, "rows", ROWS, "rows")
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--peer-repeats", type=int, default=100)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--seconds", type=float, default=np.inf)
    options = parser.parse_args()
    warnings.simplefilter("ignore", buffon.ReliabilityWarning)
    stored = json.loads(options.store.read_text()) if options.store and options.store.exists() else {}
    end = time.perf_counter() + options.seconds
    print_machine("scipy", "vegas")
    for side in ("buffon", *PEERS):
        repeats = options.repeats if side == "buffon" else options.peer_repeats
        rows = [row for row in options.rows if side == "buffon" or row not in EVENTS]
        for row in rows:
            runs = stored.setdefault(side, {}).setdefault(row, [])
            while len(runs) < repeats and time.perf_counter() < end:
                runs.append(one_run(side, row, len(runs)))
            if options.store:
                options.store.write_text(json.dumps(stored))
        table = {row: stored[side][row][:repeats] for row in rows}
        table["pooled"] = [run for runs in table.values() for run in runs]
        header = [side, "repeats", "covered", "silently off", "flagged", "width", "median calls"]
        print_table(header, ([row, *cells(runs)] for row, runs in table.items()))


if __name__ == "__main__":
    main()
