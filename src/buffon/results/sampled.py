"""What results that hold points share: functions of the points, and expectations."""

from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple, Self

import numpy as np

from buffon.compiler.graph import Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.diagnostics.chains import not_finite_warning
from buffon.diagnostics.columns import Columns, entry_name, list_names
from buffon.diagnostics.means import Mean
from buffon.diagnostics.verdict import issue
from buffon.random.bits import Seed
from buffon.results.estimate import Estimate, Running
from buffon.results.result import Body, Result
from buffon.results.summary import Summary
from buffon.results.text import elided, shown_rows
from buffon.runtime.compiled import apply
from buffon.runtime.function import UserFunction, route_of
from buffon.runtime.outputs import Output
from buffon.runtime.points import brief, take_points
from buffon.runtime.settings import Compile, Settings

LogDensity = Callable[[Tree], Array]

_FEWEST_EVENTS = 10


class Average(NamedTuple):
    mean: Mean
    running: Running
    doubts: dict[str, Array]  # a warning with `{}` for names, and the entries that it concerns


class Sampled(Result):
    _log_density: LogDensity | None
    _threads: int

    @abstractmethod
    def _held(self) -> Tree:
        """The points as the user sees them."""

    @abstractmethod
    def _points(self) -> Tree:
        """The points that count, along axis 0."""

    @abstractmethod
    def _columns(self) -> Columns: ...

    @abstractmethod
    def _average(self, values: Array) -> Average:
        """The mean of values at `_points`, shaped (point, entry)."""

    @abstractmethod
    def _summary(self, indices: Array) -> Summary:
        """Some rows of the summary, quickly."""

    @abstractmethod
    def _remarks(self) -> list[str]: ...

    def expect(
        self,
        h: Callable[[Any], Any] | None = None,
        *,
        compile: Compile = "auto",
        vectorized: bool = False,
        executor: Executor | None = None,
    ) -> Any:
        """An `Estimate` of the mean of `h(x)` under the target, or of `x` itself. A dict gives a dict."""
        if h is None:
            values, reason = self._points(), self.reason
        else:
            values, reason = self._evaluate(h, None, compile, vectorized, executor, allow_infinite=False)

        def estimate(value: Tree, name: str) -> Any:
            if isinstance(value, dict):
                return {key: estimate(item, str(key)) for key, item in value.items()}
            return self._estimate(value, name, reason, is_event=h is not None or value.dtype == bool)

        return estimate(values, "x" if h is None else "h(x)")

    def _estimate(self, values: Array, name: str, reason: str | None, *, is_event: bool) -> Estimate:
        shape, flat = values.shape[1:], values.reshape(len(values), -1)
        mean, (counts, *history), doubts = self._average(flat)
        if not self.warnings:
            doubts[not_finite_warning("{}")] = ~np.isfinite(mean.value)
        warnings = []
        for text, concerned in (doubts | (_rare_events(flat, mean) if is_event else {})).items():
            if len(entries := np.flatnonzero(concerned)):
                names = [entry_name(name, shape, k) for k in entries[:3]]
                warnings.append(text.format(list_names(names, len(entries))))
        issue(warnings)
        value, stderr, dof = (part.reshape(shape) for part in mean)
        means, errors = (part.reshape(len(counts), *shape) for part in history)
        return self._derived(Estimate(value, stderr, dof=dof, running=(counts, means, errors)), reason, warnings)

    def _derived(self, estimate: Estimate, reason: str | None, warnings: list[str]) -> Estimate:
        """`estimate` as an outcome of this run, whose warnings were issued when it ended."""
        estimate.n_evals, estimate.method, estimate.reason = self.n_evals, self.method, reason
        estimate.warnings = self.warnings + warnings
        return estimate

    def _evaluate(
        self,
        h: Callable[..., Any],
        rng: Seed,
        compile: Compile,
        vectorized: bool,
        executor: Executor | None,
        *,
        allow_infinite: bool,
    ) -> tuple[Tree, str | None]:
        """`h` at `_points`, and why this run or `h` was not compiled."""
        points, settings = (self._points(), Settings.checked((), self._threads, compile, vectorized, executor=executor))
        if vectorized and rng is not None:
            raise ValueError("A function that draws takes one point at a time: leave out vectorized or rng.")
        example = map_leaves(lambda leaf: np.array(leaf[0]), points)
        function = UserFunction(h, "h", (example,), Output(), settings, draws=rng is not None)
        values = apply(function, points, rng)
        for leaf in leaves(values):
            if leaf.dtype.kind == "f" and (bad := np.isnan(leaf) if allow_infinite else ~np.isfinite(leaf)).any():
                index = np.unravel_index(np.argmax(bad), bad.shape)[0]
                raise ValueError(
                    f"h returned {brief(leaf[index])} at {brief(take_points(points, index))}. "
                    "It must give a number wherever the target has mass."
                )
        return values, "\n".join(filter(None, [self.reason, route_of([function])])) or None

    def _copy_for_map(self, reason: str | None) -> Self:
        mapped = object.__new__(type(self))
        vars(mapped).update(vars(self), reason=reason, _log_density=None)
        mapped.warnings, mapped.notes = list(self.warnings), list(self.notes)
        return mapped

    def _curve(self) -> Callable[[Array], Array] | None:
        """The target's log density at a vector of numbers, if a point is one number."""
        log_density = self._log_density
        if log_density is None or self._columns().count != 1:
            return None
        points = self._points()
        return lambda grid: log_density(
            map_leaves(lambda leaf: grid.reshape(-1, *leaf.shape[1:]).astype(leaf.dtype), points)
        )

    def _body(self) -> Body:
        count = self._columns().count
        summary = self._summary(shown_rows(count))
        broken = [name for name, mean in zip(summary.names, summary["mean"]) if not np.isfinite(mean)]
        doubts = [not_finite_warning(list_names(broken, len(broken)))] if broken else []
        return Body(elided(summary.cells(), count), summary.remarks + self._remarks(), doubts)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_log_density": None}


def _rare_events(values: Array, mean: Mean) -> dict[str, Array]:
    """An error bar knows nothing of what was never seen."""
    remedy = "Use more points, or importance sampling aimed at the event."
    if values.dtype != bool:
        unseen = (mean.stderr == 0) & (mean.value == 0)
        return {"{} was 0 at every point, so its error of 0 means nothing unless it is always 0. " + remedy: unseen}
    hits = np.count_nonzero(values, axis=0) if values.shape[1] > 1 else np.array([np.count_nonzero(values)])
    rarer = np.minimum(hits, len(values) - hits)
    return {
        "The event {} was never seen, so its error of 0 means nothing. " + remedy: hits == 0,
        "The event {} held at every point, so its error of 0 means nothing. " + remedy: hits == len(values),
        f"The event {{}} held, or failed, at under {_FEWEST_EVENTS} points: too few for an error bar. " + remedy: (
            rarer > 0
        )
        & (rarer < _FEWEST_EVENTS),
    }
