"""What a call means in a trace: a table entry, a function to enter, or work for Python on known values."""

from __future__ import annotations

import collections
import dataclasses
import functools
import math
import types
from typing import Any

import numpy as np

from buffon.compiler import table
from buffon.compiler.frontend.objects import Objects
from buffon.compiler.frontend.origins import is_users, name_of, package, refuse_effects
from buffon.compiler.frontend.sequences import Sequence
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, Wrapper, fail, is_traced

_CONTAINERS = (list, dict, set, collections.deque)
_HOLDERS = (list, tuple, dict, slice, functools.partial, types.SimpleNamespace)  # they only keep arguments


def _in_math(function: Any, args: Any, kwargs: Any) -> Value:
    """A known argument may be out of range on a path that is never taken, or under a `try`."""
    try:
        return function(*args, **kwargs)
    except (ValueError, OverflowError) as error:
        fail(True, (type(error),))
        return math.nan


class Calls(Objects):
    def enter(self, function: Any, args: Any, kwargs: Any) -> Value:
        """Interpret a Python function."""
        raise NotImplementedError

    def call(self, function: Any, args: Any, kwargs: Any) -> Value:
        if isinstance(function, functools.partial):
            self.meet((function.args, function.keywords))
            return self.call(function.func, (*function.args, *args), function.keywords | kwargs)
        owner = getattr(function, "__self__", None)
        entry = table.lookup(function)
        if entry is None and isinstance(function, types.MethodType):
            if isinstance(owner, tuple) and function.__name__ in ("_replace", "_asdict"):
                return self.adopt(function(*args, **kwargs))
            if is_users(function.__func__) or table.lookup(function.__func__):
                return self.call(function.__func__, (self.meet(owner), *args), kwargs)
        elif entry is None and isinstance(owner, np.ndarray):
            entry, args, function = (
                table.method(function.__name__),
                (owner, *args),
                getattr(type(owner), function.__name__),
            )
        elif entry is None and isinstance(owner, np.ufunc) and function.__name__ != "__call__":
            function, args = getattr(np.ufunc, function.__name__), (owner, *args)
            entry = table.lookup(function)
        elif entry is None and isinstance(owner, _CONTAINERS):
            return self.container_method(owner, function.__name__, args, kwargs)
        elif entry is None and hasattr(function, "cache_info") and is_users(function):
            return self._cached(function, args, kwargs)
        elif entry is None and type(function).__module__.startswith("numba.") and hasattr(function, "py_func"):
            return self.call(function.py_func, args, kwargs)
        elif entry is None and not isinstance(function, types.FunctionType | type):
            method = type(function).__call__
            if table.lookup(method) or is_users(method):
                return self.call(method, (function, *args), kwargs)
        if entry is not None and isinstance(kwargs.get("out"), Traced | np.ndarray):
            return self._into(function, args, **kwargs)
        compiled = entry is not None or (owner is not None and package(function) == "buffon")
        if compiled and (result := self.intercepted(function, args, kwargs)) is not NotImplemented:
            return result
        if entry is not None and entry.always:
            return self.adopt(entry.function(*args, **kwargs))
        if isinstance(function, types.FunctionType) and is_users(function):
            return self.enter(function, args, kwargs)
        if isinstance(function, type) and (function in _HOLDERS or is_users(function)):
            return self._construct(function, args, kwargs)
        if getattr(function, "interpreted", False):
            return function(*args, **kwargs)
        args, kwargs = [self.resolve(arg) for arg in args], {k: self.resolve(v) for k, v in kwargs.items()}
        traced = is_traced((args, kwargs)) or any(isinstance(arg, Sequence) for arg in args)
        if traced and entry is not None:
            return self.adopt(entry.function(*args, **kwargs))
        refuse_effects(function, kwargs)
        if package(function) != "buffon" and (is_users(function) or (traced and not isinstance(owner, np.ufunc))):
            raise Untraceable(f"{name_of(function)} is not compiled")
        return (
            _in_math(function, args, kwargs) if package(function) == "math" else self.adopt(function(*args, **kwargs))
        )

    def _cached(self, function: Any, args: Any, kwargs: Any) -> Value:
        """Python gives the first result again, so a known call may do anything, such as read a file."""
        given = (*args, *kwargs.values())
        if all(isinstance(arg, int | float | str | None) or self.is_untouched(arg) for arg in given):
            return self.meet(function(*args, **kwargs))
        return self.call(function.__wrapped__, args, kwargs)

    def _into(self, function: Any, args: Any, /, *, out: Value, **kwargs: Value) -> Value:
        """A call with `out=`. A ufunc leaves `out` as it is where `where=` is false."""
        where = self.resolve(kwargs.pop("where", True)) if isinstance(function, np.ufunc) else True
        result = self.call(function, args, kwargs)
        self.setitem(out, ..., result if where is True else np.where(where, result, self.resolve(out)))
        return out

    def intercepted(self, function: Any, args: Any, kwargs: Any) -> Value:
        """The result of a call that an argument's type takes over, or `NotImplemented`."""
        for value in (*args, *kwargs.values()):
            interceptor = value.call if isinstance(value, Wrapper) else table.INTERCEPTORS.get(type(value))
            if interceptor:
                resolved = [self.resolve(arg) for arg in args], self.resolve(kwargs)
                traced = is_traced(resolved) or package(function) == "buffon"
                return self.adopt(interceptor(function, *resolved)) if traced else NotImplemented
        return NotImplemented

    def _construct(self, kind: Any, args: Any, kwargs: Any) -> Value:
        if kind in _HOLDERS or issubclass(kind, tuple):
            held = [self.current(arg) if isinstance(arg, list | dict) or kind in (list, tuple) else arg for arg in args]
            return self.adopt(kind(*held, **kwargs))
        if kind.__new__ is not object.__new__ or type(kind).__call__ is not type.__call__:
            raise Untraceable(f"making a {kind.__name__} is not compiled")
        instance, init = self.adopt(object.__new__(kind)), kind.__init__
        generated = dataclasses.is_dataclass(kind) and init.__code__.co_filename.startswith("<string")
        if generated and hasattr(instance, "__post_init__"):
            finish = instance.__post_init__
            instance.__dict__["__post_init__"] = lambda *extra: self.call(finish, extra, {})
        if generated or init is object.__init__:
            init(instance, *args, **kwargs)
        else:
            self.call(init, (instance, *args), kwargs)
        return instance
