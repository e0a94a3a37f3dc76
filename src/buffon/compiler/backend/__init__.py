"""Graph to machine code. Read `schedule.py`, then `lower.py`; `assembler.py` writes the LLVM text."""
