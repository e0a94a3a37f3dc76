"""Five weights known up to a constant: direct draws, and a Metropolis chain that never sums them."""

import numpy as np
from report import Row, entry, main

import buffon

WEIGHTS = np.array([4.3, 2, 8.4, 8.7, 1.8])
STATES = np.arange(5)
TARGET = WEIGHTS / WEIGHTS.sum()  # only to compare with


def run_chain():
    """Proposes any of the five states, each as likely as the others."""
    anywhere = buffon.Metropolis(lambda k, rng: rng.integers(5))
    return buffon.sample(lambda k: np.log(WEIGHTS[k]), 0, method=anywhere, draws=50_000, rng=1)


def exact_transitions():
    """Row i has the chances of moving from i: propose j, then accept with min(1, w[j] / w[i])."""
    moves = np.minimum(1, WEIGHTS / WEIGHTS[:, None]) / 5
    return moves + np.diag(1 - moves.sum(axis=1))


def transition_counts(draws):
    return np.bincount((5 * draws[:, :-1] + draws[:, 1:]).ravel(), minlength=25).reshape(5, 5)


def print_transitions(draws):
    exact, counts = exact_transitions(), transition_counts(draws)
    with np.printoptions(precision=4, floatmode="fixed"):
        print(f"\nTransition matrix P, exact:\n{exact}")
        print(f"\nAs observed in the draws:\n{counts / counts.sum(axis=1, keepdims=True)}")
        print(f"\ntarget     {TARGET}\ntarget @ P {TARGET @ exact}")
    print(f"They differ by at most {np.abs(TARGET @ exact - TARGET).max():.0e}: the target is stationary.\n")


def solve(show=lambda draws: None):
    hits = buffon.resample(WEIGHTS, 10**6, method="multinomial", rng=1)[:, None] == STATES
    direct = buffon.Estimate(hits.mean(axis=0), hits.std(axis=0) / np.sqrt(len(hits)))
    fit = run_chain()
    show(fit.draws)
    shares = {"direct draws": direct, "Metropolis": fit.expect(lambda k: k == STATES)}
    rows = [Row(f"P({k})", name, entry(share, k), TARGET[k]) for name, share in shares.items() for k in STATES]
    return rows, {"five_weights_density": fit.plot}


if __name__ == "__main__":
    main(lambda: solve(show=print_transitions), __doc__)
