"""The back end fuses, reorders and overwrites. None of that may show in a result."""

import numpy as np
import pytest
from checks import assert_compiles
from scipy import special

import buffon
from buffon.compiler.graph import listing
from buffon.compiler.program import Program
from buffon.runtime.gradients import Differentiator
from buffon.runtime.lanes import Lanes


def swaps_in_a_branch(a, b, data):
    if a[0] > b[1]:
        a, b = b * 0.9, a + b[::-1]
    elif a[1] > 0:
        b = b - a
    return a - 0.5 * b


def carries_two_arrays(a, b, data):
    for k in range(20):
        if a[k % 3] > 0.8:
            break
        older = a
        a = 0.3 * a + 0.2 * np.sin(b)
        if a[2] < b[0]:
            b = older - 0.1 * np.sum(b * a) / len(a)
    return a + b


def writes_parts(a, b, data):
    a = a.copy()
    head = a[:2] * 2
    a[1:] += 0.5 * b[:-1]
    a[-2:] = head
    return a


def adds_by_group(a, b, data):
    sums = b[:3].copy()
    np.add.at(sums, data["group"], a * b[0] / len(a))
    return sums[data["group"]] + b


STEPS = [
    swaps_in_a_branch,
    carries_two_arrays,
    writes_parts,
    adds_by_group,
    lambda a, b, data: a * b - data["y"],
    lambda a, b, data: np.exp(-a * a) + a,
    lambda a, b, data: np.log1p(np.exp(a)) - b,
    lambda a, b, data: a / (1 + b[0] ** 2),
    lambda a, b, data: a - b.mean(),
    lambda a, b, data: a * np.tanh(b.max()),
    lambda a, b, data: a + b[::-1],
    lambda a, b, data: a - np.roll(b, 1),
    lambda a, b, data: a[data["group"]] * b,
    lambda a, b, data: np.where(a > b, a, 0.5 * b),
    lambda a, b, data: np.where(data["y"] > 0, a, 0.0) + b,
    lambda a, b, data: data["x"] @ a[:3] + b,
    lambda a, b, data: b[:3] @ data["x"].T + a,
    lambda a, b, data: data["x"] @ (data["x"].T @ a) / len(a) + b,
    lambda a, b, data: np.sum((a[:, None] * data["x"]) * (b @ data["x"]), axis=1) / len(a),
    lambda a, b, data: special.logsumexp(a[:, None] * data["x"] + b[:3], axis=1),
    lambda a, b, data: np.sin(a[:, None] + data["x"])[:, 1] + b[np.argmax(a)],
    lambda a, b, data: np.mean(np.outer(a, b[:5]) @ np.outer(a[:5], b[-6:]), axis=1),
]


def random_model(seed):
    """Arrays of one length, each made from two earlier ones. The lengths leave tiles and blocks unfilled."""
    rng = np.random.default_rng(seed)
    rows = [7, 19, 67, 258, 391][seed % 5]
    data = {"x": rng.normal(size=(rows, 3)), "y": rng.normal(size=rows), "group": rng.integers(3, size=rows)}
    plan = [(STEPS[rng.integers(len(STEPS))], *(-1 - rng.integers([2, 2 + k])).tolist()) for k in range(6)]

    def model(p):
        arrays = [data["x"] @ p[:3], data["y"] * p[3]]
        for step, first, second in plan:
            arrays.append(step(arrays[first], arrays[second], data))
        return np.mean(arrays[-1] * data["y"]) + np.mean(arrays[-2] ** 2) + np.sum(arrays[-4]) / rows

    return model


def at_width(width, function):
    lanes = Lanes(lambda x, *_: function(x))
    lanes._width = lambda *_: width
    return lanes


def with_gradient(model, example):
    function = buffon.compile(model, example, compile=True)._function
    return lambda x: Differentiator("model")(function, x)


@pytest.mark.parametrize("seed", range(15))
def test_fused_programs_equal_python_and_finite_differences(seed):
    model, rng = random_model(seed), np.random.default_rng(seed)
    points, steps = rng.normal(size=(6, 4)) / 2, rng.normal(size=(6, 4)) * 1e-7
    values, gradients = at_width(4, with_gradient(model, points[0]))(points)
    np.testing.assert_allclose(values, list(map(model, points)), rtol=1e-10, atol=1e-13)
    changes = [(model(x + step) - model(x - step)) / 2 for x, step in zip(points, steps)]
    np.testing.assert_allclose(np.sum(gradients * steps, axis=1), changes, rtol=1e-5, atol=1e-13)


@pytest.mark.parametrize("seed", [3, 4, 7])
def test_a_lane_has_the_same_bits_at_any_width_and_beside_any_neighbours(seed):
    points = np.random.default_rng(seed).normal(size=(19, 4)) / 2
    both = with_gradient(random_model(seed), points[0])
    programs = [at_width(width, both) for width in (2, 4, 8, 16)]
    expected = np.column_stack(programs[0](points))
    crowd = np.repeat(points, 2, axis=0)[::-1].copy()
    crowd[::2] = np.resize([np.nan, np.inf, 0, -1e300, 30], (19, 4))
    for program in programs:
        assert np.column_stack(program(points)).tobytes() == expected.tobytes()
        assert np.column_stack(program(crowd))[::-2].tobytes() == expected.tobytes()
        assert np.column_stack(program(points[5:6])).tobytes() == expected[5].tobytes()


def regression(rows):
    rng = np.random.default_rng(0)
    x, y, group = rng.normal(size=(rows, 5)), rng.random(rows) < 0.5, rng.integers(9, size=rows)

    def logp(p):
        chance = x @ p[:5] + p[5:][group]
        return np.sum(y * chance - np.logaddexp(0, chance))

    return logp


def frame_bytes(model, example):
    both = with_gradient(model, example)
    return Program(lambda x, *_: both(x), example[None], None, None).fast.machine_code(4).frame_bytes


def test_the_memory_for_a_likelihood_and_its_gradient_does_not_grow_with_its_rows():
    assert frame_bytes(regression(100_000), np.zeros(14)) == frame_bytes(regression(1000), np.zeros(14))


def test_work_that_is_the_same_in_every_trip_leaves_its_loop():
    def recursion(x):
        total = 0.0
        for k in range(100):
            total = total * np.exp(x[0]) + (np.log(x[1]) if total < k else 0.0)
        return total

    compiled = buffon.compile(recursion, np.array([-1.0, 2.0]), compile=True)
    graph = compiled._function.graph
    assert {"exp", "log", "loop"} <= {node.op for node in graph.nodes}, listing(graph)[0]
    np.testing.assert_allclose(compiled([[-0.1, 3.0]]), recursion([-0.1, 3.0]), rtol=1e-13)


def test_the_log_of_an_exponential_keeps_numpys_overflow_and_underflow():
    shifts = np.array([-800, -744, -705, -3, 0, 1e-3, 709, 710, np.inf, np.nan] * 4)
    compiled = assert_compiles(lambda x: np.log(np.exp(x + shifts)), [0.0, 0.5])
    assert "log_of_exp" in {node.op for node in compiled._function.graph.nodes}
