from datetime import datetime

import pandas as pd
import pytest

import phenokit as pk

pytestmark = pytest.mark.filterwarnings("error::phenokit.core.errors.PhenokitWarning")
EPIC = ["PAT_ID", "NOTE_ID", "NOTE_CSN_ID", "LINE", "CONTACT_DATE", "NOTE_TEXT"]


def test_omop(write, rows, tmp_path):
    write(
        "CONCEPT.csv",
        "concept_id\tconcept_name\tvocabulary_id\tconcept_code",
        '1\t"open quote\tICD9CM\tV10.3',
        "2\tx\tSNOMED\t24079001",
        "3\tx\tRxNorm\t314076",
        "4\tx\tNDC\t00002751001",
        "5\tx\tLOINC\t2345-7",
    )
    write(
        "CONDITION_OCCURRENCE.CSV",
        "PERSON_ID,CONDITION_START_DATE,CONDITION_CONCEPT_ID,CONDITION_SOURCE_VALUE,CONDITION_SOURCE_CONCEPT_ID",
        "-7000818053728441484,2200-01-01,2,V103  ,1",
        "2,2020-01-02,2,L209  ,0",
        "2,2020-01-03,2,itchy,0",
        "2,2020-01-04,9,itchy,",
        "2,2020-01-05,0,itchy,0",
        "2,2020-01-06,0,E119,45600000",
    )
    write(
        "drug_exposure/part-0.csv",
        "person_id,drug_exposure_start_date,drug_concept_id,drug_source_concept_id",
        "2,2020-02-01,3,4",
    )
    write("measurement.csv", "person_id,measurement_date,measurement_concept_id,value_as_number", "2,2020-03-01,5,5.5")
    write("note.csv", "note_id,person_id,note_date,note_title,note_text", "1,2,2020-04-01,Progress,Rash")
    write(
        "person.csv",
        "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth",
        "2,8532,1980,2,3",
        "3,0,1990,,",
    )
    unread = write("visit_occurrence.csv", "person_id,visit_start_date")
    export = pk.read_export(tmp_path)
    assert rows(export.codes) == [
        "-7000818053728441484 2200-01-01 ICD9CM V10.3",
        "2 2020-01-02 ICD10CM L20.9",
        "2 2020-01-03 SNOMED 24079001",
        "2 2020-01-04 OMOP 9",
        "2 2020-01-05 LOCAL ITCHY",
        "2 2020-01-06 ICD10CM E11.9",
        "2 2020-02-01 RXNORM 314076",
        "2 2020-03-01 LOINC 2345-7",
    ]
    assert rows(export.codes, "value")[-1] == "5.5"
    assert rows(export.notes, "note_id", "note_type", "text") == ["1 Progress Rash"]
    assert rows(export.patients) == ["2 1980-02-03 female", "3 1990-07-01 None"]
    assert export.unread == (unread,)
    write("measurement.csv", "person_id,measurement_concept_id")
    with pytest.raises(pk.InputError, match=r"measurement.csv has no column 'date'"):
        rows(pk.read_codes(tmp_path))


def test_mimic(write, rows, tmp_path):
    diagnoses = write(
        "hosp/diagnoses_icd.csv",
        "subject_id,hadm_id,icd_code,icd_version",
        "1,10,0389,9",
        "1,11,E119,10",
        "1,12,I10,10",
    )
    with pytest.raises(pk.InputError, match="no admissions file"):
        pk.read_codes(diagnoses)
    write(
        "hosp/admissions.csv",
        "subject_id,hadm_id,admittime,race",
        "1,10,2196-02-24 23:38:00,ASIAN",
        "1,11,2200-01-01 00:00:00,ASIAN",
    )
    write("hosp/procedures_icd.csv", "subject_id,hadm_id,chartdate,icd_code,icd_version", "1,10,2196-02-25,0040,9")
    write("hosp/patients.csv", "subject_id,gender,anchor_age,anchor_year", "1,M,40,2190")
    write(
        "note/discharge.csv",
        "note_id,subject_id,hadm_id,note_type,charttime,text",
        "1-DS-1,1,10,DS,2196-02-26 00:00:00,Rash",
    )
    export = pk.read_export(tmp_path, "MIMIC-IV")
    with pytest.warns(pk.PhenokitWarning, match="no date: 1"):
        assert rows(export.codes) == [
            "1 2196-02-24 ICD9CM 038.9",
            "1 2200-01-01 ICD10CM E11.9",
            "1 2196-02-25 ICD9PROC 00.40",
        ]
    assert rows(export.patients, "birth_date", "sex", "race") == ["2150-07-01 male ASIAN"]
    assert rows(export.notes) == ["1 2196-02-26 Rash"]


def test_epic_notes_across_files_and_versions(write, rows, tmp_path):
    write(
        "a.csv",
        ",".join(EPIC),
        "Z1,1,100,2,2020-03-25,rash  Itchy",
        "Z1,1,99,3,2020-03-24,draft",
        "Z2,2,7,1,2020-03-26,Well",
    )
    write("b.csv", ",".join(EPIC), "Z1,1,100,1,2020-03-25,No", "Z1,1,100,1,2020-03-25,No")
    notes = pk.read_notes(tmp_path)
    assert rows(notes) == ["Z1 2020-03-25 No\nrash \nItchy", "Z2 2020-03-26 Well"]
    assert notes.accounting.dropped == {
        "earlier version of a note": 1,
        "duplicate": 1,
        "joined to the line before it": 1,
    }
    assert rows(pk.read_notes(tmp_path, line_joiner="|"), "text")[0] == "No|rash \nItchy"
    with pytest.raises(pk.InputError, match="lacks a line"):
        rows(pk.read_notes(tmp_path / "a.csv"))


def test_epic_never_mixes_two_patients_or_versions(write, rows):
    path = write(
        "a.csv",
        "PAT_ID,NOTE_ID,LINE,CONTACT_DATE,NOTE_TEXT",
        "Z1,1,1,2020-03-25,Rash",
        "Z2,1,2,2020-03-25,Well",
        "Z3,2,1,2020-03-25,Itch",
    )
    notes = pk.read_notes(path)
    with pytest.warns(pk.PhenokitWarning, match="2 of 3"):
        assert rows(notes) == ["Z3 2020-03-25 Itch"]
    assert notes.accounting.skipped[0][0] == "1"


def test_epic_diagnoses(write, rows):
    path = write(
        "dx.csv",
        "PAT_ID,CONTACT_DATE,CURRENT_ICD9_LIST,CURRENT_ICD10_LIST",
        'Z1,2020-03-25,691.8,"L20.9, E11.9"',
        'Z2,2010-03-25,"V10.3,493.90",NULL',
    )
    assert rows(pk.read_codes(path), "patient_id", "system", "code") == [
        *["Z1 ICD10CM L20.9", "Z1 ICD10CM E11.9", "Z2 ICD9CM V10.3", "Z2 ICD9CM 493.90"]
    ]


def test_i2b2(write, rows, tmp_path):
    write(
        "observation_fact.csv",
        "PATIENT_NUM,ENCOUNTER_NUM,CONCEPT_CD,START_DATE,VALTYPE_CD,NVAL_NUM,OBSERVATION_BLOB",
        "1,1,ICD9:V10.3,25-MAR-20,@,,",
        "1,1,LOINC:2345-7,25-MAR-20,N,5.5,",
        "1,1,12345,25-MAR-20,,,",
        "1,1,NOTE:PROGRESS,26-MAR-20,B,,Rash",
    )
    write("patient_dimension.csv", "PATIENT_NUM,BIRTH_DATE,SEX_CD", "1,1980-01-02,F")
    export = pk.read_export(tmp_path)
    assert rows(export.codes, "system", "code", "value") == [
        "ICD9CM V10.3 None",
        "LOINC 2345-7 5.5",
        "LOCAL 12345 None",
    ]
    assert (rows(export.notes), rows(export.patients)) == (["1 2020-03-26 Rash"], ["1 1980-01-02 female"])


def test_rpdr(write, rows):
    header = "EMPI|EPIC_PMRN|MRN_Type|MRN|Report_Number|Report_Date_Time|"
    header += "Report_Description|Report_Status|Report_Type|Report_Text"
    head = "{}|9|MGH|9|R{}|3/4/2020 11:00:00 PM|Progress|F|PRG|".format
    lines = [header, head(1, 1), '"Itchy | dry\r', "skin", "[report_end]", "", head(2, 2) + "Well", "[report_end]"]
    assert rows(pk.read_notes(write("Prg.txt", *lines))) == ['1 2020-03-04 "Itchy | dry\nskin', "2 2020-03-04 Well"]
    lines = [header, head(1, 1), "Rash", head(2, 2), "Well", "[report_end]"]
    with pytest.raises(pk.InputError, match="line 2, has a report without"):
        rows(pk.read_notes(write("Prg.txt", *lines).parent))
    lines.insert(3, "[report_end]")
    with pytest.raises(pk.InputError, match="belongs to no report"):
        rows(pk.read_notes(write("Prg.txt", *lines, "and gout", "[report_end]")))
    with pytest.raises(pk.InputError, match="line 8, has a report without"):
        rows(pk.read_notes(write("Prg.txt", *lines, head(3, 3), "Cut")))


@pytest.mark.parametrize(("column", "version"), [("vocabulary_id", "ICD9CM"), ("flag", 9)])
def test_phetk(write, rows, column, version):
    path = write("icd.tsv", f"person_id\tdate\tICD\t{column}", f"1\t2010-03-25\tV10.3\t{version}")
    assert rows(pk.read_codes(path)) == ["1 2010-03-25 ICD9CM V10.3"]


def test_meds(rows, tmp_path):
    day = datetime(2020, 3, 25, 23)
    events = [
        (1, None, "GENDER//F", None, None),
        (1, datetime(1980, 1, 2), "MEDS_BIRTH", None, None),
        (1, day, "DIAGNOSIS//ICD//10//L209", None, None),
        (1, day, "PROCEDURE//ICD//9//5491", None, None),
        (1, day, "LOINC/2345-7", 5.5, "5.5"),
        (1, day, "LAB//10//mg/dL", 1.0, None),
        (1, day, "NOTE//progress", None, "Rash"),
    ]
    (tmp_path / "data/train").mkdir(parents=True)
    table = pd.DataFrame(events, columns=["subject_id", "time", "code", "numeric_value", "text_value"])
    table.to_parquet(tmp_path / "data/train/0.parquet")
    pd.DataFrame({"code": ["x"]}).to_parquet(tmp_path / "codes.parquet")
    export = pk.read_export(tmp_path)
    assert rows(export.codes, "system", "code") == [
        *["ICD10CM L20.9", "ICD9PROC 54.91", "LOINC 2345-7", "MEDS LAB//10//MG/DL", "MEDS NOTE//PROGRESS"]
    ]
    assert (rows(export.notes), rows(export.patients)) == (["1 2020-03-25 Rash"], ["1 1980-01-02 female"])


def test_synthea(write, rows, tmp_path):
    write("conditions.csv", "START,STOP,PATIENT,CODE", "2020-03-25,,a,24079001")
    write("medications.csv", "START,PATIENT,CODE", "2020-03-26T23:58:57Z,a,309362")
    write("patients.csv", "Id,BIRTHDATE,GENDER", "a,1980-01-02,M")
    encounters = write("encounters.csv", "Id,START,PATIENT,CODE", "e,2020-03-25,a,410620009")
    export = pk.read_export(tmp_path)
    assert rows(export.codes) == ["a 2020-03-25 SNOMED 24079001", "a 2020-03-26 RXNORM 309362"]
    assert (export.notes, rows(export.patients), export.unread) == (None, ["a 1980-01-02 male"], (encounters,))


def test_a_named_layout_takes_a_column_map(write, rows):
    path = write("a.csv", "MRN,NOTE_ID,SEQ,SEEN,NOTE_TEXT,LINE", "Z1,1,x,2020-03-25,b,2", "Z1,1,x,2020-03-25,aa,1")
    assert rows(pk.read_notes(path, layout="epic", columns={"patient_id": "mrn", "date": "seen"})) == [
        "Z1 2020-03-25 aa\nb"
    ]
