import pandas as pd
import pytest

import phenokit as pk


@pytest.fixture
def files(tmp_path):
    (tmp_path / "terms.csv").write_text("concept,term\nC0013595,eczema\n")
    (tmp_path / "notes.csv").write_text(
        "MRN,note_id,date,text\n007,n1,2020-01-01,Has eczema.\n007,n2,2020-01-02,No eczema.\n008,n3,2020-01-01,\n"
    )
    (tmp_path / "codes.csv").write_text(
        "MRN,date,system,code,value\n007,2020-01-03,ICD10CM,L209,\n009,2020-01-01,LOINC,39156-5,31.5\n"
    )
    return tmp_path


def test_annotate_then_features(phenokit_command, files):
    annotate = ["annotate", "notes.csv", "--dictionary", "terms.csv", "--out", "mentions", "--column", "patient_id=MRN"]
    result = phenokit_command(*annotate, cwd=files)
    assert result.returncode == 0, result.stderr
    assert "3 rows read, 2 kept; 1 dropped: no text" in result.stdout
    assert "1 note was skipped (no text: 1). They are listed in" in result.stdout
    assert "eczema" not in result.stdout + result.stderr
    assert pd.read_parquet(files / "mentions")["negated"].tolist() == [False, True]

    options = ["--column", "patient_id=MRN", "--also", "negated", "--value", "BMI=LOINC:39156-5", "--out", "f.parquet"]
    result = phenokit_command("features", "--mentions", "mentions", "--codes", "codes.csv", *options, cwd=files)
    assert "Patients in codes but not in notes: 1." in result.stdout, result.stderr
    frame = pk.FeatureTable.load(files / "f.parquet").to_frame()
    assert frame.loc["007", ["HU", "ICD10CM:L20.9", "C0013595", "NEGATED:C0013595"]].tolist() == [3, 1, 1, 1]
    assert frame.loc["009", "VALUE:BMI"] == 31.5


def test_features_annotates_when_given_a_dictionary(phenokit_command, files):
    options = ["--dictionary", "terms.csv", "--column", "patient_id=MRN", "--out", "f.parquet"]
    result = phenokit_command("features", "--notes", "notes.csv", *options, cwd=files)
    assert result.returncode == 0, result.stderr
    assert pk.FeatureTable.load(files / "f.parquet").to_frame().to_dict("index") == {"007": {"HU": 2, "C0013595": 1}}


def test_bad_input_gets_one_message_and_no_output(phenokit_command, files):
    result = phenokit_command("annotate", "notes.csv", "--dictionary", "terms.csv", "--out", "mentions", cwd=files)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: notes.csv has no column 'patient_id'")
    assert result.stderr.count("\n") == 1
    assert not (files / "mentions").exists()
