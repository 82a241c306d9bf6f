from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import phenokit as pk
from phenokit.cli import app
from phenokit.core.output import atomic_file

FILES = {
    "notes.csv": "patient_id,note_id,date,text\n1,a,2020-03-25,Gout.\n",
    "codes.csv": "patient_id,date,system,code\n1,2020-03-25,ICD10CM,M10.9\n",
    "terms.csv": "concept,term\nG,gout\n",
    "labels.csv": "patient_id,gout\n1,1\n",
    "study.toml": 'dictionaries = "terms.csv"\nnotes = "notes.csv"\ncodes = "codes.csv"\n'
    '[[phenotypes]]\nname = "gout"\nnlp = "G"',
}
pytestmark = pytest.mark.filterwarnings("ignore::phenokit.PhenokitWarning")


def phenokit(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    pd.read_csv("codes.csv").to_parquet("codes.parquet")


@pytest.mark.parametrize(
    "line",
    [
        "features --codes codes.parquet --out codes.parquet",
        "features --codes *.parquet --out ./codes.parquet",
        "dictionary check terms.csv --out terms.csv",
        "cohort study.toml --out notes.csv",
        "cohort study.toml --out terms.csv",
        "cohort study.toml --out study-results/probabilities.csv",
        "export study.toml --tool plink2 --out study.toml",
        "predict study-results/model study-results/features.parquet --out study-results/features.parquet",
    ],
)
def test_no_command_writes_over_an_input(line):
    phenokit("run study.toml")
    target = Path(line.split()[-1])
    before = target.read_bytes()
    with pytest.raises(pk.InputError, match="is an input"):
        phenokit(line)
    assert target.read_bytes() == before


def test_python_may_save_what_it_read():
    pk.read_codes("codes.csv").to_frame()
    with atomic_file("codes.csv") as draft:
        draft.write_text("new")
    assert Path("codes.csv").read_text() == "new"


@pytest.mark.parametrize("source", ["data", "data/**/*.parquet"])
def test_mentions_beside_the_notes_are_not_read_as_notes(source):
    Path("data").mkdir()
    pd.read_csv("notes.csv").to_parquet("data/notes.parquet")
    for _ in range(2):
        phenokit(f"annotate {source} --dictionary terms.csv --out data/mentions")
    assert len(pd.read_parquet("data/mentions")) == 1
    with pytest.raises(pk.InputError, match="holds mentions"):
        pk.read_notes("data/mentions")


def test_a_feature_table_in_an_export_is_not_read_as_patients():
    for _ in range(2):
        phenokit("features --export . --out features.parquet")
    assert "patients" not in pk.FeatureTable.load("features.parquet").accounting["tables"]


def test_a_place_that_cannot_hold_the_output_is_named():
    with pytest.raises(pk.InputError, match=r"notes\.csv is a file"):
        phenokit("features --codes codes.csv --out notes.csv/sub/features.parquet")
