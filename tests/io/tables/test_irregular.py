"""Text tables with stray quotes, ragged rows and notes without quotes are read right, or refused."""

import csv
import io
import warnings

import pytest

import phenokit as pk
from phenokit.io.tables import delimited
from phenokit.io.tables.raw import FileTable

HEADER = "patient_id|note_id|date|text"


@pytest.fixture(params=[8 << 20, 70], ids=["one block", "small blocks"])
def read(request, tmp_path, monkeypatch):
    """Read notes from lines in which | stands for the separator."""
    monkeypatch.setattr(FileTable.blocks, "__defaults__", (request.param,))

    def run(*lines, separator="\t", end="\n", **options):
        path = tmp_path / "notes.csv"
        path.write_bytes(("\n".join(lines).replace("|", separator) + end).encode())
        return pk.read_notes(path, **options).to_frame()[["patient_id", "text"]].values.tolist()

    return run


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, '41|a1|3/25/2020|"My knee hurts', "42|a2|3/26/2020|Gout.", '43|a3|3/27/2020|Scar of 2"'],
        [HEADER, '41|a1|3/25/2020|"My knee', "hurts", '42||3/26/2020|Scar of 2"', "43|a3|3/27/2020|Well."],
        ["patient_id|text|date", 'Z41|"My knee hurts|2020-03-25', 'Z42|Scar of 2"|2020-03-26'],
        ["text|date|patient_id", '"My knee hurts|2020-03-25|41', 'Scar of 2"|2020-03-26|42'],
        ["patient_id|date|text|author", '41|2020-03-25|Gout.|"Doc', '42|2020-03-26|Well.|Lee"'],
    ],
)
def test_a_quote_that_takes_in_other_rows(read, lines, separator):
    with pytest.raises(pk.InputError, match=r"row 2, has a quoted cell that runs on.*Parquet"):
        read(*lines, separator=separator)


def test_quotes_are_text_in_a_file_that_shows_it_has_no_quoting(write, rows):
    texts = ['"My knee hurts', "Gout.", 'Scar of 2"', '"No" to surgery']
    path = write("n.tsv", "patient_id\tdate\ttext", *(f"{n}\t2020-03-25\t{text}" for n, text in enumerate(texts)))
    assert rows(pk.read_notes(path), "text") == texts


@pytest.mark.parametrize(
    ("lines", "end"),
    [
        (['41|a1|2020-03-25|"No sign of'], ""),
        (["41|a1|2020-03-25|Well.", '42|a2|2020-03-25|"Plan:', "stop the"], "\n"),
        (['41|a1|2020-03-25|"No sign of', '42|a2|2020-03-25|"Well."'], "\n"),
        (['41|a1|2020-03-25|"Well."', "42|a2|2020-0"], ""),
        (["41|a1|2020-03-25|Well.", "42"], ""),
    ],
)
def test_a_file_that_is_cut_short(read, lines, end):
    with pytest.raises(pk.InputError, match="cut short"):
        read(HEADER, *lines, end=end, separator=",")


@pytest.mark.parametrize("separator", ["\t", ","])
def test_notes_without_quotes_are_rebuilt(read, separator):
    texts = ["HPI: wheeze\n\nNa|140\n1. Inhaler, spacer, plan, review", "Well.", 'Says\n"no" to it', "Rash|itch\n2"]
    lines = [f"{n}|a{n}|2020-03-25|{text}" for n, text in enumerate(texts)]
    expected = [[str(n), text.replace("|", separator)] for n, text in enumerate(texts)]
    assert read(HEADER, *lines, separator=separator) == expected


def test_notes_are_rebuilt_in_the_middle_of_a_row_and_under_any_name(read):
    lines = ["mrn|BEFUND|date", "41|Husten", "kein Asthma|2020-03-25", "42|Gut.|2020-03-26"]
    found = read(*lines, columns={"patient_id": "mrn", "text": "BEFUND"})
    assert found == [["41", "Husten\nkein Asthma"], ["42", "Gut."]]


@pytest.mark.parametrize(
    "stray",
    [
        "Potassium|4|2020-03-25|low",  # a pasted row
        "Na|140|2020-03-25|low",
        "HbA1c|7.2|2020-03-25|high",
        "42|2020-03-26|Gout.",  # a row that has lost a cell
        "42,a2,2020-03-26,Gout.",  # a row with another separator
        "42|a2|2020-03-26|Gout.43|a3|2020-03-26|Well.",  # a lost line end
    ],
)
def test_a_line_that_may_be_a_row_or_part_of_a_note(read, stray):
    with pytest.raises(pk.InputError, match="Export it again with quotes"):
        read(HEADER, "41|a1|2020-03-25|Results:", stray, "44|a4|2020-03-27|Well.")


def test_a_pasted_row_that_a_colon_announces(read):
    with pytest.raises(pk.InputError, match="row 3, could be a row"):
        read(HEADER, "41|a1|2020-03-25|Pressure:", "120|80|2020-03-25|sitting")


@pytest.mark.parametrize("lines", [["1|2020-03-25|Pulse", "64|70|72"], ["ann|2020-03-25|Seen", "Pulse|high"]])
def test_a_line_that_begins_like_an_id_and_has_no_date(read, lines):
    with pytest.raises(pk.InputError, match="could be a row"):
        read("patient_id|date|text", *lines)


def test_ids_may_be_of_several_kinds(read):
    lines = ["41|1|2020-03-25|Well.", "Z42|a2|2020-03-25|Ill.", "43|3|yesterday|Well."]
    with pytest.warns(pk.PhenokitWarning, match="date"):
        assert [patient for patient, _ in read(HEADER, *lines)] == ["41", "Z42", "43"]
    assert read(HEADER, "41|a1|2020-03-25|Well.", "test|a2|2020-03-25|Ill.")[1] == ["test", "Ill."]


def test_a_footer_is_no_part_of_the_last_note(read):
    with pytest.warns(pk.PhenokitWarning, match="malformed row: 1"):
        assert read(HEADER, "1|a1|2020-03-25|Well.", "2|a2|2020-03-25|Ill.", "", "(2 rows affected)")[-1][1] == "Ill."


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_quoted_notes_may_hold_anything(read, separator, quoting):
    texts = [
        "Results:\nPotassium|4|2020-03-25|low\nHbA1c|7.2|2020-03-25|high",
        "Date|Weight|Pulse|Note\n2020-03-25|70|64|well\n2020-03-26|71|60|well",
        '"Fine", she said.\n1|2|3|4\n5\'10"',
        "Well.",
    ]
    rows = [[str(n), f"a{n}", "2020-03-25", text.replace("|", separator)] for n, text in enumerate(texts)]
    csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting).writerows([HEADER.split("|"), *rows])
    assert read(file.getvalue(), end="") == [[row[0], row[3]] for row in rows]


def test_the_remedy_works_for_a_note_that_holds_rows_of_its_own_table(read):
    text = "Copied:\n42\ta2\t2020-03-26\tGout."
    assert read(HEADER, f'"41"|"a1"|"2020-03-25"|"{text}"') == [["41", text]]


def test_a_comma_in_a_name_without_quotes_loses_no_code(write, rows):
    path = write("c.csv", "patient_id,name,date,code", "1,HTN,2020-03-25,I10", "2,Gout, acute,2020-03-26,M10.9")
    assert rows(pk.read_codes(path), "patient_id", "code") == ["1 I10", "2 M10.9"]


def test_codes_that_are_run_together_or_cut_short(write):
    for lines in (["1,2020-03-25,I102,2020-03-25,J45", ""], ["1,2020-03-25,I10", "2,2020-0"]):
        (path := write("c.csv")).write_text("\n".join(["patient_id,date,code", "9,2020-03-25,I10", *lines]))
        with pytest.raises(pk.InputError, match=r"run together|cut short"):
            pk.read_codes(path).to_frame()


def test_an_open_quote_is_given_up_after_a_few_tries(write, monkeypatch):
    monkeypatch.setattr(FileTable.blocks, "__defaults__", (1000,))
    monkeypatch.setattr(delimited, "LONGEST_ROW", 256_000)
    tried, read = [], delimited.Delimited._read
    monkeypatch.setattr(delimited.Delimited, "_read", lambda *given, **more: tried.append(1) or read(*given, **more))
    with pytest.raises(pk.InputError, match="left open"):
        pk.read_notes(write("n.csv", "patient_id,date,text", '1,2020-03-25,"Says', *["and so on"] * 30_000)).to_frame()
    assert len(tried) < 12


@pytest.mark.parametrize(
    "lines",
    [
        ["Lovelace,called,5550199", "patient,is,well"],
        ["7,2020-03-25,Lovelace", "8,2020-03-25,Well"],
        ["Date,text from Mrs Lovelace,5550199"],
        ["patient_id,note_id,date,text", "7,a1,2020-03-25,Call:", "sister,555-0199,Lovelace,HIV"],
        ["patient_id,note_id,date,text", "7,a1,2020-03-25,Well", "8,555-0199,2020-03-25,", "9,a3,2020-03-25,Well"],
        ["patient_id,note_id,date,text", '7,Lovelace1,5550199,"Well"', '8,Lovelace2,5550199,"Well"'],
        ["patient_id,note_id,date,text", '7,Lovelace1,"Mrs Lovelace",Well', '8,Lovelace2,"Mrs Lovelace",Well'],
    ],
)
def test_no_message_shows_a_cell(write, lines):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            pk.read_notes(write("n.csv", *lines)).to_frame()
            said = " ".join(str(warning.message) for warning in caught)
        except pk.InputError as error:
            said = str(error)
    message = said.rpartition("n.csv")[2]
    assert message and "Lovelace" not in message and "0199" not in message
