"""The command line as Windows runs it."""

import io
import os
import sys
from types import SimpleNamespace

import pytest
import typer

import phenokit as pk
from phenokit import cli


@pytest.fixture(autouse=True)
def leave_no_trace(monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("warnings.formatwarning", cli.warnings.formatwarning)


def test_a_quoted_pattern_reaches_the_reader(tmp_path, monkeypatch):
    for year in (2019, 2020):
        (tmp_path / f"dx_{year}.csv").write_text(f"patient_id,date,system,code\n{year},{year}-03-25,ICD10CM,I10\n")
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}), raising=False)
    command = ["features", "--codes", str(tmp_path / "dx_*.csv"), "--out", str(tmp_path / "f.parquet")]
    monkeypatch.setattr(sys, "argv", ["phenokit", *command])
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert not ended.value.code
    assert pk.FeatureTable.load(tmp_path / "f.parquet").to_frame().index.tolist() == ["2019", "2020"]


def test_output_in_an_old_code_page_takes_any_character(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    monkeypatch.setattr(cli, "app", lambda **_: typer.echo("Sjögren, eGFR ≤ 60"))
    cli.main()
    assert written.getvalue().decode("cp1252").strip() == r"Sjögren, eGFR \u2264 60"
