"""Trees: tuples, named tuples, lists and dicts, with anything else as a leaf. `None` is an empty tree."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

Tree = Any
_SEQUENCES = (tuple, list)


def children(tree: Tree) -> list[Tree] | None:
    return list(tree.values()) if type(tree) is dict else list(tree) if isinstance(tree, _SEQUENCES) else None


def rebuild(example: Tree, parts: Iterable[Tree]) -> Tree:
    if isinstance(example, dict):
        return dict(zip(example, parts))
    return example._make(parts) if hasattr(example, "_make") else type(example)(parts)


def leaves(tree: Tree) -> Iterator[Any]:
    parts = children(tree)
    if parts is not None:
        for part in parts:
            yield from leaves(part)
    elif tree is not None:
        yield tree


def map_leaves(function: Callable[..., Any], tree: Tree, *others: Tree) -> Tree:
    """Apply `function` to each leaf of `tree`, with what stands in its place in `others`."""
    if type(tree) is not dict and not isinstance(tree, _SEQUENCES):
        return None if tree is None else function(tree, *others)
    keys = tree if type(tree) is dict else range(len(tree))
    if not others:
        return rebuild(tree, [map_leaves(function, tree[key]) for key in keys])
    return rebuild(tree, [map_leaves(function, tree[key], *[other[key] for other in others]) for key in keys])


def fill(example: Tree, values: Iterable[Any]) -> Tree:
    """A tree shaped like `example` whose leaves are `values`."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), example)
