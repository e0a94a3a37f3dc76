"""The region of an integral, and the map onto it from the unit cube."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import Array, Shape
from buffon.compiler.values import Value, elementwise
from buffon.runtime.points import as_array, brief, refuse_lows_and_highs


@dataclass(frozen=True, eq=False)
class Box:
    low: Array  # shaped like a point
    high: Array
    sign: int  # -1 if an odd number of the user's pairs were reversed; 0 if one was empty

    @classmethod
    def checked(cls, bounds: Any) -> "Box":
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
            raise ValueError(
                f"bounds must not hold NaN; got {brief(bounds)}. Use -np.inf or np.inf for no limit."
            )
        first, second = ends[..., 0], ends[..., 1]
        sign = np.prod((second > first).astype(int) - (second < first))
        box = cls(np.minimum(first, second), np.maximum(first, second), int(sign))
        with np.errstate(over="ignore"):
            if sign and not 0 < abs(box.factor) < np.inf:
                raise ValueError(
                    f"bounds={brief(bounds)} has a volume beyond the range of floats. "
                    "Rescale the coordinates, and use np.inf for no limit."
                )
        return box

    @property
    def shape(self) -> Shape:
        return self.low.shape

    @property
    def _finite(self) -> Array:
        finite: Array = np.isfinite(self.low) & np.isfinite(self.high)
        return finite

    @property
    def _widths(self) -> Array:
        with np.errstate(invalid="ignore"):
            return np.where(self._finite, self.high - self.low, 1.0)[()]

    @property
    def factor(self) -> float:
        """The signed volume of the finite sides. `point` leaves it out of its weight."""
        return self.sign * float(np.prod(self._widths))

    def point(self, unit: Value) -> tuple[Value, Value]:
        """The point for one strictly inside the unit cube, and its weight; None if all weights are 1.

        An infinite side is reached through `u / (1 - u)`, whose tail is heavy enough for any integrand like 1 / x².
        """
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        anchor = np.where(has_low, self.low, np.where(has_high, self.high, 0.0))[()]
        if self._finite.all():
            is_unit = not anchor.any() and (self._widths == 1).all()
            return unit if is_unit else elementwise("fma", unit, self._widths, anchor), None
        up, down = np.where(has_high, 0.0, 1 / (1 - unit)), np.where(has_low, 0.0, 1 / unit)
        stretch = unit * up - (1 - unit) * down
        point = anchor + np.where(self._finite, unit * self._widths, stretch)
        return point[()], np.prod(np.where(self._finite, 1.0, up * up + down * down))
