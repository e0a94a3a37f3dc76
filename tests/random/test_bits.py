import numpy as np
import pytest
from draws import assert_follows, compiled_draws, streams
from scipy import stats

from buffon.random.bits import Bits, numpy_generator, root_key, seed
from buffon.random.stream import Stream


def words_of(rng):
    return np.concatenate([rng.bits((1,)), np.stack([rng.bits(), rng.bits()]), rng.bits((7, 11)).ravel()])


def test_bits_are_numpys_sfc64():
    expected = np.array([numpy_generator(words).bit_generator.random_raw(80) for words in streams(19)])
    np.testing.assert_array_equal(compiled_draws(words_of, 19), expected)
    np.testing.assert_array_equal([words_of(Bits(words)) for words in streams(19)], expected)


def test_seeds_chains_and_purposes_give_unrelated_streams():
    starts = [seed(root_key(rng), purpose, np.arange(4)) for rng in range(3) for purpose in range(2)]
    draws = np.array([Stream(words).random(20_000) for words in np.concatenate(starts)])
    assert len(np.unique(draws)) == draws.size
    assert np.abs(np.corrcoef(draws) - np.eye(24)).max() < 5 / 20_000**0.5


def test_first_draws_are_uniform_across_seeds():
    assert_follows([Stream(streams(1, rng)[0]).random() for rng in range(3000)], stats.uniform())


def test_neighbouring_streams_start_independently():
    first = compiled_draws(lambda rng: rng.random(2), 200_000)
    for other in first[1:, 0], first[:-1, 1]:
        assert_follows((first[:-1, 0] - other) % 1, stats.uniform())


def test_every_form_of_rng():
    assert np.array_equal(root_key(5), root_key(np.random.SeedSequence(5)))
    generator = np.random.default_rng(5)
    assert np.array_equal(root_key(5), root_key(generator))
    assert not np.array_equal(root_key(5), root_key(generator))
    assert not np.array_equal(root_key(None), root_key(None))
    with pytest.raises(ValueError, match="rng must be"):
        root_key(-1)
