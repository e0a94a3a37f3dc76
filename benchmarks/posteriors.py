"""`buffon.sample` with its defaults beside nutpie, NumPyro, BlackJAX and emcee, on all cores and in float64.

    python benchmarks/posteriors.py [rate] [cold] [line] [calls] --models wells --peers nutpie --ess 1000

rate   smallest bulk ESS a second over the whole call, warm-up included, once compiled
cold   each side's defaults, from a new process to a result; our cache is cold and the peers' are warm
line   as rate, against emcee, on a line fit with a box prior
calls  ESS for each call of a function that is not compiled, warm-up counted, against emcee's moves

It needs Python 3.12, the `bench-posteriors` extra, and the data that tests/posteriors.py reads. Each side is
a module in posterior_sides/, and runs in a process of its own. A peer's means are checked against ours.
"""

import argparse
import math
import statistics
import sys

from harness import add_choices, against_target, figure, in_new_process, print_machine, print_table
from posterior_sides.black_boxes import CASES
from posterior_sides.with_buffon import posteriors

MODELS = ["eight_schools", "wells", "radon_mn", "radon_all", "diamonds"]
BLACK_BOXES = ["guarded_line", "normal_10", "normal_30", "banana"]
PEERS = {  # name: its module, and a setting
    "nutpie": ("nutpie", "diag"),
    "nutpie_low_rank": ("nutpie", "low_rank"),
    "NumPyro": ("numpyro",),
    "BlackJAX": ("blackjax",),
}
MOVES = ["StretchMove", "DEMove", "KDEMove", "WalkMove"]  # the first is emcee's default
LONGEST_PROCESS = 60  # seconds


def run(side, function, *arguments, **options):
    return in_new_process(f"posterior_sides.with_{side}", function, *arguments, **options)


def data_file(model):
    return str(posteriors.DATA / posteriors.MODELS[model][1] / "data.json")


def describe(result, ours, ess, scale=1):
    """A side's rate, with whatever a reader needs to know about it."""
    if result is None:
        return "too few draws in the time allowed"
    notes = [f"projected from an ESS of {result['ess']:.0f}"] if result["ess"] < 0.8 * ess else []
    gap = max(
        abs(mean - our_mean) / math.hypot(error, our_error)
        for mean, error, our_mean, our_error in zip(result["mean"], result["stderr"], ours["mean"], ours["stderr"])
    )
    if not gap < 5:
        notes.append(f"**a mean is {gap:.1f} standard errors from ours**")
    notes += [f"**{warning}**" for warning in result.get("warnings", [])]
    return figure(result["rate"] * scale) + (f" ({'; '.join(notes)})" if notes else "")


def compare(ours, peers, ess, scale=1):
    """The cells for each side, and the ratio of our rate to the best peer's."""
    best = max((result["rate"] for result in peers if result), default=math.nan)
    return [describe(result, ours, ess, scale) for result in [ours, *peers]], ours["rate"] / best


def mean_row(ratios, blanks, target):
    return ["geometric mean", *[""] * blanks, *against_target(statistics.geometric_mean(ratios), target)]


def rate(options):
    yield ["ESS/s, once compiled", "buffon", *options.peers]
    ratios = []
    for model in (name for name in options.models if name in MODELS):
        ours, peers = run("buffon", "rate", model, options.ess).result, []
        for side, *setting in map(PEERS.get, options.peers):
            arguments = model, data_file(model), options.ess, options.cap, *setting
            peers.append(run(side, "rate", *arguments, limit=LONGEST_PROCESS).result)
        cells, ratio = compare(ours, peers, options.ess)
        ratios.append(ratio)
        yield [model, *cells, *against_target(ratio, 1.5)]
    if ratios:
        yield mean_row(ratios, 1 + len(options.peers), 3)


def cold(options):
    yield ["new process to result", "buffon", *options.peers]
    for model in (name for name in options.models if name in MODELS):
        ours, times, cells = run("buffon", "defaults", model).seconds, {}, {}
        # A peer is stopped once it is too late to be the first, so the likeliest to win goes first.
        for name in sorted(options.peers, key=lambda name: name != likeliest_first(model)):
            side, *setting = PEERS[name]
            if side == "nutpie" and not times.keys() & {"nutpie", "nutpie_low_rank"} and "rate" not in options.rows:
                run(side, "fill_cache", model, data_file(model))
            limit = min([LONGEST_PROCESS, *times.values()])
            result, times[name], _ = run(side, "defaults", model, data_file(model), *setting, limit=limit)
            cells[name] = ("over " if result is None else "") + figure(times[name], "s")
        ratio = min(times.values(), default=math.nan) / ours
        yield [model, figure(ours, "s"), *map(cells.get, options.peers), *against_target(ratio, 5)]


def likeliest_first(model):
    return "nutpie_low_rank" if model == "diamonds" else "nutpie"


def line(options):
    yield ["ESS/s, once compiled", "buffon", "emcee, one ensemble a core"]
    ours = run("buffon", "line_rate", options.ess).result
    cells, ratio = compare(ours, [run("emcee", "line_rate", options.ess, options.cap).result], options.ess)
    yield ["guarded_line", *cells, *against_target(ratio, 50)]


def calls(options):
    yield ["ESS per 1,000 calls", "buffon", *options.moves]
    ratios = []
    for name in (name for name in options.models if name in BLACK_BOXES):
        ours = run("buffon", "efficiency", name, options.ess).result
        peers = run("emcee", "efficiencies", name, options.moves, options.ess, options.cap / 2).result
        cells, ratio = compare(ours, peers, options.ess, scale=1000)
        if name == "guarded_line":
            _, ratio_to_first = compare(ours, peers[:1], options.ess)
            yield [f"{name}, against {options.moves[0]}", *cells, *against_target(ratio_to_first, 4)]
        else:
            ratios.append(ratio)
            yield [name, *cells, *against_target(ratio, None)]
    if ratios:
        yield mean_row(ratios, 1 + len(options.moves), 2)


ROWS = {  # name: its table, header first, and the file or folder that it needs
    "rate": (rate, posteriors.DATA),
    "cold": (cold, posteriors.DATA),
    "line": (line, CASES),
    "calls": (calls, CASES),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_choices(parser, "rows", ROWS, "rows")
    add_choices(parser, "--models", MODELS + BLACK_BOXES, "models")
    add_choices(parser, "--peers", PEERS, "peers for rate and cold")
    add_choices(parser, "--moves", MOVES, "emcee's moves for calls")
    parser.add_argument("--ess", type=int, default=10_000, help="the smallest bulk ESS that each side runs to")
    parser.add_argument(
        "--cap", type=float, default=8, help="seconds of drawing after which a peer's rate is projected"
    )
    options = parser.parse_args()
    print_machine("nutpie", "pymc", "numpyro", "blackjax", "jax", "emcee")
    for name in options.rows:
        make_table, needed = ROWS[name]
        if needed.exists():
            table = make_table(options)
            print_table([*next(table), "ratio", "target", "met"], table)
        else:
            print(f"Skipped {name}: {needed} is absent.", file=sys.stderr)


if __name__ == "__main__":
    main()
