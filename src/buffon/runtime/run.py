"""The loop that every long job runs in: short steps, with progress, time limits and Ctrl-C between them."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, Protocol, TypeVar

from buffon.runtime.settings import Settings

S = TypeVar("S")

_CALL_SECONDS = 0.1
_SHORT_SECONDS = 1.0  # a run that lasts longer gets a progress bar
CTRL_C = "Ctrl-C"


class Progress(NamedTuple):
    done: int
    total: int  # as far as is known
    unit: str
    finished: bool


class Job(Protocol[S]):
    """A state is a tree of plain arrays and numbers, which holds all that is needed to go on."""

    def progress(self, state: S) -> Progress: ...

    def steps_left(self, state: S) -> int:
        """Until the job next adapts, checks or decides something. Those happen at fixed counts."""

    def advance(self, state: S, steps: int) -> S:
        """Take at most `steps_left` steps. How a run is cut into calls must not change its result."""


class Pace:
    """Sizes calls to last about a tenth of a second. The clock decides nothing else."""

    def __init__(self, first: int = 1) -> None:
        self.steps = first

    @contextmanager
    def timed(self, most: int) -> Iterator[int]:
        steps, start = min(self.steps, most), time.perf_counter()
        yield steps
        affordable = steps * _CALL_SECONDS / max(time.perf_counter() - start, 1e-6)
        self.steps = max(1, int(min(affordable, max(64 * steps, self.steps))))


def run(
    job: Job[S], state: S, settings: Settings, elapsed: float = 0.0, *, first_steps: int = 1
) -> tuple[S, str | None]:
    """Advance until the job has finished. Gives the state, and what cut the run short if anything did.

    Ctrl-C keeps the work of a long run. In a short one it is raised as usual, to stop a loop of such runs.
    `first_steps` are known to take a moment only.
    """
    pace, start, bar = Pace(first_steps), time.perf_counter() - elapsed, None
    shown = _is_interactive() if settings.progress is None else settings.progress
    try:
        with ExitStack() as stack:
            while not job.progress(state).finished:
                with pace.timed(job.steps_left(state)) as steps:
                    state = job.advance(state, steps)
                elapsed, now = time.perf_counter() - start, job.progress(state)
                if shown and bar is None and (settings.progress or elapsed > _SHORT_SECONDS):
                    bar = stack.enter_context(_bar(now))
                if bar is not None:
                    bar.total = now.total
                    bar.update(now.done - bar.n)
                if not now.finished and settings.max_seconds is not None and elapsed > settings.max_seconds:
                    return state, f"max_seconds={settings.max_seconds:g}"
    except KeyboardInterrupt:
        if elapsed < _SHORT_SECONDS:
            raise
        return state, CTRL_C
    return state, None


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _bar(now: Progress) -> Any:
    from tqdm import tqdm

    return tqdm(total=now.total, initial=now.done, unit=f" {now.unit}", unit_scale=True, leave=False)
