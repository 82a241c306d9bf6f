import pandas as pd
import pytest

import phenokit as pk
from phenokit.io import read_labels


def written(tmp_path, content):
    (tmp_path / "t.csv").write_text(content, "utf-8")
    return tmp_path / "t.csv"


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
