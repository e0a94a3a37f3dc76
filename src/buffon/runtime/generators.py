"""NumPy generators for functions that draw in Python: one object, set to each call's own stream in turn."""

import ctypes
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

from buffon.compiler.graph import WORD, Array
from buffon.random.bits import set_words

_STATE_WORDS = 5  # SFC64's four, then a spare half word and the flag for it


class StreamSeeds(ISpawnableSeedSequence):
    """Makes `rng.spawn()` follow the call's stream, not the seed of the shared object."""

    bits: np.random.BitGenerator

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Array:
        return np.zeros(n_words, dtype)

    def spawn(self, n_children: int) -> Any:
        return np.random.SeedSequence(self.bits.random_raw(4).tolist()).spawn(n_children)


class _Reusable:
    """Setting `.state` takes 1 µs, and making a generator 15, so words go straight into its memory."""

    def __init__(self) -> None:
        seeds = StreamSeeds()
        seeds.bits = np.random.SFC64(seeds)  # type: ignore[arg-type]
        self.generator = np.random.Generator(seeds.bits)
        self.memory = (ctypes.c_char * (8 * _STATE_WORDS)).from_address(seeds.bits.ctypes.state_address)
        set_words(self.generator, np.array([1, 2, 3, 4], WORD))
        if self.memory.raw != np.array([1, 2, 3, 4, 0], WORD).tobytes():
            raise RuntimeError(f"NumPy {np.__version__} lays out SFC64 in a new way; please report this")


_idle: list[_Reusable] = []  # several are in use when calls nest, or run on threads


def generators(words: Array) -> Iterator[np.random.Generator]:
    """The generator for each row of `words`. Each is valid until the next is taken."""
    try:
        reusable = _idle.pop()
    except IndexError:
        reusable = _Reusable()
    states = np.zeros((len(words), _STATE_WORDS), WORD)
    states[:, :4] = words
    generator, memory = reusable.generator, reusable.memory
    try:
        for state in states.view(f"V{8 * _STATE_WORDS}").ravel().tolist():
            memory.raw = state
            yield generator
    finally:
        _idle.append(reusable)
