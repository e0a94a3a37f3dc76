"""Numbers and tables as text and as HTML."""

import html
import importlib
import math
from types import ModuleType

import numpy as np

from buffon.compiler.graph import Array

MOST_ROWS = 20
ELLIPSIS = "..."

Cells = list[list[str]]  # a header, then rows that each begin with their name


def to_precision(value: float, error: float) -> str:
    """`value` down to the second significant digit of `error`."""
    if isinstance(value, complex):
        sign = "-" if value.imag < 0 else "+"
        return f"({to_precision(value.real, error)}{sign}{to_precision(abs(value.imag), error)}j)"
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.15g}"
    last = int(f"{error:.1e}".partition("e")[2]) - 1
    first = math.floor(math.log10(max(abs(value), error)))
    last = max(last, first - 16)
    if -5 < first < 7 or (first > 0 and last <= 0):
        return f"{round(value, -last):z.{max(-last, 0)}f}"
    if abs(value) < 10.0**last:
        return "0"
    return f"{value:.{max(math.floor(math.log10(abs(value))) - last, 0)}e}"


def with_error(value: float, error: float) -> str:
    return f"{to_precision(value, error)} ± {to_precision(error, error)}"


def shown_rows(count: int) -> Array:
    """The rows that a table of `count` shows: all, or its two ends."""
    half = MOST_ROWS // 2
    return np.arange(count) if count <= MOST_ROWS else np.r_[:half, count - half : count]


def elided(cells: Cells, count: int) -> Cells:
    """`cells`, which holds the shown rows of `count`, with a mark for those left out."""
    cut = 1 + MOST_ROWS // 2
    gap = [f"{ELLIPSIS} {count - MOST_ROWS:,} more"] + [""] * (len(cells[0]) - 1)
    return cells if count <= MOST_ROWS else [*cells[:cut], gap, *cells[cut:]]


def text_table(cells: Cells) -> str:
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells)
    return "\n".join(line.rstrip() for line in lines)


def html_table(cells: Cells) -> str:
    def row(texts: list[str], tag: str) -> str:
        name, *rest = map(html.escape, texts)
        return f"<tr><th>{name}</th>{''.join(f'<{tag}>{text}</{tag}>' for text in rest)}</tr>"

    body = "".join(row(texts, "td") for texts in cells[1:])
    return f"<table><thead>{row(cells[0], 'th')}</thead><tbody>{body}</tbody></table>"


def paragraphs(lines: list[str]) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def optional_module(name: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {name.partition('.')[0]}. Install it with: pip install 'buffon[{extra}]'"
        ) from error
