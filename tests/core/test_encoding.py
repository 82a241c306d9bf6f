"""Every kind of file that users bring, as Windows saves it."""

import pandas as pd
import pytest

import phenokit as pk
from phenokit.dictionary import importers
from phenokit.evaluation import load_labels
from phenokit.features.phecode_files import read_files
from phenokit.notes.rules import _read as read_rules
from phenokit.study.file import read_study_file

WORD = "Behçet’s"
FILES = {
    "notes.jsonl": (
        '{"patient_id": 1, "date": "2020-03-25", "text": "WORD"}\n',
        lambda path: pk.read_notes(path).to_frame()["text"][0],
    ),
    "7_2020-03-25.txt": ("WORD", lambda path: pk.read_notes(path.parent).to_frame()["text"][0]),
    "labels.csv": ("patient_id,WORD\n1,yes\n", lambda path: load_labels(path)["phenotype"][0]),
    "terms.csv": ("concept,term\nC0004943,WORD\n", lambda path: pk.Dictionary.load(path).terms["term"][0]),
    "list.txt": ("WORD|C0004943\n", lambda path: importers.from_list(path).terms["term"][0]),
    "map.csv": (
        "phecode,ICD,vocabulary_id,phecode_string\nMS_704,M35.2,ICD10CM,WORD\n",
        lambda path: next(read_files([path])).iloc[0, 1],
    ),
    "ids.txt": (
        "WORD\n",
        lambda path: pk.read_patients(pd.DataFrame({"patient_id": [WORD]}), patient_ids=path).to_frame().iloc[0, 0],
    ),
    "rules.json": ('{"remove": ["WORD"]}', lambda path: read_rules(path)[1]["remove"][0]),
    "study.toml": ('title = "WORD"\ncodes = "c.csv"\n', lambda path: read_study_file(path).title),
}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", FILES)
def test_a_file_from_windows(tmp_path, name, encoding):
    content, read = FILES[name]
    (tmp_path / name).write_text(content.replace("WORD", WORD), encoding, newline="\r\n")
    assert read(tmp_path / name) == WORD
