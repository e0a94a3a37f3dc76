"""`np.polyval`, `np.poly1d` and the series of `numpy.polynomial`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT
from buffon.compiler.table import implements
from buffon.compiler.values import Value, cast, operand, shape_of

# P[k + 1] = (a x + b) P[k] - c P[k - 1], from P[0] = 1. Each row is a module, its function and its class.
_RECURRENCES: dict[tuple[str, str, str], Callable[[int], tuple[float, float, float]]] = {
    ("polynomial", "polyval", "Polynomial"): lambda k: (1, 0, 0),
    ("chebyshev", "chebval", "Chebyshev"): lambda k: (2 if k else 1, 0, 1),
    ("legendre", "legval", "Legendre"): lambda k: ((2 * k + 1) / (k + 1), 0, k / (k + 1)),
    ("hermite", "hermval", "Hermite"): lambda k: (2, 0, 2 * k),
    ("hermite_e", "hermeval", "HermiteE"): lambda k: (1, 0, k),
    ("laguerre", "lagval", "Laguerre"): lambda k: (-1 / (k + 1), (2 * k + 1) / (k + 1), k / (k + 1)),
}


@implements("numpy", "polyval poly1d.__call__")
def polyval(p: Value, x: Value) -> Value:
    x = operand(x)
    result = np.zeros_like(x)
    for coefficient in p.coeffs if isinstance(p, np.poly1d) else operand(p):
        result = result * x + coefficient
    return result


implements("numpy", "poly1d")(lambda coefficients: functools.partial(polyval, np.copy(operand(coefficients))))


def _series(recurrence: Callable[[int], tuple[float, float, float]], x: Value, c: Value) -> Value:
    x, c = cast(x, FLOAT), np.atleast_1d(cast(c, FLOAT))
    c = c.reshape(c.shape + (1,) * len(shape_of(x)))
    previous, current, total = 0.0, 1.0, c[0] + 0 * x
    for k in range(len(c) - 1):
        a, b, back = recurrence(k)
        step = (a * x + b if b else a * x) * current
        previous, current = current, step - back * previous if back else step
        total = total + c[k + 1] * current
    return total


_BY_CLASS = {kind: functools.partial(_series, row) for (_, _, kind), row in _RECURRENCES.items()}


@implements("numpy.polynomial", "Polynomial.__call__")
def _call(series: Any, x: Value, coefficients: Value = None) -> Value:
    """Serves every class of series. With `coefficients`, `series` gives only the basis and the domain."""
    shift, scale = series.mapparms()
    return _BY_CLASS[type(series).__name__](
        shift + scale * operand(x), series.coef if coefficients is None else coefficients
    )


def _make(kind: str, coef: Value, domain: Any = None, window: Any = None) -> Any:
    basis = getattr(np.polynomial, kind)([1.0], domain, window)
    return functools.partial(_call, basis, coefficients=cast(coef, FLOAT))


for _module, _function, _kind in _RECURRENCES:
    implements("numpy.polynomial", f"{_module}.{_function}")(_BY_CLASS[_kind])
    implements("numpy.polynomial", _kind)(functools.partial(_make, _kind))
