"""Random functions with branches, loops, writes and aliases, and what is checked of them."""

import itertools
import linecache

import numpy as np

from buffon.compiler.program import call_python
from buffon.compiler.values import Traced, wrap
from buffon.runtime.function import UserFunction
from buffon.runtime.gradients import Differentiator
from buffon.runtime.lanes import Lanes
from buffon.runtime.outputs import Output
from buffon.runtime.settings import Settings

POINTS = np.random.default_rng(0).normal(size=(19, 4))
_START = """\
a, b, c, i, j, p = x[0], x[1] * 0.7, 0.4, int(abs(x[2]) * 2.7), 1, x[3] > 0.1
u, v, g, h = x * 0.9, np.zeros(4), np.cos(DATA * x[1]), np.ones(20)
m, items = np.outer(DATA[:5], x), [a, 0.3]"""
_TOTAL = "(a + 2 * b + 3 * c + i + 2 * j + p + sum(items) + (u + 2 * v) @ DATA[:4] + (g + 2 * h + m.ravel()) @ DATA)"
_HELPERS = """
def bump(array, k, value):
    if value > 0.61:
        return 0.5
    array[k % len(array)] += np.sin(value)
    return array[0]

def search(array, level):
    for k, item in enumerate(array):
        if item > level + 0.013:
            return k
    return -1
"""

# What each capital letter may become; the first few have no parts. Values stay small, and comparisons have
# odd offsets, so that rounding does not decide a branch.
_LEAVES = {
    "F": ["a", "b", "c", "a", "b", "x[2]", "0.3", "u[1]", "v[2]", "g[7]", "h[0]", "m[1, 2]", "items[-1]"],
    "I": ["i", "j", "2"],
    "B": ["p", "a > 0.21", "b < -0.13", "x[2] > 0.3", "i > j"],
    "S": ["u", "v", "x", "g[3:7]", "m[2]", "h[::5]"],
    "L": ["g", "h", "DATA", "g[::-1]", "m.ravel()"],
}
_BRANCHES = {
    "F": [
        "np.sin(<F> + <F>)", "(<F> - <F>) / 2", "np.tanh(<F>) * <F>", "math.cos(<F>)",
        "(<F> if <B> else <F>)", "max(<F>, <F> + 0.017)", "u[<I> % 4]", "g[<I> % 20]", "h[-1 - <I> % 9]",
        "m[<I> % 5, <I> % 4]", "np.mean(<S>)", "np.mean(<L>)", "np.tanh(<S> @ <S>)", "np.sin(<I>)",
        "outside(<F>)", "float(<B>)", "bump(v, <I>, <F>)", "bump(h, <I>, <F>)", "items[<I> % 2]",
        "np.sin(sum(t * a for t in <L>))", "np.sin(sum(t for t in <S> if t > 0.23))",
        "np.sin(g[: <I> % 20].sum())",
    ],
    "I": [
        "(<I> + <I>) % 7", "<I> // 2", "int(2.7 * np.sin(<F>))", "(<I> if <B> else <I>)", "search(<L>, <F>)",
    ],
    "B": [
        "<F> < <F> + 0.113", "-0.41 < <F> < 0.53", "<I> == <I>", "<I> % 3 == 0", "(not <B>)",
        "(<B> and <B>)", "(<B> or <B>)", "np.any(<S> > 0.87)",
    ],
    "S": [
        "np.sin(<S> + <F>)", "(<S> - <S>) / 2", "np.where(<S> > 0.19, <S>, <F>)", "m[<I> % 5]",
        "(0.9 * <S>)[::-1]",
    ],
    "L": [
        "np.sin(<L> + <F>)", "(<L> - <L>) / 2", "np.where(<L> > 0.19, <L>, <F>)", "np.roll(<L>, 3)",
        "np.array([np.sin(t + <F>) for t in <L>])", "np.cumsum(<L>) / 20",
    ],
}  # fmt: skip
_SIMPLE = [
    "a = <F>", "b = <F>", "c = <F>", "a += <F> / 8", "c -= <F> / 8", "i = <I>", "j = <I>", "j += 1",
    "p = <B>", "a, b = b, a", "u = <S> * 0.9", "v = <S> + 0.1", "g = <L> * 0.9", "h = <L> + 0.1",
    "g, h = h, g", "u[<I> % 4] = <F>", "v[1] += <F> / 8", "g[<I> % 20] = <F>", "h[<I> % 20] += <F> / 8",
    "h[3] = <F>", "m[<I> % 5] = <S>", "m[:, <I> % 4] *= 0.7", "g[2:6] = <S>", "h[1:] = h[:-1]", "g[:] = <L>",
    "h *= 0.8", "u[u > 0.29] = <F>", "g[<L> > 0.31] = <F>", "u[0], u[2] = u[2], u[0]",
    "h[[1, 5, 9, 2]] = <S>", "g[i % 20], g[j % 20] = g[j % 20], g[i % 20]", "m[1], m[3] = m[3], m[1]",
    "u, v = v, u",
    "items[0] = <F>", "items[<I> % 2] = <F>", "items.append(<F>)", "items.append(items[<I> % len(items)])",
]  # fmt: skip
_ALIASES = ["v = u", "h = g", "u = g[4:8]", "v = m[<I> % 5]"]
_LOOPS = [
    *(f"for {{k}} in range({ends}):" for ends in ("2", "3", "11", "19, 0, -2", "<I> % 5", "<I> % 3, 4")),
    "for {k}, c in enumerate(DATA[:9]):",
    "for {k}, (b, c) in enumerate(PAIRS):",
]


class _Writer:
    def __init__(self, random):
        self.random, self.names = random, (f"k{n}" for n in itertools.count())
        self.simple = _SIMPLE + _ALIASES * random.choice([0, 0, 2])

    def filled(self, text, counters, depth=2):
        while "<" in text and (found := next((k for k in _LEAVES if f"<{k}>" in text), None)):
            if depth and self.random.random() < 0.55:
                part = self.filled(self.random.choice(_BRANCHES[found]), counters, depth - 1)
            else:
                part = self.random.choice(_LEAVES[found] + 2 * counters * (found == "I"))
            text = text.replace(f"<{found}>", f"({part})", 1)
        return text

    def block(self, depth, counters):
        count = self.random.randint(1, 3) + (depth == 0)
        return ["    " + line for _ in range(count) for line in self.statement(depth + 1, counters)]

    def statement(self, depth, counters):
        choose, chance = self.random.choice, self.random.random() + 0.17 * depth

        def compound(header, inner=counters):
            return [self.filled(header, counters), *self.block(depth, inner)]

        if chance < 0.45:
            lines = compound("if <B>:")
            for header in choose([[], ["else:"], ["elif <B>:", "else:"]]):
                lines += compound(header)
            return lines
        if chance < 0.75:
            k = next(self.names)
            if self.random.random() < 0.25:
                header, *body = compound(f"while {k} < 6 and <B>:", [*counters, k])
                lines = [f"{k} = 0", header, f"    {k} += 1", *body]
            else:
                lines = compound(choose(_LOOPS).format(k=k), [*counters, k])
            return lines + (compound("else:") if self.random.random() < 0.2 else [])
        if chance < 0.8:
            return [*compound("try:"), *self.failing(counters), *compound("except ValueError:")]
        if self.random.random() < 0.2:
            leave = choose([f"return <F> + {_TOTAL}", *["break", "continue"] * bool(counters)])
            return [self.filled("if <B>:", counters), "    " + self.filled(leave, counters)]
        return [self.filled(choose(self.simple), counters)]

    def failing(self, counters):
        lines = "b = np.sin(math.log(<F> + 0.237))", self.random.choice(self.simple)
        return ["    " + self.filled(line, counters) for line in lines]


def program(random):
    """The source text of a function `f`."""
    start = ["    " + line for line in _START.splitlines()]
    return "\n".join(["def f(x):", *start, *_Writer(random).block(0, []), f"    return {_TOTAL}", ""])


_files = itertools.count()


def defined(source, *, suspends=False):
    """The function in `source`. If it `suspends`, compiled code waits for Python in `outside`."""

    def outside(value):
        if suspends and isinstance(value, Traced):
            return wrap(call_python(np.cos, value, np.zeros(())).node)
        return np.cos(value)

    outside.__module__ = "buffon.tests"  # so that it runs as it is, like an algorithm's code
    text, name = "import math\nimport numpy as np\n" + _HELPERS + source, f"<program {next(_files)}>"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    data = np.sin(np.arange(20) * 1.7 + 0.4)
    module = {"DATA": data, "PAIRS": list(zip(data[:7].tolist(), data[7:])), "outside": outside}
    exec(compile(text, name, "exec"), module)
    return module["f"]


def check(source, *, width, suspends=False):
    """Compare compiled code with Python. Returns why it was not compiled, if it was not."""
    function = defined(source, suspends=suspends)
    traced = UserFunction(function, "f", (POINTS[0],), Output(), Settings.checked((), 1, "auto", False))
    if not traced.compiled:
        return traced.reason
    differentiate = Differentiator("f")
    lanes = Lanes(lambda x, *_: (traced(x), None) if suspends else differentiate(traced, x))
    lanes._width = lambda *_: width
    values, gradients = lanes(POINTS)
    assert_same_values(function, values, POINTS)
    if not suspends:
        assert_same_slopes(function, gradients, POINTS)
    return None


def assert_same_values(function, values, points):
    """Rounding errors may grow as a nudge of the point does."""
    exact, nudged = (np.array([function(x * scale) for x in points], float) for scale in (1, 1 + 1e-12))
    np.testing.assert_array_less(np.abs(values - exact), 1e-10 * (1 + np.abs(exact)) + np.abs(nudged - exact))


def assert_same_slopes(function, gradients, points):
    """Along one direction, wherever central differences at two steps agree."""
    direction = np.array([0.7, -0.4, 0.5, 0.9])
    coarse, fine = (
        np.array([function(x + step * direction) - function(x - step * direction) for x in points]) / (2 * step)
        for step in (1e-5, 1e-6)
    )
    smooth = np.abs(coarse - fine) < 1e-6 * (1 + np.abs(fine))
    np.testing.assert_allclose((gradients @ direction)[smooth], fine[smooth], rtol=1e-5, atol=1e-5)
