"""Turns a Python function of one point into vector machine code. Knows no statistics.

Reading order:

1. `graph.py`, `primitives.py`: what is compiled.
2. `tracing.py`, `values.py`, `indexing.py`: traced values, which build a graph as they are used.
3. `packing.py`, `merging.py`, `control.py`: branches and loops on traced conditions.
4. `frontend/`: runs a function's syntax tree on those; `table.py` leads it to `library/`.
5. `program.py`: a graph with inputs and outputs; `passes.py`; then `backend/`.
"""
