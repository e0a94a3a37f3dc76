"""`buffon.integrate`, `buffon.expect` and `buffon.simulate`."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, Literal

import numpy as np

from buffon.integration.integrand import Integrand, OverBox, OverDistribution, Simulated
from buffon.integration.plain import plain_monte_carlo
from buffon.integration.region import Box
from buffon.integration.tolerance import Goal
from buffon.random.bits import Seed, root_key
from buffon.results.estimate import Estimate
from buffon.runtime.function import restarting, route_of
from buffon.runtime.settings import Compile, Settings, one_of

Method = Literal["auto", "mc"]


def integrate(
    f: Callable[..., Any],
    bounds: Any,
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    method: Method = "auto",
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
    """The integral of `f(x)`, which gives a number or an array.

    `bounds=(a, b)` makes `x` a number, and `[(a, b), ...]` a vector; ends may be infinite. For another region, return
    0 outside it. With `n`, that many points are used. Otherwise the run goes on until
    `stderr <= max(atol, rtol * abs(value))` in every entry; by default `rtol` is 1e-3.

    >>> import buffon
    >>> area = buffon.integrate(lambda x: x @ x < 1, [(-1, 1), (-1, 1)], rng=1)
    >>> abs(area.value - 3.14159) < 4 * area.stderr < 0.013
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    one_of("method", method, ("auto", "mc"))
    goal, box = Goal.checked(n, rtol, atol, max_evals), Box.checked(bounds)
    integrand = OverBox(f, box, settings)
    if box.sign == 0:
        zero = np.zeros_like(integrand.function.example)
        return Estimate(zero, zero, n_evals=0, reason=route_of(integrand.functions), method="an empty region")
    return _estimate(integrand, goal, rng, settings)


def expect(
    h: Callable[..., Any],
    dist: Any,
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    method: Method = "auto",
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
    """The mean of `h(x)` for `x` from `dist`: a frozen SciPy distribution, a list or dict of those, a pair of functions
    `(draw(rng), log_q(x))`, or any object with `rvs`. The other arguments are those of `integrate`.

    >>> import buffon
    >>> from scipy import stats
    >>> moment = buffon.expect(lambda x: x**2, stats.norm(0, 3), n=10**6, rng=1)
    >>> abs(moment.value - 9) < 4 * moment.stderr < 0.06
    True
    """
    settings = Settings.checked(args, threads, compile, vectorized, progress, max_seconds, executor)
    one_of("method", method, ("auto", "mc"))
    goal = Goal.checked(n, rtol, atol, max_evals)
    return _estimate(OverDistribution(h, dist, settings), goal, rng, settings)


def simulate(
    f: Callable[..., Any],
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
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

    The other arguments are those of `integrate`.

    >>> import buffon
    >>> sevens = buffon.simulate(lambda rng: rng.integers(1, 7) + rng.integers(1, 7) == 7, n=10**6, rng=1)
    >>> abs(sevens.value - 1 / 6) < 4 * sevens.stderr < 0.002
    True
    """
    settings = Settings.checked(args, threads, compile, False, progress, max_seconds, executor)
    goal = Goal.checked(n, rtol, atol, max_evals)
    return _estimate(Simulated(f, settings), goal, rng, settings)


def _estimate(integrand: Integrand, goal: Goal, rng: Seed, settings: Settings) -> Estimate:
    key = root_key(rng)
    return restarting(lambda: plain_monte_carlo(integrand, goal, key, settings))
