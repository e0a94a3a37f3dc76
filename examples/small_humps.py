"""Small humps: weigh uniform draws by a density known up to a constant, then resample them."""

import numpy as np
from report import Row, main
from scipy import stats

import buffon

INTEGRAL, MEAN, VARIANCE = 1.0328083, 1.5513035, 0.5656912  # on [0, 4], by quadrature


def logp(x):
    return np.log(0.3 * np.exp(-((x - 0.3) ** 2)) + 0.7 * np.exp(-((x - 2) ** 2) / 0.3))


def average(values, weighted):
    """Resampled values carry the error of the weighted estimate, and that of resampling on top."""
    error = np.sqrt(weighted.stderr**2 + values.var() / len(values))
    return buffon.Estimate(values.mean(), error, reason=weighted.reason)


def histogram(points):
    import matplotlib.pyplot as plt

    x = np.linspace(0, 4, 400)
    ax = plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
    ax.hist(points, bins=80, range=(0, 4), density=True, color="#9dbcd9", label="resampled")
    ax.plot(x, np.exp(logp(x)) / INTEGRAL, color="#c8442b", label="target")
    ax.set(xlabel="x", ylabel="density")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)


def solve():
    draws = buffon.importance(logp, stats.uniform(0, 4), n=10**6, rng=1)
    mean = draws.expect()
    variance = draws.expect(lambda x: (x - mean.value) ** 2)
    points = draws.resample(10**5, method="multinomial", rng=2)
    rows = [
        Row("integral", "importance sampling", draws.evidence, INTEGRAL),
        Row("mean", "importance sampling", mean, MEAN),
        Row("variance", "importance sampling", variance, VARIANCE),
        Row("mean", "resampling", average(points, mean), MEAN),
        Row("variance", "resampling", average((points - points.mean()) ** 2, variance), VARIANCE),
    ]
    return rows, {"small_humps_weighted": draws.plot, "small_humps_resampled": lambda: histogram(points)}


if __name__ == "__main__":
    main(solve, __doc__)
