"""Values and gradients of compiled functions beside JAX, on all cores and in float64.

    python benchmarks/functions.py [garch mixture ...]

Both sides get the same batch of points and must agree. Ours is the whole public call, with its check against
Python. JAX gets points that are already on its devices, and the better of `jit(vmap(f))` on one device and
sharded over all.
"""

import argparse
import os
import statistics

import jax
import numpy as np
from function_kinds import KINDS
from harness import CORES, add_choices, figure, print_machine, print_table, timed

import buffon

os.environ["NPROC"] = str(4 * CORES)  # XLA's threads: with one a core, batched linear algebra hangs
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", CORES)

WORK = 2**22  # rows or elements in a batch
MOST_POINTS = 2**18


def fastest(call):
    """The least time of several calls after the first, and the result."""
    result, times = call(), []
    while len(times) < 2 or (len(times) < 7 and sum(times) < 0.1):
        times.append(timed(call)[0])
    return min(times), result


def with_jax(function, points):
    mesh = jax.sharding.Mesh(jax.devices(), "points")
    split = jax.sharding.PartitionSpec("points")
    sharded = jax.shard_map(jax.vmap(function), mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
    ways = [
        (jax.jit(jax.vmap(function)), jax.device_put(points)),
        (jax.jit(sharded), jax.device_put(points, jax.sharding.NamedSharding(mesh, split))),
    ]
    timings = [fastest(lambda call=call, x=x: call(x).block_until_ready()) for call, x in ways]
    return min(timings, key=lambda timing: timing[0])


def measure(name, size):
    """Seconds for a point: our value, JAX's, our gradient, JAX's."""
    maker, _, power = KINDS[name]
    plain, jaxed, example = maker(size)
    count = max(min(int(WORK / size**power), MOST_POINTS) // (8 * CORES), 1) * 8 * CORES
    points = example + 0.05 * np.random.default_rng(0).normal(size=(count, *example.shape))
    compiled, times = buffon.compile(plain, example, compile=True), []
    for ours, theirs in ((compiled, jaxed), (compiled.gradient, jax.grad(jaxed))):
        seconds, results = zip(fastest(lambda ours=ours: ours(points)), with_jax(theirs, points))
        np.testing.assert_allclose(*results, rtol=1e-7, atol=1e-9 * np.abs(results[0]).max(), err_msg=name)
        times += [each / count for each in seconds]
    return times


def rows(names):
    ratios = []
    for name in names:
        for size in KINDS[name][1]:
            value, their_value, gradient, their_gradient = measure(name, size)
            ratios.append((their_value / value, their_gradient / gradient, gradient / value))
            times = (f"{seconds * 1e6:.3g}" for seconds in (value, gradient))
            yield [name.replace("_", " "), f"{size:,}", *times, *(f"{ratio:.1f}×" for ratio in ratios[-1])]
    means = (figure(statistics.geometric_mean(column)) + "×" for column in zip(*ratios))
    yield ["**geometric mean**", "", "", "", *means]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_choices(parser, "kinds", KINDS, "kinds")
    arguments = parser.parse_args()
    print_machine("jax")
    header = ["kind", "size", "value, µs", "gradient, µs", "JAX / value", "JAX / gradient", "gradient / value"]
    print_table(header, rows(arguments.kinds))


if __name__ == "__main__":
    main()
