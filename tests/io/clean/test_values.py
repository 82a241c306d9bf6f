import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenokit as pk
from phenokit.io.clean.units import analyte_of, conversion
from phenokit.io.clean.values import Values


def read(cells, **columns):
    table = pd.DataFrame({"patient_id": "p", "date": "2020-03-25", "system": "LOINC", "code": "1-8", "value": cells})
    (batch,) = pk.read_codes(table.assign(**columns)).batches()
    rows = batch.select(["comparator", "value", "diastolic", "unit"]).to_pylist()
    return [" ".join(str(cell) for cell in row.values() if cell is not None) for row in rows]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[("6.9 %", "6.9 %"), ("6,9%", "6.9 %"), ("3.1 L", "3.1"), ("188 mg/dL (H)", "188.0 mg/dL"), ("5.9*", "5.9")],
        *[("< 0.01", "< 0.01"), (">=90 mL/min/1.73m2", ">= 90.0 mL/min/1.73m2"), ("≤3", "<= 3.0"), ("-2e3", "-2000.0")],
        *[("greater than 60", "> 60.0"), ("135/85", "135.0 85.0 mmHg"), ("5 ft 4 in", "64.0 in"), ("37.2 C", "37.2 C")],
        *[(cell, "") for cell in ("positive", "2+", "5-10", "1:160", "20/40", "3 times", "inf", "9999999", "3/2/20")],
    ],
)
def test_a_result_is_taken_apart(cell, expected):
    assert read([cell]) == [expected]


def test_a_bound_is_the_same_in_a_cell_and_in_a_column():
    in_columns = read([5, 5, 5, 5], comparator=["<", "4171756", "LT", "="], unit=["U/L", "U/L", "U/L", "NULL"])
    assert in_columns == [*read(["<5 U/L"]) * 3, "5.0"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "1.234"], [1234.5, 1234, 1.234]),
        (["1.234,5", "1,234", "5,25", "1\u00a0234", "250.000"], [1234.5, 1.234, 5.25, 1234, 250_000]),
        (["0,125", "1,125"], [0.125, 1.125]),
    ],
)
def test_values_follow_the_files_decimal_mark(cells, expected):
    assert list(map(float, read(cells))) == expected


def test_a_comma_that_nothing_explains_is_refused(write, rows):
    with pytest.raises(pk.InputError, match="--decimal-mark"):
        read(["2,150", "17"])
    assert Values("f", whole_column=lambda: [pa.array(["3,5"])])(pa.array(["2,150"]))["value"].to_pylist() == [2.15]
    path = write("c.csv", "patient_id;date;system;code;value", "1;2020-03-25;LOINC;1-8;2,150")
    assert rows(pk.read_codes(path), "value") == ["2.15"]
    assert rows(pk.read_codes(path, decimal_mark="."), "value") == ["2150.0"]


@given(st.floats(0.1, 500), st.permutations(["mg/dL", "mmol/L", "mEq/L", "g/L", "umol/L"]))
def test_conversions_agree_with_each_other(value, units):
    def convert(number, source, target):
        scale, offset = conversion(source, target, analyte_of(["calcium"]))
        return number * scale + offset

    assert convert(convert(value, *units[:2]), *units[1:3]) == pytest.approx(convert(value, units[0], units[2]))


def test_a_pool_of_two_analytes_has_no_molar_mass():
    assert conversion("mmol/L", "mg/dL", analyte_of(["glucose", "LOINC:2093-3"])) is None
