import base64
import json
import pickle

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


def replacing(name, code="replaces"):
    return [{"code": code, "target": {"reference": f"DocumentReference/{name}"}}]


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
        document("rtf", attached(rb"{\rtf1 No \b rash}", "application/rtf"), relatesTo=replacing("old")),
        document("old", attached(b"Old"), status="superseded"),
        document("void", attached(b"Wrong"), docStatus="entered-in-error"),
        document("url", {"url": "Binary/1"}),
        document("pdf", attached(b"%PDF", "application/pdf")),
        document("bytes", attached(b"\x81\x8d\xff")),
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


def test_a_superseded_note_goes_only_if_its_replacement_can_be_read(write, rows, tmp_path):
    old = [document(name, attached(name.encode()), status="superseded") for name in ("a", "b", "c", "d", "e")]
    write("DocumentReference.0.ndjson", *old)
    write(
        "DocumentReference.1.ndjson",
        document("a2", {"url": "https://ehr.example/fhir/Binary/7"}, relatesTo=replacing("a")),
        document("b2", attached(b"b2"), relatesTo=replacing("b", "appends")),
        document("c2", attached(b"c2"), relatesTo=replacing("c"), status="entered-in-error"),
        document("d2", {"url": "https://ehr.example/fhir/Binary/8"}, relatesTo=replacing("d")),
    )
    write("blobs.ndjson", resource("Binary", "7", **attached(b"a2")))
    export = pk.read_export(tmp_path)
    with pytest.warns(pk.PhenokitWarning, match="only a URL: 1"):
        assert rows(export.notes, "text") == ["b", "c", "d", "e", "a2", "b2"]
    assert export.unread == ()
    assert pickle.loads(pickle.dumps(export.notes)).fingerprint == export.notes.fingerprint


def test_reports_are_notes_unless_a_document_has_them(write, rows, tmp_path):
    def report(name, **fields):
        return resource("DiagnosticReport", name, effectiveDateTime=DAY, **fields)

    visit = {"encounter": [{"reference": "Encounter/e"}]}
    write("Encounter.ndjson", resource("Encounter", "e", period={"start": "2011-02-03"}))
    write(
        "DocumentReference.ndjson", document("d", attached(b"Echo")), document("v", attached(b"Visit"), context=visit)
    )
    write(
        "DiagnosticReport.ndjson",
        report("same", presentedForm=[attached(b"Echo")]),
        report("own", presentedForm=[attached(b"Biopsy")]),
        report("short", conclusion="Normal"),
        report("panel"),
    )
    export = pk.read_export(tmp_path)
    expected = ["2020-03-25 Biopsy", "2020-03-25 Normal", "2020-03-25 Echo", "2011-02-03 Visit"]
    assert (rows(export.notes, "date", "text"), export.codes) == (expected, None)


def test_every_type_in_a_file_of_many(write, rows, tmp_path):
    drug = {"effectivePeriod": {"start": DAY}, "medicationCodeableConcept": {"text": "Allopurinol"}}
    bound = {"value": 14, "comparator": ">", "unit": "percent", "code": "%", "system": "http://unitsofmeasure.org"}
    gout = {"recordedDate": DAY, "code": concept((ICD10, "M10.9"))}
    write(
        "everything.ndjson",
        *[resource("Provenance", text="x" * 10_000)] * 120,
        resource("MedicationStatement", **drug),
        resource("MedicationStatement", status="not-taken", **drug),
        resource("Procedure", performedDateTime="2012-01-01", code=concept((ICD9, "4011"))),
        resource("Observation", issued=DAY, code=concept(("http://loinc.org", "4548-4")), valueQuantity=bound),
        resource("Condition", verificationStatus=concept(("", "differential")), **gout),
        resource("Condition", subject={"identifier": {"system": "mrn", "value": "55"}}, **gout),
        resource("Patient", "q", identifier=[{"system": "mrn", "value": "55"}], deceasedDateTime=DAY),
    )
    export = pk.read_export(tmp_path)
    assert rows(export.codes, "patient_id", "system", "code", "comparator", "value", "unit") == [
        *["p DRUG ALLOPURINOL None None None", "p ICD9PROC 40.11 None None None"],
        *["p LOINC 4548-4 > 14.0 %", "q ICD10CM M10.9 None None None"],
    ]
    assert export.codes.accounting.dropped["Provenance, a type that is not read"] == 120
    assert rows(export.patients, "death_date") == ["2020-03-25"]


def test_each_bundle_resolves_its_own_addresses(write, rows, tmp_path):
    for name in ("a", "b"):
        note = document("d", attached(name.encode()), subject={"reference": "urn:uuid:1"})
        entries = [
            {"fullUrl": "urn:uuid:1", "resource": json.loads(resource("Patient", name))},
            {"resource": json.loads(note)},
        ]
        write(f"{name}.json", json.dumps({"resourceType": "Bundle", "entry": entries}))
    assert rows(pk.read_notes(tmp_path), "patient_id", "text") == ["a a", "b b"]
