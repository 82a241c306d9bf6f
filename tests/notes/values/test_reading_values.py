from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phenokit as pk
from phenokit.notes.values.measures import BUILT_IN
from phenokit.notes.values.reading import read_value

NAMES = [
    "bmi",
    "body mass index",
    "bp",
    "blood pressure",
    "ef",
    "ejection fraction",
    "a1c",
    "hba1c",
    "egfr",
    "gfr",
    "ige",
    "easi",
    "scorad",
]
LINES = Path(__file__).with_name("values.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.split(" => ") for line in LINES if not line.startswith("#")]


def notes(*texts):
    return pd.DataFrame({"patient_id": "1", "note_id": range(len(texts)), "date": "2024-05-01", "text": texts})


def written(mention):
    if pd.isna(mention.value):
        return "-"
    sign, unit = ("" if pd.isna(cell) else cell for cell in (mention.comparator, mention.unit))
    return f"{sign}{mention.value:g}{'' if pd.isna(mention.diastolic) else f'/{mention.diastolic:g}'} {unit}".strip()


@pytest.fixture(scope="module")
def mentions():
    annotator = pk.Annotator(pd.DataFrame({"concept": [f"LOCAL:{name}" for name in NAMES], "term": NAMES}))
    return annotator.annotate(notes(*(text.replace("\\n", "\n") for text, _ in CASES)))


@pytest.mark.parametrize("line", range(len(CASES)), ids=[text for text, _ in CASES])
def test_a_text_gives_its_values(mentions, line):
    assert " | ".join(map(written, mentions[mentions.note_id == str(line)].itertuples())) == CASES[line][1]


def test_the_bundled_dictionaries_give_values():
    names = [
        "obesity",
        "hypertension",
        "heart_failure",
        "type_2_diabetes",
        "chronic_kidney_disease",
        "atopic_dermatitis",
    ]
    annotator = pk.Annotator(names)
    text = "Elevated BMI of 33. BP 150/90. EF 35%. HbA1c 7.2. eGFR 45. IgE was elevated at 900. EASI 16. SCORAD 40."
    found = annotator.annotate(notes(text, "High blood pressure at 45. Her blood pressure medication, 40 daily."))
    assert found.value.dropna().tolist() == [33, 150, 35, 7.2, 45, 900, 16, 40]
    assert [entity._.mention["value"] for entity in annotator.nlp("BMI 31").ents] == [31]


TERMS = pd.DataFrame({"concept": ["LOCAL:ldl", "LOCAL:phq", "LOCAL:bmi"], "term": ["LDL", "PHQ-9", "BMI"]})
MEASURES = pd.DataFrame(
    {"concept": TERMS.concept, "unit": ["mg/dL", "", "kg/m2"], "min": [10, 0, 5], "max": [600, 27, 9]}
)


def test_a_dictionary_adds_its_own_measurements(tmp_path):
    dictionary = pk.Dictionary.from_tables(terms=TERMS, measures=MEASURES)
    saved = pk.Dictionary.load(dictionary.save(tmp_path / "saved"))
    assert saved.fingerprint == dictionary.fingerprint != pk.Dictionary.load(TERMS).fingerprint
    found = pk.Annotator(saved).annotate(notes("LDL 131. LDL 3.4 mmol/L. LDL 3.4. PHQ-9 12/27. BMI 8. BMI 30."))
    assert list(map(written, found.itertuples())) == ["131 mg/dL", "3.4 mmol/L", "-", "12", "8 kg/m2", "-"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"min": ["low", "0", "5"]}, "the min is 'low'"),
        ({"max": ["1,200", "27,5", "9.125"]}, "the max is '1,200'. Write a plain number, such as 1200 or 0.5.$"),
        ({"max": [5, 27, 9]}, "not below the max"),
        ({"concept": ["LOCAL:x", "LOCAL:phq", "LOCAL:bmi"]}, "'LOCAL:x' has no term"),
        ({"concept": "LOCAL:ldl"}, "on an earlier row"),
    ],
)
def test_a_wrong_measure_is_named(change, message):
    with pytest.raises(pk.InputError, match=message):
        pk.Dictionary.from_tables(terms=TERMS, measures=MEASURES.assign(**change))


PIECES = [
    *[
        "0",
        "7",
        "12",
        "35",
        "120",
        "2019",
        ".",
        ",",
        "/",
        "-",
        "%",
        "<",
        "=",
        ":",
        "(",
        ")",
        "to",
        "from",
        "and",
        "was",
        "goal",
        "mg",
        "kg/m2",
        "May",
    ],
    " ",
    "\n",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from(list(BUILT_IN.values())))
def test_any_text_gives_a_plausible_value_or_none(pieces, measure):
    value = read_value("", "test", " " + "".join(pieces), measure)
    assert value is None or measure.low <= value.value <= measure.high
