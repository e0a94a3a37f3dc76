"""Coverage and cost of `buffon.probability`, and of `buffon.importance(adapt=True)`, on problems with exact
answers.

python benchmarks/rare_events.py [--repeats 200] [--rtol 0.1] [--n 100000] [NAME ...]
"""

import argparse
import collections
import time
import warnings

import numpy as np
from scipy import integrate, stats

import buffon

tail = stats.norm.sf


def normals(size):
    return stats.norm(np.zeros(size))


def parabola(curvature):
    """P(z₀ + curvature z₁² > 6)."""
    return integrate.quad(lambda z: stats.norm.pdf(z) * tail(6 - curvature * z * z), -12, 12, epsabs=0)[0]


def either(a, b):
    return a + b - a * b


EVENTS = {  # g, the distribution, the threshold, the exact chance
    "normal tail": (lambda z: z.sum(), normals(10), 6 * 10**0.5, tail(6)),
    "shell": (lambda z: z @ z, normals(8), 60, stats.chi2.sf(60, 8)),
    "one coordinate": (lambda z: z, stats.norm(), 6, tail(6)),
    "100 coordinates": (lambda z: z.sum(), normals(100), 60, tail(6)),
    "far tail": (lambda z: z.sum(), normals(4), 24, tail(12)),
    "two regions": (lambda z: max(z[0], z[1] - 0.3), normals(10), 6, either(tail(6), tail(6.3))),
    "false lead": (lambda z: max(z[0], 3 * z[1] - 9), normals(2), 6, either(tail(6), tail(5))),
    "40 regions": (lambda z: z.max(), normals(40), 6, -np.expm1(40 * np.log1p(-tail(6)))),
    "bent inwards": (lambda z: z[0] + 0.2 * z[1] ** 2, normals(2), 6, parabola(0.2)),
    "bent outwards": (lambda z: z[0] - z[1] ** 2, normals(2), 6, parabola(-1)),
    "thin slab": (lambda z: -abs(z[0] - 1), normals(3), -1e-9, 2e-9 * stats.norm.pdf(1)),
    "exponentials": (lambda x: x.sum(), [stats.expon()] * 10, 45, stats.gamma.sf(45, 10)),
    "own density": (
        lambda x: x.sum(),
        (lambda rng: rng.exponential(size=3), lambda x: -x.sum() if x.min() > 0 else -np.inf),
        27,
        stats.gamma.sf(27, 3),
    ),
    "steps": (lambda z: np.floor(z.sum() / 2), normals(4), 5.5, tail(6)),
    "yes or no": (lambda z: z.sum() > 6 * 10**0.5, normals(10), 0.5, tail(6)),
    "common": (lambda z: z.sum(), normals(4), 2, tail(1)),
}


def far_modes(x):
    return np.logaddexp(np.log(0.3) - (x + 10) @ (x + 10) / 2, np.log(0.7) - (x - 10) @ (x - 10) / 2)


def banana(x):
    return -(x[0] ** 2) / 2 - (x[1] - x[0] ** 2) ** 2 / 2


TARGETS = {  # logp, the first proposal, the exact evidence
    "poor start": (lambda x: -(x - 30) @ (x - 30) / 2e-4, normals(5), (2e-4 * np.pi) ** 2.5),
    "far modes": (far_modes, stats.norm(np.zeros(2), 15), 2 * np.pi),
    "banana": (banana, stats.norm(np.zeros(2), 5), 2 * np.pi),
    "bounded": (lambda x: 200 * np.log(x).sum(), [stats.uniform()] * 3, 201.0**-3),
    "30 coordinates": (lambda x: -(x - 1) @ (x - 1) * 2, stats.norm(np.zeros(30), 2), (np.pi / 2) ** 15),
}


def row(name, exact, estimates, seconds):
    values, errors, calls = np.array([(e.value, e.stderr, e.n_evals) for e in estimates]).T
    flagged = np.array([bool(e.warnings) for e in estimates])
    covered = np.mean([low <= exact <= high for low, high in (e.interval() for e in estimates)])
    ratios, methods = values / exact, collections.Counter(e.method.split()[0] for e in estimates)
    cells = (
        name,
        f"{exact:.2g}",
        f"{covered:.1%}",
        f"{np.sum((np.abs(values - exact) > 4 * errors) & ~flagged)}",
        f"{flagged.sum()}",
        f"{ratios.mean() - 1:+.2%} ± {stats.sem(ratios):.2%}",
        f"{np.median(errors) / exact:.1%}",
        f"{np.median(calls):,.0f}",
        f"{calls.max():,.0f}",
        ", ".join(f"{method} {count}" for method, count in methods.most_common()),
        f"{1000 * seconds / len(estimates):.0f}",
    )
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=[*EVENTS, *TARGETS])
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--rtol", type=float, help="for events; by default, that of probability")
    parser.add_argument("--n", type=int, help="calls, in place of a tolerance or an ESS")
    options = parser.parse_args()
    warnings.simplefilter("ignore", buffon.ReliabilityWarning)

    def estimate(name, rng):
        if name in TARGETS:
            return buffon.importance(*TARGETS[name][:2], n=options.n, adapt=True, rng=rng, threads=1).evidence
        g, dist, above, _ = EVENTS[name]
        return buffon.probability(g, dist, above=above, n=options.n, rtol=options.rtol, rng=rng, threads=1)

    print("| problem | exact | covered | silent misses | flagged | bias | error | calls | most | method | ms |")
    print("| --- " * 11 + "|")
    for name in options.names:
        start = time.process_time()
        estimates = [estimate(name, rng) for rng in range(options.repeats)]
        row(name, (EVENTS | TARGETS)[name][-1], estimates, time.process_time() - start)


if __name__ == "__main__":
    main()
