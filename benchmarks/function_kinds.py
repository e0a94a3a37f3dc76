"""The kinds of function that users write, each at any size, as they would write it and as a JAX expert would.

Each maker takes a size and returns the NumPy function, the JAX function and an example point.
"""

import math

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
import pandas as pd
from scipy import interpolate, linalg, special, stats

KINDS = {}  # name: its maker, its small and large size, and the power of the size that its work grows with


def kind(small, large, power=1):
    def register(maker):
        KINDS[maker.__name__] = maker, (small, large), power
        return maker

    return register


def series(size):
    rng = np.random.default_rng(size)
    t, errors = np.linspace(0.2, 8, size), rng.uniform(0.3, 0.6, size)
    return t, 2 - 0.2 * t + errors * rng.normal(size=size), errors


def in_both(formula, example):
    """For a formula that differs only in its modules."""
    return ((lambda x: formula(x, np, special, stats)), (lambda x: formula(x, jnp, jsp.special, jsp.stats)), example)


@kind(60, 10_000)
def guarded_fit(size):
    t, y, errors = series(size)

    def likelihood(x, xp):
        line = x[0] + x[1] * t
        variance = errors**2 + xp.exp(x[2]) * line**2
        return -0.5 * xp.sum((y - line) ** 2 / variance + xp.log(variance))

    def plain(x):
        if not (-9 < x[0] < 9 and -9 < x[1] < 9 and x[2] < 9):
            return -np.inf
        return likelihood(x, np)

    def jaxed(x):
        return jnp.where(jnp.all(jnp.abs(x[:2]) < 9) & (x[2] < 9), likelihood(x, jnp), -jnp.inf)

    return plain, jaxed, np.array([2, -0.2, -2])


@kind(40, 400)
def bounds_in_a_list(size):
    def plain(x):
        return -sum(v * v for v in x) / 2 if all([-4 < v < 4 for v in x]) else -1e300  # noqa: C419

    return plain, lambda x: jnp.where(jnp.all(jnp.abs(x) < 4), -x @ x / 2, -1e300), np.zeros(size)


@kind(60, 10_000)
def branch_for_each_row(size):
    t, y, _ = series(size)

    def plain(x):
        loss = 0.0
        for time, seen in zip(t, y):
            miss = abs(seen - x[0] - x[1] * time)
            loss += miss * miss if miss < 0.4 else 0.8 * miss - 0.16
        return loss

    def jaxed(x):
        miss = jnp.abs(y - x[0] - x[1] * t)
        return jnp.sum(jnp.where(miss < 0.4, miss * miss, 0.8 * miss - 0.16))

    return plain, jaxed, np.array([2, -0.2])


@kind(1, 200)
def math_module(size):
    def plain(x):
        total = 0.0
        for k in range(size):
            width = math.exp(x[1]) + k
            total += math.lgamma(width) - math.log(width) - math.sqrt(1 + (x[0] / width) ** 2)
        return total

    def jaxed(x):
        width = jnp.exp(x[1]) + np.arange(size)
        return jnp.sum(jsp.special.gammaln(width) - jnp.log(width) - jnp.sqrt(1 + (x[0] / width) ** 2))

    return plain, jaxed, np.array([0.5, 0.5])


@kind(1, 1000)
def two_humps(size):
    return in_both(lambda x, xp, *_: xp.sum(xp.log(xp.exp(-(x**2)) + xp.exp(-3 * (x - 2) ** 2))), np.ones(size))


@kind(60, 10_000)
def matrix_from_lists(size):
    pairs = np.random.default_rng(0).normal(size=(size, 2))

    def formula(x, xp, *_):
        cov = xp.array([[1 + xp.exp(x[0]), xp.tanh(x[2])], [xp.tanh(x[2]), 1 + xp.exp(x[1])]])
        return -xp.einsum("ni,ij,nj->", pairs, xp.linalg.inv(cov), pairs) - size * xp.linalg.slogdet(cov)[1]

    return in_both(formula, np.full(3, 0.2))


@kind(60, 10_000)
def writes_into_buffers(size):
    t, y, errors = series(size)

    def plain(x):
        level = np.zeros(size)
        level[t > 4] = x[0]
        level[: size // 5] += x[1]
        level[level < 0] = 0
        return np.sum(((y - level) / errors) ** 2)

    def jaxed(x):
        level = jnp.where(t > 4, x[0], 0) + jnp.where(np.arange(size) < size // 5, x[1], 0)
        return jnp.sum(((y - jnp.where(level < 0, 0, level)) / errors) ** 2)

    return plain, jaxed, np.array([0.8, 2.0])


@kind(60, 10_000)
def garch(size):
    _, y, _ = series(size)

    def plain(x):
        variance = np.ones(size)
        for k in range(1, size):
            variance[k] = np.exp(x[0]) + special.expit(x[1]) * y[k - 1] ** 2 + x[2] * variance[k - 1]
        return stats.norm.logpdf(y, scale=np.sqrt(variance)).sum()

    def jaxed(x):
        pushes = jnp.exp(x[0]) + jsp.special.expit(x[1]) * y[:-1] ** 2
        _, later = jax.lax.scan(lambda last, push: (push + x[2] * last,) * 2, 1.0, pushes)
        return jsp.stats.norm.logpdf(y, scale=jnp.sqrt(jnp.append(1.0, later))).sum()

    return plain, jaxed, np.array([-1, 0, 0.4])


@kind(60, 10_000)
def densities(size):
    t, y, _ = series(size)
    counts = np.random.default_rng(0).poisson(4, size)

    def formula(x, xp, _, stats):
        prior = stats.norm.logpdf(x[0], 0, 3) + stats.cauchy.logpdf(x[1]) + stats.gamma.logpdf(x[2], 2, scale=2)
        return prior + stats.poisson.logpmf(counts, x[2]).sum() + stats.t.logpdf(y, 5, x[0] * t, x[1]).sum()

    return in_both(formula, np.array([0.1, 1, 4]))


@kind(60, 10_000)
def varying_intercepts(size):
    rng, groups = np.random.default_rng(0), size // 12
    group, design, y = rng.integers(groups, size=size), rng.normal(size=(size, 3)), rng.normal(size=size)

    def formula(x, xp, *_):
        mean = (x[0] + xp.exp(x[1]) * x[5:])[group] + design @ x[2:5]
        return -(x[5:] @ x[5:] + xp.sum((y - mean) ** 2)) / 2

    return in_both(formula, np.zeros(5 + groups))


@kind(60, 10_000)
def mixture(size):
    _, y, _ = series(size)

    def formula(x, xp, special, _):
        return special.logsumexp(special.log_softmax(x[:3]) - (y[:, None] - x[3:]) ** 2 / 2, axis=1).sum()

    return in_both(formula, np.array([0, 0, 0, 0, 1, 2.0]))


@kind(30, 200, power=2.3)
def gaussian_process(size):
    t, y, errors = series(size)
    gaps, noise = np.subtract.outer(t, t) ** 2, np.diag(errors**2)

    def formula(x, xp, linalg):
        factor = linalg.cho_factor(xp.exp(x[0] - gaps * xp.exp(x[1])) + noise, lower=True)
        return -y @ linalg.cho_solve(factor, y) / 2 - xp.log(xp.diag(factor[0])).sum()

    return (lambda x: formula(x, np, linalg)), (lambda x: formula(x, jnp, jsp.linalg)), np.zeros(2)


@kind(60, 5000)
def interpolation(size):
    t, y, _ = series(size)
    spline = interpolate.CubicSpline(t, np.cos(t))

    def plain(x):
        return np.mean((y - np.interp(t + x[0], t, y) - spline(t * x[1])) ** 2)

    def jaxed(x):
        piece = jnp.clip(jnp.searchsorted(t, t * x[1], side="right") - 1, 0, size - 2)
        curve = jnp.polyval(jnp.asarray(spline.c)[:, piece], t * x[1] - jnp.asarray(t)[piece])
        return jnp.mean((y - jnp.interp(t + x[0], t, y) - curve) ** 2)

    return plain, jaxed, np.array([0.1, 0.9])


@kind(60, 10_000)
def data_frame(size):
    t, y, _ = series(size)
    table = pd.DataFrame({"t": t, "y": y})

    def plain(x):
        return ((table.y - x[0] - x[1] * table["t"]) ** 2).sum()

    return plain, lambda x: jnp.sum((y - x[0] - x[1] * t) ** 2), np.array([2, -0.2])


@kind(60, 10_000)
def callable_object(size):
    t, y, _ = series(size)

    class Model:
        def __call__(self, x):
            self.height, self.rate = x
            return np.linalg.norm(y - self.height * np.exp(-self.rate * t)) ** 2

    return Model(), lambda x: jnp.sum((y - x[0] * jnp.exp(-x[1] * t)) ** 2), np.array([2, 0.5])


@kind(60, 10_000)
def change_point(size):
    counts = np.random.default_rng(0).poisson(4, size)

    def likelihood(x, xp, k, early):
        return early * xp.log(x[1]) - k * x[1] + (counts.sum() - early) * xp.log(x[2]) - (size - k) * x[2]

    def plain(x):
        k = int(x[0] * size)
        return likelihood(x, np, k, counts[:k].sum())

    def jaxed(x):
        k = (x[0] * size).astype(int)
        return likelihood(x, jnp, k, jnp.where(np.arange(size) < k, counts, 0).sum())

    return plain, jaxed, np.array([0.5, 4, 3])


@kind(16, 1000)
def asian_payoff(size):
    step = 0.2 / math.sqrt(size)
    return in_both(lambda z, xp, *_: xp.maximum(xp.exp(xp.cumsum(step * z)).mean() - 0.9, 0), np.zeros(size))


@kind(16, 1000)
def barrier_with_break(size):
    step = 0.2 / math.sqrt(size)

    def plain(z):
        price = 1.0
        for shock in z:
            price *= np.exp(step * shock)
            if price > 1.3:
                return 0.0
        return max(price - 0.9, 0.0)

    def jaxed(z):
        prices = jnp.exp(jnp.cumsum(step * z))
        return jnp.where(jnp.any(prices > 1.3), 0, jnp.maximum(prices[-1] - 0.9, 0))

    return plain, jaxed, np.zeros(size)


@kind(8, 64, power=2)
def lattice(size):
    return in_both(lambda s, xp, *_: xp.sum(s * (xp.roll(s, 1, 0) + xp.roll(s, 1, 1))), np.ones((size, size)))
