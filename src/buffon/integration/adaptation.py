"""A proposal that learns the target: a mixture of Student t's, with a defensive share of the user's
(Hesterberg 1995).

Each round draws from the proposal and fits the next to those draws (population Monte Carlo; Cappé et al.
2008). While few draws carry the weight, the weights are raised to a power below 1, so the proposal goes only
part of the way.
"""

import math
from typing import NamedTuple

import numpy as np

from buffon.compiler.control import branch
from buffon.compiler.graph import Array
from buffon.compiler.trees import leaves, map_leaves
from buffon.compiler.values import Value
from buffon.integration.coordinates import fills_its_space, flattened, unflattened
from buffon.random import mixture
from buffon.random.mixture import Mixture
from buffon.random.stream import Stream
from buffon.runtime.distributions import Distribution
from buffon.runtime.points import Point

_DEFENSIVE = 0.1
_TEMPERED_ESS = 0.2  # as a share of the draws of positive weight
_TRAVELLING_DOF = 4.0  # heavy tails reach a distant target in fewer rounds
_MOST_ROUNDS = 100
_POOLED_ROUNDS = 4


class Guide(NamedTuple):
    """What compiled code needs of the proposal."""

    share: float  # of the user's
    fitted: Mixture


class Adaptation(NamedTuple):
    guide: Guide
    rounds: int = 0
    pool: tuple[tuple[Array, Array], ...] = ()  # the latest rounds that needed no tempering
    efficiency: float = 0.0  # the last round's ESS, over its size
    done: bool = False


class Adaptive:
    def __init__(self, proposal: Distribution) -> None:
        if proposal.discrete:
            raise ValueError(
                "adapt=True fits a continuous proposal, but this proposal draws whole numbers. Leave adapt "
                "out, or sum the discrete parameters out of logp."
            )
        self.proposal, self.size = proposal, sum(leaf.size for leaf in leaves(proposal.example))

    def start(self) -> Adaptation:
        return Adaptation(Guide(1.0, mixture.standard(self.size)))

    def round_size(self, limit: int) -> int:
        """Enough for a covariance matrix, if that leaves room for some rounds."""
        return min(max(2048, 256 * self.size), max(limit // 24, min(limit // 4, 256)))

    def draw(self, guide: Guide, rng: Stream) -> tuple[Point, Value, Value]:
        """A point, its log density, and the user's density over that.

        The user's proposal bounds the support, as it does without adaptation. A point outside it gives way to
        a harmless one, with an infinite density so that its weight is 0.
        """
        is_users = rng.random() < guide.share
        vector = branch(is_users, lambda: flattened(self.proposal.draw(rng)), lambda: mixture.draw(guide.fitted, rng))
        point = unflattened(vector, self.proposal.example)
        users = self.proposal.log_density(point)
        inside = is_users | (users > -np.inf)
        fitted = np.log1p(-guide.share) + mixture.log_density(guide.fitted, vector)
        log_q = np.where(users > -np.inf, np.logaddexp(np.log(guide.share) + users, fitted), -np.inf)
        point = map_leaves(lambda x, harmless: np.where(inside, x, harmless), point, self.proposal.example)
        ratio = np.where(users < np.inf, np.exp(users - log_q), 1 / guide.share)
        return point, np.where(inside, log_q, np.inf), np.where(users > -np.inf, ratio, 0.0)

    def refit(self, old: Adaptation, points: Point, log_weights: Array, generator: np.random.Generator) -> Adaptation:
        vectors, counted = flattened(points, log_weights.shape), log_weights > -np.inf
        if not old.rounds and not fills_its_space(vectors):
            raise ValueError(
                "adapt=True needs a proposal whose coordinates vary freely, but these are fixed or tied "
                "together, as on a simplex. Leave adapt out, or write logp in the free coordinates."
            )
        new = old._replace(rounds=old.rounds + 1, done=old.rounds + 1 == _MOST_ROUNDS)
        if counted.sum() < 3:
            return new
        vectors, log_weights = vectors[counted], log_weights[counted] - log_weights.max()
        ess, wanted = _ess(log_weights), _TEMPERED_ESS * len(log_weights)
        efficiency = ess / len(counted)
        if not old.rounds and efficiency > 0.9:
            return new._replace(done=True)
        # A target that no mixture fits well never reaches the usual ESS, and is fitted once it has enough.
        if ess < min(wanted, max(50 * self.size, 100) if old.rounds > 3 else wanted):
            tempered = log_weights * _power(log_weights, wanted)
            fitted = mixture.fit(vectors, tempered, generator=generator, dof=_TRAVELLING_DOF)
            return new._replace(guide=Guide(_DEFENSIVE, _evened(fitted)), pool=(), efficiency=0.0)
        # Each round counts in proportion to its ESS.
        scaled = log_weights - np.logaddexp.reduce(log_weights) + math.log(ess)
        pool = (*old.pool, (vectors, scaled))[-_POOLED_ROUNDS:]
        fitted = mixture.fit(*map(np.concatenate, zip(*pool)), generator=generator)
        has_settled = len(pool) > 2 and efficiency < 1.1 * old.efficiency
        return Adaptation(Guide(_DEFENSIVE, _evened(fitted)), new.rounds, pool, efficiency, new.done or has_settled)


def _ess(log_weights: Array) -> float:
    weights = np.exp(log_weights)
    return float(weights.sum() ** 2 / (weights @ weights))


def _power(log_weights: Array, ess: float) -> float:
    """The power that leaves this ESS, by bisection of its logarithm."""
    low, high = -700.0, 0.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if _ess(math.exp(middle) * log_weights) > ess else (low, middle)
    return math.exp(low)


def _evened(fitted: Mixture) -> Mixture:
    """With a fifth of the weight shared equally, so that a mode that is badly fitted as yet is not lost."""
    used = int(fitted.used)
    weights = 0.8 * fitted.weights[:used] + 0.2 / used
    return mixture.of(weights, fitted.means[:used], fitted.roots[:used], float(fitted.dof))


def normalisation_warnings(total: float, count: int) -> list[str]:
    """`total` sums the ratios from `Adaptive.draw`. They lie between 0 and `1 / _DEFENSIVE`, with a mean of
    1.
    """
    if abs(total - count) < 6 * math.sqrt(count / _DEFENSIVE) + 20:
        return []
    return [
        f"The proposal's density integrates to {total / count:.2g} in place of 1, so the weights are wrong. "
        "With adapt=True, log_q must be normalised, and -inf wherever the proposal cannot draw."
    ]
