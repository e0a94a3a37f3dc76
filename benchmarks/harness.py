"""What the benchmarks share: timing, fresh processes, checks of answers, tables, and a record of the machine.

Importing it loads only the standard library, so that it adds nothing to a side's start-up time or memory.
"""

import compileall
import functools
import json
import math
import os
import platform
import signal
import subprocess
import sys
import tempfile
import threading
import time
from importlib import metadata, util
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()

# float64, and host devices to spread chains over: one for each core, and enough for the usual four chains.
_JAX = {"JAX_ENABLE_X64": "1", "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(max(CORES, 4))}
_MARK = "benchmark result: "  # peers print things of their own


class Finished(NamedTuple):
    result: Any
    seconds: float  # from the start of the process to its result
    megabytes: float  # peak resident memory


def timed(call):
    """The seconds that `call()` takes, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call, repeats=3, budget=4.0):
    """As `timed`, for the fastest of `repeats` calls. No call starts after `budget` seconds."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        result = None  # so that two results are never in memory at once
        seconds, result = timed(call)
        times.append(seconds)
    return min(times), result


@functools.cache
def _byte_compile():
    """pip has done this for the peers, but not for an editable install."""
    compileall.compile_dir(Path(util.find_spec("buffon").origin).parent, quiet=1)


def in_new_process(module, function, *arguments, limit=3600):
    """Call a function of a module in this folder, in a new Python process with buffon's cache empty.

    The arguments and the result travel as JSON. Each side gets a process so that it has the thread pools, the
    memory and the environment to itself. The result is None if it takes over `limit` seconds.
    Needs Linux or macOS.
    """
    _byte_compile()
    code = (
        f"import json, sys, {module} as side; result = side.{function}(*json.loads(sys.argv[1]));"
        f"print('\\n{_MARK}' + json.dumps(result), flush=True)"
    )
    command = [sys.executable, "-c", code, json.dumps(arguments)]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as log:
        start, environment = time.perf_counter(), os.environ | _JAX | {"BUFFON_CACHE_DIR": cache}
        with subprocess.Popen(
            command, cwd=FOLDER, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process:
            timer = threading.Timer(limit, os.kill, (process.pid, signal.SIGKILL))
            timer.daemon = True
            timer.start()
            results = [(line, time.perf_counter()) for line in process.stdout if line.startswith(_MARK)]
            timer.cancel()
            *_, usage = os.wait4(process.pid, 0)
        if not results and time.perf_counter() - start >= limit:
            return Finished(None, limit, math.nan)
        if not results:
            log.seek(0)
            raise RuntimeError(f"{module}.{function}{arguments} failed:\n{log.read()}")
    ((line, end),) = results
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Finished(json.loads(line.removeprefix(_MARK)), end - start, peak / 1e6)


def check_answer(side, value, stderr, truth, *, max_stderr):
    """Stop the benchmark if a side is fast but wrong."""
    if not (stderr < max_stderr and abs(value - truth) < 4.5 * stderr):
        raise AssertionError(f"{side} gave {value} ± {stderr}; expected {truth} ± under {max_stderr}.")


def figure(number, unit=""):
    """Three significant digits, with k or M for large numbers."""
    scale, prefix = (1e6, "M") if number >= 1e6 else (1e3, "k") if number >= 1e3 else (1, "")
    return " ".join(filter(None, [f"{float(f'{number / scale:.3g}'):,g}", prefix, unit]))


def against_target(ratio, target):
    """The last three cells of a row: the ratio, the target, and whether it is met."""
    if target is None:
        return [f"{figure(ratio)}×", "", ""]
    return [f"{figure(ratio)}×", f"{target}×", "yes" if ratio >= target else "**no**"]


def print_table(header, rows):
    """Print Markdown, each row as soon as it is made."""
    print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_machine(*packages):
    """The hardware, and the versions of buffon, of what it stands on, and of `packages` where installed."""
    from llvmlite import binding

    features = binding.get_host_cpu_features()
    vectors = [name for name in ("avx512f", "avx2", "neon") if features.get(name)][:1]
    print(", ".join([f"{CORES} cores of {binding.get_host_cpu_name()}", *vectors, platform.system()]))
    found = [
        f"{name} {distribution.version}"
        for name in ("buffon", "numpy", "llvmlite", *packages)
        for distribution in list(metadata.distributions(name=name))[:1]
    ]
    print(", ".join([f"Python {platform.python_version()}", *found]))


def add_choices(parser, flag, names, what):
    """An argument that picks some of `names`, and by default all."""

    def known(name):
        if name not in names:
            parser.error(f"there is no {name!r} among the {what}: {', '.join(names)}")
        return name

    parser.add_argument(flag, nargs="*", type=known, default=list(names), help=f"{what}: {', '.join(names)}")
