import numpy as np

from buffon.random.bits import seed
from buffon.random.continuous import accepts, uniform
from buffon.random.stream import Stream
from buffon.runtime.lanes import Lanes


def test_the_rough_logarithm_never_changes_a_decision():
    def both(state, *_):
        words, offset = state
        exact = np.log(uniform(Stream(words), ()))
        return accepts(Stream(words), exact + offset), exact < exact + offset

    generator = np.random.default_rng(0)
    edges = [np.inf, -np.inf, np.nan, 0.0]
    offsets = np.concatenate([generator.uniform(-0.002, 0.002, 10**6), generator.normal(size=1000), edges])
    words = seed(np.arange(3, dtype=np.uint64), 0, np.arange(len(offsets)))
    quick, exact = Lanes(both)((words, offsets))
    assert 0.49 < exact.mean() < 0.51
    np.testing.assert_array_equal(quick, exact)
