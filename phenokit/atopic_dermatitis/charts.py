"""Gathering a cohort's codes, demographics and mentions from a site's raw tables."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.atopic_dermatitis.coded import code_counts
from phenokit.atopic_dermatitis.findings import ATTRIBUTES, USED
from phenokit.atopic_dermatitis.selection import Selection, Test, of_notes, of_patients, passing
from phenokit.core.errors import InputError, PhenokitWarning, listing
from phenokit.dictionary import Dictionary
from phenokit.features.build import build_features
from phenokit.features.table import FeatureTable
from phenokit.io import Records, as_records
from phenokit.io.mentions import Mentions, as_mentions


@dataclass(frozen=True)
class Charts:
    """What a site holds on a cohort.

    Attributes
    ----------
    everyone, cohort
        The patients in any table, and those of them who enter the cohort.
    table
        The cohort's code counts and demographics.
    mentions
        Streams the mentions that count.
    given
        Which of "notes", "codes" and "patients" were given. Mentions stand for notes.
    flow
        The number of patients left after each step.
    inputs
        Fingerprints of the tables that were read.
    """

    everyone: pd.Index
    cohort: pd.Index
    table: FeatureTable
    mentions: Callable[[], Iterator[pa.RecordBatch]]
    given: frozenset[str]
    flow: dict[str, int]
    inputs: dict[str, str]


def _index(ids: set[str]) -> pd.Index:
    return pd.Index(sorted(ids), name="patient_id", dtype=object)


def _count(codes: Selection | None, patients: Selection | None) -> FeatureTable:
    if codes is None and patients is None:
        return FeatureTable.from_frame(pd.DataFrame())
    return build_features(codes=codes, patients=patients)


def gather(
    tables: dict[str, Any],
    dictionary: Dictionary,
    *,
    annotate: Callable[[Selection], pa.Table],
    spelling: bool,
    entry: Sequence[str],
    note_test: Test,
    row_tests: Sequence[Test] = (),
    entry_test: Test | None = None,
    only: pd.Index | None = None,
) -> Charts:
    """Read `tables` (notes, mentions, codes, patients, any of them None), and annotate the cohort's notes if need be.

    With `entry`, the cohort is the patients who have a code of those sets that passes `entry_test`, and a note.
    Codes and notes that fail `row_tests` are not seen, nor are patients other than `only`.
    """
    records, mentions, given = _open(tables, needs_codes=bool(entry))
    chosen = [] if only is None else [of_patients(only)]

    def select(kind: str, *tests: Test) -> Selection | None:
        return Selection(records[kind], [*chosen, *tests]) if kind in records else None

    codes, people = select("codes", *row_tests), select("patients")
    table = _count(codes, people)
    listed, flow, note_tests = set(table.patients.index), {}, [*row_tests, note_test]
    if entry:
        in_window = _count(select("codes", *row_tests, entry_test), None) if entry_test else table
        entered = _entered(in_window, dictionary, entry, may_be_empty=only is not None)
        flow = {"with codes or demographics": len(listed), "with an entry code": len(entered)}
        note_tests.append(of_patients(entered))

    notes = select("notes", *note_tests)
    if notes and not mentions:
        mentions = Mentions(annotate(notes))
    elif notes and mentions:
        note_tests = _tests_of_mentions(mentions, notes, note_tests)
    kept_mentions = partial(_kept_mentions, mentions, [*chosen, *note_tests], spelling)
    written = notes.patients if notes else _patients_in(kept_mentions())
    _refuse_unlinked(codes, people, written, has_notes=notes is not None)

    cohort = everyone = listed | written
    if entry:
        cohort = entered
    if entry and notes:
        cohort = entered & written
        flow["with a note that counts"] = len(cohort)
    inputs = {kind: table.fingerprint for kind, table in records.items()}
    return Charts(_index(everyone), _index(cohort), table, kept_mentions, given, flow, inputs)


def _open(tables: dict[str, Any], needs_codes: bool) -> tuple[dict[str, Records], Mentions | None, frozenset[str]]:
    """Return the records by kind, the mentions, and the kinds that were given."""
    present = {kind: table for kind, table in tables.items() if table is not None}
    mentions = as_mentions(present.pop("mentions")) if "mentions" in present else None
    records = {kind: as_records(table, kind) for kind, table in present.items()}
    given = frozenset(records) | ({"notes"} if mentions else set())
    if not given & {"notes", "codes"}:
        raise InputError("Give notes or mentions, codes, or both.")
    if needs_codes and "codes" not in given:
        raise InputError("Patients enter this cohort by a diagnosis code. Give codes as well.")
    if mentions and (absent := mentions.lacks(ATTRIBUTES)):
        message = f"The mentions have no column {listing(absent)}, so nothing counts by its site, course or onset."
        warnings.warn(message, PhenokitWarning, stacklevel=5)
    return records, mentions, given


def _entered(table: FeatureTable, dictionary: Dictionary, entry: Sequence[str], may_be_empty: bool) -> set[str]:
    """Return the patients who have a code of the sets `entry`."""
    counts = code_counts(table, dictionary.code_set(*entry))
    if not (counts > 0).any() and not may_be_empty:
        raise InputError(f"No patient has a code of {listing(entry)}. Check the codes' systems and the entry dates.")
    return set(counts.index[counts > 0])


def _tests_of_mentions(mentions: Mentions, notes: Selection, note_tests: list[Test]) -> list[Test]:
    """Pass over the notes, to learn who has one, and return the tests that keep the mentions in them."""
    if mentions.lacks(["date", "note_type"]) and not mentions.lacks(["note_id"]):
        return [of_notes(notes.batches())]  # another tool's mentions say too little of their notes to be tested alone
    for _ in notes.batches():
        pass
    return note_tests


def _kept_mentions(mentions: Mentions | None, tests: Sequence[Test], spelling: bool) -> Iterator[pa.RecordBatch]:
    for batch in mentions.batches(["patient_id", "concept"], USED.names) if mentions else ():
        rows = passing(batch, tests)
        yield rows if spelling else rows.filter(pc.equal(rows["edits"].fill_null(0), 0))


def _patients_in(batches: Iterator[pa.RecordBatch]) -> set[str]:
    return {patient for rows in batches for patient in rows["patient_id"].unique().to_pylist()}


def _refuse_unlinked(codes: Selection | None, people: Selection | None, written: set[str], has_notes: bool) -> None:
    """Refuse tables that have no patient in common. `written` are the patients with a note that counts."""
    coded = codes.patients if codes else set()
    if coded and (written or has_notes) and not written & coded:
        raise InputError(
            "No patient has both a code and a note that counts. Check that the notes and codes use the same patient "
            "ids, and that the note types, entry codes and dates keep some notes."
        )
    if people and (coded or written) and not people.patients & (coded | written):
        raise InputError("No patient with a code or a note is in the patients table. Check that it uses the same ids.")
