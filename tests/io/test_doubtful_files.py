"""Files that may have lost something are refused with a remedy that works, and their sound look-alikes are read."""

import pytest

import phenokit as pk

LINES = "note_id,patient_id,date,line,text"
CODES = "patient_id,date,code"


def numbered(write, *notes):
    lines = (f"{note},{note},2021-02-03,{line},L{line}" for note, numbers in enumerate(notes) for line in numbers)
    return write("n.csv", LINES, *lines)


@pytest.mark.parametrize("numbers", [[1, 3], [2, 3], [2, 4], [10, 30, 40]])
def test_a_note_that_lacks_a_line(write, rows, numbers):
    with pytest.raises(pk.InputError, match=r"row 2 lacks a line.*blank_gaps"):
        rows(pk.read_notes(path := numbered(write, numbers)))
    assert rows(pk.read_notes(path, blank_gaps=True), "text") == ["\n".join(f"L{line}" for line in numbers)]


@pytest.mark.parametrize("notes", [[[0, 1]], [[10, 20], [10]], [[1, 2], [3], [4, 5]]])
def test_other_ways_to_number_lines(write, rows, notes):
    expected = ["\n".join(f"L{line}" for line in numbers) for numbers in notes]
    assert rows(pk.read_notes(numbered(write, *notes)), "text") == expected


@pytest.mark.parametrize("names", [["11_a", "11_b"], ["note_001", "note_002"], ["100-01", "100-02"], ["7", "note3"]])
def test_file_names_that_are_no_ids(write, rows, tmp_path, names):
    for name in names:
        write(f"{name}.txt", "Gout.")
    with pytest.raises(pk.InputError, match="whose notes they are"):
        pk.read_notes(tmp_path)
    with pytest.warns(pk.PhenokitWarning, match="without a date"):
        assert rows(pk.read_notes(tmp_path, file_names="{patient_id}.txt"), "patient_id") == names


def test_file_names_that_are_ids(write, rows, tmp_path):
    for name in (names := ["007", "MRN-12", "Z99"]):
        write(f"{name}.txt", "Gout.")
    with pytest.warns(pk.PhenokitWarning, match="whole name"):
        assert rows(pk.read_notes(tmp_path), "patient_id") == names


@pytest.mark.parametrize("line", ["2,2021-02-03,E11,9", "2", "2,x,2021-02-03,E11.9"])
def test_a_row_of_codes_that_does_not_fit(write, rows, line):
    with pytest.raises(pk.InputError, match="row 3, has more or fewer cells"):
        rows(pk.read_codes(write("c.csv", CODES, "1,2021-02-03,I10", line, "3,2021-02-03,I10")))


def test_empty_cells_left_off_a_wide_row(write, rows):
    lines = ["patient_id,date,dx1,dx2,dx3,dx4,dx5", "1,2021-02-03,I10,,,,", "2,2021-02-03,E119"]
    assert rows(pk.read_codes(write("c.csv", *lines)), "patient_id", "code") == ["1 I10", "2 E11.9"]


def test_notes_that_are_all_empty(write, rows, tmp_path):
    with pytest.raises(pk.InputError, match="has any text"):
        rows(pk.read_notes(write("a.csv", "patient_id,date,text", "1,2021-02-03,", "2,2021-02-03,NULL")))
    write("b.csv", "patient_id,date,text", "3,2021-02-03,Gout.")
    with pytest.warns(pk.PhenokitWarning, match="no text: 2"):
        assert rows(pk.read_notes(tmp_path), "text") == ["Gout."]


@pytest.mark.parametrize("line", ["fever,chills,rash", "Lungs,clear to auscultation,no wheeze"])
def test_a_list_in_a_note_is_no_patient_where_ids_are_words(write, rows, line):
    path = write("n.csv", "patient_id,date,text", "ann,2021-02-03,Has", line, "bo,2021-02-04,Gout", "cy,,Well")
    with pytest.raises(pk.InputError, match="could be a row"):
        rows(pk.read_notes(path))


def test_a_rule_under_the_header_and_a_client_s_null(write, rows):
    lines = ["patient_id|date|text", "----------|----|----", "1|2021-02-03|Gout", "[NULL]|2021-02-03|Flu"]
    with pytest.warns(pk.PhenokitWarning, match="no patient id: 1"):
        assert rows(pk.read_notes(write("n.csv", *lines))) == ["1 2021-02-03 Gout"]


@pytest.mark.parametrize(("male", "female"), [(1, 2), (1, 0), ("M", "K")])
def test_sexes_in_a_site_s_own_codes(write, rows, male, female):
    path = write("p.csv", "patient_id,sex", f"a,{male}", f"b,{female}", f"c,{female}")
    with pytest.raises(pk.InputError, match="sex_names"):
        rows(pk.read_patients(path))
    patients = pk.read_patients(path, sex_names={male: "male", female: "F"})
    assert rows(patients, "sex") == ["male", "female", "female"]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("code", "\"['I10', 'E119']\"", ["ICD10CM I10", "ICD10CM E11.9"]),
        ("code", "{I10}", ["ICD10CM I10"]),
        ("dx1,ECODE1", "4019,E8889", ["ICD9CM 401.9", "ICD9CM E888.9"]),
        ("system,code", "http://www.cms.gov/Medicare/Coding/ICD10,K21.9", ["ICD10CM K21.9"]),
    ],
)
def test_diagnoses_in_other_wrappings(write, rows, header, cells, expected):
    path = write("c.csv", f"patient_id,date,{header}", f"1,2012-02-03,{cells}")
    assert rows(pk.read_codes(path), "system", "code") == expected


def test_an_omop_source_value_that_names_its_system(write, rows):
    header = "person_id,condition_concept_id,condition_start_date,condition_source_value"
    path = write("condition_occurrence.csv", header, "1,0,2019-02-03,ICD9:V10.3", "1,0,2019-02-03,own:12")
    assert rows(pk.read_codes(path), "system", "code") == ["ICD9CM V10.3", "LOCAL OWN:12"]


@pytest.mark.parametrize("line", ["1,1,2021-02-03,,is denied", ",1,2021-02-03,2,is denied"])
def test_a_line_that_has_no_place_in_its_note(write, rows, line):
    with pytest.raises(pk.InputError, match="row 3, has text but lacks"):
        rows(pk.read_notes(write("n.csv", LINES, "1,1,2021-02-03,1,Asthma", line)))


def test_hashed_ids_may_by_chance_be_words_numbers_or_dates(write, rows):
    ids = [*(f"9f{n}a07c3" for n in range(8)), "deadbeef", "12345678", "4dec1234"]
    lines = ["patient_id,date,text", *(f"{patient},2021-02-03,Gout" for patient in ids)]
    assert rows(pk.read_notes(write("n.csv", *lines)), "patient_id") == ids
    with pytest.raises(pk.InputError, match="Export it again"):
        rows(pk.read_notes(write("n.csv", *lines, "Potassium,2021-02-03,low")))


def test_a_remark_with_a_comma_under_codes(write, rows):
    path = write("c.csv", CODES, "1,2021-02-03,E11.90G", "2,2021-02-03,S72.001G", "Holds PHI, do not forward.")
    with pytest.warns(pk.PhenokitWarning, match="malformed row: 1"):
        assert rows(pk.read_codes(path), "code") == ["E11.90", "S72.001G"]


def test_a_total_under_numbered_lines(write, rows):
    with pytest.warns(pk.PhenokitWarning, match="no patient id: 1"):
        assert rows(pk.read_notes(write("n.csv", LINES, "1,1,2021-02-03,1,Gout", "Total,,,4,")), "text") == ["Gout"]
