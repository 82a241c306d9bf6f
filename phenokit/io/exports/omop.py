"""The OMOP Common Data Model, as its tables stand or as All of Us's data set builder joins them."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from phenokit.io.clean.cells import ids
from phenokit.io.clean.diagnoses import proven_diagnoses, real_versions
from phenokit.io.clean.systems import icd_versions
from phenokit.io.exports.steps import Batches, Context, Transform, cells, keep, put, translate
from phenokit.io.tables.arrays import NO_TEXT, each_distinct

#: What a query, such as All of Us's, may have joined to a table of events; and the ways to give a unit.
JOINED_COLUMNS: dict[str, str | list[str]] = {
    "source_code": "source_concept_code",
    "standard_code": "standard_concept_code",
    "standard_system": "standard_vocabulary",
    "unit_concept": "unit_concept_id",
    "unit": ["unit_source_value", "unit_concept_name"],
}
# Concept ids are the same at every site, and each vocabulary was loaded in blocks. These tell the version of an ICD
# code when an export comes without the standard concepts.
_ICD_BLOCKS = {
    "ICD9CM": [(44_819_000, 44_838_000)],
    "ICD10CM": [(920_000, 921_000), (35_205_000, 35_226_000), (37_200_000, 37_202_000), (45_532_000, 45_610_000)],
}
_DIAGNOSES = pa.array(["ICD9CM", "ICD10CM", "ICD10", "ICD10GM", "ICD10CN"])
_FIRST_LOCAL_CONCEPT = 2_000_000_000
_RACES = {"8515": "Asian", "8516": "Black or African American", "8527": "White"}
# For an export without the concept table.
_UNITS = {
    **{"8554": "%", "9529": "kg", "8739": "[lb_us]", "8582": "cm", "9330": "[in_us]", "9531": "kg/m2"},
    **{"8840": "mg/dL", "8713": "g/dL", "8636": "g/L", "8751": "mg/L", "8842": "ng/mL", "8845": "pg/mL"},
    **{"8753": "mmol/L", "8749": "umol/L", "9557": "meq/L", "8645": "[U]/L", "8848": "10*3/uL", "9444": "10*9/L"},
    **{"8876": "mm[Hg]", "586323": "Cel", "9289": "[degF]"},
}
# Outside the table of conditions, the likes of B12, 100 and 36.5 are names of tests and answers to surveys.
_UNMISTAKABLE = r"^[A-Z]\d\d\.?[0-9A-Z]+$"

#: A system and a code for each row. The code is null where this way of reading gives none.
Reading = tuple[pa.Array | str, pa.Array]


def _concept_ids(batch: pa.RecordBatch, name: str) -> pa.Array:
    column = ids(cells(batch, name), "A column of concept ids")
    return pc.if_else(pc.equal(column, "0"), NO_TEXT, column)  # 0 is OMOP's "no matching concept"


def _block(concept: str) -> str | None:
    number = int(concept) if concept.isdecimal() else 0
    return next((name for name, blocks in _ICD_BLOCKS.items() for low, high in blocks if low <= number < high), None)


def _only(wanted: pa.Array, column: pa.Array) -> pa.Array:
    return pc.if_else(wanted.fill_null(False), column, NO_TEXT)


class _EventRows:
    """The ways in which some rows of events can be read."""

    def __init__(self, batch: pa.RecordBatch, context: Context) -> None:
        self._batch, self._context = batch, context
        self._values, self._source_ids = cells(batch, "code"), _concept_ids(batch, "source_concept")

    def _described(self, concepts: pa.Array, system: pa.Array, code: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Return what a query has joined to the rows, or else what the concept table says."""
        code = _only(pc.not_equal(system, "None"), code)  # "None" is the vocabulary of concept 0
        if self._context.concepts is None:
            return system, code
        known_system, known_code = self._context.concepts(concepts)
        return pc.if_else(code.is_valid(), system, known_system), pc.coalesce(code, known_code)

    @cached_property
    def _source(self) -> tuple[pa.Array, pa.Array]:
        code = pc.coalesce(cells(self._batch, "source_code"), self._values)
        return self._described(self._source_ids, cells(self._batch, "system"), code)

    @cached_property
    def _is_public(self) -> pa.Array:
        """Which rows have a source concept of a vocabulary that is not the site's own."""
        is_own = each_distinct(
            self._source_ids, lambda id_: id_.isdecimal() and int(id_) >= _FIRST_LOCAL_CONCEPT, pa.bool_()
        )
        is_own = pc.and_not(is_own.fill_null(False), pc.is_in(self._source[0], _DIAGNOSES))
        return pc.and_not(self._source[1].is_valid(), is_own)

    def source(self) -> Reading:
        return self._source

    def public_source(self) -> Reading:
        return self._source[0], _only(self._is_public, self._source[1])

    def icd_source(self) -> Reading:
        """Read the rows whose source concept is a diagnosis, which OMOP files wherever its standard concept belongs."""
        return self._icd_source

    @cached_property
    def _icd_source(self) -> tuple[pa.Array, pa.Array]:
        system, code = self._source
        by_id = each_distinct(self._source_ids, _block, pa.string())
        has_form = each_distinct(_only(by_id.is_valid(), self._values), lambda v: bool(icd_versions(v)), pa.bool_())
        system = pc.if_else(code.is_valid(), system, _only(has_form, by_id))
        return system, _only(pc.is_in(system, _DIAGNOSES), pc.coalesce(code, self._values))

    def named_icd_value(self) -> Reading:
        """Read source values that name their own system, such as ``ICD10CM:I10``."""
        parts = pc.extract_regex(self._values, r"^(?P<system>(?i:ICD-?(?:9|10)(?:-?CM)?)):(?P<code>.+)")
        return pc.struct_field(parts, "system"), _only(parts.is_valid(), self._values)

    def icd_value(self) -> Reading:
        """Read source values that are real diagnoses at their date. Local numbers are so by chance, but few of them."""
        values = _only(pc.and_not(self._icd_source[1].is_null(), self._is_public), self._values)
        if values.null_count == len(values):
            return "", values
        systems = proven_diagnoses(values, self._context.dates(self._batch["date"]).days)
        numbers = [value for value in values.unique().drop_null().to_pylist() if value.isdecimal()]
        if 2 * sum(bool(real_versions(number)) for number in numbers) <= len(numbers):
            systems = _only(pc.invert(pc.ascii_is_decimal(values)), systems)
        return systems, _only(systems.is_valid(), values)

    def unmistakable_icd_value(self) -> Reading:
        is_plain = pc.match_substring_regex(self._values, _UNMISTAKABLE)
        if not is_plain.true_count:
            return "", pa.nulls(len(self._values), pa.string())
        systems, values = self.icd_value()
        return systems, _only(is_plain, values)

    def dotted_icd_value(self) -> Reading:
        systems, values = self.unmistakable_icd_value()
        return systems, _only(pc.match_substring(values, "."), values)

    def standard(self) -> Reading:
        joined = (cells(self._batch, name) for name in ("standard_system", "standard_code"))
        return self._described(_concept_ids(self._batch, "concept"), *joined)

    def standard_id(self) -> Reading:
        return "OMOP", _concept_ids(self._batch, "concept")

    def value(self) -> Reading:
        return self._context.options.system or "LOCAL", self._values

    def unit(self) -> pa.Array:
        """Return each value's unit. A concept that cannot be looked up is still told apart from the others."""
        concepts, blank = _concept_ids(self._batch, "unit_concept"), pa.nulls(len(self._values), pa.string())
        written = _only(pc.not_equal(written := cells(self._batch, "unit"), "No matching concept"), written)
        unnamed = pc.binary_join_element_wise("OMOP", concepts, ":")
        return pc.coalesce(self._described(concepts, blank, blank)[1], translate(concepts, _UNITS), written, unnamed)


def _codes(
    batches: Iterable[pa.RecordBatch], context: Context, ways: tuple[Callable[[_EventRows], Reading], ...]
) -> Batches:
    """Read each row in the first of the `ways` that gives it a code."""
    for batch in filter(len, batches):
        events = _EventRows(batch, context)
        system = code = pa.nulls(len(batch), pa.string())
        for way in ways:
            if code.null_count:
                its_system, its_code = way(events)
                system, code = pc.if_else(code.is_null(), its_system, system), pc.coalesce(code, its_code)
        yield put(batch, system=system, code=code, **({"unit": events.unit()} if "value" in batch.schema.names else {}))


_OTHERWISE = (_EventRows.standard, _EventRows.source, _EventRows.standard_id, _EventRows.value)
# Code sets name diagnoses and procedures as they were billed, but drugs and tests in the standard RxNorm and LOINC.
conditions: Transform = partial(
    _codes,
    ways=(
        _EventRows.icd_source,
        _EventRows.public_source,
        _EventRows.named_icd_value,
        _EventRows.icd_value,
        *_OTHERWISE,
    ),
)
procedures: Transform = partial(_codes, ways=(_EventRows.icd_source, _EventRows.public_source, *_OTHERWISE))
standard: Transform = partial(_codes, ways=(_EventRows.icd_source, _EventRows.dotted_icd_value, *_OTHERWISE))


def observations(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Keep the ICD codes that OMOP files as observations, such as a history of cancer. The rest are mostly surveys."""
    for batch in _codes(batches, context, (_EventRows.icd_source, _EventRows.unmistakable_icd_value)):
        yield keep(batch, batch["code"].is_valid(), "observation that is no ICD code", context.account)


def people(batches: Iterable[pa.RecordBatch], context: Context) -> Batches:
    """Take the race from its concept, and the birth date from as many of its parts as are known."""
    for batch in batches:
        year, month, day = (_concept_ids(batch, name) for name in ("year", "month", "day"))
        month = pc.utf8_lpad(month, 2, "0")
        parts = (pc.binary_join_element_wise(*known, "-") for known in ((year, month, day), (year, month)))
        yield put(
            batch,
            birth_date=pc.coalesce(cells(batch, "birth_date"), *parts, year),
            race=pc.coalesce(translate(_concept_ids(batch, "race_concept"), _RACES), cells(batch, "race")),
        )
