import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import phenokit as pk
from phenokit.io import as_records

pytestmark = pytest.mark.filterwarnings("error::phenokit.core.errors.PhenokitWarning")
DIAGNOSES = ["M10.9", "K21.9", "L40.0"]


@pytest.mark.parametrize(
    "names",
    [
        "DIAG_01,DIAG_02,DIAG_03",
        "Primary Diagnosis,Secondary Diagnosis 1,Secondary Diagnosis 2",
        "icd10_1,icd10_2,icd10_3",
        "I10_DX1,I10_DX2,I10_DX3",
        "code_1,code_2,code_3",
        "icd_code,icd_code_2,admitting_dx",
        "diagnosisCode1,diagnosisCode2,diagnosisCode3",
        "icd1,icd2,icd9",
    ],
)
def test_every_column_of_diagnoses_is_read(write, rows, names):
    path = write(
        "c.csv", f"patient_id,date,zip_code,{names}", "a,2021-05-06,02115,M109,K219,L400", "b,2021-05-07,,NA,K219,"
    )
    assert rows(pk.read_codes(path), "patient_id", "code") == ["a M10.9", "a K21.9", "a L40.0", "b K21.9"]


@given(st.lists(st.lists(st.sampled_from([*DIAGNOSES, None]), min_size=3, max_size=3), min_size=1, max_size=8))
def test_each_code_stays_with_its_patient_and_date(cells):
    table = pd.DataFrame(cells, columns=["dx1", "dx2", "dx3"]).assign(patient_id=range(len(cells)))
    table = table.assign(dx1_date="2021-01-01", dx_date_2="2021-01-02", DX3DT="2021-01-03")
    codes = as_records(table, "codes")
    found = [
        (int(row["patient_id"]), row["date"].day, row["code"])
        for b in codes.parts[0].batches()
        for row in b.to_pylist()
    ]
    assert found == [
        (patient, day, code) for patient, own in enumerate(cells) for day, code in enumerate(own, 1) if code
    ]
    assert codes.accounting.read == len(found) + sum(not any(own) for own in cells)


def test_medicare_claims(write, rows, tmp_path):
    write(
        "inpatient.csv",
        "BENE_ID,CLM_FROM_DT,PRNCPAL_DGNS_CD,PRNCPAL_DGNS_VRSN_CD,ICD_DGNS_CD1,ICD_DGNS_VRSN_CD1,"
        "ICD_PRCDR_CD1,PRCDR_DT1,HCPCS_CD,CLM_DRG_CD",
        "b,20140301,V103,9,2749,9,4939,20140304,49320,470",
        "b,20150302,V103,0,,,0DTJ4ZZ,,J0171,470",
    )
    write("beneficiary.csv", "BENE_ID,BENE_BIRTH_DT,BENE_DEATH_DT,BENE_SEX_IDENT_CD", "b,19400501,20170101,1")
    export = pk.read_export(tmp_path)
    assert rows(export.codes, "date", "system", "code") == [
        *["2014-03-01 ICD9CM V10.3", "2014-03-01 ICD9CM 274.9", "2014-03-04 ICD9PROC 49.39", "2014-03-01 CPT 49320"],
        *["2015-03-02 ICD10CM V10.3", "2015-03-02 ICD10PCS 0DTJ4ZZ", "2015-03-02 HCPCS J0171"],
    ]
    assert rows(export.patients, "birth_date", "sex", "death_date") == ["1940-05-01 male 2017-01-01"]


def test_names_and_flags_under_the_heading_of_a_code_are_no_codes(write, rows):
    path = write("c.csv", "patient_id,date,dx_code,diagnosis,primary_dx,dx_type", "a,2021-05-06,M109,Gout,Y,billing")
    with pytest.warns(pk.PhenokitWarning, match="not read: 'dx_type'"):
        assert rows(pk.read_codes(path), "code") == ["M10.9"]


@pytest.mark.parametrize(
    ("codes", "days"), [("M109|K219", "2019-02-03|2021-04-05"), ("M109, K219", "2019-02-03, 2021-04-05")]
)
def test_listed_codes_take_their_listed_dates(rows, codes, days):
    table = pd.DataFrame({"patient_id": ["a", "b"], "code": [codes, "L400; I10"], "date": [days, "Jan 5, 2020"]})
    assert rows(pk.read_codes(table), "date", "code") == [
        *["2019-02-03 M10.9", "2021-04-05 K21.9", "2020-01-05 L40.0", "2020-01-05 I10"]
    ]
    with pytest.warns(pk.PhenokitWarning, match="differ in length: 1"):
        assert rows(pk.read_codes(table.assign(code=["M109", "I10"])), "code") == ["I10"]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("code,type", "49320,CPT4", "CPT 49320 None None"),
        ("procedure_code,comment", "4939,x", "ICD9PROC 49.39 None None"),
        ("loinc_code,result_value,units", "4548-4,7.5,%", "LOINC 4548-4 7.5 %"),
        ("dx,dx_version", "V103,0", "ICD10CM V10.3 None None"),
    ],
)
def test_a_column_gives_its_codes_their_system(write, rows, header, cells, expected):
    codes = pk.read_codes(write("c.csv", f"patient_id,date,{header}", f"a,2012-05-06,{cells}"))
    assert rows(codes, "system", "code", "value", "unit") == [expected]


@pytest.mark.parametrize(
    ("reader", "header", "cells", "columns", "unused"),
    [
        ("read_codes", "date,dx1,dx2", "2021-05-06,M109,K219", {"code": "dx1"}, "dx2"),
        ("read_codes", "date,code,snomed_code", "2021-05-06,M109,90560007", {}, "snomed_code"),
        ("read_codes", "date,code,vocab", "2021-05-06,M109,ours", {}, "vocab"),
        ("read_codes", "date,system,code,value,lab_uom", "2021-05-06,LOINC,4548-4,7,%", {}, "lab_uom"),
        ("read_codes", "date,system,code,result", "2021-05-06,LOINC,4548-4,7", {}, "result"),
        ("read_patients", "dob,admin_gender_desc", "1950-01-02,F", {}, "admin_gender_desc"),
    ],
)
def test_a_column_that_is_not_read_is_named(write, reader, header, cells, columns, unused):
    with pytest.warns(pk.PhenokitWarning, match=f"not read: '{unused}'"):
        getattr(pk, reader)(write("t.csv", f"patient_id,{header}", f"a,{cells}"), columns=columns)


def test_the_first_column_that_knows_the_sex_gives_it(write, rows):
    path = write("p.csv", "patient_id,legal_sex,sex_at_birth", "a,F,Unknown", "b,F,M", "c,F,Intersex")
    assert rows(pk.read_patients(path), "sex") == ["female", "male", "None"]
