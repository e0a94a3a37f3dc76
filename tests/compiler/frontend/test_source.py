"""The function that is compiled is the one that Python would run, wherever it was defined."""

import doctest
import functools
import runpy
import subprocess
import sys

import numpy as np
import pytest
from checks import assert_compiles

import buffon

POINTS = np.array([-1.5, 0.5, 2.0])
PROGRAM = """
import math, numpy as np, buffon
data = np.arange(3.0)
straight = buffon.compile(lambda x: math.exp(x) + np.sum((data - x) ** 2), 1.0)
def folded(x):
    return x if x > 0 else -2 * x

branching = buffon.compile(folded, 1.0)
print(straight.compiled, straight([0.0]), branching.compiled, branching([-1.0]), branching.reason)
"""


def test_lambdas_on_one_line():
    first, second, third = (lambda x: x if x > 0 else 1.0), (lambda x: x if x > 0 else 2.0), lambda y: lambda x: x if x > y else 3.0  # fmt: skip  # noqa: E501
    for function in (first, second, third(1.0)):
        assert_compiles(function, POINTS)


def test_lambdas_in_two_statements_on_one_line(tmp_path):
    path = tmp_path / "model.py"
    path.write_text("f = lambda x: 2 * x; g = lambda x: x if x > 0 else 3.0\n")
    assert_compiles(runpy.run_path(str(path))["g"], POINTS)


def test_a_decorated_function_keeps_its_decorator():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(x):
            return 2 * function(x)

        return wrapper

    @doubled
    @doubled
    def f(x):
        return x if x > 0 else 0.0

    assert assert_compiles(f, POINTS)([1.0]) == 4


@pytest.mark.parametrize("edit", ["def f(x):\n    return x if x > 9e9 else 7.0\n", "\n\n", "def f(:\n"])
def test_a_file_edited_after_import(tmp_path, edit):
    path = tmp_path / "model.py"
    path.write_text("def f(x):\n    return x if x > 9e8 else 7.0\n")
    f = runpy.run_path(str(path))["f"]
    path.write_text(edit)
    compiled = buffon.compile(f, 1.0)
    assert compiled([1e9]) == 1e9
    assert "edited" in compiled.reason


def test_a_file_edited_and_run_again(tmp_path):
    path = tmp_path / "model.py"
    for level in ("1.0", "2.0", "-1.25"):
        path.write_text(f"def f(x):\n    return x if x > {level} else 7.0\n")
        assert_compiles(runpy.run_path(str(path))["f"], POINTS)


def run(*args, **options):
    done = subprocess.run([sys.executable, *args], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_script(tmp_path):
    (tmp_path / "script.py").write_text(PROGRAM)
    assert run(tmp_path / "script.py") == "True [6.] True [2.] None\n"


@pytest.mark.parametrize("how", [("-c", PROGRAM), ("-",)], ids=["command line", "standard input"])
def test_without_a_file(how):
    output = run(*how, input=PROGRAM)
    # Python keeps the text of a command line from 3.13.
    explained = output.startswith("True [6.] False [2.]") and "define it in a file or a notebook" in output
    assert explained or (sys.version_info >= (3, 13) and output == "True [6.] True [2.] None\n")


def test_a_doctest():
    text = """
    >>> import numpy as np, buffon
    >>> def f(x):
    ...     return np.sin(x) if x > 0 else 2.0
    >>> buffon.compile(f, 1.0, compile=True)([-1.0])
    array([2.])
    """
    example = doctest.DocTestParser().get_doctest(text, {}, "example", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 3)


def test_a_jupyter_kernel():
    pytest.importorskip("ipykernel", reason="needs ipykernel")
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel()
    cells = [
        PROGRAM,
        "%env A=1\ndef f(x):\n    return np.exp(x) if x > 0 else 1.0\nimport asyncio; await asyncio.sleep(0)",
        "assert branching.compiled and buffon.compile(f, 1.0, compile=True)([-1.0]) == 1",
        "def f(x):\n    return np.exp(x) if x > 0 else 2.0",
        "assert buffon.compile(f, 1.0, compile=True)([-1.0]) == 2",
        "buffon.compile(lambda x: 1.0 if x > 0 else 2.0, 1.0, compile=True)",
        "%%time\ndef g(x):\n    return x if x > 0 else 3.0\nassert buffon.compile(g, 1.0)([-1.0]) == 3",
    ]
    try:
        for cell in cells:
            reply = client.execute_interactive(cell, timeout=120, output_hook=lambda _: None)["content"]
            assert reply["status"] == "ok", reply
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
