"""Tables as people save them: any separator, a title above the header, columns and dates spelt many ways."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from trapline.errors import TraplineError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
_HEADER_WITHIN = 30
_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "-")
_YES, _NO = ("true", "yes", "y", "x", "wahr", "vrai"), ("false", "no", "n", "falsch", "faux")
_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
_WHOLE = r"(\d+)\.0"
"""How pandas writes an id, in a column that has a blank."""
_ESCAPED = rf"^'([=+\-@].*|\d+\.0|{'|'.join(filter(None, _BLANKS))})$"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def as_text(cell: str) -> str:
    """A cell that won't be run as a formula, or taken for a blank or a number. `Table.column` reads it back."""
    misread = cell.startswith(_FORMULA_STARTS) or (cell and cell in _BLANKS) or re.fullmatch(_WHOLE, cell)
    return f"'{cell}" if misread else cell


@dataclass(frozen=True)
class Table:
    path: Path
    cells: pd.DataFrame
    """Text, indexed by row number as a spreadsheet shows it."""
    header: list[str]
    header_row: int
    separator: str

    def has(self, *names: str) -> bool:
        return any(column_key(name) in self.cells for name in names)

    def column(self, *names: str) -> pd.Series:
        """The first of these columns that the table has. Missing where blank, and throughout if it has none."""
        key = next((key for key in map(column_key, names) if key in self.cells), None)
        if key is None:
            return pd.Series(None, index=self.cells.index, dtype="str")
        text = self.cells[key].str.strip().str.strip("\0")
        self.refuse(text, text.isin(_ERRORS), "is what a spreadsheet shows for a broken formula. Correct it")
        text = text.mask(text.isin(_BLANKS)).str.replace(f"^{_WHOLE}$", r"\1", regex=True)
        return text.str.replace(_ESCAPED, r"\1", regex=True)

    def first_filled(self, *names: str) -> pd.Series:
        """As `column`, passing over those that are blank throughout."""
        columns = (self.column(name) for name in names if self.has(name))
        return next((column for column in columns if column.notna().any()), self.column())

    def flags(self, *names: str) -> pd.Series:
        """Marks the cells that say yes, or count at least one."""
        text = self.column(*names).str.lower()
        return text.isin(_YES) | text.str.fullmatch(r"0*[1-9]\d*\+?", na=False)

    def is_flag(self, name: str) -> bool:
        """Whether the column says yes or no in words, and nothing else."""
        words = {word.lower() for word in self.column(name).dropna().unique()}
        return bool(words) and words <= {*_YES, *_NO}

    def numbers(self, *names: str) -> pd.Series:
        text = self.column(*names)
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        self.refuse(text, values.isna(), "is not a number. Correct it")
        return values

    def refuse(self, column: pd.Series, wrong: pd.Series, why: str) -> None:
        """Stop at the first cell that is filled in and wrong."""
        cells = column[wrong & column.notna()]
        if len(cells):
            raise TraplineError(f"{self.path}, row {cells.index[0]}: '{cells.iloc[0]}' {why}.")


def read_table(path: Path, wanted: Collection[str]) -> Table | None:
    """The table whose header has one of the `wanted` columns, or None if no row near the top does."""
    keys = set(map(column_key, wanted))
    best: tuple[int, int, list[list[str]], Iterator[list[str]], str] | None = None
    try:
        for separator, rows in _readings(path):
            top = list(islice(rows, _HEADER_WITHIN))
            for number, row in enumerate(top):
                width = sum(map(bool, row))
                # A title is narrower than the header; a row of data is at most one wider, where rows have names.
                lead = int(best is not None and best[3] is rows and best[0] > 1)
                if keys.intersection(map(column_key, row)) and (best is None or width > best[0] + lead):
                    best = width, number, top, rows, separator
        if best is None:
            return None
        _, number, top, rows, separator = best
        cells = _frame(path, top[number], chain(top[number + 1 :], rows), first_row=number + 2)
    except UnicodeDecodeError as error:
        raise TraplineError(f"{path} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from error
    except (csv.Error, zipfile.BadZipFile) as error:
        raise TraplineError(f"{path} can't be read as a table: {error}. Save it again.") from error
    return Table(path, cells, top[number], number + 1, separator)


def _readings(path: Path) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """The rows by each separator, or of each sheet."""
    if path.suffix.lower() != ".xlsx":
        data = path.read_bytes()
        for separator in ",;\t|":
            text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
            yield separator, csv.reader(text, delimiter=separator, skipinitialspace=True)
        return
    import openpyxl

    for sheet in openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True):
        sheet.reset_dimensions()  # Some writers state a wrong size, and rows past it would be lost.
        yield ",", (["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True))


def _frame(path: Path, header: Sequence[str], rows: Iterator[list[str]], first_row: int) -> pd.DataFrame:
    keys, chunks = list(map(column_key, header)), []
    numbered = enumerate(rows, first_row)
    while batch := list(islice(numbered, 50_000)):
        kept = {}
        for number, row in batch:
            if any(cell.strip() for cell in row[len(header) :]):
                raise TraplineError(f"{path}, row {number} has more cells than the header. Quote any that has a comma.")
            if any(row) and row != header:
                kept[number] = row[: len(header)] + [""] * (len(header) - len(row))
        chunks.append(pd.DataFrame(list(kept.values()), index=np.array(list(kept), int), columns=keys, dtype="str"))
    cells = pd.concat(chunks) if chunks else pd.DataFrame(columns=keys, dtype="str")
    # A repeated name, as in two columns headed Species, is numbered from 2.
    cells.columns = [key + (str(n + 1) if (n := keys[:place].count(key)) else "") for place, key in enumerate(keys)]
    return cells
