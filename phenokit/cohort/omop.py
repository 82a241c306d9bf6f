"""Mentions as rows of OMOP's NOTE_NLP table (CDM 5.3 and 5.4)."""

import time
import warnings
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import reduce
from itertools import chain, count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError, PhenokitWarning
from phenokit.core.output import StrPath
from phenokit.core.schema import FLAGS
from phenokit.core.version import __version__
from phenokit.io import RecordsLike, TableLike, as_records, is_frame, read_table
from phenokit.io.mentions import Mentions, MentionsLike, as_mentions
from phenokit.io.tables.writing import write_batches

NOTE_NLP = pa.schema(
    [
        ("note_nlp_id", pa.int64()),
        ("note_id", pa.int64()),
        ("section_concept_id", pa.int64()),
        ("snippet", pa.string()),
        ("offset", pa.string()),
        ("lexical_variant", pa.string()),
        ("note_nlp_concept_id", pa.int64()),
        ("note_nlp_source_concept_id", pa.int64()),
        ("nlp_system", pa.string()),
        ("nlp_date", pa.date32()),
        ("nlp_datetime", pa.timestamp("s")),
        ("term_exists", pa.string()),
        ("term_temporal", pa.string()),
        ("term_modifiers", pa.string()),
    ]
)
_WIDTH = 249  # the columns hold 250 characters, and a CSV cell may gain an apostrophe
_NEEDED = ["note_id", "text", "concept"]
_OFFSETS = ["start", "end"]
_MODIFIERS = ["concept", *FLAGS, "section", "site", "course", "onset_age"]
_SENTENCE = ["sentence_start", "sentence_end"]
# The standard counts an uncertain finding as present, unless it is one to rule out or its certainty is very low.
_NOT_CLAIMED = (
    r"(?i)uncertain: [^|]*\b("
    r"rul\w+[ -]*out|r/o(ut)?|exclud\w*|(eval\w*|assess|check|test|look\w*|investigate|work-?up) for"
    r"|differentials?|ddx|d/dx|diff dx|possibilities|considerations|vs?|versus"
    r"|unlikely|less likely|doubt\w*|low suspicion|convinced)\b"
)
_ROWS_HELD = 500_000
_OTHER_NOTES = "These are not the notes that were annotated, or two share an id. Annotate them again."


def export_note_nlp(
    mentions: MentionsLike,
    path: StrPath,
    *,
    notes: RecordsLike | None = None,
    concept_map: TableLike | None = None,
    first_id: int = 1,
    strict: bool = True,
) -> int:
    """Write mentions as NOTE_NLP rows, to ``.csv`` or ``.parquet``, and return their number.

    Parameters
    ----------
    mentions : DataFrame or path
        As for `build_features`, with ``note_id`` and ``text``. The note ids must be OMOP's, which are integers.
    path : path
        The file to write.
    notes : Records or DataFrame, optional
        The annotated notes. With them ``snippet`` holds the sentence; without them it is empty.
    concept_map : DataFrame or path, optional
        ``concept`` and its OMOP ``concept_id``. Any other concept gets 0. ``term_modifiers`` always names it.
    first_id : int
        The first ``note_nlp_id``, for adding to a table that has rows.
    strict : bool
        Refuse notes in which a mention does not stand at its offsets. If false, its snippet is left empty.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pandas as pd
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "note_nlp.csv"
    >>> mention = {"note_id": "7", "start": 3, "end": 9, "text": "asthma", "concept": "C0004096"}
    >>> export_note_nlp(pd.DataFrame([mention | dict.fromkeys(FLAGS, False) | {"negated": True}]), path)
    1
    >>> pd.read_csv(path)["term_exists"].tolist()
    ['N']
    """
    if abs(first_id) > 2**62:
        raise InputError(f"The first id, {first_id}, leaves too little room in 64 bits. Give a smaller one.")
    found = as_mentions(mentions)
    required = _NEEDED if notes is None else [*_NEEDED, *_OFFSETS]
    found.require(required)
    batches = found.batches(required, [*_OFFSETS, *_MODIFIERS, *_SENTENCE, "cue"])
    when, release = _made(found)
    concepts, numbers = _read_map(concept_map)

    def rows() -> Iterator[pa.RecordBatch]:
        next_id = first_id
        for batch, snippets in _with_snippets(batches, notes, strict):
            values = {
                "note_nlp_id": np.arange(next_id, next_id := next_id + len(batch)),
                "note_id": _note_ids(batch),
                "section_concept_id": 0,
                "snippet": snippets,
                "offset": batch["start"],
                "lexical_variant": pc.utf8_slice_codeunits(batch["text"], 0, _WIDTH),
                "note_nlp_concept_id": numbers.take(pc.index_in(batch["concept"], concepts)).fill_null(0),
                "note_nlp_source_concept_id": 0,
                "nlp_system": f"phenokit {release}",
                "nlp_date": when.date(),
                "nlp_datetime": when,
                "term_exists": pc.if_else(_is_absent(batch), "N", "Y"),
                "term_temporal": pc.if_else(batch["historical"], "past", "present"),
                "term_modifiers": _modifiers(batch),
            }
            filled = [v if isinstance(v, pa.Array | np.ndarray) else pa.repeat(v, len(batch)) for v in values.values()]
            yield pa.record_batch(filled, NOTE_NLP.names).cast(NOTE_NLP)

    written = write_batches(rows(), NOTE_NLP, path)
    if dropped := found.accounting.dropped:
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in dropped.items())
        warnings.warn(f"Some mentions were left out: {reasons}.", PhenokitWarning, stacklevel=2)
    return written


def _is_absent(batch: pa.RecordBatch) -> pa.Array:
    not_claimed = pc.match_substring_regex(batch["cue"].cast(pa.string()), _NOT_CLAIMED).fill_null(False)
    return reduce(pc.or_, (batch[flag] for flag in ("negated", "family", "hypothetical")), not_claimed)


def _made(mentions: Mentions) -> tuple[datetime, str]:
    """Return when the mentions were found, and by which release, as far as their source tells."""
    seconds = max((file.stat().st_mtime for file in mentions.files), default=time.time())
    release = mentions.run["provenance"]["versions"]["phenokit"] if mentions.run else __version__
    return datetime.fromtimestamp(int(seconds), UTC).replace(tzinfo=None), release


def _read_map(source: TableLike | None) -> tuple[pa.Array, pa.Array]:
    if source is None:
        return pa.array([], pa.string()), pa.array([], pa.int64())
    name = "The concept map" if is_frame(source) else str(source)
    cells = read_table(source, ["concept", "concept_id"])[["concept", "concept_id"]].drop_duplicates()
    cells = cells[cells["concept_id"] != ""]
    if (wrong := ~cells["concept_id"].str.fullmatch(r"[0-9]{1,18}(\.0+)?")).any():
        raise InputError(f"{name}, row {wrong.idxmax()}, column 'concept_id', is not an OMOP concept's integer id.")
    if (again := cells["concept"].duplicated()).any():
        raise InputError(f"{name}, row {again.idxmax()}, maps a concept a second time. Keep one concept_id for each.")
    numbers = pa.array([int(text.partition(".")[0]) for text in cells["concept_id"]], pa.int64())
    return pa.array(cells["concept"].tolist(), pa.string()), numbers


def _note_ids(batch: pa.RecordBatch) -> pa.Array:
    try:
        return batch["note_id"].cast(pa.int64())
    except pa.ArrowInvalid:
        raise InputError(
            "NOTE_NLP points to OMOP's NOTE table, whose note ids are integers, and these are not. "
            "Annotate the notes of the OMOP database."
        ) from None


def _modifiers(batch: pa.RecordBatch) -> pa.Array:
    pairs = []
    for name in _MODIFIERS:
        text = pc.replace_substring_regex(batch[name].cast(pa.string()), "[;=]", " ")
        pairs.append(pc.if_else(pc.equal(text, ""), None, pc.binary_join_element_wise(name, text, "=")))
    return pc.utf8_slice_codeunits(pc.binary_join_element_wise(*pairs, ";", null_handling="skip"), 0, 2000)


def _with_snippets(
    mentions: Iterable[pa.RecordBatch], notes: RecordsLike | None, strict: bool
) -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
    if notes is None:
        yield from ((batch, pa.nulls(len(batch))) for batch in mentions)
        return
    records = as_records(notes, "notes")
    # The notes go round and round, with None at each end. Mentions in the notes' own order need only one round.
    stream = chain.from_iterable(chain(records.batches(), [None]) for _ in count())
    batch = next(stream)
    misplaced = 0
    for table in _chunks(mentions):
        waiting, ends = _Waiting(table), 0
        while ends < 2:
            if batch is None:
                ends += 1
            else:
                yield from waiting.take(batch)
            if waiting.done.all():
                break
            batch = next(stream)
        if strict and (waiting.ambiguous or not waiting.done.all()):
            raise InputError(_OTHER_NOTES)
        for rest in table.filter(~waiting.done).to_batches():
            misplaced += len(rest)
            yield rest, pa.nulls(len(rest))
    if misplaced:
        message = f"{misplaced:,} mentions do not stand at their offsets in the notes as now read, and have no snippet."
        warnings.warn(message, PhenokitWarning, stacklevel=2)


def _chunks(mentions: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    batches, rows = [], 0
    for batch in mentions:
        batches.append(batch)
        if (rows := rows + len(batch)) >= _ROWS_HELD:
            yield pa.Table.from_batches(batches)
            batches, rows = [], 0
    if rows:
        yield pa.Table.from_batches(batches)


class _Waiting:
    """Some mentions, held while the notes stream past.

    Attributes
    ----------
    done
        Which mentions have been found in their note.
    ambiguous
        Whether a note had the id of a mention but not its words, or two notes had the same id.
    """

    def __init__(self, table: pa.Table) -> None:
        note = _note_ids(table).to_numpy()
        self._order = np.argsort(note, kind="stable")
        self._table, self._note, self.done = table.combine_chunks(), note[self._order], np.zeros(len(table), bool)
        self.ambiguous = False

    def take(self, notes: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, pa.Array]]:
        """Yield the mentions in these notes, if there are any, with their snippets."""
        ids = _note_ids(notes).to_numpy()
        first, last = np.searchsorted(self._note, ids), np.searchsorted(self._note, ids, "right")
        if not (held := last > first).any():
            return
        counts = (last - first)[held]
        rows = self._order[np.repeat(last[held] - counts.cumsum(), counts) + np.arange(counts.sum())]
        part = self._table.take(rows).to_batches()[0]
        texts = np.repeat(np.array(notes["text"].filter(held).to_pylist(), object), counts)
        spans = zip(texts, *(part[name].to_pylist() for name in ("start", "end", "text")), strict=True)
        fits = np.array([text[start:end] == words for text, start, end, words in spans]) & ~self.done[rows]
        first_fits = np.flatnonzero(fits)[np.sort(np.unique(rows[fits], return_index=True)[1])]
        self.ambiguous |= len(first_fits) < len(rows)
        self.done[rows[first_fits]] = True
        if len(first_fits):
            part = part.take(first_fits)
            yield part, _snippets(part, texts[first_fits])


def _snippets(mentions: pa.RecordBatch, texts: np.ndarray) -> pa.Array:
    """Return each mention's sentence on one line. A long or unknown sentence is cut around the mention."""
    start, end = (mentions[name].to_numpy() for name in _OFFSETS)
    left, right = (mentions[name].cast(pa.float64()).to_numpy(False) for name in _SENTENCE)
    right = np.where(np.isnan(right), end + _WIDTH, right)
    left = np.fmax(left, np.fmin((start + end - _WIDTH) // 2, right - _WIDTH).clip(0, start)).astype(int)
    windows = zip(texts, left.tolist(), np.fmin(right, left + _WIDTH).astype(int).tolist(), strict=True)
    return pa.array([" ".join(text[a:b].split()) for text, a, b in windows], pa.string())
