"""`buffon.integrate`, `buffon.expect` and `buffon.simulate`."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, Literal

from buffon.integration.estimator import Estimator
from buffon.integration.integrand import Form, OverBox, OverDistribution, Simulated
from buffon.integration.region import Box
from buffon.integration.tolerance import Goal
from buffon.random.bits import Seed
from buffon.results.estimate import Estimate
from buffon.runtime.settings import Compile, Settings

Method = Literal["auto", "mc", "qmc", "vegas"]


def integrate(
    f: Callable[..., Any],
    bounds: Any,
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    method: Method = "auto",
    log: bool = False,
    covariance: bool = False,
    max_evals: int | None = None,
    max_seconds: float | None = None,
    args: tuple[Any, ...] = (),
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    compile: Compile = "auto",
    vectorized: bool = False,
) -> Estimate:
    """The integral of `f(x)`, which gives a number or an array, real or complex.

    `bounds=(a, b)` makes `x` a number, and `[(a, b), ...]` a vector; ends may be infinite. For another
    region, return 0 outside it. With `n`, at most and about that many calls are made. Otherwise the run goes
    on until `stderr <= max(atol, rtol * abs(value))` in every entry; by default `rtol` is 1e-3.

    `method` is `"mc"` (independent points), `"qmc"` (scrambled Sobol points), `"vegas"` (vegas+), or
    `"auto"`: Sobol points, under an adaptive map if that does better. With `log=True`, `f` gives the log of
    the integrand, and the result is the log of the integral. `covariance=True` gives the result a
    `.covariance` between its entries.

    >>> import buffon
    >>> area = buffon.integrate(lambda x: x @ x < 1, [(-1, 1), (-1, 1)], rng=1)
    >>> abs(area.value - 3.14159) < 4 * area.stderr < 0.013
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    estimator = Estimator(method, Goal.checked(n, rtol, atol, max_evals), covariance, settings)
    form, box = Form.checked(log=log), Box.checked(bounds, log=log)
    return estimator.estimate(lambda form: OverBox(f, box, form, settings), form, rng)


def expect(
    h: Callable[..., Any],
    dist: Any,
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    method: Method = "auto",
    antithetic: bool = False,
    control_means: Any = None,
    log: bool = False,
    covariance: bool = False,
    max_evals: int | None = None,
    max_seconds: float | None = None,
    args: tuple[Any, ...] = (),
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    compile: Compile = "auto",
    vectorized: bool = False,
) -> Estimate:
    """The mean of `h(x)` for `x` from `dist`.

    That is a frozen SciPy distribution, a list or dict of those, a pair of functions
    `(draw(rng), log_q(x))`, or any object with `rvs`.

    `antithetic=True` pairs each draw with the one at the opposite quantiles. With `control_means`, `h`
    returns `(value, *controls)`, where the controls have those means. The other arguments are those of
    `integrate`; `"auto"` is `"mc"` for a distribution whose quantiles have no closed form.

    >>> import buffon
    >>> from scipy import stats
    >>> moment = buffon.expect(lambda x: x**2, stats.norm(0, 3), n=10**6, rng=1)
    >>> abs(moment.value - 9) < 4 * moment.stderr < 0.06
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    estimator = Estimator(method, Goal.checked(n, rtol, atol, max_evals), covariance, settings)
    form = Form.checked(log, antithetic, control_means)
    return estimator.estimate(lambda form: OverDistribution(h, dist, form, settings), form, rng)


def simulate(
    f: Callable[..., Any],
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    antithetic: bool = False,
    control_means: Any = None,
    log: bool = False,
    covariance: bool = False,
    max_evals: int | None = None,
    max_seconds: float | None = None,
    args: tuple[Any, ...] = (),
    rng: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    compile: Compile = "auto",
) -> Estimate:
    """The mean of `f(rng)`, which runs one experiment with the methods of `numpy.random.Generator`.

    `antithetic=True` runs each experiment again with its uniform, integer, exponential and symmetric draws
    mirrored. The other arguments are those of `expect`.

    >>> import buffon
    >>> sevens = buffon.simulate(lambda rng: rng.integers(1, 7) + rng.integers(1, 7) == 7, n=10**6, rng=1)
    >>> abs(sevens.value - 1 / 6) < 4 * sevens.stderr < 0.002
    True
    """
    settings = Settings.checked(args, threads, compile, False, progress, max_seconds, executor)
    estimator = Estimator("mc", Goal.checked(n, rtol, atol, max_evals), covariance, settings)
    form = Form.checked(log, antithetic, control_means)
    return estimator.estimate(lambda form: Simulated(f, form, settings), form, rng)
