"""Ties SciPy's distribution objects, frozen or not, to ours."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from scipy import stats

from buffon.compiler.table import implements
from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value
from buffon.library.stats import bounded, counts, half_line, multivariate, real_line
from buffon.library.stats.frozen import Frozen
from buffon.library.stats.known import real, select
from buffon.library.stats.univariate import Continuous, Discrete

FAMILIES = real_line.FAMILIES | half_line.FAMILIES | bounded.FAMILIES | counts.FAMILIES

_TAILS = "cdf logcdf sf logsf ppf isf"
_UNIVARIATE = "scipy.stats._distn_infrastructure"
_MULTIVARIATE = "scipy.stats._multivariate"
# By SciPy's name: our class, its methods, and the attributes in which a frozen one keeps its parameters.
_OF_VECTORS: dict[str, tuple[Callable[..., Frozen], str, str]] = {
    "multivariate_normal": (multivariate.MultivariateNormal, "pdf logpdf", "mean cov_object"),
    "multivariate_t": (multivariate.MultivariateT, "pdf logpdf", "loc shape df"),
    "dirichlet": (multivariate.Dirichlet, "pdf logpdf", "alpha"),
    "multinomial": (multivariate.Multinomial, "pmf logpmf", "n p"),
}
_NEWER_METHODS = {
    "pdf": "pdf", "logpdf": "logpdf", "cdf": "cdf", "logcdf": "logcdf",
    "ccdf": "sf", "logccdf": "logsf", "icdf": "ppf", "iccdf": "isf",
}  # fmt: skip


def _register(module: str, kind: str, methods: str, freeze: Callable[..., Frozen]) -> None:
    """Each method of `kind` takes the point, and then whatever `freeze` takes after the object."""

    def entry(method: str) -> Callable[..., Value]:
        def call(theirs: Any, *args: Value, **kwargs: Value) -> Value:
            point = args[:1] or [kwargs.pop(name) for name in ("x", "k", "q") if name in kwargs]
            return getattr(freeze(theirs, *args[1:], **kwargs), method)(*point)

        return call

    for method in methods.split():
        implements(module, f"{kind}.{method}")(entry(method))


def _refuse_subclass(theirs: Any, module: str) -> None:
    if type(theirs).__module__ != module:
        raise _not_compiled(type(theirs).__name__)


def _not_compiled(name: str) -> Untraceable:
    return Untraceable(f"the distribution {name} is not compiled; write its log density with NumPy")


def _is_scipys(generator: Any) -> bool:
    """Freezing makes a copy, so identity cannot tell; and a subclass may take any name."""
    original: Any = getattr(stats, generator.name, None)
    return (
        type(generator) is type(original)
        and (generator.a, generator.b) == (original.a, original.b)
        and np.isnan(generator.badvalue)
    )


@implements("scipy.stats", "rv_continuous.__call__ rv_continuous.freeze")  # `rv_discrete` has the same two
def _univariate(generator: Any, /, *args: Value, **kwargs: Value) -> Frozen:
    if not _is_scipys(generator):
        raise _not_compiled(type(generator).__name__)
    name = f"scipy.stats.{generator.name}"
    if generator.name not in FAMILIES:
        raise _not_compiled(name)
    discrete = isinstance(generator, stats.rv_discrete)
    defaults = dict.fromkeys((generator.shapes or "").replace(",", " ").split(), Parameter.empty)
    defaults |= {"loc": 0} if discrete else {"loc": 0, "scale": 1}  # type: ignore[dict-item]
    given = Signature(
        [Parameter(key, Parameter.POSITIONAL_OR_KEYWORD, default=default) for key, default in defaults.items()]
    ).bind(*args, **kwargs)
    values = {key: real(value) for key, value in given.arguments.items()}
    loc, scale = values.pop("loc", real(0)), values.pop("scale", real(1))
    return (Discrete if discrete else Continuous)(name, FAMILIES[generator.name], (*values.values(),), loc, scale)


def _frozen_univariate(frozen: Any) -> Frozen:
    _refuse_subclass(frozen, _UNIVARIATE)
    return _univariate(frozen.dist, *frozen.args, **frozen.kwds)


_register("scipy.stats", "rv_continuous", f"pdf logpdf {_TAILS}", _univariate)
_register("scipy.stats", "rv_discrete", f"pmf logpmf {_TAILS}", _univariate)
_register(_UNIVARIATE, "rv_frozen", _TAILS, _frozen_univariate)
_register(_UNIVARIATE, "rv_continuous_frozen", "pdf logpdf", _frozen_univariate)
_register(_UNIVARIATE, "rv_discrete_frozen", "pmf logpmf", _frozen_univariate)


def _register_multivariate(name: str, ours: Callable[..., Frozen], methods: str, attributes: str) -> None:
    def freeze(generator: Any, /, *args: Value, seed: Any = None, **kwargs: Value) -> Frozen:
        _refuse_subclass(generator, _MULTIVARIATE)
        return ours(*args, **kwargs)

    def from_frozen(frozen: Any) -> Frozen:
        return freeze(frozen, *(getattr(frozen, attribute) for attribute in attributes.split()))

    implements(_MULTIVARIATE, f"{name}_gen.__call__")(freeze)
    _register(_MULTIVARIATE, f"{name}_gen", methods, freeze)
    _register(_MULTIVARIATE, f"{name}_frozen", methods, from_frozen)


for _name, _row in _OF_VECTORS.items():
    _register_multivariate(_name, *_row)


class _Newer(Frozen):
    """`stats.Normal` and its kind, which have other names for the methods and refuse infinite parameters."""

    def __init__(self, name: str, generator: Any, loc: Value, scale: Value) -> None:
        self.name = name
        classic = _univariate(generator, loc, select(np.isfinite(loc) & np.isfinite(scale), scale, np.nan))
        vars(self).update({theirs: getattr(classic, ours) for theirs, ours in _NEWER_METHODS.items()})


@implements("scipy.stats", "Normal")
def _normal(*, mu: Value = 0.0, sigma: Value = 1.0) -> Frozen:
    return _Newer("scipy.stats.Normal", stats.norm, real(mu), real(sigma))


@implements("scipy.stats", "Uniform")
def _uniform(*, a: Value, b: Value) -> Frozen:
    return _Newer("scipy.stats.Uniform", stats.uniform, real(a), real(b) - real(a))


def _newer(theirs: Any) -> Frozen:
    if type(theirs) in (stats.Normal, type(stats.Normal())):
        return _normal(mu=theirs.mu, sigma=theirs.sigma)
    if type(theirs) is stats.Uniform:
        return _uniform(a=theirs.a, b=theirs.b)
    raise _not_compiled(type(theirs).__name__)


_register("scipy.stats", "Normal", " ".join(_NEWER_METHODS), _newer)  # which all of its kind inherit
