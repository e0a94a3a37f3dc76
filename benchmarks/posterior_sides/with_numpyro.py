"""NumPyro's NUTS. For the rate its kernel is compiled ahead, since `MCMC.run` compiles on every call."""

from functools import partial

import jax
import numpyro.distributions as dist
from numpyro import sample
from numpyro.infer import MCMC, NUTS
from posterior_sides.data import prepare
from posterior_sides.jax_chains import BATCH, DENSE, WARMUP, rate_of


def flat(*shape):
    return dist.ImproperUniform(dist.constraints.real, (), shape)


def eight_schools(data):
    z = sample("z", dist.Normal().expand([data.J]))
    theta = sample("mu", dist.Normal(0, 5)) + sample("tau", dist.HalfCauchy(5)) * z
    sample("y", dist.Normal(theta, data.sigma), obs=data.y)


def wells(data):
    log_odds = sample("alpha", flat()) + data.design @ sample("beta", flat(3))
    sample("y", dist.Bernoulli(logits=log_odds), obs=data.switched)


def radon(data):
    raw = sample("alpha_raw", dist.Normal().expand([data.J]))
    alpha = sample("mu_alpha", dist.Normal(0, 10)) + sample("sigma_alpha", dist.HalfNormal()) * raw
    beta = sample("beta", dist.Normal(0, 10).expand([2]))
    mean = alpha[data.county] + beta[0] * data.log_uppm + beta[1] * data.floor_measure
    sample("y", dist.Normal(mean, sample("sigma_y", dist.HalfNormal())), obs=data.log_radon)


def diamonds(data):
    mean = sample("Intercept", dist.StudentT(3, 8, 10)) + data.design @ sample("b", dist.Normal().expand([24]))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    sample("y", dist.Normal(mean, sigma), obs=data.Y)


MODELS = {model.__name__: model for model in (eight_schools, wells, radon, diamonds)}


def defaults(model, path):
    """Four chains of 1,000 warm-up steps and 1,000 draws: the convention, as it has no default for those."""
    kind, data = prepare(model, path)
    kernel = NUTS(partial(MODELS[kind], data))
    chains = MCMC(kernel, num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
    chains.run(jax.random.key(1))
    return len(jax.block_until_ready(chains.get_samples()))


def rate(model, path, ess, cap):
    kind, data = prepare(model, path)
    kernel = NUTS(partial(MODELS[kind], data), dense_mass=model in DENSE)

    def step(state, _):
        state = kernel.sample(state, (), {})
        return state, kernel.postprocess_fn((), {})(state.z)

    def warm_up(key):
        return jax.lax.scan(step, kernel.init(key, WARMUP, None, (), {}), length=WARMUP)[0]

    return rate_of(warm_up, partial(jax.lax.scan, step, length=BATCH), ess, cap)
