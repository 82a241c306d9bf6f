import pandas as pd
import pytest

import phenokit as pk
from phenokit.features.phecodes import PhecodeMap
from phenokit.study.phenome import build_phenome

# One small map, written out in each published layout. 277.5 stands for the phecodes that do not roll up.
R_LAYOUT = {
    "map.csv": "vocabulary_id,code,phecode\nICD9CM,008.45,008.52\nICD9CM,250.00,250.2\nICD10CM,E11.9,250.2\n"
    "ICD10CM,E10.9,250.1\nICD10CM,C61,185\nICD9CM,272.9,277.5\n",
    "rollup.csv": "code,phecode_unrolled\n008.52,008.52\n008.52,008.5\n008.52,008\n250.2,250\n250.1,250\n277.5,277.5\n",
    "exclude.csv": "code,exclusion_criteria\n250.2,250\n250.2,250.1\n",
    "sex.csv": "phecode,male_only,female_only\n185,TRUE,FALSE\n250.2,FALSE,FALSE\n",
    "info.csv": "phecode,description,groupnum\n250.2,Type 2 diabetes,3\n",
    "README.txt": "Not a table.",
}
PHETK_LAYOUT = {
    "map.csv": "phecode,ICD,flag,phecode_string,exclude_range,sex,phecode_unrolled\n"
    + "".join(f"008.52,008.45,9,,,Both,{parent}\n" for parent in ("008", "008.5", "008.52"))
    + '250.2,250.00,9,Type 2 diabetes,"250,250.1",Both,250\n250.2,E11.9,10,Type 2 diabetes,"250,250.1",Both,250.2\n'
    "250.1,E10.9,10,,,Both,250\n185,C61,10,,,Male,185\n277.5,272.9,9,,,Both,277.5\n"
}
CATALOG_LAYOUT = {
    "icd9.csv": "ICD9,ICD9 String,PheCode,Phenotype,Excl. Phecodes,Rollup\n008.45,x,8.52,,,1\n"
    "250.00,x,250.2,Type 2 diabetes,249-250.99,1\n272.9,x,277.5,,,0\n",
    "icd10.csv": "icd10cm,phecode,phecode_str\nE119,250.20,Type 2 diabetes\nE10.9,250.1,\nC61,185,\nR69,,\n",
    "definitions.csv": "phecode,phenotype,phecode_exclude_range,sex,rollup\n185,,,Male,1\n",
}
CODES = pd.DataFrame(
    [
        ("1", "2020-01-01", "ICD9CM", "25000"),
        ("1", "2020-01-01", "ICD10CM", "E11.9"),
        ("1", "2020-01-02", "ICD10CM", "E10.9"),
        ("1", "2020-01-02", "ICD10CM", "E11.9"),
        ("2", "2020-01-01", "ICD10CM", "C61"),
        ("2", "2020-01-01", "ICD10CM", "E11.9"),
        ("2", "2020-01-01", "ICD10CM", "U07.1"),
        ("2", "2020-01-01", "LOINC", "2345-7"),
    ],
    columns=["patient_id", "date", "system", "code"],
)


def written(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("layout", [R_LAYOUT, PHETK_LAYOUT, CATALOG_LAYOUT])
def test_every_layout_gives_the_same_map(tmp_path, layout):
    phecodes = PhecodeMap.load(written(tmp_path, layout))
    assert phecodes.codes == {
        "ICD9CM:008.45": ("008", "008.5", "008.52"),
        "ICD9CM:250.00": ("250", "250.2"),
        "ICD9CM:272.9": ("277.5",),
        "ICD10CM:E11.9": ("250", "250.2"),
        "ICD10CM:E10.9": ("250", "250.1"),
        "ICD10CM:C61": ("185",),
    }
    assert (phecodes.sexes, phecodes.exclusions) == ({"185": "male"}, {"250.2": ("250", "250.1")})
    assert phecodes.labels == {"250.2": "Type 2 diabetes"}


def test_phecodex(tmp_path):
    files = {
        "map.csv": "code,vocabulary_id,phecode\nE11.9,ICD10CM,EM_202.2\n",
        "labels.csv": "phenotype,description\nEM_202,Diabetes mellitus\n",
    }
    phecodes = PhecodeMap.load(written(tmp_path, files))
    assert phecodes.codes == {"ICD10CM:E11.9": ("EM_202", "EM_202.2")}
    assert phecodes.label("PHECODE:EM_202") == "Diabetes mellitus"


def test_a_phenome_counts_days_and_defines_phenotypes(tmp_path):
    mentions = pd.DataFrame({"patient_id": ["1"], "concept": ["C0011860"], "negated": [False]})
    cuis = pd.DataFrame({"phecode": ["250_2", "250_2", "185_"], "cui": ["C0011860", "C0000000", "C0376358"]})
    folder = written(tmp_path, R_LAYOUT)
    features, phenotypes = build_phenome(folder, codes=CODES, mentions=mentions, cuis=cuis, min_patients=1)
    assert features.to_frame().filter(like="PHECODE").to_dict("list") == {
        "PHECODE:185": [0, 1],
        "PHECODE:250": [2, 1],
        "PHECODE:250.1": [1, 0],
        "PHECODE:250.2": [2, 1],
    }
    assert phenotypes[0] == pk.Phenotype("185", icd="PHECODE:185", sex="male")
    assert phenotypes[3] == pk.Phenotype("250.2", "PHECODE:250.2", "C0011860", exclude=["PHECODE:250", "PHECODE:250.1"])
    assert features.features.loc["ICD9CM:250.00", "phecodes"] == "PHECODE:250|PHECODE:250.2"
    assert features.accounting["unmapped_codes"] == {"codes": 1, "rows": 1, "most_common": {"ICD10CM:U07.1": 1}}
    assert [p.name for p in PhecodeMap.load(folder).phenotypes(features, min_patients=2)] == ["250", "250.2"]
    with pytest.raises(pk.InputError, match="the most common has 2"):
        build_phenome(folder, codes=CODES)


def test_a_map_without_roll_up_rules_says_so(tmp_path):
    with pytest.warns(pk.PhenokitWarning, match="no roll-up rules"):
        assert PhecodeMap.load(written(tmp_path, R_LAYOUT) / "map.csv").codes["ICD9CM:272.9"] == ("277", "277.5")


def test_a_map_for_only_one_icd_version_is_refused(tmp_path):
    with pytest.raises(pk.InputError, match="Add the map's ICD10CM file"):
        pk.build_features(codes=CODES, phecodes=written(tmp_path, CATALOG_LAYOUT) / "icd9.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("icd9,phecode\n8.45,8.52\n250,250.2\n", "row 2.*spreadsheet has removed"),
        ("code,phecode\nV10.3,174\n", "which ICD version"),
        ("icd9,phecode\n250.00,diabetes\n", "row 2, has 'diabetes'"),
        ("icd9,phecode\n250.00,250.2\n250.01,EM_202.1\n", "mix phecode 1.2 with phecodeX"),
        ("icd9,phecode,rollup,exclude_range\n250.00,250.2,1,249 to 250\n", "exclusion range '249 to 250'"),
        ("icd9,phecode,sex\n250.00,250.2,2\n", "row 2, has a sex restriction"),
        ("phecode,sex\n185,Male\n", "None of the phecode files maps"),
        ("a,b\n1,2\n", "no 'phecode' column"),
    ],
)
def test_faulty_maps(tmp_path, text, message):
    with pytest.raises(pk.InputError, match=message):
        PhecodeMap.load(written(tmp_path, {"map.csv": text}))


def test_a_code_newer_than_the_map_takes_its_parents_phecode():
    layout = pd.DataFrame({"ICD": ["M54", "M54.5", "R05"], "flag": 10, "phecode": ["761", "760", "512"], "rollup": 1})
    codes = pd.DataFrame({"patient_id": 1, "date": "2023-02-02", "code": ["M54.50", "R05.9", "R06.02"]})
    table = pk.build_features(codes=codes, phecodes=layout)
    assert table.to_frame().filter(like="PHECODE").columns.tolist() == ["PHECODE:512", "PHECODE:760"]
    unmapped = table.accounting["unmapped_codes"]
    assert (unmapped["most_common"], unmapped["by_parent"]["rows"]) == ({"ICD10CM:R06.02": 1}, 2)


def test_a_who_code_counts_in_a_us_map():
    layout = pd.DataFrame({"ICD": ["J45", "B20"], "flag": 10, "phecode": ["495", "071"], "rollup": 1})
    assert [pk.PhecodeMap.load(layout).columns_of(f"ICD10CM:{code}") for code in ("J46", "B22.0", "J47")] == [
        ["PHECODE:495"],
        ["PHECODE:071"],
        [],
    ]
