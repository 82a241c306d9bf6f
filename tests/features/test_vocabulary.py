"""The vocabularies here are synthetic: they have the real files' layouts, and made-up concept ids."""

import json

import pandas as pd
import pytest

import phenokit as pk
from phenokit.features.accounting import describe

CONCEPTS = """concept_id|concept_name|domain_id|vocabulary_id|concept_class_id|concept_code
1|Essential hypertension|Condition|SNOMED|Disorder|59621000
2|Essential (primary) hypertension|Condition|ICD10CM|3-char billing code|I10
3|Unspecified essential hypertension|Condition|ICD9CM|4-dig billing code|401.9
4|Pre-existing essential hypertension|Condition|ICD10CM|5-char nonbill code|O10.01
5|Complication of pregnancy|Condition|SNOMED|Disorder|105
6|Labile essential hypertension|Condition|SNOMED|Disorder|106
7|Disorder of lung|Condition|SNOMED|Disorder|107
8|Disorder of lung due to radiation|Condition|ICD10CM|4-char billing code|J70.1
10|Newpill 5 MG "Oral" Tablet|Drug|RxNorm|Branded Drug|110
11|Examplamide|Drug|RxNorm|Ingredient|111
12|metFORMIN|Drug|RxNorm|Ingredient|6809
13|Box of Newpill|Drug|NDC|11-digit NDC|00001000101
"""
MAPS = [(2, 1), (3, 1), (4, 1), (4, 5), (8, 7), (13, 10), (1, 1), (10, 10)]
ANCESTORS = [(1, 6, 1), (11, 10, 2), (12, 10, 2)]


@pytest.fixture
def athena(tmp_path):
    (folder := tmp_path / "athena").mkdir()
    (folder / "CONCEPT.csv").write_text(CONCEPTS.replace("|", "\t"))
    maps = pd.DataFrame(MAPS, columns=["concept_id_1", "concept_id_2"]).assign(relationship_id="Maps to")
    maps.to_csv(folder / "CONCEPT_RELATIONSHIP.csv", sep="\t", index=False)
    columns = ["ancestor_concept_id", "descendant_concept_id", "min_levels_of_separation"]
    pd.DataFrame(ANCESTORS, columns=columns).to_csv(folder / "CONCEPT_ANCESTOR.csv", sep="\t", index=False)
    return folder


def one_each(*columns, patients=None):
    systems, codes = zip(*(column.split(":") for column in columns), strict=True)
    patients = list(patients or map(str, range(len(columns))))
    return pd.DataFrame({"patient_id": patients, "date": "2020-01-01", "system": systems, "code": codes})


def test_omop_gives_names_and_ingredients(athena):
    table = pk.build_features(
        codes=one_each("RXNORM:110", "NDC:0001-0001-01", "OMOP:10", "RXNORM:9"), vocabulary=athena
    )
    expected = {"INGREDIENT:examplamide": [1, 1, 1, 0], "INGREDIENT:metformin": [1, 1, 1, 0]}
    assert table.to_frame().filter(like="INGREDIENT").to_dict("list") == expected
    assert table.features.loc["RXNORM:110", "label"] == 'Newpill 5 MG "Oral" Tablet'


def test_an_omop_export_uses_its_own_vocabulary(athena):
    header = "person_id,drug_exposure_start_date,drug_concept_id,drug_source_value,drug_source_concept_id"
    (athena / "drug_exposure.csv").write_text(f"{header}\n1,2020-01-01,10,x,0\n2,2020-01-01,0,Lasix 20 mg tab,0\n")
    found = pk.build_features(codes=pk.read_codes(athena / "drug_exposure.csv")).to_frame()
    assert found[["INGREDIENT:metformin", "INGREDIENT:furosemide"]].to_numpy().tolist() == [[1, 0], [0, 1]]


def test_snomed_counts_as_the_icd_code_that_says_no_more(athena):
    codes = one_each("SNOMED:59621000", "SNOMED:106", "SNOMED:107", "SNOMED:105")
    phecodes = pd.DataFrame({"vocabulary_id": ["ICD10CM"], "code": ["I10"], "phecode": ["401.1"]})
    table = pk.build_features(codes=codes, vocabulary=athena, phecodes=phecodes)
    assert table.to_frame().filter(like="ICD").to_dict("list") == {"ICD10CM:I10": [1, 1, 0, 0]}
    assert table.to_frame()["PHECODE:401.1"].tolist() == [1, 1, 0, 0]
    evidence = pk.Evidence(table, [], codes=codes)
    for column in ("ICD10CM:I10", "PHECODE:401.1"):
        assert evidence.codes_of("0123", evidence.sources([column]))["patient_id"].tolist() == ["0", "1"]
    assert "SNOMED codes: 2 of 4 rows also count as an ICD diagnosis." in describe(table.accounting)


def test_a_diagnosis_that_the_site_coded_both_ways_counts_once(athena):
    codes = one_each("SNOMED:59621000", "ICD10CM:I10.0", "SNOMED:59621000", patients="aab")
    assert pk.build_features(codes=codes, vocabulary=athena).to_frame().filter(like="ICD").sum(axis=1).tolist() == [
        1,
        1,
    ]


def test_without_a_vocabulary_the_run_says_that_snomed_cannot_match():
    table = pk.build_features(codes=one_each(*["SNOMED:59621000"] * 30))
    assert any("can match an ICD code" in line and "--vocabulary" in line for line in describe(table.accounting))
    with pytest.warns(pk.PhenokitWarning) as caught:
        pk.PheNorm(pk.Phenotype("hypertension", icd="ICD10CM:I10")).fit(table)
    assert any("SNOMED codes, which cannot match the ICD codes of 'hypertension'" in str(w.message) for w in caught)


def test_rxnorm_files(tmp_path):
    def write(name, width, rows):
        lines = ("|".join(row.get(at, "") for at in range(width)) + "|\n" for row in rows)
        (tmp_path / name).write_text("".join(lines))

    concepts = [("1", "SBD", "Newpill 5 MG"), ("2", "SCD", "x"), ("3", "SCDC", "y"), ("4", "IN", "Examplamide")]
    concepts += [("5", "BN", "Newpill"), ("6", "IN", "Otheramide"), ("1", "SY", 'A "synonym')]
    write("RXNCONSO.RRF", 18, [{0: rxcui, 11: "RXNORM", 12: kind, 14: name} for rxcui, kind, name in concepts])
    links = [("1", "tradename_of", "2"), ("2", "consists_of", "3"), ("3", "has_ingredient", "4")]
    links += [("1", "has_ingredient", "5"), ("5", "tradename_of", "6"), ("6", "ingredient_of", "3")]
    write("RXNREL.RRF", 16, [{4: one, 7: relation, 0: other} for one, relation, other in links])
    write("RXNSAT.RRF", 13, [{0: "1", 8: "NDC", 9: "RXNORM", 10: "00001000101"}])
    table = pk.build_features(codes=one_each("RXNORM:1", "NDC:0001-0001-01"), vocabulary=tmp_path)
    assert table.to_frame().filter(like="INGREDIENT").to_dict("list") == {"INGREDIENT:examplamide": [1, 1]}
    assert table.features.loc["NDC:00001000101", "label"] == "Newpill 5 MG"


def test_a_list_of_names(tmp_path):
    (path := tmp_path / "formulary.csv").write_text("NDC,Drug\n0001-0001-01,Lasix\n00001000102,Insulin\n")
    found = pk.build_features(codes=one_each("NDC:00001000101", "NDC:00001000102"), vocabulary=path).to_frame()
    assert found[["INGREDIENT:furosemide", "DRUG:INSULIN"]].to_numpy().tolist() == [[1, 0], [0, 1]]


def test_fhir_names_its_own_drugs(tmp_path):
    coding = {"system": "http://www.nlm.nih.gov/research/umls/rxnorm", "code": "309362", "display": "Clopidogrel 75 MG"}
    request = {"resourceType": "MedicationRequest", "subject": {"reference": "Patient/1"}, "authoredOn": "2020-01-01"}
    path = tmp_path / "MedicationRequest.ndjson"
    path.write_text(json.dumps(request | {"medicationCodeableConcept": {"coding": [coding]}}))
    labels = pk.build_features(codes=pk.read_codes(path)).features["label"]
    assert labels.drop("HU").to_dict() == {
        "INGREDIENT:clopidogrel": "clopidogrel",
        "RXNORM:309362": "Clopidogrel 75 MG",
    }


@pytest.mark.parametrize(("name", "message"), [("absent", "does not exist"), (".", "neither"), ("x.csv", "no vocab")])
def test_a_wrong_vocabulary_is_refused(tmp_path, name, message):
    (tmp_path / "x.csv").write_text("a,b\n1,2\n")
    with pytest.raises(pk.InputError, match=message):
        pk.build_features(codes=one_each("RXNORM:1"), vocabulary=tmp_path / name)
