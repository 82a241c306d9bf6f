import numpy as np
import pandas as pd
import pytest

from phenokit import InputError, PhenokitWarning
from phenokit.evaluation import as_probabilities, load_labels
from phenokit.io.tables.writing import write_table


def written(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    return tmp_path / "table.csv"


def test_a_wide_table_keeps_its_weights(tmp_path):
    table = load_labels(written(tmp_path, "patient_id;asthma;copd;Weight\n007;yes;0;1,5\n008;no;;40\n"))
    assert table.drop(columns="stratum").to_numpy().tolist() == [
        ["007", "asthma", 1, 1.5],
        ["008", "asthma", 0, 40],
        ["007", "copd", 0, 1.5],
    ]
    assert load_labels(table).to_numpy().tolist() == table.to_numpy().tolist()


def test_unlabelled_charts_hand_their_weight_to_their_stratum():
    rows = {"patient_id": list("abcd"), "label": [1, None, 0, 0], "weight": [2, 2, 9, 9], "stratum": list("hhll")}
    with pytest.warns(PhenokitWarning, match="1 of 4 charts"):
        assert load_labels(pd.DataFrame(rows).assign(phenotype="x"))["weight"].tolist() == [4, 9, 9]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient_id,phenotype,label\na,x,maybe so\n", "row 2, column 'label'"),
        ("patient_id,phenotype,label\na,x,1\na,x,0\n", "both case and control"),
        ("patient_id,x,weight\na,1,\n", "row 2, column 'weight'"),
        ("patient_id,x,stratum\na,1,high\n", "no weights"),
        ("patient_id,x,weight,stratum\na,1,2,high\nb,,9,low\n", "stratum 'low'"),
    ],
)
def test_bad_labels_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_labels(written(tmp_path, text))


def test_probabilities_as_a_european_spreadsheet_saves_them(tmp_path):
    table = as_probabilities(written(tmp_path, "Patient_ID;x\n007;0,125\n008;\n009;1,5E-07\n"))
    assert table.index.tolist() == ["007", "008", "009"]
    np.testing.assert_array_equal(table["x"], [0.125, np.nan, 1.5e-7])


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,85%", "row 2, column 'x'"), ("a,85", "between 0 and 1"), ("a,0\na,1", "twice"), ("1.2E+18,0", "rounded")],
)
def test_bad_probabilities_are_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        as_probabilities(written(tmp_path, f"patient_id,x\n{rows}\n"))


def test_a_thousands_mark_in_a_weight(tmp_path):
    table = load_labels(written(tmp_path, 'patient_id,x,weight\na,1,2.5\nb,0,"1,200"\n'))
    assert table["weight"].tolist() == [2.5, 1200]


def test_probabilities_come_back_as_they_were_written(tmp_path):
    table = pd.DataFrame({"patient_id": ["=1+1", "-5", "NA", "007"], "@x": [0.1, np.nan, 1, 1 / 3], "y": np.nan})
    write_table(table, tmp_path / "table.csv")
    pd.testing.assert_frame_equal(as_probabilities(tmp_path / "table.csv"), as_probabilities(table))
    assert list(as_probabilities(tmp_path / "table.csv", ["y"])) == ["y"]


def test_spellings_of_one_phenotype_are_joined(tmp_path):
    table = load_labels(written(tmp_path, "patient_id,phenotype,label\na,Gout.,1\nb,gout,0\nc,gout,0\n"))
    assert table["phenotype"].tolist() == ["gout"] * 3
