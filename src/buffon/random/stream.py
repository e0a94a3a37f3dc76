"""`Stream`: the `rng` that compiled code draws from, with the methods of `numpy.random.Generator`."""

from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT
from buffon.compiler.values import Value, reinterpret
from buffon.random.bits import Bits


def _shape(size: Any) -> tuple[int, ...]:
    return () if size is None else tuple(size) if np.ndim(size) else (int(size),)


class Stream(Bits):
    def random(self, size: Any = None) -> Value:
        """Uniform on a grid of 2**52 points that avoids both 0 and 1."""
        return reinterpret((self.bits(_shape(size)) >> 12) | 0x3FF << 52, FLOAT) - (1 - 2.0**-53)

    def standard_exponential(self, size: Any = None) -> Value:
        return -np.log(self.random(size))

    def standard_normal(self, size: Any = None) -> Value:
        while True:
            raise NotImplementedError
