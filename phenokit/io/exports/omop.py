"""The OMOP Common Data Model."""

from collections.abc import Iterable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.clean.cells import ids
from phenokit.io.clean.systems import icd_versions
from phenokit.io.exports.steps import Batches, Context, Transform, cells, keep, put, translate
from phenokit.io.tables.arrays import NO_TEXT, each_distinct

# Concept ids are the same at every site, and each vocabulary was loaded in blocks. These tell the version of a V or
# E code when an export comes without the standard concepts.
_ICD_BLOCKS = {
    "ICD9CM": [(44_819_000, 44_838_000)],
    "ICD10CM": [(920_000, 921_000), (35_205_000, 35_226_000), (37_200_000, 37_202_000), (45_532_000, 45_610_000)],
}
_SEXES = {"8507": "male", "8532": "female"}
_RACES = {"8515": "Asian", "8516": "Black or African American", "8527": "White"}

Candidate = tuple[pa.Array | str, pa.Array]


def _concept_ids(batch: pa.RecordBatch, name: str) -> pa.Array:
    column = ids(cells(batch, name), "A column of concept ids")
    return pc.if_else(pc.equal(column, "0"), NO_TEXT, column)  # 0 is OMOP's "no matching concept"


def _described(concepts: pa.Array, context: Context) -> Candidate:
    if context.concepts is None:
        return "", pa.nulls(len(concepts), pa.string())
    vocabulary, code = context.concepts(concepts)
    return vocabulary, code


def _block(concept: str) -> str | None:
    number = int(concept) if concept.isdecimal() else 0
    return next((name for name, blocks in _ICD_BLOCKS.items() for low, high in blocks if low <= number < high), None)


def _as_icd(values: pa.Array, concepts: pa.Array) -> Candidate:
    versions = each_distinct(values, lambda value: len(icd_versions(value)), pa.int8())
    system = pc.if_else(pc.equal(versions, 2), each_distinct(concepts, _block, pa.string()), NO_TEXT)
    return system.fill_null("ICD"), pc.if_else(pc.greater(versions, 0), values, NO_TEXT)


def _codes(batches: Iterable[pa.RecordBatch], context: Context, order: tuple[str, ...]) -> Batches:
    for batch in batches:
        values, source, standard = (
            cells(batch, "code"),
            *(_concept_ids(batch, n) for n in ("source_concept", "concept")),
        )
        candidates: dict[str, Candidate] = {
            "source": _described(source, context),
            "standard": _described(standard, context),
            "id": ("OMOP", standard),
            "value": (context.options.system or "LOCAL", values),
        }
        if "icd" in order:
            candidates["icd"] = _as_icd(values, source)
        if "system" in batch.schema.names:  # a query has already joined the vocabulary
            given = cells(batch, "system")
            candidates["source"] = given, pc.if_else(given.is_valid(), values, NO_TEXT)
        system = code = pa.nulls(len(batch), pa.string())
        for their_system, their_code in map(candidates.__getitem__, order):
            system, code = pc.if_else(code.is_null(), their_system, system), pc.coalesce(code, their_code)
        yield put(batch, system=system, code=code)


# Code sets name diagnoses and procedures as they were billed, but drugs and tests in the standard RxNorm and LOINC.
conditions: Transform = partial(_codes, order=("source", "icd", "standard", "id", "value"))
procedures: Transform = partial(_codes, order=("source", "standard", "id", "value"))
standard: Transform = partial(_codes, order=("standard", "source", "id", "value"))


def observations(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Keep the ICD codes that OMOP files as observations, such as a history of cancer. The rest are mostly surveys."""
    for batch in batches:
        values, source = cells(batch, "code"), _concept_ids(batch, "source_concept")
        vocabulary, code = _described(source, context)
        known = pc.if_else(code.is_valid(), vocabulary, NO_TEXT)
        system = pc.coalesce(cells(batch, "system"), known, each_distinct(source, _block, pa.string()))
        wanted = pc.is_in(system, pa.array(["ICD9CM", "ICD10CM", "ICD10"]))
        batch = put(batch, system=system, code=pc.coalesce(code, values))
        yield keep(batch, wanted, "observation that is no ICD code", context.account)


def people(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Take sex and race from their concepts, and the birth date from as many of its parts as are known."""
    for batch in batches:
        year, month, day = (_concept_ids(batch, name) for name in ("year", "month", "day"))
        month = pc.utf8_lpad(month, 2, "0")
        parts = (pc.binary_join_element_wise(*known, "-") for known in ((year, month, day), (year, month)))
        yield put(
            batch,
            birth_date=pc.coalesce(cells(batch, "birth_date"), *parts, year),
            sex=pc.coalesce(translate(_concept_ids(batch, "sex_concept"), _SEXES), cells(batch, "sex")),
            race=pc.coalesce(translate(_concept_ids(batch, "race_concept"), _RACES), cells(batch, "race")),
        )
