"""The Ising model on a periodic 64 × 64 lattice, at coupling 0.3 with no field, by checkerboard Gibbs."""

import numpy as np
from report import Row, main

import buffon

SIDE, COUPLING = 64, 0.3
ENERGY = -0.704499  # per site, from Onsager's solution
BLACK = np.indices((SIDE, SIDE)).sum(axis=0) % 2 == 0


def sweep(state, rng):
    """Sites of one colour have no neighbours of that colour, so they can all be drawn at once."""
    spins = state["spins"]
    for colour in (BLACK, ~BLACK):
        around = np.roll(spins, 1, 0) + np.roll(spins, -1, 0) + np.roll(spins, 1, 1) + np.roll(spins, -1, 1)
        up = rng.random((SIDE, SIDE)) < 1 / (1 + np.exp(-2 * COUPLING * around))
        spins = np.where(colour, np.where(up, 1, -1), spins)
    return spins


def energy(state):
    spins = state["spins"]
    return -np.mean(spins * (np.roll(spins, 1, 0) + np.roll(spins, 1, 1)))


def lattice(spins):
    import matplotlib.pyplot as plt

    ax = plt.subplots(figsize=(4, 4), layout="constrained")[1]
    ax.imshow(spins, cmap="Greys")
    ax.set(xticks=[], yticks=[], title=f"One draw at coupling {COUPLING}")


def solve():
    init = {"spins": np.ones((SIDE, SIDE), int)}
    # A draw takes 32 kB, so few are kept (33 MB), and far enough apart to be nearly independent.
    fit = buffon.gibbs({"spins": sweep}, init, chains=8, warmup=200, draws=128, thin=20, rng=1)
    rows = [Row("energy per site", "checkerboard Gibbs", fit.expect(energy), ENERGY)]
    return rows, {
        "ising_lattice": lambda: lattice(fit.draws["spins"][0, -1]),
        "ising_trace": lambda: fit.map(lambda state: {"energy per site": energy(state)}).plot("trace"),
    }


if __name__ == "__main__":
    main(solve, __doc__)
