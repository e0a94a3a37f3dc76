"""Compiled draws, and tests of whether they follow a distribution."""

import numpy as np
from scipy import stats

from buffon.random.bits import root_key, seed
from buffon.random.stream import Stream
from buffon.runtime.lanes import Lanes

LEVEL = 1e-5  # a few hundred tests together raise a false alarm for about one choice of seeds in 300


def streams(count, rng=0):
    return seed(root_key(rng), 0, np.arange(count))


def compiled_draws(draw, count, *, rng=0):
    """`draw(rng)` for `count` streams, along axis 0."""
    return Lanes(lambda words, *_: draw(Stream(words)))(streams(count, rng))


def assert_follows(draws, distribution, label=""):
    """Kolmogorov-Smirnov, and chi-square on bins that reach far into both tails."""
    draws = np.sort(np.ravel(draws))
    assert not np.isnan(draws).any(), label
    tail = np.geomspace(30 / len(draws), 0.01, 5)
    edges = np.unique(distribution.ppf(np.r_[tail, np.linspace(0.02, 0.98, 49), 1 - tail]))
    below = distribution.cdf(edges)
    edges, below = edges[below < 1 - 10 / len(draws)], below[below < 1 - 10 / len(draws)]
    counts = np.diff(np.searchsorted(draws, edges, "right"), prepend=0, append=len(draws))
    expected = len(draws) * np.diff(below, prepend=0, append=1)
    assert stats.chisquare(counts, expected).pvalue > LEVEL, f"{label}: chi-square"
    steps = np.arange(0, len(draws), 100)  # the distance at a subset of the draws is a lower bound
    distance = np.abs(np.searchsorted(draws, draws[steps], "right") / len(draws) - distribution.cdf(draws[steps]))
    assert stats.kstwobign.sf(distance.max() * len(draws) ** 0.5) > LEVEL, f"{label}: Kolmogorov-Smirnov"


def assert_frequencies(outcomes, chances):
    """`chances` maps each possible outcome, a tuple, to its probability."""
    seen, counts = np.unique(np.reshape(outcomes, (len(outcomes), -1)), axis=0, return_counts=True)
    counts = dict(zip(map(tuple, seen.tolist()), counts))
    assert set(counts) <= set(chances)
    expected = len(outcomes) * np.array(list(chances.values()))
    assert stats.chisquare([counts.get(key, 0) for key in chances], expected).pvalue > LEVEL
