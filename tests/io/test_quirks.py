"""Tables as spreadsheets, R, pandas and database clients save them."""

import openpyxl
import pandas as pd
import pytest

import phenokit as pk
from phenokit.io import read_labels

pytestmark = pytest.mark.filterwarnings("error::phenokit.core.errors.PhenokitWarning")


@pytest.mark.parametrize(
    "footer", ["Total,2,1250", "Grand Total,,", "n=2,,", "----,---,---", "Patient ID,Sex,DOB", "Source: warehouse,,"]
)
def test_a_footer_is_no_patient(write, rows, footer):
    patients = pk.read_patients(write("p.csv", "Patient ID,Sex,DOB", "Totally1,F,1950-01-02", "A B,,", footer))
    assert rows(patients) == ["Totally1 1950-01-02 female", "A B None None"]
    assert patients.accounting.dropped == {"total, footer or repeated header": 1}


def test_a_total_is_no_note_code_or_label(write, rows):
    assert len(rows(pk.read_notes(write("n.csv", "patient_id,date,text", "7,2020-03-25,Rash", "Total,,1")))) == 1
    assert len(rows(pk.read_codes(write("c.csv", "patient_id,date,code", "7,2020-03-25,I10", "Total,,1")))) == 1
    assert read_labels(write("l.csv", "patient_id,asthma", "7,1", "8,0", "Total,1")).index.tolist() == ["7", "8"]


def test_rows_of_one_patient_fill_each_other_in(write, rows):
    sexes = write("all/a.csv", "patient_id,sex", "1,", "2,2 - Male", "1,F")
    write("all/b.csv", "patient_id,dob", "3,1970-01-02", "1,1950-01-02")
    patients = pk.read_patients(sexes.parent)
    expected = ["1 1950-01-02 female", "2 None male", "3 1970-01-02 None"]
    assert rows(patients) == rows(patients) == expected
    assert [part.accounting.kept for part in patients.parts] == [2, 1]
    write("all/labels.csv", "patient_id,asthma", "9,1")
    with pytest.warns(pk.PhenokitWarning, match="labels.csv"):
        assert rows(pk.read_patients(sexes.parent)) == expected
    with pytest.warns(pk.PhenokitWarning, match="differs.*: 1"):
        assert rows(pk.read_patients(write("c.csv", "patient_id,sex", "1,F", "1,M"))) == ["1 None None"]


def test_ids_in_number_formats(write, rows):
    path = write("p.csv", "patient_id", "1e+05", '"1,234"', '"=""007"""', "8.0", "#N/A")
    with pytest.warns(pk.PhenokitWarning, match="no patient id: 1"):
        assert rows(pk.read_patients(path), "patient_id") == ["100000", "1234", "007", "8"]
    with pytest.raises(pk.InputError, match="rounded"):
        rows(pk.read_patients(write("q.csv", "patient_id", "1.23457e+11")))


def test_the_row_names_of_r(write, rows):
    path = write("c.txt", '"patient_id" "date" "code"', '"1" 7 2020-03-25 "I10"', '"5" 8 2020-03-25 "L20"')
    assert rows(pk.read_codes(path), "patient_id", "code") == ["7 I10", "8 L20"]


def test_line_breaks_as_postgresql_copies_them(write, rows):
    texts = [r"HPI:\nEczema\r\n1\\n", r"See C:\new\scans", r"{\rtf1\ansi\nowidctlpar Rash}"]
    path = write("n.tsv", "patient_id\tdate\ttext", *(f"7\t2020-03-25\t{text}" for text in texts))
    assert rows(pk.read_notes(path), "text") == ["HPI:\nEczema\r\n1\\n", texts[1], "Rash"]


def test_utf16_without_its_mark_is_refused(tmp_path):
    (tmp_path / "p.csv").write_text("patient_id\n12\n", "utf-16-le")
    with pytest.raises(pk.InputError, match="--encoding"):
        pk.read_patients(tmp_path / "p.csv")


def test_parquet_from_pandas(tmp_path, rows):
    table = pd.DataFrame({"date": "2020-03-25", "code": ["I10", "L209, J45", "I10"]})
    table.set_axis(pd.RangeIndex(10, 16, 2, name="patient_id")).to_parquet(tmp_path / "c.parquet", row_group_size=2)
    found = rows(pk.read_codes(tmp_path / "c.parquet"), "patient_id", "code")
    assert found == ["10 I10", "12 L20.9", "12 J45", "14 I10"]


def test_lists_of_codes_and_unused_categories(rows):
    table = pd.DataFrame({"patient_id": [7], "date": "2020-03-25", "code": [["I10", "L209"]]})
    assert rows(pk.read_codes(table), "code") == ["I10", "L20.9"]
    assert rows(pk.read_codes(table.assign(code=pd.Categorical(["I10"], ["42", "I10"]))), "code") == ["I10"]


@pytest.mark.parametrize(
    ("written", "date_format", "days"),
    [
        ([1950, -365], "sas", ["1965-05-04", "1959-01-01"]),
        ([1950, 1960], "sas", ["1950-07-01", "1960-07-01"]),
        ([1585094400000, 190080000000], "unix-ms", ["2020-03-25", "1976-01-10"]),
    ],
)
def test_counted_dates_that_look_like_written_ones(rows, written, date_format, days):
    patients = pk.read_patients(pd.DataFrame({"patient_id": [1, 2], "dob": written}), date_format=date_format)
    assert rows(patients, "birth_date") == days


def test_a_workbook_with_several_tables(tmp_path, rows):
    book = openpyxl.Workbook()
    sheets = {
        "notes": [["patient_id", "note_id", "date", "text"], [1, "a", "2020-03-25", "Rash"]],
        "2020": [
            [],
            [None, "patient_id", "date", "code"],
            [None, 1, "2020-03-25", "I10"],
            [None, 0, "2020-03-26", "L20"],
        ],
        "2021": [["Code", "Date", "Patient ID"], ["J45", "2021-03-25", 2]],
        "2022": [["patient_id", "date", "code", "clinic"], [3, "2022-03-25", "I10", "north"]],
        "people": [["patient_id", "sex"], [1, "F"], [4, "M"]],
    }
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book["2020"].merge_cells("B3:B4")
    book.save(path := tmp_path / "study.xlsx")
    export = pk.read_export(tmp_path)
    for codes in (pk.read_codes([path, path]), export.codes):
        assert rows(codes, "patient_id", "code") == ["1 I10", "1 L20", "2 J45", "3 I10"]
        assert len({part.fingerprint for part in codes.parts}) == 2
    assert rows(pk.read_patients(path)) == rows(export.patients) == ["1 None female", "4 None male"]
    assert rows(pk.read_notes(path), "text") == rows(export.notes, "text") == ["Rash"]


def test_procedures_filed_under_plain_icd(write, rows):
    facts = ["ICD9:45.13,,", "ICD10:0DTJ4ZZ,,", "ICD9:045.13,,", "DEM|SEX:f,,", "LOINC:1-1,L,5", "LOINC:1-1,E,6"]
    header = "patient_num,start_date,concept_cd,tval_char,nval_num"
    i2b2 = write("f.csv", header, *(f"7,2020-03-25,{fact}" for fact in facts))
    assert rows(pk.read_codes(i2b2), "system", "code", "value") == [
        "ICD9PROC 45.13 None",
        "ICD10PCS 0DTJ4ZZ None",
        "ICD9CM 045.13 None",
        "LOINC 1-1 5.0",
        "LOINC 1-1 6.0",
    ]
    rpdr = write(
        "Prc.txt", "EMPI|Date|Procedure_Name|Code_Type|Code", "7|1/2/2020|a|ICD9|45.13", "7|1/2/2020|b|CPT|99213"
    )
    assert rows(pk.read_codes(rpdr), "system", "code") == ["ICD9PROC 45.13", "CPT 99213"]


def test_epic_placeholders_and_category_numbers(write, rows):
    path = write("d.csv", "PAT_ID,CONTACT_DATE,CURRENT_ICD9_LIST,CURRENT_ICD10_LIST", "Z1,2020-03-25,691.8,IMO0002")
    assert rows(pk.read_codes(path), "system", "code") == ["ICD9CM 691.8"]
    path = write("p.csv", "PAT_ID,SEX_C", "Z1,1", "Z2,2", "Z3,3")
    assert rows(pk.read_patients(path), "sex") == ["female", "male", "None"]


def test_omop_with_only_timestamps_and_with_observations(write, rows):
    header = "person_id,condition_start_datetime,condition_source_value,source_vocabulary"
    folder = write("condition_occurrence.csv", header, "7,2020-03-25 05:00:00 UTC,E11.9,ICD10CM").parent
    header = "person_id,observation_date,observation_source_value,observation_source_concept_id"
    write("observation.csv", header, "7,2020-03-26,V103,1", "7,2020-03-27,100,2")
    write("concept.csv", "concept_id,vocabulary_id,concept_code", "1,ICD9CM,V10.3", "2,Survey,100")
    assert rows(pk.read_export(folder).codes) == ["7 2020-03-25 ICD10CM E11.9", "7 2020-03-26 ICD9CM V10.3"]


def test_mimic_notes_with_only_a_day(write, rows):
    header = "SUBJECT_ID,CHARTDATE,CHARTTIME,ISERROR,TEXT"
    path = write("NOTEEVENTS.csv", header, "7,2151-08-04,,,Rash", "7,2151-08-04,,1,Wrong")
    assert rows(pk.read_notes(path)) == ["7 2151-08-04 Rash"]


def test_a_race_in_two_cases_is_one_column():
    patients = pd.DataFrame({"patient_id": [1, 2, 3, 4], "race": ["White", "WHITE", "White", "Asian"]})
    found = pk.build_features(patients=patients, demographics=True).to_frame().filter(like="race")
    assert found.to_dict("list") == {"VALUE:race=Asian": [0, 0, 0, 1], "VALUE:race=White": [1, 1, 1, 0]}
