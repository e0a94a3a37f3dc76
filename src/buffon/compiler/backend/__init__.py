"""Graph to machine code.

`schedule.py` and `rows.py` plan. `arrays.py`, `sweeps.py`, `placing.py`, `ports.py` and `lower.py` then lower
the graph, each built on the one before, and `assembler.py` writes the LLVM text.
"""
