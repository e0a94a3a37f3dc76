"""Draws seen as a list of named scalar quantities."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from buffon.compiler.graph import Array

Draws = Array | Mapping[str, Array]

_NAMES_SHOWN = 3


def entry_name(name: object, shape: tuple[int, ...], index: int) -> str:
    """Like `theta[3]`, for the entry at a flat index."""
    return f"{name}[{', '.join(map(str, np.unravel_index(index, shape)))}]" if shape else str(name)


def list_names(names: list[str], count: int) -> str:
    """The first few of `count` names, as prose."""
    shown = names[:_NAMES_SHOWN]
    *first, last = shown + ([f"{count - len(shown):,} more"] if count > len(shown) else [])
    return f"{', '.join(first)} and {last}" if first else last


class Columns:
    """The scalars of an array shaped (chain, draw, ...) or a dict of those, numbered in order."""

    def __init__(self, draws: Draws, name: str = "x") -> None:
        arrays = draws if isinstance(draws, Mapping) else {name: draws}
        self.shapes = {key: array.shape[2:] for key, array in arrays.items()}
        self.blocks = [x.reshape(*x.shape[:2], math.prod(x.shape[2:])) for x in arrays.values()]
        self.chains, self.draws = self.blocks[0].shape[:2]
        self._starts = np.cumsum([0] + [block.shape[2] for block in self.blocks])
        self.count = int(self._starts[-1])

    def _locate(self, index: int) -> tuple[int, int]:
        block = int(np.searchsorted(self._starts, index, "right")) - 1
        return block, int(index - self._starts[block])

    def name(self, index: int) -> str:
        block, offset = self._locate(index)
        return entry_name(*list(self.shapes.items())[block], offset)

    def listed(self, indices: Array) -> str:
        return list_names([self.name(index) for index in indices[:_NAMES_SHOWN]], len(indices))

    def find(self, names: str | list[str]) -> Array:
        """The numbers of the scalars with these names. The name of an array stands for all its entries."""
        known = {str(key): range(*self._starts[k : k + 2]) for k, key in enumerate(self.shapes)}
        names = [names] if isinstance(names, str) else list(names)
        if not set(names) <= set(known):
            known |= {self.name(index): range(index, index + 1) for index in range(self.count)}
        if not names or not set(names) <= set(known):
            raise ValueError(f"names must be among {self.listed(np.arange(self.count))}; got {names!r}.")
        return np.concatenate([known[name] for name in names])

    def column(self, index: int) -> Array:
        """A view shaped (chain, draw)."""
        block, offset = self._locate(index)
        return self.blocks[block][:, :, offset]

    def parts(self, indices: Array, draws: slice = slice(None), chains: slice = slice(None)) -> Iterator[Array]:
        """Arrays shaped (chain, draw, quantity) that hold the sorted `indices`; views if possible."""
        cuts = np.searchsorted(indices, self._starts).tolist()
        for block, start, first, end in zip(self.blocks, self._starts, cuts, cuts[1:]):
            if first < end:
                own = indices[first:end] - start
                adjacent = own[-1] - own[0] == len(own) - 1
                yield block[chains, draws][:, :, slice(own[0], own[-1] + 1) if adjacent else own]

    def take(self, indices: Array, draws: slice = slice(None), chains: slice = slice(None)) -> Array:
        """Floats shaped (quantity, chain, draw), for sorted `indices`."""
        parts = [np.moveaxis(part, 2, 0) for part in self.parts(indices, draws, chains)]
        return np.concatenate(parts, out=np.empty((len(indices), *parts[0].shape[1:])))

    def thinned(self, length: int) -> slice:
        """At most `length` evenly spaced draws of a chain, which end with its last."""
        stride = -(-self.draws // length) | 1  # an even one would make alternating draws look slow
        return slice((self.draws - 1) % stride, None, stride)


def groups(indices: Array, size: int, budget: int = 2**16) -> list[Array]:
    """`indices` in groups that stay in cache, when each stands for `size` numbers."""
    step = max(budget // size, 1)
    return [indices[start : start + step] for start in range(0, len(indices), step)]
