"""Orthogonal polynomials of known degrees, by their recurrences."""

import functools
from collections.abc import Callable

import numpy as np

from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, is_traced
from buffon.library.formulas import real

# The polynomial of degree k + 1, from those of degrees k and k - 1.
_RECURRENCES: dict[str, Callable[..., Value]] = {
    "eval_legendre": lambda k, x, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1),
    "eval_chebyt": lambda k, x, p, q: (2 if k else 1) * x * p - q,
    "eval_chebyu": lambda k, x, p, q: 2 * x * p - q,
    "eval_hermite": lambda k, x, p, q: 2 * (x * p - k * q),
    "eval_hermitenorm": lambda k, x, p, q: x * p - k * q,
    "eval_laguerre": lambda k, x, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1),
}


def _evaluate(recurrence: Callable[..., Value], n: Value, x: Value) -> Value:
    if is_traced(n) or np.any(np.less(n, 0) | (np.floor(n) != n)):
        raise Untraceable("an orthogonal polynomial is compiled only for known, whole degrees from 0 up")
    x, previous, present = real(x), 0.0, 1.0
    result = np.ones(np.broadcast_shapes(np.shape(n), x.shape))[()]
    for k in range(int(np.max(n))):
        previous, present = present, recurrence(k, x, present, previous)
        if np.any(np.equal(n, k + 1)):
            result = np.where(np.equal(n, k + 1), present, result)
    return result


for _name, _recurrence in _RECURRENCES.items():
    implements("scipy.special", _name)(functools.partial(_evaluate, _recurrence))
