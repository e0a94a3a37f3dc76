"""What runs in an executor's worker process, and how a function gets there. See `spreading.py` first.

Randomness that does not come from `rng` is copied with the function, so every worker would repeat the same
draws. A worker therefore seeds `np.random` and `random` afresh, and reports any generator that it sees move.
"""

import gc
import hashlib
import io
import marshal
import os
import pickle
import platform
import random
import threading
import traceback
import types
from collections import OrderedDict
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from buffon.compiler.trees import Tree
from buffon.runtime.generators import StreamSeeds

MOST_KEPT = 32  # functions in one worker
_MOST_BYTES = 2**30  # in their pickles, unless the newest alone is nearly as large


def identity() -> tuple[str, int]:
    return platform.node(), os.getpid()


def _global_generator(index: int) -> Any:
    return (np.random.random.__self__, random.random.__self__)[index]  # type: ignore[attr-defined]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        if type(thing) is types.CodeType:  # cloudpickle drops the name of its file, which tracebacks need
            return marshal.loads, (marshal.dumps(thing, 2),)  # later formats vary with reference counts
        # SciPy's distributions hold NumPy's global generator, which in a worker must be that worker's own.
        for index in range(2):
            if thing is _global_generator(index):
                return _global_generator, (index,)
        return super().reducer_override(thing)


def pack(route: Any) -> tuple[bytes, bytes]:
    """A digest, and the payload that it stands for."""
    buffer = io.BytesIO()
    pickle.dump(identity(), buffer)
    _Pickler(buffer).dump(route)
    payload = buffer.getvalue()
    return hashlib.sha256(payload).digest(), payload


class Failure(NamedTuple):
    """An exception as bytes: an executor that fails to unpickle one breaks for good."""

    pickled: bytes
    traceback: str


class Reply(NamedTuple):
    worker: tuple[str, int]
    results: Tree = None  # None if the worker lacks the function, or failed
    failure: Failure | None = None
    moved: tuple[bytes, ...] = ()  # the states at loading of the generators that have been drawn from since


class _Loaded:
    def __init__(self, payload: bytes) -> None:
        buffer = io.BytesIO(payload)
        sender, self.route, self.size = pickle.load(buffer), pickle.load(buffer), len(payload)
        if sender != identity():  # some executors run tasks in the user's own process
            np.random.seed()
            random.seed()
        self.generators = [(thing, _state(thing)) for thing in gc.get_objects() if _is_generator(thing)]

    def moved(self) -> tuple[bytes, ...]:
        return tuple(state for generator, state in self.generators if _state(generator) != state)


def _is_generator(thing: Any) -> bool:
    kind = type(thing)
    return kind is random.Random or (
        issubclass(kind, np.random.BitGenerator) and not isinstance(thing.seed_seq, StreamSeeds)
    )


def _state(generator: Any) -> bytes:
    state = generator.getstate() if isinstance(generator, random.Random) else generator.state
    return hashlib.sha256(pickle.dumps(state)).digest()


_kept: OrderedDict[bytes, _Loaded] = OrderedDict()
_lock = threading.Lock()  # a worker may have threads of its own


def _find(digest: bytes, payload: bytes | None) -> _Loaded | None:
    with _lock:
        if digest not in _kept and payload is not None:
            _kept[digest] = _Loaded(payload)
            allowed = max(_MOST_BYTES, 4 * len(payload))  # a run's functions often share their data
            while len(_kept) > MOST_KEPT or sum(loaded.size for loaded in _kept.values()) > allowed:
                _kept.popitem(last=False)
        if digest in _kept:
            _kept.move_to_end(digest)
        return _kept.get(digest)


def serve(digest: bytes, payload: bytes | None, errors: Any, example: Tree, piece: Tree) -> Reply:
    """The results for a piece of a batch. `errors` are the caller's settings for floating-point errors."""
    try:
        loaded = _find(digest, payload)
        if loaded is None:
            return Reply(identity())
        with np.errstate(**errors):
            return Reply(identity(), loaded.route(example, *piece), moved=loaded.moved())
    except Exception as error:
        return Reply(identity(), failure=Failure(_pickled(error), "".join(traceback.format_exception(error))))


class _Uninitialised:
    """Pickles an exception whose `__init__` does not take its `args`."""

    def __init__(self, error: Exception) -> None:
        self.error = error

    def __reduce__(self) -> Any:
        return _exception, (type(self.error), self.error.args), vars(self.error)


def _exception(kind: type[Exception], args: tuple[Any, ...]) -> Exception:
    return kind.__new__(kind, *args)


def _pickled(error: Exception) -> bytes:
    for form in error, _Uninitialised(error):
        try:
            pickled: bytes = cloudpickle.dumps(form)
            if str(pickle.loads(pickled)) == str(error):
                return pickled
        except Exception:
            continue
    return pickle.dumps(RuntimeError("".join(traceback.format_exception_only(error))))
