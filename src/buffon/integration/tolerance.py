"""When an estimate is good enough."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.runtime.settings import positive_number, whole_number

DEFAULT_RTOL = 1e-3


@dataclass(frozen=True)
class Goal:
    """Either `n` calls, or a tolerance with a limit on the calls."""

    n: int | None
    rtol: float
    atol: float
    max_evals: int | None
    is_default: bool

    @classmethod
    def checked(cls, n: Any, rtol: Any, atol: Any, max_evals: Any) -> "Goal":
        if n is not None and (rtol is not None or atol is not None):
            raise ValueError(
                f"give n or a tolerance, not both; got n={n!r}. To cap a run to a tolerance use max_evals."
            )
        relative = (
            (DEFAULT_RTOL if atol is None else 0.0)
            if rtol is None
            else positive_number("rtol", rtol, or_zero=True)
        )
        absolute = 0.0 if atol is None else positive_number("atol", atol, or_zero=True)
        if not relative and not absolute:
            raise ValueError("rtol and atol are both 0, which no run can reach. Make one of them positive.")
        return cls(
            None if n is None else whole_number("n", n, least=2),
            relative,
            absolute,
            None if max_evals is None else whole_number("max_evals", max_evals, least=2),
            rtol is None and atol is None,
        )

    def allowed(self, value: Array, stderr: Array, spread: Array) -> Array:
        """The largest standard error that will do. `spread` is the standard deviation of single values.

        No relative tolerance can be met for a mean of zero. By default, one that cannot be told from zero is
        measured against the spread instead.
        """
        size = np.where(self.is_default & (np.abs(value) < 4 * stderr), spread, np.abs(value))
        allowed: Array = np.maximum(self.atol, self.rtol * size)
        return allowed
