"""How doubts about a result reach the user."""

import inspect
import warnings
from collections.abc import Iterable


class ReliabilityWarning(UserWarning):
    """A result should not be trusted as it stands. The same text is in its `.warnings`."""


def issue(messages: Iterable[str]) -> None:
    """Warn of each, at the line from which the user called us."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "buffon":
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, ReliabilityWarning, stacklevel=level)
