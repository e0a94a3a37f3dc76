"""`buffon.sample` with its defaults against posteriordb's reference draws, for several values of `rng`.

    python benchmarks/accuracy.py --models garch hmm --repeats 5

A cell is the largest distance of any mean or sd from its reference, in combined standard errors.
The limit is 4.5. It needs the data that tests/posteriors.py reads.
"""

import argparse
import sys
import warnings

from harness import FOLDER, add_choices, figure, print_machine, print_table

import buffon

sys.path.insert(0, str(FOLDER.parent / "tests"))  # ahead of the benchmark that is also named posteriors
import posteriors
from references import errors_off

LIMIT = 4.5


def row(name, posterior, repeats):
    fits = [buffon.sample(posterior.logp, posterior.init, bounds=posterior.bounds, rng=k) for k in range(repeats)]
    worst = [max(map(abs, errors_off(posterior, fit).values())) for fit in fits]
    alarms = sum(bool(fit.warnings) for fit in fits)
    verdict = "yes" if all(off < LIMIT for off in worst) and not alarms else "**no**"
    most = figure(max(fit.n_evals for fit in fits))
    return [name, *(f"{off:.1f}" for off in worst), str(alarms), most, verdict]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_choices(parser, "--models", posteriors.NAMES, "models")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    warnings.simplefilter("ignore", buffon.ReliabilityWarning)  # they are counted
    print_machine()
    models = {name: posteriors.load(name) for name in options.models}
    print_table(
        ["model", *(f"rng {k}" for k in range(options.repeats)), "runs that warned", "most evaluations", "right"],
        (row(name, posterior, options.repeats) for name, posterior in models.items() if posterior.reference),
    )


if __name__ == "__main__":
    main()
