"""How doubts about a result reach the user."""

import warnings
from collections.abc import Iterable

from buffon.runtime.advice import users_stack_level


class ReliabilityWarning(UserWarning):
    """A result should not be trusted as it stands. The same text is in its `.warnings`."""


def issue(messages: Iterable[str]) -> None:
    """Warn of each, at the line from which the user called us."""
    for message in messages:
        warnings.warn(message, ReliabilityWarning, stacklevel=users_stack_level())
