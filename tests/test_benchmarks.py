"""The comparison with peers, as a user runs it. Nothing here depends on how long anything takes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import talweg

SCRIPTS = Path(__file__).parents[1] / "benchmarks"

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the referee ends slow fits with signals")


def run(folder, script, *arguments):
    command = [sys.executable, "-B", SCRIPTS / script, *arguments]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def test_a_libsvm_file_is_raced_and_drawn(tmp_path):
    X, y, _ = talweg.datasets.make_sparse_regression(200, 50, n_words=10)
    talweg.io.write_libsvm(tmp_path / "mine.svm.gz", X, np.sign(y - np.median(y)))
    run(tmp_path, "compare_peers.py", "mine.svm.gz:lasso", "--peers", "scikit-learn", "--repeats", "1")

    case = json.loads((tmp_path / "race.json").read_text())["cases"]["mine:lasso"]
    assert case["talweg"]["seconds"] > 0
    assert case["peers"]["scikit-learn"]["tol"] < 0.1  # its loosest is not accurate enough
    assert "| `mine:lasso` |" in run(tmp_path, "report.py", "race", "race.json", "--chart", "race.svg")
    assert "mine:lasso" in (tmp_path / "race.svg").read_text("utf-8")


def test_printed_lines_become_a_table(tmp_path):
    (tmp_path / "race.txt").write_text(
        "a:lasso  talweg 0.100s = 8.00x | glmnet 0.800s | adelie 0.900s\n"
        "b:svm  talweg 0.400s = 0.50x | snapml 0.200s | liblinear too slow\n"
    )
    assert run(tmp_path, "report.py", "race", "race.txt").splitlines()[2:5] == [
        "| `a:lasso` | 100 ms | glmnet 800 ms | 8.0 |",
        "| `b:svm` | 400 ms | snapml 200 ms | **0.50** |",
        "| Geometric mean |  |  | 2.0 |",
    ]
