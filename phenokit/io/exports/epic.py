"""Epic Clarity: notes that are cut into lines, and diagnoses that come as lists."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError
from phenokit.io.clean.cells import Numbers, ids
from phenokit.io.exports.steps import Batches, Context, cells, put, translate
from phenokit.io.tables.arrays import texts
from phenokit.io.tables.raw import ROW, note_batches

_DETAILS = ("patient_id", "date", "note_type", "specialty")


def diagnoses(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Give each listed code a row. The ICD-9 list names the same diagnosis, so it is used only if it is alone."""
    for batch in batches:
        icd10, icd9 = cells(batch, "code"), cells(batch, "icd9")
        # A diagnosis that has no ICD-10 code gets a placeholder such as IMO0001.
        coded = pc.or_(pc.match_substring_regex(icd10, r"\b[A-Za-z]\d"), icd9.is_null())
        icd10 = pc.if_else(coded, icd10, None)
        twins = pc.and_(icd10.is_valid(), icd9.is_valid()).true_count
        chosen = pc.utf8_trim(pc.coalesce(icd10, icd9).fill_null(""), ",; ")
        lists = pc.split_pattern_regex(chosen, r"[,;\s]+")
        rows, codes = pc.list_parent_indices(lists), lists.flatten()
        context.account.read += len(codes) - len(batch) + twins
        context.account.drop("ICD-9 list of a diagnosis that has an ICD-10 list", twins)
        systems = pc.if_else(icd10.is_valid(), "ICD10CM", "ICD9CM")
        yield put(batch.take(rows), code=codes, system=systems.take(rows))


def people(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Read the sex from its category number, if no column spells it out."""
    for batch in batches:
        numbered = translate(ids(cells(batch, "sex_number"), "SEX_C"), {"1": "female", "2": "male"})
        yield put(batch, sex=pc.coalesce(cells(batch, "sex"), numbered))


def notes(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Join the lines of each note's latest version, wherever in the export they are."""
    # SQLite's temporary file has no name and only its owner can open it, so that a kill leaves no text behind.
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as store:
            store.execute("PRAGMA page_size=32768")
            store.execute("PRAGMA journal_mode=OFF")
            store.execute("PRAGMA cache_size=-64000")
            store.execute(f"CREATE TABLE lines (note, version, line, size, row, {', '.join(_DETAILS)}, text)")
            for batch in batches:
                store.executemany(f"INSERT INTO lines VALUES ({', '.join('?' * 10)})", _lines(batch, context))
            joiner = _joiner(store) if context.options.line_joiner is None else context.options.line_joiner
            store.execute("CREATE INDEX by_note ON lines (note, version DESC, line)")
            lines = store.execute("SELECT * FROM lines ORDER BY note, version DESC, line")
            joined = (_join(list(note), joiner, context) for _, note in groupby(lines, itemgetter(0)))
            yield from note_batches(filter(None, joined))
    except sqlite3.OperationalError as error:
        raise InputError(
            f"The lines of {context.name} could not be sorted ({error}). Set TMPDIR to a folder with room for a copy."
        ) from None


def _lines(batch: pa.RecordBatch, context: Context) -> Iterator[tuple[Any, ...]]:
    note, text = ids(batch["note_id"], f"{context.name}, column 'note_id',"), texts(batch["text"], pa.large_string())
    version, line = (Numbers()(cells(batch, name)) for name in ("version", "line"))
    placed = pc.and_(note.is_valid(), line.is_valid())
    empty = pc.and_(note.is_null(), cells(batch, "patient_id").is_null())
    empty = pc.and_(empty, pc.equal(pc.binary_length(text).fill_null(0), 0))
    context.account.read -= empty.true_count
    if lost := batch[ROW].filter(pc.invert(pc.or_(placed, empty))).to_pylist():
        context.account.reject("no note id or line number", (f"row {row}" for row in lost), len(lost))
    columns = [note, version, line, pc.utf8_length(text), batch[ROW], *(cells(batch, n) for n in _DETAILS), text]
    return zip(*(column.filter(placed).to_pylist() for column in columns), strict=True)


def _joiner(store: sqlite3.Connection) -> str | None:
    """Return "" if the site cuts lines at a fixed width, and so inside words."""
    (width, later) = store.execute("SELECT max(size), total(line > 1) FROM lines").fetchone()
    (full,) = store.execute("SELECT count(*) FROM lines WHERE size = ?", (width,)).fetchone()
    return "" if later and full >= 0.9 * later and (full > 1 or width >= 250) else None


def _join(lines: list[tuple[Any, ...]], joiner: str | None, context: Context) -> dict[str, Any] | None:
    account = context.account
    latest = [line for line in lines if line[1] == lines[0][1]]
    pieces = {line[2]: line[-1] or "" for line in latest}
    account.drop("earlier version of a note", len(lines) - len(latest))
    if len({line[5] for line in latest} - {None}) > 1 or len({(line[2], line[-1]) for line in latest}) > len(pieces):
        account.reject("NOTE_ID with two patients, or two texts for a LINE and NOTE_CSN_ID", latest[0][:1], len(latest))
        return None
    account.drop("duplicate", len(latest) - len(pieces))
    account.drop("joined to the line before it", len(pieces) - 1)
    account.notice("notes with a line missing", max(pieces) - min(min(pieces), 1) >= len(pieces))
    parts = list(pieces.values())
    if joiner is None:  # a cut between words has usually taken the space with it
        for at in range(1, len(parts)):
            if parts[at - 1][-1:].strip() and parts[at][:1].strip():
                parts[at] = " " + parts[at]
    text = (joiner or "").join(parts)
    if not any("\n" in part for part in parts) and not text.lstrip().startswith(("{\\rtf", "<")):
        # Clarity writes a line break as two spaces. Without breaks, a negation would run on into the next line.
        text = text.replace("  ", " \n")
    details = {name: next((line[at] for line in latest if line[at]), None) for at, name in enumerate(_DETAILS, 5)}
    return {"note_id": latest[0][0], "text": text, ROW: latest[0][4], **details}
