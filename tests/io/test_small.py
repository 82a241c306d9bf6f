import pandas as pd
import pytest

import phenokit as pk
from phenokit.io import read_labels, read_table


def written(tmp_path, content):
    (tmp_path / "t.csv").write_text(content, "utf-8")
    return tmp_path / "t.csv"


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    path = written(tmp_path, 'My terms\n\nConcept;TERM ;Mine\n007;" a\nb ";NA\n;;\nC2;c\n')
    table = read_table(path, ["concept", "term"], ["group"])
    assert table.to_dict("index") == {
        4: {"concept": "007", "term": "a\nb", "Mine": "NA"},
        6: {"concept": "C2", "term": "c", "Mine": ""},
    }


def test_a_spreadsheet_with_a_cover_sheet(tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["x"]}).to_excel(book, sheet_name="cover")
        pd.DataFrame({"concept": [12, "007"]}).to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    assert read_table(tmp_path / "t.xlsx", ["concept"])["concept"].to_dict() == {4: "12", 5: "007"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("concept,name\n", "no column 'term'. Its columns are 'concept', 'name'"),
        ("concept,term\nC1,eczema, atopic\n", "row 2, does not fit"),
        ("concept,term,term\nC1,a,b\n", "more than one column"),
        ("p1,2020-03-25,has secret words\n", "does not look like a header"),
        ("Pt is well, seen today, has secret words\n", "does not look like a header"),
    ],
)
def test_faults_name_their_place(tmp_path, content, message):
    with pytest.raises(pk.InputError, match=message):
        read_table(written(tmp_path, content), ["concept", "term"])


def test_labels_keep_unknown_apart_from_no(tmp_path):
    path = written(tmp_path, "Patient ID,asthma,eczema,comment\n007,Yes,0.0,seen\n8,,1,twice\n8,no,1,\n9\n")
    with pytest.warns(pk.PhenokitWarning, match="'comment'"):
        labels = read_labels(path)
    assert labels.fillna(-1).T.to_dict("list") == {"007": [1, 0], "8": [0, 1], "9": [-1, -1]}


def test_labels_from_a_series():
    assert read_labels(pd.Series([True, False], [7, 9], name="asthma"))["asthma"].to_dict() == {"7": 1, "9": 0}


@pytest.mark.parametrize(
    ("rows", "message"),
    [("1,1\n2,2\n3,2\n", "row 3, column 'a'"), ("1,1\n1,0\n", "both case and control"), (",1\n", "row 2, has no")],
)
def test_doubtful_labels_are_refused(tmp_path, rows, message):
    with pytest.raises(pk.InputError, match=message):
        read_labels(written(tmp_path, "patient_id,a\n" + rows))
