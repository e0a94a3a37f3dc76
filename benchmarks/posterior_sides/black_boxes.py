"""Log densities for the comparisons with emcee. All but `guarded_line` also take a batch of points."""

import importlib.util
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT.parent / "shared" / "cases" / "functions.py"  # not part of this repository


def import_file(path):
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def guarded_line():
    cases = import_file(CASES)
    return cases.guarded_line, cases.COMPILED[cases.guarded_line]


def correlated_normal(size):
    """Neighbouring coordinates have correlation 0.9, and the standard deviations run from 0.1 to 10."""
    index, scales = np.arange(size), np.geomspace(0.1, 10, size)
    precision = np.linalg.inv(0.9 ** np.abs(index[:, None] - index) * np.outer(scales, scales))
    return lambda x: -0.5 * np.sum((x @ precision) * x, axis=-1), np.zeros(size)


def banana():
    """A normal with standard deviations 10 and 1, bent along a parabola."""

    def logp(x):
        along, across = x.T
        return -0.5 * ((along / 10) ** 2 + (across + 0.03 * (along**2 - 100)) ** 2)

    return logp, np.zeros(2)


TARGETS = {  # name: a function that gives the log density and the starting point
    "guarded_line": guarded_line,
    "normal_10": lambda: correlated_normal(10),
    "normal_30": lambda: correlated_normal(30),
    "banana": banana,
}
