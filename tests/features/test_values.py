import numpy as np
import pandas as pd
import pytest

import phenokit as pk

pytestmark = pytest.mark.filterwarnings("error::phenokit.core.errors.PhenokitWarning")


def build(results, name="x", code="LOCAL:1", **options):
    """One patient for each result, which has its unit in the cell."""
    system, _, own = code.partition(":")
    table = pd.DataFrame({"patient_id": range(len(results)), "value": results})
    table = table.assign(date="2021-06-03", system=system, code=own)
    return pk.build_features(codes=table, values={name: code}, **options)


def column(results, name="x", **options):
    return build(results, name, **options).to_frame()[f"VALUE:{name}"].tolist()


@pytest.mark.parametrize(
    ("name", "code", "results", "expected"),
    [
        ("x", "LOCAL:1", ["220 lbs", "176 lbs", "80 kg", "3500 g"], [99_790, 79_832, 80_000, 3500]),
        ("x [kg]", "LOCAL:1", ["220 lbs", "3500 g"], [99.79, 3.5]),
        ("x", "LOCAL:1", ["220 lbs", "176 LB"], [220, 176]),
        ("x", "LOCAL:1", ["5'10\"", "160 cm"], [177.8, 160]),
        ("x", "LOCAL:1", ["104 °F", "36.6 Cel"], [40, 36.6]),
        ("x", "LOCAL:1", ["250 K/uL", "180 10*9/L", "90000 /mm3"], None),
        # The pairs that guidelines give for the diagnosis of diabetes.
        ("x", "LOINC:4548-4", ["48 mmol/mol", "53 mmol/mol", "8 %"], [6.54, 7.0, 8]),
        ("Glucose", "LOCAL:1", ["7.0 mmol/L", "11.1 mmol/L", "90 mg/dL"], [126.1, 200, 90]),
        ("x", "LOINC:2160-0", ["88.4 µmol/L", "2 MG/DL"], [1, 2]),
        ("x", "LOINC:2823-3", ["4.1 mEq/L", "5 mmol/L"], [4.1, 5]),
    ],
)
def test_a_column_has_one_unit(name, code, results, expected):
    found = np.array(column(results, name, code=code))
    if expected is None:
        found, expected = found / found[0], [1, 180 / 250, 90 / 250]
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_units_without_a_known_conversion_are_not_pooled():
    with pytest.raises(pk.InputError, match=r"VALUE:x would pool values in 'mmol/L', 'mg/dL'"):
        build(["5 mmol/L", "90 mg/dL"])


def test_values_without_a_unit():
    assert column(["61 kg", "75"]) == [61, 75]
    with pytest.raises(pk.InputError, match=r"no unit and another size.*'weight \[lb\]'"):
        build(["61 kg", "190"])
    assert column(["61 kg", "190"], "x [lb]") == pytest.approx([134.48, 190], abs=0.01)
    with pytest.warns(pk.PhenokitWarning, match="1 values without one were left out"):
        table = build(["61 kg", "150 lb", "100"])
    assert np.isnan(table.to_frame()["VALUE:x"].iloc[2])
    assert table.accounting["values"]["VALUE:x"] == {
        "unit": "kg",
        "rows": 2,
        "bounds": 0,
        "converted": 1,
        "left_out": 1,
    }


def test_a_bound_lies_on_its_side_of_a_cut_off():
    above, at_least, below = np.float32(column([">60", "≥ 60", "<60"]))
    assert below < 60 == at_least < above
    assert [below, above] == pytest.approx([60, 60])


def test_a_blood_pressure_gives_two_columns():
    frame = build(["142/91", "118 / 76 mmHg", "refused"], "BP").to_frame()
    np.testing.assert_array_equal(frame[["VALUE:BP", "VALUE:BP diastolic"]], [[142, 91], [118, 76], [np.nan] * 2])
