import zipfile

import openpyxl
import pytest

import phenokit as pk
from phenokit.io import read_labels

NOTES = [["patient_id", "date", "text"], [11, "2020-03-25", "Rash"]]


def workbook(path, *sheets, **cells):
    book = openpyxl.Workbook()
    for lines in sheets:
        sheet = book.create_sheet()
        for line in lines:
            sheet.append(line)
    for place, value in cells.items():
        sheet[place] = value
    book.save(path := path / "book.xlsx")
    return path


def test_a_sheet_without_a_header_goes_on_from_the_one_before(tmp_path, rows):
    sheets = NOTES, [["Made by the warehouse"]], [[12, "2020-03-26", "text"], [13, "2020-03-27", "Well"]]
    assert rows(pk.read_notes(workbook(tmp_path, *sheets)), "patient_id", "text") == ["11 Rash", "12 text", "13 Well"]
    with pytest.raises(pk.InputError, match="rows but no header"):
        pk.read_notes(workbook(tmp_path, NOTES, [[12, "2020-03-26", "clinic", "Well"]]))


def test_every_sheet_of_labels_counts(tmp_path):
    sheets = [["patient_id", "gout"], [1, "yes"], ["Total", 1]], [["Lupus", "Patient ID"], [0, 2], [1, 3]]
    labels = read_labels(workbook(tmp_path, *sheets)).fillna(-1)
    assert labels.to_dict("split")["data"] == [[1, -1], [-1, 0], [-1, 1]]
    assert (labels.index.tolist(), labels.columns.tolist()) == (["1", "2", "3"], ["gout", "Lupus"])


def test_a_stray_cell_is_refused_if_it_would_fill_the_memory(tmp_path, rows):
    assert rows(pk.read_notes(workbook(tmp_path, NOTES, Z900="x")), "text") == ["Rash"]
    with pytest.raises(pk.InputError, match="row 900,000 and column 702"):
        pk.read_notes(workbook(tmp_path, NOTES, ZZ900000="x"))


def test_a_stray_cell_in_an_open_document(tmp_path):
    value = '<table:table-cell office:value-type="float" office:value="1"/>'
    gap = '<table:table-row table:number-rows-repeated="899998"><table:table-cell/></table:table-row>'
    far = f'<table:table-row><table:table-cell table:number-columns-repeated="99"/>{value}</table:table-row>'
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("content.xml", f"<table:table><table:table-row>{value}</table:table-row>{gap}{far}</table:table>")
    with pytest.raises(pk.InputError, match="row 900,000 and column 100"):
        pk.read_notes(tmp_path / "book.ods")
