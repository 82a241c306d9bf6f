import json

import pandas as pd
import pytest

import phenokit as pk
from phenokit.io.mention_folder import MANIFEST

# As phenokit 0.1.0 gave them. Finished runs hold such fingerprints, so these must never change.
STORED = [
    ("read_notes", "patient_id,date,text\na,2020-03-25,Rash.\n", {}, "b4fcfeee3ae3c886510b3d5966441210"),
    (
        "read_notes",
        "MRN,date,note_type,text\na,2020-03-25,Visit,Rash.\n",
        {"columns": {"patient_id": "MRN"}, "note_types": "visit", "since": "2020-01-01", "patient_ids": ["a"]},
        "693f53df6e64f115d8f7c04eea726b6f",
    ),
    ("read_notes", "subject_id,charttime,text\n1,2020-03-25,Rash.\n", {}, "104d9ac2fdaf314b7be916f8f92cfa5e"),
    (
        "read_notes",
        "EMPI|Report_Date_Time|Report_Text\n1|3/25/2020 1:00|Rash.\n[report_end]\n",
        {},
        "ff829f45a6ff8a96287a2dd0219966b6",
    ),
    (
        "read_codes",
        "subject_id,hadm_id,admittime,icd_code,icd_version\n1,2,2020-03-25,L209,10\n",
        {"icd_version": "2015-10-01"},
        "702686bf86b75a822cb31a7a25aa6db0",
    ),
    ("read_codes", "subject_id,time,code\n1,2020-03-25,LOINC/2345-7\n", {}, "2a5a95db1004887c6c28dd6558abd6b3"),
]


@pytest.mark.parametrize(("reader", "content", "options", "fingerprint"), STORED)
def test_stored_fingerprints_still_match(tmp_path, reader, content, options, fingerprint):
    (tmp_path / "t.csv").write_bytes(content.encode())
    assert getattr(pk, reader)(tmp_path / "t.csv", **options).fingerprint == fingerprint


def test_notes_cleaned_by_older_rules_are_not_reused(tmp_path):
    notes = pd.DataFrame({"patient_id": ["a"], "date": "2020-03-25", "text": "Gout."})
    annotator = pk.Annotator(pd.DataFrame({"concept": ["gout"], "term": ["gout"]}))
    annotator.annotate_to(notes, tmp_path)
    assert annotator.annotate_to(notes, tmp_path).resumed == 1
    manifest = json.loads((tmp_path / MANIFEST).read_text())
    del manifest["cleaning"]  # as 0.1.0 wrote it
    (tmp_path / MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(pk.InputError, match="version of phenokit"):
        annotator.annotate_to(notes, tmp_path)
    assert annotator.annotate_to(notes, tmp_path, overwrite=True).resumed == 0
