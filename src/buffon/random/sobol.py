"""Sobol points with a random linear scramble and a digital shift (Matoušek 1998), made as they are needed.

The direction numbers are Joe and Kuo's (2008), from the file that SciPy ships. Points come in Gray-code
order, so each costs one exclusive or for each coordinate. Any aligned run of 2^m of them is a net, and each
is uniform in the cube.
"""

import functools
import importlib.util
from pathlib import Path

import numpy as np

from buffon.compiler.graph import FLOAT, INT, WORD, Array
from buffon.compiler.values import Value, cast, reinterpret
from buffon.library.loops import blank
from buffon.random.bits import Bits
from buffon.random.looping import range_loop, writable

MOST_DIMENSIONS = 21_201
INDEX_BITS = 32  # a sequence has 2^32 points
_DIGITS = 52  # of a coordinate: they are the mantissa of a float between 1 and 2
_ONE = 0x3FF << _DIGITS


@functools.cache
def _table() -> tuple[Array, Array]:
    """Read as a file, because importing `scipy.stats` takes most of a second."""
    scipy = importlib.util.find_spec("scipy")
    assert scipy and scipy.origin
    with np.load(Path(scipy.origin).parent / "stats" / "_sobol_direction_numbers.npz") as file:
        return file["poly"], file["vinit"]


@functools.lru_cache(maxsize=16)
def directions(dimension: int) -> Array:
    """Row `k` is what bit `k` of the index contributes to each coordinate, before scrambling."""
    numbers = np.ones((INDEX_BITS, dimension), INT)
    if dimension > 1:
        numbers[:, 1:] = _recurrence(*(column[1:dimension] for column in _table()))
    return (numbers << (_DIGITS - 1 - np.arange(INDEX_BITS))[:, None]).astype(WORD)


def _recurrence(polynomials: Array, first: Array) -> Array:
    """Continue each coordinate's `first` numbers by its primitive polynomial (Bratley and Fox 1988)."""
    degrees, numbers = np.frexp(polynomials)[1] - 1, np.zeros((INDEX_BITS, len(polynomials)), INT)
    numbers[: first.shape[1]] = first.T
    for k in range(1, INDEX_BITS):
        new = numbers[np.maximum(k - degrees, 0), np.arange(len(degrees))]
        for lag in range(1, min(k, degrees.max()) + 1):
            used = (lag <= degrees) & (polynomials >> np.maximum(degrees - lag, 0) & 1)
            new ^= used * (numbers[k - lag] << lag)
        numbers[k] = np.where(k < degrees, numbers[k], new)
    return numbers


class Sobol:
    """One scrambled sequence, from point `first` on. The same `words` always give the same sequence.

    `unscrambled` comes from `directions`, and the index stays below `2**bits`.
    """

    def __init__(self, unscrambled: Value, words: Value, first: Value, bits: Value) -> None:
        source, shape = Bits(words), unscrambled.shape[1:]
        self._digits = digits = writable(source.bits(shape) >> (64 - _DIGITS) | _ONE)
        self._steps = steps = blank(unscrambled.shape, WORD)

        def scramble(k: Value) -> None:
            """Wherever digit `k` is set, it flips a random choice of the digits after it."""
            place = cast(_DIGITS - 1 - k, WORD)
            flips = (source.bits(shape) | 1 << 63) >> (63 - place)

            def apply(row: Value) -> None:
                steps[row] ^= np.where(unscrambled[row] >> place & 1, flips, WORD.type(0))

            range_loop(k, bits, apply)
            digits[...] ^= np.where((first ^ first >> 1) >> k & 1, steps[k], WORD.type(0))

        range_loop(0, bits, scramble)

    def next(self, count: Value) -> Value:
        """The next point, strictly inside the cube. `count` has the lowest set bit of its index plus 1."""
        point = reinterpret(self._digits.copy(), FLOAT) - (1 - 2.0 ** -(_DIGITS + 1))
        lowest = (reinterpret(cast(count & -count, FLOAT), INT) >> 52) - 1023
        self._digits[...] ^= self._steps[lowest & (INDEX_BITS - 1)]
        return point
