"""SciPy's methods for any univariate family: location and scale, the support, and invalid parameters."""

from dataclasses import dataclass, replace

import numpy as np

from buffon.compiler.tracing import Untraceable
from buffon.compiler.values import Value, is_traced
from buffon.library.stats.family import Family, Formula, log_chance
from buffon.library.stats.frozen import Frozen
from buffon.library.stats.known import both, either, equals, over, real, select, spread


@dataclass(frozen=True)
class Univariate(Frozen):
    name: str
    family: Family
    shapes: tuple[Value, ...]
    loc: Value
    scale: Value

    def cdf(self, x: Value) -> Value:
        return self._tail(x, self._chance(upper=False), left=0.0, right=1.0)

    def sf(self, x: Value) -> Value:
        return self._tail(x, self._chance(upper=True), left=1.0, right=0.0)

    def logcdf(self, x: Value) -> Value:
        return self._tail(x, self.family.logcdf or self._log_chance(upper=False), left=-np.inf, right=0.0)

    def logsf(self, x: Value) -> Value:
        return self._tail(x, self.family.logsf or self._log_chance(upper=True), left=0.0, right=-np.inf)

    def ppf(self, q: Value) -> Value:
        return self._quantile(real(q), 1 - real(q))

    def isf(self, q: Value) -> Value:
        return self._quantile(1 - real(q), real(q))

    @property
    def _support(self) -> tuple[Value, Value]:
        return self.family.support(*self.shapes)

    def _checked(self, value: Value) -> Value:
        """`value`, or NaN where the parameters are invalid."""
        return select(both(self.family.valid(*self.shapes), self.scale > 0), value, np.nan)

    def _spread(self, value: Value, x: Value) -> Value:
        return spread(value, x, self.loc, self.scale, *self.shapes)

    def _shifted(self, x: Value) -> Value:
        return x if equals(self.loc, 0) else x - self.loc

    def _scaled(self, shifted: Value) -> Value:
        """A true division wherever rounding could carry a point across an end of the support."""
        exact = not equals(self.scale, 1) and not all(map(_is_scale_free, self._support))
        return shifted / self.scale if exact else over(shifted, self.scale)

    def _log_density(self, x: Value) -> Value:
        """Checks and constants are worked out at the parameters' own shape, and only then meet `x`."""
        family, shifted = self.family, self._shifted(x)
        z = self._scaled(shifted)
        logs = (self._log(shifted, z),) if family.takes_log else ()
        constant = self._checked(family.constant(*self.shapes) - np.log(self.scale))
        in_units = z if family.unit == 1 else over(shifted, family.unit * self.scale)
        inside = family.kernel(in_units, *logs, *self.shapes)
        inside = inside if equals(constant, 0) else inside + constant
        return self._spread(select(self._outside(shifted, z), self._checked(-np.inf), inside), x)

    def _log(self, shifted: Value, z: Value) -> Value:
        return np.log(z) if is_traced(shifted) else np.log(shifted) - np.log(self.scale)

    def _outside(self, shifted: Value, z: Value) -> Value:
        """False for NaN. The data alone decides this where it can."""
        low, high = self._support
        lower = shifted if _is_scale_free(low) else z
        if self.family.excludes_low:
            return either(lower <= low, (shifted if _is_scale_free(high) else z) >= high)
        return either(
            np.False_ if equals(low, -np.inf) else lower < low, np.False_ if equals(high, np.inf) else z > high
        )

    def _tail(self, x: Value, formula: Formula, *, left: float, right: float) -> Value:
        x = real(x)
        z, is_left = self._on_axis(self._scaled(self._shifted(x)))
        value = select(is_left, left, select(z >= self._support[1], right, formula(z, *self.shapes)))
        return self._spread(self._checked(select(np.isnan(z), np.nan, value)), x)

    def _on_axis(self, z: Value) -> tuple[Value, Value]:
        """Where to evaluate a tail for `z`, and whether there is no mass at or below it."""
        return z, z <= self._support[0]

    def _chance(self, *, upper: bool) -> Formula:
        family, order = self.family, -1 if upper else 1
        this, other = (family.cdf, family.sf)[::order]
        log_this, log_other = (family.logcdf, family.logsf)[::order]
        if this:
            return this
        if log_this:
            return lambda *args: np.exp(log_this(*args))
        if log_other:
            return lambda *args: -np.expm1(log_other(*args))
        if other:
            return lambda *args: 1 - other(*args)
        raise Untraceable(f"the distribution function of {self.name} is not compiled")

    def _log_chance(self, *, upper: bool) -> Formula:
        this, other = self._chance(upper=upper), self._chance(upper=not upper)
        return lambda *args: log_chance(this(*args), other(*args))

    def _quantile(self, below: Value, above: Value) -> Value:
        if self.family.quantile is None:
            raise Untraceable(f"the quantiles of {self.name} are not compiled")
        low, high = self._support
        z = select((below > 0) & (above > 0), self.family.quantile(below, above, *self.shapes), np.nan)
        z = select(below == 0, low, select(above == 0, high, z))
        return self._spread(z * self._checked(self.scale) + self.loc, below)


class Continuous(Univariate):
    def logpdf(self, x: Value) -> Value:
        return self._log_density(real(x))

    def pdf(self, x: Value) -> Value:
        return np.exp(self.logpdf(x))


class Discrete(Univariate):
    def logpmf(self, k: Value) -> Value:
        return self._log_density(real(k))

    def pmf(self, k: Value) -> Value:
        return np.exp(self.logpmf(k))

    def _outside(self, shifted: Value, z: Value) -> Value:
        return either(super()._outside(shifted, z), np.floor(z) < z)

    def _on_axis(self, z: Value) -> tuple[Value, Value]:
        return np.floor(z), z < self._support[0]

    def _chance(self, *, upper: bool) -> Formula:
        """A family with no formula for its tails has a finite support, over which its masses are summed."""
        if self.family.cdf or self.family.logsf or is_traced(self._support):
            return super()._chance(upper=upper)
        low, high = self._support
        counts = np.arange(np.min(low), np.max(high) + 1)
        shapes = tuple(np.expand_dims(shape, -1) for shape in self.shapes)
        masses = replace(self, shapes=shapes, loc=real(0)).pmf(counts)
        return lambda k, *_: np.sum(np.where((counts > np.expand_dims(k, -1)) == upper, masses, 0.0), axis=-1)


def _is_scale_free(end: Value) -> bool:
    return any(equals(end, number) for number in (-np.inf, 0, np.inf))
