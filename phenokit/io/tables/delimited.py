"""Text tables: CSV and its relatives.

The file is read in blocks of whole rows, so that memory stays flat and a field may have any length. Arrow parses a
regular block. Python's parser takes one with ragged rows or stray quotes, where Arrow would stop or join rows.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.tables.raw import LONGEST_ROW, FileTable, from_rows, header_score, reject_malformed

_SEPARATORS = ",\t;|~^\x01\x1f "
_TITLE_LINES = 50
_QUOTE = ord('"')
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\\": "\\"}


def _unescaped(column: pa.Array) -> pa.Array:
    r"""Give back the line breaks that PostgreSQL's COPY and MySQL write as ``\n``, which would join the next word.

    A cell with a real line break, or with a backslash that they would not write, is not theirs.
    """
    escaped = pc.and_(pc.match_substring(column, "\\n"), pc.match_substring_regex(column, r"^([^\\\r\n]|\\[\\nrt])*$"))
    if not escaped.true_count:
        return column
    cells = column.filter(escaped).to_pylist()
    plain = [re.sub(r"\\.", lambda found: _ESCAPES[found[0]], cell) for cell in cells]
    return pc.replace_with_mask(column, escaped.fill_null(False), pa.array(plain, column.type))


class Delimited(FileTable):
    """A text table whose header and separator are those that show the most `expected` column names."""

    def __init__(self, path: Path, expected: Collection[str], encoding: str | None = None) -> None:
        super().__init__(path, encoding)
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
        lines = [
            self.decode(line) for line in next(self.blocks(Accounting(), 1 << 16), b"").splitlines()[:_TITLE_LINES]
        ]
        if not any(line.strip() for line in lines):
            raise InputError(f"{self.name} is empty. Export it again.")
        if "\0" in lines[0].strip("\0"):  # UTF-16 without its mark is valid UTF-8, with a NUL in every word
            raise self.undecodable()
        self._title_lines, self.separator, self.header = self._find_header(lines, expected)
        self._spaced = lines[self._title_lines].count(f"{self.separator} ") >= max(1, len(self.header) - 1)
        if self._has_row_names(lines[self._title_lines :]):
            self.header = ["", *self.header]

    def _has_row_names(self, lines: list[str]) -> bool:
        """Tell a file from R's write.table, whose rows begin with a quoted number that the header has no name for."""
        if len(lines) < 2 or lines[0][0] != '"' or not re.match(rf'"\d+"{re.escape(self.separator)}', lines[1]):
            return False
        cells = next(csv.reader(lines[1:], delimiter=self.separator))
        return len(cells) == len(self.header) + 1 and bool(cells[-1].strip())

    @staticmethod
    def _find_header(lines: list[str], expected: Collection[str]) -> tuple[int, str, list[str]]:
        best, best_score = (0, ",", [""]), (-1, 0)
        for number, line in enumerate(lines):
            if not line.strip() or re.fullmatch(r"sep=.\s*", line):
                continue
            for separator in (mark for mark in _SEPARATORS if mark == "," or mark in line):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"))
                known, width = header_score(cells, expected)
                # Any title has spaces, and any long line may hold one name by chance.
                if (separator == " " and known < max(2, width / 2)) or (
                    not known and best[0] < number and best_score[1]
                ):
                    continue
                if (known, width) > best_score:
                    best, best_score = (number, separator, [cell.strip() for cell in cells]), (known, width)
            if best_score[0] >= 3:
                break
        return best

    def body(self, account: Accounting) -> tuple[int, Iterator[bytes]]:
        """Return the number of the first row below the header, and the blocks from there on, the last one empty."""
        blocks = self.blocks(account)
        first = next(blocks, b"")
        header_ends = islice(re.finditer(rb"\r\n?|\n", first), self._title_lines, None)
        start = next((found.end() for found in header_ends), len(first))
        return self._title_lines + 2, chain(filter(None, [first[start:]]), blocks, [b""])

    def _batches(self, positions: list[int], account: Accounting) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        (row, blocks), rest = self.body(account), b""
        for fresh in blocks:
            if len(rest) > LONGEST_ROW:
                raise InputError(f"{self.name}, row {row}, is longer than 256 MB. Look for a quote left open.")
            if not (block := rest + fresh):
                return
            if fresh and (regular := self._regular(block, positions)):
                columns, rest = regular
                rows = np.arange(row, row + len(columns[0]))
                row += len(rows)
            else:
                columns, rows, rest, row = self._irregular(block, positions, row, not fresh, account)
            yield list(map(_unescaped, columns)) if self.separator == "\t" and b"\\n" in block else columns, rows

    def _whole_rows(self, block: bytes) -> int:
        """Return where the last whole row ends, or 0 if any quote neither opens nor closes a field."""
        if b'"' not in block:
            return len(block)
        data = np.frombuffer(b"".join([b"\n", block, b"\n"]), np.uint8)
        quotes = np.flatnonzero(data == _QUOTE)
        borders = np.zeros(256, bool)
        borders[list(f'\r\n"{self.separator}'.encode())] = True
        if not (borders[data[quotes[::2] - 1]].all() and borders[data[quotes[1::2] + 1]].all()):
            return 0
        end, before = len(block), len(quotes)
        while before % 2:  # inside a quoted field: go back to the line on which it opens
            opening = quotes[before - 1] - 1
            newline = block.rfind(b"\n", 0, opening)
            end = max(newline, block.rfind(b"\r", newline + 1, opening)) + 1
            before = int(np.searchsorted(quotes, end, side="right"))
        return end

    def _regular(self, block: bytes, positions: list[int]) -> tuple[list[pa.Array], bytes] | None:
        end = self._whole_rows(block)
        names = [str(at) for at in range(len(self.header))]
        wanted = [names[at] for at in positions]
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block)[:end],
                pyarrow.csv.ReadOptions(column_names=names, block_size=end + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.string()),
                    include_columns=wanted,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            columns = [column.chunk(0) for column in table.combine_chunks().columns]
            return [pc.utf8_ltrim(column, " ") for column in columns] if self._spaced else columns, block[end:]
        return None

    def _irregular(
        self, block: bytes, positions: list[int], row: int, ended: bool, account: Accounting
    ) -> tuple[list[pa.Array], np.ndarray, bytes, int]:
        lines = io.StringIO(self.decode(block), newline="").readlines()
        width, rows, numbers, done = len(self.header), [], [], 0
        for done, cells in self._split(lines, ended):  # noqa: B007
            filled = any(map(str.strip, cells)) and cells != ["```"]
            if any(map(str.strip, cells[width:])) or (filled and 2 * len(cells) <= width and not self.pads_rows):
                reject_malformed(account, row)
            elif filled:
                rows.append(cells if len(cells) >= width else cells + [None] * (width - len(cells)))
                numbers.append(row)
            row += 1
        return from_rows(rows, positions), np.array(numbers, np.int64), "".join(lines[done:]).encode(), row

    def _split(self, lines: list[str], ended: bool) -> Iterator[tuple[int, list]]:
        """Yield each whole row's cells, with the number of lines used so far."""
        done, escape = 0, None
        while done < len(lines):
            start = done
            reader = csv.reader(
                map(lines.__getitem__, range(start, len(lines))),
                delimiter=self.separator,
                escapechar=escape,
                skipinitialspace=self.separator != "\t",
                strict=True,
            )
            try:
                for cells in reader:
                    if len(cells) > len(self.header) and not escape and any(cell.endswith("\\") for cell in cells):
                        raise csv.Error
                    done = start + reader.line_num
                    yield done, cells
            except csv.Error as error:
                if "end of data" in str(error) and not ended:
                    return
                record = lines[done : start + reader.line_num]
                if not escape and any('\\"' in line for line in record):  # as Spark and MySQL write a quote
                    escape = "\\"
                    continue
                used, cells = self._mend(record, reader.dialect)
                done += used
                yield done, cells

    def _mend(self, record: list[str], dialect: Any) -> tuple[int, list[str]]:
        """Return the lines used and the cells of a row with a misplaced quote; too many cells if it cannot be read."""
        # Spaces after a closing quote are harmless. Any other quote is the text's own, in an unquoted field.
        tidy = re.sub(rf'" +(?=[{re.escape(self.separator)}\r\n]|$)', '"', "".join(record))
        with suppress(csv.Error, ValueError):
            (cells,) = csv.reader(io.StringIO(tidy, newline=""), dialect)
            return len(record), cells
        cells = record[0].rstrip("\r\n").split(self.separator)
        return 1, cells if len(cells) == len(self.header) else ["?"] * (len(self.header) + 1)
