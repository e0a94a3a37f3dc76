import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checks import assert_estimates
from scipy import stats

import buffon
from buffon.compiler.frontend import traceable
from buffon.compiler.program import call_python, halt_if
from buffon.runtime.lanes import Lanes, empty_rows


@traceable
def collatz_length(n, shared, rows):
    steps = 0
    while n != 1:
        n, steps = (n // 2 if n % 2 == 0 else 3 * n + 1), steps + 1
    return steps


@pytest.mark.parametrize(("threads", "registers"), [(1, 1), (2, 4), (3, 2)])
def test_lanes_of_any_count_each_get_their_own_result(threads, registers):
    lanes = Lanes(collatz_length, threads=threads, registers=registers)
    for count in (1, 3, 17, 100):
        starts = np.arange(1, count + 1)
        assert lanes(starts).tolist() == [collatz_length(n, None, None) for n in starts]
        assert starts[-1] == count


def test_rows_are_written_only_where_asked():
    def write(x, row, rows):
        rows.write(row, x)
        return x

    whole = empty_rows(np.zeros((7, 2)), 3)
    whole[:] = -1
    values = np.arange(10.0).reshape(5, 2)
    Lanes(write, threads=2)(values, np.array(1), whole[:5])
    np.testing.assert_array_equal(whole[:5, 1], values)
    assert np.sum(whole != -1) == values.size


def test_python_gets_all_lanes_in_one_batch():
    batches = []

    def double(batch):
        batches.append(len(batch))
        return 2 * batch

    result = Lanes(lambda x, *_: 1 + call_python(double, x, np.zeros(())), threads=3)(np.arange(11.0))
    assert batches == [11] and result.tolist() == list(range(1, 23, 2))


def test_halt_shows_a_lane_that_failed():
    def refuse(evidence):
        raise ValueError(evidence.tolist())

    def program(x, *_):
        halt_if(x == 37, refuse, 2 * x)
        return x

    with pytest.raises(ValueError, match=r"\[74\]"):
        Lanes(program, threads=3)(np.arange(100))


def test_seeds_and_chains_give_unrelated_streams():
    def draws(seed):
        return buffon.gibbs(lambda x, i, rng: rng.random(), 0.0, chains=4, warmup=0, draws=5000, rng=seed).draws

    streams = np.vstack([draws(seed) for seed in range(3)])
    assert len(np.unique(streams)) == streams.size  # none is a shifted copy of another
    assert np.abs(np.corrcoef(streams) - np.eye(12)).max() < 4.5 / np.sqrt(5000)


@pytest.mark.filterwarnings("ignore::buffon.ReliabilityWarning")
def test_first_draws_are_uniform_across_seeds():
    def first(seed):
        return buffon.gibbs(lambda x, i, rng: rng.random(), 0.0, chains=4, warmup=0, draws=1, rng=seed).draws

    for chain in np.hstack([first(seed) for seed in range(60)]):
        assert stats.kstest(chain, "uniform").pvalue > 1e-4


def threaded_run(seed):
    return buffon.integrate(np.sin, (0, np.pi), method="mc", n=10**7, threads=2, rng=seed)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_run_in_a_forked_child_after_a_threaded_run():
    here = threaded_run(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_run, (1,)).get(timeout=30).value == here.value
    assert_estimates(here, 2, max_stderr=0.001)


def test_runs_from_several_threads_at_once():
    def run(centre):
        return buffon.sample(lambda x: -abs(x - centre), 0, method=buffon.Slice(), threads=2, compile=True, rng=1)

    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(run, range(4), timeout=60))
    for centre, fit in enumerate(fits):
        np.testing.assert_array_equal(fit.draws, run(centre).draws)
        assert_estimates(fit.expect(), centre, max_stderr=0.03)
