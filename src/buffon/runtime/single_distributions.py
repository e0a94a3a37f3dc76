"""One distribution, from a pair of functions or from an object, behind one interface for traced code."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT, INT, WORD, Array
from buffon.compiler.program import call_python
from buffon.compiler.trees import leaves, map_leaves
from buffon.compiler.values import Value, dtype_of
from buffon.random.bits import numpy_generator, seed
from buffon.random.families import MULTIVARIATE, UNIVARIATE
from buffon.random.normal_maps import by_scipy, from_normals
from buffon.random.quantiles import QuantileMap, multivariate_normal_map, standard_quantile
from buffon.random.stream import Stream
from buffon.runtime.function import CHECKED_POINTS, UserFunction, restarting
from buffon.runtime.outputs import LogDensity, Output, Reals
from buffon.runtime.points import Point, as_point, brief
from buffon.runtime.scipy_objects import Member, class_name, inherits
from buffon.runtime.settings import Settings

_EXAMPLE_WORDS = seed(np.arange(3, dtype=WORD), 2, np.arange(CHECKED_POINTS))
_POINTS_LAST = ("wishart_frozen", "invwishart_frozen")  # their `logpdf` wants a batch along its last axis


class Distribution(ABC):
    @property
    @abstractmethod
    def example(self) -> Point:
        """A valid draw, as NumPy arrays."""

    @property
    def discrete(self) -> bool:
        """Whether any coordinate is."""
        return any(leaf.dtype != FLOAT for leaf in leaves(self.example))

    @property
    @abstractmethod
    def functions(self) -> list[Any]:
        """What `route_of` needs. A log density is among them once it has been traced."""

    @abstractmethod
    def draw(self, rng: Stream) -> Point:
        """Trace a draw."""

    @abstractmethod
    def log_density(self, x: Point) -> Value:
        """Trace the log density of a whole point."""

    @abstractmethod
    def check(self, points: Point) -> None:
        """`UserFunction.check` for each of `functions`, given a batch of draws."""

    def quantile_map(self) -> QuantileMap | None:
        """Draws as a function of uniforms, if there is a closed form for that."""
        return None

    def normal_map(self) -> QuantileMap | None:
        """Draws as a function of standard normals, if the quantiles are known."""
        return None


class Pair(Distribution):
    """`(draw(rng), log_q(x))`."""

    def __init__(self, draw: Callable[..., Any], log_q: Callable[..., Any], name: str, settings: Settings) -> None:
        self._draw = UserFunction(draw, f"{name}[0]", (), Output(), settings, draws=True)
        self._draws = restarting(lambda: self._draw.evaluate(words=_EXAMPLE_WORDS))
        self._log_q, self._name, self._settings = log_q, f"{name}[1]", settings
        self._density: list[UserFunction] = []

    @property
    def example(self) -> Point:
        return map_leaves(lambda form, draws: np.array(draws[0], form.dtype), self._draw.example, self._draws)

    @property
    def functions(self) -> list[Any]:
        return [self._draw, *self._density]

    def draw(self, rng: Stream) -> Point:
        return self._draw(rng=rng)

    def log_density(self, x: Point) -> Value:
        # Draws that began as integers may have turned out to be floats since the last trace.
        examples = (self.example,)
        if not any(map_leaves(dtype_of, f.examples) == map_leaves(dtype_of, examples) for f in self._density):
            self._density = [UserFunction(self._log_q, self._name, examples, LogDensity(), self._settings)]
        return self._density[0](x)

    def check(self, points: Point) -> None:
        self._draw.check()
        for density in self._density:
            density.check(points)


@dataclass(frozen=True)
class _PythonDraws:
    """Stands among `functions` for an `rvs` method."""

    name: str
    reason: str
    compiled: bool = False


class _Object(Distribution):
    """Anything with `rvs` and `logpdf` or `logpmf`. Both get whole batches, as a call to SciPy is slow."""

    def __init__(self, spec: Any, name: str, settings: Settings) -> None:
        self._spec, self._name = spec, name
        self._method = "logpdf" if hasattr(spec, "logpdf") else "logpmf"
        users = class_name(getattr(spec, "dist", spec)) is None
        route = settings.compile if users else settings.compile or "auto"
        self._settings = replace(settings, args=(), vectorized=True, compile=route)
        self._density: UserFunction | None = None
        self._python_quantiles: list[_PythonDraws] = []
        self._must_compile = settings.compile is True

    @functools.cached_property
    def example(self) -> Point:
        draws = as_point(self._rvs(3, _EXAMPLE_WORDS[0]), f"what {self._name}.rvs returns")
        if isinstance(draws, dict) or draws.shape[:1] != (3,) or np.isnan(draws).any():
            raise ValueError(
                f"{self._name}.rvs(size=3) must return an array of 3 points along axis 0, without NaN; "
                f"it returned {brief(draws)}. Are the parameters valid?"
            )
        return draws[0, ...]

    @property
    def discrete(self) -> bool:
        return self._method == "logpmf" or super().discrete

    @property
    def functions(self) -> list[Any]:
        return [*self._python_draws(), *self._python_quantiles, *([self._density] if self._density else [])]

    def _python_draws(self) -> list[_PythonDraws]:
        kind = getattr(getattr(self._spec, "dist", None), "name", None) or type(self._spec).__name__
        return [_PythonDraws(self._name, f"draws from {kind} come from its own method, in Python")]

    def _rvs(self, count: int, words: Array) -> Any:
        univariate = inherits(self._spec, "rv_frozen")
        size = (count, *np.shape(self._spec.support()[0])) if univariate else count
        return self._spec.rvs(size=size, random_state=numpy_generator(words))

    def _serve(self, words: Array) -> Array:
        draws, example = np.asarray(self._rvs(len(words), words[0])), self.example
        if draws.size != len(words) * example.size or not np.can_cast(draws.dtype, example.dtype, "same_kind"):
            raise ValueError(
                f"{self._name}.rvs(size={len(words)}) must return as many points of {example.dtype} and "
                f"shape {example.shape}, as it did before; it returned {draws.dtype} of shape {draws.shape}."
            )
        return draws.reshape(len(words), *example.shape)  # SciPy drops a batch axis of length 1

    def draw(self, rng: Stream) -> Point:
        return call_python(self._serve, rng.spawn(), self.example)

    def normal_map(self) -> QuantileMap | None:
        if class_name(self._spec) == "multivariate_normal_frozen":
            return multivariate_normal_map(self._spec.mean, self._spec.cov, lambda normal: normal)
        member, example = Member.of(self._spec, self._name), self.example
        if member and (formula := from_normals(member.family.name)):
            return QuantileMap(
                example.size, lambda z: _placed(member, formula(np.reshape(z, example.shape), *member.shapes))
            )
        if self._must_compile or not inherits(self._spec, "rv_frozen"):
            return None

        def point(normals: Value) -> Point:
            reason = f"the quantiles of {self._spec.dist.name} come from its own methods, in Python"
            self._python_quantiles = [_PythonDraws(self._name, reason)]
            serve = functools.partial(by_scipy, self._spec, example.dtype)
            return call_python(serve, np.reshape(normals, example.shape), example)

        return QuantileMap(example.size, point)

    def log_density(self, x: Point) -> Value:
        if self._density is None:
            method = getattr(self._spec, self._method)
            if class_name(self._spec) in _POINTS_LAST:
                method = functools.partial(_with_points_last, method)
            # SciPy gives -inf between the integers, which rounding the point would hide.
            example = self.example.astype(FLOAT) if inherits(self._spec, "rv_frozen") else self.example
            self._density = UserFunction(method, f"{self._name}.{self._method}", (example,), Reals(), self._settings)
        return np.sum(self._density(x))

    def check(self, points: Point) -> None:
        if self._density:
            self._density.check(points)


def _with_points_last(logpdf: Callable[[Array], Array], points: Array) -> Array:
    return logpdf(np.moveaxis(points, 0, -1))


class _Tabled(_Object):
    """One of SciPy's that `random/families.py` can draw from."""

    def __init__(self, spec: Any, draw: Callable[[Stream], Value], name: str, settings: Settings) -> None:
        super().__init__(spec, name, settings)
        self._draw = draw

    @functools.cached_property
    def example(self) -> Point:
        with np.errstate(all="ignore"):
            return np.array(self._draw(Stream(_EXAMPLE_WORDS[0])))

    def _python_draws(self) -> list[_PythonDraws]:
        return []

    def draw(self, rng: Stream) -> Point:
        return self._draw(rng)

    def quantile_map(self) -> QuantileMap | None:
        if class_name(self._spec) == "multivariate_normal_frozen":
            return multivariate_normal_map(self._spec.mean, self._spec.cov)
        member = Member.of(self._spec, self._name)
        quantile = member and standard_quantile(member.family.name)
        if not member or not quantile:
            return None
        return QuantileMap(
            math.prod(member.shape),
            lambda unit: _placed(member, quantile(np.reshape(unit, member.shape), *member.shapes)),
        )


class _Dirichlet(_Tabled):
    def log_density(self, x: Point) -> Value:
        """SciPy's own raises off the simplex, where we need -inf."""
        alpha = np.array(self._spec.alpha, FLOAT)
        constant = math.lgamma(alpha.sum()) - sum(map(math.lgamma, alpha))
        inside = np.all(x >= 0.0) & (np.abs(np.sum(x) - 1.0) <= 1e-9)
        return np.where(inside, constant + np.sum((alpha - 1.0) * np.log(np.where(alpha == 1.0, 1.0, x))), -np.inf)


def _draw_member(member: Member, rng: Stream) -> Value:
    return _placed(member, UNIVARIATE[member.family.name](rng, member.shape, *member.shapes))


def _placed(member: Member, standard: Value) -> Value:
    return standard + member.loc.astype(INT) if member.discrete else member.loc + member.scale * standard


def from_object(spec: Any, member: Member | None, name: str, settings: Settings) -> Distribution:
    """`member` is `spec` as one of SciPy's named families, if it is one."""
    kind = class_name(spec)
    single: _Object
    if member and member.family.name in UNIVARIATE:
        single = _Tabled(spec, functools.partial(_draw_member, member), name, settings)
    elif kind in MULTIVARIATE:
        draw = MULTIVARIATE[kind]
        single = (_Dirichlet if kind == "dirichlet_frozen" else _Tabled)(
            spec, lambda rng: draw(rng, spec), name, settings
        )
    else:
        single = _Object(spec, name, settings)
    single.example  # noqa: B018 (made now, outside any trace, so that a bad object fails at once)
    if settings.compile is True and single.functions:
        raise ValueError(f"compile=True, but for {name}, {single.functions[0].reason}. Use compile='auto'.")
    return single
