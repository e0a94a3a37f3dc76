"""Runs a JAX sampler with one chain on each host device. Under vmap, NUTS would wait for the longest path."""

import jax
from harness import CORES, timed
from posterior_sides.measuring import draw_until, rated, survey

WARMUP = 500  # half the usual, which favours the peers: it is enough for these models
BATCH = 250
DENSE = {"wells", "diamonds"}  # few and correlated parameters, for which an expert picks a dense metric


def rate_of(warm_up, draw, ess, cap):
    """`warm_up(key)` gives a chain's state; `draw(state)` gives the next state and `BATCH` draws by name."""
    keys = jax.random.split(jax.random.key(1), CORES)
    compiled_warm_up = jax.pmap(warm_up).lower(keys).compile()
    warmup_seconds, state = timed(lambda: jax.block_until_ready(compiled_warm_up(keys)))
    compiled_draw = jax.pmap(draw).lower(state).compile()

    def more_draws():
        nonlocal state
        state, draws = jax.block_until_ready(compiled_draw(state))
        return draws

    draws, seconds = draw_until(ess, cap, more_draws)
    return rated(survey(draws), ess, warmup_seconds, seconds)
