"""Hidden state and randomness are never frozen, and tracing leaves the user's things alone."""

import collections
import itertools
import random
import threading
import time
import types

import numpy as np
import pytest
from checks import assert_compiles
from scipy import optimize, stats

import buffon
from buffon.compiler.frontend import interpreter
from buffon.compiler.tracing import Untraceable, new_trace
from buffon.compiler.values import Traced


def trace(function):
    """Tracing alone, without the comparison with Python that would catch what it misses."""
    with new_trace() as graph:
        return interpreter().call(function, (Traced(graph.param((2,), np.dtype(float))),), {})


class Counter:
    shared = 0

    def __init__(self):
        self.calls, self.last, self.buffer, self.history = 0, 0.0, np.zeros(3), []

    def attribute(self, x):
        self.calls += 1
        return x[0] + self.calls

    def class_attribute(self, x):
        Counter.shared += 1
        return x[0] + Counter.shared

    def through_its_dict(self, x):
        before = self.last
        self.__dict__["last"] = x[0]
        return before

    def written_on_the_other_path(self, x):
        if x[0] > 0:
            self.last = x[1]
            return 0.0
        return self.last

    def appended(self, x):
        self.history.append(x[0])
        return len(self.history)

    def array_accumulates(self, x):
        self.buffer += x[0]
        return self.buffer.sum()

    def array_written_on_one_path(self, x):
        if x[0] > 0:
            self.buffer[:] = x[1]
        return self.buffer.sum()

    def array_partly_written_on_one_path(self, x):
        self.buffer[0] = x[0]
        if x[0] > 0:
            self.buffer[1] = x[1]
        return self.buffer.sum()

    def array_written_where_the_point_says(self, x):
        self.buffer[int(x[0] > 0)] = x[1]
        return self.buffer.sum()

    def array_written_through_a_choice(self, x):
        chosen = self.buffer if x[0] > 0 else np.zeros(3)
        chosen[0] += 1
        return chosen.sum()

    def array_filled_by_numpy(self, x):
        np.add(self.buffer, 1, out=self.buffer)
        return x[0] + self.buffer[0]


CALLS, COUNTS, TICKS, SEEN = 0, {"calls": 0}, itertools.count(), set()
GENERATOR, ROWS, QUEUE = np.random.default_rng(0), list(np.zeros((99, 2))), collections.deque([1.0])


def global_counter(x):
    global CALLS
    CALLS += 1
    return x[0] + CALLS


def dict_counter(x):
    COUNTS["calls"] = COUNTS.get("calls", 0) + 1
    return x[0] + COUNTS["calls"]


def default_argument(x, memory=[0]):  # noqa: B006
    memory[0] += 1
    return x[0] + memory[0]


def function_attribute(x):
    function_attribute.calls = getattr(function_attribute, "calls", 0) + 1
    return x[0] + function_attribute.calls


def rows_change(x):
    total = 0.0
    for row in ROWS:
        total += np.sin(row @ x) * np.cos(row @ x)
        row[0] += 1
    return total


def closure_counter():
    calls = 0

    def counted(x):
        nonlocal calls
        calls += 1
        return x[0] + calls

    return counted


def iterator_used_twice(x):
    squares = (v * v for v in x)
    return sum(squares) + sum(squares)


STATEFUL = {name: getattr(Counter(), name) for name, value in vars(Counter).items() if callable(value)}
del STATEFUL["__init__"]
STATEFUL |= {f.__name__: f for f in (global_counter, dict_counter, default_argument, function_attribute)}
STATEFUL |= {
    "rows": rows_change,
    "closure": closure_counter(),
    "spent iterator": iterator_used_twice,
    "iterator": lambda x: x[0] + next(TICKS),
    "sliced iterator": lambda x: x[0] + sum(itertools.islice(TICKS, 2)),
    "set": lambda x: SEEN.add(len(SEEN)) or x[0],
    "deque": lambda x: QUEUE.rotate() or x[0] * QUEUE[0],
    "numpy.random": lambda x: x[0] + np.random.normal(),
    "generator": lambda x: x[0] + GENERATOR.normal(),
    "new generator": lambda x: x[0] + np.random.default_rng().normal(),
    "random": lambda x: x[0] + random.gauss(0, 1),
    "scipy": lambda x: x[0] + stats.norm.rvs(),
    "frozen scipy": lambda x: x[0] + stats.norm(0, 1).rvs(),
    "randomness as a callback": lambda x: x[0] + np.fromfunction(np.vectorize(np.random.normal), (1,))[0],
    "randomness as a key": lambda x: x[0] * max([1.0, 1.1], key=np.random.normal),
    "clock": lambda x: x[0] + time.time(),
    "rare randomness": lambda x: x[0] + (np.random.normal() if x[0] > 1e9 else 0),
}


@pytest.mark.parametrize("name", STATEFUL)
def test_state_and_randomness_are_refused_while_tracing(name):
    with pytest.raises(Untraceable):
        trace(STATEFUL[name])


def test_an_attribute_written_on_some_paths_goes_to_python_when_it_is_stale():
    holder = types.SimpleNamespace(last=0.0)

    def f(x):
        if x > 0:
            holder.last = x
        return holder.last

    compiled = buffon.compile(f, 1.0)
    assert compiled([2.0, -1.0]).tolist() == [2.0, 2.0]
    assert not compiled.compiled


def test_values_are_those_of_today():
    scale, data, helper = 1, np.ones(3), lambda x: x

    def f(x):
        return scale * helper(x) * data[0]

    assert buffon.compile(f, 0.5)([0.5]) == 0.5
    scale, data[0], helper = 3, 2.0, lambda x: -x
    assert buffon.compile(f, 0.5, compile=True)([0.5]) == -3.0


def test_a_broad_handler_does_not_swallow_the_compilers_refusal():
    def f(x):
        try:
            return optimize.brentq(lambda u: u**3 - x, -5, 5)
        except BaseException:
            return -np.inf

    compiled = buffon.compile(f, 1.0)
    assert "brentq" in compiled.reason
    assert compiled([8.0]) == pytest.approx(2)


def scratch_function():
    holder = types.SimpleNamespace(a=0.0, buffer=np.zeros(3), table={"b": 0.0}, slots=[0.0])

    def f(x):
        holder.a, holder.table["b"], holder.slots[0] = x[0], x[1], 2.0
        np.multiply(np.ones(3), holder.a, out=holder.buffer)
        holder.buffer += holder.table["b"] * holder.slots[-1]
        return holder.buffer.sum()

    return f, holder


def test_tracing_writes_nothing_outside():
    f, holder = scratch_function()
    trace(f)
    assert (holder.a, holder.buffer.tolist(), holder.table, holder.slots) == (0, [0, 0, 0], {"b": 0}, [0])
    assert holder.buffer.flags.writeable
    assert_compiles(f, [[1.0, 2.0], [3.0, -1.0]])


def test_two_threads_trace_one_function():
    data, results = np.linspace(0, 1, 300), {}

    def f(x, power):
        terms = [0.0]
        for t in data:
            terms.append(terms[-1] / 2 + (t * x) ** power if t > x else 0.0)
        return sum(terms)

    def work(power):
        results[power] = [buffon.compile(f, 0.3, args=(power,), compile=True)([0.4])[0] for _ in range(4)]

    threads = [threading.Thread(target=work, args=(power,)) for power in (2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for power in (2, 3):
        assert results[power] == pytest.approx([f(0.4, power)] * 4, rel=1e-12)
