"""What a call means in a trace: a table entry, a function to enter, or work for Python on known values."""

from __future__ import annotations

import collections
import dataclasses
import functools
import types
from collections.abc import ValuesView
from typing import Any

import numpy as np

from buffon.compiler import table
from buffon.compiler.frontend.containers import Containers
from buffon.compiler.frontend.sequences import Sequence
from buffon.compiler.frontend.shadow import attributes_of
from buffon.compiler.merging import UNSET
from buffon.compiler.packing import Packed
from buffon.compiler.tracing import Untraceable, certainly
from buffon.compiler.trees import rebuild
from buffon.compiler.values import Traced, Value, Wrapper, is_traced

# Python may run these libraries on known values while we trace: what they return depends on their arguments alone.
_PURE = {
    *(
        "builtins",
        "numpy",
        "scipy",
        "pandas",
        "math",
        "cmath",
        "operator",
        "_operator",
        "itertools",
        "functools",
    ),
    *("_functools", "collections", "copy", "statistics", "fractions", "decimal", "types", "typing"),
}
_IMPURE_MODULES = ("numpy.random", "scipy.stats._qmc", "scipy.stats._sampling", "scipy.io", "pandas.io")
_IMPURE_NAMES = {
    *(
        "rvs",
        "sample",
        "resample",
        "random",
        "print",
        "input",
        "open",
        "eval",
        "exec",
        "next",
        "__next__",
        "send",
    ),
    *(
        "delattr",
        "globals",
        "locals",
        "vars",
        "id",
        "breakpoint",
        "seterr",
        "save",
        "savetxt",
        "savez",
        "tofile",
    ),
    *(
        "write",
        "read",
        "readline",
        "now",
        "today",
        "super",
        "setitem",
        "delitem",
        "__setitem__",
        "__setattr__",
    ),
}
_CONTAINERS = (list, dict, set, collections.deque)
_HOLDERS = (
    list,
    tuple,
    dict,
    slice,
    functools.partial,
    types.SimpleNamespace,
)  # they only keep their arguments


def origin(function: Any) -> str:
    """The name of the module that a callable comes from."""
    if isinstance(function, types.BuiltinMethodType) and not isinstance(
        function.__self__, types.ModuleType | None
    ):
        owner = function.__self__
        return str((owner if isinstance(owner, type) else type(owner)).__module__)
    if isinstance(function, types.FunctionType):
        return function.__module__ or "__main__"  # `exec` may leave it none
    return str(getattr(function, "__module__", None) or type(function).__module__)


def _package(function: Any) -> str:
    return origin(function).partition(".")[0]


def _is_users(function: Any) -> bool:
    return _package(function) not in _PURE and _package(function) != "buffon"


def _name(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    if owner is not None and not isinstance(owner, types.ModuleType):
        return f"{type(owner).__name__}.{name}"
    public = ".".join(part for part in origin(function).split(".") if part[0] != "_" and part != "builtins")
    return f"{public}.{name}" if public and not isinstance(function, np.ufunc) else str(name)


def _descriptor(owner: Any, name: str) -> tuple[Any, Any]:
    """The object that an attribute is asked of, seen through `super`, and what its class holds under that name."""
    if isinstance(owner, super):
        instance = owner.__self__  # type: ignore[attr-defined]
        return instance, getattr(super(owner.__thisclass__, owner.__self_class__), name, None)  # type: ignore[attr-defined]
    return owner, getattr(type(owner), name, None)


class Calls(Containers):
    def enter(self, function: Any, args: Any, kwargs: Any) -> Value:
        """Interpret a Python function."""
        raise NotImplementedError

    def resolve(self, value: Value) -> Value:
        """`value` as code that we do not interpret must see it."""
        if type(value) is list and isinstance(held := self.stand_in(value), Packed):
            return held.rows[: held.known_length()].copy()
        value = self.current(value)
        if isinstance(value, Traced | np.ndarray | float | int):
            return value
        if isinstance(value, ValuesView):
            return self.resolve(list(value))
        if isinstance(value, list | tuple) or type(value) is dict:
            items = list(value.values() if isinstance(value, dict) else value)
            resolved = [item if isinstance(item, float | int) else self.resolve(item) for item in items]
            return value if all(new is old for new, old in zip(resolved, items)) else rebuild(value, resolved)
        if isinstance(value, types.FunctionType | types.MethodType) and _is_users(value):
            return lambda *args, **kwargs: self.resolve(self.call(value, args, kwargs))
        if self.has_written_attributes(value):
            raise Untraceable(
                f"a {type(value).__name__} that the function has changed goes to code that is not compiled"
            )
        return value

    def call(self, function: Any, args: Any, kwargs: Any) -> Value:
        if isinstance(function, functools.partial):
            self.meet((function.args, function.keywords))
            return self.call(function.func, (*function.args, *args), function.keywords | kwargs)
        owner = getattr(function, "__self__", None)
        entry = table.lookup(function)
        if entry is None and isinstance(function, types.MethodType):
            if isinstance(owner, tuple) and function.__name__ in ("_replace", "_asdict"):
                return self.adopt(function(*args, **kwargs))
            if _is_users(function.__func__) or table.lookup(function.__func__):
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
        elif entry is None and hasattr(function, "cache_info") and _is_users(function):
            return self._cached(function, args, kwargs)
        elif (
            entry is None and type(function).__module__.startswith("numba.") and hasattr(function, "py_func")
        ):
            return self.call(function.py_func, args, kwargs)
        elif entry is None and not isinstance(function, types.FunctionType | type):
            if table.lookup(type(function).__call__) or _is_users(type(function).__call__):
                return self.call(type(function).__call__, (function, *args), kwargs)
        if entry is not None and isinstance(kwargs.get("out"), Traced | np.ndarray):
            return self._into(function, args, **kwargs)
        compiled = entry is not None or (owner is not None and _package(function) == "buffon")
        if compiled and (result := self.intercepted(function, args, kwargs)) is not NotImplemented:
            return result
        if entry is not None and entry.always:
            return self.adopt(entry.function(*args, **kwargs))
        if isinstance(function, types.FunctionType) and _is_users(function):
            return self.enter(function, args, kwargs)
        if isinstance(function, type) and (function in _HOLDERS or _is_users(function)):
            return self._construct(function, args, kwargs)
        if getattr(function, "interpreted", False):
            return function(*args, **kwargs)
        args, kwargs = [self.resolve(arg) for arg in args], {k: self.resolve(v) for k, v in kwargs.items()}
        traced = is_traced((args, kwargs)) or any(isinstance(arg, Sequence) for arg in args)
        if traced and entry is not None:
            return self.adopt(entry.function(*args, **kwargs))
        self._allow(function, owner, kwargs, traced)
        return self.adopt(function(*args, **kwargs))

    def _cached(self, function: Any, args: Any, kwargs: Any) -> Value:
        """Python gives a cached function's first result again, so a known call may do anything, such as read a file."""
        given = (*args, *kwargs.values())
        if all(isinstance(arg, int | float | str | None) or self._is_untouched(arg) for arg in given):
            return self.meet(function(*args, **kwargs))
        return self.call(function.__wrapped__, args, kwargs)

    def _is_untouched(self, value: Value) -> bool:
        ours = is_traced(value) or getattr(value, "interpreted", False)
        return not ours and self.is_outside(value) and not self.has_written_attributes(value)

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
                traced = is_traced(resolved) or _package(function) == "buffon"
                return self.adopt(interceptor(function, *resolved)) if traced else NotImplemented
        return NotImplemented

    def unlabelled(self, value: Value) -> Value:
        """`value` as an array that it is written into sees it."""
        special = isinstance(value, Wrapper) or type(value) in table.INTERCEPTORS
        return self.call(np.asarray, (value,), {}) if special else value

    def _allow(self, function: Any, owner: Any, kwargs: Any, traced: bool) -> None:
        """Refuse to run natively what may have an effect, or cannot take traced values."""
        if _package(function) == "buffon":
            return
        impure = getattr(function, "__name__", "") in _IMPURE_NAMES or kwargs.get("inplace")
        sources = origin(function), type(owner).__module__
        if impure or any(
            source.startswith(_IMPURE_MODULES) or source in ("random", "_random") for source in sources
        ):
            raise Untraceable(f"{_name(function)} has an effect, or gives a different result each time")
        if (
            _is_users(function)
            or hasattr(function, "cache_info")
            or (traced and not isinstance(owner, np.ufunc))
        ):
            raise Untraceable(f"{_name(function)} is not compiled")

    def _construct(self, kind: Any, args: Any, kwargs: Any) -> Value:
        if kind in _HOLDERS or issubclass(kind, tuple):
            held = [
                self.current(arg) if isinstance(arg, list | dict) or kind in (list, tuple) else arg
                for arg in args
            ]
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

    def getattr(self, owner: Any, name: str) -> Value:
        if isinstance(owner, Traced | Wrapper):
            return getattr(owner, name)
        if isinstance(owner, np.ndarray):  # its attributes are views, or methods that `call` redirects
            return owner.reshape(-1, copy=False) if name == "flat" else getattr(owner, name)
        written = self.written(attributes_of(owner), name)
        if written is not UNSET:
            return written
        instance, descriptor = _descriptor(owner, name)
        if isinstance(descriptor, property) and _is_users(descriptor.fget):
            return self.call(descriptor.fget, (instance,), {})
        cached = isinstance(descriptor, functools.cached_property) and name not in vars(instance)
        if cached and not self._is_untouched(instance):
            value = self.call(descriptor.func, (instance,), {})
            if not self.is_outside(instance) or is_traced(self.resolve(value)):
                self.setattr(instance, name, value)
            return value
        value = certainly(getattr, owner, name)
        return self.meet(value) if self.is_outside(instance) else self.adopt(value)

    def setattr(self, owner: Any, name: str, value: Value) -> None:
        kind: Any = type(owner)
        descriptor = getattr(kind, name, None)
        if isinstance(descriptor, property) and _is_users(descriptor.fset):
            self.call(descriptor.fset, (owner, value), {})
        elif isinstance(owner, types.SimpleNamespace) or (
            _is_users(kind) and kind.__setattr__ is object.__setattr__
        ):
            self.write(attributes_of(owner), name, value, owner)
        else:
            raise Untraceable(f"assigning to .{name} of a {type(owner).__name__} is not compiled")

    def getitem(self, container: Any, key: Any) -> Value:
        key = self.resolve(key)
        if isinstance(container, list | tuple | range | dict) and not _is_users(type(container).__getitem__):
            return self.item_of(container, key)
        method = getattr(type(container), "__getitem__", len)
        if _is_users(method) or (
            isinstance(key, tuple | Traced) and method is not len and table.lookup(method)
        ):
            return self.call(container.__getitem__, (key,), {})
        current = self.current(container)
        if isinstance(current, Traced | Wrapper) or is_traced(key):
            # A view of a known array must stay tied to it, in case either is written.
            tied = isinstance(current, np.ndarray) and current.ndim > 1 and not self.is_outside(current)
            getitem = table.ENTRIES["operator:getitem"].function
            return self.adopt(getitem(self.shadow_of(current) if tied else current, key))
        item = current[key]
        library = not isinstance(current, np.ndarray)
        return self.meet(item) if library and self.is_outside(current) else self.adopt(item)

    def setitem(self, container: Any, key: Any, value: Value) -> None:
        if isinstance(container, Traced | np.ndarray):
            setitem = table.ENTRIES["operator:setitem"].function
            setitem(container, self.resolve(key), self.unlabelled(self.resolve(value)))
        elif isinstance(container, list | dict):
            self.set_item_of(container, self.resolve(key), value)
        elif _is_users(getattr(type(container), "__setitem__", len)):
            self.call(container.__setitem__, (key, value), {})
        else:
            raise Untraceable(f"writing into a {type(container).__name__} is not compiled")
