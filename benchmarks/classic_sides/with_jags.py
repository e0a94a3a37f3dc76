"""JAGS's command-line program, one process for each chain.

The timed run monitors every parameter but writes nothing, since printing the draws as text takes longer than
making them. A second run, with the same seeds, writes them for the check.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from classic_sides.problems import FAILURES, PUMPS_WARMUP, TIMES, pumps_answer
from harness import best_time

MODEL = """model {
    for (i in 1:10) {
        theta[i] ~ dgamma(alpha, beta)
        failures[i] ~ dpois(theta[i] * times[i])
    }
    alpha ~ dexp(1)
    beta ~ dgamma(0.1, 1)
}
"""
DATA = f"failures <- c{tuple(FAILURES)}\ntimes <- c{tuple(TIMES)}\n"
START = 'alpha <- 1\nbeta <- 1\n".RNG.name" <- "base::Marsaglia-Multicarry"\n".RNG.seed" <- {seed}\n'
SCRIPT = """model in model.bug
data in data.R
compile
parameters in start.R
initialize
update {warmup}
monitor alpha
monitor beta
monitor theta
update {draws}
"""


def run_all(folders, script):
    processes = [subprocess.Popen(["jags", script], cwd=folder) for folder in folders]
    if any([process.wait() for process in processes]):  # noqa: C419, since all must be waited for
        raise RuntimeError(f"jags failed on {script}.")


def pumps(chains, draws):
    script = SCRIPT.format(warmup=PUMPS_WARMUP, draws=draws)
    files = {"model.bug": MODEL, "data.R": DATA, "timed.cmd": script, "written.cmd": script + "coda *\n"}
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(chain)) for chain in range(chains)]
        for seed, folder in enumerate(folders, 1):
            folder.mkdir()
            for name, text in (files | {"start.R": START.format(seed=seed)}).items():
                (folder / name).write_text(text)
        seconds, _ = best_time(lambda: run_all(folders, "timed.cmd"), budget=2)
        run_all(folders, "written.cmd")
        kept = np.array([np.loadtxt(folder / "CODAchain1.txt", usecols=1).reshape(-1, draws).T for folder in folders])
    return {"seconds": seconds, **pumps_answer({"alpha": kept[..., 0], "beta": kept[..., 1], "theta": kept[..., 2:]})}
