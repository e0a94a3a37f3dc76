"""`for`, `while` and comprehensions. Short loops are unrolled, and long ones become loops in the graph."""

import ast
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from buffon.compiler.control import Patterns, attempt, branch, loop
from buffon.compiler.frontend.expressions import negate
from buffon.compiler.frontend.scope import YIELDED, Call, Scope
from buffon.compiler.frontend.sequences import sequence
from buffon.compiler.frontend.statements import Statements
from buffon.compiler.merging import Numbers, Partial
from buffon.compiler.tracing import Cell, Untraceable, active
from buffon.compiler.values import Traced, Value, fail, shape_of

MOST_TRIPS = 2**27  # of a `while`: compiled code cannot be interrupted, so past this Python takes the point
_UNROLLED_NODES = 120  # a loop that would add more than this becomes a loop in the graph

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_FIRST_ITERABLE = ".iterable"


@dataclass
class _Trips:
    """One loop as it runs. `run(k)` does a trip and says whether another follows."""

    run: Callable[[Value], Value]
    stop: int | None
    flags: tuple[Cell, ...]

    def unroll(self, going: Value, k: int) -> Value:
        return self.run(k) if going is True else branch(going, functools.partial(self.run, k), lambda: False)


@dataclass
class _History:
    """What became of a loop before. Those around it are traced several times, and it need not be."""

    scope: Scope | None = None  # where it was last rolled
    carried: Patterns = field(default_factory=dict)
    resists: bool = False


class Loops(Statements):
    rolls = True  # whether loops of known length may become loops in the graph
    rolled = False

    def __init__(self) -> None:
        super().__init__()
        self._histories: dict[tuple[ast.stmt, int | None], _History] = {}

    def For(self, node: ast.For, scope: Scope, call: Call) -> None:
        items = sequence(self.visit(node.iter, scope))

        def begin(k: Value) -> None:
            self.assign(node.target, items.item(k), scope)

        self._loop(node, scope, call, lambda k: k < items.length, items.most, begin)

    def While(self, node: ast.While, scope: Scope, call: Call) -> None:
        self._loop(node, scope, call, lambda k: self.test(node.test, scope), None, lambda k: fail(k > MOST_TRIPS))

    def _loop(
        self,
        node: ast.For | ast.While,
        scope: Scope,
        call: Call,
        test: Callable[[Value], Value],
        stop: int | None,
        begin: Callable[[Value], None],
    ) -> None:
        broken, returned = Cell(False), call.returned.value

        def trip(k: Value) -> Value:
            call.running.set(True)
            begin(k)
            self.block(node.body, scope, call)
            call.running.set(negate(call.returned.value | broken.value))
            return branch(call.running.value, lambda: test(k + 1), lambda: False)

        call.broken.append(broken)
        try:
            trips = _Trips(trip, stop, (broken, call.running, call.returned, call.result))
            self._repeat(test(0), trips, self._histories.setdefault((node, stop), _History()), scope)
        finally:
            call.broken.pop()
        self.returns_from_loop |= call.returned.value is not returned
        self.block(node.orelse, scope, call)
        if broken.value is not False:
            left = call.broken[-1].value if call.broken else False
            resumes = call.running.value | (broken.value & negate(call.returned.value))
            call.running.set(resumes & negate(left))

    def _repeat(self, going: Value, trips: _Trips, history: _History, scope: Scope) -> None:
        """Unroll trips that Python can do or that add little. Turn the rest into a loop, if the body allows.

        A first trip often gives variables their lasting shapes, so one failure to roll is not final.
        """
        trace, k, stop = active(), 0, trips.stop
        first, tries = trace.nodes, 2 * (stop is None or (self.rolls and not history.resists))
        while going is not False and k != stop:
            must_roll = stop is None and going is not True
            if tries and (must_roll or not k or trace.nodes > first):
                if not must_roll and history.scope is not scope:
                    with attempt() as unrolled:
                        before = trace.nodes
                        after = trips.unroll(going, k)
                        unrolled.keep = _adds_little(trace.nodes - before, trace.nodes - first, k, stop, after)
                    if unrolled.failure:
                        raise unrolled.failure
                    if unrolled.keep:
                        going, k = after, k + 1
                        continue
                failure = self._roll(going, k, trips, history, scope)
                if failure is None:
                    return
                tries -= 1
                history.resists = not tries
                if must_roll and not tries:
                    raise failure
            elif must_roll:
                raise Untraceable("a loop that ends at a time that depends on the point changes more than numbers")
            going, k = trips.unroll(going, k), k + 1

    def _roll(self, going: Value, k: int, trips: _Trips, history: _History, scope: Scope) -> BaseException | None:
        guesses = {cell: pattern for cell, pattern in history.carried.items() if _still_fits(cell, pattern)}
        guesses, history.scope, history.carried = guesses if history.scope is scope else {}, None, {}
        with attempt() as rolled:
            history.carried = loop(going, trips.run, k, trips.stop, steady=trips.flags, guesses=guesses)
            history.scope = scope if not k else None
            self.rolled |= trips.stop is not None
        return rolled.failure

    def ListComp(self, node: Comprehension, scope: Scope) -> Value:
        loops, targets = _as_loops(node)
        inner, items = Scope(scope.namespace, scope, targets), self.adopt([])
        inner.set(_FIRST_ITERABLE, self.visit(node.generators[0].iter, scope))
        inner.set(YIELDED, items)
        self.For(loops, inner, Call())
        return items

    def GeneratorExp(self, node: ast.GeneratorExp, scope: Scope) -> Value:
        """It runs to its end at once: at worst, Python gets a point at which a later item fails."""
        return self.as_iterator(self.ListComp(node, scope))

    def SetComp(self, node: ast.SetComp, scope: Scope) -> Value:
        return self.adopt(set(self.current(self.ListComp(node, scope))))

    def DictComp(self, node: ast.DictComp, scope: Scope) -> Value:
        return self.adopt(dict(self.current(self.ListComp(node, scope))))


def _adds_little(added: int, so_far: int, k: int, stop: int | None, going: Value) -> bool:
    if stop is None:
        return not isinstance(going, Traced) and (not added or so_far <= _UNROLLED_NODES)
    return stop - k == 1 or added * (stop - k) <= _UNROLLED_NODES


def _still_fits(cell: Cell, pattern: object) -> bool:
    if isinstance(pattern, Partial):
        return isinstance(pattern.part, Numbers)
    if not isinstance(pattern, Numbers):
        return False
    value = cell.value
    return pattern.bare or (isinstance(value, Traced | int | float) and shape_of(value) == pattern.shape)


@functools.lru_cache(maxsize=1024)
def _as_loops(node: Comprehension) -> tuple[ast.For, frozenset[str]]:
    """Statements that yield a comprehension's items, and the variables that are its own."""
    item = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
    body: ast.stmt = ast.Expr(ast.Yield(item))
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = ast.If(test, [body], [])
        iterable = ast.Name(_FIRST_ITERABLE, ast.Load()) if clause is node.generators[0] else clause.iter
        body = ast.For(clause.target, iterable, [body], [])
    assert isinstance(body, ast.For)
    names = (part for clause in node.generators for part in ast.walk(clause.target))
    own = frozenset(name.id for name in names if isinstance(name, ast.Name)) | {_FIRST_ITERABLE, YIELDED}
    return ast.fix_missing_locations(ast.copy_location(body, node)), own
