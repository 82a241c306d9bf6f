"""Text tables: CSV and its relatives.

The file is read in blocks of whole rows, so that memory stays flat and a field may have any length. Arrow parses a
regular block. One with ragged rows, stray quotes or rows that may have merged goes to `irregular`.
"""

import csv
import re
from collections.abc import Collection, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.tables.irregular import MOST_NOTE_LINES, Irregular, Style
from phenokit.io.tables.quoting import Record, Splitter, without_quotes
from phenokit.io.tables.raw import LONGEST_ROW, FileTable, header_score
from phenokit.io.tables.shape import RowShape

_SEPARATORS = ",\t;|~^\x01\x1f "
_TITLE_LINES = 50
# A row's shape is learned from this many rows at the start of a file, and as many of each block.
_SAMPLE_ROWS, _SAMPLE_BYTES = 50, 1 << 18
# Past this a row can only be one quoted cell, which text without a quote cannot end.
_LONG_ROW = 20 << 20
_NOTE_KEYS = ("text", "notetext", "reporttext")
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


def _from_cells(rows: list[list[str]], positions: list[int]) -> list[pa.Array]:
    return [pa.array([row[at] or None for row in rows], pa.string()) for at in positions]


def _is_worth_trying(tried: int, size: int, fresh: bytes) -> bool:
    """Tell whether to parse again a row that was open at `tried` bytes. Trying each time would take quadratic time."""
    if tried > _LONG_ROW:
        return b'"' in fresh.replace(b'""', b"").replace(b'\\"', b"")
    return size >= 2 * tried


class Delimited(FileTable):
    """A text table whose header and separator are those that show the most `expected` column names."""

    def __init__(self, path: Path, expected: Collection[str], encoding: str | None = None) -> None:
        super().__init__(path, encoding)
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ROW))
        start = next(self.blocks(Accounting(), 1 << 16), b"")
        lines = [self.decode(line) for line in start.splitlines()[:_TITLE_LINES]]
        self._line_end = "\r" if re.match(rb"[^\r\n]*\r(?![\r\n])", start) else "\n"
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

    def _note_position(self) -> int | None:
        if self.note_column is not None:
            return self.position(self.note_column)
        return None if self.pads_rows else next((at for at, key in enumerate(self.keys) if key in _NOTE_KEYS), None)

    def _sample(self, text: str) -> list[Record]:
        """Return the first records, taking their quotes on trust."""
        splitter, start = Splitter(self.separator, len(self.header)), 0
        records: list[Record] = []
        while start < len(text) and len(records) < _SAMPLE_ROWS:
            record = splitter.quoted(text, start)
            if record is None and records and splitter.is_left_open(text, start):
                break
            records.append(record or without_quotes(splitter.line(text, start)))
            start = records[-1].end
        return records

    def _start(self, first: bytes, row: int, account: Accounting) -> Irregular:
        """Learn from the first block what the rows look like."""
        records = self._sample(first[:_SAMPLE_BYTES].decode(errors="ignore"))
        shape = RowShape(self.header, self.separator, self._note_position(), (record.cells for record in records))
        quoted = [record.quoted for record in records if any(record.cells)]
        # One or two notes may begin with a quote by chance.
        always_quoted = frozenset.intersection(*quoted) if len(quoted) > 2 else frozenset()
        style = Style(self._line_end, self._spaced, self.pads_rows, always_quoted)
        return Irregular(self.name, self.header, shape, style, account, row)

    def _batches(self, positions: list[int], account: Accounting) -> Iterator[tuple[list[pa.Array], np.ndarray]]:
        row, blocks = self.body(account)
        first = next(blocks)
        reader = self._start(first, row, account)
        waiting: list[bytes] = []
        tried = size = 0
        for fresh, following in pairwise(chain([first], blocks)):
            waiting.append(fresh)
            size += len(fresh)
            if size > LONGEST_ROW:
                raise reader.refusal("is longer than 256 MB. Look for a quote that is left open.")
            if following and not _is_worth_trying(tried, size, fresh):
                continue
            columns, rows, rest = self._read(b"".join(waiting), positions, reader, ended=not following)
            waiting, tried, size = [rest], len(rest), len(rest)
            yield columns, rows

    def _read(
        self, block: bytes, positions: list[int], reader: Irregular, ended: bool
    ) -> tuple[list[pa.Array], np.ndarray, bytes]:
        """Return the columns and numbers of the rows that are whole, and the text after them."""
        cut = len(block) if ended else self._last_note(block, reader)
        end, has_breaks = self._whole_rows(block, cut)
        table = self._regular(block, end, positions, reader, has_breaks) if end and (end == cut or not ended) else None
        if table is not None:
            columns = [table[str(at)].chunk(0) for at in positions]
            columns = [pc.utf8_ltrim(column, " ") for column in columns] if self._spaced else columns
            rows, rest = np.arange(reader.row, reader.row + len(table)), block[end:]
            reader.row += len(table)
        else:
            cells, numbers, text = reader.read(self.decode(block[:cut]), ended)
            columns, rows, rest = (
                _from_cells(cells, positions),
                np.array(numbers, np.int64),
                text.encode() + block[cut:],
            )
        return list(map(_unescaped, columns)) if self.separator == "\t" and b"\\n" in block else columns, rows, rest

    def _last_note(self, block: bytes, reader: Irregular) -> int:
        """Return where the last row of notes begins, since the next block may hold more lines of it."""
        end, mark = len(block), self._line_end.encode()
        for _ in range(MOST_NOTE_LINES if reader.shape.note else 0):
            start = block.rfind(mark, 0, end - 1) + 1
            if reader.starts_row(block[start : min(end, start + _SAMPLE_BYTES)].decode(errors="ignore")):
                return start
            if not (end := start):
                break
        return len(block)

    def _whole_rows(self, block: bytes, end: int) -> tuple[int | None, bool]:
        """Return where the last whole row before `end` ends, and whether a quoted cell holds a line break.

        The end is None if any quote neither opens nor closes a cell.
        """
        if b'"' not in block:
            return end, False
        data = np.frombuffer(block, np.uint8, end)
        quotes = np.flatnonzero(data == _QUOTE)
        borders = np.zeros(256, bool)
        borders[list(f'\r\n"{self.separator}'.encode())] = True
        # At either end of the block a quote is compared with itself, and passes.
        if not all(borders[data.take(beside, mode="clip")].all() for beside in (quotes[::2] - 1, quotes[1::2] + 1)):
            return None, False
        before = len(quotes)
        while before % 2:  # inside a quoted cell: go back to the line on which it opens
            opening = quotes[before - 1]
            newline = block.rfind(b"\n", 0, opening)
            end = max(newline, block.rfind(b"\r", newline + 1, opening)) + 1
            before = int(np.searchsorted(quotes, end))
        breaks = np.flatnonzero(data[:end] == ord(self._line_end))
        return end, bool((np.searchsorted(quotes, breaks) % 2).any())

    def _regular(
        self, block: bytes, end: int, positions: list[int], reader: Irregular, has_breaks: bool
    ) -> pa.Table | None:
        """Parse rows with Arrow, into columns named by position. Return None if any row needs a closer look."""
        shape, names = reader.shape, [str(at) for at in range(len(self.header))]
        checked = range(len(names)) if has_breaks or shape.note is not None else positions
        wanted = [names[at] for at in checked]
        try:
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
            ).combine_chunks()
        except pa.ArrowInvalid:
            return None
        if has_breaks and reader.may_hide_rows(table):
            return None
        if b'"' in block:
            reader.saw_quotes(needed=has_breaks)
        return None if shape.note is not None and reader.may_hold_note_lines(table) else table
