"""A bivariate normal with unit variances and correlation 0.9, by Gibbs sampling."""

import numpy as np
from report import Row, main

import buffon

RHO = 0.9
SD = np.sqrt(1 - RHO**2)  # of each coordinate given the other

UPDATES = {
    "x": lambda state, rng: rng.normal(RHO * state["y"], SD),
    "y": lambda state, rng: rng.normal(RHO * state["x"], SD),
}


def solve():
    fit = buffon.gibbs(UPDATES, {"x": 0.0, "y": 0.0}, draws=100_000, rng=1)
    rows = [
        Row("correlation", "Gibbs", fit.expect(lambda s: s["x"] * s["y"]), RHO),
        Row("variance of x", "Gibbs", fit.expect(lambda s: s["x"] ** 2), 1),
    ]
    return rows, {
        "bivariate_normal_path": lambda: fit.plot("path"),
        "bivariate_normal_pairs": lambda: fit.plot("pairs"),
    }


if __name__ == "__main__":
    main(solve, __doc__)
