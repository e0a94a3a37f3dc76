"""Draws as an xarray `DataTree`, with the names of groups and dimensions that ArviZ expects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.results.sampled import Sampled
from buffon.results.text import optional_module


def data_tree(
    groups: dict[str, Any],
    as_chains: Callable[[Any], Array],
    coords: Mapping[str, Any] | None,
    dims: Mapping[str, Sequence[str]] | None,
) -> Any:
    """A group is a result, an array, a dict of those, or None. `as_chains` lays an array out as chains."""
    xarray = optional_module("xarray", "arviz", "to_arviz")
    variables = {
        group: {name: as_chains(x) for name, x in _named(value, "x" if group == "posterior" else "y").items()}
        for group, value in groups.items()
        if value is not None
    }
    if unknown := set(dims or ()).difference(*variables.values()):
        raise ValueError(f"dims names {sorted(unknown)}, but the variables are {list(variables['posterior'])}.")
    shape = next(iter(variables["posterior"].values())).shape[:2]
    datasets = {}
    for group, arrays in variables.items():
        labelled = {name: (_axes(group, name, x, shape, dims or {}), x) for name, x in arrays.items()}
        sizes = {axis: size for axes, x in labelled.values() for axis, size in zip(axes, x.shape)}
        labels = {axis: np.asarray((coords or {}).get(axis, range(size))) for axis, size in sizes.items()}
        datasets[group] = xarray.Dataset(labelled, labels, {"inference_library": "buffon"})
    return xarray.DataTree.from_dict(datasets)


def _named(value: Any, name: str) -> dict[str, Any]:
    if isinstance(value, Sampled):
        return _named(value._held(), name)
    if isinstance(value, Mapping):
        return {inner: x for key, item in value.items() for inner, x in _named(item, str(key)).items()}
    return {name: value}


def _axes(group: str, name: str, x: Array, shape: tuple[int, ...], dims: Mapping[str, Sequence[str]]) -> list[str]:
    if x.shape[:2] != shape:
        raise ValueError(
            f"{group} must be shaped (chain, draw, ...) = {shape} like the draws; "
            f"{name!r} has shape {x.shape}. Make it with .map."
        )
    own = dims.get(name, [f"{name}_dim_{k}" for k in range(x.ndim - 2)])
    own = [own] if isinstance(own, str) else own
    if len(own) != x.ndim - 2:
        raise ValueError(f"dims[{name!r}] must name the {x.ndim - 2} axes after chain and draw; got {own!r}.")
    return ["chain", "draw", *own]
