"""Integrals, expectations and importance sampling. `plain.py` is the method; `calls.py` has the public calls."""
