"""The mentions contract: every kind of source gives the same result in every consumer."""

import warnings

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import phenokit as pk
from phenokit.atopic_dermatitis import Recipe
from phenokit.core import schema
from phenokit.io.mentions import Mentions

NOTES = pd.DataFrame(
    {
        "patient_id": ["007", "007", "8"],
        "note_id": ["1", "2", "3"],
        "date": ["2019-03-25", "2020-04-26", "2021-05-27"],
        "text": ["No itching.", "Seen today. Itching persists.", "Her mother has eczema."],
    }
)
MEDSPACY = {"concept": "label_", "start": "start_char", "end": "end_char"} | {f: f"is_{f}" for f in schema.FLAGS}


def medspacy_style(frame):
    table = frame[["patient_id", "note_id", "date", "text", *MEDSPACY]].rename(columns=MEDSPACY)
    return table.assign(date=pd.to_datetime(table["date"]).dt.strftime("%m/%d/%Y"), start=0)


def saved(frame, path):
    path.parent.mkdir(exist_ok=True)
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return path


SOURCES = {
    "annotation run": lambda frame, home: home / "run",
    "pandas": lambda frame, home: frame,
    "polars": lambda frame, home: pl.from_pandas(frame),
    "lazy polars": lambda frame, home: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame, home: pa.Table.from_pandas(frame),
    "csv": lambda frame, home: saved(frame, home / "mentions.csv"),
    "parquet": lambda frame, home: saved(frame, home / "mentions.parquet"),
    "parquet folder": lambda frame, home: saved(frame, home / "parts" / "part-0.parquet").parent,
    "medspacy": lambda frame, home: medspacy_style(frame),
    "medspacy csv": lambda frame, home: saved(medspacy_style(frame).rename(columns=str.upper), home / "theirs.csv"),
}


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    home, annotator = tmp_path_factory.mktemp("mentions"), pk.Annotator(pk.Dictionary.load("atopic_dermatitis"))
    annotator.annotate_to(NOTES, home / "run", workers=1)
    return pd.read_parquet(home / "run"), home


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_in_every_consumer(kind, annotated, tmp_path):
    source, itch = SOURCES[kind](*annotated), annotated[0]["concept"][0]

    features = pk.build_features(mentions=source, also="negated")
    assert features.to_frame()[["HU", itch, f"NEGATED:{itch}"]].values.tolist() == [[2, 1, 1], [1, 0, 0]]

    evidence = pk.Evidence(features, pk.Phenotype("itch", nlp=itch), mentions=source, notes=NOTES)
    cohort = pk.build_cohort(pd.DataFrame({"itch": [0.9, 0.1]}, index=["007", "8"]), evidence)
    assert cohort["first_date"].dt.strftime("%F").fillna("").tolist() == ["2020-04-26", ""]
    shown = evidence.mentions_of(["007"], [itch])
    assert shown[["text", "after", "counted"]].values.tolist() == [
        ["itching", ".", False],
        ["Itching", " persists.", True],
    ]

    assert pk.export_note_nlp(source, tmp_path / "note_nlp.csv", notes=NOTES) == 3
    rows = pd.read_csv(tmp_path / "note_nlp.csv")
    assert rows[["note_id", "offset", "term_exists"]].values.tolist() == [[1, 3, "N"], [2, 12, "Y"], [3, 15, "N"]]
    assert rows["snippet"][1].endswith("Itching persists.")

    with warnings.catch_warnings(record=True, action="always") as caught:
        described = Recipe().features(mentions=source)
    assert any("no column 'site'" in str(warning.message) for warning in caught) == ("medspacy" in kind)
    assert {patient: row.index[row > 0].tolist() for patient, row in described.iterrows()} == {
        "007": ["NLP pruritus (patient, positive)", "NLP pruritus (patient, negative)"],
        "8": ["NLP AD/eczema (family history, positive)"],
    }


def test_patient_concept_and_a_flag_are_enough_except_for_note_nlp(annotated, tmp_path):
    itch = annotated[0]["concept"][0]
    bare = pd.DataFrame({"patient_id": [7, 7], "concept": itch, "is_negated": ["no", "yes"]})
    evidence = pk.Evidence(pk.build_features(mentions=bare), pk.Phenotype("itch", nlp=itch), mentions=bare, notes=NOTES)
    explanation = pk.explain("7", "itch", pd.DataFrame({"itch": [0.9]}, index=["7"]), evidence)
    assert explanation.mentions["counted"].tolist() == [True, False]
    assert "not counted" in str(explanation)
    assert "negated" in explanation.to_html()
    with pytest.warns(pk.PhenokitWarning, match="site"):
        assert Recipe().support(mentions=bare).criteria.loc["7", "pruritus"] == 1
    with pytest.raises(pk.InputError, match="no column 'note_id'"):
        pk.export_note_nlp(bare, tmp_path / "note_nlp.csv")


@pytest.mark.filterwarnings("ignore:The mentions have no column")
def test_the_recipe_learns_a_mentions_note_type_from_the_notes(annotated):
    notes = NOTES.assign(note_type=["Office visit", "Telephone", "Office visit"])
    described = Recipe().features(notes=notes, mentions=medspacy_style(annotated[0])).loc["007"]
    assert described.index[described > 0].tolist() == ["NLP pruritus (patient, negative)"]


def test_a_column_that_the_schema_gains_is_null_in_an_older_folder(annotated, monkeypatch):
    monkeypatch.setattr(schema, "MENTIONS", schema.MENTIONS.append(pa.field("later", pa.float64())))
    assert Mentions(annotated[1] / "run").table({"patient_id": ["007"]})["later"].to_pylist() == [None, None]


def test_another_tool_may_hash_sentences_as_text():
    theirs = pd.DataFrame({"patient_id": "1", "concept": "C1", "negated": 0, "sentence_hash": ["9f", "9f", "a0"]})
    assert pk.build_features(mentions=theirs, count="sentences").to_frame()["C1"].tolist() == [2]
