"""The code in the README and the manual runs without a warning, and so do the examples that no other test runs."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def find_blocks(page):
    """Compiled so that a traceback gives the line of the page."""
    text = page.read_text(encoding="utf-8")
    return [compile("\n" * text.count("\n", 0, m.start(1)) + m[1], page, "exec") for m in BLOCK.finditer(text)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", [page for page in PAGES if find_blocks(page)], ids=lambda page: page.name)
def test_page_runs(page):
    names = {"__name__": "__main__"}
    for block in find_blocks(page):
        exec(block, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def find_untested_examples():
    """Those whose name no test quotes."""
    tests = "".join(file.read_text(encoding="utf-8") for file in ROOT.glob("tests/**/test_*.py"))
    return [
        file
        for file in sorted(ROOT.glob("examples/*.py"))
        if not re.search(rf'\b{file.stem}\.py"|run\("{file.stem}"', tests)
    ]


@pytest.mark.parametrize("example", find_untested_examples(), ids=lambda example: example.name)
def test_example_runs(example, monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", [example.name])
    runpy.run_path(str(example), run_name="__main__")
    assert capfd.readouterr().out
