"""FHIR resources as bulk export writes them: one JSON object a line."""

import binascii
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from phenokit.io.accounting import UNDECODABLE, Accounting
from phenokit.io.clean.markup import to_plain
from phenokit.io.clean.options import Options
from phenokit.io.clean.systems import canonical_system
from phenokit.io.exports.fhir_links import Linked, Resource, each, first, target
from phenokit.io.tables.arrays import from_objects
from phenokit.io.tables.containers import JsonLines
from phenokit.io.tables.raw import ROW

# For each resource with codes: the elements that can hold its date, best first.
_DATES = {
    "Condition": ("recordedDate", "onsetDateTime", "onsetPeriod.start", "assertedDate"),
    "MedicationRequest": ("authoredOn", "dispenseRequest.validityPeriod.start"),
    "Procedure": ("performedDateTime", "performedPeriod.start", "occurrenceDateTime", "occurrencePeriod.start"),
    "Observation": ("effectiveDateTime", "effectivePeriod.start", "effectiveInstant", "issued"),
}
RESOURCES = {"notes": ("DocumentReference",), "codes": tuple(_DATES), "patients": ("Patient",)}
_COLUMNS = {
    "notes": ("patient_id", "note_id", "date", "note_type", "specialty", "text"),
    "codes": ("patient_id", "date", "system", "code", "value"),
    "patients": ("patient_id", "birth_date", "sex", "race"),
}
_VOID = {"entered-in-error", "superseded", "refuted", "cancelled", "not-done"}
_FORMATS = ("text/plain", "text/html", "application/xhtml+xml", "text/rtf", "application/rtf", "")
_PATIENT = re.compile(r"(?:(?:.*/)?Patient/|urn:uuid:)?([^/?]+)(?:/_history/.*)?")


class _UnusableError(Exception):
    """A resource that gives no row, and why."""


def _patient(resource: Resource) -> str | None:
    found = _PATIENT.fullmatch(str(first(resource, "subject.reference") or ""))
    return found[1] if found else None


def holds(table: JsonLines, kind: str) -> bool:
    """Tell whether a file begins with resources that give rows of `kind`."""
    return not table.resource_types.isdisjoint(RESOURCES[kind])


class Resources:
    """The rows of one kind in one file, which may refer to the export's `drugs` and `visits`."""

    def __init__(self, table: JsonLines, kind: str, options: Options, drugs: Linked, visits: Linked) -> None:
        self._table, self._kind, self._options = table, kind, options
        self._drugs, self._visits = drugs, visits

    def __call__(self, account: Accounting) -> Iterator[pa.RecordBatch]:
        names = _COLUMNS[self._kind]
        for resources in self._table.objects(account):
            found = [(number, row) for number, item in resources for row in self._rows(number, item, account)]
            columns = [from_objects([row[at] for _, row in found]) for at in range(len(names))]
            yield pa.RecordBatch.from_arrays([*columns, pa.array([n for n, _ in found], pa.int64())], [*names, ROW])

    def _rows(self, number: int, resource: Resource, account: Accounting) -> list[tuple[Any, ...]]:
        rows = []
        if resource.get("resourceType") not in RESOURCES[self._kind]:
            account.drop("another type of resource")
        elif status := self._void(resource):
            account.drop(status)
        else:
            try:
                rows = getattr(self, f"_{self._kind}")(resource)
            except _UnusableError as error:
                name = resource.get("id") if self._kind == "notes" else None
                account.reject(str(error), [str(name or f"row {number}")])
        account.read += len(rows) or 1
        return rows

    def _void(self, resource: Resource) -> str | None:
        statuses = [first(resource, name) for name in ("status", "docStatus", "verificationStatus")]
        statuses += each(resource, "verificationStatus.coding.code") if "verificationStatus" in resource else []
        for status in map(str, statuses):
            if status in _VOID and not (status == "superseded" and self._options.keep_superseded):
                return status
        return "not to be given" if resource.get("doNotPerform") is True else None

    def _notes(self, resource: Resource) -> list[tuple[Any, ...]]:
        return [
            (
                _patient(resource),
                first(resource, "id"),
                first(resource, "date", "context.period.start", "content.attachment.creation"),
                first(resource, "type.text", "type.coding.display", "type.coding.code"),
                first(resource, "context.practiceSetting.text", "context.practiceSetting.coding.display"),
                self._text(each(resource, "content.attachment")),
            )
        ]

    def _text(self, attachments: list[Any]) -> str:
        """Return the text of the plainest format that can be read. Several attachments in it are parts of one note."""
        reason = "attachment is only a URL" if any(first(one, "url") for one in attachments) else "no text"
        readable = []
        for attachment in attachments:
            media, _, parameters = str(first(attachment, "contentType") or "").lower().partition(";")
            if isinstance(data := first(attachment, "data"), str) and data:
                if media.strip() in _FORMATS:
                    readable.append((_FORMATS.index(media.strip()), data, parameters))
                else:
                    reason = "attachment is not text, HTML or RTF"
        pages: list[str] = []
        chosen = None
        for rank, data, parameters in sorted(dict.fromkeys(readable), key=lambda found: found[0]):
            if pages and rank != chosen:
                break
            charset = re.search(r'charset="?([\w-]+)', parameters)
            encoding = charset[1] if charset else self._options.encoding or "utf-8"
            try:
                content = binascii.a2b_base64("".join(data.split()), strict_mode=True)
            except ValueError:
                reason = "attachment is not base64"
                continue
            try:
                text = content.decode(encoding).removeprefix("\ufeff")
            except (UnicodeError, LookupError):
                reason = UNDECODABLE
                continue
            # HTML may begin with a word, in which case only its media type shows what it is.
            if plain := to_plain(text) if "html" in _FORMATS[rank] else text:
                pages.append(plain)
                chosen = rank
        if not pages:
            raise _UnusableError(reason)
        return "\n".join(pages)

    def _concept(self, resource: Resource) -> Any:
        if reference := first(resource, "medicationReference.reference", "medication.reference.reference"):
            name = target(reference)
            if str(reference).startswith("#"):
                return next((one.get("code") for one in each(resource, "contained") if first(one, "id") == name), None)
            return self._drugs(reference)
        concepts = (each(resource, path) for path in ("code", "medicationCodeableConcept", "medication.concept"))
        return next((found[0] for found in concepts if found), None)

    def _codes(self, resource: Resource) -> list[tuple[Any, ...]]:
        patient, day, rows = _patient(resource), first(resource, *_DATES[resource["resourceType"]]), []
        day = day or self._visits(first(resource, "encounter.reference"))
        coded = [(self._concept(resource), resource)]
        coded += [(one.get("code"), one) for one in each(resource, "component") if isinstance(one, dict)]
        for concept, holder in coded:
            exact = not first(holder, "valueQuantity.comparator")
            value = first(holder, "valueQuantity.value", "valueInteger") if exact else None
            codings = [(first(one, "system") or "LOCAL", first(one, "code")) for one in each(concept, "coding")]
            codings = [(canonical_system(system), code) for system, code in codings if code is not None]
            # One diagnosis in both versions would count twice in a code set that has both.
            twin = "ICD9CM" if any(system == "ICD10CM" for system, _ in codings) else None
            rows += [(patient, day, system, code, value) for system, code in codings if system != twin]
        if not rows:
            raise _UnusableError("no code")
        return rows

    def _patients(self, resource: Resource) -> list[tuple[Any, ...]]:
        races = [one for one in each(resource, "extension") if str(first(one, "url")).endswith("us-core-race")]
        names = (first(one, "valueCoding.display", "valueString") for race in races for one in each(race, "extension"))
        return [(*(first(resource, name) for name in ("id", "birthDate", "gender")), next(filter(None, names), None))]
