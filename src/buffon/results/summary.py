"""A table with a row for each scalar parameter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from buffon.compiler.graph import Array
from buffon.results.text import (
    Cells,
    elided,
    html_table,
    optional_module,
    paragraphs,
    shown_rows,
    text_table,
    to_precision,
)

QUANTILES = {"q5": 0.05, "q50": 0.5, "q95": 0.95}

Row = dict[str, float]

_FORMATS: dict[str, Callable[[float, Row], str]] = {
    "mean": lambda value, row: to_precision(value, row["mcse"]),
    "mcse": lambda value, row: to_precision(value, value),
    **dict.fromkeys(["sd", *QUANTILES], lambda value, row: to_precision(value, row["sd"] / 10)),
    **dict.fromkeys(["ess", "ess_bulk", "ess_tail"], lambda value, row: f"{value:,.0f}"),
    "rhat": lambda value, row: f"{value:.3f}",
}


class Summary:
    """`summary["mean"]` is a column, `summary["theta[3]"]` a row, and `summary["a", "mean"]` a cell.

    `mcse` is the standard error of `mean`. `exact` is False if some columns come from a subset of the draws.
    """

    def __init__(self, names: list[str], columns: dict[str, Array], remarks: list[str] | None = None) -> None:
        self.names, self.columns, self.remarks = names, columns, remarks or []

    @property
    def exact(self) -> bool:
        return not self.remarks

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, key: str | tuple[str, str]) -> Any:
        if isinstance(key, str) and key in self.columns:
            return self.columns[key]
        if key in self.names:
            return self._row(self.names.index(str(key)))
        if isinstance(key, tuple) and len(key) == 2 and key[0] in self.names and key[1] in self.columns:
            return self._row(self.names.index(key[0]))[key[1]]
        raise KeyError(
            f"{key!r} is not a column ({', '.join(self.columns)}), a row (such as {self.names[0]!r}) "
            "or a pair of a row and a column."
        )

    def _row(self, index: int) -> Row:
        return {key: float(column[index]) for key, column in self.columns.items()}

    def to_pandas(self) -> Any:
        """The table as a `DataFrame`, indexed by name."""
        return optional_module("pandas", "arviz", "to_pandas").DataFrame(self.columns, index=self.names)

    def cells(self) -> Cells:
        """The shown rows as text."""
        cells = [["", *self.columns]]
        for index in shown_rows(len(self)):
            row = self._row(index)
            if row["sd"] == 0:
                texts = [f"{row['mean']:.12g}", "constant"] + [""] * (len(row) - 2)
            else:
                texts = ["-" if np.isnan(value) else _FORMATS[key](value, row) for key, value in row.items()]
            cells.append([self.names[index], *texts])
        return cells

    def __repr__(self) -> str:
        return "\n".join([text_table(elided(self.cells(), len(self))), *self.remarks])

    def _repr_html_(self) -> str:
        return f"<div>{html_table(elided(self.cells(), len(self)))}{paragraphs(self.remarks)}</div>"
