"""The Python that entries of layouts.toml can name, for what column names alone cannot say."""

from phenokit.io.exports import epic, events, omop
from phenokit.io.exports.rpdr import Reports
from phenokit.io.exports.steps import Step
from phenokit.io.tables.delimited import Delimited

_OMOP_CODES = ("concept", "source_concept")

STEPS: dict[str, Step] = {
    "omop_conditions": Step(omop.conditions, code_from=_OMOP_CODES, needs_concepts=True),
    "omop_procedures": Step(omop.procedures, code_from=_OMOP_CODES, needs_concepts=True),
    "omop_observations": Step(omop.observations, code_from=_OMOP_CODES, needs_concepts=True),
    "omop_standard": Step(omop.standard, code_from=_OMOP_CODES, needs_concepts=True),
    "omop_people": Step(omop.people),
    "mimic_people": Step(events.mimic_people),
    "epic_notes": Step(epic.notes, spans_files=True),
    "epic_diagnoses": Step(epic.diagnoses, code_from=("icd9",)),
    "epic_people": Step(epic.people),
    "i2b2_codes": Step(events.i2b2_codes),
    "meds_notes": Step(events.meds_notes),
    "meds_codes": Step(events.meds_codes),
    "meds_people": Step(events.meds_people),
}
# Text tables with rules of their own. Each takes the place of the ordinary reader if the file has its separator.
DIALECTS: dict[str, tuple[str, type[Delimited]]] = {"rpdr_reports": ("|", Reports)}
