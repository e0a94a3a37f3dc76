"""Two humps: Markov chains for a density known up to a constant, with three kernels."""

import numpy as np
from report import Row, main
from scipy import stats

import buffon

INTEGRAL, MEAN, VARIANCE = 3.8304835, 6.9271551, 15.103961  # of two normal curves, in closed form

KERNELS = {
    "independence chain": buffon.Independence(stats.norm(5, 10)),
    "random walk, sd 10": buffon.RandomWalk(10),
    "slice sampling": buffon.Slice(),
}


def p(x):
    return 0.3 * np.exp(-((x - 3) ** 2) / 10) + 0.7 * np.exp(-((x - 10) ** 2) / 3)


def moments(fit, method):
    mean = fit.expect()
    variance = fit.expect(lambda x: (x - mean.value) ** 2)
    return [Row("mean", method, mean, MEAN), Row("variance", method, variance, VARIANCE)]


def solve():
    integral = buffon.integrate(p, (-np.inf, np.inf), method="mc", n=10**7, rng=1)
    rows, fits = [Row("integral", "plain Monte Carlo", integral, INTEGRAL)], {}
    for name, kernel in KERNELS.items():
        fits[name] = buffon.sample(lambda x: np.log(p(x)), 5.0, method=kernel, draws=100_000, rng=1)
        rows += moments(fits[name], name)
    walk = fits["random walk, sd 10"]
    return rows, {
        "two_humps_density": walk.plot,
        "two_humps_trace": lambda: walk.plot("trace"),
        "two_humps_running": lambda: walk.plot("running"),
    }


if __name__ == "__main__":
    main(solve, __doc__)
