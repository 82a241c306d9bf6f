"""Reading text in which a line is not simply a row: stray quotes, ragged rows, and notes without quotes.

A row is given only if the text has one reading. Where rows may have merged, or a note may be cut, the file is refused.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.tables.quoting import Record, Splitter, without_quotes
from phenokit.io.tables.raw import reject_malformed
from phenokit.io.tables.shape import RowShape, form_of

_EXPORT_AGAIN = "Export it again with quotes around every cell, or as Parquet or JSON Lines."
_MERGED = f"has a quoted cell that runs on over what look like other rows, so patients may be mixed up. {_EXPORT_AGAIN}"
_UNCLOSED = f"opens a quote that is never closed, so the file or the cell may be cut short. {_EXPORT_AGAIN}"
_RUN_TOGETHER = f"has more cells than the header, and may be two rows run together. {_EXPORT_AGAIN}"
_UNSURE = f"could be a row, or part of a note with separators or line breaks and no quotes. {_EXPORT_AGAIN}"
_HALF_QUOTED = f"has a stray quote in an id or a date. {_EXPORT_AGAIN}"
_RAGGED = f"has more or fewer cells than the header, so its columns cannot be told. {_EXPORT_AGAIN}"
_CUT = "ends before its last column, so the file is cut short. Copy or export it again."
# What database clients and reports put under a table.
_FOOTER = re.compile(
    r"\(?[\d,]+ (rows?|records?)\b.*|[-=_+`\x1a]+|(grand |sub-? ?)?totals?\W*|n ?= ?\d+|end of (report|file|data)\W*"
    r"|(source|completion time|total \w+ ?):.*|(exported|generated|printed|extracted) (on|by|from|at)\b.*",
    re.IGNORECASE,
)


# A quote that has stayed open over this much text, which goes on with a row, is the text's own.
_LONGEST_RUN = 1 << 20
_ROWS_LEARNED = 50
# The most lines of a note without quotes. The longest real notes have a few thousand.
MOST_NOTE_LINES = 50_000


class Style(NamedTuple):
    """How a file is written."""

    line_end: str
    is_spaced: bool  # a space follows every separator
    pads_rows: bool
    # A row that was swallowed in one of these columns would have brought a quote of its own.
    always_quoted: frozenset[int]


@dataclass
class _Signs:
    """What a file has shown so far of how it was written."""

    quoted_cell: bool = False
    needed_quotes: bool = False  # a quoted cell held the separator, a line break or a doubled quote
    bare_quote: bool = False  # a quote stood where no writer that quotes would have left it
    broken_notes: bool = False  # a note ran on over several lines without quotes
    # Rows by the fault that they have, unless the file turns out to be written without quotes.
    merged: list[int] = field(default_factory=list)
    unclosed: list[int] = field(default_factory=list)
    # The first row whose ids or dates are unusual, which is harmless unless notes are broken over lines.
    unusual: int | None = None


class Irregular:
    """One pass over a file. `row` is the number of the next row, and a note of many lines is one row."""

    def __init__(
        self, name: str, header: list[str], shape: RowShape, style: Style, account: Accounting, row: int
    ) -> None:
        self.name, self.row, self.shape = name, row, shape
        self._header, self._style, self._account = header, style, account
        self._splitter, self._seen = Splitter(shape.separator, shape.width), _Signs()
        # In the text under way: what is left for later, and the end of the line that closes a doubtful quote.
        self._rest, self._closing = "", -1
        # The note of the row above, unless a quote has closed it.
        self._open_note: str | None = ""

    def refusal(self, fault: str, row: int | None = None) -> InputError:
        """Return the error for a row, by default the current one."""
        return InputError(f"{self.name}, row {row or self.row}, {fault}")

    def saw_quotes(self, needed: bool) -> None:
        """Take note of quoted cells in a block that was read elsewhere."""
        self._seen.quoted_cell = True
        self._seen.needed_quotes |= needed

    def may_hide_rows(self, table: pa.Table) -> bool:
        """Tell whether a cell of a block that Arrow has parsed holds what looks like the start of another row."""
        self.shape.learn(_rows_of(table, np.linspace(0, len(table) - 1, _ROWS_LEARNED, dtype=int)))
        suspects = set(range(self.shape.width)) - self._style.always_quoted
        patterns = {str(at): self.shape.boundary(at, self._style.line_end) for at in suspects}
        return any(pc.any(pc.match_substring_regex(table[name], one)).as_py() for name, one in patterns.items())

    def may_hold_note_lines(self, table: pa.Table) -> bool:
        """Tell whether a row of a block that Arrow has parsed may be a line of the note above it."""
        if self.shape.note in self._style.always_quoted:
            return False
        unusual = filter(self.shape.misfits, _rows_of(table, self.shape.unusual_rows(table)))
        return any(self._is_doubtful(cells) or not self._seen.needed_quotes for cells in unusual)

    def _is_doubtful(self, cells: list[str]) -> bool:
        """Tell a full line that may be part of a note. A file that quotes its notes gets the benefit of one misfit."""
        return self.shape.is_strange(cells) and (not self._seen.needed_quotes or len(self.shape.misfits(cells)) > 1)

    def starts_row(self, line: str) -> bool:
        """Tell whether a line of a table of notes can be the first of a row."""
        record = self._splitter.line(line, 0)
        return self._starts_row((self._splitter.quoted(line, 0) or without_quotes(record)) if '"' in line else record)

    def read(self, text: str, ended: bool) -> tuple[list[list[str]], list[int], str]:
        """Return the rows in `text`, their numbers, and the rest from a quote that later text may close."""
        rows, numbers, self._rest, self._open_note = [], [], "", ""
        for lines in self._gathered(text, ended):
            if (cells := self._cells(lines)) is not None:
                rows.append(cells + [""] * (self.shape.width - len(cells)))
                numbers.append(self.row)
                if (note := self.shape.note) is not None:
                    self._open_note = None if note in lines[0].quoted else rows[-1][note].rstrip()
            self.row += 1
        self._weigh_signs(ended, numbers[-1] if numbers else 0)
        return rows, numbers, self._rest

    def _weigh_signs(self, ended: bool, last_row: int) -> None:
        seen = self._seen
        if seen.needed_quotes or not seen.bare_quote:
            if seen.merged:
                raise self.refusal(_MERGED, seen.merged[0])
            if seen.unclosed and (seen.quoted_cell or (ended and seen.unclosed[-1] >= last_row)):
                raise self.refusal(_UNCLOSED, seen.unclosed[-1])
        if seen.broken_notes and seen.unusual:
            raise self.refusal(_UNSURE, seen.unusual)
        seen.merged, seen.unclosed = [], []

    def _gathered(self, text: str, ended: bool) -> Iterator[list[Record]]:
        """Yield each record, with the lines after it that go on with its note."""
        start, self._closing = 0, -1
        while start < len(text):
            if (first := self._record(text, start, ended)) is None:
                self._rest = text[start:]
                return
            lines = [first, *self._further_lines(text, first, ended)]
            start = lines[-1].end
            yield lines

    def _record(self, text: str, start: int, ended: bool) -> Record | None:
        """Return the record at `start`, or None if that takes more text."""
        line, seen = self._splitter.line(text, start), self._seen
        if text.find('"', start, line.end) < 0:
            return line
        record = self._splitter.quoted(text, start)
        if record is None:
            if self._splitter.is_left_open(text, start) and self._waits_for_quote(text, line, ended):
                return None
        elif record.end > line.end and self._hides_rows(record):
            seen.merged.append(self.row)
            self._closing = record.end
            return line
        elif self._is_full(record) or len(line.cells) != self.shape.width:
            self._note_quotes(record)
            return record
        self._note_quotes(line := without_quotes(line))
        return line

    def _is_full(self, record: Record) -> bool:
        return len(record.cells) >= self.shape.width and _is_blank(record.cells[self.shape.width :])

    def _waits_for_quote(self, text: str, line: Record, ended: bool) -> bool:
        """Tell whether a quote that `line` leaves open may yet be closed."""
        if len(text) - line.end <= _LONGEST_RUN:
            return not ended
        if re.compile(self.shape.boundary(self.shape.width - 1, self._style.line_end)).match(text, line.end - 1):
            return False
        if ended:
            raise self.refusal(_UNCLOSED)
        return True

    def _hides_rows(self, record: Record) -> bool:
        if not record.quoted.isdisjoint(self.shape.usual):  # then other rows would have quotes around their ids too
            return False
        if len(record.cells) == self.shape.width:
            self.shape.learn([record.cells])
        suspects = [at for at in record.quoted - self._style.always_quoted if at < self.shape.width]
        return any(re.search(self.shape.boundary(at, self._style.line_end), record.cells[at]) for at in suspects)

    def _note_quotes(self, record: Record) -> None:
        seen = self._seen
        for at, cell in enumerate(record.cells):
            if at in record.quoted:
                self.saw_quotes(needed=any(mark in cell for mark in (self.shape.separator, "\n", '"')))
            elif cell.lstrip(" ").startswith('"') and '"' not in cell.lstrip(" ")[1:].replace('""', ""):
                seen.unclosed.append(self.row)
            elif '"' in cell and record.end != self._closing:
                seen.bare_quote = True

    def _starts_row(self, line: Record) -> bool:
        head = line.cells[: self.shape.note]
        if len(line.cells) < (self.shape.note or 0) or len(line.cells) == 1 or not any(map(form_of, head)):
            return False
        is_prose = not self._style.is_spaced and all(cell.startswith(" ") for cell in line.cells[1:])
        is_unlikely = is_prose or len(line.cells) == len(head)
        return not (self.shape.is_strange(head) or (is_unlikely and self.shape.misfits(line.cells)))

    def _further_lines(self, text: str, first: Record, ended: bool) -> list[Record]:
        """Return the lines up to the next row, if `first` has a note that no quote has closed."""
        note = self.shape.note
        if not note or note in first.quoted or len(first.cells) <= note or not self._starts_row(first):
            return []
        lines: list[Record] = []
        start = first.end
        while start < len(text):
            line = self._splitter.line(text, start)
            if self._is_passed_on(line.cells) or self.starts_row(text[start : line.end]):
                break
            if len(lines) > MOST_NOTE_LINES:
                raise self.refusal(f"goes on for more than {MOST_NOTE_LINES:,} lines without quotes. {_EXPORT_AGAIN}")
            lines.append(line)
            start = line.end
        at_end = ended and start >= len(text) and not self._seen.broken_notes
        while lines and (_is_blank(lines[-1].cells) or (at_end and is_footer(lines[-1].cells))):
            lines.pop()
        return lines

    def _is_passed_on(self, cells: list[str]) -> bool:
        """Tell a total, a repeated header or a row without text, which later steps count and leave out."""
        if len(cells) != self.shape.width or _is_blank(cells):
            return False
        if [cell.strip(' "\ufeff') for cell in cells] == self._header:
            return True
        is_empty = self.shape.note is not None and not cells[self.shape.note].strip()
        return not self._seen.broken_notes and (is_empty or is_footer(cells))

    def _cells(self, lines: list[Record]) -> list[str] | None:
        """Return the cells of a row, or None for lines that hold none."""
        record, width = lines[0], self.shape.width
        if len(lines) == 1 and (_is_blank(record.cells) or record.cells == ["```"]):
            return None
        cells = record.cells[:width] if _is_blank(record.cells[width:]) and len(lines) == 1 else record.cells
        if self.shape.note is None:
            kept = self._plain_cells(cells, record)
        elif len(lines) > 1 or len(cells) > width:
            kept = self._rebuilt(lines)
        else:
            kept = self._note_cells(cells, record)
        if kept and any('"' in kept[at] and kept[at][0] != "=" for at in self.shape.usual if at < len(kept)):
            raise self.refusal(_HALF_QUOTED)
        return [cell.lstrip(" ") for cell in kept] if kept and self._style.is_spaced else kept

    def _plain_cells(self, cells: list[str], record: Record) -> list[str] | None:
        width = self.shape.width
        if len(cells) > width and self.shape.may_be_two_rows(cells):
            raise self.refusal(_RUN_TOGETHER)
        if len(cells) > width and not (self._style.pads_rows or self._style.is_spaced):
            cells = self._with_phrases_joined(cells)
        if len(cells) < width and not self._style.pads_rows:
            self._refuse_if_cut(record)
        is_strange = not self._style.pads_rows and self.shape.is_strange(cells) and not is_footer(cells)
        is_fragment = not self._style.pads_rows and self._is_fragment(cells, is_strange)
        if len(cells) > width or is_fragment:
            self._refuse_if_record(cells)
            self._seen.broken_notes |= is_strange and is_fragment
            reject_malformed(self._account, self.row)
            return None
        if is_strange and not self._is_passed_on(cells):
            self._seen.unusual = self._seen.unusual or self.row
        return cells

    def _is_fragment(self, cells: list[str], is_strange: bool) -> bool:
        """Tell a short line from a row whose empty cells at the end were left off."""
        shape = self.shape
        has_anchors = max(shape.usual, default=shape.width) + 1 < len(cells) and not shape.misfits(cells)
        return len(cells) < shape.width and (is_strange or (2 * len(cells) <= shape.width and not has_anchors))

    def _refuse_if_record(self, cells: list[str]) -> None:
        """Refuse a line that fits no row, unless it is only a remark. Tables that people type say so themselves."""
        is_remark = is_footer(cells) or self.shape.is_remark(self.shape.separator.join(cells))
        if not (is_remark or self._style.pads_rows):
            raise self.refusal(_RAGGED)

    def _with_phrases_joined(self, cells: list[str]) -> list[str]:
        """Join again a name such as "Asthma, unspecified", if that leaves a row whose ids and dates are in place."""
        joined = cells[:1]
        for cell in cells[1:]:
            if cell.startswith(" "):
                joined[-1] += self.shape.separator + cell
            else:
                joined.append(cell)
        return joined if len(joined) == self.shape.width and not self.shape.misfits(joined) else cells

    def _refuse_if_cut(self, record: Record) -> None:
        """Refuse a short last line with no line end that began as a row, and lacks an id, a date or its note."""
        lacks = any(at >= len(record.cells) - 1 for at in self.shape.usual) or self.shape.note is not None
        if not record.line_end and lacks and form_of(record.cells[0]) == self.shape.usual.get(0, ""):
            raise self.refusal(_CUT)

    def _note_cells(self, cells: list[str], record: Record) -> list[str] | None:
        """Check a row of notes that is one record, with no more cells than the header."""
        shape = self.shape
        if len(cells) == shape.width:
            if shape.note not in record.quoted and shape.misfits(cells) and not self._is_passed_on(cells):
                self._seen.unusual = self._seen.unusual or self.row
                # A note that ends in a colon has announced more.
                if self._open_note is not None and (self._open_note.endswith(":") or self._is_doubtful(cells)):
                    raise self.refusal(_UNSURE)
            return cells
        if is_footer(cells):
            reject_malformed(self._account, self.row)
            return None
        self._refuse_if_cut(record)
        if not self._starts_row(record) or any(at >= len(cells) for at in (*shape.usual, *shape.expected)):
            raise self.refusal(_UNSURE)
        return cells

    def _rebuilt(self, lines: list[Record]) -> list[str]:
        """Join a note that its own separators and line breaks have split, if it can be nothing else."""
        shape, first, note = self.shape, lines[0], self.shape.note or 0
        pieces = [shape.separator.join(line.cells) + line.line_end for line in lines[:-1]]
        pieces.append(shape.separator.join(lines[-1].cells))
        pieces[0] = shape.separator.join(first.cells[note:]) + (first.line_end if len(lines) > 1 else "")
        after = shape.width - note - 1
        text, *tail = "".join(pieces).rsplit(shape.separator, after)
        cells = [*first.cells[:note], text, *without_quotes(Record(tail, 0, "")).cells]
        if shape.may_be_two_rows(first.cells):
            raise self.refusal(_RUN_TOGETHER)
        if len(lines) > 1:
            self._refuse_if_cut(lines[-1])
        if note in first.quoted or not self._is_certain(cells):
            raise self.refusal(_UNSURE)
        self._seen.broken_notes |= len(lines) > 1
        return cells

    def _is_certain(self, cells: list[str]) -> bool:
        shape, note = self.shape, self.shape.note or 0
        if len(cells) < shape.width or shape.misfits(cells) or any("\n" in cell for cell in cells[note + 1 :]):
            return False
        first, *others = re.split(r"\r\n?|\n", cells[note])
        # A spare separator is the note's own only if ids or dates hold the cells on both sides in their places.
        if shape.separator in first and not {note - 1, note + 1} <= {-1, *shape.usual, shape.width}:
            return False
        spare = re.compile(re.escape(shape.separator) + "(?! )")
        if any(len(spare.findall(line)) >= shape.width - 1 for line in (first, *others)):
            return False
        return not any(map(shape.may_be_row, others))


def _rows_of(table: pa.Table, rows: np.ndarray | list[int]) -> Iterator[list[str]]:
    columns = table.take(pa.array(rows, pa.int64())).columns
    return map(list, zip(*(column.fill_null("").to_pylist() for column in columns), strict=True))


def _is_blank(cells: list[str]) -> bool:
    return not any(map(str.strip, cells))


def is_footer(cells: list[str]) -> bool:
    """Tell what a database client or a report puts under a table."""
    return len(cells[0]) < 200 and bool(_FOOTER.fullmatch(cells[0].strip()))
