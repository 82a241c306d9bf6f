"""Tables in the sheets of a workbook."""

import hashlib
from collections.abc import Collection, Iterator
from copy import copy
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.tables.raw import FileTable, column_key, file_type, from_rows, header_score

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class _Worksheet(NamedTuple):
    name: str
    known: int  # the expected names in its header
    header_row: int
    header: list[str]

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(map(column_key, self.header)) - {""}


class Spreadsheet(FileTable):
    """The sheet whose header shows the most `expected` names, with the sheets that have the same columns."""

    def __init__(self, path: Path, expected: Collection[str]) -> None:
        super().__init__(path)
        self._all = []
        for name, rows in self._rows():
            if top := list(islice(rows, 50)):
                scores = [header_score(row, expected) for row in top]
                at = scores.index(max(scores))
                self._all.append(_Worksheet(name, scores[at][0], at, [str(cell).strip() for cell in top[at]]))
        if not self._all:
            raise InputError(f"{self.name} is empty. Export it again.")
        self._choose(max(self._all, key=lambda sheet: sheet.known))

    def _choose(self, first: _Worksheet) -> None:
        self.header = first.header
        self._sheets = {sheet.name: sheet for sheet in self._all if sheet.columns == first.columns}

    def tables(self) -> list["Spreadsheet"]:
        """Return every table of the workbook, which may hold notes, codes and patients. Call it before any use."""
        firsts = {sheet.columns: sheet for sheet in reversed(self._all)}
        if len(firsts) == 1:
            return [self]
        found = []
        for sheet in sorted(firsts.values(), key=self._all.index):
            found.append(table := copy(self))
            table._choose(sheet)
            table.name = f"{self.name}, sheet {sheet.name!r}"
        return found

    @property
    def identity(self) -> object:
        return self.path.resolve(), *self._sheets

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr([super().fingerprint, *self._sheets]).encode()).hexdigest()

    def _rows(self, only: Collection[str] = ()) -> Iterator[tuple[str, Iterator[list[Any]]]]:
        """Yield the rows of every sheet as they are stored, or those of `only` some with merged cells filled in."""
        from python_calamine import CalamineError, CalamineWorkbook

        merged = bool(only) and file_type(self.path) != ".ods"
        try:
            with self.path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            for name in only or book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=merged)
                rows = sheet.iter_rows() if sheet.height else iter(())
                yield name, _filled(rows, sheet) if merged and sheet.merged_cell_ranges else rows
        except CalamineError:
            raise InputError(f"{self.name} cannot be opened as a spreadsheet. Save it without a password.") from None

    def _batches(self, positions: list[int], account: Accounting) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        for name, rows in self._rows(self._sheets):
            sheet = self._sheets[name]
            keys = [column_key(cell) for cell in sheet.header]
            own = [at if keys == self.keys or not self.keys[at] else keys.index(self.keys[at]) for at in positions]
            row, body = sheet.header_row + 2, islice(rows, sheet.header_row + 1, None)
            while some := list(islice(body, 5000)):
                yield from_rows(some, own), np.arange(row, row + len(some))
                row += len(some)


def _filled(rows: Iterator[list[Any]], sheet: Any) -> Iterator[list[Any]]:
    """Repeat a cell that is merged downwards, such as the id beside all of a patient's rows."""
    ranges = sheet.merged_cell_ranges
    below: dict[int, list[int]] = {}
    for (top, left), (bottom, _) in ranges:
        for number in range(top + 1, min(bottom, sheet.end[0]) + 1):
            below.setdefault(number, []).append(left - sheet.start[1])
    above: list[Any] = []
    for number, row in enumerate(rows):
        for at in below.get(number, ()):
            if 0 <= at < len(row):
                row[at] = above[at]
        yield (above := row)
