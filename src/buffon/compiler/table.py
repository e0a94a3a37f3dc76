"""The table from NumPy's, SciPy's and Python's functions to traceable versions of them.

Entries are made by name and bound once the user's program has imported the module, so we import nothing for them.
"""

import importlib
import operator
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Entry:
    function: Callable[..., Any]
    always: bool = False  # used even when no argument is traced, because it writes or calls back


ENTRIES: dict[str, Entry] = {}  # by "module:name"
INTERCEPTORS: dict[type, Callable[..., Any]] = {}  # by the type of an argument

_unbound: dict[str, list[str]] = {}
_deferred: dict[str, str] = {}
_by_identity: dict[int, tuple[Any, Entry]] = {}
_lock = threading.RLock()


def implements(module: str, names: str, *, always: bool = False) -> Callable[[F], F]:
    """Register a traceable version of each of the space-separated `names` in `module`."""

    def register(function: F) -> F:
        for name in names.split():
            ENTRIES[f"{module}:{name}"] = Entry(function, always)
            _unbound.setdefault(module, []).append(name)
        return function

    return register


def intercepts(*kinds: type) -> Callable[[F], F]:
    """Register `interceptor(function, args, kwargs)` for calls that mix these types with traced values.

    It may return `NotImplemented`, to leave the call to the function's own entry.
    """

    def register(interceptor: F) -> F:
        INTERCEPTORS.update(dict.fromkeys(kinds, interceptor))
        return interceptor

    return register


def is_one_of(function: Any, names: str) -> bool:
    """Whether `function` is among `names`, which are written as "module:name other"."""
    module, _, listed = names.partition(":")
    return module in sys.modules and any(
        function is operator.attrgetter(name)(sys.modules[module]) for name in listed.split()
    )


def defer(module: str, ours: str) -> None:
    """Import our module `ours`, which has the entries for `module`, once a program uses that."""
    _deferred[ours] = module


def lookup(function: Any) -> Entry | None:
    if id(function) not in _by_identity:
        with _lock:
            for ours in [ours for ours, module in _deferred.items() if module in sys.modules]:
                importlib.import_module(ours)
                del _deferred[ours]
            for module in [module for module in _unbound if module in sys.modules]:
                for name in _unbound.pop(module):
                    theirs = operator.attrgetter(name)(sys.modules[module])
                    _by_identity[id(theirs)] = theirs, ENTRIES[f"{module}:{name}"]
    return _by_identity.get(id(function), (None, None))[1]


def method(name: str) -> Entry | None:
    """The entry for a method or attribute of arrays. Its function takes the array first."""
    return ENTRIES.get(f"numpy:ndarray.{name}")
