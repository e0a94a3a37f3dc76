"""Long runs: the same bits however they are cut, bounded memory, Ctrl-C and the progress bar."""

import contextlib
import io
import itertools
import re
import signal
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import buffon
from buffon.mcmc import job
from buffon.runtime import run


def normal(x):
    return -np.sum(x * x) / 2


def walk(**options):
    return buffon.sample(normal, [0, 0], method=buffon.RandomWalk(), chains=5, rng=1, **options)


def slices(**options):
    return buffon.sample(
        normal, [1, 1], bounds=[(0, 9), range(-3, 4)], method=buffon.Slice(), chains=5, rng=1, **options
    )


def sweeps(**options):
    updates = {"x": lambda s, rng: rng.standard_t(5), "y": buffon.RandomWalk()}
    init, logp = {"x": 0, "y": 0}, lambda s: normal(s["y"] - s["x"])
    return buffon.gibbs(updates, init, logp=logp, scan="random", chains=5, rng=1, **options)


def numbers(result):
    if isinstance(result, buffon.Estimate):
        return [result.value, result.stderr, result.n_evals]
    if isinstance(result, buffon.Weighted):
        return [result.samples, result.log_weights]
    return [result.draws, result.acceptance_rate, result.n_evals]


RUNS = {
    "walk": lambda **options: walk(ess=300, **options),
    "walk in Python": lambda **options: walk(ess=200, compile=False, **options),
    "slices": lambda **options: slices(draws=200, thin=3, **options),
    "sweeps": lambda **options: sweeps(ess=300, **options),
    "integrate": lambda **options: buffon.integrate(np.exp, (0, 1), method="mc", n=100_003, rng=1, **options),
    "simulate": lambda **options: buffon.simulate(lambda rng: rng.gamma(2), rtol=0.003, rng=1, **options),
    "importance": lambda **options: buffon.importance(normal, stats.t(3, scale=9), rng=1, **options),
}


@pytest.mark.parametrize("name", RUNS)
def test_bits_depend_neither_on_threads_nor_on_how_the_run_is_cut(name, monkeypatch):
    expected = numbers(RUNS[name](threads=1))
    for threads in (2, 3):
        np.testing.assert_equal(numbers(RUNS[name](threads=threads)), expected)
    sizes = itertools.cycle([1, 7, 2, 30])
    monkeypatch.setattr(run.Pace, "timed", lambda self, most: contextlib.nullcontext(min(next(sizes), most)))
    np.testing.assert_equal(numbers(RUNS[name](threads=1)), expected)


@pytest.mark.parametrize(("start", "compile"), [(walk, False), (slices, True), (sweeps, True)])
def test_extend_gives_the_bits_of_one_longer_run(start, compile):
    options = {"warmup": 150, "thin": 3, "compile": compile}
    short = start(draws=200, **options)
    before, expected = short.expect(lambda x: x), numbers(start(draws=300, **options))
    np.testing.assert_equal(numbers(short.extend(1).extend(99)), expected)
    np.testing.assert_equal(numbers(short.extend(100))[:2], expected[:2])
    assert repr(short.expect(lambda x: x)) == repr(before)


def test_extend_after_automatic_warm_up():
    first = walk(ess=300)
    np.testing.assert_equal(numbers(first.extend(50)), numbers(walk(draws=first.draws.shape[1] + 50)))


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def darts(n, **options):
    return buffon.integrate(lambda x: x @ x < 1, [(0, 1)] * 2, method="mc", n=n, rng=1, **options)


def test_memory_does_not_grow_with_n():
    darts(10**4)
    assert peak_bytes(lambda: darts(10**8)) < peak_bytes(lambda: darts(10**4)) + 10**6


def test_memory_is_for_kept_draws_only():
    """Every step would take 160 MB."""

    def thinned(thin):
        return buffon.gibbs(
            {"x": lambda s, rng: rng.random(100)}, {"x": np.zeros(100)}, chains=2, draws=1000, thin=thin, rng=1
        )

    thinned(1)
    assert peak_bytes(lambda: thinned(100)) < peak_bytes(lambda: thinned(1)) + 10**6


INTERRUPTED = """
import signal, sys, threading, buffon
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    {call}, threads=2, progress=True)
finally:
    print(threading.active_count(), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process")
@pytest.mark.parametrize(
    "call",
    [
        "buffon.simulate(lambda rng: rng.normal(), n=10**15",
        "buffon.sample(lambda x: -abs(x), 0, method=buffon.Slice(), draws=10, thin=10**12",
    ],
)
def test_ctrl_c_ends_a_run_within_a_second_and_leaves_no_thread(call):
    command = [sys.executable, "-c", "import tqdm; tqdm.tqdm.monitor_interval = 0" + INTERRUPTED.format(call=call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            child.stderr.read(1)  # the bar appears once compiled code has run
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            sent = time.perf_counter()
            output = child.communicate(timeout=10)[0]
            assert time.perf_counter() - sent < 1
        finally:
            child.kill()
    assert output.strip() == b"1"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.filterwarnings("ignore:max_seconds")
@pytest.mark.parametrize(
    ("stream", "options", "shown"),
    [
        (Terminal, {"n": 10**15, "max_seconds": 1.05}, True),
        (Terminal, {"n": 10**4}, False),
        (Terminal, {"n": 10**15, "max_seconds": 0.3, "progress": False}, False),
        (io.StringIO, {"n": 10**15, "max_seconds": 0.3}, False),
        (io.StringIO, {"n": 10**4, "progress": True}, True),
    ],
)
def test_progress_bar(stream, options, shown, monkeypatch):
    if options.get("max_seconds", 1) < 1:
        monkeypatch.setattr(run, "_SHORT_SECONDS", 0.1)
    with contextlib.redirect_stderr(stream()) as errors:
        darts(threads=1, **options)
    assert "points/s" in errors.getvalue() if shown else not errors.getvalue()


def test_run_to_an_ess_thins_what_it_cannot_keep(monkeypatch):
    monkeypatch.setattr(job, "_KEPT_NUMBERS", 2**10)
    options = {"method": buffon.RandomWalk(0.1), "chains": 4, "warmup": 1000, "rng": 1}
    fit = buffon.sample(normal, 0.0, ess=500, **options)
    stride = int(re.search(r"1 step in (\d+) kept", fit.notes[0])[1])
    direct = buffon.sample(normal, 0.0, draws=fit.draws.shape[1], thin=stride, **options)
    assert fit.draws.size <= 8 * 500
    np.testing.assert_array_equal(fit.draws, direct.draws)


@pytest.mark.parametrize(
    "call",
    [
        lambda f: buffon.integrate(f, (0, 1), n=10**12, method="mc"),
        lambda f: buffon.sample(f, 0.5, bounds=(0, 1), method=buffon.RandomWalk(0.5), draws=10**6, warmup=0),
    ],
    ids=["integrate", "sample"],
)
def test_ctrl_c_keeps_the_work_of_a_long_run(call, monkeypatch):
    monkeypatch.setattr("buffon.runtime.run._SHORT_SECONDS", 1e-9)
    calls = []

    def interrupted(x):
        calls.append(x)
        if len(calls) == 200_000:
            raise KeyboardInterrupt
        return x

    with pytest.warns(buffon.ReliabilityWarning, match="Ctrl-C ended the run"):
        result = call(interrupted)
    assert 10_000 < result.n_evals < 200_000
