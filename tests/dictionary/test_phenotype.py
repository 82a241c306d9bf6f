import dataclasses

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phenokit import InputError
from phenokit.dictionary import Phenotype, match_columns, warn_unmatched

NAMES = st.text("aL2.:\U0010ffff", max_size=4)


def test_one_column_or_several_become_tuples():
    phenotype = Phenotype("a", icd="ICD1", nlp=["NLP1", "NLP2", "NLP1"], exclude=None)
    assert (phenotype.icd, phenotype.nlp, phenotype.exclude) == (("ICD1",), ("NLP1", "NLP2"), ())
    assert Phenotype(**dataclasses.asdict(phenotype)) == phenotype


@pytest.mark.parametrize(
    ("settings", "message"),
    [({}, "no surrogate"), ({"icd": "x", "filter": "nlp"}, "filter 'nlp'"), ({"icd": "x", "sex": "w"}, "sex 'w'")],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Phenotype("a", **settings)


@given(st.lists(NAMES, max_size=12), st.lists(NAMES, max_size=3), st.lists(NAMES, max_size=3))
def test_matching_equals_a_plain_search(columns, exact, starts):
    expected = [at for at, name in enumerate(columns) if name in exact or name.startswith(tuple(starts))]
    assert match_columns([*exact, *(start + "*" for start in starts)], pd.Index(columns)).tolist() == expected


def test_a_code_may_be_written_in_any_form():
    columns = pd.Index(["ICD10CM:L20.9", "ICD9CM:691.8", "ICD10CM:J459", "ICD10CM:J45.9", "LOCAL:X"])
    assert match_columns(["icd10:l209", "ICD-9:6918*", "ICD10CM:J459", "LOCAL:x"], columns).tolist() == [0, 1, 2]


CODES = [
    *(
        "ICD9CM:250",
        "ICD9CM:250.00",
        "ICD9CM:250.01",
        "ICD9CM:250.40",
        "ICD9CM:410.71",
        "ICD10CM:I50",
        "ICD10CM:I50.22",
    ),
    *("ICD10CM:I51.9", "ICD10CM:T36.0X1A", "ICD10CM:T36.0X5A", "ICD10CM:T36.91XA", "ICD10CM:X58.XXXA"),
    *("ICD10CM:E11.319", "ICD10CM:E11.329", "READ:H33..", "READ:h33.."),
]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        *[(f"ICD10CM:{written}", "I50 I50.22") for written in ("I50.x", "i50.XX", "I50x", "I50.-", "I50%")],
        ("ICD9CM:250.x0", "250.00 250.40"),
        ("icd9:250x1", "250.01"),
        ("ICD9CM:410.x1", "410.71"),
        ("ICD9CM:25x.xx", "250 250.00 250.01 250.40"),
        ("ICD10CM:E11.3x9", "E11.319 E11.329"),
        ("ICD10CM:t360x1a", "T36.0X1A"),
        ("ICD10:T360X*", "T36.0X1A T36.0X5A"),
        ("ICD10:x58xxxa", "X58.XXXA"),
        ("Read:h33..", "h33.."),
    ],
)
def test_x_stands_for_any_digit_unless_the_code_has_one(pattern, expected):
    assert [CODES[at].partition(":")[2] for at in match_columns(pattern, pd.Index(CODES))] == expected.split()


def check(*patterns):
    features = pd.DataFrame({"kind": "code"}, index=["ICD10CM:I10", "ICD9CM:999.99X"])
    warn_unmatched([Phenotype("a", icd=["ICD10CM:I10", *patterns])], features)


@pytest.mark.parametrize(
    "pattern",
    [
        *("ICD9CM:42", "ICD9CM:38.9", "ICD9CM:I50.9", "ICD9CM:401.7", "ICD10CM:428.0", "ICD10CM:I5.09", "ICD10CM:150*"),
        *("ICD10CM:J48*", "ICD10CM:J40-J44", "ICD:I50.9", "I50.9"),
    ],
)
def test_a_code_that_cannot_exist_is_refused(pattern):
    with pytest.raises(InputError, match="no patient can have"):
        check(pattern)


@pytest.mark.filterwarnings("error")
def test_a_code_that_no_patient_happens_to_have_is_not():
    check("ICD9CM:042", "ICD9CM:25*", "ICD9CM:250.x2", "ICD10CM:J46", "ICD10CM:F32.A", "ICD10CM:C*", "ICD9PROC:36.1x")
    check("ICD9CM:999.99X", "ICD9CM:E95*", "ICD10CM:*", "ICD1", "PHECODE:250.2", "DRUG:B12")


@pytest.mark.parametrize("codes", [["J45.909"], ["J45", "J45.909"]])
def test_a_heading_without_its_star_is_refused(codes):
    features = pd.DataFrame({"kind": "code"}, index=[f"ICD10CM:{code}" for code in codes])
    for lists in ({"icd": "ICD10CM:J45"}, {"icd": "ICD10CM:I10", "exclude": "icd10:j45"}):
        with pytest.raises(InputError, match=r"Write 'ICD10CM:J45\*'"):
            warn_unmatched([Phenotype("a", **lists)], features)
    warn_unmatched([Phenotype("a", icd=["ICD10CM:J45", "ICD10CM:J45.4*"])], features)
