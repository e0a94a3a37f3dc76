"""Models from posteriordb (Magnusson, Bürkner and Vehtari), in plain NumPy as a user would write them.

The data and reference values are not part of this repository. `DATA` holds one folder for each posterior,
with `data.json` and, for most, `reference.json`; it may be absent.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import buffon

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "posteriordb"
POSITIVE = (0, None)


@dataclass(frozen=True)
class Posterior:
    logp: Callable
    init: dict
    bounds: dict = field(default_factory=dict)
    reported: Callable = dict  # from the draws of the parameters to those that the reference lists
    reference: dict | None = None  # by quantity: mean, sd, mcse_mean, mcse_sd, quantiles

    def quantities(self, draws):
        """A (chain, draw) array for each name in the reference, such as `beta[1]`."""
        columns = {}
        for name, values in self.reported(draws).items():
            if values.ndim == 2:
                columns[name] = values
            else:
                columns |= {f"{name}[{k + 1}]": values[..., k] for k in range(values.shape[-1])}
        return columns


def normal(x, mean, sd):
    return -0.5 * ((x - mean) / sd) ** 2 - np.log(sd)


def lognormal(x, mean, sd):
    return normal(np.log(x), mean, sd) - np.log(x)


def student(x, df, location, scale):
    return -(df + 1) / 2 * np.log1p(((x - location) / scale) ** 2 / df) - np.log(scale)


def cauchy(x, location, scale):
    return student(x, 1, location, scale)


def autoregression(data):
    def logp(p):
        mean = p["alpha"]
        for k in range(1, data.K + 1):
            mean = mean + p["beta"][k - 1] * data.y[data.K - k : data.T - k]
        prior = normal(p["alpha"], 0, 10) + normal(p["beta"], 0, 10).sum() + cauchy(p["sigma"], 0, 2.5)
        return prior + normal(data.y[data.K :], mean, p["sigma"]).sum()

    return Posterior(logp, {"alpha": 0.0, "beta": np.zeros(data.K), "sigma": 1.0}, {"sigma": POSITIVE})


def diamonds(data):
    centred = data.X[:, 1:] - data.X[:, 1:].mean(axis=0)

    def logp(p):
        prior = normal(p["b"], 0, 1).sum() + student(p["Intercept"], 3, 8, 10) + student(p["sigma"], 3, 0, 10)
        return prior + normal(data.Y, p["Intercept"] + centred @ p["b"], p["sigma"]).sum()

    return Posterior(logp, {"b": np.zeros(data.K - 1), "Intercept": 0.0, "sigma": 1.0}, {"sigma": POSITIVE})


def eight_schools(data):
    def logp(p):
        prior = normal(p["z"], 0, 1).sum() + normal(p["mu"], 0, 5) + cauchy(p["tau"], 0, 5)
        return prior + normal(data.y, p["mu"] + p["tau"] * p["z"], data.sigma).sum()

    def reported(draws):
        mu, tau = draws["mu"], draws["tau"]
        return {"theta": mu[..., None] + tau[..., None] * draws["z"], "mu": mu, "tau": tau}

    return Posterior(logp, {"z": np.zeros(data.J), "mu": 0.0, "tau": 1.0}, {"tau": POSITIVE}, reported)


def eight_schools_centred(data):
    def logp(p):
        prior = normal(p["theta"], p["mu"], p["tau"]).sum() + normal(p["mu"], 0, 5) + cauchy(p["tau"], 0, 5)
        return prior + normal(data.y, p["theta"], data.sigma).sum()

    return Posterior(logp, {"theta": np.zeros(data.J), "mu": 0.0, "tau": 1.0}, {"tau": POSITIVE})


def garch(data):
    def logp(p):
        if p["alpha1"] + p["beta1"] >= 1:
            return -np.inf
        variance = np.empty(data.T)
        variance[0] = data.sigma1**2
        for t in range(1, data.T):
            shock = data.y[t - 1] - p["mu"]
            variance[t] = p["alpha0"] + p["alpha1"] * shock**2 + p["beta1"] * variance[t - 1]
        return normal(data.y, p["mu"], np.sqrt(variance)).sum()

    init = {"mu": 0.0, "alpha0": 1.0, "alpha1": 0.3, "beta1": 0.3}
    return Posterior(logp, init, {"alpha0": POSITIVE, "alpha1": (0, 1), "beta1": (0, 1)})


def gaussian_process(data):
    gaps = data.x[:, None] - data.x[None, :]

    def logp(p):
        covariance = p["alpha"] ** 2 * np.exp(-0.5 * (gaps / p["rho"]) ** 2) + p["sigma"] * np.eye(data.N)
        factor = np.linalg.cholesky(covariance)
        white = np.linalg.solve(factor, data.y)
        prior = 24 * np.log(p["rho"]) - 4 * p["rho"] + normal(p["alpha"], 0, 2) + normal(p["sigma"], 0, 1)
        return prior - 0.5 * white @ white - np.log(np.diag(factor)).sum()

    init = {"rho": 1.0, "alpha": 1.0, "sigma": 1.0}
    return Posterior(logp, init, dict.fromkeys(init, POSITIVE))


def hidden_markov(data):
    def logp(p):
        mu = p["mu"]
        if mu[0] <= 0:
            return -np.inf
        from_first, from_second = np.log(p["theta1"]), np.log(p["theta2"])
        forward = normal(data.y[0], mu, 1)
        for y in data.y[1:]:
            forward = np.logaddexp(forward[0] + from_first, forward[1] + from_second) + normal(y, mu, 1)
        return normal(mu[0], 3, 1) + normal(mu[1], 10, 1) + np.logaddexp(forward[0], forward[1])

    init = {"theta1": np.full(2, 0.5), "theta2": np.full(2, 0.5), "mu": np.array([1.0, 2.0])}
    return Posterior(logp, init, {"theta1": buffon.simplex, "theta2": buffon.simplex, "mu": buffon.ordered})


def runge_kutta_step(slope, x, step):
    k1 = slope(x)
    k2 = slope(x + step / 2 * k1)
    k3 = slope(x + step / 2 * k2)
    k4 = slope(x + step * k3)
    return x + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def lotka_volterra(data):
    steps = 4  # a year: on the log populations, this gets the log density to 0.005

    def logp(p):
        theta, sigma = p["theta"], p["sigma"]

        def growth(logs):
            hare, lynx = np.exp(logs)
            return np.array([theta[0] - theta[1] * lynx, theta[3] * hare - theta[2]])

        total = normal(theta[::2], 1, 0.5).sum() + normal(theta[1::2], 0.05, 0.05).sum()
        total += lognormal(p["z_init"], np.log(10), 1).sum() + lognormal(sigma, -1, 1).sum()
        logs = np.log(p["z_init"])
        total += lognormal(data.y_init, logs, sigma).sum()
        for pelts in data.y:
            for _ in range(steps):
                logs = runge_kutta_step(growth, logs, 1 / steps)
            total += lognormal(pelts, logs, sigma).sum()
        return total

    # The centres of the priors.
    init = {"theta": np.array([1.0, 0.05, 1.0, 0.05]), "z_init": np.full(2, 10.0), "sigma": np.full(2, 0.5)}
    return Posterior(logp, init, dict.fromkeys(init, POSITIVE))


def kidiq(data):
    def logp(p):
        mean = p["beta"][0] + p["beta"][1] * data.mom_iq
        return cauchy(p["sigma"], 0, 2.5) + normal(data.kid_score, mean, p["sigma"]).sum()

    return Posterior(logp, {"beta": np.zeros(2), "sigma": 1.0}, {"sigma": POSITIVE})


def kilpisjarvi(data):
    def logp(p):
        prior = normal(p["alpha"], data.pmualpha, data.psalpha) + normal(p["beta"], data.pmubeta, data.psbeta)
        return prior + normal(data.y, p["alpha"] + p["beta"] * data.x, p["sigma"]).sum()

    return Posterior(logp, {"alpha": 0.0, "beta": 0.0, "sigma": 1.0}, {"sigma": POSITIVE})


def mixture(data):
    def logp(p):
        mu, sigma, theta = p["mu"], p["sigma"], p["theta"]
        prior = normal(mu, 0, 2).sum() + normal(sigma, 0, 2).sum() + 4 * np.log(theta * (1 - theta))
        first = np.log(theta) + normal(data.y, mu[0], sigma[0])
        second = np.log1p(-theta) + normal(data.y, mu[1], sigma[1])
        return prior + np.logaddexp(first, second).sum()

    init = {"mu": np.array([-1.0, 1.0]), "sigma": np.ones(2), "theta": 0.5}
    return Posterior(logp, init, {"mu": buffon.ordered, "sigma": POSITIVE, "theta": (0, 1)})


def radon(data):
    county = data.county_idx - 1

    def logp(p):
        alpha = p["mu_alpha"] + p["sigma_alpha"] * p["alpha_raw"]
        mean = alpha[county] + p["beta"][0] * data.log_uppm + p["beta"][1] * data.floor_measure
        prior = normal(p["alpha_raw"], 0, 1).sum() + normal(p["beta"], 0, 10).sum()
        prior += normal(p["mu_alpha"], 0, 10) + normal(p["sigma_alpha"], 0, 1) + normal(p["sigma_y"], 0, 1)
        return prior + normal(data.log_radon, mean, p["sigma_y"]).sum()

    scales = {"sigma_alpha": 1.0, "sigma_y": 1.0}
    init = {"alpha_raw": np.zeros(data.J), "beta": np.zeros(2), "mu_alpha": 0.0, **scales}
    return Posterior(logp, init, dict.fromkeys(scales, POSITIVE))


def wells(data):
    design = np.column_stack([data.dist / 100, data.arsenic, data.educ / 4])

    def logp(p):
        log_odds = p["alpha"] + design @ p["beta"]
        return np.sum(data.switched * log_odds - np.logaddexp(0, log_odds))

    return Posterior(logp, {"alpha": 0.0, "beta": np.zeros(3)})


MODELS = {  # name: the model, and its folder
    "arK": (autoregression, "arK-arK"),
    "diamonds": (diamonds, "diamonds-diamonds"),
    "eight_schools": (eight_schools, "eight_schools-eight_schools_noncentered"),
    "eight_schools_centred": (eight_schools_centred, "eight_schools-eight_schools_noncentered"),
    "garch": (garch, "garch-garch11"),
    "gp_regr": (gaussian_process, "gp_pois_regr-gp_regr"),
    "hmm": (hidden_markov, "hmm_example-hmm_example"),
    "kidiq": (kidiq, "kidiq-kidscore_momiq"),
    "kilpisjarvi": (kilpisjarvi, "kilpisjarvi_mod-kilpisjarvi"),
    "lotka_volterra": (lotka_volterra, "hudson_lynx_hare-lotka_volterra"),
    "mixture": (mixture, "low_dim_gauss_mix-low_dim_gauss_mix"),
    "radon_all": (radon, "radon_all-radon_hierarchical_intercept_noncentered"),
    "radon_mn": (radon, "radon_mn-radon_hierarchical_intercept_noncentered"),
    "wells": (wells, "wells_data-wells_dae_model"),
}
NAMES = list(MODELS)


def load(name):
    model, folder = MODELS[name]
    fields = json.loads((DATA / folder / "data.json").read_text())
    data = {key: np.array(value) if isinstance(value, list) else value for key, value in fields.items()}
    reference = DATA / folder / "reference.json"
    return replace(
        model(SimpleNamespace(**data)),
        reference=json.loads(reference.read_text())["parameters"] if reference.exists() else None,
    )
