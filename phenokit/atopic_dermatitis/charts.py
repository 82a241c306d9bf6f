"""Gathering a cohort's codes, demographics and mentions from a site's raw tables."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from phenokit.atopic_dermatitis.coded import code_counts
from phenokit.atopic_dermatitis.mentions import mention_batches
from phenokit.atopic_dermatitis.selection import Selection, Test, of_patients, passing
from phenokit.core.errors import InputError, listing
from phenokit.dictionary import Dictionary
from phenokit.features.build import build_features
from phenokit.features.table import FeatureTable
from phenokit.io import as_records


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
    mentions = tables.get("mentions")
    records = {kind: as_records(t, kind) for kind, t in tables.items() if kind != "mentions" and t is not None}
    given = frozenset(records) | ({"notes"} if mentions is not None else set())
    if not given & {"notes", "codes"}:
        raise InputError("Give notes or mentions, codes, or both.")
    if entry and "codes" not in given:
        raise InputError("Patients enter this cohort by a diagnosis code. Give codes as well.")
    chosen = [] if only is None else [of_patients(only)]

    def select(kind: str, *tests: Test) -> Selection | None:
        return Selection(records[kind], [*chosen, *tests]) if kind in records else None

    codes, people = select("codes", *row_tests), select("patients")
    table = _count(codes, people)
    everyone, flow, note_tests = set(table.patients.index), {}, [*row_tests, note_test]
    if entry:
        in_window = _count(select("codes", *row_tests, entry_test), None) if entry_test else table
        counts = code_counts(in_window, dictionary.code_set(*entry))
        entered = set(counts.index[counts > 0])
        if not entered and only is None:
            raise InputError(
                f"No patient has a code of {listing(entry)}. Check the codes' systems and the entry dates."
            )
        flow = {"with codes or demographics": len(everyone), "with an entry code": len(entered)}
        note_tests.append(of_patients(entered))

    notes = select("notes", *note_tests)
    if notes is not None and mentions is None:
        mentions = annotate(notes)
    elif notes is not None:
        for _ in notes.batches():  # only to learn who has a note
            pass

    def kept_mentions() -> Iterator[pa.RecordBatch]:
        for batch in mention_batches(mentions) if mentions is not None else ():
            rows = passing(batch, [*chosen, *note_tests])
            yield rows if spelling else rows.filter(pc.equal(rows["edits"].fill_null(0), 0))

    if notes is not None:
        written = notes.patients
    else:
        written = {patient for rows in kept_mentions() for patient in rows["patient_id"].unique().to_pylist()}
    coded = codes.patients if codes is not None else set()
    if coded and (written or notes is not None) and not written & coded:
        raise InputError(
            "No patient has both a code and a note that counts. Check that the notes and codes use the same patient "
            "ids, and that the note types, entry codes and dates keep some notes."
        )
    if people is not None and (coded or written) and not people.patients & (coded | written):
        raise InputError("No patient with a code or a note is in the patients table. Check that it uses the same ids.")
    everyone |= written
    cohort = _index(everyone if not entry else entered if notes is None else entered & written)
    if entry and notes is not None:
        flow["with a note that counts"] = len(cohort)
    inputs = {kind: table.fingerprint for kind, table in records.items()}
    return Charts(_index(everyone), cohort, table, kept_mentions, given, flow, inputs)
