import pandas as pd
import pytest

import phenokit as pk
from phenokit.io import read_table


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
