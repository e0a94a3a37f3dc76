"""How a `Stream` draws from SciPy's families, with SciPy's parameters, before `loc` and `scale` apply."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import INT, Shape
from buffon.compiler.values import Value
from buffon.random.continuous import truncated_normal
from buffon.random.stream import Stream

_NEARLY_INFINITE = 1e30  # degrees of freedom; SciPy allows infinitely many


def _log_uniform(rng: Stream, size: Shape, a: Value, b: Value) -> Value:
    return np.clip(np.exp(rng.uniform(np.log(a), np.log(b), size)), a, b)


def _skew_normal(rng: Stream, size: Shape, a: Value) -> Value:
    return (a * np.abs(rng.standard_normal(size)) + rng.standard_normal(size)) / np.hypot(1.0, a)


# By the name in scipy.stats: `(rng, size, *shape parameters) -> draws`.
UNIVARIATE: dict[str, Callable[..., Value]] = {
    "beta": lambda rng, size, a, b: rng.beta(a, b, size),
    "betaprime": lambda rng, size, a, b: rng.f(2 * a, 2 * b, size) * (a / b),
    "cauchy": lambda rng, size: rng.standard_cauchy(size),
    "chi": lambda rng, size, df: np.sqrt(rng.chisquare(df, size)),
    "chi2": lambda rng, size, df: rng.chisquare(df, size),
    "erlang": lambda rng, size, a: rng.standard_gamma(a, size),
    "expon": lambda rng, size: rng.standard_exponential(size),
    "f": lambda rng, size, dfn, dfd: rng.f(dfn, dfd, size),
    "gamma": lambda rng, size, a: rng.standard_gamma(a, size),
    "gumbel_l": lambda rng, size: -rng.gumbel(size=size),
    "gumbel_r": lambda rng, size: rng.gumbel(size=size),
    "halfcauchy": lambda rng, size: np.abs(rng.standard_cauchy(size)),
    "halfnorm": lambda rng, size: np.abs(rng.standard_normal(size)),
    "invgamma": lambda rng, size, a: 1.0 / rng.standard_gamma(a, size),
    "invgauss": lambda rng, size, mu: rng.wald(mu, 1.0, size),
    "laplace": lambda rng, size: rng.laplace(size=size),
    "logistic": lambda rng, size: rng.logistic(size=size),
    "lognorm": lambda rng, size, s: rng.lognormal(0.0, s, size),
    "loguniform": _log_uniform,
    "lomax": lambda rng, size, c: rng.pareto(c, size),
    "maxwell": lambda rng, size: np.sqrt(rng.chisquare(3.0, size)),
    "ncx2": lambda rng, size, df, nc: rng.noncentral_chisquare(df, nc, size),
    "norm": lambda rng, size: rng.standard_normal(size),
    "pareto": lambda rng, size, b: np.exp(rng.standard_exponential(size) / b),
    "powerlaw": lambda rng, size, a: rng.power(a, size),
    "rayleigh": lambda rng, size: rng.rayleigh(size=size),
    "reciprocal": _log_uniform,
    "skewnorm": _skew_normal,
    "t": lambda rng, size, df: rng.standard_t(np.minimum(df, _NEARLY_INFINITE), size),
    "triang": lambda rng, size, c: rng.triangular(0.0, c, 1.0, size),
    "truncexpon": lambda rng, size, b: -np.log1p(np.expm1(-b) * rng.random(size)),
    "truncnorm": truncated_normal,
    "uniform": lambda rng, size: rng.random(size),
    "wald": lambda rng, size: rng.wald(1.0, 1.0, size),
    "weibull_max": lambda rng, size, c: -rng.weibull(c, size),
    "weibull_min": lambda rng, size, c: rng.weibull(c, size),
    "bernoulli": lambda rng, size, p: np.where(rng.random(size) < p, 1, 0),
    "betabinom": lambda rng, size, n, a, b: rng.binomial(n.astype(INT), rng.beta(a, b, size), size),
    "binom": lambda rng, size, n, p: rng.binomial(n.astype(INT), p, size),
    "geom": lambda rng, size, p: rng.geometric(p, size),
    "nbinom": lambda rng, size, n, p: rng.negative_binomial(n, p, size),
    "poisson": lambda rng, size, mu: rng.poisson(mu, size),
    "randint": lambda rng, size, low, high: rng.integers(low.astype(INT), high.astype(INT), size),
}


def _like_scipy(vector: Value) -> Value:
    """SciPy's normal and t give a number when they have one dimension."""
    return vector[0] if len(vector) == 1 else vector


def _multivariate_t(rng: Stream, frozen: Any) -> Value:
    df = min(frozen.df, _NEARLY_INFINITE)
    normal = rng.multivariate_normal(np.zeros(frozen.dim), frozen.shape)
    return _like_scipy(frozen.loc + normal / np.sqrt(rng.chisquare(df, ()) / df))


# By the name of the frozen class: `(rng, frozen) -> one draw`.
MULTIVARIATE: dict[str, Callable[[Stream, Any], Value]] = {
    "dirichlet_frozen": lambda rng, frozen: rng.dirichlet(frozen.alpha),
    "multinomial_frozen": lambda rng, frozen: rng.multinomial(frozen.n, frozen.p),
    "multivariate_normal_frozen": lambda rng, frozen: _like_scipy(rng.multivariate_normal(frozen.mean, frozen.cov)),
    "multivariate_t_frozen": _multivariate_t,
}
