import pandas as pd
import pyarrow as pa
import pytest

import phenokit as pk
from phenokit.io import missing, read_labels

READINGS = [words for words in vars(missing).values() if isinstance(words, missing.MissingWords)]


@pytest.mark.parametrize("words", READINGS)
def test_arrow_pandas_and_patterns_agree(words):
    cells = ["", "NA", "na", "None", "Null", "\\N", "\\n", "-", ".", "x", "unknown", "#REF!"]
    expected = [cell in words for cell in cells]
    assert words.in_array(pa.array(cells)).to_pylist() == expected
    assert words.in_series(pd.Series(cells)).tolist() == expected
    assert pd.Series(cells).str.fullmatch(words.pattern).tolist() == expected


@pytest.mark.filterwarnings("ignore::phenokit.core.errors.PhenokitWarning")
def test_na_is_sodium_but_no_diagnosis(rows):
    table = pd.DataFrame({"system": ["LAB", "ICD10", "ICD10", "LAB"], "code": ["NA", "NA", "#N/A", "NULL"]})
    assert rows(pk.read_codes(table.assign(patient_id="a", date="2020-03-25")), "system", "code") == ["LAB NA"]


def test_none_is_no_unknown_label():
    def answers(word):
        return read_labels(pd.DataFrame({"patient_id": [1, 2], "asthma": ["yes", word]}))["asthma"]

    assert answers("<NA>").isna().tolist() == [False, True]
    with pytest.raises(pk.InputError, match="is not a label"):
        answers("none")
