"""BlackJAX: a scan over draws of a vmap over chains, on one host device for each core."""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from classic_sides.problems import WALK_SD, WALK_START, walk_answer
from harness import CORES, best_time


def two_humps(x):
    return jnp.log(0.3 * jnp.exp(-((x - 3) ** 2) / 10) + 0.7 * jnp.exp(-((x - 10) ** 2) / 3))


def compiled_walk(chains, draws):
    kernel = blackjax.additive_step_random_walk.normal_random_walk(two_humps, WALK_SD)
    each = -(-chains // CORES)

    def step(states, key):
        states, _ = jax.vmap(kernel.step)(jax.random.split(key, each), states)
        return states, states.position

    def run(key):
        states = jax.vmap(kernel.init)(jnp.full(each, WALK_START))
        return jax.lax.scan(step, states, jax.random.split(key, draws))[1]

    keys = jax.random.split(jax.random.key(1), CORES)
    program = jax.pmap(run).lower(keys).compile()
    return lambda: program(keys).block_until_ready()


def answer(kept):
    return walk_answer(np.concatenate(np.asarray(kept), axis=1).T)


def walk(chains, draws):
    seconds, kept = best_time(compiled_walk(chains, draws))
    return {"seconds": seconds, "answer": answer(kept)}


def first_walk(chains, draws):
    return answer(compiled_walk(chains, draws)())
