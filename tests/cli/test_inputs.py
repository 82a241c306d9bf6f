from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from phenokit.cli.inputs import Inputs, with_input_options
from phenokit.core.errors import InputError


def test_one_set_of_options_describes_every_table(tmp_path):
    (tmp_path / "notes.csv").write_bytes(b"MRN;Written;Body\n7;01/02/2020;Sj\xf6gren\n8;01/02/2019;Old\n")
    (tmp_path / "codes.csv").write_text("MRN,Seen,code\n7,01/03/2020,V103\n")
    app, found = typer.Typer(), []

    @app.command()
    @with_input_options
    def command(folder: Path, inputs: Inputs):
        found.extend([inputs.notes(folder / "notes.csv"), inputs.codes([folder / "codes.csv"]), inputs.patients(None)])

    options = "--column notes.date=Written --column patient_id=MRN --column date=Seen --column text=Body"
    options += " --encoding cp1252 --date-format day-first --icd-version 9 --since 2020-01-01"
    CliRunner().invoke(app, [str(tmp_path), *options.split()], catch_exceptions=False)
    notes, codes = (records.to_frame().astype(str) for records in found[:2])
    assert notes[["patient_id", "date", "text"]].values.tolist() == [["7", "2020-02-01", "Sjögren"]]
    assert codes[["date", "system", "code"]].values.tolist() == [["2020-03-01", "ICD9CM", "V10.3"]]
    assert found[2] is None


@pytest.mark.parametrize("pair", ["MRN", "labs.date=Seen", "MRN=patient_id"])
def test_a_wrong_column_option_shows_the_right_form(tmp_path, pair):
    (tmp_path / "notes.csv").write_text("MRN,date,text\n")
    with pytest.raises(InputError, match="patient_id=MRN"):
        Inputs(column=[pair]).notes(tmp_path / "notes.csv")
