"""What a new user meets: the namespace and the first example."""

import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from problems import estimator, losses, text
from scipy import sparse

import talweg

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "sparse_regression.py"


def test_namespace():
    assert all(hasattr(talweg, name) for name in dir(talweg))
    with pytest.raises(AttributeError, match="missing"):
        _ = talweg.missing


def test_only_linear_models_import_scikit_learn(run_python):
    run_python("-c", "import sys, talweg; talweg.datasets, talweg.losses; assert 'sklearn' not in sys.modules")


def read_report(output):
    return {line.split()[0]: line.split()[1].replace(",", "") for line in output.splitlines()}


def test_example_runs_outside_the_checkout(run_python, tmp_path):
    report = read_report(run_python(shutil.copy(EXAMPLE, tmp_path), "--rows", 500, "--columns", 2000))
    assert float(report["time"]) >= 0
    assert 0 < int(report["support"]) < 500
    assert float(report["gap"]) <= 1e-6


@losses
def test_example_fits_the_users_files(loss, tmp_path, monkeypatch, capsys):
    X, y = text(loss)
    sparse.save_npz(tmp_path / "X.npz", X)
    np.save(tmp_path / "y.npy", y)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["example", "--data", "X.npz", "y.npy", "--loss", loss, "--alpha", "0.001"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    support = np.count_nonzero(estimator(loss, alpha=0.001).fit(X, y).coef_)
    assert int(read_report(capsys.readouterr().out)["support"]) == support
