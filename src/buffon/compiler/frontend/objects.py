"""Attributes and items of objects, and how code that is not interpreted sees them."""

from __future__ import annotations

import functools
import types
from collections.abc import Iterator, ValuesView
from typing import Any

import numpy as np

from buffon.compiler import table
from buffon.compiler.frontend.containers import Containers
from buffon.compiler.frontend.origins import is_users, refuse_effects
from buffon.compiler.frontend.shadow import attributes_of
from buffon.compiler.merging import UNSET
from buffon.compiler.packing import Packed
from buffon.compiler.tracing import Untraceable, certainly
from buffon.compiler.trees import rebuild
from buffon.compiler.values import Traced, Value, Wrapper, is_traced


def _descriptor(owner: Any, name: str) -> tuple[Any, Any]:
    """The object that is asked for an attribute, seen through `super`, and its class's of that name."""
    if issubclass(type(owner), super):
        return owner.__self__, getattr(super(owner.__thisclass__, owner.__self_class__), name, None)
    return owner, getattr(type(owner), name, None)


class Objects(Containers):
    def resolve(self, value: Value) -> Value:
        """`value` as code that we do not interpret must see it."""
        if type(value) is list and isinstance(held := self.stand_in(value), Packed):
            return held.rows[: held.known_length()].copy()  # NumPy treats them alike
        value = self.current(value)
        if isinstance(value, Traced | np.ndarray | float | int):
            return value
        if isinstance(value, ValuesView):
            return self.resolve(list(value))
        if isinstance(value, list | tuple) or type(value) is dict:
            items = list(value.values() if isinstance(value, dict) else value)
            resolved = [item if isinstance(item, float | int) else self.resolve(item) for item in items]
            return value if all(new is old for new, old in zip(resolved, items)) else rebuild(value, resolved)
        entered = isinstance(value, types.FunctionType | types.MethodType) and is_users(value)
        if entered or isinstance(value, functools.partial | np.vectorize):
            return lambda *args, **kwargs: self.resolve(self.call(value, args, kwargs))
        if callable(value):
            refuse_effects(value, {})
        if isinstance(value, Iterator) and self.is_outside(value):
            raise Untraceable("it takes items from an iterator that lasts between calls")
        if self.has_written_attributes(value):
            raise Untraceable(
                f"a {type(value).__name__} that the function has changed goes to code that is not compiled"
            )
        return value

    def unlabelled(self, value: Value) -> Value:
        """`value` as an array that it is written into sees it."""
        special = isinstance(value, Wrapper) or type(value) in table.INTERCEPTORS
        return self.call(np.asarray, (value,), {}) if special else value

    def is_untouched(self, value: Value) -> bool:
        ours = is_traced(value) or getattr(value, "interpreted", False)
        return not ours and self.is_outside(value) and not self.has_written_attributes(value)

    def getattr(self, owner: Any, name: str) -> Value:
        if isinstance(owner, Traced | Wrapper):
            return getattr(owner, name)
        if isinstance(owner, np.ndarray):  # its attributes are views, or methods that `call` redirects
            return owner.reshape(-1, copy=False) if name == "flat" else getattr(owner, name)
        written = self.written(attributes_of(owner), name)
        if written is not UNSET:
            return written
        instance, descriptor = _descriptor(owner, name)
        if isinstance(descriptor, property) and is_users(descriptor.fget):
            return self.call(descriptor.fget, (instance,), {})
        cached = isinstance(descriptor, functools.cached_property) and name not in vars(instance)
        if cached and not self.is_untouched(instance):
            value = self.call(descriptor.func, (instance,), {})
            if not self.is_outside(instance) or is_traced(self.resolve(value)):
                self.setattr(instance, name, value)
            return value
        value = certainly(getattr, owner, name)
        return self.meet(value) if self.is_outside(instance) else self.adopt(value)

    def setattr(self, owner: Any, name: str, value: Value) -> None:
        kind: Any = type(owner)
        descriptor = getattr(kind, name, None)
        if isinstance(descriptor, property) and is_users(descriptor.fset):
            self.call(descriptor.fset, (owner, value), {})
        elif isinstance(owner, types.SimpleNamespace) or (is_users(kind) and kind.__setattr__ is object.__setattr__):
            self.write(attributes_of(owner), name, value, owner)
        else:
            raise Untraceable(f"assigning to .{name} of a {type(owner).__name__} is not compiled")

    def getitem(self, container: Any, key: Any) -> Value:
        key = self.resolve(key)
        if isinstance(container, list | tuple | range | dict) and not is_users(type(container).__getitem__):
            return self.item_of(container, key)
        method = getattr(type(container), "__getitem__", len)
        if is_users(method) or (isinstance(key, tuple | Traced) and method is not len and table.lookup(method)):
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
            key, value = self.resolve(key), self.unlabelled(self.resolve(value))
            known = container.shape and not is_traced((key, value))
            view = self.writable(container, key) if known and isinstance(container, np.ndarray) else None
            if view is not None and view.contents.op == "const":
                self.write_known(view, key, value)
            else:
                table.ENTRIES["operator:setitem"].function(container, key, value)
        elif isinstance(container, list | dict):
            self.set_item_of(container, self.resolve(key), value)
        elif is_users(getattr(type(container), "__setitem__", len)):
            self.call(container.__setitem__, (key, value), {})
        else:
            raise Untraceable(f"writing into a {type(container).__name__} is not compiled")
