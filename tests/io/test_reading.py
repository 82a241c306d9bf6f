import tracemalloc

import pandas as pd
import pyarrow as pa
import pytest

import phenokit as pk

HEADER = "patient_id,note_id,date,text"
TABLE = pd.DataFrame(
    {
        "patient_id": ["007", "8"],
        "note_id": ["1", "2"],
        "date": pd.to_datetime(["2020-03-04 23:00"] * 2),
        "text": ['a, "b"\né', "c"],
    }
)
EXPECTED = ['007 2020-03-04 a, "b"\né', "8 2020-03-04 c"]
WRITERS = {
    "n.csv.gz": TABLE.to_csv,
    "n.txt.bz2": lambda path: TABLE.to_csv(path, sep="|"),
    "n.parquet": TABLE.to_parquet,
    "partitioned": lambda path: TABLE.to_parquet(path, partition_cols=["patient_id"]),
    "n.jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True, date_format="iso"),
    "n.json": lambda path: TABLE.to_json(path, orient="records", date_format="iso", indent=2),
    "n.xlsx": lambda path: pytest.importorskip("openpyxl") and TABLE.to_excel(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_container_gives_the_same_notes(tmp_path, rows, name):
    WRITERS[name](tmp_path / name)
    notes = pk.read_notes(tmp_path / name)
    assert rows(notes) == rows(notes) == EXPECTED


@pytest.mark.parametrize("name", ["n.parquet", "n.xlsx", "n.json", "n.zip", "n.csv.gz"])
def test_a_damaged_file_is_named_and_not_quoted(write, name):
    with pytest.raises(pk.InputError, match=name) as caught:
        pk.read_notes(write(name, "[secret words"))
    assert "secret" not in str(caught.value)


def test_a_note_exported_twice_counts_once(write, rows, tmp_path):
    first = write("in [1]/a.csv", HEADER, "p,1,2020-03-25,Rash", "p,1,2020-03-25,Rash", "q,1,2020-03-25,Rash")
    second = write("in [1]/b.csv", HEADER, "p,1,2020-03-25,Rash", "p,2,2020-03-25,Rash")
    write("in [1]/_SUCCESS")
    for source in (first.parent, first.parent / "*.csv", [first, second, first]):
        notes = pk.read_notes(source)
        assert rows(notes, "patient_id", "note_id") == ["p 1", "q 1", "p 2"]
        assert (len(notes.parts), notes.accounting.dropped) == (2, {"duplicate": 2})


def test_a_shard_with_a_missing_column_is_refused(write, tmp_path):
    write("a.csv", HEADER, "p,1,2020-03-25,Rash")
    write("b.csv", "patient_id,note_id,date,body", "p,2,2020-03-25,Rash")
    with pytest.raises(pk.InputError, match=r"b.csv has no column 'text'.*--column text=NAME"):
        pk.read_notes(tmp_path)


def test_a_folder_of_plain_tables_is_an_export(write, rows, tmp_path):
    write("notes.csv", "MRN,date,text,sex", "p,2020-03-25,Rash,F")
    write("dx.csv", "MRN,date,code", "p,2020-03-25,L209")
    write("people.csv", "MRN,sex", "p,F")
    write("labels.csv", "MRN,eczema", "p,1")
    with pytest.warns(pk.PhenokitWarning, match="labels.csv"):
        export = pk.read_export(tmp_path, columns={"patient_id": "MRN"})
    assert [rows(records) for records in (export.notes, export.codes, export.patients)] == [
        *[["p 2020-03-25 Rash"], ["p 2020-03-25 ICD10CM L20.9"], ["p None female"]]
    ]


@pytest.mark.parametrize("source", ["nowhere.csv", "nothing/*.csv", "", [], 7])
def test_missing_input_fails_at_the_call(source):
    with pytest.raises(pk.InputError):
        pk.read_notes(source)


def test_the_order_of_dates_is_settled_by_the_whole_file(write):
    path = write("c.csv", "patient_id,date,code", *["p,01/02/2020,L20.9"] * 500_000, "p,25/02/2020,L20.9")
    assert str(next(pk.read_codes(path).batches())["date"][0]) == "2020-02-01"


@pytest.mark.parametrize("lines", [["007"], ["MRN", "007"], ["Patient ID,site", "007,a"], ["007", "", "9"]])
def test_a_patient_list_with_or_without_a_header(write, rows, lines):
    assert rows(pk.read_notes(TABLE, patient_ids=write("ids.txt", *lines))) == EXPECTED[:1]


def test_text_files(write, rows, tmp_path):
    write("p1/visit_2020-03-25.txt", "Sex: F, DOB: 1980", "Rash")
    write("p2_20200326_a.HTML", "No <b>rash</b>")
    write("p3_2020-03-27.txt").write_bytes(b"Sj\xf6gren")
    write("p4_2020-03-28.txt").write_text("喘息、湿疹", "cp932")
    write("README.txt", "About")
    notes = pk.read_notes(tmp_path)
    with pytest.warns(pk.PhenokitWarning, match="another encoding"):
        assert rows(notes, "text") == ["Sex: F, DOB: 1980\nRash\n", "No rash", "Sjögren"]
    assert rows(notes, "patient_id", "date") == ["p1 2020-03-25", "p2 2020-03-26", "p3 2020-03-27"]
    assert rows(notes, "note_id") == ["p1/visit_2020-03-25", "p2_20200326_a", "p3_2020-03-27"]
    assert notes.accounting.skipped == [("p4_2020-03-28.txt", "text in another encoding")]


def test_text_files_named_by_a_pattern(write, rows, tmp_path):
    write("batch1/derm-25.03.2020-007.txt", "Rash")
    notes = pk.read_notes(tmp_path, file_names="*/{specialty}-{date}-{patient_id}.txt")
    assert rows(notes, "patient_id", "date", "specialty") == ["007 2020-03-25 derm"]


def test_a_new_text_file_changes_one_part(write, tmp_path):
    for number in range(2500):
        write(f"p{number}_2020-03-25.txt", "Rash")
    before = {part.fingerprint for part in pk.read_notes(tmp_path).parts}
    write("p1000_2020-03-26.txt", "Rash")
    assert len(before) > 1 and len(before - {part.fingerprint for part in pk.read_notes(tmp_path).parts}) == 1


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_memory_does_not_grow_with_the_file(tmp_path, suffix):
    def peak(count):
        path = tmp_path / f"{count}.{suffix}"
        table = pd.DataFrame({"patient_id": range(count), "date": "2020-03-25", "text": "Itchy, dry skin.\n" * 600})
        getattr(table, f"to_{suffix}")(path)
        before = pa.total_allocated_bytes()
        tracemalloc.start()
        arrow = max(pa.total_allocated_bytes() for _ in pk.read_notes(path).batches()) - before
        python = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return arrow + python

    assert peak(9000) < 1.3 * peak(3000)
