"""Set up a virtual environment in .venv, install buffon into it, and run one task there.

    python run.py tour     the methods on problems with exact answers
    python run.py test     the tests, on all cores
    python run.py lint     ruff, strict mypy and the import layers

Further arguments go to the tour or to pytest. Only Python 3.11 or later and pip are needed.
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()

TASKS = {  # name: the extras that it needs, and its commands
    "tour": ("plot", [["python", "examples/tour.py"]]),
    "test": ("test", [["python", "-m", "pytest", "-n", str(CORES)]]),
    "lint": ("lint", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
}


def run(program, *arguments):
    # Results have ± and Greek letters, which Windows's default encoding for pipes lacks.
    return subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT, env={**os.environ, "PYTHONUTF8": "1"})


def install(extra):
    """Install the project with an extra, unless that was done for this folder, Python and pyproject.toml."""
    wanted = repr((ROOT, sys.version, (ROOT / "pyproject.toml").read_bytes()))
    receipt, digest = ENVIRONMENT / f"installed-{extra}", hashlib.sha256(wanted.encode()).hexdigest()
    if receipt.exists() and receipt.read_text() == digest:
        return
    print(f"Installing buffon[{extra}] into {ENVIRONMENT} ...", flush=True)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if run("python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", f".[{extra}]"):
        sys.exit(f"pip could not install buffon[{extra}]. Delete {ENVIRONMENT} to start afresh.")
    receipt.write_text(digest)


def main(task=None, *arguments):
    if sys.version_info < (3, 11):  # noqa: UP036, since this runs before pip can check it
        return f"buffon needs Python 3.11 or later; this is {sys.version.split()[0]}. Use a newer one."
    if task not in TASKS:
        return __doc__
    extra, commands = TASKS[task]
    install(extra)
    statuses = [run(*command, *arguments) for command in commands]
    return next(filter(None, statuses), 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
