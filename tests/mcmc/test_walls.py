"""The box that is read from `logp` is the one that its author meant, and never cuts off any support."""

import math
import runpy

import numpy as np
import pytest
from checks import assert_estimates
from scipy import stats

import buffon
from buffon.mcmc.bounds import domains
from buffon.mcmc.constraints import Interval
from buffon.mcmc.target import Target
from buffon.mcmc.walls import with_walls
from buffon.runtime.settings import Settings

START = np.array([0.5, 0.25])
BOX = np.array([[-1.0, 2.0], [0.0, 3.0]])
LOW, HIGH = BOX.T
INF = np.inf


def box_of(logp):
    settings = Settings.checked((), None, True, False, False, None, None)
    domain = with_walls(domains(None, START), Target(logp, START, settings).function.graph, START[None])
    box = np.tile([-INF, INF], (2, 1))
    for part in domain.parts:
        if isinstance(part.constraint, Interval):
            box[part.positions] = np.column_stack([part.constraint.low, part.constraint.high])
    return box


def prior(x):
    a, b = x
    if -1 < a < 2 and 0 < b < 3:
        return 0.0
    return -np.inf


def guarded(x):
    lp = prior(x)
    if not np.isfinite(lp):
        return -np.inf
    return lp - x @ x


def in_a_loop(x):
    for value, (low, high) in zip(x, BOX):
        if value < low or value > high:
            return -math.inf
    return -x @ x


def accumulated(x):
    total = 0.0
    for k in range(2):
        total += 0.0 if LOW[k] <= x[k] <= HIGH[k] else float("-inf")
    return total - np.sum(np.sin(x))


def by_isinf(x):
    lp = prior(x)
    return lp if np.isinf(lp) else lp - x @ x


BOXES = {
    "guarded": guarded,
    "added": lambda x: prior(x) - x @ x,
    "isinf": by_isinf,
    "equal": lambda x: -INF if prior(x) == -INF else -x @ x,
    "loop": in_a_loop,
    "accumulated": accumulated,
    "any": lambda x: -INF if np.any(x < LOW) or np.any(x > HIGH) else -x @ x,
    "all": lambda x: -x @ x if ((x > LOW) & (x < HIGH)).all() else -INF,
    "generator": lambda x: -x @ x if all(a < v < b for v, (a, b) in zip(x, BOX)) else -INF,
    "where": lambda x: np.where((x > LOW) & (x < HIGH), -x * x, -INF).sum(),
    "abs": lambda x: -INF if np.max(np.abs(x - [0.5, 1.5])) > 1.5 else -x @ x,
    "SciPy": lambda x: stats.uniform.logpdf(x, LOW, HIGH - LOW).sum() + stats.norm.logpdf(1, x[0], x[1]),
    "-1e300": lambda x: -1e300 if not (-1 < x[0] < 2 and 0 < x[1] < 3) else -x @ x,
    "-1e30": lambda x: -1e30 if not (-1 < x[0] < 2 and 0 < x[1] < 3) else -x @ x,
}


@pytest.mark.parametrize("name", BOXES)
def test_box_is_read(name):
    np.testing.assert_allclose(box_of(BOXES[name]), BOX, atol=1e-14)


def inside(test):
    return lambda x: 0.0 if test(x[0], x[1]) else -INF


SHAPES = {
    "L": inside(lambda a, b: (0 < a < 1 and 0 < b < 4) or (0 < a < 4 and 0 < b < 1)),
    "hole": inside(lambda a, b: not (1 < a < 2 and -1 < b < 1)),
    "islands": inside(lambda a, b: (0 < a < 1 or 5 < a < 6) and (0 < b < 1 or b < -7)),
    "disc": inside(lambda a, b: a * a + b * b < 9),
    "ring": inside(lambda a, b: 0.2 < np.hypot(a, b) < 3),
    "triangle": inside(lambda a, b: 0 < b < a < 4),
    "moving wall": inside(lambda a, b: a > -np.exp(b) and b < 1 / a),
    "ratio": inside(lambda a, b: 0 < b / a < 1),
    "stripes": inside(lambda a, b: a % 2 < 1 and int(b) % 3 == 0),
    "truncated": inside(lambda a, b: int(a) == 0 and int(b) >= 0),
    "NaN fails a test": inside(lambda a, b: not np.abs(np.sqrt(1 - a)) + a > 2),
    "NaN passes a test": inside(lambda a, b: not np.maximum(np.log(b), -b) >= 1),
    "NaN outside": lambda x: np.nan if x[0] < 0 else -INF if x[1] > x[0] else 0.0,
    "infinity rescued": lambda x: np.maximum(prior(x), -x @ x),
    "mixture": lambda x: np.logaddexp(prior(x), -x @ x),
    "NaN rescued": lambda x: np.nan_to_num(prior(x) - prior(x)),
    "NaN replaced": lambda x: -5.0 if np.isnan(lp := prior(x) - prior(x)) else lp,
    "NaN sum replaced": lambda x: -5.0 if np.isnan(lp := prior(x) + np.log(x[0])) else lp,
    "NaN for a bad scale": lambda x: stats.norm.logpdf(x[0], 0, x[1]) + stats.expon.logpdf(x[1]),
    "NaN on one side": lambda x: np.where(x[1] > 0, 0.0, np.nan) + np.where(x[0] < 5, -x @ x, -INF),
    "cancelled": lambda x: (-1e30 if x[0] > 1 else 0.0) + (1e30 if x[0] > 3 else 0.0),
}


@pytest.mark.parametrize("name", SHAPES)
def test_support_is_never_cut(name):
    points = np.random.default_rng(0).uniform(-9, 9, (4000, 2))
    with np.errstate(all="ignore"):
        support = points[[SHAPES[name](point) > -1e20 for point in points]]
    low, high = box_of(SHAPES[name]).T
    assert len(support) and np.all((low < support) & (support < high))


FORMULAS = (
    *(f"({{}} {op} {{}})" for op in "+-*/"),
    *(f"np.{name}({{}})" for name in ("abs", "exp", "log", "negative", "nan_to_num")),
    *(f"np.{name}({{}}, {{}})" for name in ("maximum", "minimum", "fmax")),
    *(f"({{}} if {test} else {{}})" for test in ("{} < {}", "{} >= {} or {} < {}", "{} != {}", "np.isfinite({})")),
    "np.where({} <= {}, {}, {})",
)
ATOMS = (
    "x[0]",
    "x[1]",
    "x[0]",
    "x[1]",
    "x.max()",
    "x.sum()",
    *(f"np.float64('{v}')" for v in (0, 2, -1, "-inf", "nan")),
)


def formula(generator, depth):
    template = generator.choice(FORMULAS if depth else ATOMS)
    return template.format(*(formula(generator, generator.integers(depth)) for _ in range(template.count("{}"))))


def test_random_formulas_never_lose_support(tmp_path):
    generator, walled = np.random.default_rng(0), 0
    points = generator.uniform(-5, 5, (200, 2))
    for k in range(600):
        text = "{} + (-np.inf if {} < {} else 0)".format(*(formula(generator, 2) for _ in range(3)))
        (path := tmp_path / f"formula{k}.py").write_text(f"import numpy as np\ndef logp(x): return {text}\n")
        logp = runpy.run_path(str(path))["logp"]
        with np.errstate(all="ignore"):
            if not -1e20 < logp(START) < INF:
                continue
            support = points[[logp(point) > -1e20 for point in points]]
        low, high = box = box_of(logp).T
        walled += np.isfinite(box).any()
        assert np.all((low < support) & (support < high)), text
    assert walled >= 5


def test_l_shape_is_sampled_evenly():
    fit = buffon.sample(SHAPES["L"], START, rng=1)
    assert_estimates(fit.expect(lambda x: x > 1), 3 / 7, max_stderr=0.01)


def test_start_may_lie_on_the_walls():
    def logp(x):
        return 0.0 if 0 <= x[0] <= 10 and -10 <= x[1] <= 0 and 1 <= x[2] <= 3 else -INF

    fit = buffon.sample(logp, [0, 0, 1], rng=1)
    assert fit.method.startswith("NUTS") and "limits in logp were used as bounds" in repr(fit)
    assert_estimates(fit.expect(), [5, -5, 2], max_stderr=0.06)
