import numpy as np
import pandas as pd
import pytest

import phenokit as pk

TEXTS = [
    ("1", "2020-01-01", "BMI 30. No pain, BP 150/90. Her mother's BMI is 45."),
    ("1", "2021-01-01", "BMI 34. Goal BMI 25. HbA1c 53 mmol/mol."),
    ("2", "2021-01-01", "BMI was not taken. A1c 6.0%."),
]
NOTES = pd.DataFrame(TEXTS, columns=["patient_id", "date", "text"]).assign(note_id=["a", "b", "c"])
CODES = pd.DataFrame(
    {"patient_id": ["1", "3"], "date": "2022-01-01", "system": "LOINC", "code": "39156-5", "value": [41.0, 22.0]}
)
BMI = "LOCAL:body_mass_index"


@pytest.fixture(scope="module")
def mentions():
    return pk.Annotator(["obesity", "hypertension", "type_2_diabetes"]).annotate(NOTES)


def column(features, name):
    return features.to_frame()[name].sort_index().to_numpy(float)


@pytest.mark.parametrize(("summary", "expected"), [("mean", 35), ("first", 30), ("max", 41)])
def test_the_patients_own_values_are_pooled_with_coded_ones(mentions, summary, expected):
    values = {"BMI": ["LOINC:39156-5", BMI]}
    features = pk.build_features(notes=NOTES, mentions=mentions, codes=CODES, values=values, value_summary=summary)
    np.testing.assert_allclose(column(features, "VALUE:BMI"), [expected, np.nan, 22])


def test_mentions_alone_give_values_in_one_unit(mentions):
    features = pk.build_features(
        mentions=mentions, values={"A1c": "LOCAL:hemoglobin_a1c", "BP": "LOCAL:blood_pressure"}
    )
    np.testing.assert_allclose(column(features, "VALUE:A1c"), [7.0, 6.0], atol=0.01)
    assert [column(features, name)[0] for name in ("VALUE:BP", "VALUE:BP diastolic")] == [150, 90]


@pytest.mark.parametrize("codes", [None, CODES])
def test_a_column_is_named_after_its_concept(mentions, codes):
    assert column(pk.build_features(mentions=mentions, codes=codes, values=BMI), f"VALUE:{BMI}")[0] == 32


def test_mentions_without_values_are_warned_of(mentions):
    with pytest.warns(pk.PhenokitWarning, match="No code or mention has a value"):
        pk.build_features(mentions=mentions.drop(columns=["value", "unit"]), values=BMI)
