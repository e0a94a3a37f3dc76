"""`gradient=`, and the check of it against finite differences."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from checks import assert_estimates

import buffon

MEANS, SDS = np.array([1.0, -2.0, 30.0]), np.array([1.0, 0.01, 5.0])


def logp(x):
    return -0.5 * (((x - MEANS) / SDS) ** 2).sum(axis=-1)


def gradient(x):
    return (MEANS - x) / SDS**2


def assert_right(fit):
    assert fit.method.startswith("NUTS")
    assert_estimates(fit.expect(lambda x: ((x - MEANS) / SDS) ** 2), 1, max_stderr=0.1)


run = partial(buffon.sample, init=np.zeros(3), ess=1000, rng=1)


def test_compiled_gradient():
    assert_right(run(logp, gradient=gradient, compile=True))


def test_python_gradient_gives_the_same_draws_however_it_is_called():
    fit = run(logp, gradient=gradient, compile=False)
    assert_right(fit)
    batched = run(logp, gradient=gradient, compile=False, vectorized=True)
    with ThreadPoolExecutor(2) as executor:
        spread = run(logp, gradient=gradient, compile=False, executor=executor)
    np.testing.assert_array_equal(batched.draws, fit.draws)
    np.testing.assert_array_equal(spread.draws, fit.draws)


def test_gradient_by_name_with_bounds_and_args():
    def by_name(p, alpha):
        return 2 * np.log(p["rate"]) - p["rate"] + (alpha - 1) @ np.log(p["shares"])

    def slopes(p, alpha):
        return {"shares": (alpha - 1) / p["shares"], "rate": 2 / p["rate"] - 1}

    init, alpha = {"rate": 1.0, "shares": np.full(3, 1 / 3)}, np.array([2.0, 3.0, 5.0])
    bounds = {"rate": (0, None), "shares": buffon.simplex}
    means = run(by_name, init=init, gradient=slopes, bounds=bounds, args=(alpha,), compile=False).expect()
    assert_estimates(means["rate"], 3, max_stderr=0.1)
    assert_estimates(means["shares"], alpha / 10, max_stderr=0.01)


def test_jax_in_its_default_float32():
    jax = pytest.importorskip("jax", reason="JAX is not installed")

    def with_jax(x):
        return -0.5 * jax.numpy.sum(((x - MEANS) / SDS) ** 2)

    assert_right(run(jax.jit(with_jax), gradient=jax.jit(jax.grad(with_jax)), compile=False))
    batched = [jax.jit(jax.vmap(function)) for function in (with_jax, jax.grad(with_jax))]
    assert_right(run(batched[0], gradient=batched[1], compile=False, vectorized=True))


@pytest.mark.parametrize("init", [np.zeros(3), MEANS], ids=["far", "at the mode"])
@pytest.mark.parametrize(
    ("factors", "message"),
    [(-1, r"-1 times.*\[0\]"), (2, "2 times"), ([1, 1, 0], r"0 times.*\[2\]"), ([1, np.nan, 1], "nan times")],
)
def test_wrong_gradient_is_refused(init, factors, message):
    with pytest.raises(ValueError, match=f"gradient does not match logp.*{message}"):
        run(logp, init=init, gradient=lambda x: gradient(x) * factors, compile=False)


AWKWARD = {
    "float32 with an offset": (
        lambda x: np.float32(1e5) + np.float32(logp(x.astype(np.float32))),
        lambda x: gradient(x).astype(np.float32),
    ),
    "kinks at the start": (lambda x: -np.sum(np.maximum(x, -3 * x)), lambda x: np.where(x > 0, -1.0, 3.0)),
    "tiny": (lambda x: -np.sum(np.maximum(x, -3 * x)) * 1e12, lambda x: np.where(x > 0, -1e12, 3e12)),
    "flat in a ball": (lambda x: 0.0 if x @ x < 1 else -np.inf, np.zeros_like),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_right_gradient_is_accepted_where_differences_are_poor(name):
    density, slopes = AWKWARD[name]
    fit = buffon.sample(density, np.zeros(3), gradient=slopes, compile=False, warmup=1, draws=4, rng=1)
    assert fit.method.startswith("NUTS")
