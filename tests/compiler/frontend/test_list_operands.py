"""Lists as operands of NumPy's arithmetic."""

import numpy as np
from checks import assert_compiles


def test_a_known_array_meets_a_list_of_traced_values():
    assert_compiles(lambda x: np.eye(2) * [1, x] + ((x, 2) < np.ones(2)), [0.5, 3.0])
