"""How far a run is from posteriordb's reference values."""

import numpy as np

from buffon.diagnostics import mcse


def errors_off(posterior, fit):
    """For each quantity's mean and sd, the difference in combined standard errors."""
    ours, errors = posterior.quantities(fit.draws), {}
    for name, reference in posterior.reference.items():
        x = ours[name]
        estimates = {"mean": (x.mean(), mcse(x)), "sd": (x.std(), mcse((x - x.mean()) ** 2) / (2 * x.std()))}
        for kind, (value, stderr) in estimates.items():
            combined = np.hypot(stderr, reference[f"mcse_{kind}"])
            errors[f"{kind} of {name}"] = float((value - reference[kind]) / combined)
    return errors
