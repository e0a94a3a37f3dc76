"""`buffon.compile`, and applying a function to many points."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from buffon.compiler.graph import FLOAT, Array
from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.random.bits import Seed, root_key, seed
from buffon.runtime.function import CHECKED_POINTS, UserFunction, restarting
from buffon.runtime.gradients import Gradient
from buffon.runtime.outputs import Output
from buffon.runtime.points import Point, as_point, take_points, widened
from buffon.runtime.run import Pace
from buffon.runtime.settings import Compile, Settings

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly
_POINTS_FOR_A_THREAD = 8
_SHARE_FOR_THREADS = 0.005  # of a paced call, which is half a millisecond: starting them takes a part of that


class Applier:
    """Applies a function to batches, checked against Python, in pieces that Ctrl-C can get between.

    No call goes unchecked, since the function's data may have changed since the last. Once a full check has
    passed, though, a call has only one of its points checked, from a different place each time.
    """

    def __init__(self, function: UserFunction | Gradient) -> None:
        self.function, self._pace, self._points_checked = function, Pace(256), 0

    def __call__(self, points: Tree, rng: Seed = None) -> Tree:
        key = root_key(rng) if self.function.draws else None
        return restarting(lambda: self._run(points, len(next(leaves(points))), key))

    def _check(self, points: Tree, count: int) -> None:
        if self._points_checked >= CHECKED_POINTS:
            points, count = take_points(points, [int(self._points_checked * _GOLDEN % 1 * count)]), 1
        self.function.check(points)
        self._points_checked += min(count, CHECKED_POINTS)

    def _run(self, points: Tree, count: int, key: Array | None) -> Tree:
        function, pace = self.function, self._pace
        if not count:
            return map_leaves(lambda leaf: np.empty((0, *leaf.shape), leaf.dtype), function.example)
        self._check(points, count)
        done, pieces = 0, []
        while done < count:
            with pace.timed(min(count - done, 2**20)) as size:
                piece = slice(done, done := done + size)
                words = None if key is None else seed(key, 0, np.arange(piece.start, piece.stop))
                most = size // _POINTS_FOR_A_THREAD if size > _SHARE_FOR_THREADS * pace.steps else 1
                threads = max(min(function.settings.threads, most), 1)
                pieces.append(function.evaluate(take_points(points, piece), words=words, threads=threads))
            pace.steps = max(pace.steps, _POINTS_FOR_A_THREAD * function.settings.threads * function.compiled)
        return pieces[0] if len(pieces) == 1 else map_leaves(lambda *parts: np.concatenate(parts), *pieces)


def apply(function: UserFunction, points: Tree, rng: Seed = None) -> Tree:
    """`function` at each of one batch of points."""
    return Applier(function)(points, rng)


class Compiled:
    """A function of one point, made to take a batch. See `buffon.compile`."""

    def __init__(self, function: UserFunction) -> None:
        self._use(function)
        restarting(lambda: function.check(map_leaves(lambda leaf: leaf[None], function.examples[0])))

    def _use(self, function: UserFunction) -> None:
        self._function, self._values, self._gradients = (function, Applier(function), Applier(Gradient(function)))

    @property
    def compiled(self) -> bool:
        """Whether calls run as machine code."""
        return self._function.compiled

    @property
    def reason(self) -> str | None:
        """Why they do not, with the file and line."""
        return self._function.reason

    def __call__(self, points: Any) -> Any:
        """The function's value at each point. Points and values lie along axis 0."""
        points = self._batch(points)
        return self._values(points)

    def gradient(self, points: Any) -> Any:
        """The gradient at each point, in the form of the points.

        It is 0 for the names of a dict that are integers in both the example and the points.
        """
        points = self._batch(points)
        if not isinstance(points, dict) and points.dtype != FLOAT:
            points = self._batch(points.astype(FLOAT))
        return self._gradients(points)

    def _batch(self, points: Any) -> Point:
        is_ready = type(points) is np.ndarray and points.dtype == FLOAT  # a copy can take longer than the call
        points, example = points if is_ready else as_point(points, "points"), self._function.examples[0]
        wanted = map_leaves(np.shape, example)
        given = map_leaves(lambda leaf: leaf.shape[1:] if leaf.ndim else "no batch axis", points)
        if given != wanted or len({len(leaf) for leaf in leaves(points)}) > 1:
            raise ValueError(
                f"points must hold points of shape {wanted} along axis 0; "
                f"got shape {map_leaves(np.shape, points)}. For one point, pass a batch of one."
            )
        if not all(leaves(map_leaves(lambda old, new: np.can_cast(new.dtype, old.dtype), example, points))):
            floats = widened(example, points)
            old = self._function
            self._use(UserFunction(old.python.function, old.name, (floats,), Output(), old.settings))
        return points

    def __repr__(self) -> str:
        return "<compiled function>" if self.compiled else f"<function that runs in Python: {self.reason}>"


def compile(
    f: Callable[..., Any],
    example: Any,
    *,
    args: tuple[Any, ...] = (),
    threads: int | None = None,
    executor: Executor | None = None,
    compile: Compile = "auto",
    vectorized: bool = False,
) -> Compiled:
    """Compile `f` for points in the form of `example`, as every other call does with its functions.

    Use it to learn whether a function compiles (`.compiled`, `.reason`), or to evaluate it at many points.

    >>> import numpy as np, buffon
    >>> square = buffon.compile(lambda x: x @ x, np.zeros(2))
    >>> square.compiled, square([[1, 2], [3, 4]])
    (True, array([ 5., 25.]))
    """
    settings = Settings.checked(args, threads, compile, vectorized, executor=executor)
    return Compiled(UserFunction(f, "f", (as_point(example, "example"),), Output(), settings))
