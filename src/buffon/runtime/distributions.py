"""`as_distribution`: distributions in every form that users give them, including lists and dicts of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from buffon.compiler.values import Value
from buffon.random.quantiles import QuantileMap
from buffon.random.stream import Stream
from buffon.runtime.points import Point, brief
from buffon.runtime.scipy_objects import Member, frozen
from buffon.runtime.settings import Settings
from buffon.runtime.single_distributions import Distribution, Pair, from_object

__all__ = ["Distribution", "as_distribution"]


def as_distribution(spec: Any, name: str, settings: Settings) -> Distribution:
    """`name` is the argument through which the user gave `spec`."""
    if isinstance(spec, Mapping | list | tuple) and not spec:
        raise ValueError(f"{name} is empty; it needs a distribution for each parameter.")
    if isinstance(spec, Mapping):
        return _Dict(spec, name, settings)
    if isinstance(spec, list | tuple):
        if len(spec) == 2 and all(callable(item) and not _has_draws(item) for item in spec):
            return Pair(spec[0], spec[1], name, settings.pointwise)
        return _List(spec, name, settings)
    spec = frozen(spec, name)
    if isinstance(spec, type) or not (_has_draws(spec) and (hasattr(spec, "logpdf") or hasattr(spec, "logpmf"))):
        raise TypeError(
            f"{name} must be a distribution; got {brief(spec)}. Give a frozen one from scipy.stats, such as "
            "stats.norm(0, 1), a list or dict of those, a pair of functions (draw(rng), log_q(x)), or an "
            "object with rvs and logpdf."
        )
    return from_object(spec, Member.of(spec, name), name, settings)


def _has_draws(spec: Any) -> bool:
    return hasattr(spec, "rvs") or (isinstance(spec, type) and hasattr(spec, "sample"))


def _entry(spec: Any, name: str, settings: Settings) -> Distribution:
    entry = as_distribution(spec, name, settings)
    if isinstance(entry.example, dict):
        raise TypeError(f"{name} gives a dict, where a number or an array is needed. Use one flat dict.")
    return entry


class _Independent(Distribution):
    """Each part is the distribution of `x[key]`."""

    parts: list[tuple[Any, Distribution]]

    @property
    def discrete(self) -> bool:
        return any(part.discrete for _, part in self.parts)

    @property
    def functions(self) -> list[Any]:
        return [function for _, part in self.parts for function in part.functions]

    def log_density(self, x: Point) -> Value:
        first, *rest = (part.log_density(x[key]) for key, part in self.parts)
        return sum(rest, first)

    def _assemble(self, draws: list[Value]) -> Point:
        """A point, from a draw of each part."""
        return {key: draw for (key, _), draw in zip(self.parts, draws)}

    def quantile_map(self) -> QuantileMap | None:
        return self._joined([found for _, part in self.parts if (found := part.quantile_map())])

    def normal_map(self) -> QuantileMap | None:
        return self._joined([found for _, part in self.parts if (found := part.normal_map())])

    def _joined(self, maps: list[QuantileMap]) -> QuantileMap | None:
        if len(maps) < len(self.parts):
            return None
        ends = np.cumsum([part.dimension for part in maps]).tolist()

        def point(unit: Value) -> Point:
            return self._assemble([part.point(unit[end - part.dimension : end]) for part, end in zip(maps, ends)])

        return QuantileMap(ends[-1], point)


class _Dict(_Independent):
    def __init__(self, spec: Mapping[Any, Any], name: str, settings: Settings) -> None:
        self.parts = [(key, _entry(item, f"{name}[{key!r}]", settings)) for key, item in spec.items()]

    @property
    def example(self) -> Point:
        return {key: part.example for key, part in self.parts}

    def draw(self, rng: Stream) -> Point:
        return {key: part.draw(rng) for key, part in self.parts}

    def check(self, points: Point) -> None:
        for key, part in self.parts:
            part.check(points[key])


class _List(_Independent):
    """Items of one family become a single part with arrays of parameters, whose key is their positions."""

    def __init__(self, spec: Sequence[Any], name: str, settings: Settings) -> None:
        self.parts = []
        families: dict[Any, dict[int, Member]] = {}
        for k, item in enumerate(spec):
            member = Member.of(frozen(item, f"{name}[{k}]"), f"{name}[{k}]")
            if member:
                families.setdefault((member.family.name, member.shape), {})[k] = member
            else:
                self.parts.append((k, _entry(item, f"{name}[{k}]", settings)))
        for members in families.values():
            joined = Member.joined(list(members.values()))
            part = from_object(joined.frozen(), joined, f"{name}[{min(members)}]", settings)
            self.parts.append((np.array(list(members)), part))
        shapes = {part.example.shape[np.ndim(key) :] for key, part in self.parts}
        if len(shapes) > 1:
            raise ValueError(
                f"the distributions in the list {name} must give draws of one shape; they give "
                f"{sorted(shapes)}. Use a dict for parameters of different shapes."
            )
        self._order = np.argsort(np.hstack([key for key, _ in self.parts]))

    def _assemble(self, draws: list[Value]) -> Value:
        rows = [x if np.ndim(key) else np.reshape(x, (1, *np.shape(x))) for (key, _), x in zip(self.parts, draws)]
        return np.concatenate(rows)[self._order] if len(rows) > 1 else rows[0]

    @property
    def example(self) -> Point:
        return self._assemble([part.example for _, part in self.parts])

    def draw(self, rng: Stream) -> Point:
        return self._assemble([part.draw(rng) for _, part in self.parts])

    def check(self, points: Point) -> None:
        for key, part in self.parts:
            part.check(points[:, key])
