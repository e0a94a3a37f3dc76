"""buffon, with no setting but the ESS. The models are those that the tests check."""

from harness import best_time
from posterior_sides.black_boxes import ROOT, TARGETS, import_file
from posterior_sides.measuring import survey

import buffon

posteriors = import_file(ROOT / "tests" / "posteriors.py")


def rated(fit, cost):
    found = survey(fit.draws)
    return found | {"rate": found["ess"] / cost, "warnings": [str(warning) for warning in fit.warnings]}


def once_compiled(logp, init, **options):
    def call():
        return buffon.sample(logp, init, rng=1, compile=True, **options)

    call()
    seconds, fit = best_time(call, budget=2)
    return rated(fit, seconds)


def rate(model, ess):
    posterior = posteriors.load(model)
    return once_compiled(posterior.logp, posterior.init, bounds=posterior.bounds, ess=ess)


def defaults(model):
    posterior = posteriors.load(model)
    return buffon.sample(posterior.logp, posterior.init, bounds=posterior.bounds, rng=1).n_evals


def line_rate(ess):
    return once_compiled(*TARGETS["guarded_line"](), ess=ess)


def efficiency(name, ess):
    fit = buffon.sample(*TARGETS[name](), ess=ess, rng=1, compile=False)
    return rated(fit, fit.n_evals)
