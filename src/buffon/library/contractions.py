"""`np.einsum`, as products of two operands at a time, cheapest first."""

import itertools
import math
import string
from typing import Any

import numpy as np

from buffon.compiler.indexing import rearrange
from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Traced, Value, cast, common_dtype, operand

Term = tuple[str, Value]  # a label for each axis, and the array


@implements("numpy", "einsum")
def einsum(subscripts: str, *operands: Value, optimize: Any = False) -> Value:
    if not isinstance(subscripts, str):
        raise Untraceable("np.einsum is compiled only with its subscripts in a string")
    arrays = [np.asarray(a) if np.isscalar(a) and not isinstance(a, Traced) else a for a in map(operand, operands)]
    inputs, output = _labels(subscripts.replace(" ", ""), arrays)
    if len(arrays) == 1 and set(inputs[0]) == set(output):
        return rearrange(arrays[0], lambda places: np.einsum(subscripts, places))
    terms = [_without_repeats(*term) for term in zip(inputs, arrays, strict=True)]
    while len(terms) > 1:
        plans = [_plan(terms, pair, output) for pair in itertools.combinations(range(len(terms)), 2)]
        _, pair, kept = min(plans)
        product = kept, _contract([terms[k] for k in pair], kept)
        terms = [*(term for k, term in enumerate(terms) if k not in pair), product]
    return cast(_contract(terms, output), common_dtype(*arrays))


def _labels(subscripts: str, arrays: list[Value]) -> tuple[list[str], str]:
    """Explicit labels for the operands and the result, with spare letters in place of each ellipsis."""
    given, arrow, output = subscripts.partition("->")
    inputs = given.split(",")
    hidden = [a.ndim - len(labels) + 3 if "..." in labels else 0 for labels, a in zip(inputs, arrays, strict=True)]
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)[: max(hidden)]
    if not arrow:
        output = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    inputs = [labels.replace("...", spare[len(spare) - count :]) for labels, count in zip(inputs, hidden)]
    if any(len(labels) != a.ndim for labels, a in zip(inputs, arrays)) or (spare and "..." not in output):
        raise ValueError(f"the subscripts {subscripts!r} do not fit shapes {[a.shape for a in arrays]}")
    return inputs, output.replace("...", spare)


def _without_repeats(labels: str, array: Value) -> Term:
    distinct = "".join(dict.fromkeys(labels))
    if distinct == labels:
        return labels, array
    return distinct, rearrange(array, lambda places: np.einsum(f"{labels}->{distinct}", places))


def _plan(terms: list[Term], pair: tuple[int, int], output: str) -> tuple[tuple[int, int], tuple[int, int], str]:
    """The cost of contracting a pair, the pair, and the labels that must outlast it."""
    sizes: dict[str, int] = {}
    for labels, array in (terms[k] for k in pair):
        sizes |= {label: max(n, sizes.get(label, 0)) for label, n in zip(labels, array.shape)}
    needed = output + "".join(labels for k, (labels, _) in enumerate(terms) if k not in pair)
    kept = "".join(label for label in sizes if label in needed)
    size, arrays = math.prod(sizes[label] for label in kept), [terms[k][1] for k in pair]
    # Work on data alone is done once, while tracing.
    free = not any(isinstance(a, Traced) for a in arrays) and size <= max(a.size for a in arrays)
    return (0 if free else math.prod(sizes.values()), size), pair, kept


def _contract(terms: list[Term], kept: str) -> Value:
    labels, arrays = zip(*terms)
    if not any(isinstance(array, Traced) for array in arrays):
        return np.einsum(f"{','.join(labels)}->{kept}", *arrays, dtype=common_dtype(*arrays))
    order = list(dict.fromkeys(kept + "".join(labels)))
    product = math.prod((_aligned(*term, order) for term in terms[1:]), start=_aligned(*terms[0], order))
    return np.sum(product, axis=tuple(range(len(kept), len(order))))


def _aligned(labels: str, array: Value, order: list[str]) -> Value:
    moved = np.transpose(array, [labels.index(label) for label in order if label in labels])
    return np.expand_dims(moved, tuple(k for k, label in enumerate(order) if label not in labels))
