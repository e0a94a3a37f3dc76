"""Assertions that many tests share."""

import numpy as np

import buffon
from buffon.compiler.trees import map_leaves
from buffon.runtime.points import unbatch


def assert_estimates(estimate, truth, *, max_stderr):
    """Within 4.5 standard errors, which are capped so that a stuck or noisy run cannot pass."""
    assert np.all(estimate.stderr < max_stderr), f"stderr {estimate.stderr} is not under {max_stderr}"
    assert np.all(np.abs(estimate.value - truth) <= 4.5 * estimate.stderr), f"{estimate} is not {truth}"


def assert_compiles(function, points, *, rtol=1e-12, atol=1e-13):
    """`function` compiles, and gives Python's values at `points`, which lie along axis 0."""
    points = {k: np.asarray(v) for k, v in points.items()} if isinstance(points, dict) else np.asarray(points)
    compiled = buffon.compile(function, map_leaves(lambda leaf: leaf[0], points), compile=True)
    with np.errstate(all="ignore"):
        results = [function(point) for point in unbatch(map_leaves(np.copy, points))]
    got = compiled(points)
    for key in got if isinstance(got, dict) else [None]:
        ours, theirs = (got, results) if key is None else (got[key], [result[key] for result in results])
        theirs = np.array(theirs, float)
        assert ours.shape == theirs.shape, f"{key}: shape {ours.shape} is not {theirs.shape}"
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol, err_msg=str(key))
    return compiled
