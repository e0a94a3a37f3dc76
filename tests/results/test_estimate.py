import pickle

import numpy as np
import pytest
from exact_draws import assert_covers

from buffon.diagnostics.verdict import ReliabilityWarning
from buffon.results.estimate import Estimate


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (3.14159, 0.0123, "3.142 ± 0.012"),
        (3.14159, 0.0999, "3.14 ± 0.10"),
        (12345.6, 234, "12350 ± 230"),
        (-0.0001, 0.5, "0.00 ± 0.50"),
        (9.8659e-10, 1.2e-12, "9.866e-10 ± 1.2e-12"),
        (5.0012e39, 2.9e36, "5.0012e+39 ± 2.9e+36"),
        (1e9 + 0.5, 0.001, "1000000000.5000 ± 0.0010"),
        (1, 0, "1 ± 0"),
        (np.nan, np.inf, "nan ± inf"),
        ([1, 2], [0.1, 0.01], "[1.00 ± 0.10, 2.000 ± 0.010]"),
    ],
)
def test_digits_follow_the_error(value, stderr, text):
    assert f"{Estimate(value, stderr)}" == text


def test_acts_as_a_number_or_an_array():
    number, vector = Estimate(np.float64(2), np.array(0.5)), Estimate([1, 2], [0.1, 0.2])
    assert (type(number.value), type(number.stderr), float(number)) == (float, float, 2)
    assert f"{number:.1f}" == "2.0 ± 0.5"
    assert number.interval() == pytest.approx((2 - 0.979982, 2 + 0.979982))
    assert np.asarray(pickle.loads(pickle.dumps(vector))).tolist() == [1, 2]
    with pytest.raises(TypeError, match=r"shape \(2,\)"):
        float(vector)
    with pytest.raises(ValueError, match=r"level .* got 95"):
        number.interval(95)


def test_interval_covers_with_few_replicates_only_as_student_t():
    x = np.random.default_rng(0).normal(size=(4, 2000))
    value, stderr = x.mean(axis=0), x.std(axis=0, ddof=1) / 2
    assert_covers(Estimate(value, stderr, dof=3).interval(), 0)
    with pytest.raises(AssertionError):
        assert_covers(Estimate(value, stderr).interval(), 0)


def test_warnings_point_at_the_users_line_and_end_the_repr():
    with pytest.warns(ReliabilityWarning, match="odd") as caught:
        estimate = Estimate(1, 1, warnings=["<b>odd"], notes=["a fact"], reason="why")
    assert [warning.filename for warning in caught] == [__file__]
    assert not estimate.compiled
    assert repr(estimate).splitlines()[1:] == ["a fact", "Not compiled: why", "Warning: <b>odd"]
    assert "&lt;b&gt;odd" in estimate._repr_html_()


def test_long_arrays_are_elided():
    text = repr(Estimate(np.zeros((50, 20)), np.ones((50, 20))))
    assert "... 980 more" in text
    assert "[49, 19]" in text
