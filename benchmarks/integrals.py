"""The speed of `integrate` and `expect`, beside vegas, SciPy and QMCPy with vectorised integrands.

python benchmarks/integrals.py [PART ...]

buffon's times are of the whole public call, once its machine code exists. Each is the best of several.
"""

import argparse
import warnings
from statistics import geometric_mean

import numpy as np
from harness import add_choices, against_target, best_time, check_answer, figure, print_machine, print_table
from integral_peers import by_qmc_quad, by_qmcpy, by_scipy_sobol, by_vegas, qmc_quad, vegas_integrator
from integrands import FIXED, GENZ, genz
from scipy import stats

import buffon
from buffon.runtime.lanes import usable_cores

PEERS = {"vegas": by_vegas, "qmc_quad": by_qmc_quad, "SciPy's Sobol": by_scipy_sobol, "QMCPy": by_qmcpy}
PEERS_MOST_CALLS = 2**21  # a peer that stops here is charged only what it has spent
DIMENSIONS = (3, 8, 16)
RATIO = ["ratio", "target", "met"]


def peak():
    problem, calls = FIXED["peak"], 11_000_000

    def merit(side, call):
        seconds, (value, stderr) = best_time(call, budget=3)
        check_answer(side, value, stderr, problem.truth, max_stderr=0.01)
        return 1 / (stderr / value) ** 2 / seconds

    def theirs(**options):
        integrator, batch, _ = vegas_integrator(problem, 1, **options)
        integrator(batch, nitn=10, neval=calls // 110)
        result = integrator(batch, nitn=10, neval=calls // 11)
        return result.mean, result.sdev

    def ours(method):
        estimate = problem.by_buffon(n=calls, method=method, rng=1)
        return estimate.value, estimate.stderr

    peer, rows = merit("vegas", theirs), []
    for method in ("auto", "vegas"):
        ours(method)
        own = merit("buffon", lambda method=method: ours(method))
        rows.append([f'`"{method}"`', figure(own), figure(peer), *against_target(own / peer, 10)])
    print_table(["peak, 11 M calls: 1 / (relative variance × s)", "buffon", "vegas", *RATIO], rows)


def keister():
    problem, seeds = FIXED["Keister"], range(24)

    def ours(n, seed):
        estimate = problem.by_buffon(n=n, method="qmc", rng=seed)
        return estimate.value, estimate.stderr

    sides = {
        "buffon": ours,
        "qmc_quad": lambda n, seed: qmc_quad(problem, n // 16, np.random.default_rng(seed), 16)[:2],
        "SciPy's Sobol": lambda n, seed: by_scipy_sobol(problem, 0, seed, n, replicates=16)[:2],
        "QMCPy": lambda n, seed: by_qmcpy(problem, 0, seed, n)[:2],
    }
    rates, rows = {}, []
    for side, call in sides.items():
        error = np.sqrt(np.mean([call(2**17, seed)[1] ** 2 for seed in seeds]))
        n = 2**24 if side == "buffon" else 2**21
        seconds, answer = best_time(lambda call=call, n=n: call(n, 1), budget=1.5)
        check_answer(side, *answer, problem.truth, max_stderr=1e-3)
        rates[side] = n / seconds
        rows.append([side, figure(rates[side]), f"{error:.2e}", "", "", ""])
    rows[0][3:] = against_target(rates.pop("buffon") / max(rates.values()), 10)
    print_table(["Keister", "points/s", "stderr at 2¹⁷ points, rms of 24 runs", *RATIO], rows)


def _members(family, count):
    return [genz(family, d, np.random.default_rng([2, d, k])) for d in DIMENSIONS for k in range(count)]


def _against_best_peer(title, count, ours, theirs, unit, target):
    """A row for each family: the geometric mean of a cost, for buffon and for the best peer."""
    rows, ratios = [], []
    for family in GENZ:
        problems = _members(family, count)
        own = geometric_mean([ours(problem, k) for k, problem in enumerate(problems)])
        peers = {
            name: geometric_mean([theirs(peer, problem, k) for k, problem in enumerate(problems)])
            for name, peer in PEERS.items()
        }
        best = min(peers, key=peers.get)
        ratios.append(peers[best] / own)
        rows.append(
            [family, figure(own, unit), f"{figure(peers[best], unit)} ({best})", *against_target(ratios[-1], None)]
        )
    rows.append(["geometric mean", "", "", *against_target(geometric_mean(ratios), target)])
    print_table([title, "buffon", "best peer", *RATIO], rows)


def genz_time(rtol):
    def ours(problem, seed):
        problem.by_buffon(rtol=rtol, rng=seed)
        seconds, estimate = best_time(lambda: problem.by_buffon(rtol=rtol, rng=seed), budget=0.1)
        check_answer("buffon", estimate.value, estimate.stderr, problem.truth, max_stderr=np.inf)
        return 1e3 * seconds

    def theirs(peer, problem, seed):
        return 1e3 * best_time(lambda: peer(problem, rtol, seed, PEERS_MOST_CALLS), budget=0.05)[0]

    _against_best_peer(f"time to rtol={rtol:g}", 1, ours, theirs, "ms", 5)


def genz_calls(rtol):
    def ours(problem, seed):
        return problem.by_buffon(rtol=rtol, rng=seed, compile=False, vectorized=True).n_evals

    def theirs(peer, problem, seed):
        return peer(problem, rtol, seed, PEERS_MOST_CALLS).calls

    _against_best_peer(f"Python route, calls to rtol={rtol:g}", 2, ours, theirs, "", 1)


def small_call():
    def integral(rate):
        return buffon.integrate(lambda x, rate: np.exp(-rate * x * x), (0, 1), args=(rate,))

    def mean(rate):
        return buffon.expect(lambda x, rate: np.cos(rate * x), normal, args=(rate,))

    normal, rows = stats.norm(), []
    for name, call in {"`integrate` over (0, 1)": integral, "`expect` over a normal": mean}.items():
        call(1.0)
        milliseconds = 1e3 * np.median(
            [best_time(lambda r=r, call=call: call(r), 1)[0] for r in np.linspace(0.5, 1, 100)]
        )
        rows.append([name, figure(milliseconds, "ms"), "5 ms", "yes" if milliseconds < 5 else "**no**"])
    print_table(["a small call with new `args`", "median", "target", "met"], rows)


PARTS = {
    "peak": peak,
    "keister": keister,
    "time-3": lambda: genz_time(1e-3),
    "time-4": lambda: genz_time(1e-4),
    "calls-3": lambda: genz_calls(1e-3),
    "small": small_call,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_choices(parser, "parts", PARTS, "parts")
    options = parser.parse_args()
    warnings.simplefilter("ignore", buffon.ReliabilityWarning)
    warnings.filterwarnings("ignore", "DigitalNetB2 in graycode")  # of batches; whole runs are powers of 2
    print_machine("scipy", "vegas", "qmcpy")
    print(f"buffon uses {usable_cores()} of the cores; the peers use one.")
    for part in options.parts:
        PARTS[part]()


if __name__ == "__main__":
    main()
