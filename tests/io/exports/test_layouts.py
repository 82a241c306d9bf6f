import re

import pytest

import phenokit as pk
from phenokit.io.exports import layouts

BUNDLED = layouts.LAYOUTS_FILE.read_text("utf-8")
ENTRY = """
[[my_site]]
kind = "codes"
files = ["problems"]
signature = ["chart_no", "problem_cd"]
columns = { patient_id = "chart_no", date = ["noted", "entered"], code = "problem_cd" }
system = "SNOMED"
date_format = "day-first"
skip = { column = "status", values = ["deleted"], reason = "deleted problem" }
"""


@pytest.fixture
def with_entry(write, monkeypatch):
    monkeypatch.setattr(layouts, "LAYOUTS_FILE", write(".layouts.toml", BUNDLED, ENTRY))
    for cached in (caches := (layouts.layouts, layouts.known_columns)):
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


@pytest.mark.parametrize("layout", [None, "my_site", "My Site"])
def test_one_entry_adds_a_layout(with_entry, write, rows, tmp_path, layout):
    header = "CHART_NO,PROBLEM_CD,NOTED,ENTERED,STATUS"
    write("PROBLEMS_01.csv", "Extract of March", header, "7,24079001,,01/02/2020,active", "8,195967001,,,Deleted")
    export = pk.read_export(tmp_path, layout)
    assert rows(export.codes) == ["7 2020-02-01 SNOMED 24079001"]
    assert export.codes.accounting.dropped == {"deleted problem": 1}
    with pytest.raises(pk.InputError, match="'my_site'"):
        pk.read_export(tmp_path, "another")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("signature", "signatur", r"entry 1 of \[\[my_site\]\], signatur"),
        ('"codes"', '"diagnoses"', "'notes', 'codes' or 'patients'"),
        ('["chart_no", "problem_cd"]', "[]", "any table would fit"),
        ('"problems"', '"Problems.csv"', "lower case"),
        ('files = ["problems"]', "named = true", "without files"),
        ("patient_id =", "patient =", "columns has 'patient'"),
        ("day-first", "european", "'month-first'"),
        (', reason = "deleted problem"', "", "skip.reason"),
        ('system = "SNOMED"', 'step = "tidy"', "no step 'tidy'"),
        ("[[my_site]]", "[my_site]", "double brackets"),
    ],
)
def test_a_wrong_entry_is_refused_by_name(right, wrong, message):
    with pytest.raises(pk.InputError, match=message):
        layouts.parse_layouts(ENTRY.replace(right, wrong))


def test_the_file_documents_every_key():
    assert set(re.findall(r"(?m)^#   (\w+)", BUNDLED)) == set(layouts.TableLayout.model_fields) - {"name"}


@pytest.mark.parametrize(("written", "name"), [("MIMIC-IV", "mimic"), ("Clarity", "epic"), ("OMOP CDM", "omop")])
def test_aliases(written, name):
    assert layouts.layout_name(written) == name
