"""From columns under phenokit's names to the clean tables of `phenokit.core.schema`."""

import re
import warnings
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.core import schema
from phenokit.core.errors import InputError, PhenokitWarning
from phenokit.io.accounting import MALFORMED, UNDECODABLE, UNFITTING_NAME, Accounting, place_name
from phenokit.io.clean.cells import Numbers, ids, labels
from phenokit.io.clean.coding import NO_CODE, NOT_ICD, Coder
from phenokit.io.clean.dates import Dates
from phenokit.io.clean.duplicates import hash_rows
from phenokit.io.clean.markup import plain_texts
from phenokit.io.clean.options import Options
from phenokit.io.missing import MISSING_DEMOGRAPHIC, MISSING_TEXT
from phenokit.io.tables.arrays import each_distinct, texts
from phenokit.io.tables.raw import ROW

SCHEMAS: dict[str, pa.Schema] = {"notes": schema.NOTES, "codes": schema.CODES, "patients": schema.PATIENTS}
# Batches with some of a schema's columns, of any type, and ROW.
Rows = Callable[[Accounting], Iterator[pa.RecordBatch]]

_NO_PATIENT, _NO_DATE, _BAD_DATE, _NO_TEXT = "no patient id", "no date", "unreadable date", "no text"
# When most rows have one of these faults, it is the file or a setting that is wrong.
_REMEDIES = {
    MALFORMED: "Put quotes around text that holds the separator or a line break, and double any quote inside it.",
    _BAD_DATE: "Write dates like 2020-03-25, or name the right column with columns (--column date=NAME).",
    UNDECODABLE: "Set encoding (--encoding), for example to 'cp1252' or 'utf-16' for files from Windows.",
    UNFITTING_NAME: "Write file_names (--file-names) like the paths inside the folder.",
    NOT_ICD: "Add a 'system' column, or set system (--system), for example to 'LOINC'.",
}
_BLANK_TEXT = rf"^[\s\x00]*{MISSING_TEXT.pattern}[\s\x00]*$"
_EMPTY_COLUMNS = {_NO_PATIENT: "patient_id", _NO_DATE: "date", NO_CODE: "code"}
_SEXES = {
    **dict.fromkeys(["f", "female", "woman", "w", "8532"], "female"),
    **dict.fromkeys(["m", "male", "man", "8507"], "male"),
}
_OTHER_SEXES = {"o", "other", "x", "8551", "8521", "8570"}  # the numbers are OMOP's unknown, other and ambiguous


def _sex_word(cell: str) -> str:
    """Return the word in the likes of "F.", "1 - Female", "Female [1]" and i2b2's "DEM|SEX:f"."""
    cell = cell.lower().rpartition("sex:")[2].rstrip(".")
    word = re.fullmatch(r"[\W\d]*([a-z]+)[\W\d]*", cell)
    return word[1] if word else cell


def _is_strange_sex(word: str) -> bool:
    return not (word in _SEXES or word in _OTHER_SEXES or word in MISSING_DEMOGRAPHIC)


class Cleaner:
    """One pass over the rows of one file."""

    def __init__(self, kind: str, name: str, rows: Rows, options: Options, account: Accounting) -> None:
        self._kind, self._name, self._rows, self._options, self._account = kind, name, rows, options, account
        self._date = "birth_date" if kind == "patients" else "date"
        self._dates = Dates(self._place(self._date), options.date_format, self._date_column)
        self._coder, self._numbers = Coder(name, options, account), Numbers()
        self._patients = None if options.patient_ids is None else pa.array(options.patient_ids, pa.string())

    def _place(self, column: str) -> str:
        return f"{self._name}, column {self._options.columns.get(column, column)!r},"

    def _date_column(self) -> Iterator[pa.Array]:
        return (batch[self._date] for batch in self._rows(Accounting()) if len(batch))

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, self._rows(self._account)):
            clean = self._clean(self._coder.split(batch) if self._kind == "codes" else batch)
            if self._account.read >= 1000:
                self._refuse_if_mostly_faulty()
            if len(clean):
                yield clean
        self._refuse_if_mostly_faulty()
        self._refuse_if_column_is_empty()
        if sign := self._coder.sign_of_lost_zeros():
            message = f"{self._name} may have lost zeros, as when 250.00 becomes 250: {sign}. Read codes as text."
            warnings.warn(message, PhenokitWarning, stacklevel=2)

    def _clean(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        given = dict(zip(batch.schema.names, batch.columns, strict=True))
        clean = {"patient_id": ids(given["patient_id"], self._place("patient_id"))}
        faults = {_NO_PATIENT: clean["patient_id"].is_null()}
        if self._date in given:
            clean[self._date], faults[_BAD_DATE] = self._dates(given[self._date])
        getattr(self, f"_{self._kind}_columns")(given, clean, faults)
        target = SCHEMAS[self._kind]
        columns = [clean[f.name] if f.name in clean else pa.nulls(len(batch), f.type) for f in target]
        result = pa.RecordBatch.from_arrays(columns, schema=target)
        result = self._filter(self._without_faults(result, batch, faults))
        if self._kind == "notes" and "date" in given:
            self._account.notice("notes without a date", result["date"].null_count)
        return result

    def _notes_columns(self, given: dict, clean: dict, faults: dict) -> None:
        clean["text"], faults["unreadable RTF or HTML"] = plain_texts(texts(given["text"], pa.large_string()))
        faults[_NO_TEXT] = pc.match_substring_regex(clean["text"], _BLANK_TEXT).fill_null(True)
        clean |= {name: labels(given[name]) for name in ("note_type", "specialty") if name in given}
        named = ids(given["note_id"], self._place("note_id")) if "note_id" in given else None
        if named is None or named.null_count:
            # An id made from the content is the same in every export, so that a repeat is still recognised.
            keys = hash_rows(*(clean[name] for name in ("patient_id", "date", "text") if name in clean))
            made = pa.array([f"note-{key:016x}" for key in keys.view("<u8").tolist()], pa.string())
            named = made if named is None else pc.coalesce(named, made)
        clean["note_id"] = named

    def _codes_columns(self, given: dict, clean: dict, faults: dict) -> None:
        clean["system"], clean["code"], found = self._coder(given.get("system"), given["code"], clean["date"])
        faults |= found | {_NO_DATE: clean["date"].is_null()}
        if "value" in given:
            clean["value"] = self._numbers(given["value"])

    def _patients_columns(self, given: dict, clean: dict, faults: dict) -> None:
        if _BAD_DATE in faults:  # the patient exists all the same
            self._account.notice("unreadable birth dates, taken as unknown", faults.pop(_BAD_DATE).true_count)
        if "race" in given:
            clean["race"] = labels(given["race"])
        if "sex" in given:
            words = each_distinct(labels(given["sex"]), _sex_word, pa.string())
            clean["sex"] = each_distinct(words, _SEXES.get, pa.string())
            strange = each_distinct(words, _is_strange_sex, pa.bool_())
            self._account.notice("sexes other than F, M, female and male, taken as unknown", strange.true_count)

    def _without_faults(self, clean: pa.RecordBatch, raw: pa.RecordBatch, faults: dict) -> pa.RecordBatch:
        faults = {reason: rows for reason, rows in faults.items() if rows.true_count}
        if not faults:
            return clean
        gone = pa.repeat(False, len(raw))
        if _NO_PATIENT in faults:  # a row with nothing in it is no row
            gone = reduce(
                pc.and_, (labels(raw[name]).is_null() for name in raw.schema.names if name not in (ROW, "system"))
            )
            self._account.read -= gone.true_count
        for reason, rows in faults.items():
            if count := (rows := pc.and_not(rows, gone)).true_count:
                self._account.reject(reason, self._places(raw, rows), count)
                gone = pc.or_(gone, rows)
        return clean.filter(pc.invert(gone))

    @staticmethod
    def _places(raw: pa.RecordBatch, rows: pa.Array) -> Iterator[str]:
        numbers = raw[ROW].filter(rows).to_pylist()
        named = labels(raw["note_id"].filter(rows)).to_pylist() if "note_id" in raw.schema.names else numbers
        for number, name in zip(numbers, named, strict=True):
            # In a broken row the id's cell may hold words of the note.
            is_id = isinstance(name, str) and re.fullmatch(r"(?=.*[\d_/-]|.{1,3}$|.*\.\w)\S{1,100}", name)
            yield name if is_id else f"row {number}"

    def _filter(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        options, tests = self._options, {}
        if self._patients is not None:
            tests["not in the patient list"] = lambda rows: pc.is_in(rows["patient_id"], self._patients)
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

    def _refusal(self, reason: str, remedy: str) -> InputError:
        account = self._account
        first = next((f", first at {place_name(place)}" for place, why in account.skipped if why == reason), "")
        return InputError(
            f"{self._name}: {reason} in {account.faults[reason]:,} of {account.read:,} rows{first}. {remedy}"
        )

    def _refuse_if_mostly_faulty(self) -> None:
        faults = self._account.faults
        count = sum(faults[reason] for reason in _REMEDIES)
        if 2 * count > self._account.read and (count > 1 or self._kind != "notes"):
            reason = max(_REMEDIES, key=faults.__getitem__)
            raise self._refusal(reason, _REMEDIES[reason])

    def _refuse_if_column_is_empty(self) -> None:
        for reason, column in _EMPTY_COLUMNS.items():
            if self._account.faults[reason] == self._account.read > 0:
                raise self._refusal(reason, f"Name the right column with columns (--column {column}=NAME).")
