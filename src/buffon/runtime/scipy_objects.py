"""Recognising SciPy's distributions by their classes, since importing SciPy is left to the user."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from buffon.compiler.graph import Array, Shape

# The newer classes that have an older twin: `(scipy.stats, object) -> frozen`.
_TWINS: dict[str, Any] = {
    "StandardNormal": lambda stats, _: stats.norm(),
    "Normal": lambda stats, new: stats.norm(new.mu, new.sigma),
    "Uniform": lambda stats, new: stats.uniform(new.a, new.b - new.a),
    "Logistic": lambda stats, _: stats.logistic(),
    "Binomial": lambda stats, new: stats.binom(new.n, new.p),
}


def class_name(spec: Any) -> str | None:
    """None unless SciPy defines the class itself: a user's subclass may do anything."""
    return type(spec).__name__ if type(spec).__module__.startswith("scipy.stats.") else None


def inherits(spec: Any, name: str) -> bool:
    return any(base.__name__ == name and base.__module__.startswith("scipy.") for base in type(spec).__mro__)


class _Sampled:
    """One of the newer kind, with the older methods."""

    def __init__(self, new: Any) -> None:
        self._new, self._discrete = new, inherits(new, "DiscreteDistribution")
        setattr(self, *(("logpmf", new.logpmf) if self._discrete else ("logpdf", new.logpdf)))

    def rvs(self, size: int, random_state: np.random.Generator) -> Any:
        draws = self._new.sample(size, rng=random_state)
        return draws.astype(int) if self._discrete and np.isfinite(draws).all() else draws

    def __repr__(self) -> str:
        return repr(self._new)


def frozen(spec: Any, name: str) -> Any:
    """`spec`, as a frozen distribution of the older kind if it is one of SciPy's."""
    kind = class_name(spec)
    if inherits(spec, "_ProbabilityDistribution"):
        twin = _TWINS.get(kind or "") if type(spec).__module__.endswith("_new_distributions") else None
        return twin(sys.modules["scipy.stats"], spec) if twin else _Sampled(spec)
    if inherits(spec, "rv_generic") and not spec.shapes:
        return spec()
    if inherits(spec, "rv_generic") or inherits(spec, "multi_rv_generic"):
        call = f"{spec.name}({spec.shapes})" if hasattr(spec, "shapes") else f"{type(spec).__name__[:-4]}(...)"
        raise TypeError(f"{name} is a family without its parameters. Give it them, as in stats.{call}.")
    return spec


@dataclass(frozen=True)
class Member:
    """One of SciPy's named univariate families, with parameters that may be arrays."""

    family: Any
    shapes: tuple[Array, ...]
    loc: Array
    scale: Array

    @classmethod
    def of(cls, spec: Any, name: str) -> "Member | None":
        """None if `spec` is anything else."""
        if not (class_name(spec) and inherits(spec, "rv_frozen")):
            return None
        family: Any = getattr(sys.modules["scipy.stats"], spec.dist.name, None)
        if type(family) is not type(spec.dist):
            return None
        names = [*(family.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": 0.0, "scale": 1.0} | dict(zip(names, spec.args)) | spec.kwds
        *shapes, loc, scale = (np.array(given[key], float) for key in names)
        member = cls(family, tuple(shapes), loc, scale)
        with np.errstate(all="ignore"):
            low, high = spec.support()
        if np.shape(low) != member.shape:  # a parameter is itself a vector, as for poisson_binom
            return None
        valid = not np.isnan([low, high]).any() and np.isfinite(loc).all() and np.isfinite(scale).all()
        if not valid or (member.discrete and np.any(loc % 1)):
            shown = ", ".join(f"{key}={given[key]}" for key in names[: -1 if member.discrete else None])
            raise ValueError(f"{name} has invalid parameters: {family.name}({shown}). See help(stats.{family.name}).")
        return member

    @classmethod
    def joined(cls, members: "list[Member]") -> "Member":
        """Members of one family and shape, along a new first axis."""
        rows = [np.broadcast_arrays(*member.shapes, member.loc, member.scale) for member in members]
        *shapes, loc, scale = map(np.stack, zip(*rows))
        return cls(members[0].family, tuple(shapes), loc, scale)

    @property
    def discrete(self) -> bool:
        return inherits(self.family, "rv_discrete")

    @property
    def shape(self) -> Shape:
        return np.broadcast(*self.shapes, self.loc, self.scale).shape

    def frozen(self) -> Any:
        return self.family(*self.shapes, self.loc, *([] if self.discrete else [self.scale]))
