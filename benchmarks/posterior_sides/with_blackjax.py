"""BlackJAX's NUTS with window adaptation, on log densities written by hand over one flat vector."""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.base import get_filter_adapt_info_fn
from jax.flatten_util import ravel_pytree
from posterior_sides.data import prepare
from posterior_sides.jax_chains import BATCH, DENSE, WARMUP, rate_of

POSITIVE = {"tau", "sigma", "sigma_alpha", "sigma_y"}  # sampled as logarithms


def normal(residuals, sd):
    return -0.5 * jnp.sum(jnp.square(residuals)) / sd**2 - jnp.size(residuals) * jnp.log(sd)


def student(x, df):
    return -(df + 1) / 2 * jnp.log1p(x**2 / df)


def eight_schools(data):
    def logp(z, mu, tau):
        return normal(z, 1) + normal(mu, 5) + student(tau / 5, 1) + normal((data.y - mu - tau * z) / data.sigma, 1)

    return logp, {"z": data.J, "mu": (), "tau": ()}


def wells(data):
    def logp(alpha, beta):
        log_odds = alpha + data.design @ beta
        return jnp.sum(data.switched * log_odds - jax.nn.softplus(log_odds))

    return logp, {"alpha": (), "beta": 3}


def radon(data):
    def logp(alpha_raw, beta, mu_alpha, sigma_alpha, sigma_y):
        alpha = mu_alpha + sigma_alpha * alpha_raw
        mean = alpha[data.county] + beta[0] * data.log_uppm + beta[1] * data.floor_measure
        prior = normal(alpha_raw, 1) + normal(beta, 10) + normal(mu_alpha, 10)
        return prior + normal(sigma_alpha, 1) + normal(sigma_y, 1) + normal(data.log_radon - mean, sigma_y)

    return logp, {"alpha_raw": data.J, "beta": 2, "mu_alpha": (), "sigma_alpha": (), "sigma_y": ()}


def diamonds(data):
    def logp(b, Intercept, sigma):
        prior = normal(b, 1) + student((Intercept - 8) / 10, 3) + student(sigma / 10, 3)
        return prior + normal(data.Y - Intercept - data.design @ b, sigma)

    return logp, {"b": 24, "Intercept": (), "sigma": ()}


MODELS = {model.__name__: model for model in (eight_schools, wells, radon, diamonds)}


def sampler(model, path, *, warmup, batch, dense):
    kind, data = prepare(model, path)
    logp, shapes = MODELS[kind](data)
    start, unravel = ravel_pytree({name: np.zeros(shape) for name, shape in shapes.items()})

    def constrain(free):
        return {name: jnp.exp(x) if name in POSITIVE else x for name, x in unravel(free).items()}

    def density(free):
        return logp(**constrain(free)) + sum(x for name, x in unravel(free).items() if name in POSITIVE)

    def warm_up(key):
        first, rest = jax.random.split(key)
        adaptation = blackjax.window_adaptation(
            blackjax.nuts, density, is_mass_matrix_diagonal=not dense, adaptation_info_fn=get_filter_adapt_info_fn()
        )
        (state, tuned), _ = adaptation.run(first, start, warmup)
        return state, tuned, rest

    def draw(carried):
        state, tuned, key = carried
        kernel, keys = blackjax.nuts(density, **tuned), jax.random.split(key, batch + 1)

        def step(state, key):
            state, _ = kernel.step(key, state)
            return state, constrain(state.position)

        state, draws = jax.lax.scan(step, state, keys[1:])
        return (state, tuned, keys[0]), draws

    return warm_up, draw


def defaults(model, path):
    """Four chains of 1,000 warm-up steps (its default) and 1,000 draws (the convention)."""
    warm_up, draw = sampler(model, path, warmup=1000, batch=1000, dense=False)
    keys = jax.random.split(jax.random.key(1), 4)
    return len(jax.block_until_ready(jax.pmap(lambda key: draw(warm_up(key))[1])(keys)))


def rate(model, path, ess, cap):
    return rate_of(*sampler(model, path, warmup=WARMUP, batch=BATCH, dense=model in DENSE), ess, cap)
