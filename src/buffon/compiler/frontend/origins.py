"""Whose code a callable is, and whether Python may run it while we trace."""

import types
from typing import Any

import numpy as np

from buffon.compiler.tracing import Untraceable

# What these return depends on their arguments alone, with the exceptions that follow.
_PURE = {
    "builtins", "numpy", "scipy", "pandas", "math", "cmath", "operator", "_operator", "itertools",
    "functools", "_functools", "collections", "copy", "statistics", "fractions", "decimal", "types", "typing",
}  # fmt: skip
_IMPURE_MODULES = ("numpy.random", "scipy.stats._qmc", "scipy.stats._sampling", "scipy.io", "pandas.io")
_IMPURE_NAMES = {
    "rvs", "sample", "resample", "random", "print", "input", "open", "eval", "exec", "next", "__next__",
    "send", "delattr", "globals", "locals", "id", "breakpoint", "seterr", "save", "savetxt", "savez",
    "tofile", "write", "read", "readline", "now", "today", "setitem", "delitem", "__setitem__", "__setattr__",
}  # fmt: skip


def origin(function: Any) -> str:
    """The name of the module that a callable comes from."""
    if isinstance(function, types.BuiltinMethodType) and not isinstance(function.__self__, types.ModuleType | None):
        owner = function.__self__
        return str((owner if isinstance(owner, type) else type(owner)).__module__)
    if isinstance(function, types.FunctionType):
        return function.__module__ or "__main__"  # `exec` may leave it none
    return str(getattr(function, "__module__", None) or type(function).__module__)


def package(function: Any) -> str:
    return origin(function).partition(".")[0]


def is_users(function: Any) -> bool:
    return package(function) not in _PURE and package(function) != "buffon"


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    if owner is not None and not isinstance(owner, types.ModuleType):
        return f"{type(owner).__name__}.{name}"
    public = ".".join(part for part in origin(function).split(".") if part[0] != "_" and part != "builtins")
    return f"{public}.{name}" if public and not isinstance(function, np.ufunc) else str(name)


def refuse_effects(function: Any, kwargs: dict[str, Any]) -> None:
    modules = origin(function), type(getattr(function, "__self__", None)).__module__
    impure = getattr(function, "__name__", "") in _IMPURE_NAMES or kwargs.get("inplace")
    random = any(module.startswith(_IMPURE_MODULES) or module in ("random", "_random") for module in modules)
    if (impure or random) and package(function) != "buffon":
        raise Untraceable(f"{name_of(function)} has an effect, or gives a different result each time")
