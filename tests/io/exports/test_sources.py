"""Each source's own ways of giving systems, dates, results and people."""

from datetime import datetime

import pandas as pd
import pytest

import phenokit as pk

pytestmark = pytest.mark.filterwarnings("error::phenokit.core.errors.PhenokitWarning")
RESULT = ("code", "comparator", "value", "unit")
LIFE = ("patient_id", "sex", "death_date", "record_start", "record_end")


def test_omop_diagnoses_wherever_they_are_filed(write, rows, tmp_path):
    concepts = ["1,ICD10CM,R73.03", "2,LOINC,4548-4", "3,SNOMED,90560007", "2000000007,OUR_DX,77"]
    write("concept.csv", "concept_id,vocabulary_id,concept_code", *concepts)
    header = "person_id,{0}_{1}date,{0}_concept_id,{0}_source_value,{0}_source_concept_id".format
    conditions = ["1,2021-01-01,3,M10.9,2000000007", "1,2021-01-02,3,77,2000000007", "1,2021-01-03,3,4019,0"]
    write("condition_occurrence.csv", header("condition", "start_"), *conditions)
    write("measurement.csv", header("measurement", ""), "1,2021-01-04,2,x,1", "1,2021-01-05,2,K72,0")
    write("observation.csv", header("observation", ""), "1,2021-01-06,0,Z8546,0", "1,2010-01-07,0,250,0")
    assert rows(pk.read_export(tmp_path).codes, "system", "code") == [
        *["ICD10CM M10.9", "SNOMED 90560007", "SNOMED 90560007", "ICD10CM R73.03", "LOINC 4548-4", "ICD10CM Z85.46"]
    ]


@pytest.mark.parametrize(("others", "read_as"), [(["2749", "53081"], "ICD9CM 401.9"), (["88123", "77456"], "OMOP 5")])
def test_omop_numbers_are_icd9_only_among_their_like(write, rows, others, read_as):
    header = "person_id,condition_start_date,condition_concept_id,condition_source_value"
    path = write("c.csv", header, *(f"1,2011-01-01,5,{value}" for value in ["4019", *others]))
    assert rows(pk.read_codes(path), "system", "code")[0] == read_as


def test_omop_results_and_lives(write, rows, tmp_path):
    header = "person_id,measurement_date,measurement_concept_id,operator_concept_id,value_as_number,unit_concept_id,"
    results = ["4172704,14,8554,,", "4172703,154,0,lbs,", ",,,,<0.5", ",3,9999,,"]
    write("measurement.csv", f"{header}unit_source_value,value_source_value", *(f"1,2021-01-01,7,{r}" for r in results))
    write("person.csv", "person_id,gender_concept_id,year_of_birth", "1,8507,1950")
    write("death.csv", "person_id,death_date", "1,2022-02-02")
    header = "person_id,observation_period_start_date,observation_period_end_date"
    write("observation_period.csv", header, "1,2015-01-01,2022-02-02", "1,2009-03-04,2011-01-01")
    export = pk.read_export(tmp_path)
    assert rows(export.codes, *RESULT[1:]) == ["> 14.0 %", "None 154.0 lbs", "< 0.5 None", "None 3.0 OMOP:9999"]
    assert rows(export.patients, *LIFE) == ["1 male 2022-02-02 2009-03-04 2022-02-02"]


def test_all_of_us(write, rows, tmp_path):
    joined = "standard_concept_code,standard_vocabulary,source_concept_code,source_vocabulary"
    write(
        "condition_41386742_000000000000.csv",
        f"person_id,condition_start_datetime,{joined}",
        "1,2021-01-01 05:00:00 UTC,90560007,SNOMED,M10.9,ICD10CM",
        "1,2021-01-02 05:00:00 UTC,90560007,SNOMED,No matching concept,None",
    )
    write(
        "my_labs.csv",
        f"person_id,measurement_datetime,{joined},operator_concept_name,value_as_number,unit_concept_name",
        "1,2021-01-03 05:00:00 UTC,4548-4,LOINC,,,>,14,percent",
    )
    people = ["1,1960-06-15 00:00:00 UTC,Male,Female", "2,1961-06-15 00:00:00 UTC,Male,PMI: Skip"]
    write("people.csv", "person_id,date_of_birth,gender,sex_at_birth", *people)
    export = pk.read_export(tmp_path)
    assert rows(export.codes, *RESULT) == ["M10.9 None None None", "90560007 None None None", "4548-4 > 14.0 percent"]
    assert rows(export.patients) == ["1 1960-06-15 female", "2 1961-06-15 male"]


def test_mimic_iii(write, rows, tmp_path):
    write("ADMISSIONS.csv", "ROW_ID,SUBJECT_ID,HADM_ID,ADMITTIME,ETHNICITY", "1,7,70,2150-03-01 10:00:00,ASIAN")
    for name, code in {"DIAGNOSES_ICD": "0389", "PROCEDURES_ICD": "9671"}.items():
        write(f"{name}.csv", "ROW_ID,SUBJECT_ID,HADM_ID,SEQ_NUM,ICD9_CODE", f"1,7,70,1,{code}")
    write("CPTEVENTS.csv", "ROW_ID,SUBJECT_ID,HADM_ID,CHARTDATE,CPT_CD", "1,7,70,,99232")
    header = "ROW_ID,SUBJECT_ID,ITEMID,CHARTTIME,VALUE,VALUENUM,VALUEUOM,FLAG"
    write("LABEVENTS.csv", header, "1,7,51003,2150-03-02 01:00:00,<0.01,,ng/mL,")
    write("PRESCRIPTIONS.csv", "ROW_ID,SUBJECT_ID,STARTDATE,DRUG,NDC", "1,7,2150-03-03 00:00:00,Heparin,63323026201")
    write("PATIENTS.csv", "ROW_ID,SUBJECT_ID,GENDER,DOB,DOD", "1,7,M,1850-03-01 00:00:00,2150-04-01 00:00:00")
    export = pk.read_export(tmp_path, "MIMIC-III")
    assert rows(export.codes, "date", "system", "code") == [
        *["2150-03-01 CPT 99232", "2150-03-01 ICD9CM 038.9", "2150-03-02 MIMIC_LAB 51003"],
        *["2150-03-03 DRUG HEPARIN", "2150-03-01 ICD9PROC 96.71"],
    ]
    assert rows(export.codes, *RESULT)[2] == "51003 < 0.01 ng/mL"
    assert rows(export.patients, "birth_date", "race", "death_date") == ["2059-07-01 ASIAN 2150-04-01"]


def test_mimic_iv_measurements(write, rows):
    results = ["Weight (Lbs),154", "Blood Pressure Standing (1 min),120/80"]
    path = write("omr.csv", "subject_id,chartdate,result_name,result_value", *(f"7,2150-03-01,{r}" for r in results))
    assert rows(pk.read_codes(path), "value", "unit") == ["154.0 Lbs", "120.0 mmHg"]


def test_pcornet(write, rows, tmp_path):
    write(
        "DIAGNOSIS.csv",
        "PATID,ADMIT_DATE,DX_DATE,DX,DX_TYPE,PDX",
        "a,2012-01-01,,V10.3,9,P",
        "a,2021-01-01,,M10.9,NI,S",
    )
    write("PROCEDURES.csv", "PATID,ADMIT_DATE,PX_DATE,PX,PX_TYPE", "a,2012-01-02,,45.13,09", "a,2021-01-02,,J0171,CH")
    write(
        "PRESCRIBING.csv",
        "PATID,RX_ORDER_DATE,RXNORM_CUI,RAW_RX_MED_NAME",
        "a,2021-01-03,6809,x",
        "a,2021-01-03,,Aspirin",
    )
    header = "PATID,SPECIMEN_DATE,LAB_LOINC,RESULT_NUM,RESULT_MODIFIER,RESULT_UNIT"
    write("LAB_RESULT_CM.csv", header, "a,2021-01-04,4548-4,14,GT,%", "a,2021-01-04,4548-4,6,EQ,NI")
    write("VITAL.csv", "PATID,MEASURE_DATE,HT,WT,SYSTOLIC,DIASTOLIC", "a,2021-01-05,,154,,80")
    write("DEMOGRAPHIC.csv", "PATID,BIRTH_DATE,SEX,RACE", "a,1950-01-02,F,03")
    write("DEATH.csv", "PATID,DEATH_DATE", "a,2022-01-01")
    write("ENROLLMENT.csv", "PATID,ENR_START_DATE,ENR_END_DATE", "a,2010-01-01,2021-12-31")
    export = pk.read_export(tmp_path)
    assert rows(export.codes, "system", *RESULT) == [
        *["ICD9CM V10.3 None None None", "ICD10CM M10.9 None None None"],
        *["LOINC 4548-4 > 14.0 %", "LOINC 4548-4 None 6.0 None"],
        *["RXNORM 6809 None None None", "DRUG ASPIRIN None None None"],
        *["ICD9PROC 45.13 None None None", "HCPCS J0171 None None None"],
        *["LOINC 29463-7 None 154.0 [lb_av]", "LOINC 8462-4 None 80.0 mm[Hg]"],
    ]
    assert rows(export.patients, *LIFE, "race") == [
        "a female 2022-01-01 2010-01-01 2021-12-31 Black or African American"
    ]


@pytest.mark.parametrize(
    ("header", "codes"),
    [
        ("eid,p31,p34,p52,p41270,p41280_a0,p41280_a1", "M109|I10X"),
        ("eid,p31,p34,p52,p41270,p41280_a0,p41280_a1", '"[""M109"",""I10""]"'),
        ("eid,p31,p34,p52,p41270,p41280_a0,p41280_a1", '"M10.9 Gout, unspecified|I10 Essential hypertension"'),
        ("eid,31-0.0,34-0.0,52-0.0,41270-0.0,41270-0.1,41280-0.0,41280-0.1", "M109,I10"),
        ("f.eid,f.31.0.0,f.34.0.0,f.52.0.0,f.41270.0.0,f.41270.0.1,f.41280.0.0,f.41280.0.1", "M109,I10"),
    ],
)
def test_uk_biobank_fields(write, rows, tmp_path, header, codes):
    write(
        "ukb.csv", header, "1,1,1950,3" + "," * (header.count(",") - 3), f"2,0,1951,May,{codes},2011-01-05,2019-05-06"
    )
    export = pk.read_export(tmp_path)
    assert rows(export.codes) == ["2 2011-01-05 ICD10CM M10.9", "2 2019-05-06 ICD10CM I10"]
    assert rows(export.patients) == ["1 1950-03-15 male", "2 1951-05-15 female"]


def test_a_uk_biobank_code_never_takes_the_date_of_another(write, rows):
    codes = pk.read_codes(write("ukb.csv", "eid,p41270,p41280_a1", "1,M109|I10|K219,2019-05-06"))
    with pytest.warns(pk.PhenokitWarning, match="no date: 2"):
        assert rows(codes) == ["1 2019-05-06 ICD10CM I10"]


def test_a_uk_biobank_field_that_the_user_names_keeps_its_dates(write, rows):
    path = write("ukb.csv", "eid,p41270,p41280_a0,p41280_a1", "1,M109|I10,2011-01-05,2019-05-06")
    codes = pk.read_codes(path, columns={"patient_id": "eid", "code": "p41270", "date": "p41280_a0"})
    assert rows(codes, "date") == ["2011-01-05", "2019-05-06"]


def test_uk_biobank_records(write, rows, tmp_path):
    write(
        "hesin.txt",
        "eid\tins_index\tepistart\tadmidate",
        "1\t0\t02/03/2011\t",
        "1\t1\t\t04/05/2012",
        "2\t0\t06/07/1995\t",
    )
    write("hesin_diag.txt", "eid\tins_index\tdiag_icd9\tdiag_icd10", "1\t1\t\tM109", "2\t0\t2749\t")
    write("hesin_oper.txt", "eid\tins_index\topdate\toper4", "1\t0\t\tK401")
    write("gp_clinical.txt", "eid\tevent_dt\tread_2\tread_3", "1\t08/09/2001\t\tXE0Ub")
    write("death.txt", "eid\tins_index\tdate_of_death", "2\t0\t01/02/2020")
    export = pk.read_export(tmp_path)
    assert rows(export.codes) == [
        *[
            "1 2001-09-08 CTV3 XE0Ub",
            "1 2012-05-04 ICD10CM M10.9",
            "2 1995-07-06 ICD9CM 274.9",
            "1 2011-03-02 OPCS4 K401",
        ]
    ]
    assert (rows(export.patients, "death_date"), export.unread) == (["2020-02-01"], ())


def test_rpdr_tests_and_older_notes(write, rows, tmp_path):
    header = "EMPI|Seq_Date_Time|Loinc_Code|Test_Id|Result|Reference_Units"
    write("a_Lab.txt", header, "1|03/04/2020 10:00|4548-4|T1|>14|%", "1|03/04/2020 10:00||T2|5|mg/dL")
    write("a_Phy.txt", "EMPI|Date|Concept_Name|Code_Type|Code|Result|Units", "1|3/4/2020|Weight|EPIC|WGT|154|pounds")
    write(
        "a_Lno.txt",
        "EMPI|LMRNote_Date|Record_Id|Subject|Comments",
        "1|3/4/2009 1:00 PM|5|Visit|",
        "a|b",
        "[report_end]",
    )
    export = pk.read_export(tmp_path)
    assert rows(export.codes, *RESULT) == ["4548-4 > 14.0 %", "T2 None 5.0 mg/dL", "WGT None 154.0 pounds"]
    assert rows(export.notes) == ["1 2009-03-04 a|b"]


def test_i2b2_and_synthea_results(write, rows):
    header = "patient_num,start_date,concept_cd,valtype_cd,tval_char,nval_num,units_cd"
    facts = (f"7,2020-03-25,LOINC:1-1,{fact}" for fact in ["N,GE,14,%", "T,<5,,mg/L", "N,NE,3,%", "N,E,3,@"])
    assert rows(pk.read_codes(write("f.csv", header, *facts)), *RESULT[1:]) == [
        *[">= 14.0 %", "< 5.0 mg/L", "None None %", "None 3.0 None"]
    ]
    path = write("observations.csv", "DATE,PATIENT,ENCOUNTER,CODE,VALUE,UNITS", "2020-03-25,a,e,29463-7,70,kg")
    assert rows(pk.read_codes(path), "value", "unit") == ["70.0 kg"]


def test_meds_events_that_describe_the_patient_are_no_care(rows):
    born, day = datetime(1980, 1, 2), datetime(2020, 3, 25)
    codes = ["SNOMED/184099003", "Gender/M", "Ethnicity/Hispanic", "MEDS_DEATH", "LAB//50912//mg/dL"]
    table = pd.DataFrame({"subject_id": 1, "time": [born] * 3 + [day] * 2, "code": codes})
    table = table.assign(numeric_value=float("nan"), text_value=[None] * 4 + ["<0.2"])
    assert rows(pk.read_codes(table), "date", *RESULT[1:]) == ["2020-03-25 < 0.2 mg/dL"]
    assert rows(pk.read_patients(table), "birth_date", "sex", "death_date") == ["1980-01-02 male 2020-03-25"]


def test_offsets_in_place_of_dates_are_refused_with_a_remedy(write, rows):
    path = write("diagnosis.csv", "patientunitstayid,diagnosisoffset,icd9code,day", "1,10,274.9,2014-01-01")
    with pytest.raises(pk.InputError, match="minutes since admission"):
        pk.read_codes(path)
    columns = {"patient_id": "patientunitstayid", "date": "day", "code": "icd9code"}
    assert rows(pk.read_codes(path, columns=columns)) == ["1 2014-01-01 ICD9CM 274.9"]


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("2019-03/{}/a_2019-03-01.txt", "*/{patient_id}/*_{date}.txt"),
        ("batch_2/{}_2019-03-01.txt", "*/{patient_id}_{date}.txt"),
        ("cardiology/{}/2019-03-01.txt", "*/{patient_id}/{date}.txt"),
    ],
)
def test_a_folder_that_is_no_patient_is_refused(write, rows, tmp_path, path, pattern):
    for patient in ("41", "42"):
        write(path.format(patient), "Well")
    with pytest.raises(pk.InputError, match="--file-names"):
        pk.read_notes(tmp_path)
    assert rows(pk.read_notes(tmp_path, file_names=pattern), "patient_id") == ["41", "42"]
