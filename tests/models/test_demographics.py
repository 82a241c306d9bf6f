import numpy as np
import pandas as pd
import pytest

import phenokit as pk

ASTHMA = pk.Phenotype("asthma", icd="ICD10CM:J45*")


class ReadsAge(pk.PheNorm):
    reads_age_and_sex = True


def table(**options):
    rng, ids = np.random.default_rng(0), np.arange(200).astype(str)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 30, 900), "D")
    codes = pd.DataFrame({"patient_id": rng.choice(ids[1:], 900), "date": days, "system": "ICD10CM"})
    codes["code"] = rng.choice(["J45.909", "I10", "R05.9"], 900)
    patients = pd.DataFrame({"patient_id": ids, "sex": rng.choice(["F", "M"], 200), "race": ["white", "asian"] * 100})
    patients["birth_date"] = [f"{1950 + k % 40}-01-20" for k in range(200)]
    return pk.build_features(codes=codes, patients=patients, **options)


def test_age_and_sex_reach_only_a_model_that_reads_them():
    assert ReadsAge(ASTHMA).fit(table()).features_[-2:].tolist() == ["VALUE:age", "VALUE:female"]
    assert not pk.PheNorm(ASTHMA).fit(table()).features_.str.startswith("VALUE").any()


def test_the_result_is_that_with_their_columns():
    plain, full = table(), table(demographics=True)
    expected = pk.PheNorm(ASTHMA).fit(full).predict_proba(full)
    pd.testing.assert_frame_equal(ReadsAge(ASTHMA).fit(plain).predict_proba(plain), expected)


def test_a_patient_without_records_has_the_same_age_in_any_part_of_the_table():
    assert table().select(patients=["0"]).patients["age"].item() == pytest.approx(70, abs=0.05)


@pytest.mark.parametrize("kind", [pk.Phenotyper, pk.PheNorm, pk.SureLDA])
def test_race_is_never_used(kind):
    counts = table(demographics=True).to_frame().assign(Race_black=1, ethnicity=2)
    assert not kind(ASTHMA).fit(counts).features_.str.contains("(?i)race|ethnicity").any()


def test_a_table_without_age_is_predicted_with_a_warning():
    with pytest.warns(pk.PhenokitWarning, match="VALUE:age"):
        ReadsAge(ASTHMA).fit(table()).predict_proba(table().to_frame())
