"""Finds the syntax tree of a function, and makes sure that it is the code that Python would run."""

import __future__

import ast
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType

Definition = ast.FunctionDef | ast.Lambda


def definition(function: FunctionType) -> Definition | None:
    """None if there is no source, or if it has been edited since the function was defined."""
    code = function.__code__
    key = code, code.co_filename
    if key not in _found:
        text = _ours.get(code.co_filename) or _text(function)
        if len(_found) > 4096:
            _found.clear()
        _found[key] = _search(code, text) if text else None
    return _found.get(key)


def _text(function: FunctionType) -> str:
    linecache.checkcache(function.__code__.co_filename)
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def keep_source(function: FunctionType) -> None:
    """Read one of our own files now, so that an upgrade under a running notebook cannot take it away."""
    if function.__code__.co_filename not in _ours:
        _ours[function.__code__.co_filename] = _text(function)


_ours: dict[str, str] = {}
_found: dict[tuple[CodeType, str], Definition | None] = {}


def _search(code: CodeType, text: str) -> Definition | None:
    try:
        module = _parse(text)
    except SyntaxError:
        return None
    line = code.co_firstlineno
    statements = [part for part in module.body if _first_line(part) <= line <= (part.end_lineno or line)]
    # Notebooks compile each statement alone, and the bytecode of `np.exp(x)` shows whether `np`
    # was imported in the same unit.
    units = (module, *(ast.Module([statement], []) for statement in statements))
    flags = code.co_flags & __future__.annotations.compiler_flag
    found = _innermost(statements, code)
    return found if found and any(code in _code_objects(unit, flags) for unit in units) else None


@functools.lru_cache(maxsize=64)
def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


@functools.lru_cache(maxsize=64)
def _code_objects(unit: ast.Module, flags: int) -> set[CodeType]:
    def nested(code: CodeType) -> Iterator[CodeType]:
        yield code
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                yield from nested(constant)

    with warnings.catch_warnings(action="ignore"):
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return set(nested(compile(unit, "<source>", "exec", flags=flags, dont_inherit=True)))


def _first_line(node: ast.stmt | ast.Lambda) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _innermost(statements: list[ast.stmt], code: CodeType) -> Definition | None:
    """Of the definitions on the code's first line, the one whose body holds the code's instructions."""
    candidates = [
        node
        for statement in statements
        for node in ast.walk(statement)
        if isinstance(node, Definition)
        and _first_line(node) == code.co_firstlineno
        and getattr(node, "name", "<lambda>") == code.co_name
    ]
    spans = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]

    def holds_code(node: Definition) -> bool:
        body = node.body
        if not isinstance(body, ast.expr):
            return False
        start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
        return bool(spans) and all(start <= first and last <= end for first, last in spans)

    matches = candidates if len(candidates) == 1 else list(filter(holds_code, candidates))
    return matches[-1] if matches else None
