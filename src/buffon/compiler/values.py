"""`Traced`, which stands for a number or an array that depends on the point, and elementwise work on it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from buffon.compiler import table
from buffon.compiler.graph import BOOL, FLOAT, INT, WORD, Array, DType, Node, Shape, constant, ramp
from buffon.compiler.primitives import ELEMENTWISE
from buffon.compiler.tracing import Cell, Poison, Untraceable, active, emit, literal

Value = Any  # a `Traced`, or whatever Python and NumPy would hold in its place
PYTHON_NUMBERS = (bool, int, float)
_READY = frozenset({*PYTHON_NUMBERS, np.ndarray})


def _operator(name: str, *, swap: bool = False) -> Callable[..., Value]:
    def method(self: Traced, *others: Value) -> Value:
        operands = (*others, self) if swap else (self, *others)
        return table.ENTRIES[f"operator:{name}"].function(*operands)

    return method


def _refuse(use: str) -> Callable[..., NoReturn]:
    def method(self: Traced, *args: Any, **kwargs: Any) -> NoReturn:
        raise Untraceable(f"a value that depends on the point is used {use}")

    return method


class Traced:
    """Arrays share a `cell` with their views, as NumPy's share memory.

    A view's elements are at `layout + offset` in the cell's flattened contents. A `plain` scalar is one of
    Python's own numbers, which raise where NumPy's give inf or NaN.
    """

    __slots__ = ("cell", "dtype", "layout", "offset", "plain", "shape")

    def __init__(self, node: Node, *, plain: bool = False) -> None:
        self.cell, self.shape, self.dtype, self.plain = Cell(node), node.shape, node.dtype, plain
        self.layout: Array | None = None
        self.offset: Value = 0

    @classmethod
    def view(cls, cell: Cell, dtype: DType, layout: Array, offset: Value = 0) -> Traced:
        self = cls.__new__(cls)
        self.cell, self.shape, self.dtype, self.plain = cell, layout.shape, dtype, False
        self.layout, self.offset = layout, offset
        return self

    @property
    def contents(self) -> Node:
        contents: Node | Poison = self.cell.value
        if isinstance(contents, Poison):
            raise Untraceable(contents.reason)
        return contents

    @property
    def node(self) -> Node:
        """The present value."""
        if self.layout is None:
            return self.contents
        return take(self.contents, positions(self.layout, self.offset))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"Traced({self.dtype}, {self.shape})"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Value]:
        return (self[index] for index in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        entry = table.method(name)
        if entry is None and (name.startswith("_") or not hasattr(np.ndarray, name)):
            raise AttributeError(f"an array has no attribute {name!r}")
        if entry is None:
            raise Untraceable(f"the array attribute .{name} is not compiled")
        return functools.partial(entry.function, self) if callable(getattr(np.ndarray, name)) else entry.function(self)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Value, out: Any = None, **options: Any) -> Value:
        if method != "__call__":
            result = _entry(getattr(np.ufunc, method), f"{ufunc.__name__}.{method}")(ufunc, *operands, **options)
        elif options:
            raise Untraceable(f"{ufunc.__name__} is not compiled with {', '.join(options)}=")
        else:
            result = _entry(ufunc, ufunc.__name__)(*operands)
        if out is None:
            return result
        table.ENTRIES["operator:setitem"].function(out[0], ..., result)
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Value:
        return _entry(function, f"{function.__module__}.{function.__name__}")(*args, **kwargs)

    __bool__ = _refuse("as a condition in code that is not compiled")
    __float__ = __int__ = __complex__ = __array__ = _refuse("by code that is not compiled")
    __index__ = _refuse("as a size, or as an index into something other than an array")
    __hash__ = _refuse("as a key")
    __format__ = _refuse("as text")

    __getitem__, __setitem__ = _operator("getitem"), _operator("setitem")
    __neg__, __pos__, __abs__, __invert__ = map(_operator, ("neg", "pos", "abs", "invert"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __eq__, __ne__ = _operator("eq"), _operator("ne")
    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swap=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swap=True)
    __truediv__, __rtruediv__ = _operator("truediv"), _operator("truediv", swap=True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", swap=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", swap=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", swap=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", swap=True)
    __and__, __rand__ = _operator("and_"), _operator("and_", swap=True)
    __or__, __ror__ = _operator("or_"), _operator("or_", swap=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", swap=True)
    __lshift__, __rlshift__ = _operator("lshift"), _operator("lshift", swap=True)
    __rshift__, __rrshift__ = _operator("rshift"), _operator("rshift", swap=True)


class Wrapper:
    """Traced numbers with more to them than an array has. It takes over each call that it is given to."""

    description: str

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Value:
        raise NotImplementedError

    def assign(self, value: Value) -> None:
        """Change the numbers in place, as `+=` does."""
        raise NotImplementedError

    def refusal(self, use: str) -> Untraceable:
        return Untraceable(f"{self.description} is {use}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if not callable(getattr(np.ndarray, name, None)):
            raise self.refusal(f"asked for .{name}")
        return functools.partial(getattr(np.ndarray, name), self)

    def _escapes(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise self.refusal("used where only an array is compiled")

    __bool__ = __iter__ = __array__ = __array_ufunc__ = __eq__ = __ne__ = _escapes
    __hash__ = object.__hash__


def _entry(function: Any, name: str) -> Callable[..., Value]:
    entry = table.lookup(function)
    if entry is None:
        raise Untraceable(f"{name} is not compiled")
    return entry.function


def is_traced(value: Value) -> bool:
    """Whether `value` is traced, or is a container or slice that holds something traced."""
    if isinstance(value, list | tuple):
        return any(map(is_traced, value))
    if isinstance(value, dict):
        return any(map(is_traced, value.values()))
    if isinstance(value, slice):
        return is_traced((value.start, value.stop, value.step))
    return isinstance(value, Traced | Wrapper)


def is_plain(value: Value) -> bool:
    return value.plain if isinstance(value, Traced) else type(value) in PYTHON_NUMBERS


@functools.cache
def widest(dtype: DType) -> DType:
    """The graph's type for NumPy's."""
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        raise Untraceable(f"values of type {dtype} are not compiled")
    return FLOAT if dtype.kind == "f" else BOOL if dtype.kind == "b" else WORD if dtype.str[1:] == "u8" else INT


def operand(value: Value) -> Value:
    """A `Traced`, a Python number or a NumPy array, from anything that NumPy would take as an array."""
    if isinstance(value, Traced) or type(value) in _READY:
        return value
    if isinstance(value, list | tuple | range | np.generic | np.memmap):
        return table.ENTRIES["numpy:array"].function(value) if is_traced(value) else np.asarray(value)
    if isinstance(value, Wrapper):
        raise value.refusal("used where only an array is compiled")
    raise Untraceable(f"arithmetic between a {type(value).__name__} and the point is not compiled")


def dtype_of(value: Value) -> DType:
    value = operand(value)
    return widest(np.dtype(type(value)) if type(value) in PYTHON_NUMBERS else value.dtype)


def shape_of(value: Value) -> Shape:
    return getattr(operand(value), "shape", ())


def common_dtype(*values: Value) -> DType:
    """NumPy's promotion: a Python integer takes the type of the integers beside it."""
    dtypes = {dtype_of(value) for value in values if type(value) is not int}
    if FLOAT in dtypes or {INT, WORD} <= dtypes:
        return FLOAT
    return WORD if WORD in dtypes else INT if INT in dtypes or any(type(v) is int for v in values) else BOOL


def node_of(value: Value, dtype: DType | None = None) -> Node:
    given, value = value, operand(value)
    dtype = dtype_of(value) if dtype is None else dtype
    if isinstance(value, Traced):
        return value.node if value.dtype == dtype else emit("cast", (value.node,), value.shape, dtype)
    shape = getattr(value, "shape", ())
    if dtype != FLOAT and not shape:
        return literal(value, dtype)
    if type(given) is int:  # not shared by identity, or equal arguments would change the graph's structure
        return constant(np.array(value, dtype))
    # Data is copied, so that a run and its continuations see what the user held at the call.
    where = (value.ctypes.data, value.shape, value.strides, value.dtype) if shape else id(given)
    constants = active().constants
    if (where, dtype) not in constants:
        active().work += 1
        constants[where, dtype] = (given, value), constant(np.array(value, dtype, order="C"))
    return constants[where, dtype][1]


def wrap(node: Node, *, plain: bool = False) -> Value:
    """A `Traced`, or the value itself if it is known."""
    if node.op != "const":
        return Traced(node, plain=plain and not node.shape)
    return node.attr.copy() if node.shape else node.attr.item() if plain else node.attr[()]


def elementwise(name: str, *values: Value) -> Value:
    """Apply a row of `primitives.ELEMENTWISE`, with NumPy's broadcasting and promotion."""
    primitive = ELEMENTWISE[name]
    values = tuple([value if isinstance(value, np.generic) else operand(value) for value in values])
    if Traced not in map(type, values):
        return primitive.numpy(*values)
    tests = values[:1] if name == "where" else ()
    dtype = FLOAT if primitive.takes == "reals" else common_dtype(*values[len(tests) :])
    nodes = tuple([node_of(value, dtype if k >= len(tests) else BOOL) for k, value in enumerate(values)])
    shapes = {node.shape for node in nodes} - {()}
    shape = _broadcast(*shapes) if len(shapes) > 1 else shapes.pop() if shapes else ()
    return wrap(emit(name, nodes, shape, BOOL if primitive.compares else dtype))


def _broadcast(*shapes: Shape) -> Shape:
    return tuple(np.broadcast_shapes(*shapes))


def cast(value: Value, dtype: DType, *, plain: bool = False) -> Value:
    """A copy of `value` as one of the graph's types."""
    if is_traced(value):
        return wrap(node_of(value, dtype), plain=plain)
    return np.asarray(value).astype(dtype).item() if plain else np.array(value).astype(dtype)[()]


def reinterpret(value: Value, dtype: DType) -> Value:
    """The same 64 bits as another type."""
    if isinstance(value, Traced):
        return wrap(emit("reinterpret", (value.node,), value.shape, dtype))
    return np.asarray(value).view(dtype)[()]


def broadcast(node: Node, shape: Shape) -> Node:
    if node.shape != shape and _broadcast(node.shape, shape) != shape:
        raise ValueError(f"could not broadcast shape {node.shape} into shape {shape}")
    return node if node.shape == shape else emit("broadcast", (node,), shape, node.dtype)


def reduce(name: str, value: Value, axes: Shape) -> Value:
    """Reduce the sorted `axes` by a row of `primitives.ELEMENTWISE`."""
    node = node_of(value)
    shape = tuple(n for axis, n in enumerate(node.shape) if axis not in axes)
    return wrap(emit("reduce", (node,), shape, node.dtype, (name, axes)) if axes else node)


def fail(test: Value, raises: tuple[type[Exception], ...] | None = None) -> None:
    """Python would raise if `test` holds in any element. The run halts there, and Python is given the point.

    Give `raises` only if the code that follows is safe to run anyway. Python is sure to raise one of those
    types (none: it may not raise at all), so a `try` that catches them all can become a branch.
    """
    if isinstance(test, Traced) or np.any(test):
        flag = reduce("bitwise_or", cast(test, BOOL), tuple(range(np.ndim(test))))
        frontend = active().frontend
        flag = node_of(frontend.uncaught(flag, raises) if frontend and raises is not None else flag)
        if flag.op != "const" or flag.attr:
            emit("halt", (flag,))


@functools.lru_cache(maxsize=32)
def numbering(shape: Shape) -> Array:
    """The flat position of each element. It is read-only, which marks it and its views as evenly spaced."""
    counts = np.arange(math.prod(shape))
    counts.flags.writeable = False
    return counts.reshape(shape)


def positions(layout: Array, offset: Value = 0) -> Node:
    """A node for `layout + offset`, as a ramp where it can be."""
    if layout.flags.writeable and layout.size > 1:
        start, node = 0, constant(np.ascontiguousarray(layout, INT))
    else:
        start = int(layout.flat[0]) if layout.size else 0
        strides = tuple(0 if n == 1 else stride // INT.itemsize for n, stride in zip(layout.shape, layout.strides))
        node = ramp(layout.shape, strides) if layout.shape else literal(0, INT)
    shift = node_of(offset + start, INT)
    return node if shift.op == "const" and not shift.attr.any() else emit("add", (node, shift), node.shape, INT)


def take(source: Node, where: Node) -> Node:
    whole = where.op == "ramp" and where.shape == source.shape and positions(numbering(source.shape)).attr == where.attr
    if whole or not source.shape:
        return broadcast(source, where.shape)
    return emit("take", (source, where), where.shape, source.dtype)
