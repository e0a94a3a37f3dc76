"""Coal: when did the rate of mining disasters change? An integer parameter needs only a `range`.

The first k years are Poisson(λ₁) and the rest Poisson(λ₂); k is uniform on 1..111; λ ~ Exponential(1).
"""

import numpy as np
from report import Row, main

import buffon

# British coal-mine explosions that killed ten or more, in each year from 1851 to 1962: Jarrett (1979),
# Biometrika 66, 191-193, counted by year from the dates in the R package boot.
DIGITS = (
    "4541043406334026335453144155342522342132211113001011003103220111010100021000110233112111123300014000100000100101"
)
DISASTERS = np.array([int(digit) for digit in DIGITS])


def logp(p):
    rates = np.where(np.arange(112) < p["k"], p["early"], p["late"])
    return np.sum(DISASTERS * np.log(rates) - rates) - p["early"] - p["late"]


def solve():
    fit = buffon.sample(
        logp,
        {"k": 50, "early": 1.0, "late": 1.0},
        bounds={"k": range(1, 112), "early": (0, None), "late": (0, None)},
        rng=1,
    )
    means, method = fit.expect(), "enumeration and NUTS"
    rows = [  # exact values: the rates integrated out, then a sum over k
        Row("k", method, means["k"], 40.07101),
        Row("λ₁", method, means["early"], 3.064235),
        Row("λ₂", method, means["late"], 0.922368),
    ]
    return rows, {"coal_density": fit.plot}


if __name__ == "__main__":
    main(solve, __doc__)
