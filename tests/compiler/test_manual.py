import doctest
import runpy
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_table_of_functions_is_current():
    page = runpy.run_path(str(DOCS / "generate_table.py"))["current_page"]()
    assert "logaddexp" in page
    assert page == (DOCS / "compiler.md").read_text(encoding="utf-8"), "run python docs/generate_table.py"


def test_the_examples_run():
    result = doctest.testfile(str(DOCS / "compiler.md"), module_relative=False, optionflags=doctest.ELLIPSIS)
    assert result.attempted and not result.failed
