"""Keeps the small matrix work of fitting and tuning on one thread."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_lock = threading.RLock()  # the limit belongs to the process, so it must be lifted in the order it was set


@functools.cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's threads spin while they wait, which takes cores from ours, and on a busy machine takes seconds."""
    with _lock, _controller().limit(limits=1, user_api="blas"):
        yield
