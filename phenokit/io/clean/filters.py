"""Keeping the rows that the user asks for."""

from fnmatch import fnmatchcase

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core.errors import InputError
from phenokit.io.accounting import Accounting
from phenokit.io.clean.cells import loose_ids
from phenokit.io.clean.options import Options
from phenokit.io.tables.arrays import each_distinct


class Filters:
    """Applies the settings that choose patients, days and types of note to one file."""

    def __init__(self, kind: str, name: str, options: Options, account: Accounting) -> None:
        self._kind, self._name, self._options, self._account = kind, name, options, account
        self._patients = pa.array(options.patient_ids or (), pa.string())
        self._loose_patients = loose_ids(self._patients)
        self._found: set[str] = set()
        self._nearly_found: set[str] = set()

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        options, tests = self._options, {}
        if options.patient_ids is not None:
            tests["not in the patient list"] = self._is_listed
        if self._kind != "patients" and options.since:
            tests["before the date range"] = lambda rows: pc.greater_equal(rows["date"], options.since)
        if self._kind != "patients" and options.until:
            tests["after the date range"] = lambda rows: pc.less_equal(rows["date"], options.until)
        if self._kind == "notes" and options.note_types:
            tests["other note type"] = lambda rows: each_distinct(rows["note_type"], self._is_wanted, pa.bool_())
        for reason, test in tests.items():
            keep = test(batch)
            self._account.drop(reason, keep.false_count)
            self._account.drop("no date or type to filter by", keep.null_count)
            batch = batch.filter(keep)
        return batch

    def _is_wanted(self, note_type: str) -> bool:
        patterns = (pattern.replace("[", "[[]") for pattern in self._options.note_types or ())
        return any(fnmatchcase(note_type.casefold(), pattern) for pattern in patterns)

    def _is_listed(self, rows: pa.RecordBatch) -> pa.Array:
        people = rows["patient_id"].dictionary_encode()
        listed = pc.is_in(people.dictionary, self._patients)
        self._found.update(people.dictionary.filter(listed).to_pylist())
        others = loose_ids(people.dictionary.filter(pc.invert(listed)))
        self._nearly_found.update(others.filter(pc.is_in(others, self._loose_patients)).to_pylist())
        return listed.take(people.indices)

    def finish(self) -> None:
        """After the last row, refuse a list that has 7 where the file has only 007, or the reverse."""
        pairs = zip(self._patients.to_pylist(), self._loose_patients.to_pylist(), strict=True)
        if lost := sum(loose in self._nearly_found and listed not in self._found for listed, loose in pairs):
            raise InputError(
                f"{lost:,} of patient_ids are in {self._name} only with other leading zeros or in another case, as 7 "
                "and 007, and would be left out. Write the ids alike in both, and keep them as text in a spreadsheet."
            )
