"""nutpie on PyMC models, compiled by Numba, with one chain a core and its default warm-up."""

import math

import nutpie
import pymc as pm
from harness import CORES, timed
from posterior_sides.data import prepare
from posterior_sides.measuring import rated, survey
from threadpoolctl import threadpool_limits

PILOT_DRAWS = 500


def eight_schools(data):
    theta = pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * pm.Normal("z", shape=data.J)
    pm.Normal("y", theta, data.sigma, observed=data.y)


def wells(data):
    log_odds = pm.Flat("alpha") + pm.math.dot(data.design, pm.Flat("beta", shape=3))
    pm.Bernoulli("y", logit_p=log_odds, observed=data.switched)


def radon(data):
    alpha = pm.Normal("mu_alpha", 0, 10) + pm.HalfNormal("sigma_alpha") * pm.Normal("alpha_raw", shape=data.J)
    beta = pm.Normal("beta", 0, 10, shape=2)
    mean = alpha[data.county] + beta[0] * data.log_uppm + beta[1] * data.floor_measure
    pm.Normal("y", mean, pm.HalfNormal("sigma_y"), observed=data.log_radon)


def diamonds(data):
    mean = pm.StudentT("Intercept", nu=3, mu=8, sigma=10) + pm.math.dot(data.design, pm.Normal("b", shape=24))
    pm.Normal("y", mean, pm.HalfStudentT("sigma", nu=3, sigma=10), observed=data.Y)


MODELS = {model.__name__: model for model in (eight_schools, wells, radon, diamonds)}


def compiled(model, path):
    kind, data = prepare(model, path)
    with pm.Model() as built:
        MODELS[kind](data)
    program = nutpie.compile_pymc_model(built, freeze_model=True)
    threadpool_limits(1, "blas")  # the chains already fill the cores
    return program, [rv.name for rv in built.free_RVs]


def fill_cache(model, path):
    compiled(model, path)


def defaults(model, path, adaptation):
    trace = nutpie.sample(compiled(model, path)[0], adaptation=adaptation, seed=1, progress_bar=False)
    return trace.posterior.sizes["draw"]


def sample_for(limit, program, **options):
    sampler = nutpie.sample(program, chains=CORES, cores=CORES, seed=1, progress_bar=False, blocking=False, **options)
    try:
        return sampler.wait(timeout=limit)
    except TimeoutError:
        return sampler.abort()


def measure(program, names, ess, limit, **options):
    """One run's rate and its seconds of drawing; None if it was stopped with too few."""
    seconds, trace = timed(lambda: sample_for(limit, program, **options))
    # Chains that were stopped differ in length, and the shorter are padded with NaN.
    length = int(trace.posterior[names[-1]].count("draw").min())
    if length < 20:
        return None
    draws = {name: trace.posterior[name].values[:, :length] for name in names}
    warmup_steps = float(trace.warmup_sample_stats["n_steps"].sum())
    steps = float(trace.sample_stats["n_steps"][:, :length].sum())
    drawing = seconds * steps / (warmup_steps + steps)
    return rated(survey(draws), ess, seconds - drawing, drawing) | {"drawing": drawing}


def rate(model, path, ess, cap, adaptation):
    """A pilot run sizes the real one, and stands for it if that would not be much longer."""
    program, names = compiled(model, path)
    nutpie.sample(program, tune=5, draws=5, chains=1, progress_bar=False)  # the first call imports and compiles
    pilot = measure(program, names, ess, 2 * cap, adaptation=adaptation, draws=PILOT_DRAWS)
    growth = min(ess / pilot["ess"], cap / pilot["drawing"]) if pilot else 0
    if growth < 1.5:
        return pilot
    return measure(program, names, ess, 3 * cap, adaptation=adaptation, draws=math.ceil(PILOT_DRAWS * growth))
