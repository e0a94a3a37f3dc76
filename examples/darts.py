"""Darts: π is four times the share of the unit square that lies inside the unit circle."""

import numpy as np
from report import Row, main

import buffon


def score(x):
    return 4 * (x[0] ** 2 + x[1] ** 2 < 1)


def solve():
    pi = buffon.integrate(score, [(0, 1), (0, 1)], method="mc", n=10**8, rng=1)
    return [Row("π", "plain Monte Carlo", pi, np.pi)], {"darts_running": pi.plot}


if __name__ == "__main__":
    main(solve, __doc__)
