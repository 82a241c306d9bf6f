import pandas as pd
import pytest

import phenokit as pk
from phenokit import InputError
from phenokit.cohort import export_note_nlp
from phenokit.core.schema import FLAGS

TEXTS = ["Café.\n=No asthma. Past asthma.", "x " * 300 + "asthma" + " y" * 300]
NOTES = pd.DataFrame({"patient_id": "1", "note_id": ["-9223372036854775807", "2"], "date": "2020-01-01", "text": TEXTS})
MENTIONS = pd.DataFrame(
    {
        "note_id": NOTES["note_id"][[1, 0, 0]].tolist(),
        "start": [600, 10, 23],
        "end": [606, 16, 29],
        "text": "asthma",
        "concept": ["LOCAL:x", "C0004096", "C0004096"],
        **dict.fromkeys(FLAGS, False),
        "sentence_start": [0, 6, 18],
        "sentence_end": [1206, 17, 30],
    }
).assign(negated=[False, True, False], historical=[False, False, True])


def test_rows_by_hand(tmp_path):
    concepts = pd.DataFrame({"concept": ["C0004096"], "concept_id": [12345]})
    assert export_note_nlp(MENTIONS, tmp_path / "n.csv", notes=NOTES, concept_map=concepts, first_id=10) == 3
    table = pd.read_csv(tmp_path / "n.csv", dtype=str)
    columns = ["note_nlp_id", "note_id", "offset", "note_nlp_concept_id", "term_exists", "term_temporal"]
    assert table[columns].to_numpy().tolist() == [
        ["10", "-9223372036854775807", "10", "12345", "N", "present"],
        ["11", "-9223372036854775807", "23", "12345", "Y", "past"],
        ["12", "2", "600", "0", "Y", "present"],
    ]
    assert table["snippet"][:2].tolist() == ["'=No asthma.", "Past asthma."]
    assert len(table["snippet"][2]) <= 250
    assert "x asthma y" in table["snippet"][2]
    assert table["term_modifiers"][2].startswith("concept=LOCAL:x;negated=false")


def test_a_guarded_snippet_still_fits_its_column(tmp_path):
    notes = NOTES.assign(text=[TEXTS[0], "=" * 600 + "asthma" + "=" * 600])
    export_note_nlp(MENTIONS, tmp_path / "n.csv", notes=notes)
    assert pd.read_csv(tmp_path / "n.csv")["snippet"].str.len().max() <= 250


def test_without_notes_there_is_no_snippet(tmp_path):
    export_note_nlp(MENTIONS, tmp_path / "n.parquet")
    table = pd.read_parquet(tmp_path / "n.parquet")
    assert table["snippet"].isna().all()
    assert table["lexical_variant"].tolist() == ["asthma"] * 3


@pytest.mark.parametrize(
    ("mentions", "notes", "message"),
    [
        (MENTIONS.assign(note_id="a-1"), None, "integers"),
        (MENTIONS, NOTES[:1], "not the notes"),
        (MENTIONS, NOTES.assign(text=TEXTS[::-1]), "not the notes"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, mentions, notes, message):
    with pytest.raises(InputError, match=message):
        export_note_nlp(mentions, tmp_path / "n.csv", notes=notes)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", [1, -1])
def test_snippets_need_only_some_mentions_in_memory(tmp_path, monkeypatch, step):
    monkeypatch.setattr("phenokit.cohort.omop._ROWS_HELD", 7)
    monkeypatch.setattr("phenokit.io.tables.raw.BATCH_ROWS", 10)
    texts = [f"Day {day} with asthma." for day in range(120)]
    notes = pd.DataFrame({"patient_id": "1", "note_id": range(120), "date": "2020-03-25", "text": texts})
    mentions = pk.Annotator("asthma").annotate(notes)
    (tmp_path / "mentions").mkdir()
    for start in range(0, 120, 8):
        mentions[start : start + 8].to_parquet(tmp_path / "mentions" / f"{start:03}.parquet")
    pk.export_note_nlp(tmp_path / "mentions", tmp_path / "out.csv", notes=notes[::step])
    assert pd.read_csv(tmp_path / "out.csv").sort_values("note_id")["snippet"].tolist() == texts
    with pytest.raises(pk.InputError, match="not the notes"):
        pk.export_note_nlp(tmp_path / "mentions", tmp_path / "out.csv", notes=notes[:-1][::step])


def test_what_is_only_to_be_ruled_out_does_not_exist(tmp_path):
    exists = {
        "CT to exclude asthma.": "N",
        "R/O asthma": "N",
        "Differential diagnosis:\n- asthma\n- reflux": "N",
        "Asthma vs. reflux.": "N",
        "I doubt asthma.": "N",
        "Asthma seems unlikely.": "N",
        "Probable asthma.": "Y",
        "Possible asthma.": "Y",
        "Asthma; rule out pneumonia.": "Y",
    }
    notes = pd.DataFrame({"patient_id": 1, "note_id": range(len(exists)), "date": "2020-01-01", "text": list(exists)})
    mentions = pk.Annotator(pk.Dictionary.load("asthma")).annotate(notes)
    export_note_nlp(mentions[mentions["text"].str.lower() == "asthma"], tmp_path / "n.csv")
    assert pd.read_csv(tmp_path / "n.csv")["term_exists"].tolist() == list(exists.values())
