import pickle
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenokit as pk
from phenokit.core import schema
from phenokit.io import as_records


def notes(**columns):
    return pd.DataFrame(
        {"patient_id": ["a", "b"], "note_id": ["n1", "n2"], "date": "2020-03-25", "text": "Rash."} | columns
    )


@pytest.mark.parametrize(
    "column",
    [
        [7, 12],
        [7.0, 12.0],
        np.array([7, 12], np.float32),
        pd.array([7, 12], "Int64"),
        pd.Categorical([7, 12]),
        [" 7", "12.0"],
        pd.Series([7, "12"], dtype=object),
    ],
)
def test_ids_of_any_type_become_the_same_strings(column):
    (batch,) = as_records(notes(patient_id=column), "notes").batches()
    assert batch.schema == schema.NOTES and batch["patient_id"].to_pylist() == ["7", "12"]


def test_ids_keep_their_zeros_sign_and_digits():
    for written in (["007", "Nan"], [-(2**63), 2**63 - 1]):
        assert as_records(notes(patient_id=written), "notes").to_frame()["patient_id"].tolist() == list(
            map(str, written)
        )


@pytest.mark.parametrize("column", [[1741351032930224901.0, 1.0], ["1.74135E+18", "1"], np.float32([20_000_001, 1])])
def test_rounded_ids_are_refused(column):
    with pytest.raises(pk.InputError, match="rounded"):
        as_records(notes(patient_id=column), "notes").to_frame()


def test_arrow_tables_and_indexed_frames():
    expected = as_records(notes(), "notes").to_frame()
    views = pa.table(notes()).cast(pa.schema([(name, pa.string_view()) for name in notes()]))
    for table in (views, notes().set_index("patient_id"), pd.concat([notes()[:1], notes()[1:]])):
        pd.testing.assert_frame_equal(as_records(table, "notes").to_frame(), expected)


def test_text_is_untouched_unless_it_is_markup():
    texts = [" a <5 mm <b> spot\r\n😀 ", "<html><style>p{}</style><p>No rash</p><p>Itch &amp; pain</p>"]
    texts += [r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Sj\'f6gren\par itch}", "a\ud800b"]
    table = pd.DataFrame({"patient_id": "a", "date": "2020-03-25", "text": pd.Series(texts, dtype=object)})
    found = as_records(table, "notes").to_frame()["text"].tolist()
    assert found == [texts[0], "No rash\nItch & pain", "Sjögren\nitch", "a?b"]


def test_html_keeps_its_lines_and_all_its_text():
    page = "<div>No\n <b>fe</b>ver<br>Itch<pre>a\nb</pre><table><tr><td>Rash<td>none</table>" + "<font>" * 400 + "end"
    assert as_records(notes(text=page), "notes").to_frame()["text"][0] == "No fever\nItch\na\nb\nRash none\nend"


def test_a_bad_note_is_recorded_and_stops_nothing():
    table = pd.DataFrame(
        [
            ["a", "n1", "2020-03-25", "Rash."],
            ["a", "n2", "2020-03-25", " "],
            ["a", "n3", "pending", "Itch."],
            [None, "n4", "2020-03-25", "Rash."],
            ["a", "n5", None, "Undated."],
            [None, None, None, None],
        ],
        columns=["patient_id", "note_id", "date", "text"],
    )
    records = as_records(table, "notes")
    with pytest.warns(pk.PhenokitWarning, match="2 of 5 rows.*unreadable dates.*: 1.*without a date: 2"):
        assert records.to_frame()["note_id"].tolist() == ["n1", "n3", "n5"]
    assert records.accounting.skipped == [("n4", "no patient id"), ("n2", "no text")]


def test_two_texts_under_one_id_are_both_kept_and_noticed():
    records = as_records(notes(patient_id="a", note_id="n", text=["Rash.", "Rash. Addendum: itch."]), "notes")
    with pytest.warns(pk.PhenokitWarning, match="other text: 1"):
        assert len(records.to_frame()) == 2


def test_mostly_unreadable_dates_are_refused_without_quoting_them():
    with pytest.raises(pk.InputError, match="unreadable date in 2 of 2 rows") as caught:
        as_records(notes(date=["has secret words", "more secret words"]), "notes").to_frame()
    assert "secret" not in str(caught.value)


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "b", "c", None]),
            st.sampled_from(["1", "2"]),
            st.sampled_from(["Rash.", "Itch.", ""]),
            st.sampled_from(["Progress", "Letter", None]),
        )
    )
)
@pytest.mark.filterwarnings("ignore::phenokit.core.errors.PhenokitWarning")
def test_every_row_is_kept_or_dropped_for_a_reason(rows):
    table = pd.DataFrame(
        [*rows, ("a", "0", "Rash.", "Progress")], columns=["patient_id", "note_id", "text", "note_type"]
    )
    records = pk.read_notes(table.assign(date="2020-03-25"), patient_ids=["a", "b"], note_types="PROG*")
    wanted = table[table["patient_id"].isin(["a", "b"]) & (table["text"] != "") & (table["note_type"] == "Progress")]
    assert len(records.to_frame()) == records.accounting.kept == len(wanted.drop_duplicates())
    assert records.accounting.read == len(table) == records.accounting.kept + records.accounting.dropped.total()


def test_the_date_range_includes_both_ends():
    table = pd.DataFrame({"patient_id": "a", "date": pd.date_range("2020-03-01 23:00", periods=5), "code": "L20"})
    records = pk.read_codes(table, since="2020-03-02", until=date(2020, 3, 4))
    assert records.to_frame()["date"].dt.day.tolist() == [2, 3, 4]
    assert records.accounting.dropped == {"before the date range": 1, "after the date range": 1}


def test_patients_are_unique_and_unknown_stays_unknown():
    table = pd.DataFrame(
        {"patient_id": [1, 1, 2, 3, 4], "sex": ["F", "F", " male", "U", "2"], "dob": ["?"] + [1980] * 4}
    )
    with pytest.warns(pk.PhenokitWarning, match="birth dates.*: 1; sexes.*: 1"):
        found = as_records(table, "patients").to_frame()
    assert found["sex"].fillna("").tolist() == ["female", "male", "", ""]
    assert found["birth_date"].dt.year.tolist() == [1980] * 4


def test_the_fingerprint_follows_content_and_settings(tmp_path):
    for name in "ab":
        notes().to_csv(tmp_path / f"{name}.csv")
    notes(text="Rush.").to_csv(tmp_path / "c.csv")
    a, b, c = (pk.read_notes(tmp_path / f"{name}.csv") for name in "abc")
    assert a.fingerprint == b.fingerprint
    others = [c, pk.read_notes(tmp_path / "a.csv", since="2000-01-01"), *map(pk.read_notes, (notes(), notes(text="b")))]
    assert len({records.fingerprint for records in (a, *others)}) == 5
    assert list(pickle.loads(pickle.dumps(a.parts[0])).batches()) == list(a.batches())
