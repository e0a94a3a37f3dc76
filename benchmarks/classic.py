"""The classic methods beside NumPy, Numba, BlackJAX and JAGS, every side on all cores and in float64.

    python benchmarks/classic.py [darts] [walk] [pumps] [cold]

It needs the `bench` extra, and for pumps the `jags` program. Each side is a module in classic_sides/, and
runs in a process of its own. Ours is timed over the whole public call, with tracing and the self-check;
compilation counts only in the last row.
"""

import argparse
import math
import shutil

from classic_sides.problems import HUMPS_MEAN, PUMPS_MEANS
from harness import CORES, add_choices, against_target, check_answer, figure, in_new_process, print_machine, print_table


def run(side, function, *arguments):
    return in_new_process(f"classic_sides.with_{side.lower()}", function, *arguments)


def compare(work, figures, unit, target):
    """A row of the table. Figures in seconds are better when lower, and the rest when higher."""
    ours, peers = figures["buffon"], {side: value for side, value in figures.items() if side != "buffon"}
    ratio = min(peers.values()) / ours if unit == "s" else ours / max(peers.values())
    listed = "; ".join(f"{side} {figure(value, unit)}" for side, value in peers.items())
    return [work, figure(ours, unit), listed, *against_target(ratio, target)]


def darts():
    points, most_megabytes = 10**9, 200
    runs = {side: run(side, "darts", points) for side in ("buffon", "NumPy", "Numba")}
    for side, finished in runs.items():
        check_answer(side, *finished.result["answer"], math.pi, max_stderr=1e-4)
    rates = {side: points / finished.result["seconds"] for side, finished in runs.items()}
    yield compare("π by darts, 10⁹ points", rates, "points/s", 8)
    peak = runs.pop("buffon").megabytes
    listed = "; ".join(f"{side} {finished.megabytes:.0f} MB" for side, finished in runs.items())
    met = "yes" if peak < most_megabytes else "**no**"
    yield ["its peak memory", f"{peak:.0f} MB", listed, "", f"under {most_megabytes} MB", met]


def walk():
    chains, draws, rates = 32, 500_000, {}
    for side in ("buffon", "Numba", "BlackJAX"):
        result = run(side, "walk", chains, draws).result
        check_answer(side, *result["answer"], HUMPS_MEAN, max_stderr=0.005)
        rates[side] = chains * draws / result["seconds"]
    yield compare("random walk on two humps, 32 chains × 500,000 draws kept", rates, "draws/s", 4)


def pumps():
    if not shutil.which("jags"):
        yield ["pumps by Gibbs", "skipped: the `jags` program is not on PATH", "", "", "", ""]
        return
    sweep_rates, ess_rates = {}, {}
    for side, chains, draws in [("buffon", 32, 50_000), ("JAGS", CORES, 100_000)]:
        result = run(side, "pumps", chains, draws).result
        for name, truth in PUMPS_MEANS.items():
            check_answer(f"{side}, for {name},", *result[name], truth, max_stderr=0.01)
        sweep_rates[side] = chains * draws / result["seconds"]
        ess_rates[side] = result["ess"] / result["seconds"]
    yield compare("pumps by Gibbs, every sweep kept", sweep_rates, "sweeps/s", 20)
    yield compare("its smallest bulk ESS", ess_rates, "ESS/s", None)


def cold():
    draws, seconds = 4_000_000, {}
    for side, chains in [("buffon", 32), ("BlackJAX", 1024)]:  # BlackJAX is sooner with many short chains
        runs = [run(side, "first_walk", chains, draws // chains) for _ in range(3)]
        check_answer(side, *runs[0].result, HUMPS_MEAN, max_stderr=0.01)
        seconds[side] = min(finished.seconds for finished in runs)
    yield compare("new process to result, 4 M random-walk draws, cold cache", seconds, "s", 4)


ROWS = {"darts": darts, "walk": walk, "pumps": pumps, "cold": cold}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_choices(parser, "rows", ROWS, "rows")
    names = parser.parse_args().rows
    print_machine("numba", "jax", "blackjax")
    print_table(
        ["work", "buffon", "peers", "ratio to the best", "target", "met"],
        (row for name in names for row in ROWS[name]()),
    )


if __name__ == "__main__":
    main()
