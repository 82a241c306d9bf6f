"""FHIR resources, as bulk export writes them or in Bundles."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from phenokit.io.accounting import Accounting
from phenokit.io.clean.options import Options
from phenokit.io.clean.systems import canonical_system
from phenokit.io.exports import fhir_notes
from phenokit.io.exports.fhir_links import Links, Resource, each, first, resources_in, target, types_in
from phenokit.io.exports.fhir_notes import UnusableError
from phenokit.io.tables.arrays import from_objects
from phenokit.io.tables.containers import JsonLines
from phenokit.io.tables.raw import ROW

_EFFECTIVE = ("effectiveDateTime", "effectivePeriod.start", "effectiveInstant")
_OCCURRENCE = ("occurrenceDateTime", "occurrencePeriod.start")
# The elements that can hold a resource's date, best first. Then comes the day of its visit.
_DATES = {
    "Condition": ("recordedDate", "onsetDateTime", "onsetPeriod.start", "assertedDate"),
    "MedicationRequest": ("authoredOn", "dispenseRequest.validityPeriod.start"),
    "MedicationStatement": (*_EFFECTIVE, "dateAsserted"),
    # R5 spells these with one r.
    "MedicationAdministration": (*_EFFECTIVE, *_OCCURRENCE, "occurenceDateTime", "occurencePeriod.start"),
    "Procedure": ("performedDateTime", "performedPeriod.start", *_OCCURRENCE),
    "Observation": (*_EFFECTIVE, "issued"),
    "Encounter": ("period.start", "actualPeriod.start"),
    "DiagnosticReport": _EFFECTIVE,
    "DocumentReference": ("context.period.start", "period.start", "context.period.end", "content.attachment.creation"),
}
# When the resource was made, which after a change of systems is years after the care.
_FILING_DATES = ("date", "issued")
# Of these, only the ICD codes are taken. Their others repeat a Condition, or name a kind of visit.
_DIAGNOSES_IN = {"Encounter": "reasonCode", "DiagnosticReport": "conclusionCode"}
RESOURCES = {
    "notes": ("DocumentReference", "DiagnosticReport"),
    "codes": tuple(kind for kind in _DATES if kind != "DocumentReference"),
    "patients": ("Patient",),
}
_LINKED = ("Binary", "Medication")
_COLUMNS = {
    "notes": ("patient_id", "note_id", "date", "note_type", "specialty", "text"),
    "codes": ("patient_id", "date", "system", "code", "description", "value", "unit", "comparator"),
    "patients": ("patient_id", "birth_date", "sex", "race", "death_date"),
}
# A differential is one of several diagnoses that exclude each other. A provisional one is the working diagnosis.
_VOID = {"entered-in-error", "refuted", "differential", "cancelled", "not-done", "not-taken"}
_NOT_DONE = {"doNotPerform": True, "notGiven": True, "notDone": True, "taken": "n"}
_PATIENT = re.compile(r"(?:(?:.*/)?Patient/)?([^/?:#]+)(?:/_history/.*)?")
_ICD9_PROCEDURE = re.compile(r"\d\d\.?\d{0,2}")


#: A system, a code and its description.
_Coding = tuple[str, Any, Any]


def _codings(concept: Any) -> list[_Coding]:
    codings = [
        (canonical_system(first(one, "system") or "LOCAL"), code, first(one, "display") or first(concept, "text"))
        for one in each(concept, "coding")
        if (code := first(one, "code")) is not None
    ]
    # One diagnosis in both versions would count twice in a code set that has both.
    twin = "ICD9CM" if any(system == "ICD10CM" for system, _, _ in codings) else None
    return [coding for coding in codings if coding[0] != twin]


def _diagnoses(resource: Resource) -> list[_Coding]:
    concepts = each(resource, _DIAGNOSES_IN[resource["resourceType"]])
    return [coding for concept in concepts for coding in _codings(concept) if coding[0] in ("ICD9CM", "ICD10CM")]


def _reason_to_pass_over(resource: Resource, kind: str) -> str | None:
    """Say why a resource is not one that rows of this kind are made from."""
    its_type = resource.get("resourceType")
    if its_type not in RESOURCES[kind]:
        is_read = its_type in (*_DATES, *_LINKED, "Patient") or not re.fullmatch("[A-Z][A-Za-z]{1,40}", str(its_type))
        return "another type of resource" if is_read else f"{its_type}, a type that is not read"
    if kind == "codes" and its_type in _DIAGNOSES_IN and not _diagnoses(resource):
        return f"{its_type} without an ICD code"
    if (
        kind == "notes"
        and its_type == "DiagnosticReport"
        and resource.keys().isdisjoint(("presentedForm", "conclusion"))
    ):
        return "DiagnosticReport without text"
    return None


def holds(table: JsonLines, kind: str) -> bool:
    """Tell whether a file has resources that give rows of `kind`."""
    types = types_in(table).intersection(RESOURCES[kind])
    if not types or types - _DIAGNOSES_IN.keys():
        return bool(types)
    return any(not _reason_to_pass_over(resource, kind) for resource in resources_in([table]))


def linked_types(table: JsonLines, kind: str) -> list[str]:
    """Return the types of resource that a file's rows of `kind` may depend on."""
    if kind == "codes":
        has_drugs = any(name.startswith("Medication") for name in types_in(table))
        return [*(["Medication"] if has_drugs else []), "Encounter", "Patient"]
    return ["Binary", "DocumentReference", "Encounter", "Patient"] if kind == "notes" else []


def _void(resource: Resource) -> str | None:
    statuses = [first(resource, name) for name in ("status", "docStatus", "verificationStatus")]
    statuses += each(resource, "verificationStatus.coding.code") if "verificationStatus" in resource else []
    if status := next((status for status in map(str, statuses) if status in _VOID), None):
        return status
    return "not to be given" if any(resource.get(key) == value for key, value in _NOT_DONE.items()) else None


def _result(holder: Resource) -> tuple[Any, Any, Any]:
    """Return the value, unit and comparator of an Observation or one of its components."""
    if not (quantity := holder.get("valueQuantity")):
        return first(holder, "valueInteger", "valueString"), None, None
    is_ucum = "unitsofmeasure" in str(first(quantity, "system"))
    unit = first(quantity, "code", "unit") if is_ucum else first(quantity, "unit", "code")
    return first(quantity, "value"), unit, first(quantity, "comparator")


def _patient_id(patient: Resource) -> Any:
    return first(patient, "id") or (target(address) if (address := first(patient, "fullUrl")) else None)


def _extensions(resource: Resource, name: str) -> list[Any]:
    return [one for one in each(resource, "extension") if str(first(one, "url")).endswith(name)]


class Resources:
    """The rows of one kind in one file, which has `links` to the rest of its export."""

    def __init__(self, table: JsonLines, kind: str, options: Options, links: Links) -> None:
        self._table, self._kind, self._options, self._links = table, kind, options, links

    def __call__(self, account: Accounting) -> Iterator[pa.RecordBatch]:
        names = _COLUMNS[self._kind]
        for resources in self._table.objects(account):
            found = [(number, row) for number, item in resources for row in self._rows(number, item, account)]
            columns = [from_objects([row[at] for _, row in found]) for at in range(len(names))]
            yield pa.RecordBatch.from_arrays([*columns, pa.array([n for n, _ in found], pa.int64())], [*names, ROW])

    def _rows(self, number: int, resource: Resource, account: Accounting) -> list[tuple[Any, ...]]:
        rows = []
        if reason := _reason_to_pass_over(resource, self._kind) or _void(resource) or self._repeated(resource):
            account.drop(reason)
        else:
            try:
                rows = getattr(self, f"_{self._kind}")(resource)
            except UnusableError as error:
                name = resource.get("id") if self._kind == "notes" else None
                account.reject(str(error), [str(name or f"row {number}")])
        account.read += len(rows) or 1
        return rows

    def _repeated(self, resource: Resource) -> str | None:
        """Say why a note is left out if the export has it once more, or has the note that took its place."""
        if self._kind != "notes":
            return None
        if resource["resourceType"] == "DiagnosticReport":
            documents = self._links.gathered("DocumentReference", fhir_notes.document_contents)
            return "report that is also a document" if documents & fhir_notes.contents_of(resource) else None
        if resource.get("status") != "superseded" or self._options.keep_superseded:
            return None
        replacements = self._links.gathered("DocumentReference", fhir_notes.replacements)
        return "superseded" if replacements.hold_successor_of(resource, self._links) else None

    def _patient(self, resource: Resource) -> Any:
        address = str(first(resource, "subject.reference") or "")
        if found := _PATIENT.fullmatch(address):
            return found[1]
        if re.search(r"[A-Z][a-z]+/[^/?]+$", address.partition("?")[0]):  # a Group, a Device or the like
            return None
        if patient := self._links.follow(resource, resource.get("subject"), "Patient"):
            return _patient_id(patient)
        return target(address) if address.startswith("urn:") else None

    def _day(self, resource: Resource) -> Any:
        if day := first(resource, *_DATES[resource["resourceType"]]):
            return day
        if resource.keys().isdisjoint(("encounter", "context")):
            return first(resource, *_FILING_DATES)
        references = (one for path in ("encounter", "context.encounter", "context") for one in each(resource, path))
        visit = self._links.follow(resource, next(references, None), "Encounter")
        return first(visit, *_DATES["Encounter"]) or first(resource, *_FILING_DATES)

    def _notes(self, resource: Resource) -> list[tuple[Any, ...]]:
        kind = "code" if resource["resourceType"] == "DiagnosticReport" else "type"
        return [
            (
                self._patient(resource),
                first(resource, "id"),
                self._day(resource),
                first(resource.get(kind), "text", "coding.display", "coding.code"),
                first(resource, "context.practiceSetting.text", "context.practiceSetting.coding.display"),
                fhir_notes.text_of(resource, self._links, self._options.encoding),
            )
        ]

    def _drug(self, resource: Resource) -> list[_Coding]:
        """Return the codes of a drug, or else its name."""
        concepts = [*each(resource, "medicationCodeableConcept"), *each(resource, "medication.concept")]
        references = [*each(resource, "medicationReference"), *each(resource, "medication.reference")]
        concepts += [
            code for one in references for code in each(self._links.follow(resource, one, "Medication"), "code")
        ]
        if codings := [coding for concept in concepts for coding in _codings(concept)]:
            return codings
        names = (first(one, "text", "coding.display", "display") for one in (*concepts, *references))
        return [("DRUG", name, None) for name in filter(None, names)][:1]

    def _coded(self, resource: Resource) -> list[tuple[Any, ...]]:
        """Return the system, code, description, value, unit and comparator of all that a resource says."""
        its_type, no_result = resource["resourceType"], (None, None, None)
        if its_type in _DIAGNOSES_IN:
            return [(*coding, *no_result) for coding in _diagnoses(resource)]
        if its_type.startswith("Medication"):
            return [(*coding, *no_result) for coding in self._drug(resource)]
        if its_type == "Procedure":  # ICD-9-CM has one address for its diagnoses and its procedures
            return [
                (
                    "ICD9PROC" if system == "ICD9CM" and _ICD9_PROCEDURE.fullmatch(str(code)) else system,
                    code,
                    description,
                    *no_result,
                )
                for system, code, description in _codings(resource.get("code"))
            ]
        holders = [resource, *(one for one in each(resource, "component") if isinstance(one, dict))]
        return [(*coding, *_result(holder)) for holder in holders for coding in _codings(holder.get("code"))]

    def _codes(self, resource: Resource) -> list[tuple[Any, ...]]:
        if not (coded := self._coded(resource)):
            raise UnusableError("no code")
        patient, day = self._patient(resource), self._day(resource)
        return [(patient, day, *row) for row in coded]

    def _patients(self, resource: Resource) -> list[tuple[Any, ...]]:
        parts = (one for race in _extensions(resource, "us-core-race") for one in each(race, "extension"))
        race = next(filter(None, (first(one, "valueCoding.display", "valueString") for one in parts)), None)
        at_birth = (first(one, "valueCode") for one in _extensions(resource, "us-core-birthsex"))
        sex = next((code for code in at_birth if code in ("F", "M")), first(resource, "gender"))
        return [(_patient_id(resource), first(resource, "birthDate"), sex, race, first(resource, "deceasedDateTime"))]
