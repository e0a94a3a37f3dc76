"""Random programs against Python and finite differences, and the programs that have shown faults."""

import textwrap

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st
from random_programs import POINTS, assert_same_slopes, assert_same_values, check, defined, program


@settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.randoms(use_true_random=True), st.sampled_from([1, 2, 4, 8, 16]), st.booleans())
def test_random_programs(random, width, suspends):
    source = program(random)
    assume(source.count("\n") < 30)
    reason = check(source, width=width, suspends=suspends)
    # Only arrays that are one array on some paths, and lists that grow without a bound, may be refused.
    assert reason is None or "the same one on some paths" in reason or "has no bound" in reason, source
    assume(reason is None)


def test_the_checks_notice_a_wrong_value_and_a_wrong_slope():
    f = defined("def f(x):\n    return x @ x\n")
    with pytest.raises(AssertionError):
        assert_same_values(f, np.sum(POINTS**2, axis=1) + 1e-8, POINTS)
    with pytest.raises(AssertionError):
        assert_same_slopes(f, 2.001 * POINTS, POINTS)


def source_of(body):
    return "def f(x):\n" + textwrap.indent(textwrap.dedent(body), "    ")


COMPILED = {
    "arrays swapped before a failure": """
        u, v = x * 2, x + 1
        for k in range(3):
            try:
                u, v = v, u
                v = v * 0.9
                u = u + math.log(x[2] + 0.237) + math.log(k)
            except ValueError:
                pass
        return u @ DATA[:4] + v.sum()
    """,
    "a variable that only some trips assign": """
        for k in range(40):
            if k == 0 or x[0] > DATA[k % 20]:
                kept = np.sin(k * x[1]) * np.cos(x[2])
        return kept
    """,
    "a local with the name of a global": """
        total = 0.0
        for k in range(40):
            if k:
                total += np.sin(DATA * x[0]) * np.cos(x[1])
            DATA = k * x[2]
        return total
    """,
    "a list changed on the other path": """
        first, second = [x[0], 1.0], [x[1], 2.0]
        if x[2] > 0:
            chosen = first
        else:
            second[1] = 5.0
            chosen = second
        return chosen[0] * chosen[1]
    """,
    "lists that grow in nested loops": """
        out = [1.0]
        for i in range(9):
            for j in range(30):
                out.append(np.sin(out[-1] + i * x[0]) * np.cos(j * x[1]))
            out.append(out[i])
        return np.sum(np.array(out) * np.arange(280))
    """,
    "writes, while loops and a traced index": """
        n, y = 0, abs(x[0]) + 1
        while y < 100:
            y, n = y * (2 + x[1] ** 2), n + 1
            if y > 50 and x[1] > 1:
                break
        b = np.zeros(30)
        for i in range(30):
            if x[1] > i / 20:
                continue
            b[i] = y * i / 100 + np.sin(b[i - 1])
        b[n] = 3
        return b.sum() + n + b[int(abs(x[0]) * 10) % 7]
    """,
    "a known array read between known writes": """
        b, total = np.zeros(3), 0.0
        for k in range(3):
            b[k] = k + 1
            before = b.copy()
            b[0] += 2
            total += (b - before / 2) @ x[:3]
        return total
    """,
}

# Each shares memory in a way that is easily lost. They may go to Python, but must never differ from it.
ALIASED = {
    "an alias made in one trip and written in the next": """
        old, new = x * 1.0, x * 2.0
        for k in range(50):
            new[0] += np.sin(old[0]) * np.cos(k * x[1])
            old = new
        return old[0]
    """,
    "an array changed after it is appended": """
        state, path = x * 1.0, []
        for k in range(50):
            state += np.sin(state) * np.cos(k * x[1]) / 50
            path.append(state)
        return np.array(path).sum()
    """,
    "rows of a list written in a long loop": """
        rows = [np.zeros(2) for _ in range(50)]
        for row in rows:
            row[0] = np.sin(x[0]) * np.cos(row[1] + x[1])
        return np.sum(rows)
    """,
    "a list written after a choice": """
        first, second = [x[0]], [x[1]]
        chosen = first if x[2] > 0 else second
        first[0] = 5.0
        return chosen[0]
    """,
    "a generator that yields one array again": """
        def states():
            state = x * 1.0
            for _ in range(3):
                state += 1
                yield state
        return sum(state[0] for state in states())
    """,
    "an array filled before a failure": """
        try:
            v = np.zeros(2)
            v[0] = x[1]
            v[1] = 1 + math.sqrt(x[0] + 5) * 0
        except ValueError:
            pass
        return v.sum()
    """,
    "a list that grows under its own loop": """
        items = [x[0], x[1]]
        for item in items:
            if len(items) < 4:
                items.append(item * 2)
        return sum(items) + item
    """,
}


@pytest.mark.parametrize("name", COMPILED)
def test_programs_that_compile(name):
    assert check(source_of(COMPILED[name]), width=4) is None


@pytest.mark.parametrize("name", ALIASED)
def test_shared_memory_is_respected_or_refused(name):
    reason = check(source_of(ALIASED[name]), width=4)
    assert reason is None or any(word in reason for word in ("same one", "chosen by", "its length"))
