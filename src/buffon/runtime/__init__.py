"""Runs programs: lanes on threads, calls into Python, progress and interrupts. Knows no algorithm."""

import buffon.library  # noqa: F401  (fills the compiler's table)
