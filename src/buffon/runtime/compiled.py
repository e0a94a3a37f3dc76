"""`buffon.compile`, and applying a function to many points."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from buffon.compiler.trees import Tree, leaves, map_leaves
from buffon.random.bits import Seed, root_key, seed
from buffon.runtime.function import UserFunction, restarting
from buffon.runtime.gradients import Gradient
from buffon.runtime.outputs import Output
from buffon.runtime.points import Point, as_point, take_points, widened
from buffon.runtime.run import Pace
from buffon.runtime.settings import Compile, Settings


def apply(function: UserFunction | Gradient, points: Tree, rng: Seed = None) -> Tree:
    """`function` at each of a batch of points, checked against Python, in pieces that Ctrl-C can get between."""
    count, key = len(next(leaves(points))), root_key(rng) if function.draws else None

    def run() -> Tree:
        results = map_leaves(lambda leaf: np.empty((count, *leaf.shape), leaf.dtype), function.example)
        if count:
            function.check(points)
        done, pace = 0, Pace(256)
        while done < count:
            with pace.timed(min(count - done, 2**20)) as size:
                piece = slice(done, done := done + size)
                words = None if key is None else seed(key, 0, np.arange(piece.start, piece.stop))
                threads = function.settings.threads if size >= 256 else 1
                values = function.evaluate(take_points(points, piece), words=words, threads=threads)
                map_leaves(lambda whole, part, piece=piece: np.copyto(whole[piece], part), results, values)
        return results

    return restarting(run)


class Compiled:
    """A function of one point, made to take a batch. See `buffon.compile`."""

    def __init__(self, function: UserFunction) -> None:
        self._function = function
        self._gradient: Gradient | None = None
        restarting(lambda: function.check(map_leaves(lambda leaf: leaf[None], function.examples[0])))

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
        return apply(self._function, self._batch(points))

    def gradient(self, points: Any) -> Any:
        """The gradient at each point, in the form of the points. It is 0 for integers in the example."""
        points = self._batch(points)
        if self._gradient is None or self._gradient.function is not self._function:
            self._gradient = Gradient(self._function)
        return apply(self._gradient, points)

    def _batch(self, points: Any) -> Point:
        points, example = as_point(points, "points"), self._function.examples[0]
        wanted = map_leaves(np.shape, example)
        given = map_leaves(lambda leaf: leaf.shape[1:] if leaf.ndim else "no batch axis", points)
        if given != wanted or len({len(leaf) for leaf in leaves(points)}) > 1:
            raise ValueError(
                f"points must hold points of shape {wanted} along axis 0; got shape {map_leaves(np.shape, points)}. "
                "For one point, pass a batch of one."
            )
        if not all(leaves(map_leaves(lambda old, new: np.can_cast(new.dtype, old.dtype), example, points))):
            floats = widened(example, points)
            old = self._function
            self._function = UserFunction(old.python.function, old.name, (floats,), Output(), old.settings)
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
    """Compile `f` for points in the form of `example`, as every other call does with the functions it is given.

    Use it to learn whether a function compiles (`.compiled`, `.reason`), or to evaluate it at many points.

    >>> import numpy as np, buffon
    >>> square = buffon.compile(lambda x: x @ x, np.zeros(2))
    >>> square.compiled, square([[1, 2], [3, 4]])
    (True, array([ 5., 25.]))
    """
    settings = Settings.checked(args, threads, compile, vectorized, executor=executor)
    return Compiled(UserFunction(f, "f", (as_point(example, "example"),), Output(), settings))
