"""Reads MPS and QPS files.

HiGHS's reader goes by the file's suffix, passes over unknown names and small entries, and gives no line for an error.
"""

import lzma
import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from talweg.io._files import File, name_of, opened
from talweg.programs.form import Matrix
from talweg.programs.program import Program

INFINITY = 1e20  # writers put this or more for a missing bound
FIXED_FIELDS = [slice(1, 3), slice(4, 12), slice(14, 22), slice(24, 36), slice(39, 47), slice(49, 61)]
SENSES = {"MIN": False, "MINIMIZE": False, "MINIMISE": False, "MAX": True, "MAXIMIZE": True, "MAXIMISE": True}
LOWER_BOUNDS, UPPER_BOUNDS = {"LO", "FX", "FR", "MI"}, {"UP", "FX", "FR", "PL"}
DISCRETE_BOUNDS = {"BV", "LI", "UI", "SC", "SI"}
Entries = tuple[list[int], list[int], list[float]]


class _Unreadable(ValueError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


def _number(text: str, may_be_infinite: bool = False) -> float:
    try:
        value = float(text)
    except ValueError:
        try:
            value = float(text.lower().replace("d", "e"))  # Fortran's exponent
        except ValueError:
            value = math.nan
    if may_be_infinite and abs(value) >= INFINITY:
        return value * math.inf
    if not math.isfinite(value):
        raise ValueError(f"{text!r} is not a finite number")
    return value


def _discrete_error(what: str) -> ValueError:
    return ValueError(f"{what}, but only continuous programs are solved: integer variables need a mixed-integer solver")


def _fixed_fields(line: str) -> list[str]:
    if line[3:4].strip() or (line[12:14] + line[22:24] + line[36:39] + line[47:49]).strip():
        raise ValueError("the fields are not in the columns of the fixed format")
    return [field for place in FIXED_FIELDS if (field := line[place].strip())]


def _matrix(entries: Entries, shape: tuple[int, int]) -> Matrix:
    i, j, values = entries
    return sparse.csr_array((np.array(values), (np.array(i, dtype=int), np.array(j, dtype=int))), shape=shape)


class _Reader:
    """Has a method for the lines of each section."""

    def __init__(self) -> None:
        self.name, self.objective, self.maximize = "", "", False
        self.rows: dict[str, int] = {}
        self.kinds: list[str] = []
        self.columns: dict[str, int] = {}
        self.entries: Entries = [], [], []
        self.sides: dict[int, float] = {}
        self.ranges: dict[int, float] = {}
        self.lower: dict[int, float] = {}
        self.upper: dict[int, float] = {}
        self.squares: dict[int | None, dict[tuple[int, int], float]] = {}  # by row, with None for the objective
        self.first_sets: dict[str, str] = {}
        self.in_integers = False

    def read(self, lines: list[str], split: Callable[[str], list[str]]) -> "_Reader":
        take: Callable[[list[str]], None] | None = None
        for number, line in enumerate(lines, 1):
            words = line.split()
            if not words or line[0] == "*" or (words[0] == "*" and take != self.column):
                if line.startswith("*SENSE:"):  # PuLP records it only here
                    self.maximize = SENSES.get(line[7:].strip().upper(), False)
                continue
            try:
                if not line[0].isspace() or len(words) == 1 or take in (None, self.title):
                    if words[0].upper() == "ENDATA":
                        return self
                    if section := self.section(words):
                        take = section
                        continue
                if take is None or (len(words) == 1 and take not in (self.sense, self.objective_name, self.title)):
                    raise ValueError(f"{line.strip()[:40]!r} is not a section of an MPS file that can be read")
                fields = words if take in (self.sense, self.objective_name) else split(line)
                if "$" in line:  # starts a comment in place of a row's name
                    fields = fields[: next((k for k in range(2, len(fields)) if self.is_comment(fields[k])), None)]
                take(fields)
            except ValueError as error:
                raise _Unreadable(number, str(error)) from None
        raise _Unreadable(len(lines), "the file ends without ENDATA; it may have been cut short")

    def is_comment(self, field: str) -> bool:
        return field[0] == "$" and field not in self.rows and field not in self.columns

    def section(self, words: list[str]) -> Callable[[list[str]], None] | None:
        keyword, rest = words[0].upper(), words[1:]
        if keyword == "NAME" and not self.rows:
            self.name = " ".join(rest)
            return self.title
        if take := {"OBJSENSE": self.sense, "OBJSENS": self.sense, "OBJNAME": self.objective_name}.get(keyword):
            if rest:
                take(rest)
            return take
        if keyword in ("SOS", "SETS", "INDICATORS") and not rest:
            raise _discrete_error(f"the file has a section {keyword}")
        if keyword in ("QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX") and len(rest) < 3:
            row = self.find(self.rows, " ".join(rest), "ROWS") if rest else None
            return self.square(None if row == self.rows.get(self.objective) else row, keyword)
        sections = {
            "ROWS": self.row,
            "COLUMNS": self.column,
            "RHS": self.side,
            "RANGES": self.span,
            "BOUNDS": self.bound,
        }
        return None if rest else sections.get(keyword)

    @staticmethod
    def find(names: dict[str, int], name: str, section: str) -> int:
        if name not in names:
            raise ValueError(f"{name!r} is not declared in {section}")
        return names[name]

    @staticmethod
    def expect(fields: list[str], counts: tuple[int, ...], what: str) -> None:
        if len(fields) not in counts:
            raise ValueError(f"expected {what}, but found {' '.join(fields)[:80]!r}")

    def title(self, fields: list[str]) -> None:
        self.expect(fields, () if self.name else (1,), "the section ROWS")
        self.name = fields[0]

    def sense(self, fields: list[str]) -> None:
        self.expect(fields, (1,) if fields[0].upper() in SENSES else (), "MIN or MAX")
        self.maximize = SENSES[fields[0].upper()]

    def objective_name(self, fields: list[str]) -> None:
        self.objective = " ".join(fields)

    def row(self, fields: list[str]) -> None:
        self.expect(fields, (2,) if fields[0].upper() in ("N", "L", "G", "E") else (), "N, L, G or E and a row's name")
        kind, name = fields[0].upper(), fields[1]
        if name in self.rows:
            raise ValueError(f"the row {name!r} is declared twice")
        if kind == "N" and not self.objective:
            self.objective = name
        self.rows[name] = len(self.kinds)
        self.kinds.append(kind)

    def column(self, fields: list[str]) -> None:
        if len(fields) == 3 and fields[1].strip("'\"").upper() == "MARKER" and fields[1] not in self.rows:
            self.in_integers = "END" not in fields[2].upper()
            return
        self.expect(fields, (3, 5), "a column's name and one or two pairs of a row and a number")
        if self.in_integers:
            raise _discrete_error(f"the variable {fields[0]!r} is marked as integer")
        column = self.columns.setdefault(fields[0], len(self.columns))
        i, j, values = self.entries
        for k in range(1, len(fields), 2):
            i.append(self.find(self.rows, fields[k], "ROWS"))
            j.append(column)
            values.append(_number(fields[k + 1]))

    def is_first_set(self, section: str, name: list[str]) -> bool:
        """A file may hold several right-hand sides, ranges or bounds, of which the first named set counts."""
        return not name or self.first_sets.setdefault(section, name[0]) == name[0]

    def pairs(self, fields: list[str], section: str, values: dict[int, float]) -> None:
        self.expect(fields, (2, 3, 4, 5), "one or two pairs of a row and a number")
        start = len(fields) % 2
        pairs = [(fields[k], _number(fields[k + 1], True)) for k in range(start, len(fields), 2)]
        if self.is_first_set(section, fields[:start]):
            for name, value in pairs:
                if values.setdefault(self.find(self.rows, name, "ROWS"), value) != value:
                    raise ValueError(f"the row {name!r} has two values in {section}")

    def side(self, fields: list[str]) -> None:
        self.pairs(fields, "RHS", self.sides)

    def span(self, fields: list[str]) -> None:
        self.pairs(fields, "RANGES", self.ranges)

    def bound(self, fields: list[str]) -> None:
        kind, names = fields[0].upper(), fields[1:]
        if kind in DISCRETE_BOUNDS:
            raise _discrete_error(f"a bound of kind {kind} makes a variable integer or semi-continuous")
        needs_number = kind not in ("FR", "MI", "PL")  # some writers give these one too, which means nothing
        self.expect(fields, (3, 4) if needs_number else (2, 3, 4), "a kind of bound, a column and a number")
        has_number = needs_number or len(names) == 3 or (names[-1] not in self.columns and names[0] in self.columns)
        value = _number(names.pop(), True) if has_number else math.nan
        if kind not in LOWER_BOUNDS | UPPER_BOUNDS:
            raise ValueError(f"{kind!r} is not a kind of bound")
        column = self.find(self.columns, names[-1], "COLUMNS")
        if self.is_first_set("BOUNDS", names[:-1]):
            if kind in LOWER_BOUNDS:
                self.lower[column] = value if needs_number else -math.inf
            if kind in UPPER_BOUNDS:
                self.upper[column] = value if needs_number else math.inf

    def square(self, row: int | None, keyword: str) -> Callable[[list[str]], None]:
        entries = self.squares.setdefault(row, {})

        def take(fields: list[str]) -> None:
            self.expect(fields, (3, 5), "two columns and a number")
            i = self.find(self.columns, fields[0], "COLUMNS")
            for name, text in zip(fields[1::2], fields[2::2], strict=True):
                j = self.find(self.columns, name, "COLUMNS")
                value = _number(text) * (2 if keyword == "QCMATRIX" else 1)  # which alone has no ½
                for place in [(i, j)] if keyword in ("QMATRIX", "QCMATRIX") else [(i, j), (j, i)]:
                    if entries.setdefault(place, value) != value:
                        raise ValueError(f"{fields[0]!r} and {name!r} have two values, so the matrix is not symmetric")

        return take

    def row_bounds(self) -> tuple[Any, Any]:
        kinds, sides = np.array(self.kinds), _filled(self.sides, len(self.kinds), 0)
        low, high = (
            np.where(np.isin(kinds, ["G", "E"]), sides, -np.inf),
            np.where(np.isin(kinds, ["L", "E"]), sides, np.inf),
        )
        for row, width in self.ranges.items():
            if kinds[row] == "L" or (kinds[row] == "E" and width < 0):
                low[row] = high[row] - abs(width)
            elif kinds[row] != "N":
                high[row] = low[row] + abs(width)
        return low, high

    def program(self) -> Program:
        m, n = len(self.rows), len(self.columns)
        if not n:
            raise ValueError("the file has no variables")
        A, row_names, names = _matrix(self.entries, (m, n)), list(self.rows), list(self.columns)
        if A.nnz < len(self.entries[0]):
            places, counts = np.unique(np.array(self.entries[:2]), axis=1, return_counts=True)
            i, j = places[:, counts.argmax()]
            raise ValueError(f"the column {names[j]!r} has two entries in the row {row_names[i]!r}")
        c, constant = np.zeros(n), 0.0
        if self.objective:
            row = self.find(self.rows, self.objective, "ROWS")
            c, constant = A[[row]].toarray()[0], -self.sides.get(row, 0.0)
        squares = {
            row: _matrix(([i for i, _ in entries], [j for _, j in entries], list(entries.values())), (n, n))
            for row, entries in self.squares.items()
        }
        (low, high), is_kept, quadratic = self.row_bounds(), np.array(self.kinds) != "N", []
        for curved, Q in squares.items():
            if curved is not None:
                is_kept[curved], a = False, A[[curved]].toarray()[0]
                sides = (1, high[curved]), (-1, low[curved])
                quadratic += [(sign * Q, sign * a, sign * side) for sign, side in sides if math.isfinite(side)]
        # By custom, a negative upper bound lifts the default lower bound of 0.
        lower = _filled({column: -math.inf for column, bound in self.upper.items() if bound < 0} | self.lower, n, 0)
        program = Program(
            c,
            lower=lower,
            upper=_filled(self.upper, n, math.inf),
            H=squares.get(None),
            ranges=(low[is_kept], A[is_kept], high[is_kept]),
            quadratic=quadratic,
            constant=constant,
            maximize=self.maximize,
        )
        program.name, program.variable_names = self.name, names
        program.row_names = [row_names[row] for row in np.flatnonzero(is_kept)]
        return program


def _filled(values: dict[int, float], count: int, default: float) -> Any:
    array = np.full(count, float(default))
    array[list(values)] = list(values.values())
    return array


def read_mps(path: File) -> Program:
    """Reads a linear or quadratic program from an MPS or QPS file, in the free or the fixed format.

    `path` may end in .gz, .bz2 or .xz, or be an open binary file. As the format has it, variables are at least 0 unless
    the file bounds them otherwise. Integer variables, and lines that cannot be read, raise a ValueError.
    """
    name = name_of(path)
    with opened(path, "rb") as file:
        try:
            content = file.read()
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"{name} is damaged, or not compressed as its suffix says: {error}") from error
    text = content if isinstance(content, str) else content.decode("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise ValueError(f"{name} is not plain text; save it as UTF-8, or give it the suffix of its compression")
    if not text.strip():
        raise ValueError(f"{name} is empty")
    lines, errors = text.splitlines(), []
    for split in (str.split, _fixed_fields):  # only the fixed format allows spaces in names
        try:
            return _Reader().read(lines, split).program()
        except _Unreadable as error:
            errors.append(error)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    furthest = max(errors, key=lambda error: error.line)
    raise ValueError(f"{name}, line {furthest.line}: {furthest}")
