import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenokit as pk
from phenokit.io import canonical_code, canonical_system


def codes(values, column=None, **options):
    table = pd.DataFrame({"patient_id": "p", "date": "2020-03-25", "code": values})
    found = pk.read_codes(table if column is None else table.assign(system=column), **options).to_frame()
    return (found["system"] + ":" + found["code"]).tolist()


@pytest.mark.parametrize(
    ("system", "written", "expected"),
    [
        ("ICD-9", "6918", "ICD9CM:691.8"),
        ("9", "042  ", "ICD9CM:042"),
        (9.0, "v1046", "ICD9CM:V10.46"),
        ("icd9cm", "E8490", "ICD9CM:E849.0"),
        ("ICD10", "E8490", "ICD10CM:E84.90"),
        (10, "S52501A", "ICD10CM:S52.501A"),
        ("ICD-10-CM Diagnosis", "I10.", "ICD10CM:I10"),
        ("ICD10CM", "ICD10:L209", "ICD10CM:L20.9"),
        ("ICD9Proc", "5491", "ICD9PROC:54.91"),
        ("ICD-10-PCS", "5A1D70Z", "ICD10PCS:5A1D70Z"),
        ("CPT4", 100, "CPT:00100"),
        ("RxNorm", 314076.0, "RXNORM:314076"),
        ("my labs", "NA", "MY_LABS:NA"),
        (None, "LOINC:2345-7", "LOINC:2345-7"),
    ],
)
def test_one_spelling(system, written, expected):
    assert codes([written], system) == [expected]


@given(
    st.tuples(st.just("ICD10CM"), st.from_regex(r"[A-Z][0-9]{2}\.[0-9A-Z]{1,4}", fullmatch=True))
    | st.tuples(st.just("ICD9CM"), st.from_regex(r"([0-9V][0-9]{2}\.[0-9]{1,2}|E[0-9]{3}\.[0-9])", fullmatch=True))
)
def test_dotted_and_undotted_are_one_code(pair):
    system, code = pair
    assert canonical_code(system, code.replace(".", "").lower()) == canonical_code(system, code) == code


def test_fhir_addresses_name_systems():
    addresses = ["http://www.nlm.nih.gov/research/umls/rxnorm", "http://loinc.org", "urn:oid:2.16.840.1.113883.6.90"]
    assert list(map(canonical_system, addresses)) == ["RXNORM", "LOINC", "ICD10CM"]


def test_codes_without_a_version_are_placed_or_refused_by_name():
    assert codes(["6918", "L209", "E849.0", "E11.649"]) == [
        "ICD9CM:691.8",
        "ICD10CM:L20.9",
        "ICD9CM:E849.0",
        "ICD10CM:E11.649",
    ]
    with pytest.raises(pk.InputError, match=r"'V10.3', 'E119'.*--icd-version"):
        codes(["L209", "V10.3", "E119"])
    assert codes(["V103", "L209"], icd_version=9) == ["ICD9CM:V10.3", "ICD10CM:L20.9"]
    assert codes(["V103"], "ICD10CM", icd_version=9) == ["ICD10CM:V10.3"]


def test_other_codes_need_their_system():
    with pytest.raises(pk.InputError, match="--system"):
        codes(["2345-7"])
    assert codes(["2345-7"], system="loinc") == ["LOINC:2345-7"]


def test_stripped_zeros_are_noticed():
    with pytest.raises(pk.InputError, match=r"'42', '8.45'.*--restore-zeros"):
        codes(["42", "8.45", "691.8"], "ICD9CM")
    with pytest.warns(pk.PhenokitWarning, match="leading zeros: 2"):
        assert codes(["42", "8.45"], "ICD9CM", restore_zeros=True) == ["ICD9CM:042", "ICD9CM:008.45"]
    with pytest.warns(pk.PhenokitWarning, match="stored as numbers"):
        assert codes([691.8, 311.0], "ICD9CM") == ["ICD9CM:691.8", "ICD9CM:311"]
    with pytest.warns(pk.PhenokitWarning, match="250 without decimals"):
        codes(["250"], "ICD9CM")
    with pytest.warns(pk.PhenokitWarning, match="ends in 0"):
        codes([f"{n}.1" for n in range(400, 450)], "ICD9CM")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1,234.5", "1,234", "-2e3", "<5", "inf", None], [1234.5, 1234, -2000, 0, 0, 0]),
        (["1.234,5", "1,234", "5,25", "1\u00a0234"], [1234.5, 1.234, 5.25, 1234]),
    ],
)
def test_values_follow_the_files_decimal_mark(written, expected):
    table = pd.DataFrame({"patient_id": "p", "date": "2020-03-25", "system": "LOINC", "code": "1-8", "value": written})
    assert pk.read_codes(table).to_frame()["value"].fillna(0).tolist() == expected


@pytest.mark.filterwarnings("ignore:.*do not have the form")
@pytest.mark.parametrize(
    ("system", "cell", "expected"),
    [
        ("ICD10CM", "I10, E119;", ["I10", "E11.9"]),
        (None, "274.9|M10.9", ["274.9", "M10.9"]),
        ("ICD9CM", "250,00", ["250.00"]),
        ("ICD10CM", "M10.9 - Gout, unspecified", ["M10.9"]),
        (None, "Vitamin B12 deficiency (D51.9)", ["D51.9"]),
        ("ICD10CM", "M10 - M12", ["M10 - M12"]),
        ("ICD10CM", "M10.9 Gout; E11.9 Diabetes", ["M10.9 GOUT; E11.9 DIABETES"]),
        ("DRUG", "B12 injection", ["B12 INJECTION"]),
        ("LOCAL", "123,456", ["123,456"]),
    ],
)
def test_a_cell_may_list_diagnoses_or_name_one(system, cell, expected):
    codes = pk.read_codes(pd.DataFrame({"patient_id": 1, "date": "2020-03-25", "system": [system], "code": cell}))
    assert codes.to_frame()["code"].tolist() == expected
    assert codes.accounting.read == len(expected)
