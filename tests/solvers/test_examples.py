"""The examples and the manual pages of `minimize` run without a warning, and reach what they claim."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def drawing(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        assert Path(f"{name}.png").stat().st_size > 10_000
        return capsys.readouterr().out

    return run


def test_methods_side_by_side(run):
    rows = [line.split() for line in run("compare_methods").splitlines()[1:-1]]
    assert len(rows) == 6 and all(row[1] == "converged" and float(row[-1]) < 1e-5 for row in rows)


def test_gaussian_mixture(run):
    verdict, *rows, _ = run("gaussian_mixture").splitlines()
    assert "agrees" in verdict and len(rows) == 3
    for row in rows:
        numbers = [float(number) for number in re.findall(r"-?\d\.\d+", row)]
        assert numbers[:3] == pytest.approx(numbers[3:], abs=0.1)


def test_neural_network(run):
    assert float(re.search(r"([\d.]+)%", run("neural_network"))[1]) > 97


@pytest.mark.parametrize("page", ["minimize", "objectives"])
def test_manual(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})
