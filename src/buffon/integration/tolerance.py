"""When an estimate is good enough."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.runtime.settings import positive_number, whole_number

DEFAULT_RTOL = 1e-3
_MAX_EVALS = {True: 10**9, False: 10**7}  # by default, compiled and not


@dataclass(frozen=True)
class Goal:
    """Either `n` calls, or a tolerance with a limit on the calls."""

    n: int | None
    rtol: float
    atol: float
    max_evals: int | None
    allows_zero: bool
    is_complex: bool = False  # whether the last axis of a value holds a real and an imaginary part

    @classmethod
    def checked(cls, n: Any, rtol: Any, atol: Any, max_evals: Any) -> "Goal":
        if n is not None and (rtol is not None or atol is not None):
            raise ValueError(
                f"give n or a tolerance, not both; got n={n!r}. To cap a run to a tolerance use max_evals."
            )
        relative = (
            (DEFAULT_RTOL if atol is None else 0.0) if rtol is None else positive_number("rtol", rtol, or_zero=True)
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

    def for_logs(self) -> "Goal":
        """An absolute error in the log of an integral is a relative one in the integral."""
        return replace(self, rtol=max(self.rtol, self.atol), atol=0.0, allows_zero=False)

    def limit(self, compiled: bool) -> int:
        """The most calls that may be made."""
        return self.n or self.max_evals or _MAX_EVALS[compiled]

    def shortfall(self, value: Array, stderr: Array, spread: Array) -> float:
        """How many times too large the worst error is. `spread` is the typical deviation of single values.

        No relative tolerance can be met for a mean of zero. By default, one that cannot be told from zero is
        measured against the spread instead.
        """
        if self.is_complex:
            value, stderr, spread = (np.hypot.reduce(part, axis=-1) for part in (value, stderr, spread))
        size = np.where(self.allows_zero & (np.abs(value) < 4 * stderr), spread, np.abs(value))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            ratios = np.where(stderr > 0, stderr / np.maximum(self.atol, self.rtol * size), 0)
        return float(np.max(ratios, initial=0))
