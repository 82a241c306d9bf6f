"""The Python that entries of layouts.toml can name, for what column names alone cannot say."""

from collections.abc import Callable

from phenokit.io.clean.code_columns import CodeColumn
from phenokit.io.clean.column_names import find_code_columns
from phenokit.io.exports import epic, events, omop, uk_biobank
from phenokit.io.exports.rpdr import Reports
from phenokit.io.exports.steps import Step, Transform
from phenokit.io.tables.delimited import Delimited
from phenokit.io.tables.raw import RawTable


def _omop(transform: Transform) -> Step:
    code_from = ("concept", "source_concept", "source_code", "standard_code")
    return Step(transform, omop.JOINED_COLUMNS, code_from, needs_concepts=True, adds=("system", "unit"))


STEPS: dict[str, Step] = {
    "omop_conditions": _omop(omop.conditions),
    "omop_procedures": _omop(omop.procedures),
    "omop_observations": _omop(omop.observations),
    "omop_standard": _omop(omop.standard),
    "omop_people": Step(omop.people, adds=("birth_date",)),
    "mimic_people": Step(events.mimic_people, adds=("birth_date",)),
    "mimic3_people": Step(events.mimic3_people),
    "mimic_tests": Step(events.mimic_tests),
    "mimic_omr": Step(events.mimic_omr, adds=("unit",)),
    "epic_diagnoses": Step(epic.diagnoses, code_from=("icd9",), adds=("system",)),
    "i2b2_codes": Step(events.i2b2_codes, adds=("system",)),
    "meds_notes": Step(events.meds_notes),
    "meds_codes": Step(events.meds_codes, {"text_value": "text_value"}, adds=("system", "unit")),
    "meds_people": Step(events.meds_people, adds=("sex",)),
    "procedures": Step(events.procedures, adds=("system",)),
    "uk_biobank_people": Step(uk_biobank.people, adds=("birth_date",)),
}
# Ways of finding a table's columns of codes, where they are too many to list.
CODE_FINDERS: dict[str, Callable[[RawTable], list[CodeColumn]]] = {
    "by_name": find_code_columns,
    "uk_biobank_fields": uk_biobank.code_columns,
}
# Text tables with rules of their own. Each takes the place of the ordinary reader if the file has its separator.
DIALECTS: dict[str, tuple[str, type[Delimited]]] = {"rpdr_reports": ("|", Reports)}
