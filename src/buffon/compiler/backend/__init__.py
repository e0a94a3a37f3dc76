"""Graph to machine code.

Read `schedule.py` and `rows.py`, which plan; then `arrays.py`, `sweeps.py` and `lower.py`, each built on the one before.
`assembler.py` writes the LLVM text.
"""
