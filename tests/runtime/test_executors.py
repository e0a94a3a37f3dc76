import importlib
import multiprocessing
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import buffon
from buffon.runtime import worker

pytestmark = pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
PYTHON = {"compile": False, "rng": 1}


def processes(method, count=2):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"this system cannot {method}")
    return ProcessPoolExecutor(count, multiprocessing.get_context(method))


@pytest.fixture(scope="module", params=["fork", "spawn", "threads"])
def pool(request):
    with ThreadPoolExecutor(3) if request.param == "threads" else processes(request.param) as executor:
        yield executor


@pytest.fixture
def forked():
    with processes("fork") as executor:
        yield executor


class Recording(Executor):
    """An executor that is not one of Python's own."""

    def __init__(self, inner):
        self.inner, self._max_workers, self.tasks = inner, 2, []

    def submit(self, function, *args):
        self.tasks.append((args, future := self.inner.submit(function, *args)))
        return future


def runs():
    data, short = np.array([1.0, 2.0]), {"draws": 10, "warmup": 10, "chains": 5}
    updates = {"a": lambda s, rng: rng.normal(s["b"] / 2), "b": lambda s, rng: rng.normal(s["a"] / 2)}
    return {
        "sample": lambda **o: buffon.sample(lambda x: -np.sum((x - data) ** 2), data, **short, **o).draws,
        "vectorized": lambda **o: buffon.sample(lambda x: -x * x, 0.0, vectorized=True, **short, **o).draws,
        "gibbs": lambda **o: buffon.gibbs(updates, {"a": 0.0, "b": 0.0}, **short, **o).draws["a"],
        "integrate": lambda **o: buffon.integrate(lambda x, c: x * c, (0, 1), n=512, args=(data,), **o).value,
        "simulate": lambda **o: buffon.simulate(lambda rng: rng.spawn(1)[0].normal(), n=300, **o).value,
        "importance": lambda **o: buffon.importance(lambda x: -x * x, stats.norm(), n=300, **o).log_weights,
    }


@pytest.mark.parametrize("name", runs())
def test_the_same_bits_as_without_an_executor(pool, name):
    np.testing.assert_array_equal(runs()[name](executor=pool, **PYTHON), runs()[name](**PYTHON))


def test_integers_that_turn_into_floats_in_one_worker(pool):
    function = buffon.compile(lambda x: {"y": x if x > 2 else 0}, 0.0, compile=False, executor=pool)
    assert function([0.0, 1.0, 2.0, 3.5])["y"].tolist() == [0, 0, 0, 3.5]


def test_the_users_exception_comes_back_with_its_traceback_and_point(pool):
    class Diverged(Exception):
        def __init__(self, where, steps):
            super().__init__(f"{steps} steps at {where}")

    def solve(x):
        if x == 2.5:
            raise Diverged(x, 7)
        return x

    function = buffon.compile(solve, 0.0, compile=False, executor=pool)
    with pytest.raises(Diverged, match="7 steps") as caught:
        function([0.0, 1.0, 2.5, 3.0])
    assert caught.value.__notes__ == ["buffon was calling f at 2.5"]
    assert "raise Diverged(x, 7)" in str(caught.value.__cause__ or caught.traceback[-1].statement)
    assert function([1.0, 2.0]).tolist() == [1, 2]


def test_both_workers_work_and_each_gets_the_data_once(forked):
    data, executor = np.zeros(100_000), Recording(forked)
    function = buffon.compile(lambda x: time.sleep(0.01) or x + data[0], 0.0, executor=executor)
    for _ in range(3):
        function(np.zeros(16))
    replies = [future.result() for _, future in executor.tasks]
    assert len({reply.worker for reply in replies if reply.results is not None}) == 2
    assert sum(payload is not None for (_, payload, *_), _ in executor.tasks) == 2


def test_workers_with_an_outdated_module_are_refused(tmp_path, monkeypatch, forked):
    (tmp_path / "some_model.py").write_text("scale = 1.0\ndef f(x):\n    return scale * x\n")
    monkeypatch.syspath_prepend(tmp_path)
    model = importlib.import_module("some_model")
    assert buffon.compile(model.f, 0.0, compile=False, executor=forked)([2.0]) == 2
    model.scale = 3.0
    with pytest.raises(ValueError, match=r"gives 6\. here, and 2\. in the executor's workers"):
        buffon.compile(model.f, 0.0, compile=False, executor=forked)([2.0])


def test_a_later_call_sends_new_values(forked):
    data = np.ones(1)

    def scaled(x):
        return x * data[0]

    for data[0] in (1.0, 3.0):
        assert buffon.compile(scaled, 0.0, compile=False, executor=forked)([1.0, 1.0]).tolist() == [data[0]] * 2


def test_a_worker_keeps_a_bounded_number_of_functions(monkeypatch):
    monkeypatch.setattr(worker, "MOST_KEPT", 2)
    packed = [worker.pack(lambda example, k=k: k) for k in range(3)]
    assert [worker.serve(*pair, {}, None, ()).results for pair in packed] == [0, 1, 2]
    assert [worker.serve(digest, None, {}, None, ()).results for digest, _ in packed] == [None, 1, 2]


def test_what_cannot_be_pickled_is_named_and_runs_on_threads(forked):
    lock = threading.Lock()

    def guarded(x):
        with lock:
            return x

    with pytest.raises(TypeError, match=r"f cannot be sent.*_thread.lock.*ThreadPoolExecutor"):
        buffon.compile(guarded, 0.0, executor=forked)([1.0])
    with ThreadPoolExecutor(2) as threads:
        assert buffon.compile(guarded, 0.0, executor=threads)([1.0, 2.0]).tolist() == [1, 2]


def test_a_compiled_function_does_not_use_the_executor():
    executor = Recording(None)
    assert buffon.integrate(lambda x: x, (0, 1), n=1000, rng=1, executor=executor).compiled
    assert not executor.tasks


def test_global_randomness_is_not_repeated_by_workers(forked):
    frozen = stats.norm()

    def noisy(x):
        time.sleep(0.01)
        return np.random.random(), random.random(), frozen.rvs()

    assert len(np.unique(buffon.compile(noisy, 0.0, executor=forked)(np.zeros(16)))) == 48


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_a_generator_that_workers_would_copy_is_refused(forked, make):
    own = make(0)
    function = buffon.compile(lambda x: time.sleep(0.02) or own.random(), 0.0, executor=forked)
    with pytest.raises(ValueError, match="repeat each other's draws"):
        function(np.zeros(16))


@pytest.mark.parametrize("wrong", [2, ProcessPoolExecutor])
def test_something_else_is_refused(wrong):
    with pytest.raises(TypeError, match=r"executor must be a concurrent\.futures executor"):
        buffon.integrate(lambda x: x, (0, 1), executor=wrong)


def test_a_function_of_main_reaches_spawned_workers():
    script = """
import multiprocessing, buffon
from concurrent.futures import ProcessPoolExecutor
class Model:
    def __call__(self, x):
        return scale * x
with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
    for scale in (2, 3):
        print(buffon.compile(Model(), 0.0, compile=False, executor=pool)([1.0])[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"2.0", b"3.0"]
