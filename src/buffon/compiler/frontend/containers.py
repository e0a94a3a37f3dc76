"""Items of lists and dicts, and their methods: on the container itself, or on what stands in for it."""

from typing import Any

from buffon.compiler.frontend.sequences import pick
from buffon.compiler.frontend.shadow import Shadow
from buffon.compiler.merging import UNSET
from buffon.compiler.packing import Packed, packed
from buffon.compiler.tracing import Cell, Untraceable, certainly
from buffon.compiler.values import Traced, Value, is_traced

_CHANGES_CONTAINER = {
    "append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "update", "setdefault",
    "popitem", "add", "discard", "appendleft", "popleft", "extendleft", "rotate", "move_to_end", "subtract",
    "difference_update", "intersection_update", "symmetric_difference_update",
}  # fmt: skip


class Containers(Shadow):
    returns_from_loop = False

    def __init__(self) -> None:
        super().__init__()
        self._iterators: dict[int, tuple[Any, set[Cell]]] = {}  # with the variables each was read from

    def as_iterator(self, items: Value) -> Value:
        """Note that `items` stand for an iterator, which a second pass would find empty."""
        self._iterators[id(items)] = items, set()
        return items

    def read_from(self, variable: Cell, value: Value) -> None:
        if id(value) in self._iterators:
            variables = self._iterators[id(value)][1]
            if variable in variables:
                raise Untraceable("an iterator is used a second time")
            variables.add(variable)

    def length(self, value: Value) -> Value:
        held = self.stand_in(value) if isinstance(value, list) else None
        if isinstance(held, Packed):
            return held.length
        if isinstance(value, Traced) or (isinstance(value, list) and held is None):
            return certainly(len, value)
        return len(self.current(value))

    def item_of(self, container: Any, key: Value) -> Value:
        """`container[key]` for a list, a tuple, a range or a dict."""
        held = self.stand_in(container) if isinstance(container, list) else None
        if isinstance(held, Packed):
            return self.one_of([], held.part(key)) if isinstance(key, slice) else held.item(key)
        if isinstance(key, Traced) and not isinstance(container, dict):
            return pick(self.current(container), key)
        if isinstance(container, dict) and key not in container and hasattr(container, "__missing__"):
            self.touch(container)
        if isinstance(key, slice) or not self.is_shadowed(container):
            return self.adopt(certainly(self.current(container).__getitem__, key))
        written = self.written(container, _place(container, key))
        return self.meet(certainly(container.__getitem__, key)) if written is UNSET else written

    def set_item_of(self, container: Any, key: Value, value: Value) -> None:
        if self.is_shadowed(container):
            self.write(container, _place(container, key), value)
            return
        held = self.stand_in(container) if isinstance(container, list) else None
        if isinstance(container, list) and isinstance(key, Traced) and held is None:
            held = packed(container)
        if isinstance(held, Packed) and not isinstance(key, slice) and held.fits(value):
            self.hold(container, held.with_item(key, value))
        else:
            self.touch(container)
            container[key] = self.current(value) if isinstance(key, slice) else value

    def container_method(self, container: Any, name: str, args: Any, kwargs: Any) -> Value:
        held = self.stand_in(container) if isinstance(container, list) else None
        if name == "append" and isinstance(held, Packed) and held.fits(*args):
            return self.hold(container, held.appended(*args))
        if name not in ("append", "insert", "setdefault", "get"):
            args = [self.current(arg) if isinstance(arg, list | dict) else arg for arg in args]
        if name == "update" and isinstance(container, dict) and self.is_shadowed(container):
            for key, value in dict(*args, **kwargs).items():
                self.write(container, key, value)
            return None
        if name == "sort":
            return self.set_item_of(container, slice(None), self.call(sorted, (container,), kwargs))
        if name in _CHANGES_CONTAINER or name.startswith("__"):
            self.touch(container)
        else:
            container = self.current(container)
        return self.adopt(getattr(container, name)(*args, **kwargs))

    def call(self, function: Any, args: Any, kwargs: Any) -> Value:
        raise NotImplementedError


def _place(container: Any, key: Value) -> Any:
    if isinstance(container, dict):
        return key
    if is_traced(key) or isinstance(key, slice):
        raise Untraceable("it changes a list that lasts between calls")
    return certainly(range(len(container)).__getitem__, key)
