"""Distributions of vectors, with SciPy's rules for shapes. They fail where SciPy raises."""

import numpy as np
from scipy import special, stats

from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, fail, is_traced
from buffon.library import factorisations
from buffon.library.stats.family import LOG_SQRT_2PI, NEARLY_NORMAL, Formula, log_gamma_excess
from buffon.library.stats.frozen import Frozen
from buffon.library.stats.known import either, equals, over, real, select, spread, times

_SINGULAR = 1e6 * np.finfo(float).eps  # SciPy takes an eigenvalue this far below the largest for zero
_SIMPLEX_TOLERANCE = 1e-9  # SciPy's
_ROUNDING = 1e-13


class _Ellipsoid:
    """A centre and a covariance, which is a number, a diagonal, a matrix or a `stats.Covariance`."""

    _squares: Formula  # of deviations from the centre: terms whose sum is the squared distance

    def __init__(self, centre: Value, cov: Value) -> None:
        if isinstance(cov, stats.Covariance):
            self.dim = cov.shape[-1]
            self.centre = np.broadcast_to(real(0 if centre is None else centre), self.dim)
            self._from_scipy(cov)
            return
        cov = real(1 if cov is None else cov)
        centre = np.zeros(len(cov) if cov.ndim > 1 else 1) if centre is None else real(centre)
        self.dim = centre.size
        self.centre, cov = (np.reshape(centre, 1), np.reshape(cov, ())) if self.dim == 1 else (centre, cov)
        if self.centre.ndim != 1 or cov.shape not in ((), (self.dim,), (self.dim, self.dim)):
            raise ValueError(f"a mean of shape {centre.shape} does not go with a covariance of shape {cov.shape}")
        if cov.ndim < 2:
            self._from_variances(cov)
        elif is_traced(cov):
            self._from_matrix(cov)
        else:
            self._from_scipy(stats.multivariate_normal(cov=cov, allow_singular=True).cov_object)

    def _from_variances(self, variances: Value) -> None:
        fail(~(np.min(variances) > _SINGULAR * np.max(variances)))
        self.log_det = np.sum(np.log(variances)) * (self.dim // variances.size)
        self._squares = lambda deviations: over(deviations * deviations, variances)

    def _from_matrix(self, cov: Value) -> None:
        fail(~np.isfinite(cov))
        factor = factorisations.cholesky(cov)
        pivots = np.diagonal(factor)
        # The smallest eigenvalue is at most a squared pivot, and the largest is at least a variance.
        fail(np.min(pivots) ** 2 <= _SINGULAR * np.max(np.diagonal(cov)))
        self.log_det = 2 * np.sum(np.log(pivots))
        self._squares = lambda deviations: np.reshape(
            factorisations.solve_lower(factor, np.reshape(deviations, (-1, self.dim)).T).T ** 2, deviations.shape
        )

    def _from_scipy(self, cov: Value) -> None:
        if cov.rank < self.dim:
            raise Untraceable("a distribution with a singular covariance is not compiled")
        self.log_det, whitener = cov.log_pdet, cov.whiten(np.eye(self.dim))
        if np.count_nonzero(whitener) == self.dim:  # uncorrelated, so no matrix product is needed
            precisions = np.sum(whitener**2, axis=1)
            self._squares = lambda deviations: deviations * deviations * precisions
        else:
            self._squares = lambda deviations: (deviations @ whitener) ** 2

    def squared_distance(self, x: Value) -> Value:
        """Mahalanobis's, for points along the last axis of `x`. Axes of length 1 are dropped."""
        x = real(x)
        x = x[:, None] if x.ndim == 1 and self.dim == 1 else x
        deviations = x if equals(self.centre, 0) and x.shape[-1:] == (self.dim,) else x - self.centre
        if deviations.shape[-1] != self.dim:
            raise ValueError(f"points of shape {x.shape} are not in {self.dim} dimensions")
        return np.squeeze(np.sum(self._squares(deviations), axis=-1))[()]


class _Density(Frozen):
    def pdf(self, x: Value) -> Value:
        return np.exp(self.logpdf(x))


class MultivariateNormal(_Density):
    name = "scipy.stats.multivariate_normal"

    def __init__(self, mean: Value = None, cov: Value = 1, allow_singular: bool = False) -> None:
        self._ellipsoid = _Ellipsoid(mean, cov)  # a singular one goes to SciPy, allowed or not

    def logpdf(self, x: Value) -> Value:
        constant = -self._ellipsoid.dim * LOG_SQRT_2PI - 0.5 * self._ellipsoid.log_det
        return constant - 0.5 * self._ellipsoid.squared_distance(x)


class MultivariateT(_Density):
    name = "scipy.stats.multivariate_t"

    def __init__(self, loc: Value = None, shape: Value = 1, df: Value = 1, allow_singular: bool = False) -> None:
        self._ellipsoid = _Ellipsoid(loc, shape)
        self._df = np.minimum(np.reshape(real(1 if df is None else df), ()), NEARLY_NORMAL)
        fail(~(self._df > 0))

    def logpdf(self, x: Value) -> Value:
        df, dim = self._df, self._ellipsoid.dim
        # Γ(a + 1) = a Γ(a) takes Γ((df + dim) / 2) down to Γ(df / 2) or Γ((df + 1) / 2), with no cancelling.
        gammas = np.sum(np.log1p(np.arange(dim % 2, dim - 1, 2) / df)) if dim > 1 else 0.0
        gammas = gammas + log_gamma_excess(df / 2) if dim % 2 else gammas
        constant = gammas - dim * LOG_SQRT_2PI - 0.5 * self._ellipsoid.log_det
        return constant - 0.5 * (df + dim) * np.log1p(over(self._ellipsoid.squared_distance(x), df))


class Dirichlet(_Density):
    name = "scipy.stats.dirichlet"

    def __init__(self, alpha: Value) -> None:
        self._alpha = real(alpha)
        if self._alpha.ndim != 1:
            raise ValueError(f"alpha must be a vector; got shape {self._alpha.shape}")
        fail(self._alpha <= 0)

    def logpdf(self, x: Value) -> Value:
        """A point lies along the first axis of `x`, and may leave out its last entry."""
        x, alpha = real(x), self._alpha
        if len(x) + 1 == len(alpha):
            x = np.concatenate([x, np.expand_dims(1 - np.sum(x, axis=0), 0)])
        if len(x) != len(alpha) or x.ndim > 2:
            raise ValueError(f"points of shape {x.shape} do not go with {len(alpha)} concentrations")
        fail((x < 0) | (x > 1))
        fail((x.T == 0) & (alpha < 1))
        fail(np.abs(np.sum(x, axis=0) - 1) > _SIMPLEX_TOLERANCE)
        constant = special.gammaln(np.sum(alpha)) - np.sum(special.gammaln(alpha))
        return np.squeeze(constant + np.sum(times(alpha - 1, np.log(x.T)), axis=-1))[()]


class Multinomial(Frozen):
    name = "scipy.stats.multinomial"

    def __init__(self, n: Value, p: Value) -> None:
        self._n, self._p = np.trunc(real(n)), real(p)
        # What happens to chances that do not sum to 1 depends on the version of SciPy, so SciPy decides.
        fail(np.abs(np.sum(self._p, axis=-1) - 1) > _ROUNDING)

    def logpmf(self, x: Value) -> Value:
        x, n, p = real(x), self._n, self._p
        if x.shape[-1:] != p.shape[-1:]:
            raise ValueError(f"counts of shape {x.shape} do not go with chances of shape {p.shape}")
        ways = special.gammaln(n + 1) - np.sum(special.gammaln(x + 1), axis=-1)
        value = ways + np.sum(times(x, np.log(p)), axis=-1)
        impossible = either(np.any((np.floor(x) != x) | (x < 0), axis=-1), np.sum(x, axis=-1) != n)
        invalid = either(n < 0, np.any((p < 0) | (p > 1), axis=-1))
        return spread(select(invalid, np.nan, select(impossible, -np.inf, value)), value)

    def pmf(self, x: Value) -> Value:
        return np.exp(self.logpmf(x))
