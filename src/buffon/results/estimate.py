"""A number or an array, with its standard error."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from buffon.compiler.graph import Array
from buffon.diagnostics.columns import entry_name
from buffon.diagnostics.ranks import normal_quantile
from buffon.results import plots
from buffon.results.result import Body, Result
from buffon.results.text import elided, shown_rows, to_precision, with_error
from buffon.runtime.settings import one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Running = tuple[Array, Array, Array]  # counts, and the values and standard errors after each


def _plain(value: ArrayLike) -> Any:
    array = np.array(value, complex if np.iscomplexobj(value) else float)
    return array if array.ndim else array.item()


class Estimate(Result):
    """`.value` and its standard error `.stderr`: numbers, or arrays for an array-valued function.

    The error of a complex value is real, and counts both parts. `.covariance` is None unless it was asked
    for.

    >>> f"{Estimate(3.14159, 0.0123)}"
    '3.142 ± 0.012'
    """

    def __init__(
        self,
        value: ArrayLike,
        stderr: ArrayLike,
        *,
        n_evals: int = 0,
        reason: str | None = None,
        warnings: Sequence[str] = (),
        method: str = "",
        notes: Sequence[str] = (),
        dof: ArrayLike = math.inf,
        running: Running | None = None,
        covariance: ArrayLike | None = None,
    ) -> None:
        self.value, self.stderr, self.dof = _plain(value), _plain(stderr), _plain(dof)
        self.covariance = None if covariance is None else _plain(covariance)
        self._running = running
        super().__init__(n_evals, reason, warnings, method, notes)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The ends of a confidence interval: Student's t where the error itself rests on few values."""
        if not isinstance(level, numbers.Real) or not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
        if np.isinf(self.dof).all():
            reach = -normal_quantile((1 - level) / 2)
        else:
            from scipy.special import stdtrit

            reach = -stdtrit(self.dof, (1 - level) / 2)
        reach = reach * (1 + 1j if np.iscomplexobj(self.value) else 1)
        return _plain(self.value - reach * self.stderr), _plain(self.value + reach * self.stderr)

    def plot(self, kind: str | None = None, *, ax: Axes | None = None) -> Any:
        """Draw the `"running"` estimate with its 95% band, and return the axes."""
        one_of("kind", kind, (None, "running"))
        if self._running is None:
            raise ValueError("This estimate has no history to plot. Use .interval(), or plot the run it came from.")
        counts, values, errors = (np.reshape(part, (len(part), -1)) for part in self._running)
        shape = np.shape(self.value)
        chosen = range(min(values.shape[1], plots.MOST_PANELS))
        curves = {entry_name("estimate", shape, k): (counts[:, 0], values[:, k], errors[:, k]) for k in chosen}
        return plots.running(curves, values.shape[1], "points", ax)

    def __float__(self) -> float:
        if np.ndim(self.value):
            raise TypeError(f"This estimate is an array of shape {self.value.shape}, not a number. Use .value.")
        return float(self.value)

    def __complex__(self) -> complex:
        return complex(self.value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype)

    def __format__(self, spec: str) -> str:
        """`value ± error`. With no `spec`, the digits follow the error."""

        def entry(index: Any) -> str:
            value, error = np.ravel(self.value)[index], np.ravel(self.stderr)[index]
            return f"{value:{spec}} ± {error:{spec}}" if spec else with_error(value.item(), float(error))

        indices = np.arange(np.size(self.value)).reshape(np.shape(self.value))
        return np.array2string(indices, separator=", ", threshold=20, formatter={"int": entry})

    def _title(self) -> str:
        return f"Estimate of shape {self.value.shape}" if np.ndim(self.value) else f"{self}"

    def _body(self) -> Body:
        if not np.ndim(self.value):
            return Body([])
        cells = [["", "value", "stderr"]]
        for k in shown_rows(self.value.size):
            value, error = self.value.flat[k].item(), float(self.stderr.flat[k])
            name = entry_name("", self.value.shape, k)
            cells.append([name, to_precision(value, error), to_precision(error, error)])
        return Body(elided(cells, self.value.size))
