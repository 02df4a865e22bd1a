import bz2
import gzip
import io
import lzma
import os
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from talweg.io import _blocks, iter_libsvm, read_libsvm, read_libsvm_files, scan_libsvm, write_libsvm

PLAIN = b"1 1:0.5 3:-2\n-1\n1 2:1e3 4:7\n"
ROWS = [[0.5, 0, -2, 0], [0, 0, 0, 0], [0, 1000, 0, 7]]


def read(text, **options):
    return read_libsvm(io.BytesIO(text), **options)


def bits(values):
    return np.asarray(values, dtype=np.float64).view(np.int64)


def assert_same(X, expected):
    assert X.shape == expected.shape
    for part in ("indptr", "indices", "data"):
        assert_array_equal(getattr(X, part), getattr(expected, part))


@pytest.fixture
def save(tmp_path):
    def save(text, name="data.svm"):
        (tmp_path / name).write_bytes(text)
        return tmp_path / name

    return save


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.normal(size=(700, 60)) * (rng.random((700, 60)) < 0.1))
    return X, rng.normal(size=700)


@pytest.mark.parametrize("piece", [1, 2, 5, 1000])
@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN[:-1],
        PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.replace(b"\n", b"\r"),
        PLAIN.replace(b" ", b"\t"),
        PLAIN.replace(b" ", b"   ").replace(b"\n", b" \n  "),
        PLAIN.replace(b"\n", b"\n\n \t\n"),
        b"\xef\xbb\xbf" + PLAIN,
        b"# caf\xe9 9:9\n" + PLAIN.replace(b"\n", b"# 9:9\n"),
        b"+1 qid:3 3:-2. 01:.5\n-1.0 qid:4\n1e0 qid:4 4:+7 2:1E+3",
    ],
)
def test_files_as_people_have_them(text, piece, monkeypatch):
    monkeypatch.setattr(_blocks, "PIECE_BYTES", piece)
    X, y = read(text)
    assert_same(X, sparse.csr_array(ROWS))
    assert_array_equal(y, [1, -1, 1])
    assert X.indices.dtype == np.int32


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_compression(suffix, codec, save):
    path = save(codec.compress(PLAIN), "data" + suffix)
    X, y = read_libsvm(path)
    assert_array_equal(X.toarray(), ROWS)
    write_libsvm(path, X, y)
    assert codec.decompress(path.read_bytes()) == PLAIN.replace(b"1e3", b"1000")
    for broken in (path.read_bytes()[:-9], PLAIN):
        with pytest.raises(ValueError, match=f"broken{suffix} cannot be read"):
            read_libsvm(save(broken, "broken" + suffix))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[(PLAIN.decode().encode(f"utf-{kind}"), "UTF-16 or UTF-32") for kind in ("16", "16-le", "16-be", "32-be")],
        (gzip.compress(PLAIN, mtime=0), "gzip; pass a path that ends in .gz"),
        (bz2.compress(PLAIN), "bzip2"),
        (lzma.compress(PLAIN), "xz"),
        (tarfile.TarInfo("rows").tobuf() + PLAIN, "tar archive"),
        (b"x", "line 1: the label 'x'"),
    ],
    ids=range(9),
)
def test_another_format_is_named(text, cause, save):
    with pytest.raises(ValueError, match=f"data.svm.*{cause}"):
        read_libsvm(save(text))


@pytest.mark.parametrize("threads", [1, 3])
def test_agrees_with_scikit_learn_both_ways(problem, tmp_path, threads, monkeypatch):
    monkeypatch.setattr(_blocks, "PIECE_BYTES", 999)
    monkeypatch.setattr("talweg.io.writer._PIECE_FIELDS", 99)
    path, qids = str(tmp_path / "data"), np.arange(700) // 7 - 5
    write_libsvm(path, *problem, qid=qids, comment="two\nlines", n_threads=threads)
    X, y, q = load_svmlight_file(path, query_id=True)
    assert_same(X, problem[0])
    assert_array_equal([y, q], [problem[1], qids])
    dump_svmlight_file(*problem, path, query_id=qids)
    ours, theirs = read_libsvm(path, qid=True, n_threads=threads), load_svmlight_file(path, query_id=True)
    assert_same(ours[0], theirs[0])
    assert_array_equal(ours[1:], theirs[1:])


@pytest.mark.skipif("TALWEG_DATA" not in os.environ, reason="needs TALWEG_DATA")
@pytest.mark.parametrize("name", ["a1a", "agaricus.txt.test", "heart_scale", "mq2008_head.txt"])
def test_published_files(name):
    path, has_qid = Path(os.environ["TALWEG_DATA"], "libsvm", name), name.startswith("mq")
    ours, theirs = read_libsvm(path, qid=has_qid), load_svmlight_file(path, query_id=has_qid)
    assert_same(ours[0], theirs[0])
    assert_array_equal(ours[1:], theirs[1:])


HARD = (
    "9007199254740993 9007199254740992.5000000000000000001 1e23 8.5e22 4.9e-324 2.4703282292062327e-324 -0 0e999 "
    "2.4703282292062328e-324 2.2250738585072011e-308 1.7976931348623158e308 1.7976931348623159e308 1e-999 -Infinity "
    f"18446744073709551616 0.{'0' * 400}1e400 9007199254740993.{'0' * 2000}1 1e{'9' * 30} 0.30000000000000004 inf"
)
NUMBERS = st.one_of(
    st.floats(allow_nan=False).map(repr),
    st.builds(
        "{}{}.{}e{}".format, st.sampled_from(["", "+", "-"]), *[st.integers(0, 10**11)] * 2, st.integers(-40, 40)
    ),
)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(NUMBERS, min_size=20))
def test_values_equal_float(numbers):
    numbers += HARD.split()
    X, y = read("".join(f"{number} 1:{number}\n" for number in numbers).encode())
    assert_array_equal(bits([y, X.data]), bits([[float(number) for number in numbers]] * 2))


def test_written_values_come_back_exactly():
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 0x7FF << 52, 5000).view(np.float64)
    usual = rng.normal(size=20000) * 10.0 ** rng.integers(-14, 18, 20000)
    y = np.concatenate([anything, usual, [float(number) for number in HARD.split()]])
    write_libsvm(stream := io.BytesIO(), np.zeros((len(y), 0)), y)
    assert_array_equal(bits([float(line) for line in stream.getvalue().split()]), bits(y))
    assert_array_equal(bits(read(stream.getvalue())[1]), bits(y))
    write_libsvm(stream := io.BytesIO(), [[0.1, 0, 120.5, -0.00025, 3e-9, 1e20, np.nan]], [True], zero_based=True)
    assert stream.getvalue() == b"1 0:0.1 2:120.5 3:-0.00025 4:3e-9 5:1e20 6:nan\n"


def test_long_unsorted_row():
    order = np.random.default_rng(0).permutation(5000) + 1
    X, _ = read(("0" + "".join(f" {k}:{k}" for k in order)).encode(), dtype=np.float32)
    assert X.dtype == np.float32
    assert_array_equal([X.indices + 1, X.data], [np.arange(1, 5001)] * 2)


@pytest.mark.parametrize("index", [2**31 - 1, 2**31, 2**31 + 1, 2**32 + 5, 2**63 - 2])
@pytest.mark.parametrize("base", [0, 1])
def test_huge_indices(index, base, monkeypatch):
    monkeypatch.setattr(_blocks, "PIECE_BYTES", 8)
    text = f"1 {base}:2\n1 {index}:3\n".encode()
    X, y = read(text)
    assert X.shape == (2, index + 1 - base)
    assert X.indices.tolist() == [0, index - base]
    write_libsvm(stream := io.BytesIO(), X, y, zero_based=base == 0)
    assert stream.getvalue() == text


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cat 1:2", "the label 'cat'"),
        ("1,2 1:2", "the label '1,2'"),
        ("1:2 3:4", "the label '1:2'"),
        ("1 qid:x 1:2", "'qid:x' is not"),
        ("1 2", "'2' is not an index:value"),
        ("1 1.5:2", "'1.5:2' is not an index:value"),
        (f"1 {2**64 + 1}:2", "64-bit"),
        ("1 2: 3", "the value in '2:'"),
        ("1 2:0,5", "the value in '2:0,5'"),
        ("1 2:1e", "the value in '2:1e'"),
        ("1 2:3:4", "the value in '2:3:4'"),
        ("1 2:1 3:1 2:1", "index 2 appears twice"),
        ("1 -2:1", "index -2 is below 0"),
    ],
)
def test_malformed_line_is_located(line, cause, end, save, monkeypatch):
    monkeypatch.setattr(_blocks, "PIECE_BYTES", 37)
    path = save(end.join(["1 1:1", "", "# note"] * 33 + [line, "also bad"]).encode())
    with pytest.raises(ValueError, match=cause) as caught:
        read_libsvm(path, n_threads=2)
    assert str(caught.value).startswith(f"{path}, line 100:")
    assert str(caught.value).endswith(repr(line))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"zero_based": False}, "line 2: index 0 .* zero_based=True"),
        ({"n_features": 2}, "line 1: index 3 is above 2"),
        ({"n_features": 3}, "from 0 to 3, too many"),
        ({"n_features": 3, "zero_based": True}, "line 1: index 3 is above 2"),
        ({"qid": True}, "line 2: there is no qid"),
        ({"n_features": -1}, "n_features must"),
        ({"zero_based": "yes"}, "zero_based must"),
        ({"dtype": int}, "dtype must"),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(ValueError, match=message):
        read(b"1 qid:1 3:1\n1 0:1\n", **options)


def test_training_and_test_columns_line_up(save):
    train, test = save(b"1 0:1 4:1\n", "train"), save(b"1 2:7\n", "test")
    assert_array_equal(read_libsvm_files([train, test])[1][0].toarray(), [[0, 0, 7, 0, 0]])
    assert_array_equal(read_libsvm(test, n_features=5, zero_based=True)[0].toarray(), [[0, 0, 7, 0, 0]])
    assert scan_libsvm([train, test]) == (5, True, (1, 1), (2, 1))
    with pytest.warns(UserWarning, match="could count from 0 or from 1"):
        read_libsvm(test, n_features=5)


@pytest.mark.parametrize("size", [1, 64, 10_000])
def test_batches_line_up(problem, save, size, monkeypatch):
    monkeypatch.setattr(_blocks, "PIECE_BYTES", 999)
    write_libsvm(first := save(b""), *problem)
    files = [first, save(b"", "empty"), save(b"5 0:1 99:1", "last")]  # the 0 and the width come at the very end
    X, y = read(b"".join(path.read_bytes() for path in files))
    batches = list(iter_libsvm(files, size))
    assert all(len(labels) == size for _, labels in batches[:-1])
    assert_same(sparse.vstack([rows for rows, _ in batches]), X)
    assert_array_equal(np.concatenate([labels for _, labels in batches]), y)


def test_batches_take_constant_memory(save, monkeypatch):
    monkeypatch.setattr(_blocks, "PIECE_BYTES", 1 << 13)
    path = save(b"1 1:0.25 20:0.5 300:0.125\n" * 400_000)
    tracemalloc.start()
    rows = sum(len(y) for _, y in iter_libsvm(path, 1000, n_threads=2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 400_000
    assert peak < path.stat().st_size / 10


def test_streams():
    with pytest.raises(ValueError, match="need n_features and zero_based"):
        iter_libsvm(io.BytesIO(PLAIN))
    assert [X.shape for X, _ in iter_libsvm(io.BytesIO(PLAIN), 2, n_features=9, zero_based=False)] == [(2, 9), (1, 9)]
    with pytest.raises(ValueError, match="binary mode"):
        read_libsvm(io.StringIO("1 1:1"))
    assert read(b"# nothing\n")[0].shape == (0, 0)


def test_writer_sums_duplicates_and_leaves_its_input():
    X = sparse.csr_array(([1, 2, 4], [2, 0, 2], [0, 3]), shape=(1, 3))
    write_libsvm(stream := io.BytesIO(), X, [1])
    assert stream.getvalue() == b"1 1:2 3:5\n"
    assert X.indices.tolist() == [2, 0, 2]


def test_writer_checks_before_it_opens(save):
    path, corrupt = save(PLAIN), sparse.csc_array(np.eye(2))
    corrupt.indices[0] = 99
    for X, y, qid, message in [
        (corrupt, [1, 2], None, "corrupt"),
        (np.eye(2), [1], None, "Inconsistent"),
        (np.eye(2), ["a", "b"], None, "y must hold numbers"),
        (np.eye(2), [1, 2], [0.5, 1], "qid must"),
        (np.ones(2), [1, 2], None, "2D"),
    ]:
        with pytest.raises(ValueError, match=message):
            write_libsvm(path, X, y, qid=qid)
    with pytest.raises(ValueError, match="comment must"):
        write_libsvm(path, np.eye(2), [1, 2], comment=3)
    assert path.read_bytes() == PLAIN


def test_writing_to_a_text_file_names_the_cause():
    with pytest.raises(ValueError, match="binary mode"):
        write_libsvm(io.StringIO(), ROWS, [1, -1, 1])
