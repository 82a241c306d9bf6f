"""Measuring a sheet before it is read, since reading takes memory for every cell up to the farthest filled one."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from phenokit.core.errors import InputError

# A grid of this many cells takes about 160 MB, whatever it holds. A larger one must be filled to a part in 50.
_SMALL_GRID, _MOST_CELLS_PER_VALUE = 5_000_000, 50
_EXCEL_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_EXCEL_VALUE = re.compile(rb' r="([A-Z]+)(\d+)"[^>/]*>')
_OPEN_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([ /][^>]*)?>")
_REPEATS = re.compile(rb'-repeated="(\d+)"')


class _Grid(NamedTuple):
    rows: int
    columns: int
    values: int


def refuse_stray_cells(path: Path, name: str) -> None:
    """Refuse an Excel or OpenDocument workbook in which a far-off cell makes a small table a vast one."""
    # What is no such workbook is left to the reader, which knows the other formats and says what is wrong.
    with suppress(zipfile.BadZipFile, zlib.error, EOFError), zipfile.ZipFile(path) as book:
        for member in book.namelist():
            if member == "content.xml" or _EXCEL_SHEET.fullmatch(member):
                with book.open(member) as xml:
                    grids = list(_open_document_grids(xml)) if member == "content.xml" else [_excel_grid(xml)]
                for grid in grids:
                    if grid.rows * grid.columns > max(_SMALL_GRID, _MOST_CELLS_PER_VALUE * grid.values):
                        raise InputError(
                            f"{name} has a stray cell far from its table: a sheet with {grid.values:,} values reaches "
                            f"row {grid.rows:,} and column {grid.columns:,}. Press Ctrl+End there to find the cell "
                            "and delete it, or copy the table to a new workbook."
                        )


def _pieces(xml: IO[bytes]) -> Iterator[bytes]:
    """Yield the text a megabyte at a time, cut between tags."""
    rest = b""
    while fresh := xml.read(1 << 20):
        whole, _, tail = fresh.rpartition(b">")
        yield rest + whole + b">"
        rest = tail


def _excel_grid(xml: IO[bytes]) -> _Grid:
    from openpyxl.utils import column_index_from_string

    rows = columns = values = 0
    for piece in _pieces(xml):
        if cells := _EXCEL_VALUE.findall(piece):
            letters = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
            columns = max(columns, column_index_from_string(letters.decode()))
            rows, values = max(rows, int(cells[-1][1])), values + len(cells)
    return _Grid(rows, columns, values)


def _open_document_grids(xml: IO[bytes]) -> Iterator[_Grid]:
    grid, row, column = _Grid(0, 0, 0), 0, 0
    for piece in _pieces(xml):
        for tag, attributes in _OPEN_TAG.findall(piece):
            repeats = int(found[1]) if (found := _REPEATS.search(attributes)) else 1
            if tag == b"table":
                yield grid
                grid, row = _Grid(0, 0, 0), 0
            elif tag == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"value-type=" in attributes:
                    grid = _Grid(row, max(column, grid.columns), grid.values + 1)
    yield grid
