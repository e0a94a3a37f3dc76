"""What every result has: its cost, its route, its warnings and a readable form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from buffon.diagnostics.verdict import issue
from buffon.results.text import Cells, html_table, paragraphs, text_table


class Body(NamedTuple):
    cells: Cells  # may be empty
    remarks: Sequence[str] = ()
    doubts: Sequence[str] = ()  # that only filling the table brought to light


class Result(ABC):
    """`n_evals` counts calls of the user's function, in points. With no `warnings`, it can be trusted.

    `reason` says why the run was not compiled, and `notes` holds facts that do not put the result in doubt.
    """

    def __init__(
        self, n_evals: int, reason: str | None, warnings: Sequence[str], method: str, notes: Sequence[str]
    ) -> None:
        self.n_evals, self.reason, self.method, self.notes = int(n_evals), reason, method, list(notes)
        self.warnings = list(dict.fromkeys(warnings))
        issue(self.warnings)

    @property
    def compiled(self) -> bool:
        """Whether the user's functions ran as machine code. If not, `.reason` says why."""
        return self.reason is None

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _body(self) -> Body: ...

    def _all_clear(self) -> str:
        return "No problems found."

    def _parts(self) -> tuple[str, Cells, list[str]]:
        cells, remarks, doubts = self._body()
        route = "compiled" if self.compiled else "in Python"
        run = ", ".join(filter(None, [self.method, f"{self.n_evals:,} evaluations", route]))
        notes = self.notes + ([] if self.compiled else [f"Not compiled: {self.reason}"])
        verdict = [f"Warning: {warning}" for warning in self.warnings or doubts] or [self._all_clear()]
        return f"{self._title()} ({run})", cells, [*remarks, *notes, *verdict]

    def __repr__(self) -> str:
        title, cells, lines = self._parts()
        return "\n".join([title, *([text_table(cells)] if cells else []), *lines])

    def _repr_html_(self) -> str:
        title, cells, lines = self._parts()
        return f"<div>{paragraphs([title])}{html_table(cells) if cells else ''}{paragraphs(lines)}</div>"
