"""Functions of three numbers, in the styles that people write models in. All of `STYLES` must compile."""

import abc
import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import itertools
import logging
import math
import operator
import types
import warnings
from typing import NamedTuple

import numpy as np
from scipy import linalg, special, stats

_rng = np.random.default_rng(1)
T = np.linspace(0.1, 5, 40)
Y = np.sin(T) + 0.1 * _rng.normal(size=40)
ROWS = list(zip(T.tolist(), Y.tolist()))
RECORDS = [{"name": f"row {k}", "t": t, "y": y} for k, (t, y) in enumerate(ROWS)]
VECTORS = list(_rng.normal(size=(40, 3)))
RAGGED = [_rng.normal(size=n) for n in (3, 5, 2, 7)]
NAMES = ("a", "b", "c")
BOUNDS = {"a": (-2, 2), "b": (-1, 3), "c": (-3, 3)}
VERBOSE = False
logger = logging.getLogger("user_styles")
logger.setLevel(logging.WARNING)
STYLES = {}


def style(function, name=None):
    STYLES[name or function.__name__] = function
    return function


def misfit(a, b, c):
    return -0.5 * np.sum((Y - a * np.sin(b * T) - c) ** 2)


class Model(abc.ABC):
    scale = 2.0

    def __init__(self, t, y):
        self.t, self._y = t, y

    @property
    def y(self):
        return self._y

    @functools.cached_property
    def centred(self):
        return self.t - self.t.mean()

    @abc.abstractmethod
    def mean(self): ...

    def log_prior(self):
        return -self.scale

    def log_posterior(self):
        return self.log_prior() - np.sum((self.y - self.mean()) ** 2)


class Line(Model):
    def __init__(self, slope, offset=0.0):
        super().__init__(T, Y)
        self.slope, self.offset = slope, offset

    @property
    def y(self):
        return super().y - self.offset

    def mean(self):
        return self.slope * self.centred

    def log_prior(self):
        return super().log_prior() - self.slope**2

    @classmethod
    def from_vector(cls, x):
        return cls(x[0], offset=x[1])

    def set_vector(self, x):
        for name, value in zip(("slope", "offset"), x):
            setattr(self, name, value)

    def by_dict(self, x):
        self.__dict__.update(slope=x[0], offset=x[1])
        return self.log_posterior()


LINE, OTHER_LINE = Line(0.0), Line(0.0)
style(lambda x: Line.from_vector(x).log_posterior(), "subclass_made_in_the_call")
style(OTHER_LINE.by_dict)


@style
def outside_object_set_then_read(x):
    if x[2] > 1:
        return -np.inf
    LINE.set_vector(x)
    return LINE.log_posterior()


@dataclasses.dataclass
class Parameters:
    a: float
    b: float
    log_c: float = 0.0
    c: float = dataclasses.field(init=False)

    def __post_init__(self):
        self.c = np.exp(self.log_c)


@dataclasses.dataclass(frozen=True)
class Frozen:
    a: float
    b: float = 1.0


class Named(NamedTuple):
    a: float
    b: float
    c: float

    def total(self):
        return self.a + self.b * self.c


class Kind(enum.Enum):
    LINE = 1
    WAVE = 2


@style
def dataclass_parameters(x):
    p = Parameters(*x)
    return misfit(p.a, p.b, p.c)


style(lambda x: dataclasses.replace(Frozen(x[0]), b=x[1]).b * Frozen(x[2]).a, "frozen_dataclass")
style(lambda x: Named(*x)._replace(b=2.0).total(), "named_tuple")
style(lambda x: misfit(**dict(zip(NAMES, x))), "dict_of_zip")
style(lambda x: misfit(**{name: x[k] for k, name in enumerate(NAMES)}), "dict_comprehension")
style(lambda x: misfit(**vars(types.SimpleNamespace(a=x[0], b=x[1], c=x[2]))), "namespace")
style(functools.partial(lambda x, *, b, **rest: misfit(x[0], b, rest.get("c", x[2])), b=2.0), "partial")
style(lambda x: sum(x[i] * x[j] ** 2 for i, j in itertools.product(range(3), repeat=2)), "product")
style(lambda x: sorted(x)[1] + max(x, key=abs) + min(v * v for v in x), "sorting")
style(lambda x: functools.reduce(operator.mul, map(np.cos, x), 1.0), "reduce_and_map")
style(lambda x: sum(np.exp(-((y - x[0] * t) ** 2)) for t, y in ROWS), "generator_over_tuples")
style(lambda x: np.array([math.exp(-t * abs(x[0])) for t in T]) @ Y, "array_of_comprehension")
style(lambda x: sum(r for r in Y - x[0] if r > 0), "filtered_generator")
style(lambda x: len([r for r in Y if r > x[0]]) * x[1], "length_of_filtered_list")
style(lambda x: np.sum([[x[0] * s * t for s in T] for t in Y]), "nested_comprehension")
style(lambda x: sum(np.sum((group - x[k % 3]) ** 2) for k, group in enumerate(RAGGED)), "ragged_groups")
style(lambda x: sum(s := v * 2 for v in x) + s, "walrus")


@style
def bounds_in_a_dict(x):
    p = dict(zip(NAMES, x))
    for name, (low, high) in BOUNDS.items():
        if not low <= p[name] <= high:
            return -np.inf
    return misfit(**p)


PARAMETERS, SLOTS, BUFFER = {"a": 0.0, "b": 1.0, "c": 0.5}, [0.0, 0.0, 0.0], np.zeros(40)
OPTIONS = {"c": 0.5}


@style
def outside_dict(x):
    for name, value in zip(("a", "b"), x):
        PARAMETERS[name] = value
    return misfit(**PARAMETERS) + PARAMETERS["a"]


@style
def outside_dict_updated(x):
    OPTIONS.update({"a": x[0]}, b=x[1])
    return misfit(**OPTIONS)


@style
def outside_list(x):
    for k in range(len(SLOTS)):
        SLOTS[k] = x[k]
    return misfit(*SLOTS)


@style
def outside_buffer_after_a_guard(x):
    if x[0] > 1:
        return -np.inf
    BUFFER[:] = x[0] * T
    return np.sum((BUFFER - Y) ** 2)


def _uses_global():
    return _slope * T


@style
def global_as_a_parameter(x):
    global _slope
    _slope = x[0]
    return _uses_global() @ Y


@style
def copied_defaults(x):
    p = copy.deepcopy({"a": 1.0, "inner": {"b": 2.0}, "unused": 0})
    p["inner"]["b"] = x[1]
    del p["unused"]
    return misfit(p.pop("a"), p["inner"]["b"], p.setdefault("c", x[2]))


def finite_or_reject(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        value = function(*args, **kwargs)
        return value if np.isfinite(value) else -np.inf

    return wrapper


@style
@finite_or_reject
def decorated(x):
    return np.log(x[0]) + x[1]


@functools.lru_cache
def load(count):
    return np.random.default_rng(5).normal(size=count)


style(lambda x: np.sum((load(30) - x[0]) ** 2), "cached_loader")


def residuals(x):
    for t, y in ROWS:
        yield y - x[0] * t
    yield from x[1:]


style(lambda x: sum(r**2 for r in residuals(x)), "generator_function")


@style
def matching(x, kind=Kind.WAVE):
    match kind:
        case Kind.LINE:
            value = x[0]
        case Kind.WAVE | None:
            value = np.sin(x[0])
    match int(2 * x[1]), "tail":
        case 0, _:
            return value
        case k, "tail" if k > 0:
            return value * k
        case _:
            return -value


@style
def domain_error_is_rejected(x):
    try:
        value = math.log(x[0]) + math.sqrt(x[1] + 1)
    except ValueError:
        return -np.inf
    return value + x[2]


@style
def failed_cholesky_is_rejected(x):
    k = np.exp(-(np.subtract.outer(T[:9], T[:9]) ** 2)) + x[0] * np.eye(9)
    try:
        factor = linalg.cho_factor(k + 0.1 * np.eye(9))
        weights = linalg.cho_solve(factor, Y[:9])
    except np.linalg.LinAlgError:
        return -np.inf
    return -0.5 * Y[:9] @ weights - np.log(np.diag(factor[0])).sum()


@style
def failed_terms_are_skipped(x):
    total, tried = 0.0, 0
    for y in Y:
        try:
            tried += 1
            total += math.log(y + x[0])
            tried += 10
        except (ValueError, OverflowError):
            continue
    return total + tried


def checked(scale):
    if scale <= 0:
        raise ValueError(f"scale must be positive; got {scale:.3f}")
    return scale


@style
def own_error_is_caught(x):
    try:
        assert x[1] < 1, "too large"
        scale = checked(x[0])
    except AssertionError:
        scale = 3.0
    except Exception as error:  # noqa: F841
        scale = 2.0
    else:
        scale += 1
    finally:
        offset = x[2]
    return scale * offset


@style
def overflow_and_division(x):
    with contextlib.suppress(OverflowError):
        return min(math.exp(800 * x[0]), 2.0) + x[1]
    try:
        return 1.0 / max(float(x[1]), 0.0)
    except ZeroDivisionError:
        return 0.0


@style
def asks_forgiveness(x):
    try:
        c = BOUNDS["d"]
    except KeyError:
        c = 0.5
    try:
        count = len(x[0])
    except TypeError:
        count = 1
    try:
        import a_missing_accelerator as backend
    except ImportError:
        backend = np
    return backend.sin(x[0]) * c * count


@style
def quiet(x):
    with warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
        warnings.simplefilter("ignore")
        value = np.nan_to_num(np.log(x[0]))
    logger.debug(f"value {value}")
    logger.info("at %s", x)
    if VERBOSE:
        print(value)
    return value


@style
def message_for_an_error(x):
    if np.any(np.abs(x) > 50):
        message = f"{x} is out of range"
        raise ValueError(message)
    return x @ x


@style
def rows_as_dicts(x):
    total = 0.0
    for row in RECORDS:
        total += stats.norm.logpdf(row["y"], x[0] * row["t"], 1 + x[1] ** 2)
    return total


@style
def list_of_vectors(x):
    total = 0.0
    for vector, y in zip(VECTORS, Y.tolist()):
        total += np.log(special.expit(y * (vector @ x)))
    return total


def _rates(state, x):
    s, i = state
    return np.array([-(x[0] ** 2) * s * i, x[0] ** 2 * s * i - abs(x[1]) * i])


@style
def runge_kutta(x, dt=0.1):
    state, path = np.array([0.99, 0.01]), []
    for _ in T:
        k1 = _rates(state, x)
        k2 = _rates(state + dt / 2 * k1, x)
        k3 = _rates(state + dt / 2 * k2, x)
        k4 = _rates(state + dt * k3, x)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        path.append(state)
    return np.sum((np.array(path)[:, 1] - Y) ** 2)


@style
def euler_with_lists(x):
    s, i = [0.99], [0.01]
    for _ in range(100):
        new = 0.3 * np.tanh(x[0]) * s[-1] * i[-1]
        s.append(s[-1] - new)
        i.append(i[-1] + new - 0.1 * i[-1])
    return np.sum(np.diff(i[::10]) ** 2) + max(i) + len(s)


@style
def time_stepping_while(x):
    t, y = 0.0, 1.0
    while t < 3:
        y, t = y - 0.01 * np.sin(x[0] * y), t + 0.01
    return y


@style
def kalman_filter(x):
    move, see = np.array([[1, 0.1], [0, np.tanh(x[0])]]), np.array([[1.0, 0.0]])
    mean, cov, total = np.zeros((2, 1)), np.eye(2), 0
    for y in Y:
        mean, cov = move @ mean, move @ cov @ move.T + np.exp(x[1]) * np.eye(2)
        spread = see @ cov @ see.T + np.exp(x[2])
        gain, miss = cov @ see.T @ np.linalg.inv(spread), y - see @ mean
        mean += gain @ miss
        cov -= gain @ see @ cov
        total += -0.5 * (np.log(np.linalg.det(spread)) + (miss.T @ np.linalg.solve(spread, miss)).item())
    return total


@style
def hidden_markov(x):
    stay = special.expit(x[0])
    move, alpha = np.log([[stay, 1 - stay], [0.3, 0.7]]), np.zeros((len(Y), 2))
    for t in range(1, len(Y)):
        for j in range(2):
            alpha[t, j] = special.logsumexp(alpha[t - 1] + move[:, j]) - (Y[t] - x[1 + j]) ** 2
    return special.logsumexp(alpha[-1])


@style
def recursion_that_rejects(x):
    var = [1.0]
    for y in Y[:-1]:
        new = 0.3 + 0.2 * x[0] * y**2 + 0.5 * var[-1] + 0.2 * x[1]
        if new <= 0:
            return -np.inf
        var.append(new)
    return -np.sum(Y**2 / np.array(var) + np.log(var))


@style
def list_made_in_advance(x):
    level = [0.0] * len(Y)
    for t in range(1, len(Y)):
        level[t] = np.tanh(x[0]) * level[t - 1] + Y[t]
    return sum(level) + level[-1]


@style
def previous_value(x):
    total = 0.0
    for k, y in enumerate(Y):
        if k > 0:
            total += (y - x[0] * previous) ** 2  # noqa: F821
        previous = y  # noqa: F841
    return total


@style
def pairs_of_particles(x):
    places, energy = np.outer(T[:12], x) + np.array(VECTORS[:12]), 0.0
    for i in range(len(places)):
        for j in range(i + 1, len(places)):
            square = 0.0
            for d in range(3):
                square += (places[i, d] - places[j, d]) ** 2
            energy += 1 / (1 + square)
    return energy


@style
def two_buffers(x):
    old, new = Y * x[0], np.zeros(40)
    for _ in range(30):
        new[1:-1] = old[1:-1] + 0.2 * np.tanh(x[1]) ** 2 * (old[2:] - 2 * old[1:-1] + old[:-2])
        old, new = new, old
    return old @ T


@style
def state_in_a_list(x):
    state = [x[0], x[1]]
    for _ in range(50):
        state = [np.sin(state[1]), state[0]]
        state[0] += 0.1
    return state[0] * state[1]


@style
def newton(x):
    mean = anomaly = x[0]
    for _ in range(50):
        step = (anomaly - 0.3 * np.sin(anomaly) - mean) / (1 - 0.3 * np.cos(anomaly))
        anomaly = anomaly - step
        if abs(step) < 1e-13:
            break
    else:
        raise RuntimeError("no convergence")
    return anomaly


@style
def best_so_far(x):
    least = np.inf
    for t, y in ROWS:
        if (gap := abs(y - x[0])) < least:
            least, where = gap, t
    return where * x[1] + least


@style
def optional_result(x):
    terms = collections.defaultdict(float)
    for k, value in enumerate(x):
        terms[k % 2] += value**2
    return sum(terms.values()) + len({k % 2 for k in range(5)})


@style
def closure_with_a_counter(x):
    total = 0.0

    def add(value):
        nonlocal total
        total += value

    for y in Y:
        add(np.cos(x[0] * y))
    return total


def _legendre(n, z):
    if n < 2:
        return z**n
    return ((2 * n - 1) * z * _legendre(n - 1, z) - (n - 1) * _legendre(n - 2, z)) / n


style(lambda x: _legendre(6, x[0]), "recursion")


@style
def sliding_window(x):
    recent, total = collections.deque([0.0, 0.0], maxlen=2), 0.0
    for y in Y:
        total += (y - x[0] * recent[0] - x[1] * recent[1]) ** 2
        recent.append(y)
    return total


@style
def pairs_appended(x):
    out = []
    for t in T:
        out.append((t * x[0], np.sin(t * x[1])))
    first, second = zip(*out)
    return np.dot(first, second)


@style
def list_sorted_in_place(x):
    values = [x[0], x[1], 0.2]
    values.sort()
    values += [x[2]]
    return np.dot(values, [1, 2, 3, 4])


@style
def grown_array(x):
    out = np.array([])
    for t in T[:20]:
        out = np.append(out, np.sin(t * x[0]))
    return out @ Y[:20]
