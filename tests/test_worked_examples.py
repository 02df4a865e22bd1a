"""The text and claims examples run without a warning, on generated data and on a user's file."""

import runpy
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from problems import one_hot, text

EXAMPLES = Path(__file__).parents[1] / "examples"
sources = pytest.mark.parametrize("is_generated", [True, False], ids=["generated", "file"])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Returns the first word of each line of the report, with the words that follow."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert (tmp_path / f"{name}.png").stat().st_size > 10_000
        return {words[0]: words[1:] for words in map(str.split, capsys.readouterr().out.splitlines()) if words}

    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    yield run
    pyplot.close("all")


def write(X, **others):
    np.savez("data.npz", data=X.data, indices=X.indices, indptr=X.indptr, shape=X.shape, **others)
    return "--data", "data.npz"


@sources
def test_text_classification(run, is_generated):
    X, y = text("logistic")
    arguments = ("--rows", "1000") if is_generated else write(X, y=y, words=[f"w{j}" for j in range(X.shape[1])])
    report = run("text_classification", *arguments)
    assert float(report["AUC"][0]) > 0.6
    assert sum(word[0] == ("x" if is_generated else "w") for word in report) == 10


@sources
def test_claim_frequency(run, is_generated):
    (X, signal), rng = one_hot(n_samples=2000, levels=(4, 6)), np.random.default_rng(0)
    exposure = rng.uniform(0.1, 1, len(signal))
    claims = rng.poisson(exposure * np.exp(signal / signal.std() / 2))
    arguments = ("--rows", "50000") if is_generated else write(X, y=claims, exposure=exposure)
    deviance = run("claim_frequency", *arguments)["deviance"]
    assert float(deviance[0]) < float(deviance[deviance.index("against") + 1])
