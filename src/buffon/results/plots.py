"""Figures of draws and estimates. Matplotlib is imported when the first is made."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.diagnostics.columns import Columns
from buffon.results.histograms import Histogram, histogram, target_curve, thin_weighted
from buffon.results.text import optional_module

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 12

_MOST_SHOWN = {"pairs": 5, "path": 2, "trace": 8}
_MOST_POINTS = 2**19
_TRACED_CHAINS, _TRACED_DRAWS, _PATH_STEPS = 4, 400, 40
_FILL, _LINE, _ACCENT = "#9dbcd9", "#1f4e79", "#c8442b"


@dataclass(frozen=True)
class Cloud:
    """The parameters to draw, each shaped (chain, draw), of the `available` ones."""

    values: dict[str, Array]
    weights: Array | None
    available: int

    @classmethod
    def of(
        cls, columns: Columns, names: str | list[str] | None, kind: str | None, weights: Array | None = None
    ) -> Cloud:
        most = _MOST_SHOWN.get(kind or "", MOST_PANELS)
        chosen = np.arange(min(columns.count, most)) if names is None else columns.find(names)
        values = {columns.name(index): columns.column(index) for index in chosen.tolist()}
        if kind in ("pairs", "path") and (len(values) < 2 or (kind == "path" and len(values) > 2)):
            raise ValueError(
                f"kind={kind!r} needs two parameters; got {columns.listed(chosen)}. "
                "Choose them with names=, or use kind='density'."
            )
        return cls(values, weights, columns.count if names is None else len(values))

    def points(self) -> tuple[dict[str, Array], Array]:
        """A bounded number of equally long vectors, and their weights."""
        if self.weights is not None:
            chosen, weights = thin_weighted(self.weights, _MOST_POINTS)
            return {name: x[0][chosen] for name, x in self.values.items()}, weights
        size = next(iter(self.values.values())).size
        vectors = {name: x[:, :: -(-size // _MOST_POINTS)].ravel() for name, x in self.values.items()}
        count = len(next(iter(vectors.values())))
        return vectors, np.full(count, 1 / count)


def _figure(rows: int, columns: int, size: tuple[float, float], ax: Any) -> Array:
    """A grid of axes: the user's, or new ones with panels of `size` inches."""
    if ax is None:
        pyplot = optional_module("matplotlib.pyplot", "plot", "plot")
        inches = (size[0] * columns, size[1] * rows + 0.3)
        ax = pyplot.subplots(rows, columns, figsize=inches, layout="constrained")[1]
        for panel in np.ravel(ax):
            panel.spines[["top", "right"]].set_visible(False)
    return np.ravel(ax)


def _panels(count: int, available: int, ax: Any, *, wide: bool = False) -> Array:
    if ax is not None and np.size(ax) < count:
        raise ValueError(
            f"This plot has {count} panels, and ax holds {np.size(ax)}. "
            "Pass an array of axes, choose parameters with names=, or leave ax out."
        )
    columns = 1 if wide else 2 if count == 4 else min(count, 3)
    size = (6.4, 3.7) if count == 1 else (7.5, 1.5) if wide else (3.3, 2.4)
    panels = _figure(math.ceil(count / columns), columns, size, ax)
    if ax is None:
        for spare in panels[count:]:
            spare.remove()
        _say_if_partial(panels[0], count, available)
    return panels[:count]


def _say_if_partial(ax: Axes, count: int, available: int) -> None:
    if count < available:
        ax.figure.suptitle(f"The first {count} of {available:,}", fontsize="medium")


def _label(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def _one_or_all(panels: Array) -> Any:
    return panels[0] if len(panels) == 1 else panels


def _bars(ax: Axes, bins: Histogram, label: str | None = None) -> None:
    width = np.diff(bins.edges) * (0.8 if bins.discrete else 1)
    ax.bar(bins.centres, bins.heights, width, color=_FILL, linewidth=0, label=label, snap=True)
    if bins.discrete:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)


def density(cloud: Cloud, log_density: Callable[[Array], Array] | None, ax: Axes | None) -> Any:
    panels = _panels(len(cloud.values), cloud.available, ax)
    vectors, weights = cloud.points()
    for panel, (name, x) in zip(panels, vectors.items()):
        bins = histogram(x, weights)
        _bars(panel, bins, "draws" if cloud.weights is None else "weighted samples")
        _label(panel, name, "probability" if bins.discrete else "density")
        if log_density and (curve := target_curve(log_density, bins, x)):
            panel.plot(*curve, "o" if bins.discrete else "-", color=_ACCENT, label="target")
            panel.set_ylim(0, 1.15 * min(max(curve[1].max(), bins.heights.max()), 1.5 * bins.heights.max()))
            panel.legend(frameon=False)
    return _one_or_all(panels)


def trace(cloud: Cloud, ax: Axes | None) -> Any:
    """A few chains as lines, over the range of all, so that a stray chain shows."""
    panels = _panels(len(cloud.values), cloud.available, ax, wide=True)
    for panel, (name, whole) in zip(panels, cloud.values.items()):
        steps = np.arange(0, whole.shape[1], -(-whole.shape[1] // _TRACED_DRAWS))
        x = whole[:, steps].astype(float)
        # The chains with the lowest and highest means are among those drawn.
        places = np.linspace(0, len(x) - 1, min(len(x), _TRACED_CHAINS)).round().astype(int)
        shown = np.sort(np.argsort(x.mean(axis=1))[places])
        if len(x) > len(shown):
            label = f"range of all {len(x)} chains"
            panel.fill_between(steps, x.min(axis=0), x.max(axis=0), color="0.88", linewidth=0, label=label)
        panel.plot(steps, x[shown].T, linewidth=0.6, alpha=0.8)
        panel.margins(x=0)
        _label(panel, "draw" if panel is panels[-1] else "", name)
    if len(x) > len(shown):
        panels[0].legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0, fontsize="small")
    return _one_or_all(panels)


def running(
    curves: Mapping[str, tuple[Array, Array, Array]], available: int, unit: str, ax: Axes | None, prefix: str = ""
) -> Any:
    panels = _panels(len(curves), available, ax)
    for panel, (name, curve) in zip(panels, curves.items()):
        counts, values, errors = map(np.ravel, curve)
        reach = np.where(np.isfinite(errors), 1.96 * errors, np.nan)
        panel.fill_between(counts, values - reach, values + reach, color=_FILL, linewidth=0, label="95% band")
        panel.plot(counts, values, color=_LINE, marker="o" if len(counts) < 3 else "", label="estimate")
        panel.axhline(values[-1], color=_ACCENT, linewidth=0.8, linestyle="--", label="final value")
        panel.set_xscale("log")
        if counts[-1] >= 10 * counts[0]:  # a power of ten is in view, and labels between them would overlap
            panel.tick_params(axis="x", which="minor", labelbottom=False)
        panel.margins(x=0)
        _zoom(panel, *(np.ravel(edge)[len(counts) // 3 :] for edge in (values - reach, values + reach)))
        _label(panel, unit, prefix + name)
    panels[0].legend(frameon=False, fontsize="small" if len(panels) == 1 else "x-small")
    return _one_or_all(panels)


def _zoom(panel: Axes, lows: Array, highs: Array) -> None:
    """Fit the later part of a band, which the wild first estimates would otherwise flatten."""
    if np.isfinite(highs - lows).all() and (margin := 0.5 * (highs.max() - lows.min())) > 0:
        panel.set_ylim(lows.min() - margin, highs.max() + margin)


def _joint(ax: Axes, x: Array, y: Array, weights: Array, edges: list[Array], colours: str = "Blues") -> None:
    mass = np.histogram2d(x.astype(float), y.astype(float), edges, weights=weights)[0].T
    shades = np.ma.masked_equal(np.sqrt(mass), 0)  # the root keeps the tails visible
    darkest = shades.max() * (1.8 if colours == "Greys" else 1)
    ax.pcolormesh(*edges, shades, cmap=colours, vmin=0, vmax=darkest, rasterized=True)


def pairs(cloud: Cloud, ax: Any) -> Any:
    """Joint densities below the diagonal and marginal ones on it. One `ax` gets one joint density."""
    vectors, weights = cloud.points()
    names, count = list(vectors), len(vectors)
    bins = {name: histogram(x, weights, most_bins=50) for name, x in vectors.items()}

    def joint(panel: Axes, across: str, up: str) -> None:
        _joint(panel, vectors[across], vectors[up], weights, [bins[across].edges, bins[up].edges])

    if ax is not None and count == 2 and np.size(ax) == 1:
        joint(panel := np.ravel(ax)[0], *names)
        _label(panel, *names)
        return panel
    side = max(5.5 / count, 1.7)
    panels = _figure(count, count, (side, side), None) if ax is None else _panels(count**2, 0, ax)
    grid = panels.reshape(count, count)
    for (row, column), panel in np.ndenumerate(grid):
        if column > row:
            panel.set_axis_off()
            continue
        if column == row:
            _bars(panel, bins[names[row]])
            panel.set_yticks([])
            panel.spines["left"].set_visible(False)
        else:
            joint(panel, names[column], names[row])
        panel.set_xlim(*bins[names[column]].edges[[0, -1]])
        panel.tick_params(labelbottom=row == count - 1, labelleft=column == 0)
        _label(panel, names[column] if row == count - 1 else "", names[row] if column == 0 < row else "")
    if ax is None:
        _say_if_partial(grid[0, 0], count, cloud.available)
    return grid


def path(cloud: Cloud, ax: Axes | None, *, staircase: bool) -> Any:
    panel = _panels(1, 1, ax)[0]
    vectors, weights = cloud.points()
    across, up = vectors.values()
    _joint(panel, across, up, weights, [histogram(x, weights).edges for x in (across, up)], "Greys")
    x, y = (values[0, : _PATH_STEPS + 1].astype(float) for values in cloud.values.values())
    corners = (np.repeat(x, 2)[1:], np.repeat(y, 2)[:-1]) if staircase else (x, y)
    label = f"first {len(x) - 1} {'sweeps' if staircase else 'steps'} of one chain"
    panel.plot(*corners, color=_LINE, linewidth=1, label=label)
    panel.plot(x, y, ".", color=_LINE, markersize=5)
    panel.plot(x[0], y[0], "o", color=_ACCENT, label="first draw")
    _label(panel, *cloud.values)
    panel.legend(frameon=False, fontsize="small")
    return panel
