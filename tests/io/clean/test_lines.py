import random
import textwrap

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenokit as pk
from phenokit.io import as_records

pytestmark = pytest.mark.filterwarnings("error::phenokit.core.errors.PhenokitWarning")
SENTENCE = "denies cough wheeze at night and reports gout of the left toe since 2019"


def table(notes, line="line_number"):
    rows = [["p", note, at, "2020-03-25", text] for note, own in enumerate(notes) for at, text in enumerate(own, 1)]
    random.Random(0).shuffle(rows)
    return pd.DataFrame(rows, columns=["patient_id", "note_id", line, "date", "text"])


def joined(notes):
    return pk.read_notes(table(notes)).to_frame()["text"].tolist()


def prose(seed, words):
    return " ".join(random.Random(seed).choices(SENTENCE.split(), k=words))


@pytest.mark.parametrize(
    "notes",
    [
        [["No cough", "No fever", "Gout"]],
        [["Denies pain", None, "Gout"], ["Denies pain", "Gout"]],
        [["Denies chest pain", "Gout"]] * 9,
        [[prose(1, 70), "Gout", "Plan"]],
    ],
)
def test_short_and_empty_lines_are_line_breaks(notes):
    assert joined(notes) == ["\n".join(line or "" for line in note) for note in notes]


@given(st.integers(0, 1000), st.sampled_from([20, 72, 255, 1950]), st.booleans())
def test_pieces_of_a_fixed_width_join_directly(seed, width, trimmed):
    texts = [prose(seed + number, 4 * width) for number in range(3)]
    pieces = [[text[at : at + width] for at in range(0, len(text), width)] for text in texts]
    assert joined([[piece.rstrip() if trimmed else piece for piece in note] for note in pieces]) == texts


def test_a_wide_column_cut_between_words_gets_its_spaces_back():
    texts = [prose(seed, 4000) for seed in range(5)]
    assert joined([textwrap.wrap(text, 2000) for text in texts]) == texts


def test_only_the_full_pieces_of_a_long_paragraph_join_directly():
    paragraph = prose(3, 120)
    assert joined([["No rash", paragraph[:500], paragraph[500:], "Gout"]]) == [f"No rash\n{paragraph}\nGout"]


def test_a_frame_is_joined_like_a_file():
    assert as_records(table([["No rash", "Gout"]], "LINE"), "notes").to_frame()["text"].tolist() == ["No rash\nGout"]


def test_notes_that_are_numbered_anew_for_each_patient(write, rows):
    lines = ["a,1,1,2020-03-25,No rash", "b,1,2,2020-03-25,Well", "a,1,2,2020-03-25,Gout", "b,1,1,2020-03-25,Seen"]
    notes = pk.read_notes(write("n.csv", "patient_id,note_id,line,date,text", *lines))
    assert sorted(rows(notes, "patient_id", "text")) == ["a No rash\nGout", "b Seen\nWell"]


def test_a_line_column_that_is_not_used_is_named(write, rows):
    path = write("n.csv", "patient_id,note_id,chunk,date,text", "a,1,2,2020-03-25,Gout", "a,1,1,2020-03-25,No rash")
    with pytest.warns(pk.PhenokitWarning, match="--column line=chunk"):
        pk.read_notes(path)
    assert rows(pk.read_notes(path, columns={"line": "chunk"}), "text") == ["No rash\nGout"]
    with pytest.warns(pk.PhenokitWarning, match="not read: 'line'"):
        notes = pk.read_notes(write("m.csv", "patient_id,note_id,line,date,text", "a,1,Cardiology,2020-03-25,Gout"))
    assert rows(notes, "text") == ["Gout"]


def test_only_the_last_version_is_joined(write, rows):
    lines = ["a,1,1,1,2020-03-25,Draft", "a,1,1,2,2020-03-25,Gout", "a,1,2,1,2020-03-25,Well"]
    assert rows(pk.read_notes(write("n.csv", "patient_id,note_id,version,line,date,text", *lines)), "text") == ["Well"]
