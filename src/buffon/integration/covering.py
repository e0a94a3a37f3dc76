"""A proposal that covers the hits of some searches, for importance sampling of a rare event."""

import numpy as np

from buffon.compiler.graph import Array
from buffon.random import mixture
from buffon.random.mixture import Mixture

_CAPACITY = 12
_SHARES = 0.2, 0.5, 0.2, 0.1  # the fitted components, their twins, one for all hits, and one at the origin


def covering(hits: Array, effective: float, generator: np.random.Generator) -> Mixture:
    """`hits` are vectors in which the distribution has about unit variance.

    Hits crowd against the boundary, so a fit to them is narrower than the distribution, whose tail it must
    still cover. Each component therefore has a twin with a variance of at least 1 in every direction. The fit
    itself serves for regions that are rare because they are thin.
    """
    size = hits.shape[1]
    dof = mixture.default_dof(size)
    fitted = mixture.fit(hits, effective=effective, generator=generator, dof=dof, capacity=_CAPACITY)
    weights, means, roots = (array[: fitted.used] for array in (fitted.weights, fitted.means, fitted.roots))
    twins = np.array([_widened(root, effective * weight) for root, weight in zip(roots, weights)])
    weights = np.sqrt(weights) / np.sqrt(weights).sum()  # searches judge the shares of regions poorly
    whole = mixture.fit(hits, effective=effective, generator=generator, dof=dof, capacity=1)
    sphere = np.eye(size) * max(np.sqrt(np.mean(hits * hits)), 1.0)
    return mixture.of(
        np.hstack([_SHARES[0] * weights, _SHARES[1] * weights, _SHARES[2:]]),
        np.vstack([means, means, whole.means, np.zeros(size)]),
        np.vstack([roots, twins, [_widened(whole.roots[0], effective), sphere]]),
        dof,
        capacity=2 * _CAPACITY + 2,
    )


def _widened(root: Array, count: float) -> Array:
    """A variance stays above 1 only if `count` points of unit variance could not have given it."""
    axes, lengths, _ = np.linalg.svd(root)
    noise = 1 + np.sqrt((len(root) - 1) / max(count, 1))
    widened: Array = axes * np.where(lengths > noise, lengths, 1.0)
    return widened
