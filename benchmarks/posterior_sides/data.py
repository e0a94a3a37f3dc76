"""The data for the peers' models, prepared as in tests/posteriors.py but without importing buffon."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def prepare(model, path):
    """The name of the model's function in each peer's module, and its data."""
    fields = json.loads(Path(path).read_text())
    data = SimpleNamespace(**{k: np.array(v) if isinstance(v, list) else v for k, v in fields.items()})
    if model == "wells":
        data.design = np.column_stack([data.dist / 100, data.arsenic, data.educ / 4])
    if model == "diamonds":
        data.design = data.X[:, 1:] - data.X[:, 1:].mean(axis=0)
    if model.startswith("radon"):
        data.county, model = data.county_idx - 1, "radon"
    return model, data
