"""MPS files as people save them, against known answers and HiGHS's reader and writer."""

import bz2
import gzip
import io
import os
import re
from pathlib import Path

import highspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from talweg import read_mps

inf = np.inf
FIXED = """\
* Every kind of row, range and bound
NAME          SAMPLE
ROWS
 N  COST
 L  R1
 G  R2
 E  R3
 E  R4
 E  R5
 N  SPARE
COLUMNS
    X1        COST               1.0   R1                 1.0
    X1        SPARE              7.0
    X2        COST              -2.0   R2                 1.0
    X3        COST               1.0   R3                 1.0
    X4        COST               1.0   R4                 1.0
    X5        COST               1.0   R5                 2.0
    X6        COST               1.0
    X7        COST              -1.0
RHS
    B         COST             -10.0   R1                 4.0
    B         R2                 1.0   R3                 3.0
    B         R4                -1.0   R5             5.0E+00
RANGES
    W         R1                 2.5   R2                -2.0
    W         R3                 1.0   R4                -3.0
BOUNDS
 LO BND       X1                 0.5
 UP BND       X1                 9.0
 PL BND       X2
 FR BND       X3
 MI BND       X4
 UP BND       X5             1.0E+30
 FX BND       X6                 2.0
 UP BND       X7                -1.0
ENDATA
"""
SOLUTION = [1.5, 3, 3, -4, 2.5, 2, -1]
FREE = re.sub(" +", " ", FIXED)
QUADRATIC = "NAME\nROWS\n N f\n L r\nCOLUMNS\n x f -3 r 1\n y f -3 r 1\nRHS\n b r {}\n{}ENDATA\n"


def read(text):
    return read_mps(io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def test_every_kind_of_range_and_bound():
    program = read(FIXED)
    form = program._form
    assert (program.name, program.variable_names[-1]) == ("SAMPLE", "X7")
    assert program.row_names == ["R1", "R2", "R3", "R4", "R5"]
    assert_array_equal([form.low, form.high], [[1.5, 1, 3, -4, 5], [4, 3, 4, -1, 5]])
    assert_array_equal([form.lower, form.upper], [[0.5, 0, -inf, -inf, 0, 2, -inf], [9, inf, inf, inf, inf, 2, -1]])
    assert_allclose(program.solve().duals.ranges, [1, -2, 1, 1, 0.5])


VARIANTS = {
    "fixed": FIXED,
    "free": FREE,
    "tabs": FREE.replace(" ", "\t"),
    "no indent": re.sub(r"(?m)^ ", "", FREE),
    "all indented": re.sub(r"(?m)^", "  ", FIXED),
    "lower case": FIXED.lower(),
    "CRLF and BOM": "\ufeff" + FIXED.replace("\n", "\r\n"),
    "CR": FIXED.replace("\n", "\r"),
    "blank lines": FIXED.replace("\n", "  \n\n"),
    "no last newline": FIXED.strip(),
    "Latin-1": FIXED.replace("X1", "É1").replace("Every", "\x85é").encode("latin-1"),
    "spaces in names": FIXED.replace("X1 ", "X 1").replace("R1 ", "R 1").replace("R1\n", "R 1\n"),
    "long names": FREE.replace("X1", "flow[Paris,Lyon]"),
    "keywords as names": FREE.replace(" B ", " RHS ").replace("X1", "NAME").replace("BND", "BOUNDS"),
    "numbers as names": re.sub(r"[XR](\d)", r"\1", FREE),
    "no set names": FIXED.replace(" B ", "   ").replace(" W ", "   ").replace("BND", "   "),
    "a second set": FIXED.replace("RANGES", "    OTHER     R1               100.0\nRANGES"),
    "a value after FR": FREE.replace("FR BND X3", "FR BND X3 0"),
    "Fortran": FIXED.replace("E+", "D+"),
    "infinity": FREE.replace("1.0E+30", "Infinity"),
    "comments": FREE.replace("X6 COST 1.0", "X6 COST 1.0 $ fixed below"),
    "no name": FIXED.replace("NAME          SAMPLE\n", ""),
    "named objective": FREE.replace("ROWS\n", "OBJNAME\n COST\nROWS\n N FIRST\n"),
    "empty markers": FREE.replace("COLUMNS\n", "COLUMNS\n M 'MARKER' 'INTORG'\n M 'MARKER' 'INTEND'\n"),
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_variants(text):
    result = read(text).solve()
    assert_allclose(result.x, SOLUTION)
    assert result.fun == pytest.approx(10)


@pytest.mark.parametrize(
    ("name", "pack"), [("a.MPS", bytes), ("a", bytes), ("a.qps.gz", gzip.compress), ("a.bz2", bz2.compress)]
)
def test_suffixes(name, pack, tmp_path):
    (tmp_path / name).write_bytes(pack(FIXED.encode()))
    assert_allclose(read_mps(tmp_path / name).solve().x, SOLUTION)


@pytest.mark.parametrize(
    "sense", ["OBJSENSE\n    MAX\n", "OBJSENSE MAXIMIZE\n", "OBJSENSE\nMAX\n", "*SENSE:Maximize\n"]
)
def test_maximum(sense):
    text = sense + "ROWS\n N f\n L r\nCOLUMNS\n x f 2 r 1\nRHS\n b r 3 f 1\nENDATA"
    assert read(text).solve().fun == read("NAME\n" + text).solve().fun == 5


@pytest.mark.parametrize(
    "section",
    [
        "QUADOBJ\n x x 2\n x y 1\n y y 2\n",
        "QUADOBJ\n x x 2\n y x 1\n y y 2\n",
        "QMATRIX\n x x 2\n x y 1\n y x 1\n y y 2\n",
        "QSECTION f\n x x 2 y 1\n y y 2\n",
    ],
)
def test_quadratic_objectives(section):
    assert read(QUADRATIC.format(9, section)).solve().fun == pytest.approx(-3)


def test_quadratic_constraint():
    assert read(QUADRATIC.format(4, "QCMATRIX r\n x x 1\n y y 1\n")).solve().fun == pytest.approx(-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            FREE.replace("COLUMNS\n", "COLUMNS\n M 'MARKER' 'INTORG'\n"),
            "line 13: the variable 'X1' is marked as integer",
        ),
        (FIXED.replace(" PL ", " BV "), "line 30: .* integer"),
        (FIXED.replace(" LO ", " LI "), "integer"),
        (FIXED.replace(" LO ", " SC "), "semi-continuous"),
        (FIXED.replace("ENDATA", "SOS\nENDATA"), "only continuous"),
        (FIXED.replace(" LO ", " XX "), "'XX' is not a kind of bound"),
        (FIXED.replace("2.5", "2,5"), "line 25: '2,5' is not a finite number"),
        (FIXED.replace("7.0", "nan"), "'nan' is not a finite number"),
        (FIXED.replace("B         R2", "B         R9"), "line 22: 'R9' is not declared in ROWS"),
        (FIXED.replace("BND       X6", "BND       X9"), "'X9' is not declared in COLUMNS"),
        (FIXED.replace(" G  R2", " G  R1"), "declared twice"),
        (FIXED.replace("X1        SPARE", "X1        R1   "), "'X1' has two entries in the row 'R1'"),
        (FIXED.replace("B         R2", "B         R1"), "two values in RHS"),
        (FIXED.replace("RANGES", "RANGE"), "line 24: 'RANGE' is not a section"),
        (FREE.replace("X6 COST 1.0", "X6 COST"), "line 18: expected a column's name"),
        (FIXED.replace("ENDATA\n", ""), "without ENDATA"),
        (FIXED.encode("utf-16"), "save it as UTF-8"),
        (gzip.compress(FIXED.encode(), mtime=0), "suffix of its compression"),
        ("", "is empty"),
        ("NAME\nENDATA", "no variables"),
        ("Minimize\n obj: x + y\nEnd", "line 1: 'Minimize' is not a section"),
        (QUADRATIC.format(1, "QUADOBJ\n x y 1\n y x 2\n"), "not symmetric"),
        (QUADRATIC.format(1, "QMATRIX\n x y 1\n"), "must be symmetric"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_damaged_and_missing_files(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(FIXED.encode())[:-20])
    with pytest.raises(ValueError, match=r"a\.gz is damaged"):
        read_mps(tmp_path / "a.gz")
    with pytest.raises(FileNotFoundError):
        read_mps(tmp_path / "missing.mps")


def assert_read_like_highs(path):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(path))
    lp, form = highs.getLp(), read_mps(path)._form
    A = sparse.csc_array((lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_), shape=form.A.shape)
    assert abs(A - form.A).max() <= 1e-9  # it drops smaller entries
    theirs = np.r_[lp.col_cost_, lp.offset_, lp.row_lower_, lp.row_upper_, lp.col_lower_, lp.col_upper_]
    assert_array_equal(np.r_[form.c, form.constant, form.low, form.high, form.lower, form.upper], theirs)


@pytest.mark.parametrize("seed", range(5))
def test_what_highs_writes(seed, tmp_path):
    rng, highs = np.random.default_rng(seed), highspy.Highs()
    highs.silent()
    for _ in range(12):
        highs.addCol(rng.normal(), rng.choice([-inf, -3, -1, 0]), rng.choice([-1, 0, 2, inf]) + 1, 0, [], [])
    for _ in range(9):
        highs.addRow(rng.choice([-inf, -2, 1]), rng.choice([1, 3]), 3, rng.permutation(12)[:3], rng.normal(size=3))
    highs.changeObjectiveOffset(1.5)
    highs.writeModel(str(tmp_path / "a.mps"))
    assert_read_like_highs(tmp_path / "a.mps")


@pytest.mark.skipif("TALWEG_DATA" not in os.environ, reason="needs the published programs")
def test_published_files():
    folder = Path(os.environ["TALWEG_DATA"])
    for path in folder.glob("lp/*.gz"):
        if path.stat().st_size < 30_000:
            assert_read_like_highs(path)
    for kind in ("lp", "qp"):
        for line in (folder / kind / "optima.csv").read_text().splitlines()[1:]:
            name, status, optimum = line.split(",")
            path = folder / kind / name.replace(".mat", ".QPS")
            if path.exists() and path.stat().st_size < 30_000:
                result = read_mps(path).solve(60)
                assert result.status == status
                assert result.fun == pytest.approx(float(optimum or "inf"), rel=1e-6, abs=1e-6)
