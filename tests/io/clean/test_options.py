import inspect
from datetime import date

import pandas as pd
import pytest

import phenokit as pk
from phenokit.cli.inputs import Inputs
from phenokit.io.clean.options import Options, OptionTypes

NOTES = pd.DataFrame({"patient_id": ["a"], "date": "2020-03-25", "text": "Rash."})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encodng": "utf-8"}, "Did you mean 'encoding'"),
        ({"encoding": "klingon"}, "cp1252"),
        ({"since": "1/2/2020"}, "2020-03-25"),
        ({"since": "2021-01-01", "until": "2020-01-01"}, "Swap"),
        ({"icd_version": 11}, "9, 10"),
        ({"patient_ids": []}, "keep nothing"),
        ({"columns": {"MRN": "patient_id"}}, "phenokit's name first"),
        ({"columns": {"text": "body"}}, "no column 'body'"),
        ({"note_types": ["Progress"]}, "no column 'note_type'"),
        ({"restore_zeros": "yes"}, "restore_zeros is 'yes'. Give true or false"),
        ({"columns": ["MRN"]}, "such as {'patient_id': 'MRN'}"),
        ({"date_format": "%d"}, "date_format is '%d'.*'unix-ms'"),
        ({"encodng": None}, "Did you mean 'encoding'"),
        ({"layout": "cerner"}, "'omop'"),
    ],
)
def test_wrong_settings_fail_at_the_call(options, message):
    with pytest.raises(pk.InputError, match=message):
        pk.read_notes(NOTES, **options)


def test_settings_get_one_spelling():
    given = {"since": 20200325, "until": pd.Timestamp("2021-01-02 10:00"), "icd_version": 9, "note_types": " Progress"}
    assert Options.of(given | {"date_format": "DMY", "patient_ids": [8.0, "7"], "encoding": None}) == Options(
        since=date(2020, 3, 25),
        until=date(2021, 1, 2),
        icd_version="ICD9CM",
        note_types=("progress",),
        date_format="day-first",
        patient_ids=("7", "8"),
    )


def test_python_and_the_command_line_have_the_same_settings():
    names = set(Options.model_fields)
    assert set(OptionTypes.__annotations__) == names
    assert set(Inputs()._options("notes")) == names | {"layout"}


@pytest.mark.parametrize("reader", [pk.read_notes, pk.read_codes, pk.read_patients, pk.read_export])
def test_help_gives_every_parameter(reader):
    parameters = set(inspect.signature(reader).parameters)
    assert parameters > set(Options.model_fields)
    assert parameters <= set(reader.__doc__.splitlines())
