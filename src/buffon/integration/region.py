"""The region of an integral, and the map onto it from the unit cube."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import Array, Shape
from buffon.compiler.values import Value, elementwise
from buffon.runtime.points import as_array, brief, refuse_lows_and_highs

_LOG_SCALE = 6.0  # of the search along an infinite axis: a tenth of its distances lie beyond 10^±6


@dataclass(frozen=True, eq=False)
class Box:
    low: Array  # shaped like a point
    high: Array
    sign: int  # -1 if an odd number of the user's pairs were reversed; 0 if one was empty

    @classmethod
    def checked(cls, bounds: Any, *, log: bool = False) -> "Box":
        refuse_lows_and_highs(bounds)
        try:
            ends = as_array(bounds, "bounds").astype(float)
        except TypeError:
            ends = np.zeros(0)
        if ends.ndim not in (1, 2) or ends.shape[-1] != 2 or not ends.size:
            raise ValueError(
                f"bounds must be (low, high) or a list of such pairs, with np.inf for no limit; got {brief(bounds)}."
            )
        if np.isnan(ends).any():
            raise ValueError(f"bounds must not hold NaN; got {brief(bounds)}. Use -np.inf or np.inf for no limit.")
        first, second = ends[..., 0], ends[..., 1]
        sign = np.prod((second > first).astype(int) - (second < first))
        box = cls(np.minimum(first, second), np.maximum(first, second), int(sign))
        if log and sign < 0:
            raise ValueError(
                f"with log=True the integral must be positive, but bounds={brief(bounds)} is reversed. Put low first."
            )
        with np.errstate(over="ignore"):
            if sign and not (box.log_volume < np.inf if log else 0 < abs(box.factor) < np.inf):
                raise ValueError(
                    f"bounds={brief(bounds)} has a volume beyond the range of floats. "
                    "Rescale the coordinates, and use np.inf for no limit."
                )
        return box

    @property
    def shape(self) -> Shape:
        return self.low.shape

    @functools.cached_property
    def _finite(self) -> Array:
        finite: Array = np.isfinite(self.low) & np.isfinite(self.high)
        return finite

    @functools.cached_property
    def _widths(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.where(self._finite, self.high - self.low, 1.0)[()]

    @functools.cached_property
    def _anchor(self) -> Array:
        return np.where(np.isfinite(self.low), self.low, np.where(np.isfinite(self.high), self.high, 0.0))[()]

    @functools.cached_property
    def is_finite(self) -> bool:
        return bool(self._finite.all())

    @functools.cached_property
    def _is_unit(self) -> bool:
        return bool(not self._anchor.any() and (self._widths == 1).all())

    @functools.cached_property
    def factor(self) -> float:
        """The signed volume of the finite sides. `point` leaves it out of its slopes."""
        return self.sign * float(np.prod(self._widths))

    @property
    def log_volume(self) -> float:
        return float(np.log(self._widths).sum()) if self.sign else -np.inf

    def margins(self) -> tuple[Array, Array]:
        """The coordinates nearest to 0 and to 1 whose points are finite and differ from the bounds."""
        ends = np.stack([self.low, self.high])
        gaps = np.where(np.isfinite(ends), np.spacing(np.abs(np.nan_to_num(ends)) / 2) * 2, 2.0**-53)
        low, high = np.clip(gaps / self._widths, 1e-300, 1e-3).reshape(2, -1)
        return low, 1 - np.maximum(high, 2.0**-53)

    def distances(self, point: Value) -> tuple[Value, Value]:
        """For each coordinate: how far out it is if its side is infinite, and how near a bound, in widths."""
        outward = np.where(self._finite, 0.0, np.abs(point - self._anchor))
        return outward, np.minimum(point - self.low, self.high - point) / self._widths

    def search_edges(self, bins: int) -> Array | None:
        """For each axis, edges that spread points over all scales if it is infinite. None if none is."""
        infinite = ~self._finite.ravel()
        if not infinite.any():
            return None
        whole_line = (np.isinf(self.low) & np.isinf(self.high)).ravel()
        count = int(infinite.sum())
        half, whole = (_over_all_scales(bins, max(count, 2), both) for both in (False, True))
        return np.where(whole_line[:, None], whole, np.where(infinite[:, None], half, np.linspace(0, 1, bins + 1)))

    def point(self, unit: Value) -> tuple[Value, Value]:
        """The point for one strictly inside the unit cube, and each coordinate's slope; None if all are 1.

        An infinite side is reached through `u / (1 - u)`, whose tail is heavy enough for any integrand like 1
        / x².
        """
        if self.is_finite:
            return unit if self._is_unit else elementwise("fma", unit, self._widths, self._anchor), None
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        up, down = np.where(has_high, 0.0, 1 / (1 - unit)), np.where(has_low, 0.0, 1 / unit)
        stretch = unit * up - (1 - unit) * down
        point = self._anchor + np.where(self._finite, unit * self._widths, stretch)
        return point[()], np.where(self._finite, 1.0, up * up + down * down)


@functools.lru_cache(maxsize=8)
def _over_all_scales(bins: int, rarity: int, whole_line: bool) -> Array:
    """Even edges, but for one part in `rarity` at distances whose logs have a Laplace distribution."""
    levels = (np.arange(16 * bins) + 0.5) / (16 * bins)
    logs = -_LOG_SCALE * np.sign(levels - 0.5) * np.log1p(-np.abs(2 * levels - 1))
    distances = np.exp(np.clip(logs, -30, 30))
    wide = distances / (1 + distances)
    if whole_line:
        wide = np.concatenate([0.5 - wide[::-1] / 2, 0.5 + wide / 2])
    grid = np.sort(np.concatenate([wide, np.linspace(0, 1, bins + 1)]))
    below = np.interp(grid, wide, np.linspace(0, 1, len(wide))) / rarity + grid * (1 - 1 / rarity)
    return np.interp(np.linspace(0, 1, bins + 1), below, grid)
