"""LIBSVM files as Dask arrays, against scikit-learn's reader."""

import gzip
import runpy
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from dask_problems import estimator, make
from numpy.testing import assert_array_equal
from reference import Objective, parameters
from scipy import sparse
from sklearn.datasets import load_svmlight_files

from talweg.distributed.blocks import Block
from talweg.io import lazy, read_libsvm_dask, write_libsvm


def write(folder, *texts):
    paths = [folder / f"{k}.svm" for k in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text)
    return paths


@pytest.mark.parametrize("block_entries", [1, 12, 1000])
@pytest.mark.parametrize("last", [b"3 1:7", b"3 0:7"])
def test_columns_line_up(tmp_path, last, block_entries):
    paths = write(tmp_path, b"1 2:1 3:2\r\n-1\r\n2 1:4 # note\r\n", b"", b"1 9:5\n" * 7, last)
    X, y = read_libsvm_dask(paths, block_entries=block_entries, cache=tmp_path / "cache")
    expected = load_svmlight_files([paths[0], *paths[2:]])
    assert_array_equal(X.compute().toarray(), sparse.vstack(expected[::2]).toarray())
    assert_array_equal(y.compute(), np.concatenate(expected[1::2]))
    assert X.shape == X.compute().shape


def test_options_and_compression(tmp_path):
    (path := tmp_path / "one.svm.gz").write_bytes(gzip.compress(b"1 1:0.5\n"))
    X = read_libsvm_dask(path, n_features=3, zero_based=True, dtype=np.float32)[0].compute()
    assert (X.dtype, X.toarray().tolist()) == (np.float32, [[0, 0.5, 0]])


def test_faults_are_named(tmp_path):
    paths = write(tmp_path, b"1 1:1\n", b"1 1:1\n1 2:x\n")
    with pytest.raises(ValueError, match=r"1\.svm, line 2"):
        read_libsvm_dask(paths)
    with pytest.raises(FileNotFoundError):
        read_libsvm_dask([paths[0], tmp_path / "missing"])
    with open(paths[0], "rb") as file, pytest.raises(ValueError, match="must be a path"):
        read_libsvm_dask(file)


def test_the_cache_lasts_until_a_file_changes(tmp_path, monkeypatch):
    paths, parsed, parse = write(tmp_path, b"1 1:1\n", b"2 2:1\n"), [], lazy._write_blocks
    monkeypatch.setattr(lazy, "_write_blocks", lambda path, *rest: parsed.append(path) or parse(path, *rest))
    read_libsvm_dask(paths, cache=tmp_path / "cache")
    paths[1].write_bytes(b"30 2:1\n")
    assert read_libsvm_dask(paths, cache=tmp_path / "cache")[1].compute().tolist() == [1, 30]
    assert sorted(parsed) == list(map(str, [paths[0], paths[1], paths[1]]))


@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_a_fit_streams_blocks_and_reads_no_text(tmp_path, l1_ratio, monkeypatch, rounds):
    X, y = make("logistic", n=20_000, p=50, density=0.8)
    write_libsvm(path := tmp_path / "all.svm", X, y := 1.0 * (y == "b"))
    data = read_libsvm_dask(path, block_entries=40_000, cache=tmp_path / "cache")
    path.unlink()
    loaded, counts, check = weakref.WeakSet(), [], Block.__init__

    def count(block, X):
        check(block, X)
        loaded.add(block)
        counts.append(len(loaded))

    monkeypatch.setattr(Block, "__init__", count)
    model = estimator("logistic", l1_ratio=l1_ratio, tol=1e-3).fit(*data)
    assert data[0].numblocks[0] > 20
    assert max(counts) == 1
    assert sum(received for _, _, received in rounds()) < 12 * X.nnz / 20
    assert Objective.of(model, X, y).gap(*parameters(model)) - 1e-11 <= model.gap_ <= 1e-3


def test_the_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["cluster", "--rows", "400"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "cluster.py"), run_name="__main__")
    report = {line.split()[0]: line.split()[1] for line in capsys.readouterr().out.splitlines()}
    assert float(report["gap"]) <= 1e-6
    assert float(report["accuracy"]) > 0.8
