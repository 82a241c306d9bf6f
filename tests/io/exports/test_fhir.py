import base64
import json

import pytest

import phenokit as pk

ICD9, ICD10 = "http://hl7.org/fhir/sid/icd-9-cm", "http://hl7.org/fhir/sid/icd-10-cm"
DAY = "2020-03-25T23:30:00-08:00"


def resource(kind, name="x", **fields):
    return json.dumps({"resourceType": kind, "id": name, "subject": {"reference": "Patient/p"}} | fields)


def document(name, *attachments, **fields):
    return resource("DocumentReference", name, date=DAY, content=[{"attachment": one} for one in attachments], **fields)


def attached(content, media="text/plain"):
    return {"contentType": media, "data": base64.b64encode(content).decode()}


def concept(*codings):
    return {"coding": [{"system": system, "code": code} for system, code in codings]}


def test_documents(write, rows):
    path = write(
        "DocumentReference.000.ndjson",
        document(
            "plain",
            attached(b"%PDF", "application/pdf"),
            attached("Sjögren".encode("cp1252"), "text/plain; charset=cp1252"),
        ),
        document("html", attached(b"Dry &amp;<br>itchy", "text/html"), subject={"reference": "urn:uuid:q"}),
        document("rtf", attached(rb"{\rtf1 No \b rash}", "application/rtf")),
        document("old", attached(b"Old"), status="superseded"),
        document("void", attached(b"Wrong"), docStatus="entered-in-error"),
        document("url", {"url": "Binary/1"}),
        document("pdf", attached(b"%PDF", "application/pdf")),
        document("bytes", attached(b"\xff\xfe\xff")),
        document("garbled", {"data": "not base64!"}),
        resource("DocumentReference", "odd", content="text"),
        "Export finished",
    )
    notes = pk.read_notes(path)
    with pytest.warns(pk.PhenokitWarning, match="6 of 11"):
        assert rows(notes) == ["p 2020-03-25 Sjögren", "q 2020-03-25 Dry &\nitchy", "p 2020-03-25 No rash"]
    assert dict(notes.accounting.skipped) == {
        "url": "attachment is only a URL",
        "pdf": "attachment is not text, HTML or RTF",
        "bytes": "text in another encoding",
        "garbled": "attachment is not base64",
        "odd": "no text",
        "row 11": "malformed row",
    }
    with pytest.warns(pk.PhenokitWarning):
        assert rows(pk.read_notes(path, keep_superseded=True), "note_id")[-1] == "old"


def test_an_export(write, rows, tmp_path):
    drug = concept(("http://www.nlm.nih.gov/research/umls/rxnorm", "314076"))
    write(
        "Condition.ndjson",
        resource("Condition", onsetDateTime=DAY, code=concept((ICD9, "691.8"), (ICD10, "L20.9"))),
        resource(
            "Condition", recordedDate=DAY, code=concept((ICD10, "J45")), verificationStatus=concept(("", "refuted"))
        ),
    )
    write("Medication.000.ndjson", resource("Medication", "m", code=drug))
    write(
        "MedicationRequest.ndjson",
        resource("MedicationRequest", authoredOn=DAY, medicationReference={"reference": "Medication/m"}),
        resource("MedicationRequest", authoredOn=DAY, medicationCodeableConcept=drug, doNotPerform=True),
    )
    part = {"code": concept(("http://loinc.org", "8480-6")), "valueQuantity": {"value": 120}}
    write("Observation.ndjson", resource("Observation", effectiveDateTime=DAY, component=[part]))
    write("Patient.ndjson", resource("Patient", "p", gender="female", birthDate="1980-01-02"))
    write("Procedure.ndjson")
    export = pk.read_export(tmp_path)
    assert rows(export.codes, "system", "code", "value") == [
        "ICD10CM L20.9 None",
        "RXNORM 314076 None",
        "LOINC 8480-6 120.0",
    ]
    assert export.codes.accounting.dropped == {"refuted": 1, "not to be given": 1}
    assert rows(export.patients) == ["p 1980-01-02 female"]
    with pytest.raises(pk.InputError, match="DocumentReference"):
        pk.read_notes(tmp_path / "Patient.ndjson")


@pytest.mark.parametrize("bundled", [False, True])
def test_a_code_without_a_date_takes_that_of_its_visit(write, rows, tmp_path, bundled):
    resources = {
        "Encounter": resource("Encounter", "e", period={"start": DAY}),
        "Condition": resource("Condition", code=concept((ICD10, "L20.9")), encounter={"reference": "urn:uuid:e"}),
        "DocumentReference": document("d", attached(b"Page 1"), attached(b"Page 2"), attached(b"Both", "text/html")),
    }
    if bundled:
        entries = [{"resource": json.loads(one)} for one in resources.values()]
        write("p.json", json.dumps({"resourceType": "Bundle", "entry": entries}, indent=1))
    for name, line in () if bundled else resources.items():
        write(f"{name}.ndjson", line)
    export = pk.read_export(tmp_path)
    assert rows(export.codes) == ["p 2020-03-25 ICD10CM L20.9"]
    assert rows(export.notes, "text") == ["Page 1\nPage 2"]
