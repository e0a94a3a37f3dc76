"""Tells the user why a function is not compiled, and what would make it faster."""

import ast
import inspect
import linecache
import re
import sysconfig
import warnings

from buffon.runtime.python_route import PythonRoute

SLOW_SECONDS = 3.0  # in one function, before the user hears of it

# The first pattern that a cause matches gives the rewrite.
_REWRITES = {
    "hidden state|lasts between calls": "keep no state between calls",
    "rvs has an effect": "call a method of an `rng` argument, such as rng.gamma, in place of rvs",
    "(?i:random|generator).* has an effect": "draw only from an `rng` argument, as in buffon.simulate",
    "has an effect": "take that call out",
    r"as a size|numpy\.(zeros|ones|empty|arange|eye) is": "keep shapes fixed, and mask with np.where",
    "source text": "give it source text that matches its code",
    "unrolls|more than [0-9,]+ steps": "write its loops as array operations",
    "": "write that step with NumPy, math, scipy.special or scipy.stats",
}

_told: set[str] = set()


class PerformanceWarning(UserWarning):
    """A slow run calls a function in Python because it could not be compiled. The result is not in doubt."""


def users_stack_level() -> int:
    """The `stacklevel` that puts a warning from the caller at the line from which the user called us."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "buffon":
        frame, level = frame.f_back, level + 1
    return level


def explain(error: BaseException, cause: str, route: PythonRoute) -> str:
    """Why a trace failed: the line, the cause and the remedies."""
    trail: list[tuple[str, ast.expr | ast.stmt]] = getattr(error, "trail", [])
    if not trail:
        return f"{getattr(error, 'location', None) or route.location}: {cause}. {remedies(cause, route)}"
    # The user cannot edit an installed package, so the line to show is the one that called into it.
    filename, node = next((step for step in trail if not _is_installed(step[0])), trail[0])
    callee = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    call = f"the call of {callee} cannot be followed: " if callee.rpartition(".")[2] not in cause else ""
    line = linecache.getline(filename, node.lineno).strip()
    return f"{filename}, line {node.lineno}: {call}{cause}, in `{line}`. {remedies(cause, route)}"


def remedies(cause: str, route: PythonRoute) -> str:
    rewrite = next(text for pattern, text in _REWRITES.items() if re.search(pattern, cause))
    options = {
        "vectorized=True if it can take a batch of points": route.settings.vectorized or route.draws,
        "executor= to spread calls over processes": route.settings.executor is not None,
    }
    unused = ", or ".join(text for text, moot in options.items() if not moot)
    return f"To compile it, {rewrite}" + (f"; to speed it up as it is, pass {unused}" if unused else "")


def warn_of_slowness(name: str, reason: str) -> None:
    if reason not in _told:
        _told.add(reason)
        message = f"{name} runs in Python, as it could not be compiled. {reason}. compile=False silences this."
        warnings.warn(message, PerformanceWarning, stacklevel=users_stack_level())


def _is_installed(filename: str) -> bool:
    return bool(re.search(r"(site|dist)-packages", filename)) or filename.startswith(sysconfig.get_path("stdlib"))
