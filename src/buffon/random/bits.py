"""Random bits: Doty-Humphrey's SFC64, which needs no multiplication and so vectorises fully.

The same code runs on traced words, on NumPy's, and on arrays of them.
"""

import functools
import math
from typing import Any

import numpy as np

from buffon.compiler.graph import WORD, Array
from buffon.compiler.tracing import Cell, is_tracing
from buffon.compiler.values import Value, cast
from buffon.library.loops import blank, each

Seed = int | np.integer[Any] | np.random.SeedSequence | np.random.Generator | np.random.BitGenerator | None


def as_generator(rng: Seed) -> np.random.Generator:
    """The generator that an `rng=` argument stands for (SPEC 7)."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be None, an integer of at least 0, a SeedSequence or a Generator; got {rng!r}."
        ) from None


def root_key(rng: Seed) -> Array:
    """Three words from an `rng=` argument. A `Generator` moves on, as it would if we drew from it."""
    return as_generator(rng).integers(2**64, size=3, dtype=np.uint64)


def _mix(word: Value) -> Value:
    """The finaliser of SplitMix64 (Steele et al. 2014): a bijection in which every bit moves every other."""
    word = (word ^ (word >> 30)) * 0xBF58476D1CE4E5B9
    word = (word ^ (word >> 27)) * 0x94D049BB133111EB
    return word ^ (word >> 31)


def seed(key: Value, purpose: int, number: Value) -> Value:
    """The four words, along the last axis, that start stream `number` of those `key` has for a `purpose`.

    Each word is a full hash, so the stream needs none of SFC64's usual warm-up.
    """
    with np.errstate(over="ignore"):
        number = cast(number, WORD)
        words = [_mix(_mix(_mix(key[k] + purpose) ^ number) + key[k - 1]) for k in range(3)]
    return np.stack([*words, np.ones_like(number)], axis=-1)


def numpy_generator(words: Array) -> np.random.Generator:
    """NumPy's generator for the stream that has these four words."""
    generator = np.random.Generator(np.random.SFC64(0))
    set_words(generator, words)
    return generator


def set_words(generator: np.random.Generator, words: Array) -> None:
    state = {"bit_generator": "SFC64", "state": {"state": words}, "has_uint32": 0, "uinteger": 0}
    generator.bit_generator.state = state


class Bits:
    """One stream. Its state is a cell, so it follows branches and loops like any variable."""

    def __init__(self, words: Value) -> None:
        self._state = Cell(tuple(words))

    @property
    def words(self) -> tuple[Value, ...]:
        state: tuple[Value, ...] = self._state.value
        return state

    def continue_from(self, words: Value) -> None:
        self._state.set(tuple(words))

    def word(self) -> Value:
        a, b, c, counter = self.words
        result = a + b + counter
        self.continue_from((b ^ (b >> 11), c + (c << 3), ((c << 24) | (c >> 40)) + result, counter + 1))
        return result

    def bits(self, shape: tuple[int, ...] = ()) -> Value:
        if not is_tracing():
            set_words(self._generator, np.array(self.words, WORD))
            source = self._generator.bit_generator
            result = source.random_raw(shape)
            self.continue_from(source.state["state"]["state"])
            return result[()]
        if not shape:
            return self.word()
        result = blank((math.prod(shape),), WORD)
        each(len(result), lambda k: result.__setitem__(k, self.word()))
        return result.reshape(shape)

    @functools.cached_property
    def _generator(self) -> np.random.Generator:
        """Outside a trace NumPy takes the steps."""
        return np.random.Generator(np.random.SFC64(0))

    def spawn(self) -> Value:
        """The words of a new stream."""
        return np.append(self.bits((3,)), np.ones(1, WORD))
