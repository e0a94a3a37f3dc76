"""Spreads a batch of calls in Python over an executor's workers. `worker.py` is the other side.

A call's result depends on its point and its stream alone, so the way a batch is cut changes no bits. For a
vectorized function that holds only if its result for one point does not depend on the rest of the batch.
"""

import contextvars
import copy
import functools
import itertools
import pickle
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any

import numpy as np

from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.runtime import worker
from buffon.runtime.lanes import usable_cores
from buffon.runtime.points import brief, take_points
from buffon.runtime.python_route import PythonRoute

_TASK_SECONDS = 0.05  # long beside the cost of a task, and short enough to even out the load and to cancel
_MOST_TASKS = 1024
_REPEATS = 10  # on each side, to tell another function from hidden randomness


class WorkerTraceback(Exception):
    """The cause of an exception from another process: its traceback there."""


class Spread:
    """Takes the place of a `PythonRoute` for batches."""

    def __init__(self, route: PythonRoute, executor: Executor) -> None:
        self.route, self.executor = route, executor
        # No public attribute gives the number of workers, and only speed depends on it.
        self.workers: int = getattr(executor, "_max_workers", None) or usable_cores()
        self._seconds = 0.0  # for a point in one worker, in the last batch
        self._holders: set[Any] = set()  # the workers that are known to have the function
        self._drawers: dict[bytes, Any] = {}  # for a generator's state, the worker that drew from it
        self._on_threads_only = isinstance(executor, ThreadPoolExecutor)
        self._trusted = self._on_threads_only  # to have the function that the user has

    def __call__(self, example: Tree, *batch: Tree) -> Tree:
        results = self._spread(example, batch)
        if not self._trusted:
            self._require_same_function(example, take_points(batch, [0]), take_points(results, [0]))
            self._trusted = True
        return results

    def _spread(self, example: Tree, batch: Tree) -> Tree:
        count, start = len(next(leaves(batch))), time.perf_counter()
        ends = np.linspace(0, count, self._task_count(count) + 1).round().astype(int)
        pieces = [take_points(batch, slice(*pair)) for pair in itertools.pairwise(ends)]
        run = self._on_threads if self._on_threads_only else self._on_processes
        running: dict[Future[Any], int] = {}
        try:
            results = run(example, pieces, running)
        finally:
            for future in running:
                future.cancel()
        self._seconds = (time.perf_counter() - start) * min(self.workers, count) / count
        return map_leaves(lambda *parts: np.concatenate(parts), *results)

    def _task_count(self, count: int) -> int:
        each = min(count * self._seconds / _TASK_SECONDS, _MOST_TASKS) // self.workers
        return min(count, self.workers * (1 if self.route.settings.vectorized else max(int(each), 1)))

    def _on_threads(self, example: Tree, pieces: list[Tree], running: dict[Future[Any], int]) -> list[Tree]:
        for k, piece in enumerate(pieces):  # the context holds NumPy's settings for floating-point errors
            running[self.executor.submit(contextvars.copy_context().run, self.route, example, *piece)] = k
        return [future.result() for future in running]

    def _on_processes(self, example: Tree, pieces: list[Tree], running: dict[Future[Any], int]) -> list[Tree]:
        """A task holds a digest. One that a worker hands back goes out again with the function itself."""
        digest, payload = self._packed
        results: list[Tree] = [None] * len(pieces)
        carriers: set[int] = set()  # the running tasks that hold the function
        returned, lacking = deque[int](), set[Any]()

        def submit(k: int, cargo: bytes | None = None) -> None:
            running[self.executor.submit(worker.serve, digest, cargo, np.geterr(), example, pieces[k])] = k

        for k in range(len(pieces)):
            submit(k)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                k, reply = running.pop(future), self._checked(future.result())
                carriers.discard(k)
                if reply.results is None:
                    returned.append(k)
                    lacking.add(reply.worker)
                else:
                    results[k] = reply.results
                    lacking.discard(reply.worker)
                    self._holders.add(reply.worker)
            # One idle worker can hand back every task, so only one copy goes out for each that needs it.
            while returned and len(carriers) < max(len(lacking), self.workers - len(self._holders)):
                carriers.add(k := returned.popleft())
                submit(k, payload)
            while returned and not carriers:
                submit(returned.popleft())
        return results

    @functools.cached_property
    def _packed(self) -> tuple[bytes, bytes]:
        route = copy.copy(self.route)
        route.settings = replace(route.settings, executor=None)
        try:
            return worker.pack(route)
        except Exception as error:
            raise TypeError(
                f"{route.name} cannot be sent to the executor's workers, as it or its data cannot be "
                f"pickled: {error}. Make that object inside the function, put the function in a module that "
                "the workers can import, or use a ThreadPoolExecutor."
            ) from error

    def _checked(self, reply: worker.Reply) -> worker.Reply:
        if reply.failure:
            raise pickle.loads(reply.failure.pickled) from WorkerTraceback("\n" + reply.failure.traceback)
        if any(self._drawers.setdefault(state, reply.worker) != reply.worker for state in reply.moved):
            raise ValueError(
                f"{self.route.name} draws from a generator of its own. Each of the executor's workers has a "
                "copy of it, so they repeat each other's draws. Draw from an `rng` argument, as "
                "`buffon.simulate` gives, or leave out executor."
            )
        return reply

    def _require_same_function(self, example: Tree, point: Tree, theirs: Tree) -> None:
        """A function of an importable module travels by name, and meets the worker's copy of that module."""

        def here() -> Tree:
            return self.route(example, *map_leaves(np.array, point))

        if _alike(ours := here(), theirs):
            return
        for _ in range(_REPEATS):
            if not (_alike(here(), ours) and _alike(self._spread(example, point), theirs)):
                return
        raise ValueError(
            f"at {self.route.describe(take_points(point[0], 0))}, {self.route.name} gives "
            f"{brief(take_points(ours, 0))} here, and {brief(take_points(theirs, 0))} in the executor's "
            "workers. They have their own copy of its module, and miss changes made to it here. Pass what "
            "changes through args=."
        )


def _alike(a: Tree, b: Tree) -> bool:
    """Loosely, since workers may be other kinds of machine."""
    return all(leaves(map_leaves(functools.partial(np.allclose, rtol=1e-6, atol=0, equal_nan=True), a, b)))
