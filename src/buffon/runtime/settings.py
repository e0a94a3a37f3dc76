"""The keywords that every call shares, and checks for the common kinds of argument."""

import math
import numbers
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, Literal

from buffon.runtime.lanes import usable_cores

Compile = bool | Literal["auto"]


def whole_number(name: str, value: Any, least: int = 1, most: float = 2**62) -> int:
    """`value` as an int. Counts are often written as floats, like `1e6`."""
    valid = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not valid or not least <= float(value) <= most or value != int(value):
        limit = f"from {least:,} to {int(most):,}" if valid and float(value) > most else f"of at least {least:,}"
        raise (ValueError if valid else TypeError)(f"{name} must be a whole number {limit}; got {value!r}.")
    return int(value)


def positive_number(name: str, value: Any, *, or_zero: bool = False) -> float:
    valid = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not valid or not (0 < float(value) < math.inf or (or_zero and value == 0)):
        kind = "a finite number of at least 0" if or_zero else "a positive, finite number"
        raise (ValueError if valid else TypeError)(f"{name} must be {kind}; got {value!r}.")
    return float(value)


def one_of(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


@dataclass(frozen=True)
class Settings:
    args: tuple[Any, ...] = ()
    threads: int = 1
    compile: Compile = "auto"
    vectorized: bool = False
    progress: bool | None = False
    max_seconds: float | None = None
    executor: Executor | None = None

    @property
    def pointwise(self) -> "Settings":
        """For the functions beside the main one, which `vectorized` does not concern."""
        return replace(self, vectorized=False)

    @classmethod
    def checked(
        cls,
        args: Any = (),
        threads: int | None = None,
        compile: Compile = "auto",
        vectorized: bool = False,
        progress: bool | None = False,
        max_seconds: float | None = None,
        executor: Executor | None = None,
    ) -> "Settings":
        if not isinstance(args, tuple | list):
            raise TypeError(f"args must be a tuple; got {type(args).__name__}. For one argument write args=(value,).")
        if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
            raise TypeError(
                f"executor must be a concurrent.futures executor; got {executor!r}. "
                "For example, use `with ProcessPoolExecutor() as pool:` and pass executor=pool."
            )
        one_of("compile", compile, ("auto", True, False))
        one_of("vectorized", vectorized, (False, True))
        one_of("progress", progress, (None, True, False))
        threads = usable_cores() if threads is None else whole_number("threads", threads, most=4096)
        seconds = None if max_seconds is None else positive_number("max_seconds", max_seconds)
        return cls(tuple(args), threads, compile, vectorized, progress, seconds, executor)
