"""Integrals, expectations, rare events and importance sampling.

For `integrate`, `expect` and `simulate`, read `calls.py`, `estimator.py` and `integrand.py`. Then `plain.py`
is plain Monte Carlo, and `strategy.py` steers Sobol points and vegas+, which run in `replicates.py`.
"""
