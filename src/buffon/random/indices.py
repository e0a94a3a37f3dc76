"""Random whole numbers: uniform ones, weighted choices and permutations."""

import numpy as np

from buffon.compiler.graph import INT, WORD, Shape
from buffon.compiler.values import Value, cast, elementwise
from buffon.library.loops import blank, each
from buffon.random.bits import Bits
from buffon.random.continuous import uniform
from buffon.random.looping import by_rejection, item, while_loop, writable

_LOW = 2**32 - 1
_LONGEST_SCAN = 32  # comparing with every weight beats a binary search, whose lanes read from different places


def _high_word(a: Value, b: Value) -> Value:
    """The top half of a 128-bit product, from the 32-bit products that vector units have."""
    a0, a1, b0, b1 = a & _LOW, a >> 32, b & _LOW, b >> 32
    middle = a1 * b0 + (a0 * b0 >> 32)
    return a1 * b1 + (middle >> 32) + (((middle & _LOW) + a0 * b1) >> 32)


def below(rng: Bits, shape: Shape, count: Value) -> Value:
    """Exactly uniform on `range(count)`, by Lemire's (2019) multiplication. A count of 0 stands for 2**64."""

    def propose(shape: Shape, count: Value) -> tuple[Value, Value]:
        word = rng.bits(shape)
        return word * count < count, word

    def rejects(word: Value, count: Value) -> Value:
        return word * count < elementwise("fmod", ~count + 1, count)

    count = cast(count, WORD)
    word = by_rejection(propose, shape, (count,), rejects)
    return cast(np.where(count == 0, word, _high_word(word, count)), INT)


def weighted(rng: Bits, shape: Shape, weights: Value) -> Value:
    """Independent indices, none of which has weight 0."""
    sums = np.cumsum(weights)
    target, last = uniform(rng, shape) * sums[-1], len(weights) - 1
    if last < _LONGEST_SCAN:
        return np.sum(sums[:last] < target[..., None], axis=-1)
    index = np.zeros(shape, INT)[()]
    for power in reversed(range(last.bit_length())):
        passed = item(sums, np.minimum(index + (2**power - 1), last)) < target
        index = np.where(passed, index + 2**power, index)[()]
    return index


def weighted_distinct(rng: Bits, size: int, weights: Value) -> Value:
    """Each index is drawn by weight from those that are left."""
    chosen, left = blank((size,), INT), writable(weights)

    def draw(k: Value) -> None:
        chosen[k] = index = weighted(rng, (), left)
        left[index] = 0.0

    each(size, draw)
    return chosen


def shuffled(rng: Bits, size: int, count: int) -> Value:
    """The first `size` of a random order of `range(count)`, by Fisher and Yates's swaps."""
    order = writable(np.arange(count))
    partners = np.arange(size) + below(rng, (size,), count - np.arange(size))

    def swap(k: Value) -> None:
        partner = item(partners, k)
        order[k], order[partner] = order[partner], order[k]

    each(min(size, count - 1), swap)
    return order[:size]


def distinct(rng: Bits, size: int, count: int) -> Value:
    """`size` different members of `range(count)` in random order. A few from many need no list of all."""
    if size * size > count:
        return shuffled(rng, size, count)
    chosen = writable(np.full(size, -1))

    def fresh(_: Value) -> tuple[Value, Value]:
        index = below(rng, (), count)
        return np.any(chosen == index), index

    def draw(k: Value) -> None:
        (chosen[k],) = while_loop(True, fresh, np.int64(0))

    each(size, draw)
    return chosen
