"""Parts of arrays whose size depends on the point, such as `y[:k]` and `x[x > 0]`.

Each is the whole array and a mask. Work is done on every element, and those outside the mask are replaced
before a reduction or an assignment sees them. `subscripts.py` makes and assigns selections.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler import table
from buffon.compiler.frontend import interpreter
from buffon.compiler.graph import BOOL, FLOAT, INT, Node
from buffon.compiler.primitives import ELEMENTWISE, identity
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, Wrapper, cast, dtype_of, fail, node_of, operand, shape_of
from buffon.library import linalg
from buffon.library.creation import array
from buffon.library.elementwise_calls import is_elementwise


class Selection(Wrapper):
    """The elements of `whole` where the vector `mask` holds along `axis`, which counts back from the last."""

    description = "a selection whose size depends on the point"

    def __init__(self, whole: Value, mask: Value, axis: int = -1) -> None:
        self._whole, self.mask, self.axis = whole, mask, axis

    @property
    def whole(self) -> Value:
        return interpreter().current(self._whole)

    @property
    def ndim(self) -> int:
        return len(self._whole.shape)

    @property
    def shape(self) -> tuple[Value, ...]:
        count = cast(np.sum(self.mask), INT, plain=True)
        return tuple(count if k == self.axis else n for k, n in enumerate(self._whole.shape, -self.ndim))

    @property
    def size(self) -> Value:
        return functools.reduce(operator.mul, self.shape)

    def filled(self, fill: Value) -> Value:
        """The whole array, with `fill` outside the mask."""
        return np.where(self.mask.reshape(-1, *[1] * (-1 - self.axis)), self.whole, fill)

    def like(self, whole: Value) -> Selection:
        return Selection(interpreter().adopt(whole), self.mask, self.axis)

    def align(self, other: Value) -> Value:
        """The whole of an operand that is selected in the same way, or that broadcasts along the mask."""
        if isinstance(other, Selection):
            if other.axis != self.axis or not same_mask(self.mask, other.mask):
                raise Untraceable("selections by different masks or slices that depend on the point are combined")
            # An integer outside the mask must not fail as an index or an exponent.
            return other.filled(0) if dtype_of(other.whole) == INT else other.whole
        shape = shape_of(other) if isinstance(other, Traced | Wrapper) else np.shape(other)
        if len(shape) >= -self.axis and shape[self.axis] != 1:
            raise self.refusal("combined with an array of fixed size")
        return other

    def merged(self, value: Value) -> Value:
        """The whole array, with `value` inside the mask."""
        new = self.like(operand(self.align(value)))
        if dtype_of(new.whole) != dtype_of(self.whole):
            new = self.like(array(new.filled(False), dtype_of(self.whole)))
        return new.filled(self.whole)

    def assign(self, value: Value) -> None:
        interpreter().setitem(self._whole, ..., self.merged(value))

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Value:
        if is_elementwise(function) or (function is np.where and len(args) == 3):
            wholes = [self.align(arg) for arg in args], {name: self.align(v) for name, v in kwargs.items()}
            return self.like(interpreter().call(function, *wholes))
        for names, rule in _RULES.items():
            if table.is_one_of(function, names):
                return rule(*args, **kwargs)
        raise self.refusal(f"given to {getattr(function, '__name__', function)}")


def same_mask(one: Value, other: Value) -> bool:
    @functools.cache
    def same(a: Node, b: Node) -> bool:
        if a is b or (a.op, a.shape, a.dtype) != (b.op, b.shape, b.dtype):
            return a is b
        if a.op == "const":
            return np.array_equal(a.attr, b.attr)
        pure = a.op in ELEMENTWISE or a.op in ("ramp", "take", "put", "reduce")
        return pure and a.attr == b.attr and all(map(same, a.args, b.args))

    return same(node_of(one), node_of(other))


def _reduce(reduction: Callable[..., Value], op: str, a: Selection, axis: int | None = None, **options: Any) -> Value:
    """Apply a reduction that ignores the elements that hold the identity of `op`."""
    dtype = dtype_of(a.whole)
    along = a.axis if axis is None else range(-a.ndim, 0)[axis]
    if set(options) - {"initial"}:
        raise a.refusal(f"reduced with {', '.join(options)}=")
    if along != a.axis:
        return Selection(reduction(a.whole, axis=axis, **options), a.mask, a.axis + (along > a.axis))
    if op in ("maximum", "minimum") and not options:
        fail(~np.any(a.mask))
    neutral = op in ("multiply", "minimum") if dtype == BOOL else identity(op, dtype)
    return reduction(a.filled(neutral), axis=axis, **options)


_sum = functools.partial(_reduce, np.sum, "add")


def _count(a: Selection, axis: int | None) -> Value:
    return cast(a.size if axis is None else a.shape[axis], FLOAT)


def _mean(a: Selection, axis: int | None = None) -> Value:
    total = _sum(a, axis)
    return total.like(total.whole / _count(a, axis)) if isinstance(total, Selection) else total / _count(a, axis)


def _var(a: Selection, axis: int | None = None, *, ddof: int = 0) -> Value:
    if axis is not None and range(-a.ndim, 0)[axis] != a.axis:
        raise a.refusal("given to var or std along another axis")
    mean = _mean(a, axis)
    squares = (a.whole - (mean if axis is None else np.expand_dims(mean, axis))) ** 2
    return _sum(a.like(squares), axis) / np.maximum(_count(a, axis) - ddof, 0)


def _dot(a: Value, b: Value) -> Value:
    """A product of vectors and matrices that either sums along the mask, or keeps it on the rows of `a`."""
    selection = a if isinstance(a, Selection) else b
    ranks = [x.ndim if isinstance(x, Selection) else len(shape_of(x)) for x in (a, b)]
    if set(ranks) <= {1, 2} and isinstance(a, Selection):
        if not isinstance(b, Selection) and a.axis == -2:
            return Selection(a.whole @ operand(b), a.mask, -ranks[1])
        if isinstance(b, Selection) and (a.axis, b.axis) == (-1, -b.ndim) and same_mask(a.mask, b.mask):
            return a.filled(0) @ b.filled(0)
    raise selection.refusal("in a matrix product that does not run along its mask")


def _converted(a: Selection, dtype: Any = None) -> Selection:
    return a.like(array(a.filled(False), dtype))


def _logsumexp(a: Selection) -> Value:
    from scipy.special import logsumexp

    return interpreter().call(logsumexp, (a.filled(-np.inf),), {})


_RULES: dict[str, Callable[..., Value]] = {
    "numpy:sum ndarray.sum": _sum,
    "numpy:nansum": functools.partial(_reduce, np.nansum, "add"),
    "numpy:prod ndarray.prod": functools.partial(_reduce, np.prod, "multiply"),
    "numpy:max amax ndarray.max": functools.partial(_reduce, np.max, "maximum"),
    "numpy:min amin ndarray.min": functools.partial(_reduce, np.min, "minimum"),
    "numpy:any ndarray.any": functools.partial(_reduce, np.any, "add"),
    "numpy:all ndarray.all": functools.partial(_reduce, np.all, "multiply"),
    "numpy:count_nonzero": functools.partial(_reduce, np.count_nonzero, "add"),
    "numpy:mean ndarray.mean": _mean,
    "numpy:var ndarray.var": _var,
    "numpy:std ndarray.std": lambda *args, **options: np.sqrt(_var(*args, **options)),
    "numpy:dot ndarray.dot matmul": _dot,
    "numpy:linalg.norm": lambda a: linalg.norm(a.filled(0)),
    "numpy:array copy ndarray.copy ndarray.astype": _converted,
    "numpy:asarray": lambda a: a,
    "numpy:zeros_like": lambda a: a.like(np.zeros_like(a.whole)),
    "numpy:ones_like": lambda a: a.like(np.ones_like(a.whole)),
    "numpy:size": lambda a: a.size,
    "numpy:shape": lambda a: a.shape,
    "operator:matmul": _dot,
    "builtins:len": lambda a: a.shape[0],
    "builtins:sum": lambda a: _sum(a, 0),
    "scipy.special:logsumexp": _logsumexp,
}
