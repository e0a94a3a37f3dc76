import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from buffon.random import mixture
from buffon.random.bits import root_key, seed
from buffon.random.stream import Stream
from buffon.runtime.lanes import Lanes


def clusters(generator, centres, shares, count=2000):
    labels = generator.choice(len(centres), count, p=shares)
    return np.array(centres, float)[labels] + generator.standard_normal((count, len(centres[0])))


def test_compiled_draws_and_densities_are_those_of_the_mixture():
    generator = np.random.default_rng(0)
    points = clusters(generator, [[0, 0, 0], [30, 0, 5]], [0.3, 0.7]) @ [[1, 2, 0], [0, 1, 3], [0, 0, 1]]

    def one(words, fitted, rows):
        x = mixture.draw(fitted, Stream(words))
        return x, mixture.log_density(fitted, x)

    lanes, words = Lanes(one), seed(root_key(1), 0, np.arange(20_000))
    for fitted in mixture.standard(3), mixture.fit(points, generator=generator):
        x, log_q = lanes(words, fitted)
        parts = [
            np.log(weight) + stats.multivariate_t(mean, root @ root.T, fitted.dof).logpdf(x)
            for weight, mean, root in zip(fitted.weights[: fitted.used], fitted.means, fitted.roots)
        ]
        np.testing.assert_allclose(log_q, logsumexp(parts, axis=0), rtol=1e-10)
        np.testing.assert_allclose(mixture.log_density(fitted, x.reshape(4, -1, 3)).ravel(), log_q, rtol=1e-12)
        scales = np.linalg.norm(fitted.roots[: fitted.used, 1], axis=1)

        def cdf(y, fitted=fitted, scales=scales):
            marginals = stats.t(fitted.dof, fitted.means[: fitted.used, 1], scales)
            return marginals.cdf(y[:, None]) @ fitted.weights[: fitted.used]

        assert stats.kstest(x[:, 1], cdf).pvalue > 1e-4
    assert fitted.used == 2


@pytest.mark.parametrize("size", [1, 3, 30])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.96, 0.04], [0.2] * 5])
@pytest.mark.parametrize("layout", ["axis", "diagonal", "scattered"])
def test_separate_clusters_are_found_whatever_the_units(size, shares, layout):
    generator = np.random.default_rng(size)
    steps = 16.0 * np.arange(len(shares))[:, None]
    centres = steps * (np.eye(size)[0] if layout == "axis" else np.full(size, size**-0.5))
    if layout == "scattered":
        centres[:, 1:] += 20 * generator.standard_normal((len(shares), size - 1))
    units = np.logspace(-12, 12, size)
    fitted = mixture.fit(clusters(generator, centres, shares) * units, effective=300, generator=generator)
    assert fitted.used == len(shares)
    np.testing.assert_allclose(np.sort(fitted.weights)[-len(shares) :], np.sort(shares), atol=0.045)
    misses = np.abs(fitted.means[: fitted.used, None] / units - centres).max(axis=2).min(axis=0)
    assert misses.max() < 0.6


def efficiency(fitted, target, generator):
    """The share of proposals that count, as 1 / E[p / q] under the target."""
    x = target.rvs(5000, random_state=generator)
    return 1 / np.mean(np.exp(target.logpdf(x) - mixture.log_density(fitted, x)))


@pytest.mark.parametrize(("size", "count", "least"), [(3, 2000, 0.8), (30, 2000, 0.65), (30, 200, 0.3)])
def test_a_normal_with_a_narrow_ridge_gets_one_efficient_component(size, count, least):
    generator, cov = np.random.default_rng(2), np.eye(size)
    cov[0, 1] = cov[1, 0] = 0.999999
    target = stats.multivariate_normal(np.full(size, 1e4), cov)
    fitted = mixture.fit(target.rvs(count, random_state=generator), generator=generator)
    assert fitted.used == 1
    assert efficiency(fitted, target, generator) > least


def test_weights_count():
    generator = np.random.default_rng(3)
    x, target = generator.uniform(-20, 20, (50_000, 2)), stats.multivariate_normal([3, -2], [[1, 1], [1, 2]])
    assert efficiency(mixture.fit(x, target.logpdf(x), generator=generator), target, generator) > 0.75


def test_a_curve_gets_as_many_components_as_its_points_are_worth():
    generator = np.random.default_rng(4)
    x = generator.standard_normal((2000, 2))
    x[:, 1] += 2 * x[:, 0] ** 2
    assert mixture.fit(x, generator=generator).used >= 3
    assert mixture.fit(x, effective=10, generator=generator).used == 1


def test_heavy_tails_lower_the_degrees_of_freedom():
    generator = np.random.default_rng(5)
    x = stats.multivariate_t(np.zeros(10), df=2).rvs(2000, random_state=generator)
    assert mixture.fit(x, generator=generator, capacity=1).dof < 4


@pytest.mark.parametrize(
    "points", [np.zeros((1, 2)), np.ones((50, 3)), np.eye(5)[:3], np.repeat(np.eye(2), 99, 0), 1e300 * np.eye(4)]
)
def test_degenerate_points_give_a_proper_density(points):
    fitted = mixture.fit(points, generator=np.random.default_rng(6))
    assert np.isfinite(mixture.log_density(fitted, points)).all()
