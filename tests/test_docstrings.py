import doctest
import importlib
from pathlib import Path

import pytest

import buffon

PACKAGE = Path(buffon.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_examples_in_docstrings(name):
    result = doctest.testmod(importlib.import_module(name), verbose=False)
    assert result.attempted and not result.failed


def test_the_search_finds_docstrings():
    assert buffon.sample.__module__ in MODULES
