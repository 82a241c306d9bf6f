"""Notes that are cut into numbered lines, as Epic Clarity and many warehouses store them."""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, islice, pairwise, tee
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting, NoteId
from phenokit.io.clean.cells import Numbers, ids, labels
from phenokit.io.clean.options import Options
from phenokit.io.missing import MISSING_TEXT
from phenokit.io.tables.arrays import texts
from phenokit.io.tables.raw import ROW, note_batches

_DETAILS = ("patient_id", "date", "note_type", "specialty")
# A piece this near to the width was cut for its length: at the last space, or before a space that was trimmed.
_NEARLY_FULL = 0.9
# Of nearly full pieces, a cut between words leaves about one in six exactly full, and a blind cut four in five.
_MOSTLY = 0.6
# No line that a person types is as wide as a database's text column. Clarity's hold about 2,000 characters.
_SCREEN, _COLUMN, _WIDE_COLUMN = 80, 250, 1000
_SMALLEST_STEP = 5


class _Line(NamedTuple):
    note: str
    version: float | None
    number: float
    size: int
    row: int
    patient_id: str | None
    date: str | None
    note_type: str | None
    specialty: str | None
    text: str


_details_of = attrgetter(*_DETAILS)
_NOTE_KEYS = ("note_id", "text", "is_flat", ROW, *_DETAILS)


@dataclass(frozen=True)
class _Cuts:
    """How a site cuts its notes: the longest piece, and whether pieces are cut blindly at that width."""

    width: int
    is_fixed: bool

    def joiner(self, before: str, after: str) -> str:
        if self.is_fixed and len(before) == self.width:
            return ""
        if len(before) >= _NEARLY_FULL * self.width and (self.is_fixed or self.width >= _WIDE_COLUMN):
            return " " if before[-1:].strip() and after[:1].strip() else ""
        return "" if before.endswith("\n") or after.startswith(("\n", "\r")) else "\n"


class _LineNumbers:
    """How a table numbers its lines. That is looked into only once a note's are not 1, 2, 3."""

    def __init__(self, store: sqlite3.Connection, name: str, blank_gaps: bool) -> None:
        self._store, self._name, self._blank_gaps = store, name, blank_gaps

    @cached_property
    def _step(self) -> int:
        """The step of numbers such as 10, 20, 30. A smaller one may be what is left of 1, 2, 3."""
        numbers = [number for (number,) in self._store.execute("SELECT DISTINCT number FROM lines")]
        step = math.gcd(*map(int, numbers))
        return step if step >= _SMALLEST_STEP and len(numbers) > 1 else 1

    @cached_property
    def _runs_on(self) -> bool:
        """Whether the numbers run on from note to note. Two notes could do so by a loss."""
        query = "SELECT count(DISTINCT number) = count(*) AND count(DISTINCT note) > 2 FROM lines"
        return bool(self._store.execute(query).fetchone()[0])

    def step(self, first: _Line, last: _Line, count: int) -> int:
        """Return the step between the numbers of a note with `count` lines, refusing a note that lacks one."""
        if first.number <= 1 and last.number - first.number < count:
            return 1
        has_start = first.number <= self._step or self._runs_on
        may_skip = self._blank_gaps or not (first.patient_id or first.text)  # as a row of totals
        if not may_skip and not (has_start and last.number - first.number < count * self._step):
            raise InputError(
                f"In {self._name}, the note of row {first.row} lacks a line, going by its numbers. Give all files of "
                "the export together, or export it again. If only blank lines were left out, set blank_gaps "
                "(--blank-gaps)."
            )
        return self._step


def join_lines(
    batches: Iterable[pa.RecordBatch], name: str, options: Options, account: Accounting
) -> Iterator[pa.RecordBatch]:
    """Join the lines of each note's latest version, wherever in the batches they are."""
    # SQLite's temporary file has no name and only its owner can open it, so that a kill leaves no text behind.
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as store:
            store.executescript("PRAGMA page_size=32768; PRAGMA journal_mode=OFF; PRAGMA cache_size=-64000")
            store.execute(f"CREATE TABLE lines ({', '.join(_Line._fields)})")
            insert = f"INSERT INTO lines VALUES ({', '.join('?' * len(_Line._fields))})"
            for batch in batches:
                store.executemany(insert, _lines(batch, name, account))
            store.execute("CREATE INDEX by_note ON lines (note, version DESC, number, size)")
            cuts = _cuts(store) if options.line_joiner is None else options.line_joiner
            numbering = _LineNumbers(store, name, options.blank_gaps)
            lines = map(
                partial(tuple.__new__, _Line), store.execute("SELECT * FROM lines ORDER BY note, version DESC, number")
            )
            notes = (note for _, same in groupby(lines, attrgetter("note")) for note in _notes(list(same), account))
            joined, same = tee(_joined(note, cuts, numbering, account) for note in notes)
            for batch in note_batches(joined):
                text = _with_line_breaks(
                    batch["text"], np.array([note["is_flat"] for note in islice(same, len(batch))])
                )
                yield batch.set_column(batch.schema.get_field_index("text"), "text", text)
    except sqlite3.OperationalError as error:
        raise InputError(
            f"The lines of {name} could not be sorted ({error}). Set TMPDIR to a folder with room for a copy."
        ) from None


def _with_line_breaks(notes: pa.Array, is_flat: np.ndarray) -> pa.Array:
    r"""Make a line break of every second space in a row, in the notes that have no breaks of their own.

    Clarity writes a break as two spaces. Without it, a negation would run on into the next line. This takes a fifth
    of the time of `str.replace`, which stops at every space.

    Examples
    --------
    >>> _with_line_breaks(pa.array(["a     b ", " c  d", "e  f"]), np.array([True, True, False])).to_pylist()
    ['a \n \n b ', ' c \nd', 'e  f']
    """
    if not is_flat.any():
        return notes
    validity, offsets, content = (notes := notes.cast(pa.large_string())).buffers()
    ends, data = np.frombuffer(offsets, np.int64, len(notes) + 1), np.frombuffer(content, np.uint8).copy()
    is_space = data[: ends[-1]] == ord(" ")
    pairs = np.flatnonzero(is_space[:-1] & is_space[1:])
    note = np.searchsorted(ends, pairs, side="right") - 1
    pairs = pairs[is_flat[note] & (pairs + 1 < ends[note + 1])]
    run_starts = np.maximum.accumulate(np.where(np.diff(pairs, prepend=-2) > 1, pairs, 0))
    data[pairs[(pairs - run_starts) % 2 == 0] + 1] = ord("\n")
    return pa.Array.from_buffers(notes.type, len(notes), [validity, offsets, pa.py_buffer(data)])


def _lines(batch: pa.RecordBatch, name: str, account: Accounting) -> Iterator[tuple[Any, ...]]:
    def cells(column: str) -> pa.Array:
        return labels(batch[column]) if column in batch.schema.names else pa.nulls(len(batch), pa.string())

    note, line = ids(batch["note_id"], f"{name}, column 'note_id',"), Numbers()(cells("line"))
    text = texts(batch["text"], pa.large_string()).fill_null("")
    if (is_null := pc.match_substring_regex(text, f"^{MISSING_TEXT.pattern}$")).true_count:
        text = pc.if_else(is_null, "", text)
    placed = pc.and_(note.is_valid(), line.is_valid())
    if len(astray := batch[ROW].filter(pc.and_not(pc.xor(note.is_valid(), line.is_valid()), is_null))):
        raise InputError(
            f"{name}, row {astray[0]}, has text but lacks its note id or its line number, so a note may be cut. "
            "Fill it in, or export the notes again."
        )
    empty = pc.and_(pc.and_(note.is_null(), cells("patient_id").is_null()), is_null)
    account.read -= empty.true_count
    if lost := batch[ROW].filter(pc.invert(pc.or_(placed, empty))).to_pylist():
        account.reject("no note id or line number", (f"row {row}" for row in lost), len(lost))
    columns = [note, Numbers()(cells("version")), line, pc.utf8_length(text), batch[ROW], *map(cells, _DETAILS), text]
    if placed.false_count:
        columns = [column.filter(placed) for column in columns]
    # NumPy makes Python's values several times as fast as Arrow does. SQLite takes its NaN for NULL.
    return zip(*(column.to_numpy(zero_copy_only=False).tolist() for column in columns), strict=True)


def _cuts(store: sqlite3.Connection) -> _Cuts:
    """Tell how notes were cut, from the pieces that another follows."""
    count = "SELECT size, count(*) FROM (SELECT size, max(number) FROM lines GROUP BY {}) GROUP BY size"
    every, last = (
        Counter(dict(store.execute(count.format(key)))) for key in ("note, version, number", "note, version")
    )
    sizes, width = every - last, max(every, default=0)
    nearly_full = sum(pieces for size, pieces in sizes.items() if size >= _NEARLY_FULL * width)
    if not sizes[width] or sizes[width] < _MOSTLY * nearly_full:
        return _Cuts(width, False)
    if width < _COLUMN and nearly_full < _NEARLY_FULL * sizes.total():
        return _Cuts(width, False)
    # Some piece is always the longest, and a template repeats it. It takes more than that: a width that someone
    # chose, a screenful of different pieces, or cuts beside a space.
    query = "SELECT DISTINCT text FROM lines WHERE size = ? LIMIT ?"
    full = [text for (text,) in store.execute(query, (width, _SCREEN))]
    is_chosen = width >= _SCREEN and (width % 50 == 0 or width in (80, 254, 255, 256, 512, 1024, 2048, 4096))
    is_blind = sizes[width] > 1 and any(text.strip(" ") != text for text in full)
    return _Cuts(width, is_chosen or is_blind or (len(full) > 1 and len(full) * width >= _SCREEN))


def _is_one_note(lines: list[_Line]) -> bool:
    if len(lines) == 1:
        return True
    numbers = len({line.number for line in lines})
    one_text_each = numbers == len(lines) or numbers == len({(line.number, line.text) for line in lines})
    return one_text_each and len({line.patient_id for line in lines} - {None}) < 2


def _notes(lines: list[_Line], account: Accounting) -> list[list[_Line]]:
    """Return the notes under one id. There are several where each patient's or each day's are numbered anew."""
    if lines[0].version == lines[-1].version and _is_one_note(lines):
        return [lines]
    latest = {line.patient_id: line.version for line in reversed(lines)}
    kept = [line for line in lines if line.version == latest[line.patient_id] and line.patient_id]
    kept += [line for line in lines if line.version == lines[0].version and not line.patient_id]
    account.drop("earlier version of a note", len(lines) - len(kept))
    if _is_one_note(kept):
        return [sorted(kept, key=attrgetter("number"))]
    for key in (attrgetter("patient_id"), attrgetter("patient_id", "date")):
        notes: dict[object, list[_Line]] = {}
        for line in kept:
            notes.setdefault(key(line), []).append(line)
        if all(note[0].patient_id and note[0].number <= 1 and _is_one_note(note) for note in notes.values()):
            return list(notes.values())
    account.reject(
        "note id with two patients, or two texts for one line", [NoteId.at(kept[0].note, kept[0].row)], len(kept)
    )
    return []


def _joined(lines: list[_Line], cuts: _Cuts | str, numbering: _LineNumbers, account: Accounting) -> dict[str, Any]:
    pieces = {line.number: line.text for line in lines}
    account.drop("duplicate", len(lines) - len(pieces))
    account.drop("joined to the line before it", len(pieces) - 1)
    step = numbering.step(lines[0], lines[-1], len(pieces))
    parts = [lines[0].text]
    for (before, previous), (number, piece) in pairwise(pieces.items()):
        joiner = cuts if isinstance(cuts, str) else cuts.joiner(previous, piece)
        parts += [joiner if number == before + step else "\n", piece]
    text = "".join(parts)
    has_own_breaks = "\n" in "".join(pieces.values())
    is_flat = not has_own_breaks and not text.lstrip().startswith(("{\\rtf", "<"))
    details = _details_of(lines[0])
    for line in lines[1:]:
        if _details_of(line) != details:
            details = tuple(own or later for own, later in zip(details, _details_of(line), strict=True))
    return dict(zip(_NOTE_KEYS, (lines[0].note, text, is_flat, lines[0].row, *details), strict=True))
