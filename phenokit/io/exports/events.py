"""The steps of MEDS, i2b2 and MIMIC-IV."""

import re
from collections.abc import Iterable
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.clean.cells import Numbers
from phenokit.io.clean.systems import KNOWN_SYSTEMS, canonical_system
from phenokit.io.exports.steps import Batches, Context, cells, keep, put
from phenokit.io.tables.arrays import NO_TEXT, each_distinct, texts
from phenokit.io.tables.raw import ROW

_DEMOGRAPHIC = re.compile(r"(?:MEDS_(BIRTH)|(GENDER|SEX|RACE)/+(.+))$", re.IGNORECASE)
_LONGEST_RESULT = 200


@lru_cache(maxsize=1 << 17)
def _meds_code(text: str) -> str:
    """Return ``SYSTEM:code`` for the likes of DIAGNOSIS//ICD//10//L209, LOINC/2345-7 and LAB//50912//mg/dL."""
    parts = text.split("//") if "//" in text else re.split("[/:]", text, maxsplit=1)
    for at in range(len(parts) - 1):
        versioned = parts[at].upper() == "ICD" and at + 2 < len(parts)
        system = canonical_system(parts[at] + parts[at + 1] if versioned else parts[at])
        if system in KNOWN_SYSTEMS and not parts[at].isdigit() and (system != "ICD" or at + 2 == len(parts)):
            if parts[0].upper().startswith("PROC"):
                system = {"ICD9CM": "ICD9PROC", "ICD10CM": "ICD10PCS"}.get(system, system)
            return f"{system}:{parts[at + 1 + versioned]}"
    return f"MEDS:{text}"


def meds_codes(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Split each code into system and code, and leave out the events that describe the patient."""
    for batch in batches:
        codes = cells(batch, "code")
        events = each_distinct(codes, lambda code: not _DEMOGRAPHIC.match(code), pa.bool_()).fill_null(True)
        batch = put(batch, code=each_distinct(codes, _meds_code, pa.string()))
        yield keep(batch, events, "birth, sex or race", context.account)


def meds_notes(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Keep the text of events that are called notes, or that is too long for a test's result."""
    for batch in batches:
        length = pc.binary_length(texts(batch["text"], pa.large_string())).fill_null(0)
        called = each_distinct(cells(batch, "note_type"), lambda code: "NOTE" in code.upper(), pa.bool_())
        is_note = pc.greater(length, pc.if_else(called.fill_null(False), 0, _LONGEST_RESULT))
        yield keep(batch, is_note, "not a note", context.account)


def meds_people(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Gather birth, sex and race from their events. MEDS keeps each subject in one shard."""
    people: dict[str, dict[str, object]] = {}
    for batch in batches:
        wanted = each_distinct(cells(batch, "code"), lambda code: bool(_DEMOGRAPHIC.match(code)), pa.bool_())
        batch = keep(batch, wanted, "not birth, sex or race", context.account)
        columns = (*(cells(batch, name) for name in ("patient_id", "birth_date", "code")), batch[ROW])
        for patient, time, code, row in zip(*(column.to_pylist() for column in columns), strict=True):
            context.account.drop("joined to its patient", patient in people)
            person = people.setdefault(patient, {"patient_id": patient, ROW: row})
            birth, name, value = _DEMOGRAPHIC.match(code).groups()  # type: ignore[union-attr]
            person.setdefault("birth_date" if birth else "race" if name.upper() == "RACE" else "sex", value or time)
    names = [(name, pa.string()) for name in ("patient_id", "birth_date", "sex", "race")]
    yield pa.RecordBatch.from_pylist(list(people.values()), pa.schema([*names, (ROW, pa.int64())]))


def i2b2_codes(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Give a code without a prefix a system, and keep only values that are results: no dose, and no bound."""
    for batch in batches:
        # Age, sex and race are stored as facts too, on days that were no visits.
        is_event = pc.invert(pc.starts_with(cells(batch, "code"), "DEM|")).fill_null(True)
        batch = keep(batch, is_event, "demographic fact", context.account)
        codes = cells(batch, "code")
        plain = pc.invert(pc.match_substring(codes, ":"))
        batch = put(batch, system=pc.if_else(plain, context.options.system or "LOCAL", NO_TEXT))
        if "value" in batch.schema.names:
            unmodified = pc.equal(cells(batch, "modifier"), "@").fill_null(True)
            bound = pc.is_in(cells(batch, "operator"), pa.array(["L", "LE", "G", "GE", "NE"]))
            batch = put(batch, value=pc.if_else(pc.and_not(unmodified, bound), batch["value"], None))
        yield batch


def mimic_people(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Work out the year of birth, which MIMIC-IV gives as an age in some year."""
    for batch in batches:
        yield put(batch, birth_date=pc.subtract(Numbers()(batch["year"]), Numbers()(batch["age"])))
