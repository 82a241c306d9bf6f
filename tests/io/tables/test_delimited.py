import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenokit.core.errors import InputError
from phenokit.io import Accounting
from phenokit.io.tables.delimited import Delimited
from phenokit.io.tables.raw import ROW, FileTable

CLEAN = 'id,day,text\n1,2,"a, b\nc"\n3,4,d\n'
ROWS = [["1", "2", "a, b\nc"], ["3", "4", "d"]]


def read(path, content, account=None, encoding=None):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    table = Delimited(path, {"id", "day", "text"}, encoding)
    batches = table.batches(["id", "day", "text"], account or Accounting())
    rows = [[(row[name] or "") for name in ("id", "day", "text")] for batch in batches for row in batch.to_pylist()]
    return [row for row in rows if any(row)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        'id;day;text\r\n1;2;"a, b\nc"\r\n3;4;d',
        'id\tday\ttext\r1\t2\t"a, b\nc"\r3\t4\td\r',
        'sep=|\n"ID "|"Day"|"TEXT"\n"1"|"2"|"a, b\nc"\n"3"|"4"|"d"\n',
        "Notes by day, exported by IT\nDay:,Monday\n\n" + CLEAN + "\n   \n,,\n",
        'id, day, text\n1, 2, "a, b\nc"\n3, 4, d\n',
        'id,day,text,\n1,2,"a, b\nc" ,\n3,4,d\n',
        'id,day,text\n1,2,"a, b\nc",\n3,4,d,\n',
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path / "t.csv", content) == ROWS


@given(
    st.lists(st.lists(st.text('ab,"\n\r é😀', max_size=8).map("x{}".format), min_size=2, max_size=2), max_size=25),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.integers(30, 90),
    st.booleans(),
)
def test_any_block_size_gives_back_what_was_written(tmp_path, monkeypatch, rows, quoting, size, ragged):
    text, rows = io.StringIO(), [[str(number), *row] for number, row in enumerate(rows)]
    csv.writer(text, quoting=quoting).writerows([["id", "day", "text"], *(row + [""] * ragged for row in rows)])
    monkeypatch.setattr(FileTable.blocks, "__defaults__", (size,))
    assert read(tmp_path / "t.csv", text.getvalue()) == rows


def test_quotes_in_unquoted_text_never_swallow_rows(tmp_path):
    texts = ["5'10\" tall", '"I itch" she said', '"never closed', "plain", 'a 2" scar', '"open at the end']
    content = "id\tday\ttext\n" + "".join(f"{n}\t2\t{text}\n" for n, text in enumerate(texts))
    assert [row[2] for row in read(tmp_path / "t.tsv", content)] == texts


@pytest.mark.parametrize("text", ['He said "no".\nFine, thanks', 'He said "', 'A 2", red spot', '5" \\ 6'])
def test_quotes_escaped_with_a_backslash(tmp_path, text):
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    assert read(tmp_path / "t.csv", f'id,day,text\n1,2,"{escaped}"\n3,4,"d"\n') == [["1", "2", text], ["3", "4", "d"]]


def test_remarks_among_rows_of_codes_are_counted_by_number(tmp_path):
    (path := tmp_path / "t.csv").write_text("Title\nid,day,code\n1,2,a\nFor research only\nConfidential\n")
    account = Accounting()
    assert [len(batch) for batch in Delimited(path, {"id"}).batches(["code"], account)] == [1]
    assert (account.read, account.skipped) == (3, [("row 4", "malformed row"), ("row 5", "malformed row")])


def test_a_field_longer_than_a_block(tmp_path):
    text = "itchy, dry\n" * 1_600_000
    path = tmp_path / "t.csv"
    assert read(path, f'id,day,text\n1,2,"{text}"\n3,4,d\n') == [["1", "2", text], ["3", "4", "d"]]
    batches = Delimited(path, {"id"}).batches(["id"], Accounting())
    assert [row for batch in batches for row in batch[ROW].to_pylist()] == [2, 3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_the_first_accent_may_come_late(tmp_path, monkeypatch, encoding, name):
    monkeypatch.setattr(FileTable.blocks, "__defaults__", (10_000,))
    content = ("id,day,text\n" + "1,2,a\n" * 20_000 + "1,2,Sjögren’s ±\n").encode(encoding)
    assert read(tmp_path / name, gzip.compress(content) if "gz" in name else content)[-1][2] == "Sjögren’s ±"


def test_another_encoding_needs_the_option(tmp_path):
    content = "id,day,text\n1,2,喘息、湿疹\n".encode("cp932")
    with pytest.raises(InputError, match="--encoding") as caught:
        read(tmp_path / "t.csv", content)
    assert caught.value.__cause__ is None
    assert read(tmp_path / "t.csv", content, encoding="cp932")[-1][2] == "喘息、湿疹"


def test_gzip_whole_and_cut_short(tmp_path):
    packed = gzip.compress(CLEAN.encode())
    assert read(tmp_path / "t.CSV.GZ", packed) == ROWS
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / "t.csv.gz", packed[:-12])
