"""Markov chain Monte Carlo.

Read `kernel.py` for the contract and `metropolis.py` for a kernel. `block.py` joins a kernel to the target,
`sweep.py` joins blocks into a Gibbs sweep, and `job.py` runs either. `sample.py` and `gibbs.py` are the public calls.
"""
